"""Each node's nearest, without looking at all pairs.

Far from a node, C_ij is close to g_i + g_j, so the best far nodes are on a short list that nodes of like g
share. Near nodes are found by walking outwards along the arcs, most related first, until that stops paying.
If only some nodes are targets, it walks along shortcuts between those.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphdb_ext.numerics.arrays import Array, BoolArray, FloatArray, IntArray, Sparse
from graphdb_ext.numerics.commute.interface import Neighbors, Ranking
from graphdb_ext.numerics.commute.sketch.blocks import parts, row_tasks
from graphdb_ext.numerics.commute.sketch.heap import pop, push
from graphdb_ext.numerics.commute.sketch.local import Scattered, scatter
from graphdb_ext.numerics.commute.sketch.model import Model, commute_time, prefetch_target
from graphdb_ext.numerics.commute.sketch.rows import NODES_AHEAD, kernel, prefetch
from graphdb_ext.numerics.commute.sketch.shortcuts import Shortcuts
from graphdb_ext.numerics.ties import TIE
from graphdb_ext.runtime.parallel import map_tasks, on_threads

_LIST_SPACING = 0.1  # in ln g
_MOST_LISTS = 64
_LEAST_PATIENCE, _MOST_PATIENCE = 32, 256


class _Guide(NamedTuple):
    passage: Array
    factors: Array  # a row for each ranking
    relatedness: Array
    list_of: Array
    lists: Array
    patience: Array


class Routes:
    """Where a search among the marked rows may step, and after how many misses each source gives up."""

    def __init__(
        self, arcs: Sparse, flows: Sparse, stationary: FloatArray, symmetric: bool, among: BoolArray
    ) -> None:
        self._arcs, self._chain, self.among = arcs, (flows, stationary, symmetric), among
        size, count = len(among), int(among.sum())
        # Small graphs can afford a longer look, and so can the targets if they are few.
        usual = np.clip(4e5 / size, _LEAST_PATIENCE, _MOST_PATIENCE)
        longer = min(usual * (size / max(count, 1)) ** 0.5, _MOST_PATIENCE)
        self.patience = np.where(among, longer, usual).astype(np.int16)
        self.shared = int(usual) // 3
        self.scan_all = count < size and count <= 2 * usual
        self._covered, self._pattern = np.zeros(size, bool), Sparse((size, size))

    def pattern(self, sources: IntArray) -> Sparse:
        """Return the steps, in the rows of the targets and of `sources` at least."""
        if self.among.all():
            return self._arcs
        if not (self.scan_all or self._covered[sources].all()):
            self._covered |= self.among
            self._covered[sources] = True
            widths = np.diff(self._arcs.indptr) + self.patience // 2
            self._pattern = self._shortcuts.pattern(widths * self._covered)
        return self._pattern

    @cached_property
    def _shortcuts(self) -> Shortcuts:
        return Shortcuts(*self._chain, self.among)


class Search:
    """Finds the k best of any sources, under each of some rankings at once."""

    def __init__(
        self, model: Model, routes: Routes, passage: FloatArray, k: int, rankings: Sequence[Ranking]
    ) -> None:
        self._model, self._routes, self._k = model, routes, k
        factors = np.array([model.floor**-ranking.exponent for ranking in rankings])
        relatedness = np.array([ranking.relatedness for ranking in rankings])
        rows = np.flatnonzero(routes.among)
        list_of, lists = np.zeros(len(passage), np.uint8), rows[None]
        if not routes.scan_all:
            # Relatedness needs no far nodes, except to fill a list where the shortcuts end too soon.
            length = k + routes.shared if not relatedness.all() else 0 if len(rows) == len(passage) else k + 1
            far = factors[relatedness.argmin(), rows]
            logs = np.log(passage) if length and np.ptp(far) else np.zeros(len(passage))
            spacing = max(_LIST_SPACING, np.ptp(logs) / _MOST_LISTS)
            levels = np.rint(logs / spacing)
            list_of = (levels - levels.min()).astype(np.uint8)
            theirs, ties, length = passage[rows], model.rows[rows], min(length, len(rows))
            typical = np.exp(spacing * np.arange(levels.min(), levels.max() + 1))
            best = on_threads(lambda _, own: _least((own + theirs) * far, ties, length), None, typical)
            lists = rows[np.array(list(best))]
        self._guide = _Guide(passage, factors, relatedness, list_of, lists, routes.patience)

    def lists(self, sources: IntArray) -> list[Neighbors]:
        """Return the rows of the best other nodes of each of these places, for each ranking."""
        model, shape = self._model, (len(self._guide.factors), len(sources), self._k)
        targets, times = np.full(shape, -1, np.int32), np.full(shape, np.inf)
        order = np.argsort(model.turns[sources])
        shared = model, self._guide, *parts(self._routes.pattern(sources))[:2], self._k
        turns = [order[part] for part in row_tasks(len(order))] if self._k else []
        tasks = [sources[some].astype(np.int64) for some in turns]
        for some, found in zip(turns, map_tasks(_search, shared, tasks, 50 * len(model.floor)), strict=True):
            targets[:, some], times[:, some] = found
        return list(map(Neighbors, targets, times))


def _search(shared: tuple[Model, _Guide, Array, Array, int], sources: IntArray) -> tuple[Array, Array]:
    model, guide, indptr, neighbors, k = shared
    size, shape = len(model.floor), (len(guide.factors), len(sources), k)
    targets, times = np.full(shape, -1, np.int32), np.full(shape, np.inf)
    work = np.zeros(size, np.int32), np.empty(size), np.empty(size, np.int64), np.empty(shape[::2])
    _nearest(model, guide, indptr, neighbors, sources, model.local.workspace(), *work, targets, times)
    return targets, times


def _least(values: FloatArray, ties: IntArray, count: int) -> IntArray:
    if not count:
        return np.zeros(0, np.int64)
    rows = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return rows[np.lexsort((ties[rows], values[rows]))[:count]]


@kernel
def _offer(keys: Array, targets: Array, times: Array, key: float, target: int, time: float) -> bool:
    """Put a node into a sorted list, if it belongs there. Ties go by row."""
    at = last = len(keys)
    while at > 0 and (
        key < keys[at - 1] * (1 - TIE) or (key <= keys[at - 1] * (1 + TIE) and target < targets[at - 1])
    ):
        at -= 1
        if at + 1 < last:
            keys[at + 1], targets[at + 1], times[at + 1] = keys[at], targets[at], times[at]
    if at < last:
        keys[at], targets[at], times[at] = key, target, time
    return at < last


@kernel
def _nearest(
    model: Model,
    guide: _Guide,
    indptr: Array,
    neighbors: Array,
    sources: Array,
    row: Scattered,
    seen: Array,
    heap_keys: Array,
    heap_nodes: Array,
    keys: Array,
    targets: Array,
    times: Array,
) -> None:
    for turn in range(len(sources)):
        source, mark = sources[turn], turn + 1
        scatter(model.local, source, row, 1.0)
        for by in range(len(keys)):
            for at in range(keys.shape[1]):
                keys[by, at] = np.inf
        seen[source] = mark
        shared = guide.lists[guide.list_of[source]]
        patience = guide.patience[source]
        node, waiting, misses, found = source, 0, 0, 0
        while True:
            # The shared list counts as neighbours of the source, and all of those are looked at.
            extra = len(shared) if node == source else 0
            first, misses_here = np.int64(indptr[node]), 0
            last = np.int64(indptr[node + 1])
            for at in range(first, min(last, first + 4 * NODES_AHEAD)):  # what the next prefetches need
                prefetch(seen, neighbors[at])
                prefetch(model.local.indptr, neighbors[at])
            for at in range(-NODES_AHEAD, extra + last - first):
                if extra <= at + NODES_AHEAD < extra + last - first:
                    ahead = np.int64(neighbors[first + at + NODES_AHEAD - extra])
                    if seen[ahead] != mark:
                        prefetch_target(model, ahead)
                        prefetch(guide.passage, ahead)
                        prefetch(guide.factors[0], ahead)
                        prefetch(model.rows, ahead)
                        prefetch(indptr, ahead)
                if at < 0:
                    continue
                target = shared[at] if at < extra else np.int64(neighbors[first + at - extra])
                if seen[target] == mark:
                    continue
                seen[target] = mark
                time = commute_time(model, source, target, row)
                unrelated = time / (guide.passage[source] + guide.passage[target])
                push(heap_keys, heap_nodes, waiting, unrelated, target)
                waiting, found = waiting + 1, found + 1
                room, entered = min(found, keys.shape[1]), False
                for by in range(len(keys)):
                    key = unrelated if guide.relatedness[by] else time * guide.factors[by, target]
                    if key <= keys[by, room - 1] * (1 + TIE):
                        entered |= _offer(
                            keys[by, :room], targets[by, turn], times[by, turn], key, model.rows[target], time
                        )
                if entered:
                    misses = misses_here = 0
                elif node != source:
                    misses, misses_here = misses + 1, misses_here + 1
                    if 4 * misses_here > patience:
                        break
            if not waiting or misses > patience:
                break
            waiting -= 1
            node = pop(heap_keys, heap_nodes, waiting)
            prefetch(neighbors, indptr[heap_nodes[0]])  # likely the one after
        scatter(model.local, source, row, 0.0)
