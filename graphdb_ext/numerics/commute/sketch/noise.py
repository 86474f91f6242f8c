"""Random currents through the arcs of a graph.

An arc's current follows from the seeds of its two ends, not from its position. So after a small change to the
graph nearly all currents are the same, and the sketch's errors stay as they were.
"""

from typing import Literal, TypeAlias

import numpy as np

from graphdb_ext.numerics.arrays import Array, FloatArray, Sparse
from graphdb_ext.numerics.commute.sketch.blocks import parts
from graphdb_ext.numerics.commute.sketch.rows import ARCS_AHEAD, BLOCK_WIDTH, kernel, load, prefetch, store
from graphdb_ext.runtime.aligned import zeros

Projection: TypeAlias = Literal["sign", "gaussian", "sparse"]

_TABLE_ROWS = 2048  # each arc takes a row of this table or its negative, which stay in the cache


def first_columns(nodes: int) -> int:
    """Return how many projections to start with. Small graphs can afford more, which sharpens their lists."""
    return 32 if nodes > 500_000 else 64 if nodes > 50_000 else 128 if nodes > 20_000 else 256


def white_noise(random: np.random.Generator, projection: Projection, rows: int) -> FloatArray:
    """Return a block of independent draws of variance 1. The sparse ones are Achlioptas's."""
    if projection == "gaussian":
        return random.standard_normal((rows, BLOCK_WIDTH))
    values = [-1.0, 1.0] if projection == "sign" else [-(3**0.5), 3**0.5, 0, 0, 0, 0]
    return random.choice(values, (rows, BLOCK_WIDTH))


def random_currents(
    flows: Sparse, seeds: Array, random: np.random.Generator, projection: Projection, leak: float = 0
) -> FloatArray:
    """Return the net current into each node: a block whose covariance is the Laplacian of the mean flows.

    With `leak`, each node also has a tie to the ground, of that share of its flow.
    """
    table = white_noise(random, projection, _TABLE_ROWS)
    out = zeros((len(seeds), BLOCK_WIDTH), np.float64)
    salt = random.integers(2**63, dtype=np.uint64)
    _add_currents(*parts(flows), seeds, salt, float(leak), np.concatenate([table, -table]), out)
    return out


@kernel
def mixed(bits: np.uint64) -> np.uint64:
    """Return SplitMix64's hash."""
    bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _add_currents(
    indptr: Array,
    indices: Array,
    flows: Array,
    seeds: Array,
    salt: int,
    leak: float,
    table: Array,
    out: Array,
) -> None:
    mask = np.uint64(2 * _TABLE_ROWS - 1)
    for row in range(len(out)):
        own, total, outflow = mixed(seeds[row] + salt), load(out, row), 0.0
        for at in range(indptr[row], indptr[row + 1]):
            other, ahead = indices[at], indices[min(at + ARCS_AHEAD, len(indices) - 1)]
            prefetch(out, ahead)
            prefetch(seeds, ahead)
            current = np.sqrt(flows[at] / 2) * load(table, mixed(own + seeds[other]) & mask)
            store(out, other, load(out, other) - current)
            total, outflow = total + current, outflow + flows[at]
        store(out, row, total + np.sqrt(leak * outflow) * load(table, own & mask))
