"""Outliers by commute time."""

from collections.abc import Sequence
from inspect import unwrap

import numpy as np
import pandas as pd

from graphdb_ext.methods.method import Estimate, InputGraph, Method, takes_graph_and
from graphdb_ext.methods.outliers.fields import FIELDS
from graphdb_ext.methods.outliers.options import OutlierOptions
from graphdb_ext.methods.outliers.result import Explained, OutlierResult, Scored, ScoreName
from graphdb_ext.model.fields import GraphSize
from graphdb_ext.model.graph import require_graph
from graphdb_ext.model.summary import Summary
from graphdb_ext.numerics.arrays import BoolArray, FloatArray, IntArray
from graphdb_ext.numerics.commute.chains import Chains, Piece, expected_solver, memory_notes, peak_memory
from graphdb_ext.numerics.commute.interface import Asked, Neighbors
from graphdb_ext.numerics.components import strong_components
from graphdb_ext.numerics.outliers import point_scores
from graphdb_ext.numerics.outliers.groups import find_groups
from graphdb_ext.numerics.outliers.scores import BLOCK_ENTRIES, OutlierScores, highest
from graphdb_ext.numerics.outliers.trap import Traps, trap_scores
from graphdb_ext.numerics.sparse import without_loops
from graphdb_ext.runtime.progress import stage

# If its rank correlation with 1/degree reaches this, the plain score adds little to the degree.
_DEGREE_BOUND = 0.8
_MEMBERS_PRINTED = 8
_TRAP_BYTES = 1_200  # for each node: a sketch's projections, and the solver's vectors


@takes_graph_and(OutlierOptions)
def outliers(graph: InputGraph, options: OutlierOptions) -> OutlierResult:
    """Score how far each node lies from the rest, for a random walk on A + Aᵀ.

    `score` is a node's mean commute time to its `k` nearest nodes (Khoa and Chawla, PAKDD 2010); it suits
    points, for which it is by default the mean over the nearest tenth. `trap` is 1 on a tree, and more where
    walks of about `horizon` steps keep coming back to the node and its neighbours along cycles. It finds
    tight groups, which `.groups` lists with one row for each. Rank 1 is the most outlying, and ties are
    ordered by key.

    A component of at most `k` nodes is `cut_off`: its scores and ranks are missing. With `top_n`, `.nodes`
    holds the nodes among the top `top_n` by either score, and a rank beyond `top_n` is missing. With
    `targets`, only nodes with those labels are scored, counted and listed.

    Examples
    --------
    Nodes 0 to 5 all know each other, and node 6 knows only node 0.

    >>> import numpy as np
    >>> import graphdb_ext as gx
    >>> ties = np.triu(np.ones((7, 7)), 1)
    >>> ties[1:, 6] = 0
    >>> result = gx.outliers(gx.Graph.from_scipy(ties), k=3)
    >>> result.nodes.query("score_rank == 1").index.tolist()
    [6]
    """
    require_graph(graph)
    k, top_n = options.nearest, options.top_n
    timings: dict[str, float] = {}
    targets = graph.with_labels(options.targets)
    originals = graph.originals if options.k is None else None  # with these, points get their own score
    if originals is not None:
        k = int(np.clip(targets.sum() - 1, 1, k))
    components, weights = strong_components(graph.undirected), without_loops(graph.undirected)
    cut_off = targets & (np.bincount(components.labels, targets)[components.labels] <= k)
    traps = Traps(np.empty(0))

    def find_traps(pieces: Sequence[Piece]) -> None:
        nonlocal traps
        with stage("traps", timings=timings):
            asked = targets & ~cut_off, options.horizon, options.recheck, options.random_state
            traps = trap_scores(weights, pieces, *asked, graph.node_seeds)

    with stage("commute times", timings=timings):
        chains = Chains(
            graph.undirected,
            True,
            options.method,
            options.columns or (None if originals is None else point_scores.COLUMNS),
            options.random_state,
            components=components,
            asked=None if targets.all() else Asked(targets, targets),
            node_seeds=graph.node_seeds,
            before_sketching=find_traps,
            projection=options.projection,
        )
        scores = OutlierScores(chains, graph.undirected, k, targets)
    timings["commute times"] -= timings["traps"]
    sample: IntArray = scores.eligible
    recheck = options.recheck if chains.sketched[sample].any() else 0
    by_trap = highest(traps.values, len(graph))
    notes = []
    with stage("scores", None if top_n else len(sample), timings) as advance:
        if originals is not None:
            if point_scores.score_points(scores, originals, options.random_state, advance):
                notes.append(
                    "Most points lie in small, separate groups, so the score leans on the nearest few."
                )
        elif top_n and len(sample):
            sample = scores.score_top(max(top_n, recheck), by_trap[:top_n], advance)
        else:
            scores.score(sample, advance)
    if recheck and originals is None:
        with stage("re-check", timings=timings):
            scores.recheck(min(recheck, 2 * top_n + 20) if top_n else recheck)
    by_score = highest(scores.values, len(graph))
    with stage("groups", timings=timings):
        notable = np.concatenate([by_trap[: options.explained], by_score[: options.explained]])
        groups = find_groups(weights, traps.values, by_trap, notable, options.trap_k)
        explained = _explained(scores, np.unique(notable))

    correlation = _degree_correlation(scores.values[sample], scores.degrees[sample])
    by_degree = correlation is not None and correlation >= _DEGREE_BOUND
    lead: ScoreName = "trap" if by_degree and not graph.points else "score"
    if lead == "trap":
        notes.append(
            f"The plain score is little more than 1/degree here (rank correlation {correlation:.2f}), "
            "so it mostly lists leaves. Go by trap."
        )
    counted = "nodes" if options.targets is None else "targets"
    if not len(by_trap):
        notes.append(f"No component has more than k = {k:,} {counted}, so no node has a score. Lower k.")
    summary = Summary(
        "outliers",
        counts={
            "nodes": len(graph),
            **({} if options.targets is None else {"targets": targets.sum()}),
            "components": len(chains.components.sizes),
            "scored": len(scores.scored),
            "cut_off": cut_off.sum(),
            "rechecked": scores.rechecked,
            "explained": len(explained.rows),
            "groups": len(groups),
            "degree_correlation": correlation,
            **({"recall": graph.summary.counts["recall"]} if "recall" in graph.summary.counts else {}),
        },
        settings=options.settings()
        | {
            "k": k,
            "recheck": recheck,
            "solver": chains.solver,
            "lead": lead,
            "nearest_tenth": originals is not None,
        },
        timings=timings,
        left_out={f"cut off in components of at most {k:,} {counted}": cut_off.sum()}
        if cut_off.any()
        else {},
        error={**chains.error, **traps.error},
        notes=tuple(notes),
    )
    listed = _listed(scores, traps.values, (by_score, by_trap), targets, top_n)
    return OutlierResult(graph, summary, lead, options, listed, explained, groups, cut_off, scores.between)


def estimate(options: OutlierOptions, size: GraphSize) -> Estimate:
    """Return what `outliers` would need, if the graph were connected."""
    nodes, arcs = size.nodes, size.arcs
    solver = expected_solver(nodes, arcs, options.method)
    chains = peak_memory(nodes, 2 * arcs, options.method, options.columns, symmetric=True)
    lists = 32 * min(BLOCK_ENTRIES, nodes * options.nearest)
    traps = _TRAP_BYTES * nodes + 60 * arcs
    return Estimate(
        memory=int(max(chains + lists, traps) + 150 * nodes + 24 * arcs),
        nodes=min(nodes, 2 * options.top_n) if options.top_n else nodes,
        solver=solver,
        notes=memory_notes(solver),
    )


def _listed(
    scores: OutlierScores,
    traps: FloatArray,
    orders: tuple[IntArray, ...],
    targets: BoolArray,
    top_n: int | None,
) -> Scored:
    ranks = np.zeros((2, len(targets)), np.int64)
    for rank, order in zip(ranks, orders, strict=True):
        rank[order[:top_n]] = np.arange(1, len(order[:top_n]) + 1)
    rows = np.flatnonzero(ranks.any(axis=0) if top_n else targets)
    values = np.array([scores.values[rows], traps[rows]])
    return Scored(rows, values, ranks[:, rows], scores.degrees[rows], scores.sizes[rows])


def _explained(scores: OutlierScores, rows: IntArray) -> Explained:
    nobody = Neighbors(np.empty((0, 0), np.int64), np.empty((0, 0)))
    return Explained(rows, scores.nearest(rows) if len(rows) else nobody)


def _degree_correlation(score: FloatArray, degrees: FloatArray) -> float | None:
    """Return Spearman's correlation of the score with 1/degree, or None if either never varies."""
    ranks = pd.DataFrame(np.log([score, 1 / degrees]).T.round(9)).rank()
    correlation = ranks.corr().iloc[0, 1]
    return None if np.isnan(correlation) else round(float(correlation), 4)


def _by_lead_score(result: OutlierResult) -> pd.DataFrame:
    scores = [result.lead, "score" if result.lead == "trap" else "trap"]
    ordered = result.nodes.sort_values(f"{result.lead}_rank", kind="stable")
    first = [*ordered.columns.intersection(["caption"]), *scores]
    return ordered[[*first, *ordered.columns.drop(first)]]


def _groups_in_brief(result: OutlierResult) -> pd.DataFrame:
    def first_few(listed: list[object]) -> list[object]:
        return listed if len(listed) <= _MEMBERS_PRINTED else [*listed[:_MEMBERS_PRINTED], "…"]

    lists = result.groups.filter(["members", "captions"]).map(first_few)
    return result.groups[["rank", "size", "trap", "conductance"]].join(lists)


METHOD = Method(
    OutlierOptions,
    unwrap(outliers),
    FIELDS,
    estimate,
    example="--name odd",
    ranked_nodes=_by_lead_score,
    rows_shown_after_write=5,
    leading_table=_groups_in_brief,
    json_tables=("groups",),
)
