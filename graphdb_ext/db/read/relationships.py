"""Reading the relationships between nodes that have been read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar

import numpy as np

from graphdb_ext.db.batches import Columns, collected, in_batches, look_up, projected, seek, streamed
from graphdb_ext.db.connection import Connection
from graphdb_ext.db.failures import BatchTooLargeError
from graphdb_ext.db.ids import pack_ids
from graphdb_ext.db.read.nodes import Nodes
from graphdb_ext.db.read.projection import Projection
from graphdb_ext.db.read.selection import Selection
from graphdb_ext.db.scopes import any_of, unindexed
from graphdb_ext.model.arcs import as_numbers, check_weights
from graphdb_ext.numerics.arrays import Array, BoolArray, FloatArray, IntArray
from graphdb_ext.runtime.progress import Advance

Outcome = TypeVar("Outcome")

_USUAL_BATCH = 40_000
LARGEST_BATCH = 200_000
_SECOND_LOOKS = 10_000
# For `expand`: a position among the given nodes, and an element id.
ENDS = {"start": "gdx_i + $gdx_first", "end": "elementId(gdx_end)"}


@dataclass(frozen=True, eq=False)
class Relationships:
    """Relationships as columns. Ends are rows of the nodes, and types are positions in the scope's."""

    ids: Array
    types: IntArray
    starts: IntArray
    ends: IntArray
    weights: FloatArray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the parts, end to end."""
        rows = np.zeros(0, dtype=np.int32)
        none = cls(pack_ids([]), rows, rows, rows, np.zeros(0))
        return cls(*(np.concatenate([getattr(part, f.name) for part in (none, *parts)]) for f in fields(cls)))

    def only(self, kept: BoolArray) -> Self:
        """Return the relationships that are `kept`."""
        return self if kept.all() else type(self)(*(getattr(self, f.name)[kept] for f in fields(self)))


def expand(
    connection: Connection,
    node_ids: Sequence[str] | Array,
    types: Sequence[str],
    condition: str,
    expressions: Mapping[str, str],
    parameters: Mapping[str, Any],
    convert: Callable[[Columns], Outcome],
    advance: Advance = lambda done: None,
    held: Sequence[str] = (),
) -> list[Outcome]:
    """Read the relationships `r` that leave the nodes, in bounded batches, and `convert` each batch.

    The columns are `id` and the expressions, which may hold `ENDS`. They and the `condition` find the
    properties that `held` names in the map `gdx_held`.
    """
    if not types or not len(node_ids):
        return []
    match = (
        f"{seek('node', 'gdx_start')}MATCH (gdx_start)-[r{any_of(types)}]->(gdx_end) "
        + (f"WITH *, {projected('r', held)} AS gdx_held " if held else "")
        + f"WHERE {unindexed(condition)}"
    )
    expressions = {"id": "elementId(r)", **expressions}
    query = f"{match}\nWITH * LIMIT $gdx_limit\n{collected(expressions)}"

    def read(part: slice) -> Outcome:
        values = {**parameters, "gdx_ids": list(node_ids[part]), "gdx_first": part.start}
        try:
            columns = connection.read(query, **values, gdx_limit=LARGEST_BATCH)[0]
            if len(columns["id"]) == LARGEST_BATCH:
                raise BatchTooLargeError
        except BatchTooLargeError:
            if part.stop - part.start > 1:
                raise
            columns = streamed(connection, match, expressions, values)  # one hub, which cannot be halved
        return convert(columns)

    return in_batches(len(node_ids), _nodes_a_batch(connection, len(node_ids), types), read, advance)


def count_relationships(connection: Connection, types: Sequence[str]) -> int:
    """Return how many relationships of these types the whole database has. The server keeps these counts."""
    counts = (f"MATCH ()-[r{any_of([name])}]->() RETURN count(r) AS count" for name in types)
    return sum(row["count"] for row in connection.read(" UNION ALL ".join(counts))) if types else 0


def _nodes_a_batch(connection: Connection, nodes: int, types: Sequence[str]) -> int:
    if nodes <= 1_000:
        return nodes
    degree = count_relationships(connection, types) / nodes
    return int(np.clip(_USUAL_BATCH / max(degree, 1), 500, 10_000))


def read_relationships(
    connection: Connection, projection: Projection, nodes: Nodes, advance: Advance = lambda done: None
) -> Relationships:
    """Read the projection's relationships between `nodes`, and check their weights."""
    types = projection.scope.types
    expressions = ENDS | ({"type": "type(r)"} if len(types) > 1 else {})
    if projection.weight:
        expressions["weight"] = projection.weight
    unusable: dict[bytes, Any] = {}
    position_of = {name: at for at, name in enumerate(types)}

    def convert(columns: Columns) -> Relationships:
        starts, ends = np.array(columns["start"], dtype=np.int32), nodes.rows(columns["end"])
        weights, odd = read_weights(columns, len(starts))
        unusable.update({columns["id"][at].encode(): value for at, value in odd.items()})
        positions = np.zeros(len(starts), dtype=np.int32)
        if "type" in columns:
            positions[:] = list(map(position_of.__getitem__, columns["type"]))
        return Relationships(pack_ids(columns["id"]), positions, starts, ends, weights).only(ends >= 0)

    condition, parameters = projection.relationship_condition, projection.parameters
    found = Relationships.joined(
        expand(connection, nodes.ids, types, condition, expressions, parameters, convert, advance)
    )
    doubtful = np.flatnonzero(np.isnan(found.weights))
    if projection.weight and 0 < len(doubtful) <= _SECOND_LOOKS:
        # A relationship that was deleted during the pull shows no weight.
        again = look_up(
            connection, "relationship", found.ids[doubtful], {"weight": projection.weight}, "true", parameters
        )
        found.weights[doubtful] = 0
        found.weights[doubtful[again["at"]]] = as_numbers(again["weight"])
    check_relationships(found, nodes, types, lambda at: unusable.get(found.ids[at]), projection.selection)
    return found


def read_weights(columns: Columns, count: int) -> tuple[FloatArray, dict[int, Any]]:
    """Return the weights, with NaN for those that are missing or no numbers, and the latter by position."""
    given = columns.get("weight")
    if given is None:
        return np.ones(count), {}
    weights = as_numbers(given)
    return weights, {
        at: given[at] for at in np.flatnonzero(np.isnan(weights)).tolist() if given[at] is not False
    }


def check_relationships(
    found: Relationships,
    nodes: Nodes,
    types: Sequence[str],
    unusable: Callable[[int], Any],
    selection: Selection,
) -> None:
    """Refuse bad weights, naming the relationships. `unusable` gives a weight that is no number."""

    def type_of(position: int) -> str:
        return types[position] if position >= 0 else "row"

    def describe(at: int) -> str:
        start, end = nodes.keys[[found.starts[at], found.ends[at]]].tolist()
        number = found.weights[at]
        value = unusable(at)
        shown = repr(value) if value is not None else "nothing" if np.isnan(number) else f"{number:g}"
        return f"{type_of(found.types[at])} {start!r} → {end!r} has {shown:.40}"

    weight = selection.weight if isinstance(selection.weight, str) else "weight"
    bad_types = [
        type_of(at) for at in np.unique(found.types[~((found.weights >= 0) & (found.weights < np.inf))])
    ]
    check_weights(
        found.weights,
        describe,
        f"They are of the type {', '.join(bad_types)}. Set `default_weight` for missing ones, "
        "or leave them out "
        f"with a `relationship_filter` such as r.{weight} > 0.",
    )
