"""AUC on the labelled point tables, beside three peers; with --scale, the time to join many points."""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import minmax_scale

import graphdb_ext as gx
from benchmarks.datasets import POINT_TABLES, attributed, point_table


def areas(name: str) -> dict[str, float]:
    """Return each detector's AUC. Columns are scaled to [0, 1], but for testCD's, which share a unit."""
    X, labels = point_table(name)
    X = X if name == "testCD" else minmax_scale(X.astype(float))
    nodes = gx.outliers(gx.Graph.from_points(X), explain=0).nodes
    scores = {
        "score": nodes.score,
        "trap": nodes.trap,
        "LOF": -LocalOutlierFactor(15).fit(X).negative_outlier_factor_,
        "isolation forest": -IsolationForest(random_state=0).fit(X).score_samples(X),
        "Euclidean neighbours": NearestNeighbors(n_neighbors=15).fit(X).kneighbors()[0].mean(axis=1),
    }
    if name == "testCD":
        found = {detector: int(labels[np.argsort(-values)[:40]].sum()) for detector, values in scores.items()}
        print("testCD, outliers among the top 40:", found)
    return {detector: roc_auc_score(labels, values) for detector, values in scores.items()}


def time_joining() -> None:
    random = np.random.default_rng(0)
    gx.Graph.from_points(random.normal(size=(2000, 64)))
    tables = {
        "shuttle": point_table("32_shuttle")[0],
        "uniform": random.random((1_000_000, 2)),
        "normal": random.normal(size=(100_000, 128)),
        "Coauthor CS keywords": attributed("coauthor_cs")[1],
    }
    for name, X in tables.items():
        start = time.perf_counter()
        gx.Graph.from_points(X)
        print(f"{name} {X.shape}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", action="store_true")
    if parser.parse_args().scale:
        time_joining()
    else:
        table = pd.DataFrame({name: areas(name) for name in POINT_TABLES}).T
        table.loc["mean"] = table.mean()
        print(table.round(3).to_string())
