"""The statements that change nodes and relationships. Each takes a slice, and is safe to replay."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphdb_ext.arrays import Array, IntArray
from graphdb_ext.db.batches import Entity, seek, unpack_ids
from graphdb_ext.db.connection import Transaction, rows
from graphdb_ext.db.names import LINK_PROPERTY, marker, quote
from graphdb_ext.db.scopes import label_position, stored_key
from graphdb_ext.origin import Origin
from graphdb_ext.results import Column


@dataclass(frozen=True)
class Edit:
    """One kind of change to `count` entities.

    `apply` returns how many of a slice it found, and how many of those it changed. `width` is the number of
    values that an entity takes. Where `removes`, an entity that is not found is no loss.
    """

    title: str
    entity: Entity
    count: int
    apply: Callable[[Transaction, slice], tuple[int, int]]
    width: float = 1
    removes: bool = False


@dataclass(frozen=True, eq=False)
class Values:
    """What entities should hold: `columns` by property, and none of the properties `dropped`.

    With `compare`, an entity that already holds all that is left alone.
    """

    columns: Mapping[str, Column]
    dropped: Sequence[str]
    compare: bool

    @property
    def width(self) -> float:
        """The mean number of values that an entity takes."""
        return sum(column.values.size / max(_length(column), 1) for column in self.columns.values())

    def assignment(self, at: IntArray, marked_by: str | None) -> tuple[str, dict[str, Any]]:
        """Return the Cypher that gives `e` the entries `at`, and its parameters."""
        sets, differences, parameters = [], [], {}
        if marked_by is not None:
            sets, differences = [f"e.{quote(marked_by)} = true"], [f"e.{quote(marked_by)} IS NULL"]
        absent = list(self.dropped)
        for number, (name, column) in enumerate(self.columns.items()):
            if column.present is not None and not column.present[at].any():
                absent += [name] if self.compare else []
                continue
            old, new = f"e.{quote(name)}", f"$value{number}[gdx_i]"
            parameters[f"value{number}"] = _entries(column, at)
            sets.append(f"{old} = {new}")
            differences.append(f"NOT coalesce({old} = {new}, {old} IS NULL AND {new} IS NULL)")
        sets += [f"e.{quote(name)} = null" for name in absent]
        differences += [f"e.{quote(name)} IS NOT NULL" for name in absent]
        if not self.compare:
            return f"SET {', '.join(sets)}\nRETURN count(*) AS found, count(*) AS changed", parameters
        return (
            f"WITH e, gdx_i, CASE WHEN {' OR '.join(differences)} THEN [1] END AS differs\n"
            f"FOREACH (once IN differs | SET {', '.join(sets)})\n"
            "RETURN count(*) AS found, count(differs) AS changed"
        ), parameters


def set_on_nodes(name: str, origin: Origin, graph_rows: IntArray, values: Values) -> Edit:
    """Write `values` to the nodes at `graph_rows`, where the element id still belongs to the same key."""
    # Nodes with the same fields go together, so that most batches leave the rare fields out.
    masks = [column.present for column in values.columns.values() if column.present is not None]
    order = np.lexsort([_store_order(origin.node_ids[graph_rows]), *masks])

    def apply(tx: Transaction, part: slice) -> tuple[int, int]:
        at = order[part]
        check, keys = _is_same_node(origin, "e", "node", graph_rows[at])
        assignment, parameters = values.assignment(at, marker(name))
        query = f"{seek('node', 'e')}WITH e, gdx_i WHERE {check}\n{assignment}"
        return _counts(tx, query, gdx_ids=unpack_ids(origin.node_ids[graph_rows[at]]), **keys, **parameters)

    return Edit("nodes", "node", len(order), apply, values.width)


def set_on_relationships(name: str, origin: Origin, chosen: IntArray, values: Values) -> Edit:
    """Write `values` to the origin's `chosen` relationships, where the id has the same type and ends."""
    order = np.argsort(_store_order(origin.relationship_ids[chosen]))
    types = origin.scope.types

    def apply(tx: Transaction, part: slice) -> tuple[int, int]:
        at = order[part]
        these = chosen[at]
        start, start_keys = _is_same_node(origin, "a", "start", origin.starts[these])
        end, end_keys = _is_same_node(origin, "b", "end", origin.ends[these])
        assignment, parameters = values.assignment(at, marker(name))
        query = (
            f"{seek('relationship', 'e')}WITH e, gdx_i, startNode(e) AS a, endNode(e) AS b\n"
            f"WHERE type(e) = $types[$type[gdx_i]] AND {start} AND {end}\n{assignment}"
        )
        ids, positions = unpack_ids(origin.relationship_ids[these]), origin.relationship_types[these].tolist()
        return _counts(
            tx, query, gdx_ids=ids, types=types, type=positions, **start_keys, **end_keys, **parameters
        )

    return Edit("relationships", "relationship", len(order), apply, values.width)


def merge_links(
    name: str, origin: Origin, link_type: str, sources: IntArray, targets: IntArray, values: Values
) -> Edit:
    """Make sure that a relationship of the product's own joins each pair, and holds `values`."""

    def apply(tx: Transaction, part: slice) -> tuple[int, int]:
        start, start_keys = _is_same_node(origin, "a", "start", sources[part])
        end, end_keys = _is_same_node(origin, "b", "end", targets[part])
        assignment, parameters = values.assignment(np.arange(part.start, part.stop), None)
        query = (
            f"{seek('node', 'a')}WITH a, gdx_i WHERE {start}\n"
            f"MATCH (b) WHERE elementId(b) = $targets[gdx_i]\nWITH a, b, gdx_i WHERE {end}\n"
            f"MERGE (a)-[e:{quote(link_type)} {{{LINK_PROPERTY}: $name}}]->(b)\n{assignment}"
        )
        ids, ends = unpack_ids(origin.node_ids[sources[part]]), unpack_ids(origin.node_ids[targets[part]])
        return _counts(
            tx, query, gdx_ids=ids, targets=ends, name=name, **start_keys, **end_keys, **parameters
        )

    return Edit("links", "relationship", len(sources), apply, values.width)


def clear(name: str, entity: Entity, ids: Array, properties: Sequence[str]) -> Edit:
    """Remove the enrichment's `properties` from those of `ids` that carry its marker."""
    removed = ", ".join(f"e.{quote(one)}" for one in dict.fromkeys([*properties, marker(name)]))
    return _removal(
        f"{entity}s", entity, ids, f"e.{quote(marker(name))} IS NOT NULL", f"REMOVE {removed}", name
    )


def delete_links(name: str, ids: Array) -> Edit:
    """Delete those of `ids` that the enrichment made."""
    return _removal("links", "relationship", ids, f"e.{LINK_PROPERTY} = $name", "DELETE e", name)


def _removal(title: str, entity: Entity, ids: Array, ours: str, clause: str, name: str) -> Edit:
    ordered = ids[np.argsort(_store_order(ids))]
    query = (
        f"{seek(entity, 'e')}WITH e WHERE CASE WHEN {ours} THEN true END\n"
        f"{clause}\nRETURN count(*) AS found, count(*) AS changed"
    )

    def apply(tx: Transaction, part: slice) -> tuple[int, int]:
        return _counts(tx, query, gdx_ids=unpack_ids(ordered[part]), name=name)

    return Edit(title, entity, len(ids), apply, removes=True)


def _is_same_node(origin: Origin, node: str, role: str, graph_rows: IntArray) -> tuple[str, dict[str, Any]]:
    """Return the check that an element id has not passed to another node, and its parameters."""
    check = f"{stored_key(origin.scope, node)} = ${role}_key[gdx_i]"
    parameters = {f"{role}_key": origin.node_keys[graph_rows].tolist()}
    if len(origin.scope.labels) > 1:
        check += f" AND {label_position(origin.scope, node)} = ${role}_label[gdx_i]"
        parameters[f"{role}_label"] = origin.node_labels[graph_rows].tolist()
    return check, parameters


def _store_order(ids: Array) -> IntArray:
    """Return the number that each id ends in.

    An element id ends in its record's number. Writing in that order touches each page once, and keeps a
    node's relationships together, so that fewer batches meet a deletion. Nothing but speed depends on it.
    """
    numbers = np.zeros(len(ids), dtype=np.int64)
    letters = np.ascontiguousarray(ids).view(np.uint8).reshape(len(ids), ids.itemsize)
    for letter in np.ascontiguousarray(letters[:, -13:].T):
        digit = letter - np.uint8(ord("0"))
        numbers = np.where(digit < 10, numbers * 10 + digit, numbers * (letter == 0))
    return numbers


def _counts(tx: Transaction, query: str, /, **parameters: Any) -> tuple[int, int]:
    row = rows(tx, query, **parameters)[0]
    return row["found"], row["changed"]


def _length(column: Column) -> int:
    return len(column.values) if column.offsets is None else len(column.offsets) - 1


def _entries(column: Column, at: IntArray) -> list[Any]:
    if column.offsets is None:
        entries = column.values[at].tolist()
    else:
        spans = zip(column.offsets[at].tolist(), column.offsets[at + 1].tolist(), strict=True)
        entries = [column.values[start:stop].tolist() for start, stop in spans]
    if column.present is not None:
        for position in np.flatnonzero(~column.present[at]).tolist():
            entries[position] = None
    return entries
