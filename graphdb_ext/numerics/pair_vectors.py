"""Vectors from which a query can estimate the distance between any two nodes of one component."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphdb_ext.arrays import FloatArray, IntArray, Sparse
from graphdb_ext.numerics.chains import Chains
from graphdb_ext.numerics.exact.base import ExactTimes
from graphdb_ext.numerics.teleport import Watched

WIDTH = 64
_FULL_SOLVE = 256
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class PairVectors:
    """C_ij ≈ own_i + own_j − outward_i · inward_j − outward_j · inward_i."""

    outward: FloatArray
    inward: FloatArray
    own: FloatArray

    def between(self, sources: IntArray, targets: IntArray) -> FloatArray:
        """Return the estimate for each pair, before it is clamped."""
        crossed = self.outward[sources] * self.inward[targets] + self.outward[targets] * self.inward[sources]
        return self.own[sources] + self.own[targets] - crossed.sum(axis=1)


def pair_vectors(chains: Chains, seed: int) -> PairVectors:
    """Return vectors for all rows. Those of small components end in zeros."""
    pieces = [_of_part(part.times, part.sketched, seed) for part in chains.parts]
    size, width = len(chains.stationary), max(piece.outward.shape[1] for piece in pieces)
    found = PairVectors(np.zeros((size, width)), np.zeros((size, width)), np.zeros(size))
    for part, piece in zip(chains.parts, pieces, strict=True):
        used = slice(piece.outward.shape[1])
        found.outward[part.rows, used], found.inward[part.rows, used] = piece.outward, piece.inward
        found.own[part.rows] = piece.own
    return found


def vector_errors(vectors: PairVectors, chains: Chains, arcs: Sparse, seed: int) -> dict[str, float]:
    """Return the p95 error in d, against `chains`, on random pairs of one component and on arcs."""
    random = np.random.default_rng(seed)
    labels, sizes = chains.components.labels, chains.components.sizes
    sources = random.choice(np.flatnonzero(sizes[labels] > 1), _SAMPLE) if sizes[0] > 1 else np.zeros(0, int)
    places = (np.cumsum(sizes) - sizes)[labels[sources]] + random.integers(sizes[labels[sources]])
    picked = random.choice(arcs.nnz, min(arcs.nnz, _SAMPLE), replace=False)
    samples = {
        "vector_p95": (sources, np.argsort(labels, kind="stable")[places]),
        "vector_adjacent_p95": (np.searchsorted(arcs.indptr, picked, side="right") - 1, arcs.indices[picked]),
    }
    errors = {}
    for name, (tails, heads) in samples.items():
        tails, heads = tails[tails != heads], heads[tails != heads]
        least = 1 / np.minimum(chains.stationary[tails], chains.stationary[heads])
        ratios = np.maximum(vectors.between(tails, heads), least) / chains.between(tails, heads)
        errors[name] = float(np.quantile(np.abs(np.log(ratios)), 0.95)) if len(ratios) else 0.0
    return errors


def _of_part(times: Any, sketched: bool, seed: int) -> PairVectors:
    if len(times.stationary) == 1:
        return PairVectors(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(1))
    if not sketched:
        return _low_rank(times, seed)
    if not isinstance(times, Watched):
        found = times.pair_vectors(WIDTH)
        return PairVectors(found.out, found.into, found.own)
    whole = _of_part(times.whole, sketched, seed)
    return PairVectors(whole.outward[:-1] * times.share, whole.inward[:-1], whole.own[:-1] * times.share)


def _low_rank(times: ExactTimes, seed: int) -> PairVectors:
    """Write C_ij = g_i + g_j − 2 √(g_i g_j) R_ij, and keep the strongest eigenvectors of R − I."""
    own = times.mean_passage()
    root, states, size = np.sqrt(own), np.arange(len(own)), times.size

    def correlations(block: slice) -> FloatArray:
        sources = states[block]
        theirs = root.reshape(-1, size)[sources // size]
        found = (own[sources, None] + theirs**2 - times.rows(sources)) / (2 * root[sources, None] * theirs)
        found[np.arange(len(sources)), sources % size] = 0
        return found

    def times_basis(basis: FloatArray) -> FloatArray:
        return np.vstack([correlations(slice(at, at + 256)) @ basis for at in range(0, size, 256)])

    if size <= _FULL_SOLVE:
        values, vectors = np.linalg.eigh(correlations(slice(None)).reshape(-1, size, size))
    else:
        # Subspace iteration from a random start (Halko, Martinsson and Tropp).
        basis = np.random.default_rng(seed).standard_normal((size, 2 * WIDTH))
        for _ in range(3):
            basis = np.linalg.qr(times_basis(basis))[0]
        values, vectors = np.linalg.eigh((basis.T @ times_basis(basis))[None])
        vectors = basis @ vectors
    strongest = np.argsort(-np.abs(values), axis=1)[:, None, :WIDTH]
    values, vectors = (
        np.take_along_axis(values[:, None], strongest, 2),
        np.take_along_axis(vectors, strongest, 2),
    )
    vectors *= root.reshape(-1, size, 1)
    return PairVectors((vectors * values).reshape(len(own), -1), vectors.reshape(len(own), -1), own)
