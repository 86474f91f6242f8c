"""The commute times of one chain: an exact forest around a sketched core."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from graphdb_ext.numerics.arrays import Array, BoolArray, FloatArray, IntArray, Sparse
from graphdb_ext.numerics.commute.interface import Asked, Neighbors, Ranking, Searchable
from graphdb_ext.numerics.commute.sketch.blocks import as_block
from graphdb_ext.numerics.commute.sketch.core import Core, Noise
from graphdb_ext.numerics.commute.sketch.elimination import Elimination
from graphdb_ext.numerics.commute.sketch.forest import grow_forest
from graphdb_ext.numerics.commute.sketch.local import local_product, no_local_part, residuals, solve_locally
from graphdb_ext.numerics.commute.sketch.model import Model, pair_times
from graphdb_ext.numerics.commute.sketch.rows import BLOCK_WIDTH
from graphdb_ext.numerics.commute.sketch.search import Routes, Search
from graphdb_ext.numerics.commute.sketch.solver import Solver
from graphdb_ext.runtime.aligned import zeros
from graphdb_ext.runtime.blas import blas_threads
from graphdb_ext.runtime.parallel import map_tasks
from graphdb_ext.runtime.progress import stage

_ACCURATE = 1e-9
_REFINED = 3e-2
_PAIRS_AT_ONCE = 16_384


class Sketch(Searchable):
    """Implements `CommuteTimes`. With no `solver` the elimination is complete, and nothing is projected.

    The methods take and return rows. Arrays are by place in the elimination, which keeps neighbours close.
    `shared` is the number of slots that the forest's labels may share (see forest.py), or 0.
    """

    def __init__(
        self,
        elimination: Elimination,
        noise: Noise,
        pattern: Sparse,
        solver: Solver | None,
        shared: int = 0,
        asked: Asked | None = None,
    ) -> None:
        self.elimination, self.noise, self.pattern, self.shared = elimination, noise, pattern, shared
        self.stationary = elimination.stationary[elimination.place]
        self.error: Mapping[str, float] = {}
        self.core: Core | None = None
        self.columns = 0  # of random projections
        size = len(self.stationary)
        forest, entries = grow_forest(elimination, noise.node_seeds, shared)
        local = no_local_part(size)
        diagonal: FloatArray = np.zeros(size)
        if solver:
            with stage("local solves"):
                wanted = (asked.sources | asked.targets)[elimination.rows] if asked else np.ones(size, bool)
                local, diagonal = solve_locally(solver, entries, forest.own, wanted)
            self.core = Core(elimination, solver, local, noise)
        none = np.zeros((size, 0), local.values.dtype)
        # Trees that hang together take their turns together, and with their part of the core.
        turns = entries[0].indices[entries[0].indptr[:-1]].astype(np.int64) * size + forest.visit
        self.model = Model(
            forest, local, diagonal, none, none, 1 / elimination.stationary, elimination.rows, turns
        )
        self._routes: Routes | None = None
        self._searches: dict[tuple[int, tuple[Ranking, ...]], Search] = {}

    def draw(self, columns: int, modes: int = 0) -> None:
        """Bring the random projections up to `columns`. With `modes`, keep those exactly, and start anew."""
        if not self.core:
            return
        none = self.model.z[:, :0].copy()
        vectors = [none, none] if modes else [self.model.z, self.model.c]
        del vectors[self.core.local.sides :]
        self.model = self.model._replace(z=none, c=none)
        self._searches.clear()
        vars(self).pop("_passage", None)
        if modes:
            self.core, self.columns = self.core.deflated(modes), 0
        self.core.extend(vectors, self.columns, columns)
        self.columns, self.model = columns, self.model._replace(z=vectors[0], c=vectors[-1])

    def discard(self) -> None:
        """Free the labels and vectors, for a sketch that takes the place of this one."""
        del self.model
        self._searches.clear()

    def between(self, sources: IntArray, targets: IntArray) -> FloatArray:
        place = self.elimination.place
        return pair_times(self.model, place[sources], place[targets])

    def accurate(self, sources: IntArray, targets: IntArray, tolerance: float = _ACCURATE) -> FloatArray:
        if not (self.core or self.shared) or not len(sources):
            return self.between(sources, targets)
        first, second = self.elimination.place[sources], self.elimination.place[targets]
        count, size = len(first), len(self.stationary)
        pairs = _unit_rows(first, size) - _unit_rows(second, size)
        nodes, which = np.unique(np.concatenate([first, second]), return_inverse=True)
        if len(nodes) < count and tolerance <= _ACCURATE:
            ends = self._solved(
                pairs[np.tile(np.arange(count), 2)], _unit_rows(nodes, size), which, tolerance
            )
            return self._bounded(ends[:count] - ends[count:], first, second)
        return self._bounded(self._solved(pairs, pairs, np.arange(count), tolerance), first, second)

    def refined(self, sources: IntArray, targets: IntArray) -> FloatArray:
        """Return C for each pair without the source's own noise, at one solve for each distinct source.

        The solve gives the true length of the source's vector and its true product with the target's, so only
        the part of the target's vector at right angles to it stays sketched. Directed chains get `accurate`.
        """
        if not self.core or not len(sources):  # shared slots hardly disturb near pairs
            return self.between(sources, targets)
        if not self.elimination.symmetric:
            return self.accurate(sources, targets)
        first, second = self.elimination.place[sources], self.elimination.place[targets]
        nodes, which = np.unique(first, return_inverse=True)
        left = residuals(self.core.local, self.core.solver.flows, np.concatenate([nodes, second]))
        products = self._solved(left, left[: len(nodes)], np.append(np.arange(len(nodes)), which), _REFINED)
        own = np.maximum(products[: len(nodes)], 0)[which]
        slope = np.divide(products[len(nodes) :], own, out=np.ones(len(own)), where=own > 0)
        times = self.between(sources, targets) + (1 - slope) ** 2 * own
        for start in range(0, len(times), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            source, target = (self.model.z[places[part]].astype(np.float64) for places in (first, second))
            times[part] += ((target - slope[part, None] * source) ** 2 - (target - source) ** 2).sum(axis=1)
        return self._bounded(times, first, second)

    def mean_passage(self) -> FloatArray:
        return self._passage[self.elimination.place]

    def lists(
        self,
        k: int,
        rankings: Sequence[Ranking],
        sources: IntArray | None = None,
        among: BoolArray | None = None,
    ) -> list[Neighbors]:
        elimination = self.elimination
        marked = np.ones(len(self.stationary), bool) if among is None else among[elimination.rows]
        if self._routes is None or not np.array_equal(marked, self._routes.among):
            chain = self.noise.flows, elimination.stationary, elimination.symmetric
            self._routes = Routes(self.pattern, *chain, marked)
            self._searches.clear()
        wanted = k, tuple(rankings)
        if wanted not in self._searches:
            self._searches[wanted] = Search(self.model, self._routes, self._passage, k, rankings)
        return self._searches[wanted].lists(
            elimination.place if sources is None else elimination.place[sources]
        )

    def green(self, block: FloatArray) -> FloatArray:
        """Return G · block, for a symmetric G with C_ij = G_ii + G_jj − 2 G_ij."""
        return self._green(block[self.elimination.rows])[self.elimination.place]

    def _green(self, block: FloatArray) -> FloatArray:
        out = np.zeros(block.shape)
        sides = [self.elimination, self.elimination.transposed()][: 2 - self.elimination.symmetric]
        count = block.shape[1]
        for columns in (
            [0] if count == 1 else (slice(at, at + BLOCK_WIDTH) for at in range(0, count, BLOCK_WIDTH))
        ):
            some = out[:, columns]
            for side in sides:
                gathered = side.gather(as_block(block[:, columns], np.float64))
                gathered[side.count :] = 0
                some += side.spread(gathered)[..., : some.shape[-1]] / len(sides)
        if self.core:
            z, c = self.model.z, self.model.c
            single = block.astype(z.dtype)
            out += z @ (z.T @ single) if z is c else (z @ (c.T @ single) + c @ (z.T @ single)) / 2
            out += local_product(self.core.local, self.core.solver, block)
        return out

    @cached_property
    def _passage(self) -> FloatArray:
        """g is the diagonal of G once that is centred by φ."""
        model, phi = self.model, self.elimination.stationary
        diagonal = model.forest.own + model.local_diagonal + np.einsum("ij,ij->i", model.z, model.c)
        with blas_threads(1):  # the last bits of a BLAS product depend on its threads
            mean = self._green(phi[:, None])[:, 0]
        least = np.maximum(1 - phi, np.finfo(np.float64).eps) / (2 * phi)  # a cycle attains it
        return np.maximum(diagonal - 2 * mean + np.sum(phi * mean), least)

    def _solved(self, left: Sparse, right: Sparse, which: IntArray, tolerance: float) -> FloatArray:
        """Return left[p] · G · right[which[p]] for each p. Rows of the core's length stay on the core."""
        starts, out = range(0, right.shape[0], BLOCK_WIDTH), np.empty(len(which))
        chosen = [np.flatnonzero(which // BLOCK_WIDTH == start // BLOCK_WIDTH) for start in starts]
        tasks = (
            (left[some], right[start : start + BLOCK_WIDTH], which[some] - start, tolerance)
            for start, some in zip(starts, chosen, strict=True)
        )
        shared = self.elimination, self.core.solver if self.core else None
        task_bytes = 8 * BLOCK_WIDTH * len(self.stationary) + (self.core.task_bytes if self.core else 0)
        with stage("accurate solves", len(which)) as advance:
            for some, values in zip(chosen, map_tasks(_solve_block, shared, tasks, task_bytes), strict=True):
                out[some] = values
                advance(len(some))
        return out

    def _bounded(self, times: FloatArray, first: IntArray, second: IntArray) -> FloatArray:
        floor = np.maximum(self.model.floor[first], self.model.floor[second])
        return np.where(first == second, 0, np.maximum(times, floor))


def _unit_rows(places: IntArray, size: int) -> Sparse:
    return Sparse((np.ones(len(places)), places, np.arange(len(places) + 1)), shape=(len(places), size))


def _solve_block(
    shared: tuple[Elimination, Solver | None], task: tuple[Sparse, Sparse, IntArray, float]
) -> FloatArray:
    (elimination, solver), (left, right, columns, tolerance) = shared, task
    given, read = right.tocoo(), left.tocoo()
    block = zeros((right.shape[1], BLOCK_WIDTH), np.float64)
    block[given.col, given.row] = given.data
    count = elimination.count if len(block) == len(elimination.rows) else 0
    if count:
        elimination.gather(block)
    if solver:
        outside, inside = block[:count].copy(), as_block(block[count:], solver.precision_for(tolerance))
        del block  # the solve needs the room
        block = np.concatenate([outside, solver.solve("forward", inside, tolerance)])
    else:
        block[count:] = 0
    if count:
        elimination.spread(block)
    products: Array = np.bincount(read.row, read.data * block[read.col, columns[read.row]], len(columns))
    return products
