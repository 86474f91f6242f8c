"""The part of each commute time that is decided near its two nodes, which is computed and not sketched.

Let Z be the inverse of the core's Laplacian, and h_i the chances that a walk from i enters the core at each
node. For any potentials x_i, with the residual r_i = h_i − Lᵀx_i, and starred ones for the reversed walk,

    h_iᵀ Z h*_j = x_iᵀ h*_j + r_iᵀ x*_j + r_iᵀ Z r*_j.

Each x_i solves the equations exactly on a few nodes around i, chosen greedily. Then r_i is where the walk
leaves them, thinly spread, and only the small last term is left to the random projections.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from graphdb_ext.numerics.arrays import Array, BoolArray, FloatArray, IntArray, Sparse
from graphdb_ext.numerics.commute.sketch.blocks import Parts, laplacian_product, parts, row_tasks
from graphdb_ext.numerics.commute.sketch.rows import ARCS_AHEAD, BLOCK_WIDTH, kernel, load, prefetch, store
from graphdb_ext.numerics.commute.sketch.solver import Solver
from graphdb_ext.runtime.aligned import zeros
from graphdb_ext.runtime.kernels import compiled
from graphdb_ext.runtime.parallel import map_tasks

# A node joins if it gains this share of the commute time for each of its arcs: the first for up to a thousand
# rows, which can afford it, and the second from 50,000 on.
_LEAST_GAINS, _ROW_COUNTS = (1e-5, 7e-4), (1000, 50_000)
_MOST_NODES = 32
_FLAGS = 2**14
_HUB_ARCS = 100  # a hub counts as no dearer than this, since few nodes can gain much from the same one


class Scattered(NamedTuple):
    """A long row, mostly 0. The few `flags` stay in the cache, and tell which slots are worth reading."""

    values: Array
    flags: Array


class Local(NamedTuple):
    """Each row's h and x, as one sparse vector. Slot 2(sides · node + side) is for h, and the next for x."""

    indptr: Array
    slots: Array
    values: Array
    sides: int
    arcs: tuple[Parts, Parts]  # the flows, and their reverse
    totals: Array

    @property
    def matrix(self) -> Sparse:
        """The vectors as rows."""
        shape = len(self.indptr) - 1, 2 * self.sides * len(self.totals)
        return Sparse((self.values, self.slots.view(np.int32), self.indptr.view(np.int32)), shape=shape)

    def workspace(self) -> Scattered:
        """Return an empty row for `scatter`."""
        return Scattered(zeros((2 * self.sides * len(self.totals),), np.float64), np.zeros(_FLAGS, np.bool_))


class _Problem(NamedTuple):
    entries: tuple[Parts, Parts]
    priority: Array  # what a node gains for each of its arcs, over the square of its residual
    outside: Array  # each row's resistance to the core
    least_gain: Array


def no_local_part(size: int) -> Local:
    """Return the local part of a graph that has no core."""
    nothing = parts(Sparse((1, 1)))
    return Local(*parts(Sparse((size, 1), dtype=np.float32)), 1, (nothing, nothing), np.zeros(1))


def solve_locally(
    solver: Solver, entries: list[Sparse], outside: FloatArray, asked: BoolArray
) -> tuple[Local, FloatArray]:
    """Return the local part, and its diagonal. `entries` holds h by row and, if it differs, h*.

    If few rows are `asked` for, those get more work.
    """
    size, flows, factor = len(outside), solver.flows, solver.factor
    totals = flows.sum(axis=1)
    bare = Local(
        *parts(Sparse((1, 1), dtype=solver.precision)),
        len(entries),
        (parts(flows), parts(solver.reverse)),
        totals,
    )
    # The factor knows which nodes lie in a pocket, but only roughly, so it decides where it differs clearly.
    priority = np.maximum(1 / totals, factor.resistances() / 2)
    if len(totals) <= _MOST_NODES:  # the equations of all nodes together are singular
        priority[factor.scales == 0] = 0
    priority /= np.minimum(np.diff(flows.indptr + solver.reverse.indptr) / 2 + 4, _HUB_ARCS)
    few, usual = np.exp(np.interp(np.log1p([asked.sum(), size]), np.log(_ROW_COUNTS), np.log(_LEAST_GAINS)))
    problem = _Problem(
        (parts(entries[0]), parts(entries[-1])), priority, outside, np.where(asked, few, usual)
    )
    lengths, slots, values, diagonal = zip(
        *map_tasks(_solve_rows, (bare, problem), row_tasks(size)), strict=True
    )
    indptr = np.cumsum(np.concatenate([[0], *lengths]), dtype=np.uint32)
    local = bare._replace(indptr=indptr, slots=np.concatenate(slots), values=np.concatenate(values))
    return local, np.concatenate(diagonal)


def remainders(local: Local, solver: Solver, side: int, potentials: Array) -> Array:
    """Return r_iᵀ · potentials for each row i, or with `side` 1, r*_iᵀ · potentials."""
    currents = zeros(potentials.shape, potentials.dtype)
    laplacian_product(solver.matrices("reverse" if side else "forward"), potentials, currents)
    out = zeros((len(local.indptr) - 1, BLOCK_WIDTH), solver.precision)
    _remainders(local, side, potentials, currents, out)
    return out


def residuals(local: Local, flows: Sparse, rows: IntArray) -> Sparse:
    """Return r_i for each of `rows` of a reversible walk."""
    vectors = local.matrix[rows].astype(np.float64)
    entry, potentials = vectors[:, ::2], vectors[:, 1::2]
    return entry + potentials @ flows - potentials @ scipy.sparse.diags_array(local.totals)


def local_product(local: Local, solver: Solver, block: FloatArray) -> FloatArray:
    """Return the local terms, made symmetric, times a block."""
    matrix = local.matrix
    gathered = (matrix.T @ block).reshape(len(local.totals), local.sides, 2, -1)
    out = gathered[:, ::-1, ::-1].copy()
    for side, flows in enumerate([solver.reverse, solver.flows][: local.sides]):
        potentials = gathered[:, side, 1]
        out[:, -1 - side, 1] += flows @ potentials - local.totals[:, None] * potentials
    return matrix @ out.reshape(matrix.shape[1], -1) / local.sides


def _solve_rows(shared: tuple[Local, _Problem], rows: slice) -> tuple[Array, ...]:
    bare, problem = shared
    count, nodes = rows.stop - rows.start, len(bare.totals)
    room = sum(int(h[0][rows.stop] - h[0][rows.start]) + _MOST_NODES * count for h in problem.entries)
    found = bare._replace(
        indptr=np.zeros(count + 1, np.uint32),
        slots=np.empty(room, np.uint32),
        values=np.empty(room, bare.values.dtype),
    )
    most_arcs = max(len(bare.arcs[0][1]), nodes)  # only the pages that are used take memory
    work = _Work(
        number=np.zeros(nodes, np.int32),
        node=np.empty(nodes + 1, np.int32),
        place=np.empty(nodes + 1, np.int32),
        entry=np.empty(nodes + 1),
        residual=np.empty(nodes + 1),
        priority=np.empty(nodes + 1),
        arc_ends=np.empty(most_arcs, np.int32),
        arc_flows=np.empty(most_arcs),
        first_arc=np.zeros(_MOST_NODES + 1, np.int64),
        chosen=np.zeros(_MOST_NODES, np.int64),
        system=np.empty((_MOST_NODES, _MOST_NODES + 1)),
    )
    diagonal = np.empty(count)
    _solve_all(problem, rows.start, work, bare.workspace(), found, diagonal)
    end = found.indptr[-1]
    return np.diff(found.indptr), found.slots[:end].copy(), found.values[:end].copy(), diagonal


class _Work(NamedTuple):
    """The nodes that one solve has reached are numbered from 1, so that its work stays in the cache."""

    number: Array
    node: Array
    place: Array  # among the chosen nodes, or −1
    entry: Array
    residual: Array
    priority: Array
    arc_ends: Array
    arc_flows: Array
    first_arc: Array
    chosen: Array
    system: Array  # the chosen nodes' equations; the last column becomes their potentials


@kernel
def _reach(work: _Work, priority: Array, node: int, reached: int) -> int:
    """Number a node, if it is new. Return how many are reached."""
    if work.number[node]:
        return reached
    reached += 1
    work.number[node], work.node[reached], work.place[reached] = reached, node, -1
    work.entry[reached], work.residual[reached], work.priority[reached] = 0, 0, priority[node]
    return reached


@kernel
def _solve_chosen(work: _Work, totals: Array, count: int, reached: int) -> float:
    """Find the potentials of the chosen nodes and the residual of the others. Return hᵀx."""
    system, last = work.system, _MOST_NODES
    for row in range(count):
        for column in range(count):
            system[row, column] = 0
        system[row, row], system[row, last] = (
            totals[work.node[work.chosen[row]]],
            work.entry[work.chosen[row]],
        )
    for column in range(count):
        for arc in range(work.first_arc[column], work.first_arc[column + 1]):
            end = work.place[work.arc_ends[arc]]
            if end >= 0:
                system[end, column] -= work.arc_flows[arc]
    for pivot in range(count):
        # Rounding can leave nothing of a pocket's weak ties. Any potentials will do, if they are finite.
        system[pivot, pivot] = max(system[pivot, pivot], 1e-14 * totals[work.node[work.chosen[pivot]]])
        for row in range(pivot + 1, count):
            share = system[row, pivot] / system[pivot, pivot]
            if share:
                for column in range(pivot + 1, count):
                    system[row, column] -= share * system[pivot, column]
                system[row, last] -= share * system[pivot, last]
    for number in range(1, reached + 1):
        work.residual[number] = work.entry[number]
    known = 0.0
    for row in range(count - 1, -1, -1):
        potential = system[row, last]
        for column in range(row + 1, count):
            potential -= system[row, column] * system[column, last]
        system[row, last] = potential = potential / system[row, row]
        known += potential * work.entry[work.chosen[row]]
        for arc in range(work.first_arc[row], work.first_arc[row + 1]):
            work.residual[work.arc_ends[arc]] += potential * work.arc_flows[arc]
    return known


@kernel
def _solve_all(
    problem: _Problem, first: int, work: _Work, row: Scattered, found: Local, diagonal: Array
) -> None:
    end = 0
    for source in range(len(diagonal)):
        for side in range(found.sides):
            starts, nodes, chances = problem.entries[side]
            indptr, indices, flows = found.arcs[side]
            reached, count, known = 0, 0, 0.0
            for at in range(starts[first + source], starts[first + source + 1]):
                reached = _reach(work, problem.priority, np.int64(nodes[at]), reached)
                work.entry[reached] = work.residual[reached] = chances[at]
                found.slots[end], found.values[end] = 2 * (found.sides * nodes[at] + side), chances[at]
                end += 1
            while count < _MOST_NODES:
                best = 0.0
                for number in range(1, reached + 1):
                    best = max(best, work.residual[number] ** 2 * work.priority[number])
                least = (problem.outside[first + source] + known) * problem.least_gain[first + source]
                if not best > least:
                    break
                # The best go first, since there may not be room for all.
                least, before = max(least, best / 32), count
                for number in range(1, reached + 1):
                    if work.residual[number] ** 2 * work.priority[number] > least and count < _MOST_NODES:
                        work.chosen[count], work.place[number], work.priority[number] = number, count, 0
                        prefetch(indices, indptr[work.node[number]])
                        prefetch(flows, indptr[work.node[number]])
                        count += 1
                for place in range(before, count):
                    node, arc = work.node[work.chosen[place]], work.first_arc[place]
                    for at in range(indptr[node], indptr[node + 1]):
                        reached = _reach(work, problem.priority, np.int64(indices[at]), reached)
                        work.arc_ends[arc], work.arc_flows[arc] = work.number[indices[at]], flows[at]
                        arc += 1
                    work.first_arc[place + 1] = arc
                known = _solve_chosen(work, found.totals, count, reached)
            for place in range(count):
                found.slots[end] = 2 * (found.sides * work.node[work.chosen[place]] + side) + 1
                found.values[end] = work.system[place, _MOST_NODES]
                end += 1
            for number in range(1, reached + 1):
                work.number[work.node[number]] = 0
        found.indptr[source + 1] = end
        scatter(found, source, row, 1.0)
        diagonal[source] = gather(found, source, row)
        scatter(found, source, row, 0.0)


@kernel
def _remainders(local: Local, side: int, potentials: Array, currents: Array, out: Array) -> None:
    shift = local.sides
    for row in range(len(out)):
        total = 0.0 * load(potentials, 0)
        for at in range(np.int64(local.indptr[row]), np.int64(local.indptr[row + 1])):
            prefetch(currents, local.slots[min(at + ARCS_AHEAD, len(local.slots) - 1)] >> shift)
            slot = np.int64(local.slots[at])
            if (slot >> 1) & (shift - 1) == side:
                term = load(currents, slot >> shift) if slot & 1 else load(potentials, slot >> shift)
                total = total + (-local.values[at] if slot & 1 else local.values[at]) * term
        store(out, row, total)


@kernel
def _add(row: Scattered, slot: int, value: float, keep: float) -> None:
    row.values[slot], row.flags[slot % _FLAGS] = keep * (row.values[slot] + value), keep > 0


@kernel
def scatter(local: Local, source: int, row: Scattered, keep: float) -> None:
    """Put into `row` what each slot of a target meets of `source`. If `keep` is 0, not 1, clear it."""
    shift, within = local.sides, 2 * local.sides - 1
    for at in range(local.indptr[source], local.indptr[source + 1]):
        slot, value = np.int64(local.slots[at]), np.float64(local.values[at]) / local.sides
        _add(row, slot ^ within, value, keep)
        if slot & 1:
            node, facing = slot >> shift, (slot ^ within | 1) & within
            _add(row, node << shift | facing, -value * local.totals[node], keep)
            indptr, indices, flows = local.arcs[(slot >> 1) & (shift - 1)]
            for arc in range(indptr[node], indptr[node + 1]):
                _add(row, np.int64(indices[arc]) << shift | facing, value * flows[arc], keep)


@compiled(_nrt=False, fastmath=False, forceinline=True)  # or it would be vectorised, which is slower here
def gather(local: Local, target: int, row: Scattered) -> float:
    """Return the local terms of `target` and the source in `row`."""
    total = 0.0
    for at in range(local.indptr[target], local.indptr[target + 1]):
        if row.flags[local.slots[at] % _FLAGS]:
            total += local.values[at] * row.values[local.slots[at]]
    return total
