"""Commute times over a whole graph: one chain for each strong component, exact or sketched."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from graphdb_ext.numerics.arrays import Array, BoolArray, FloatArray, IntArray, Sparse
from graphdb_ext.numerics.commute.exact.base import ExactTimes, no_neighbors
from graphdb_ext.numerics.commute.exact.planning import TABLE_BYTES, exact_commute_times
from graphdb_ext.numerics.commute.exact.tables import Tables
from graphdb_ext.numerics.commute.interface import Asked, CommuteTimes, Neighbors, Ranking, Searchable
from graphdb_ext.numerics.commute.teleport import Censored, with_virtual_node
from graphdb_ext.numerics.components import Components, is_symmetric, one_component, strong_components
from graphdb_ext.runtime.blas import within_cpu_quota
from graphdb_ext.runtime.memory import require_memory

Method: TypeAlias = Literal["auto", "exact", "sketch"]

# "auto" solves a component exactly if that fits a budget of floating-point operations. The large components
# share a fixed budget, some seconds of matrix products. Each gets more for its arcs, which would make a
# sketch slower too, but never more than it takes to invert a matrix of _DENSE_NODES rows, which needs 2 GB.
_SHARED_BUDGET = 1e12
_ARC_BUDGET = 1e5
_DENSE_NODES = 12_000
# Components up to this size are solved many at a time, since a call for each would be mostly overhead.
_STACKED = 256
_STACK_ENTRIES = 2**22  # 32 MB a stack
# Up to this size a table is smaller than a sketch, so even method="sketch" uses one.
_TOO_SMALL_TO_SKETCH = 64


@dataclass(frozen=True, eq=False)
class Piece:
    """One large component, or a stack of small ones of `size` nodes each."""

    rows: IntArray
    size: int
    sketched: bool


@dataclass(frozen=True, eq=False)
class Part(Piece):
    """A piece with its commute times. `rows[i]` is state i of `times`."""

    times: CommuteTimes


@dataclass(frozen=True, eq=False)
class _Unsolved(Piece):
    weights: Sparse
    symmetric: bool


class Chains(Searchable):
    """The operations of `CommuteTimes` over all rows of a graph.

    Arcs between components are dropped. φ adds up to 1 within each component, C is that component's own, and
    between components C is infinite. Components below `min_size` are not solved: their nodes have φ = 1, no
    neighbours and an infinite C to all others. With `teleport` the graph is one chain (see teleport.py).
    `symmetric` and `components` are found if they are not given; `sketch_options` go to the sketch.
    If lists are `asked` only for some rows, a sketch checks its error on those. Its noise follows from
    each row's `node_seeds`. `before_sketching` is called with the `Piece`s, while their memory is still free.
    """

    @within_cpu_quota()
    def __init__(
        self,
        adjacency: Sparse,
        symmetric: bool | None = None,
        method: Method = "auto",
        columns: int | None = None,
        seed: int = 0,
        *,
        min_size: int = 2,
        teleport: float | None = None,
        components: Components | None = None,
        asked: Asked | None = None,
        node_seeds: Array | None = None,
        before_sketching: Callable[[Sequence[Piece]], None] = lambda pieces: None,
        **sketch_options: Any,
    ) -> None:
        size = adjacency.shape[0]
        self._method, self._asked, self._node_seeds = method, asked, node_seeds
        self._sketch_options = {"columns": columns, "seed": seed, **sketch_options}
        if teleport:
            self._asked = asked and Asked(np.append(asked.sources, False), np.append(asked.targets, False))
            self._node_seeds = None if node_seeds is None else np.append(node_seeds, np.uint64(0))
            self.components = one_component(size)
            self.dropped_arcs = 0
            pieces = [self._piece(np.arange(size + 1), with_virtual_node(adjacency, teleport), False, 1.0)]
        else:
            self.components = components or strong_components(adjacency)
            inner = self.components.within(adjacency)
            self.dropped_arcs = adjacency.nnz - inner.nnz
            pieces = list(self._split(inner, symmetric, max(min_size, 2)))
            del inner
        before_sketching(pieces)
        self.parts = [piece if isinstance(piece, Part) else self._sketch(piece) for piece in pieces]
        if teleport:
            self.parts = [Part(np.arange(size), size, self.parts[0].sketched, Censored(self.parts[0].times))]

        self.stationary: FloatArray = np.ones(size)
        self.sketched: BoolArray = np.zeros(size, bool)
        self._part_of = np.full(size, len(self.parts), np.min_scalar_type(len(self.parts)))
        self._state_of = np.zeros(size, np.int32)
        for number, part in enumerate(self.parts):
            self.stationary[part.rows], self.sketched[part.rows] = part.times.stationary, part.sketched
            self._part_of[part.rows], self._state_of[part.rows] = number, np.arange(len(part.rows))

    @property
    def solver(self) -> str:
        """Either "exact" or, if any component is sketched, "sketch"."""
        return "sketch" if any(part.sketched for part in self.parts) else "exact"

    @property
    def error(self) -> Mapping[str, float]:
        """The worst measured error of any component, over all their `pairs`. Empty if exact."""
        worst: dict[str, float] = {}
        for part in self.parts:
            for name, value in part.times.error.items():
                worst[name] = (
                    worst.get(name, 0) + value if name == "pairs" else max(worst.get(name, value), value)
                )
        return worst

    def between(self, sources: IntArray, targets: IntArray) -> FloatArray:
        """Return C for each pair of rows."""
        return self._pairs(sources, targets, lambda times: times.between)

    def accurate(self, sources: IntArray, targets: IntArray) -> FloatArray:
        """Return C for each pair of rows, from accurate solves."""
        return self._pairs(sources, targets, lambda times: times.accurate)

    def refined(self, sources: IntArray, targets: IntArray) -> FloatArray:
        """Return C for each pair of rows; one solve a source removes most of a sketch's noise."""
        return self._pairs(sources, targets, lambda times: getattr(times, "refined", times.accurate))

    def mean_passage(self) -> FloatArray:
        """Return g within each component, and 0 where there is no chain."""
        found = np.zeros(len(self.stationary))
        for part in self.parts:
            found[part.rows] = part.times.mean_passage()
        return found

    def lists(
        self,
        k: int,
        rankings: Sequence[Ranking],
        sources: IntArray | None = None,
        among: BoolArray | None = None,
    ) -> list[Neighbors]:
        """Search each source's own component."""
        if (
            self.parts
            and 0 < k < self.parts[0].size == len(self.stationary)
            and (among is None or among.all())
        ):
            return self.parts[0].times.lists(k, rankings, sources)  # its states are the rows
        wanted = np.arange(len(self.stationary)) if sources is None else sources
        found = [no_neighbors(len(wanted), k) for _ in rankings]
        for part, at in self._by_part(self._part_of[wanted]):
            marked = None if among is None or among[part.rows].all() else among[part.rows]
            if most := min(k, part.size - 1, k if marked is None else int(marked.sum())):
                states = None if sources is None else self._state_of[wanted[at]]
                lines = part.rows if sources is None else at
                for listed, best in zip(found, part.times.lists(most, rankings, states, marked), strict=True):
                    listed.targets[lines, :most] = np.where(best.targets < 0, -1, part.rows[best.targets])
                    listed.commute_times[lines, :most] = best.commute_times
        return found

    def _pairs(
        self,
        sources: IntArray,
        targets: IntArray,
        operation: Callable[[CommuteTimes], Callable[[IntArray, IntArray], FloatArray]],
    ) -> FloatArray:
        labels = self.components.labels
        found = np.where(sources == targets, 0.0, np.inf)
        numbers = self._part_of[sources]
        numbers[(sources == targets) | (labels[sources] != labels[targets])] = len(self.parts)
        for part, at in self._by_part(numbers):
            found[at] = operation(part.times)(self._state_of[sources[at]], self._state_of[targets[at]])
        return found

    def _by_part(self, numbers: IntArray) -> Iterator[tuple[Part, IntArray]]:
        order = np.argsort(numbers, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(numbers, minlength=len(self.parts))))
        return ((part, at) for part, at in zip(self.parts, groups, strict=False) if len(at))

    def _split(self, inner: Sparse, symmetric: bool | None, min_size: int) -> Iterator[Part | _Unsolved]:
        labels, sizes = self.components.labels, self.components.sizes
        sizes = sizes[sizes >= min_size]
        if symmetric is None:
            symmetric = is_symmetric(inner)
        stacked = _TOO_SMALL_TO_SKETCH if self._method == "sketch" else _STACKED
        small = sizes[sizes <= stacked]
        require_memory(
            8.0 * int(small @ small), f"Solving {len(small):,} small components", "Pull fewer nodes."
        )
        in_large = int(sizes[sizes > stacked].sum())
        order = np.argsort(labels, kind="stable")
        states = np.empty(len(order), inner.indices.dtype)
        start = 0
        for size, count in _size_counts(sizes):
            at_once = _STACK_ENTRIES // size**2 if size <= stacked else 1
            for done in range(0, count, at_once):
                rows = order[start : start + size * min(at_once, count - done)]
                start += len(rows)
                weights = inner
                if len(self.components.sizes) > 1:
                    states[rows] = np.arange(len(rows))
                    block = inner[rows]
                    weights = Sparse(
                        (block.data, states[block.indices], block.indptr), (len(rows), len(rows))
                    )
                if size <= stacked:
                    yield Part(rows, size, False, Tables(weights, size, symmetric))
                else:
                    yield self._piece(rows, weights, symmetric, size / in_large)

    def _piece(self, rows: IntArray, weights: Sparse, symmetric: bool, share: float) -> Part | _Unsolved:
        """Solve a large component exactly, or leave it for a sketch."""
        size = len(rows)
        exact: ExactTimes | None = None
        if size <= (_TOO_SMALL_TO_SKETCH if self._method == "sketch" else _STACKED):
            exact = Tables(weights, size, symmetric)
        elif self._method != "sketch":
            budget = np.inf if self._method == "exact" else _budget(weights.nnz, share)
            exact = exact_commute_times(weights, symmetric, budget)
        return (
            _Unsolved(rows, size, True, weights, symmetric)
            if exact is None
            else Part(rows, size, False, exact)
        )

    def _sketch(self, piece: _Unsolved) -> Part:
        # This loads numba, which exact runs can spare.
        from graphdb_ext.numerics.commute.sketch import sketch_commute_times

        rows = piece.rows
        asked = self._asked and Asked(self._asked.sources[rows], self._asked.targets[rows])
        seeds = None if self._node_seeds is None else self._node_seeds[rows]
        times = sketch_commute_times(
            piece.weights, symmetric=piece.symmetric, asked=asked, node_seeds=seeds, **self._sketch_options
        )
        return Part(rows, piece.size, True, times)


def _budget(arcs: int, share: float = 1.0) -> float:
    return min(_SHARED_BUDGET * max(share, 0.01) + _ARC_BUDGET * arcs, 2.0 * _DENSE_NODES**3)


def _size_counts(sizes: IntArray) -> list[tuple[int, int]]:
    """Return each size with its count, the largest first."""
    distinct, counts = np.unique(sizes, return_counts=True)
    return list(zip(distinct.tolist(), counts.tolist(), strict=True))[::-1]


def _largest_table(arcs: int) -> int:
    return int((_budget(arcs) / 2) ** (1 / 3))


def expected_solver(nodes: int, arcs: int, method: Method = "auto") -> str:
    """Say what `Chains` will use, as far as the counts can tell."""
    if method != "auto":
        return method
    return "exact" if nodes <= _largest_table(arcs) else "sketch, unless its components are small or sparse"


def memory_notes(solver: str) -> tuple[str, ...]:
    """Say how wide the measured range around `peak_memory` is, given the `expected_solver`."""
    if solver == "exact":
        return ()
    return (
        "Counts do not show a graph's shape, so the peak of memory can be 0.3 to 3.5 times this estimate. "
        "It is highest for maps, and where most relationships join nearby places.",
    )


def peak_memory(nodes: int, arcs: int, method: Method, columns: int | None, *, symmetric: bool) -> int:
    """Return the bytes that `Chains` may need for a graph of one component with these counts."""
    table = nodes if method == "exact" else min(nodes, _largest_table(arcs))
    exact = TABLE_BYTES * table**2 + 24 * arcs
    if method != "sketch" and table == nodes:
        return exact
    from graphdb_ext.numerics.commute.sketch import estimate_memory

    sketch = estimate_memory(nodes, arcs, symmetric=symmetric, columns=columns)
    return sketch if method == "sketch" else max(exact, sketch)
