"""Choose the attributes' scaling and γ from a sample of edges."""

import numpy as np

from graphdb_ext.arrays import FloatArray, IntArray
from graphdb_ext.numerics.diffusion.kernel import Scaling, Table

_STRENGTH = 2.0


def choose_scaling(rows: Table) -> Scaling:
    """Return "unit" for rows like word counts (wide and mostly zero), and "columns" for measurements."""
    filled = np.count_nonzero(rows if isinstance(rows, np.ndarray) else rows.data)
    return "unit" if rows.shape[1] >= 16 and filled <= 0.25 * rows.shape[0] * rows.shape[1] else "columns"


def column_scales(table: Table, sources: IntArray, targets: IntArray) -> FloatArray:
    """Return each column's mean absolute difference along the edges; if that is 0, its magnitude, or 1."""
    scales = np.asarray(abs(table[sources] - table[targets]).mean(axis=0))
    magnitudes = np.asarray(abs(table[sources[:1]]).sum(axis=0))
    return np.where(scales > 1e-300, scales, np.where(magnitudes > 1e-300, magnitudes, 1.0))


def choose_gamma(linked: FloatArray, unlinked: FloatArray) -> float:
    """Return γ from the squared distances along edges, and between the same nodes paired at random."""
    typical = np.median(linked) or linked.mean()
    return float(_STRENGTH / typical) if typical else 0.0
