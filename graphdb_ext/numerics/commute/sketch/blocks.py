"""Arithmetic on blocks of columns, which reads each matrix entry once for the whole block.

A block has `BLOCK_WIDTH` columns, or is a single vector.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdb_ext.numerics.arrays import Array, FloatArray, Sparse
from graphdb_ext.numerics.commute.sketch.rows import ARCS_AHEAD, BLOCK_WIDTH, kernel, load, prefetch, store
from graphdb_ext.runtime.aligned import zeros

# Enough tasks for a small cluster, and none so short that setting it up takes longer than its work.
_TASKS, _SMALLEST_TASK = 32, 1024

Parts = tuple[Array, Array, Array]


def parts(matrix: Sparse) -> Parts:
    """Return the arrays of a matrix in the types that kernels take. Unsigned indices need no sign test."""
    return (
        matrix.indptr.astype(np.int32, copy=False).view(np.uint32),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data,
    )


def as_block(values: Array, dtype: Any = None) -> Array:
    """Return an aligned copy, with columns of zeros added up to the width of a block."""
    block = zeros((len(values), BLOCK_WIDTH)[: values.ndim], dtype or values.dtype)
    block[..., : values.shape[-1]] = values
    return block


def row_tasks(count: int) -> list[slice]:
    """Return slices of `count` rows."""
    length = max(_SMALLEST_TASK, -(-count // _TASKS))
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def laplacian_product(matrices: Sequence[Sparse], block: Array, out: Array) -> Array:
    """Set out[i] = Σ_j flows[i, j] (block[i] − block[j]) for the mean of the matrices, and return it.

    Differences keep their digits.
    """
    for done, flows in enumerate(matrices):
        _laplacian_product(*parts(flows), 1 / len(matrices), done > 0, block, out)
    return out


def minus_product(matrix: Sparse, block: Array, out: Array) -> Array:
    """Set out = block − matrix · block, and return it."""
    _minus_product(*parts(matrix), block, out)
    return out


def gather_forward(chances: Sparse, scales: FloatArray, block: Array) -> Array:
    """Pass each row of the block on to later rows by `chances`, and then scale it, in place."""
    _gather_forward(*parts(chances), scales, block)
    return block


def spread_back(chances: Sparse, scales: FloatArray, block: Array, out: Array) -> Array:
    """Set out = scales · block + chances · out, from the last row to the first, and return it."""
    _spread_back(*parts(chances), scales, block, out)
    return out


def dots(left: Array, right: Array) -> FloatArray:
    """Return the inner product of each pair of columns. `left` may be one vector for all columns."""
    out = np.zeros((1, *right.shape[1:]))
    _dots(left, right, out)
    return out.ravel()


def combine(block: Array, keep: FloatArray | float, other: Array, add: FloatArray | float) -> None:
    """Set block = keep · block + add · other, with one factor for each column."""
    factors = np.empty((2, *block.shape[1:]), block.dtype)
    factors[:1], factors[1:] = keep, add
    _combine(block, other, factors)


@kernel
def _laplacian_product(
    indptr: Array, indices: Array, data: Array, share: float, add: bool, block: Array, out: Array
) -> None:
    for row in range(len(out)):
        own = load(block, row)
        total = own - own
        for at in range(np.int64(indptr[row]), np.int64(indptr[row + 1])):
            prefetch(block, indices[min(at + ARCS_AHEAD, len(indices) - 1)])
            total = total + data[at] * (own - load(block, indices[at]))
        store(out, row, load(out, row) + share * total if add else share * total)


@kernel
def _minus_product(indptr: Array, indices: Array, data: Array, block: Array, out: Array) -> None:
    for row in range(len(out)):
        total = load(block, row)
        for at in range(np.int64(indptr[row]), np.int64(indptr[row + 1])):
            prefetch(block, indices[min(at + ARCS_AHEAD, len(indices) - 1)])
            total = total - data[at] * load(block, indices[at])
        store(out, row, total)


@kernel
def _gather_forward(indptr: Array, indices: Array, data: Array, scales: Array, block: Array) -> None:
    for row in range(len(indptr) - 1):
        own = load(block, row)
        for at in range(np.int64(indptr[row]), np.int64(indptr[row + 1])):
            prefetch(block, indices[min(at + ARCS_AHEAD, len(indices) - 1)])
            store(block, indices[at], load(block, indices[at]) + data[at] * own)
        store(block, row, scales[row] * own)


@kernel
def _spread_back(indptr: Array, indices: Array, data: Array, scales: Array, block: Array, out: Array) -> None:
    for row in range(len(indptr) - 2, -1, -1):
        total = scales[row] * load(block, row)
        for at in range(np.int64(indptr[row + 1]) - 1, np.int64(indptr[row]) - 1, -1):
            prefetch(out, indices[max(at - ARCS_AHEAD, 0)])
            total = total + data[at] * load(out, indices[at])
        store(out, row, total)


@kernel
def _dots(left: Array, right: Array, out: Array) -> None:
    total = load(out, 0)
    for row in range(len(right)):
        total = total + load(left, row) * load(right, row)
    store(out, 0, total)


@kernel
def _combine(block: Array, other: Array, factors: Array) -> None:
    keep, add = load(factors, 0), load(factors, 1)
    for row in range(len(block)):
        store(block, row, keep * load(block, row) + add * load(other, row))
