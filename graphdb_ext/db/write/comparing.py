"""Reading what an enrichment holds, to learn how far each entity is from its new values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphdb_ext.db.batches import Columns, collected, in_batches, projected, seek
from graphdb_ext.db.connection import Connection
from graphdb_ext.db.ids import pack_ids, store_order, unpack_ids
from graphdb_ext.db.markers import is_marked, node_markers
from graphdb_ext.db.names import marker, property_name, quote
from graphdb_ext.db.read.relationships import expand
from graphdb_ext.db.scopes import unindexed
from graphdb_ext.db.write.cells import ABSENT, MALFORMED, Cells, gap, item_type, largest, stored
from graphdb_ext.db.write.checksum import entity_sums
from graphdb_ext.db.write.edits import is_same_node
from graphdb_ext.db.write.values import Values
from graphdb_ext.model.enrichment import Enrichment, RankedList
from graphdb_ext.model.origin import Origin
from graphdb_ext.numerics.arrays import Array, BoolArray, FloatArray, IntArray, spans

_VALUES_A_BATCH = 300_000
_LARGEST_BATCH = 20_000


class Comparison:
    """How the stored entities differ from `values`, whose entities have these `numbers`.

    `gaps` has each one's largest difference, and is infinite where it holds nothing or no tolerance applies.
    `moved` tells, for each field that must change as a whole, where it does. `sums` are the stored checksums.
    """

    def __init__(self, values: Values, numbers: IntArray) -> None:
        self.values, self.numbers = values, numbers
        self.gaps, self.sums = np.full(len(numbers), np.inf), np.zeros(len(numbers))
        self.moved: dict[str, BoolArray] = {
            name: column.held.copy() for name, column in values.columns.items() if column.whole
        }

    def expressions(self, variable: str, prefix: str = "") -> dict[str, str]:
        """Return what to read for `add`."""
        return {f"{prefix}field{at}": stored(variable, name) for at, name in enumerate(self.values.columns)}

    def add(
        self, at: IntArray, found: Mapping[str, Sequence[Any]], prefix: str = "", skip: Sequence[str] = ()
    ) -> dict[str, tuple[Cells, Cells]]:
        """Compare the entities `at` in all fields but `skip`, and return each field's old and new cells."""
        both, gaps = {}, np.zeros(len(at))
        for position, (name, column) in enumerate(self.values.columns.items()):
            old = Cells.read(found[f"{prefix}field{position}"], item_type(column), column.is_list)
            new = Cells.of(column.take(at))
            both[name] = old, new
            if name not in skip:
                apart = old.gaps(new, column.scale)
                gaps = np.maximum(gaps, apart)
                if column.whole:
                    self.moved[name][at] = apart > 0
        self.gaps[at] = np.inf if self.values.dropped else gaps
        self.sums[at] = entity_sums({name: old for name, (old, _) in both.items()}, self.numbers[at])
        return both

    def checksum(self, written: BoolArray) -> float:
        """Return the checksum after the `written` entities have got their new values."""
        total, at = self.sums[~written].sum(), np.flatnonzero(written)
        for part in np.array_split(at, 1 + len(at) // _LARGEST_BATCH):
            fields = {name: Cells.of(column.take(part)) for name, column in self.values.columns.items()}
            total += entity_sums(fields, self.numbers[part]).sum()
        return float(total)


class _Displaced(NamedTuple):
    """Stored entries of a ranked list that now have another place, or none."""

    owners: IntArray
    targets: IntArray
    values: dict[str, FloatArray]


def compare_nodes(
    connection: Connection,
    origin: Origin,
    enrichment: Enrichment,
    comparison: Comparison,
    marked: IntArray,
    tolerance: float,
    lists: Sequence[RankedList],
) -> None:
    """Compare the `marked` among the enrichment's rows. The `lists` may differ by near-ties."""
    name, keys = comparison.values.name, enrichment.graph.keys
    columns = comparison.values.columns
    listed = [property_name(name, field) for one in lists for field in (one.keys, *one.fields)]
    returned = collected({"at": "gdx_i", **comparison.expressions("held")})
    held = projected("n", [marker(name), *columns])
    marked = marked[np.argsort(comparison.numbers[marked])]
    keys.get_indexer(keys[:1])  # builds the hash table, which the threads then only read

    def read(part: slice) -> list[_Displaced]:
        rows = enrichment.rows[marked[part]]
        check, parameters = is_same_node(origin, "n", "node", rows)
        ours = f"held.{quote(marker(name))} = $markers[gdx_i] AND {check}"
        (found,) = connection.read(
            f"{seek('node', 'n')}WITH n, gdx_i, {held} AS held WHERE {unindexed(ours)}\n{returned}",
            gdx_ids=unpack_ids(origin.node_ids[rows]),
            markers=node_markers(keys[rows], comparison.numbers[marked[part]]),
            **parameters,
        )
        at = marked[part][found["at"]]
        both = comparison.add(at, found, skip=listed)
        return [_compare_list(enrichment, comparison, one, at, both, tolerance) for one in lists]

    size = int(np.clip(_VALUES_A_BATCH / max(comparison.values.width, 1), 1, _LARGEST_BATCH))
    batches = in_batches(len(marked), size, read)
    for ranked, parts in zip(lists, zip(*batches, strict=True), strict=False):
        owners, targets = (np.concatenate([part[side] for part in parts]) for side in (0, 1))
        near = comparison.gaps[owners] <= tolerance
        now = ranked.measure(enrichment.rows[owners[near]], targets[near]) if near.any() else {}
        for field, values in now.items():
            old = np.concatenate([part.values[field] for part in parts])[near]
            apart = gap(old, values, columns[property_name(name, field)].scale)
            np.maximum.at(comparison.gaps, owners[near], apart)


def _compare_list(
    enrichment: Enrichment,
    comparison: Comparison,
    ranked: RankedList,
    at: IntArray,
    both: Mapping[str, tuple[Cells, Cells]],
    tolerance: float,
) -> _Displaced:
    """Compare lists place by place: in the value that ranks them, and in all where the key is the same."""
    name, columns = comparison.values.name, comparison.values.columns
    old_keys, new_keys = both[property_name(name, ranked.keys)]
    fields = {field: both[property_name(name, field)] for field in ranked.fields}
    sound = old_keys.lengths != MALFORMED
    for old, _ in fields.values():
        sound &= old.lengths == old_keys.lengths
    counts = old_keys.counts * sound
    shared = np.minimum(counts, new_keys.counts)
    same = old_keys.leading(shared) == new_keys.leading(shared)
    gaps = [np.where(sound, 0, np.inf), largest(~same * np.finfo(float).tiny, shared)]
    for field, (old, new) in fields.items():
        apart = gap(old.leading(shared), new.leading(shared), columns[property_name(name, field)].scale)
        gaps.append(largest(apart if field == ranked.fields[0] else np.where(same, apart, 0), shared))
    # Entries past the end of the other list are near-ties only where a list ends at the value 0.
    for cells, length in zip(fields[ranked.fields[0]], (counts, new_keys.counts), strict=True):
        beyond = np.abs(cells.values[spans(cells.starts + shared, length - shared)])
        gaps.append(largest(beyond if ranked.ends_at_zero else beyond + np.inf, length - shared))
    comparison.gaps[at] = np.maximum.reduce([comparison.gaps[at], *gaps])

    displaced = np.ones(counts.sum(), bool)
    displaced[spans(counts.cumsum() - counts, shared)] = ~same
    owners = at.repeat(counts)
    displaced &= comparison.gaps[owners] <= tolerance
    owners, targets = (
        owners[displaced],
        enrichment.graph.keys.get_indexer(old_keys.leading(counts)[displaced]),
    )
    comparison.gaps[owners[targets < 0]] = np.inf
    return _Displaced(
        owners, targets, {name: old.leading(counts)[displaced] for name, (old, _) in fields.items()}
    )


@dataclass(frozen=True, eq=False)
class _Finder:
    """Finds entities' positions by their numbers."""

    order: IntArray
    numbers: IntArray

    def positions(self, numbers: IntArray) -> tuple[IntArray, BoolArray]:
        if not len(self.order):
            return numbers, np.zeros(len(numbers), bool)
        at = self.numbers.searchsorted(numbers).clip(max=len(self.order) - 1)
        return self.order[at], self.numbers[at] == numbers


def compare_relationships(
    connection: Connection, starts: Array, types: Sequence[str], comparisons: Sequence[Comparison]
) -> list[Array]:
    """Compare several enrichments in one pass over the relationships of `types` that leave `starts`.

    Return for each the ids of those that have its marker.
    """
    expressions, finders = dict[str, str](), []
    for number, one in enumerate(comparisons):
        expressions[f"marker{number}"] = stored("gdx_held", marker(one.values.name))
        expressions |= one.expressions("gdx_held", f"of{number}")
        order = np.argsort(one.numbers)
        finders.append(_Finder(order, one.numbers[order]))

    def compare(found: Columns) -> Iterator[Array]:
        numbers = store_order(ids := pack_ids(found["id"]))
        for number, (one, finder) in enumerate(zip(comparisons, finders, strict=True)):
            markers, prefix = Cells.read(found[f"marker{number}"], int, lists=False), f"of{number}"
            at, ours = finder.positions(numbers)
            ours &= markers.gaps(Cells(numbers, np.ones_like(numbers)), "exact") == 0
            cells = {name: found[name] for name in one.expressions("gdx_held", prefix)}
            if not ours.all():
                cells = {name: np.fromiter(every, object)[ours].tolist() for name, every in cells.items()}
            one.add(at[ours], cells, prefix)
            yield ids[markers.lengths != ABSENT]

    marked = " OR ".join(is_marked(one.values.name, "gdx_held") for one in comparisons)
    held = [name for one in comparisons for name in (marker(one.values.name), *one.values.columns)]
    parts = expand(
        connection,
        unpack_ids(starts),
        types,
        marked,
        expressions,
        {},
        lambda found: list(compare(found)),
        held=held,
    )
    return [np.concatenate([pack_ids([]), *(part[at] for part in parts)]) for at in range(len(comparisons))]
