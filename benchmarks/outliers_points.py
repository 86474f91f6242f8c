"""Outliers among points: the AUC on labelled tables beside peers, or the time on generated embeddings."""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import minmax_scale

import graphdb_ext as gx
from benchmarks.datasets import POINT_TABLES, point_table
from benchmarks.kinds import product_seconds
from graphdb_ext.numerics.arrays import BoolArray, FloatArray


def areas(name: str, most: int) -> dict[str, float]:
    """Return each detector's AUC. Columns are scaled to [0, 1], but for testCD's, which share a unit."""
    X, labels = point_table(name)
    if len(X) > most:
        rows = np.random.default_rng(0).permutation(len(X))[:most]
        if labels[rows].sum() < 5:  # too few for an AUC
            rows = np.union1d(rows, np.flatnonzero(labels))
        X, labels = X[rows], labels[rows]
    X = X if name == "testCD" else minmax_scale(X.astype(float))
    scores = {
        "score": gx.outliers(gx.Graph.from_points(X), explain=0).nodes.score,
        "the paper's": gx.outliers(gx.Graph.from_points(X, join="mutual"), k=15, explain=0).nodes.score,
        "isolation forest": -IsolationForest(random_state=0).fit(X).score_samples(X),
        "LOF": -LocalOutlierFactor(15).fit(X).negative_outlier_factor_,
        "Euclidean neighbours": NearestNeighbors(n_neighbors=15).fit(X).kneighbors()[0].mean(axis=1),
    }
    if name == "testCD":
        found = {detector: int(labels[np.argsort(-values)[:40]].sum()) for detector, values in scores.items()}
        print("testCD, outliers among the top 40:", found)
    return {detector: roc_auc_score(labels, values) for detector, values in scores.items()}


def lattice(size: int, width: int = 4, seed: int = 0) -> tuple[FloatArray, BoolArray]:
    """Return rows whose first two columns take few values, and which of them, 4%, lie in three far groups."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(size, width)) + random.normal(size=(4, width))[random.integers(4, size=size)]
    X[:, :2] = np.round(4 * X[:, :2]) / 4
    X[:, 2:] *= 0.05
    planted = np.arange(size) % 25 == 0
    centers = random.normal(size=(3, width))
    centers *= 9 / np.linalg.norm(centers, axis=1, keepdims=True)
    X[planted] = random.normal(centers[random.integers(3, size=planted.sum())], 0.15)
    return X, planted


def embeddings(size: int, groups: int, width: int = 384) -> tuple[FloatArray, BoolArray]:
    """Return vectors in Gaussian groups, and which of them, one in 2,000, belong to no group."""
    random = np.random.default_rng(0)
    X = random.normal(scale=0.5, size=(size, width))
    X += random.normal(size=(groups, width))[random.integers(groups, size=size)]
    planted = np.arange(size) % 2000 == 0
    X[planted] = random.normal(scale=1.25**0.5, size=(planted.sum(), width))
    return X, planted


def time_embeddings(size: int, groups: int, metric: str, product: float | None) -> None:
    gx.outliers(gx.Graph.from_points(embeddings(1000, 12)[0]), method="sketch")  # compiles the kernels
    X, planted = embeddings(size, groups)
    start, cpu = time.perf_counter(), time.process_time()
    graph = gx.Graph.from_points(X, metric=metric)
    result = gx.outliers(graph)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    found = planted[result.nodes.score_rank <= planted.sum()].sum()
    print(f"{graph.summary}\n{result.summary}\n{found} of the top {planted.sum()} are planted")
    product = product or product_seconds()
    print(f"{seconds:.0f} s ({cpu:.0f} s of CPU): {seconds / product:.1f} products of {product:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3000, help="the most rows of a table")
    parser.add_argument("--tables", nargs="+", default=POINT_TABLES)
    parser.add_argument("--embeddings", type=int, metavar="ROWS", help="time so many vectors of 384 numbers")
    parser.add_argument("--groups", type=int, default=50)
    parser.add_argument("--metric", default="euclidean")
    parser.add_argument("--product", type=float, help="the seconds of a 10,000² matrix product, if known")
    given = parser.parse_args()
    if given.embeddings:
        time_embeddings(given.embeddings, given.groups, given.metric, given.product)
    else:
        table = pd.DataFrame({name: areas(name, given.rows) for name in given.tables}).T
        table.loc["mean"] = table.mean()
        print(table.round(3).to_string())
