"""Clusters against the definition, solved by another algorithm."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse

import graphdb_ext as gx


def random_graph(seed, size=60, width=3):
    random = np.random.default_rng(seed)
    matrix = (random.random((size, size)) < 2.5 / size) * random.lognormal(size=(size, size))
    matrix[np.arange(size - 1), np.arange(1, size)] = 1
    return gx.Graph.from_scipy(matrix, random.normal(size=(size, width)) if width else None)


def defined_weights(graph, settings):
    weights = graph.adjacency.toarray() + graph.adjacency.toarray().T
    np.fill_diagonal(weights, 0)
    if settings["gamma"]:
        table = scipy.sparse.csr_array(graph.attributes).toarray()
        if settings["scaling"] == "unit":
            table /= np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-300)
        if settings["scaling"] == "columns":
            table /= settings["column_scales"]
        distances = ((table[:, None] - table[None]) ** 2).sum(axis=2)
        weights *= np.maximum(np.exp(-settings["gamma"] * distances), settings["floor"])
    return weights


def defined_scores(graph, settings):
    """Solve the quadratic programme as non-negative least squares, then polish on the support that it finds."""
    weights = defined_weights(graph, settings)
    laplacian = np.diag(weights.sum(axis=1)) - weights
    gain = -(weights > 0).sum(axis=1).astype(float) if settings["sinks"] == "degree" else -np.ones(len(graph))
    gain[graph.rows(settings["seeds"])] += settings["seed_mass"]
    root = np.linalg.cholesky(laplacian + 1e-10 * np.diag(weights.sum(axis=1)))
    support = scipy.optimize.nnls(root.T, np.linalg.solve(root, gain), maxiter=10_000)[0] > 1e-7
    scores = np.zeros(len(graph))
    scores[support] = np.linalg.solve(laplacian[np.ix_(support, support)], gain[support])
    return scores


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "options",
    [
        {"mass": 120, "gamma": 0.3, "cut": "support"},
        {"mass": 30, "gamma": 0.3, "sinks": "unit", "scaling": "unit"},
        {"size": 8, "gamma": 0.1, "scaling": "columns"},
        {"volume": 50},
        {},
    ],
)
def test_stored_values_match_the_definition(seed, options):
    graph = random_graph(seed)
    result = gx.cluster(graph, [3, 40, 41][: 1 + seed % 3], **options)
    weights, scores = (define(graph, result.summary.settings) for define in (defined_weights, defined_scores))
    members = result.nodes.index.to_numpy()
    np.testing.assert_allclose(result.nodes["score"], scores[members], rtol=1e-9, atol=1e-9)
    others = np.setdiff1d(members, result.seeds)
    assert np.delete(scores, members).max(initial=0) <= scores[others].min(initial=np.inf) + 1e-9

    inside = weights[members].sum()
    cut = inside - weights[np.ix_(members, members)].sum()
    if len(members) < len(graph) / 3:
        assert result.conductance == pytest.approx(cut / inside)

    enrichment = result.enrichment()
    starts, ends = (members[side] for side in graph.adjacency[members][:, members].nonzero())
    fields = enrichment.relationship_fields(starts, ends)
    assert (fields["flow"].present == (starts != ends)).all()
    np.testing.assert_allclose(fields["weight"].values, weights[starts, ends], rtol=1e-12)
    flows = weights[starts, ends] * (scores[starts] - scores[ends])
    np.testing.assert_allclose(fields["flow"].values, flows, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(enrichment.node_fields["score"].values, scores[enrichment.rows], atol=1e-9)
