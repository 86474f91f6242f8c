"""The hitting metric: distances on a directed graph, from the chance of getting there before coming back."""

from functools import partial
from inspect import unwrap

import numpy as np
import pandas as pd

from graphdb_ext.errors import InputError, TooLargeError
from graphdb_ext.methods.hitting.coverage import BOTH_WAYS, Coverage
from graphdb_ext.methods.hitting.fields import FIELDS
from graphdb_ext.methods.hitting.lists import Lists, find_lists
from graphdb_ext.methods.hitting.options import HittingOptions
from graphdb_ext.methods.hitting.result import MOST_MATRIX_NODES, HittingResult
from graphdb_ext.methods.hitting.storage import MAP_NODES
from graphdb_ext.methods.hitting.structure import Structure, find_structure
from graphdb_ext.methods.method import Estimate, InputGraph, Method, takes_graph_and
from graphdb_ext.model.fields import GraphSize
from graphdb_ext.model.graph import Graph, require_graph
from graphdb_ext.model.summary import Summary
from graphdb_ext.numerics.commute.chains import Chains, expected_solver, memory_notes, peak_memory
from graphdb_ext.numerics.commute.interface import Asked
from graphdb_ext.numerics.hitting.metric import Metric
from graphdb_ext.numerics.hitting.pair_vectors import WIDTH
from graphdb_ext.runtime.memory import require_memory
from graphdb_ext.runtime.progress import stage

# The peak for one entry of a list, with the temporary arrays that rank it, and for that of a second list.
_BYTES_PER_NEIGHBOR, _BYTES_PER_SECOND = 40, 30


@takes_graph_and(HittingOptions)
def hitting(graph: InputGraph, options: HittingOptions) -> HittingResult:
    """Return the hitting metric of `graph`, with each node's `top_k` most related and nearest nodes.

    `.related` answers "what belongs with this node?", and `.neighbors` "what has a like role?". With
    `targets` the walk still uses the whole graph, while lists and values cover those labels alone.

    A walk follows arcs in proportion to their weights, and φ is its stationary distribution. Q_ij is the
    chance that it gets from i to j before it returns to i, and the distance is −ln(φ_i^β φ_j^(β−1) Q_ij).

    Everything is computed within each strong component, without the arcs that leave it. Between components
    the distance is infinite, and a graph in which most sources would get no distance is refused. With
    `teleport` the walk is PageRank's, which reaches every node. Self-loops count as steps. Ties are ordered
    by key.

    Source: Boyd, Fraiman, Marzuola, Mucha, Osting and Weare, "A metric on directed graphs and Markov chains
    based on hitting probabilities" (arXiv 2006.14482).

    Examples
    --------
    On a ring that is walked both ways, a walk meets a given neighbour before it returns with chance 2/3.

    >>> import graphdb_ext as gx
    >>> ring = gx.Graph.from_scipy([[0, 1, 0, 1], [1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0]])
    >>> result = gx.hitting(ring, top_k=2)
    >>> round(result.probability(0, 1), 3)
    0.667
    >>> result.neighbors.query("source == 0")["target"].tolist()
    [1, 3]
    """
    require_graph(graph)
    timings: dict[str, float] = {}
    with stage("components", timings=timings):
        coverage = _feasible_coverage(graph, options)

    with stage("commute times", timings=timings):
        chains = Chains(
            graph.adjacency,
            None,
            options.method,
            options.columns,
            options.random_state,
            teleport=options.teleport,
            components=coverage.components,
            asked=Asked(coverage.sources, coverage.targets),
            node_seeds=graph.node_seeds,
        )
    metric = Metric(chains, options.beta)
    with stage("neighbours", timings=timings):
        near, related = find_lists(metric, coverage, options)
    structure = find_structure(graph, metric, coverage, options, timings)
    summary = _summary(graph, chains, coverage, related, structure, options, timings)
    return HittingResult(graph, summary, options, metric, coverage, near, related, structure)


def estimate(options: HittingOptions, size: GraphSize) -> Estimate:
    """Return what `hitting` would need, if the graph were one component and all its nodes were targets."""
    nodes, arcs = size.nodes, size.arcs
    neighbors = nodes * options.list_length(nodes - 1)
    memory = peak_memory(nodes, arcs, options.method, options.columns, symmetric=False)
    memory += _list_bytes(neighbors, options)
    for dimensions in filter(None, (options.embedding, options.communities)):
        memory += 24 * nodes * max(32, 9 * dimensions)  # three tables of doubles, nodes by landmarks
    if options.vectors:
        memory += 7 * 8 * WIDTH * nodes  # both vectors, and the solver's working copies
    solver = expected_solver(nodes, arcs, options.method)
    return Estimate(
        memory,
        nodes,
        neighbors,
        solver,
        catalogue_bytes=5_000 + 60 * min(nodes, MAP_NODES),
        notes=memory_notes(solver),
    )


def _list_bytes(entries: int, options: HittingOptions) -> int:
    return entries * (_BYTES_PER_NEIGHBOR + _BYTES_PER_SECOND * (options.by != "distance"))


def _feasible_coverage(graph: Graph, options: HittingOptions) -> Coverage:
    coverage = Coverage.of(graph, options)
    sources, choices = int(coverage.sources.sum()), int(coverage.choices.max())
    if options.all_pairs:
        pairs = int(np.bincount(coverage.components.labels, coverage.choices).max())
        if pairs > MOST_MATRIX_NODES**2:
            raise TooLargeError(
                f"A component has {pairs:,} pairs, and all_pairs takes at most those of "
                f"{MOST_MATRIX_NODES:,} nodes. Use top_k, or vectors."
            )
    if (options.communities or 0) > len(coverage.main_rows):
        raise InputError(
            f"communities is {options.communities}, but the largest component has "
            f"{len(coverage.main_rows):,} nodes to split. Ask for fewer."
        )
    listed = options.list_length(choices)
    work = f"Listing {listed:,} neighbours for each of {sources:,} nodes"
    require_memory(_list_bytes(sources * listed, options), work, "Lower top_k.")
    return coverage


def _summary(
    graph: Graph,
    chains: Chains,
    coverage: Coverage,
    related: Lists | None,
    structure: Structure,
    options: HittingOptions,
    timings: dict[str, float],
) -> Summary:
    sizes, apart = chains.components.sizes, coverage.apart
    everyone = options.targets is None and options.sources is None
    counts = {
        "nodes": len(graph),
        **({} if everyone else {"sources": coverage.sources.sum(), "targets": coverage.targets.sum()}),
        "arcs": graph.adjacency.nnz,
        "components": len(sizes),
        "largest_component": sizes[0],
        "coverage": 1 - apart / len(coverage.rows),
        "sketched_nodes": np.count_nonzero(chains.sketched),
        **structure.counts,
    }
    left_out = {"nodes_without_distance": apart, "arcs_between_components": chains.dropped_arcs}
    notes = []
    if len(sizes) > 1:
        who = "nodes" if everyone else "targets" if options.sources is None else "sources and targets"
        covered = f"{counts['coverage']:.1%} of the {who} got distances, each within its strong component"
        notes.append(
            f"{covered}; arcs between components were dropped ({chains.dropped_arcs:,} of "
            f"{graph.adjacency.nnz:,}). {BOTH_WAYS}"
            if chains.dropped_arcs
            else f"{covered}. Set teleport to join the components."
        )
    if related and not everyone and options.list_length(1):
        empty = np.count_nonzero(coverage.choices[related.rows]) - np.count_nonzero(related.lengths)
        if empty:
            notes.append(
                f"{empty:,} of {len(related.rows):,} lists of related nodes are empty, as no target is "
                'closer than chance. With by="relatedness", the neighbours are the best all the same.'
            )
    error = {**chains.error, **structure.error}
    return Summary(
        "hitting",
        counts,
        {**options.settings(), "solver": chains.solver},
        timings,
        left_out,
        error,
        tuple(notes),
    )


def _by_visits(result: HittingResult) -> pd.DataFrame:
    return result.nodes.sort_values("stationary", ascending=False, kind="stable")


def _related_to_busiest(result: HittingResult) -> pd.DataFrame | None:
    """Return the head of each list of related nodes, for the most visited sources first."""
    if result.summary.settings["by"] == "distance":
        return None
    heads = result.related.query("rank <= 4")
    turns = _by_visits(result).index.get_indexer(pd.Index(heads["source"]))
    return heads.iloc[np.argsort(turns, kind="stable")]


METHOD = Method(
    HittingOptions,
    unwrap(hitting),
    FIELDS,
    estimate,
    pair_values=partial(
        HittingResult._compared, quantities=("distance", "probability", "commute_time", "relatedness")
    ),
    check=_feasible_coverage,
    example="--weight flights --name routes",
    ranked_nodes=_by_visits,
    leading_table=_related_to_busiest,
    json_tables=("related", "neighbors"),
)
