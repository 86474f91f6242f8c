"""How well sketched outlier scores match exact ones, and how well the trap score finds planted cliques."""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import graphdb_ext as gx
from benchmarks import datasets
from graphdb_ext.arrays import Sparse

SMALL_GRAPHS = ("openflights", "bitcoin_otc", "cora")


def undirected_core(name: str) -> Sparse:
    """Return the largest component of a public graph, with directions ignored."""
    return datasets.largest_component(datasets.symmetrized(datasets.PUBLIC[name]()))[0]


def found_of_top(exact: pd.Series, sketched: pd.Series, count: int = 100) -> int:
    """Return how many of the sketch's top are in the exact top, or tie with its last."""
    return int((exact[sketched.nlargest(count).index] >= exact.nlargest(count).min() * (1 - 1e-9)).sum())


def order_at_the_top(graph: gx.Graph, draws: int, projection: str = "sign") -> list[float]:
    """Return the mean Spearman correlation over the exact top 20, 50 and 100: 50 columns, no re-check."""
    exact = gx.outliers(graph, method="exact", explain=0).nodes.score
    tops = [exact.nlargest(count) for count in (20, 50, 100)]
    options = {"method": "sketch", "columns": 50, "projection": projection, "recheck": 0, "explain": 0}
    sketches = [gx.outliers(graph, random_state=draw, **options).nodes.score for draw in range(draws)]
    return [float(np.mean([spearmanr(top, sketch[top.index])[0] for sketch in sketches])) for top in tops]


def order() -> None:
    graph = gx.Graph.from_points(datasets.point_table("testCD")[0])
    for projection in "sign", "gaussian", "sparse":
        print(f"testCD, {projection}:", np.round(order_at_the_top(graph, 20, projection), 4), flush=True)


def top() -> None:
    for name in SMALL_GRAPHS:
        graph = gx.Graph.from_scipy(undirected_core(name))
        exact = gx.outliers(graph, method="exact", explain=0).nodes
        for recheck in 0, 200:
            draws = [
                gx.outliers(graph, method="sketch", recheck=recheck, random_state=draw, explain=0).nodes
                for draw in range(5)
            ]
            found = {by: [found_of_top(exact[by], nodes[by]) for nodes in draws] for by in ("score", "trap")}
            print(f"{name}, recheck={recheck}, found of the exact top 100:", found, flush=True)


def cliques(names: list[str], sizes: list[int], draws: int) -> None:
    for name in names:
        host = undirected_core(name)
        for size in sizes:
            areas = []
            for draw in range(draws):
                graph = gx.Graph.from_scipy(datasets.with_cliques(host, size, seed=draw))
                nodes = gx.outliers(graph, explain=0).nodes
                areas.append(
                    [roc_auc_score(nodes.index >= host.shape[0], nodes[by]) for by in ("score", "trap")]
                )
            score, trap = np.mean(areas, axis=0)
            print(f"{name}, cliques of {size}: AUC of score {score:.3f}, of trap {trap:.4f}", flush=True)


def hubs() -> None:
    nodes = gx.outliers(gx.Graph.from_scipy(datasets.preferential_attachment(10_000)), explain=0).nodes
    print("best trap rank of the 10 largest hubs:", nodes.nlargest(10, "degree").trap_rank.min())
    print("of the 100 largest:", nodes.nlargest(100, "degree").trap_rank.min())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["order", "top", "cliques", "hubs"])
    parser.add_argument("--graphs", nargs="+", default=[*SMALL_GRAPHS, "dblp"], help="for cliques")
    parser.add_argument("--sizes", nargs="+", type=int, default=[8, 20, 40], help="for cliques")
    parser.add_argument("--draws", type=int, default=5, help="for cliques")
    given = parser.parse_args()
    if given.part == "cliques":
        cliques(given.graphs, given.sizes, given.draws)
    else:
        {"order": order, "top": top, "hubs": hubs}[given.part]()
