"""What is left of a chain after elimination, and the random projections of it.

With U = (L + Lᵀ)/2 and random currents b whose covariance is U, solve L z = b and U c = b. The mean of z cᵀ
is then Z. For an undirected graph z = c, which is the sketch of Spielman and Srivastava.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from graphdb_ext.numerics.arrays import Array, Sparse
from graphdb_ext.numerics.commute.sketch.blocks import as_block
from graphdb_ext.numerics.commute.sketch.deflation import Deflation, slowest_modes
from graphdb_ext.numerics.commute.sketch.elimination import Elimination
from graphdb_ext.numerics.commute.sketch.local import Local, remainders
from graphdb_ext.numerics.commute.sketch.noise import Projection, random_currents
from graphdb_ext.numerics.commute.sketch.rows import BLOCK_WIDTH
from graphdb_ext.numerics.commute.sketch.solver import Solver
from graphdb_ext.runtime.aligned import zeros
from graphdb_ext.runtime.memory import require_memory
from graphdb_ext.runtime.parallel import map_tasks
from graphdb_ext.runtime.progress import stage

# The error of a draw is only a share of the small remainder, and mostly averages out.
_DRAW_TOLERANCE = 3e-2


@dataclass(frozen=True, eq=False)
class Noise:
    """The flows of the whole chain and the seeds of its nodes, by place, and how currents are drawn."""

    flows: Sparse
    node_seeds: Array
    seed: int
    projection: Projection


@dataclass(frozen=True, eq=False)
class Core:
    """Draws the vectors z and c of every place."""

    elimination: Elimination
    solver: Solver
    local: Local
    noise: Noise
    deflation: Deflation | None = None

    @property
    def modes(self) -> int:
        """How many columns hold exact modes. They come first."""
        return self.deflation.modes[0].shape[1] if self.deflation else 0

    @property
    def task_bytes(self) -> int:
        """The memory of one solve."""
        blocks = 5 if self.solver.symmetric else 7
        return blocks * BLOCK_WIDTH * self.solver.precision.itemsize * len(self.noise.node_seeds)

    def deflated(self, modes: int) -> Self:
        """Return the core with about so many of its slowest modes kept exactly."""
        with stage("slow modes"):
            draws = map_tasks(_draw_for_modes, self, range(0, modes, BLOCK_WIDTH), self.task_bytes)
            return replace(self, deflation=slowest_modes(self.solver, draws, modes, self.task_bytes))

    def extend(self, vectors: list[Array], done: int, columns: int) -> None:
        """Replace z (and c), which have `done` random columns, by ones with `columns` of them."""
        size, modes, precision = len(self.noise.node_seeds), self.modes, self.solver.precision
        needed = precision.itemsize * len(vectors) * size * (modes + columns - done) + self.task_bytes
        require_memory(needed, f"A sketch of {columns:,} columns", "Give fewer `columns`, or more memory.")
        starts = range(done, columns, BLOCK_WIDTH)
        # z comes first. Its solves need the most memory, and c takes none until it is written.
        tasks = list(product(range(len(vectors)), starts))
        for side in range(len(vectors)):
            old, vectors[side] = vectors[side], zeros((size, modes + columns), precision)
            new = vectors[side]
            if done:
                new[:, : modes + done] = old
                new[:, modes : modes + done] *= (done / columns) ** 0.5
            elif self.deflation:
                for start in range(0, modes, BLOCK_WIDTH):
                    block = as_block(self.deflation.modes[side][:, start : start + BLOCK_WIDTH])
                    new[:, start : start + BLOCK_WIDTH] = remainders(self.local, self.solver, side, block)
            del old
        with stage("sketch", len(tasks)) as advance:
            blocks = map_tasks(_draw, self, tasks, self.task_bytes)
            for side, start in tasks:
                out = vectors[side][:, modes + start :][:, :BLOCK_WIDTH]
                np.multiply(next(blocks)[:, : out.shape[1]], columns**-0.5, out=out)
                advance(1)

    def currents(self, *stream: int) -> Array:
        """Return a block of b. It is drawn on the whole graph, whatever is eliminated."""
        noise = self.noise
        random = np.random.default_rng([noise.seed, *stream])
        block = random_currents(noise.flows, noise.node_seeds, random, noise.projection)
        return as_block(self.elimination.gather(block)[self.elimination.count :], self.solver.precision)


def _draw(core: Core, task: tuple[int, int]) -> Array:
    side, start = task
    block = core.solver.solve("mean" if side else "forward", core.currents(start), _DRAW_TOLERANCE)
    if core.deflation:
        core.deflation.remove(side, block)
    return remainders(core.local, core.solver, side, block)


def _draw_for_modes(core: Core, start: int) -> Array:
    return core.solver.solve("mean", core.currents(start, 1), _DRAW_TOLERANCE)
