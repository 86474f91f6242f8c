"""The one solver: Krylov steps on L = Φ(I − P), preconditioned by an approximate Cholesky factor.

The factor is that of U = (L + Lᵀ)/2, and is close to it in every mode. So the preconditioned residual
measures the error, however uneven the weights and however weak the ties.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self, TypeAlias

import numpy as np

from graphdb_ext.numerics.arrays import Array, FloatArray, Sparse
from graphdb_ext.numerics.commute.sketch import krylov
from graphdb_ext.numerics.commute.sketch.blocks import gather_forward, laplacian_product, spread_back
from graphdb_ext.numerics.commute.sketch.cholesky import Factor, approximate_cholesky
from graphdb_ext.numerics.sparse import row_normalized, scaled
from graphdb_ext.runtime.aligned import zeros

System: TypeAlias = Literal["forward", "reverse", "mean"]

_SINGLE_TOLERANCE = 1e-4  # the least that single precision reaches
# φ is refined in rounds. Each gains three digits, so after a change of 1e-6 nine are right.
_ROUND_TOLERANCE, _LAST_CHANGE, _MOST_ROUNDS = 1e-3, 1e-6, 30
_WALK_STEPS = 20


@dataclass(frozen=True, eq=False)
class Solver:
    """Solves on a graph with balanced `flows`, for potentials that are 0 at the factor's ground."""

    flows: Sparse
    reverse: Sparse
    factor: Factor

    @classmethod
    def of(cls, rates: Sparse, symmetric: bool) -> tuple[Self, FloatArray]:
        """Return the solver of a chain, and the multiple of φ that turns its `rates` into the flows."""
        if symmetric:
            return cls(rates, rates, approximate_cholesky(rates, True)), np.ones(rates.shape[0])
        weights, factor = _stationary(rates)
        flows = scaled(rates, weights)
        return cls(flows, flows.T.tocsr(), factor), weights

    @property
    def symmetric(self) -> bool:
        return self.flows is self.reverse

    @property
    def precision(self) -> np.dtype[np.floating]:
        """The type that holds this graph's potentials."""
        return self.factor.chances.dtype

    def precision_for(self, tolerance: float) -> np.dtype[np.floating]:
        """Return the type that a solve to this tolerance needs."""
        return self.precision if tolerance >= _SINGLE_TOLERANCE else np.dtype(np.float64)

    def rescaled(self, ratio: float) -> Self:
        """Multiply all flows by `ratio`, in place."""
        for matrix in self.matrices("mean"):
            matrix.data *= ratio
        self.factor.scales[:] *= ratio**-0.5
        return self

    def matrices(self, system: System) -> list[Sparse]:
        """Return the flows, whose mean has the Laplacian L, Lᵀ or U."""
        both = [self.flows] if self.symmetric else [self.flows, self.reverse]
        return {"forward": both[:1], "reverse": both[-1:], "mean": both}[system]

    def solve(self, system: System, rhs: Array, tolerance: float) -> Array:
        """Return the potentials for a block of currents, which is overwritten."""
        apply = partial(laplacian_product, self.matrices(system))
        return _preconditioned(self.factor, apply, rhs, tolerance, self.symmetric or system == "mean")


def _preconditioned(
    factor: Factor, apply: Callable[[Array, Array], Array], rhs: Array, tolerance: float, symmetric: bool
) -> Array:
    potentials = zeros(rhs.shape, rhs.dtype)

    def between_factors(block: Array, out: Array) -> Array:
        return gather_forward(*factor, apply(spread_back(*factor, block, potentials), out))

    solution = krylov.solve(between_factors, gather_forward(*factor, rhs), tolerance, symmetric)
    return spread_back(*factor, solution, potentials)


def _stationary(rates: Sparse) -> tuple[FloatArray, Factor]:
    """Return a multiple of φ, and a factor for its flows. Each round solves for the relative error of φ."""
    arrivals = row_normalized(rates).T.tocsr()
    flux: FloatArray = np.ones(rates.shape[0])
    factor, factorised = None, flux

    def apply(change: Array, out: Array) -> Array:
        moved = flux * change
        return np.subtract(moved, arrivals @ moved, out=out)

    for _ in range(_MOST_ROUNDS):
        flux = _walked(arrivals, flux)
        if factor is None or np.abs(np.log(flux / factorised)).max() > 1:
            del factor
            factor, factorised = approximate_cholesky(scaled(arrivals, np.ones(len(flux)), flux), False), flux
        change = _preconditioned(factor, apply, arrivals @ flux - flux, _ROUND_TOLERANCE, False)
        change = (1 + change) / np.average(1 + change, weights=flux)
        flux = flux * np.maximum(np.abs(change), _ROUND_TOLERANCE)
        if np.abs(change - 1).max() < _LAST_CHANGE:
            return flux / rates.sum(axis=1), factor
    raise krylov.NoConvergence


def _walked(arrivals: Sparse, flux: FloatArray) -> FloatArray:
    """Take steps of the walk while they gain quickly. They set the rare nodes, which a solve hardly sees."""
    moved = np.inf
    while True:
        before = flux
        for _ in range(_WALK_STEPS):
            flux = (flux + 7 * (arrivals @ flux)) / 8  # with pauses, against cycles
        last, moved = moved, np.abs(flux / before - 1).max()
        if not _LAST_CHANGE / 4 < moved < last / 4:
            return flux
