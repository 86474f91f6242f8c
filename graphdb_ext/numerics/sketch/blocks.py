"""Arithmetic on blocks of columns, which reads each matrix entry once for the whole block."""

import numpy as np
from numba import njit

from graphdb_ext.arrays import Array, FloatArray, Sparse

BLOCK_WIDTH = 32

# The kernels allocate nothing. Without reference counts they compile sooner, and threads share no counters.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}, _nrt=False)


def parts(matrix: Sparse) -> tuple[Array, Array, Array]:
    """Return the arrays of a matrix in the types that kernels take. Unsigned indices need no sign test."""
    return (
        matrix.indptr.astype(np.int32, copy=False).view(np.uint32),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data,
    )


def with_data(matrix: Sparse, data: Array) -> Sparse:
    """Return a matrix that shares its pattern with `matrix`."""
    return Sparse((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def by_entry(matrix: Sparse, row_values: Array) -> Array:
    """Return the value of its row for each entry."""
    return np.repeat(row_values, np.diff(matrix.indptr))


def scaled(matrix: Sparse, rows: FloatArray, columns: FloatArray | None = None) -> Sparse:
    """Return diag(rows) · matrix · diag(columns)."""
    data = by_entry(matrix, rows) * matrix.data
    if columns is not None:
        data *= columns[matrix.indices]
    return with_data(matrix, data)


def kept(matrix: Sparse, keep: Array) -> Sparse:
    """Return the entries for which `keep` is true."""
    if keep.all():
        return matrix
    indptr = np.concatenate([[0], np.cumsum(keep)])[matrix.indptr].astype(np.int32)
    return Sparse((matrix.data[keep], matrix.indices[keep], indptr), shape=matrix.shape)


def without_loops(matrix: Sparse) -> Sparse:
    """Return the entries off the diagonal."""
    return kept(matrix, matrix.indices != by_entry(matrix, np.arange(matrix.shape[0], dtype=np.int32)))


def add_product(matrix: Sparse, block: Array, base: Array, out: Array, backwards: bool = False) -> None:
    """Set out = base + matrix · block, row by row. With one array for all three, that is a substitution."""
    _add_product(*parts(matrix), block, base, out, backwards)


def product(matrix: Sparse, block: Array) -> Array:
    """Return matrix · block, in the precision of the block."""
    out = np.zeros((matrix.shape[0], block.shape[1]), block.dtype)
    add_product(with_data(matrix, matrix.data.astype(block.dtype, copy=False)), block, out, out)
    return out


def dots(left: Array, right: Array) -> FloatArray:
    """Return the inner product of each pair of columns."""
    out = np.zeros(left.shape[1])
    _dots(left, right, out)
    return out


def combine(block: Array, keep: FloatArray | float, other: Array, add: FloatArray | float) -> None:
    """Set block = keep · block + add · other, with one factor for each column."""
    width = block.shape[1]
    _combine(block, np.full(width, keep, block.dtype), other, np.full(width, add, block.dtype))


@kernel
def _add_product(
    indptr: Array, indices: Array, data: Array, block: Array, base: Array, out: Array, backwards: bool
) -> None:
    size, width = out.shape
    for step in range(size):
        row = size - 1 - step if backwards else step
        total, start = out[row], base[row]
        for column in range(width):
            total[column] = start[column]
        at, end = np.int64(indptr[row]), np.int64(indptr[row + 1])
        while at + 4 <= end:  # four rows at a time keep more reads from memory in flight
            a, b, c, d = (
                block[indices[at]],
                block[indices[at + 1]],
                block[indices[at + 2]],
                block[indices[at + 3]],
            )
            p, q, r, s = data[at], data[at + 1], data[at + 2], data[at + 3]
            for column in range(width):
                total[column] += p * a[column] + q * b[column] + r * c[column] + s * d[column]
            at += 4
        for rest in range(at, end):
            a, p = block[indices[rest]], data[rest]
            for column in range(width):
                total[column] += p * a[column]


@kernel
def _dots(left: Array, right: Array, out: Array) -> None:
    for row in range(len(left)):
        for column in range(len(out)):
            out[column] += left[row, column] * right[row, column]


@kernel
def _combine(block: Array, keep: Array, other: Array, add: Array) -> None:
    for row in range(len(block)):
        for column in range(len(keep)):
            block[row, column] = keep[column] * block[row, column] + add[column] * other[row, column]
