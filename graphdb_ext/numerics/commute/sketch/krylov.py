"""Conjugate gradients and BiCGSTAB (van der Vorst, 1992) for a block of right-hand sides at once."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from graphdb_ext.errors import AccuracyError
from graphdb_ext.numerics.arrays import Array, FloatArray
from graphdb_ext.numerics.commute.sketch.blocks import as_block, combine, dots
from graphdb_ext.runtime.aligned import zeros

# Sets its second block to the matrix times the first, and returns it.
Operator = Callable[[Array, Array], Array]

_MOST_STEPS = 2000
_NOT_SOLVED = (
    "The walk's equations could not be solved to the accuracy needed. "
    "Narrow the range of the weights, split the graph at its weakest ties, or use teleport."
)


class NoConvergence(AccuracyError):
    """An iteration did not reach its tolerance."""

    def __init__(self, message: str = _NOT_SOLVED) -> None:
        super().__init__(message)


def solve(apply: Operator, rhs: Array, tolerance: float, symmetric: bool) -> Array:
    """Return x, with a residual of at most `tolerance` times `rhs` in each column. `rhs` is overwritten."""
    solution, goal = zeros(rhs.shape, rhs.dtype), tolerance**2 * dots(rhs, rhs)
    steps = (_conjugate_gradients if symmetric else _bicgstab)(apply, solution, rhs, goal)
    with np.errstate(all="ignore"):  # divergence is caught below
        for squares in islice(steps, _MOST_STEPS):
            if (squares <= goal).all():
                return solution
            if not np.isfinite(squares).all():
                break
    raise NoConvergence


def _conjugate_gradients(
    apply: Operator, solution: Array, residual: Array, goal: FloatArray
) -> Iterator[FloatArray]:
    direction, image = as_block(residual), zeros(residual.shape, residual.dtype)
    squares = dots(residual, residual)
    while True:
        step = _ratio(squares, dots(direction, apply(direction, image)))
        combine(solution, 1, direction, step)
        combine(residual, 1, image, -step)
        before, squares = squares, dots(residual, residual)
        yield squares
        combine(direction, _ratio(squares, before), residual, 1)


def _bicgstab(apply: Operator, solution: Array, residual: Array, goal: FloatArray) -> Iterator[FloatArray]:
    direction = as_block(residual)
    image, second = (zeros(residual.shape, residual.dtype) for _ in range(2))
    shadow = as_block(residual)
    overlap, squares = dots(shadow, residual), dots(residual, residual)
    while True:
        active = squares > goal  # the residual does not fall steadily, so a finished column rests
        step = _ratio(overlap, dots(shadow, apply(direction, image))) * active
        combine(solution, 1, direction, step)
        combine(residual, 1, image, -step)
        yield (squares := dots(residual, residual))
        apply(residual, second)
        damping = _ratio(dots(second, residual), dots(second, second)) * active
        combine(solution, 1, residual, damping)
        combine(residual, 1, second, -damping)
        yield (squares := dots(residual, residual))
        before, overlap = overlap, dots(shadow, residual)
        combine(direction, 1, image, -damping)
        combine(direction, _ratio(overlap * step, before * damping), residual, 1)


def _ratio(top: FloatArray, bottom: FloatArray) -> FloatArray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)
