import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks import datasets, graph_kinds
from graphdb_ext.numerics.commute.sketch import check, krylov
from graphdb_ext.numerics.commute.sketch.blocks import as_block
from graphdb_ext.numerics.commute.sketch.cholesky import approximate_cholesky
from graphdb_ext.numerics.commute.sketch.noise import random_currents
from graphdb_ext.numerics.commute.sketch.solver import Solver
from graphdb_ext.numerics.sparse import row_normalized, without_loops
from tests import graphs, oracles
from tests.numerics.sketch.helpers import sketched, social


def laplacian(flows):
    flows = flows.toarray()
    return np.diag(flows.sum(axis=1)) - flows


def spectrum_between_factors(flows):
    chances, scales = approximate_cholesky(flows, True)
    half = np.linalg.solve(np.eye(len(scales)) - chances.toarray(), np.diag(scales))[:, scales > 0]
    return np.linalg.eigvalsh(half.T @ laplacian(flows) @ half)


def test_the_factor_of_a_cycle_is_exact():
    ring = datasets.symmetrized(datasets.with_amounts(graphs.cycle(50)))
    np.testing.assert_allclose(spectrum_between_factors(ring), 1, rtol=1e-4)


@pytest.mark.parametrize("kind", graph_kinds.KINDS)
def test_the_factor_is_close_in_every_mode(kind):
    flows = datasets.largest_component(datasets.symmetrized(graph_kinds.KINDS[kind](600, 0)))[0]
    spectrum = spectrum_between_factors(without_loops(flows))
    assert spectrum.min() > 0.1 and spectrum.max() < 10


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("orders", [0, 3, 8])
@pytest.mark.parametrize(("tolerance", "within"), [(1e-3, 3e-2), (1e-10, 1e-6)])
def test_solves_match_a_dense_one(symmetric, orders, tolerance, within):
    weights = without_loops(social(200, orders=orders, symmetric=symmetric))
    solver, stationary = Solver.of(weights if symmetric else row_normalized(weights), symmetric)
    if not symmetric:
        np.testing.assert_allclose(stationary / stationary.sum(), oracles.stationary(weights), rtol=1e-7)
    currents = random_currents(
        solver.flows, np.arange(200, dtype=np.uint64), np.random.default_rng(0), "sign"
    )
    free = solver.factor.scales > 0
    mean = (solver.flows + solver.reverse) / 2
    for system, flows in {"forward": solver.flows, "reverse": solver.reverse, "mean": mean}.items():
        expected = np.zeros(currents.shape)
        expected[free] = np.linalg.solve(laplacian(flows)[np.ix_(free, free)], currents[free])
        error = (
            solver.solve(system, as_block(currents, solver.precision_for(tolerance)), tolerance) - expected
        )
        missed, whole = (np.sum(one * (laplacian(mean) @ one)) for one in (error, expected))
        assert missed < within**2 * whole


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("symmetric", [False, True])
def test_an_overflow_ends_the_iteration_without_a_warning(symmetric):
    def huge(block, out):
        return np.multiply(block, 1e200, out=out)

    with pytest.raises(krylov.NoConvergence):
        krylov.solve(huge, as_block(np.full((50, 2), 1e150)), 1e-9, symmetric)


@pytest.mark.parametrize("projection", ["sign", "gaussian", "sparse"])
@pytest.mark.parametrize("leak", [0, 0.5])
def test_random_currents_have_the_laplacian_as_their_covariance(projection, leak):
    flows, random = csr_array(without_loops(graphs.random_strong(12, 3))), np.random.default_rng(0)
    seeds = np.arange(12, dtype=np.uint64)
    drawn = np.hstack([random_currents(flows, seeds, random, projection, leak) for _ in range(400)])
    expected = laplacian((flows + flows.T) / 2) + np.diag(leak * flows.sum(axis=1))
    scales = expected.diagonal() ** -0.5
    assert np.abs((drawn @ drawn.T / drawn.shape[1] - expected) * np.outer(scales, scales)).max() < 0.07


def test_a_large_graph_is_checked_one_solve_at_a_time_with_the_same_result(monkeypatch):
    together = sketched(social()).error
    monkeypatch.setattr(check, "_IN_TURN_NODES", 0)
    assert sketched(social()).error == pytest.approx(together, rel=0.2)
