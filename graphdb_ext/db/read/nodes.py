"""Reading nodes: their ids, keys and captions."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphdb_ext.db.batches import Columns, joined, look_up
from graphdb_ext.db.connection import Connection
from graphdb_ext.db.ids import pack_ids, store_order
from graphdb_ext.db.read.projection import Projection
from graphdb_ext.db.read.scanning import scan_nodes, seek_nodes
from graphdb_ext.db.scopes import caption, label_position, stored_key
from graphdb_ext.errors import InputError, examples
from graphdb_ext.model.keys import key_index
from graphdb_ext.model.origin import SEPARATOR, Scope
from graphdb_ext.numerics.arrays import Array, BoolArray, IntArray


@dataclass(frozen=True, eq=False)
class Nodes:
    """Nodes in the order of their keys."""

    scope: Scope
    keys: pd.Index
    ids: Array  # Python strings
    labels: IntArray
    stored_keys: Array
    captions: Array | None

    @cached_property
    def _by_number(self) -> tuple[IntArray, IntArray]:
        numbers = store_order(pack_ids(self.ids.tolist()))
        return np.sort(numbers), np.argsort(numbers).astype(np.int32)

    def rows(self, ids: list[str]) -> IntArray:
        """Return the rows of these element ids, with −1 for other nodes."""
        (numbers, rows), wanted = self._by_number, store_order(pack_ids(ids))
        at = numbers.searchsorted(wanted).clip(max=len(numbers) - 1)
        return np.where(numbers[at] == wanted, rows[at], np.int32(-1))

    def only(self, kept: BoolArray) -> "Nodes":
        """Return the nodes that are `kept`."""
        captions = None if self.captions is None else self.captions[kept]
        return Nodes(
            self.scope, self.keys[kept], self.ids[kept], self.labels[kept], self.stored_keys[kept], captions
        )


def identity(scope: Scope) -> dict[str, str]:
    """Return the expressions for the `key` of a node `n` and, among several, its `label`."""
    return {"key": stored_key(scope)} | ({"label": label_position(scope)} if len(scope.labels) > 1 else {})


def read_nodes(connection: Connection, projection: Projection, ids: list[str] | None = None) -> Nodes:
    """Read the projection's nodes, or those of them that are among `ids`."""
    scope = projection.scope
    expressions = identity(scope)
    if any(scope.caption_properties):
        expressions["caption"] = caption(scope)

    def by_id(wanted: list[str]) -> Columns:
        condition = f"{label_position(scope)} IS NOT NULL AND {projection.node_condition}"
        identified = {"id": "elementId(n)", **expressions}
        return look_up(connection, "node", pack_ids(wanted), identified, condition, projection.parameters)

    names = ["id", *expressions]
    columns = _all_nodes(connection, projection, expressions) if ids is None else by_id(ids)
    table = _table(columns, names).drop_duplicates("id", keep="last")
    # A node that is deleted during the scan shows no key, or its successor's: look again before blaming it.
    doubtful = _lacks_key(table)
    if not doubtful.any() and _has_plain_keys(table):
        doubtful = table.duplicated(["label", "key"], keep=False).to_numpy()
    if doubtful.any():
        table = pd.concat([table[~doubtful], _table(by_id(table["id"][doubtful].tolist()), names)])
    if table.empty:
        raise InputError(
            "The selection matches no nodes, so nothing was changed. Check the labels and the filter."
        )
    return _ordered(table, projection)


def _all_nodes(connection: Connection, projection: Projection, expressions: dict[str, str]) -> Columns:
    selection, parameters = projection.selection, projection.parameters
    if selection.node_filter and (
        few := seek_nodes(connection, projection.node_match, expressions, parameters)
    ):
        return few
    labels = projection.scope.labels if selection.nodes else ()
    pages = scan_nodes(connection, labels, projection.node_condition, expressions, parameters)
    return joined(["id", *expressions], list(pages))


def _table(columns: Columns, names: list[str]) -> pd.DataFrame:
    table = pd.DataFrame({name: pd.Series(columns[name], dtype=object) for name in names})
    return table.assign(label=np.array(columns.get("label", 0), dtype=np.int32))


def _lacks_key(table: pd.DataFrame) -> BoolArray:
    return np.array([key is False for key in table["key"].tolist()], dtype=bool)


def _has_plain_keys(table: pd.DataFrame) -> bool:
    return set(map(type, table["key"].tolist())) <= {int, str}


def _ordered(table: pd.DataFrame, projection: Projection) -> Nodes:
    scope, labels = projection.scope, table["label"].to_numpy()
    ids, stored = table["id"].to_numpy(dtype=object), table["key"].to_numpy(dtype=object)
    if not projection.selection.nodes:
        used, labels = np.unique(labels, return_inverse=True)
        scope = scope.only(used.tolist())
    for at, (label, name) in enumerate(zip(scope.labels, scope.key_properties, strict=True)):
        _check_keys(
            stored[labels == at].tolist(),
            ids[labels == at],
            f"{label or 'unlabelled'} nodes",
            name.replace(SEPARATOR, ", "),
        )
    keys = key_index(
        list(map(scope.written_key, labels.tolist(), stored.tolist())) if scope.qualified else stored
    )
    order = keys.argsort()
    keys = keys[order]
    if not keys.is_unique:
        shared = keys[keys.duplicated()].unique().tolist()
        raise InputError(
            f"Several nodes share each of these keys: {examples(shared)}. "
            "Merge those nodes, or choose a `key` that is unique."
        )
    captions = None
    if any(scope.caption_properties):
        captions = table["caption"].to_numpy(dtype=object)[order]
        captions[np.equal(captions, False)] = None
    return Nodes(scope, keys, ids[order], labels[order].astype(np.int32), stored[order], captions)


def _check_keys(keys: list[Any], ids: Array, nodes: str, name: str) -> None:
    kinds = Counter(map(type, keys))
    if kinds.keys() <= {int} or kinds.keys() <= {str}:
        return
    lacking = [node for node, key in zip(ids.tolist(), keys, strict=True) if key is False]
    if lacking:
        raise InputError(
            f"{len(lacking):,} {nodes} lack the key {name!r}; their element ids are {examples(lacking, 3)}. "
            "Set it, or leave them out with `node_filter`."
        )
    usual = max((str, int), key=lambda kind: kinds[kind])
    odd = [key for key in keys if type(key) is not usual]
    beside = [key for key in keys if type(key) is usual][:2]
    raise InputError(
        f"The key {name!r} of {nodes} must be all strings or all integers, but there are {examples(odd)}"
        f"{f' beside {examples(beside)}' if beside else ''}. Convert them, or choose another `key`."
    )
