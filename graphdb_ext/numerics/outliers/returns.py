"""The diagonal of G = (I − N)⁻¹ on a large graph, where N is the damped, symmetrically scaled walk.

For any x, with the residual r = e_i − (I − N) x, it holds that G_ii = x_i + xᵀr + rᵀGr. Pushes near node i
(Gauss-Southwell steps) find an x that leaves little in the last term, and random projections estimate only
that remainder. So the estimate has no bias, and its noise shrinks with the work spent on the node.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from graphdb_ext.numerics.arrays import Array, FloatArray, IntArray, Sparse
from graphdb_ext.numerics.commute.sketch import krylov
from graphdb_ext.numerics.commute.sketch.blocks import as_block, minus_product, parts, row_tasks
from graphdb_ext.numerics.commute.sketch.noise import first_columns, random_currents
from graphdb_ext.numerics.commute.sketch.rows import BLOCK_WIDTH, kernel
from graphdb_ext.numerics.sparse import scaled
from graphdb_ext.runtime.aligned import zeros
from graphdb_ext.runtime.parallel import map_tasks

_FEWEST_COLUMNS = 64  # with these, 95 of the top 100 are right on every kind of graph
_SOLVE_TOLERANCE = 3e-3
_FIRST_WORK = 300  # arcs read for each node
_ENOUGH = 1e-3  # the relative noise at which the work on a node ends early
_MOST_RELAXATION = 1.6  # pushes converge below 2


class _Problem(NamedTuple):
    """`sources` has the covariance I − N, and `solutions` is G times it. Both lack N's top eigenvector."""

    indptr: Array
    indices: Array
    coupling: Array
    relaxation: Array
    priority: Array
    top_vector: Array
    top_gap: float  # 1 minus the top eigenvalue
    sources: Array
    solutions: Array


class Returns:
    """Estimates of each node's resistance to the ground times its degree, with their standard `noise`.

    `halves` holds the two estimates from half of the projections each. `tree` is each node's conductance to
    the ground on a tree, over its degree, which tells how far a push should overshoot.
    """

    def __init__(
        self, weights: Sparse, horizon: float, tree: FloatArray, seed: int, node_seeds: Array
    ) -> None:
        degrees = weights.sum(axis=1)
        self._damping = horizon / (horizon + 1)
        roots, size = np.sqrt(degrees), len(degrees)
        coupling = scaled(weights, self._damping / roots, 1 / roots).astype(np.float32)
        top = np.sqrt(degrees / degrees.sum())
        indptr, indices, _ = parts(coupling)
        columns = max(first_columns(size), _FEWEST_COLUMNS)
        sources, solutions = (zeros((size, columns), np.float32) for _ in range(2))
        starts = range(0, columns, BLOCK_WIDTH)
        drawn = map_tasks(
            _project, (weights, coupling, horizon, seed, node_seeds), starts, 24 * BLOCK_WIDTH * size
        )
        for start, blocks in zip(starts, drawn, strict=True):
            sources[:, start : start + BLOCK_WIDTH], solutions[:, start : start + BLOCK_WIDTH] = blocks
        overshoot = 1 / (self._damping * tree)
        self._problem = _Problem(
            indptr,
            indices,
            coupling.data,
            np.minimum(overshoot, _MOST_RELAXATION).astype(np.float32),
            (overshoot / (np.diff(coupling.indptr) + 4)).astype(np.float32),
            top,
            1 - self._damping,
            sources,
            solutions,
        )
        self.halves: FloatArray = np.zeros((2, size))
        self.noise: FloatArray = np.zeros(size)

    @property
    def values(self) -> FloatArray:
        """The best estimates; 0 for a node that has none yet."""
        return self.halves.mean(axis=0)

    def estimate(self, rows: IntArray, work: int = _FIRST_WORK) -> None:
        """Estimate `rows` anew, and read about `work` arcs for each, beyond its own."""
        rows = rows[(self.noise[rows] == 0) | (self.noise[rows] > _ENOUGH * self.values[rows])]
        parts_of_rows = [rows[part].astype(np.int64) for part in row_tasks(len(rows))]
        estimates = map_tasks(_estimate_rows, (self._problem, work), parts_of_rows)
        for some, found in zip(parts_of_rows, estimates, strict=True):
            known, remainders = self._damping * found[:, 0], self._damping * found[:, 1:].T
            self.halves[:, some] = known + remainders
            self.noise[some] = _relative_noise(self._problem) * remainders.mean(axis=0)


def _project(shared: tuple[Sparse, Sparse, float, int, Array], start: int) -> tuple[Array, Array]:
    """Return a block of sources, and their solutions. The ground keeps the system well conditioned."""
    weights, coupling, horizon, seed, node_seeds = shared
    degrees = weights.sum(axis=1)
    block = random_currents(weights, node_seeds, np.random.default_rng([seed, start, 3]), "sign", 1 / horizon)
    block *= np.sqrt(horizon / (horizon + 1) / degrees)[:, None]
    block, top = as_block(block, np.float32), np.sqrt(degrees / degrees.sum()).astype(np.float32)
    block -= np.outer(top, np.einsum("i,ij->j", top, block))
    return block, krylov.solve(
        partial(minus_product, coupling), as_block(block), _SOLVE_TOLERANCE, symmetric=True
    )


def _estimate_rows(shared: tuple[_Problem, int], rows: IntArray) -> FloatArray:
    problem, work = shared
    found, size = np.empty((len(rows), 3)), len(problem.priority)
    scratch = np.zeros(size, np.int32), np.zeros(size + 1, np.int32), np.zeros((2, size + 1))
    _estimate(problem, rows, work, *scratch, np.empty(problem.sources.shape[1], np.float32), found)
    return found


@kernel
def _relative_noise(problem: _Problem) -> float:
    """Return that of a mean of squared normal values."""
    return float((2 / problem.sources.shape[1]) ** 0.5)


@kernel
def _estimate(
    problem: _Problem,
    rows: Array,
    work: int,
    slots: Array,
    nodes: Array,
    reals: Array,
    projected: Array,
    found: Array,
) -> None:
    """For each of `rows`, find the known part of G_ii and two estimates of the remainder.

    The nodes that a row's pushes reach are numbered from 1 in `slots`, so that its work stays in the cache.
    """
    indptr, indices, coupling = problem.indptr, problem.indices, problem.coupling
    residual, priority, half = reals[0], reals[1], len(projected) // 2
    for place in range(len(rows)):
        row = rows[place]
        slots[row], nodes[1], residual[1], priority[1] = 1, row, 1.0, problem.priority[row]
        reached, left = 1, work + np.int64(indptr[row + 1] - indptr[row])
        for column in range(len(projected)):
            projected[column] = problem.solutions[row, column]
        known, along_top, threshold = 0.0, problem.top_vector[row], priority[1]
        while threshold > 0:
            slot, best = 0, 0.0
            while slot < reached:
                slot += 1
                gain = residual[slot] ** 2 * priority[slot]
                if gain < threshold:
                    best = max(best, gain)
                    continue
                node = nodes[slot]
                arcs = np.int64(indptr[node + 1] - indptr[node])
                if arcs > left:
                    priority[slot] = 0
                    continue
                left -= arcs
                step = problem.relaxation[node] * residual[slot]
                known += step * (2 * residual[slot] - step)
                residual[slot] -= step
                along_top -= step * problem.top_gap * problem.top_vector[node]
                for column in range(len(projected)):
                    projected[column] -= np.float32(step) * problem.sources[node, column]
                for arc in range(indptr[node], indptr[node + 1]):
                    other = indices[arc]
                    if not slots[other]:
                        reached += 1
                        slots[other], nodes[reached], residual[reached] = reached, other, 0.0
                        priority[reached] = problem.priority[other]
                    residual[slots[other]] += step * coupling[arc]
                best = threshold
            first = second = np.float32(0)
            for column in range(half):
                first += projected[column] * projected[column]
                second += projected[half + column] * projected[half + column]
            found[place, 0] = known + along_top**2 / problem.top_gap
            found[place, 1], found[place, 2] = first / half, second / half
            if (
                16 * left < work
                or _relative_noise(problem) * (first + second) / len(projected) < _ENOUGH * known
            ):
                break
            threshold = best / 3
        for slot in range(1, reached + 1):
            slots[nodes[slot]] = 0
