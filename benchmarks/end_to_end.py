"""Pull, compute, write and query for each method, through the library and the command, beside the peers.

    python -m benchmarks.end_to_end [--graphs 1000 100000 1000000 openflights] [--parts library command peers]

A number stands for a directed community graph with that many nodes and five times as many relationships. Each
measurement is a process of its own on a database without enrichments, so its total includes start-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import graphdb_ext as gx
from benchmarks import datasets
from benchmarks.gds import sandbox_with_gds
from benchmarks.loading import PULL, load
from benchmarks.transfer import Scores, pull_as_rows, remove_maps, seconds, write_as_maps
from graphdb_ext.arrays import Sparse

COMMAND = [str(Path(sys.executable).with_name("graphdb-ext"))]
SEED, SIZE = 0, 200
OPTIONS: dict[str, dict[str, Any]] = {"hitting": {}, "outliers": {}, "cluster": {"seeds": SEED, "size": SIZE}}
QUERIES: dict[str, tuple[str, dict[str, Any]]] = {
    "hitting": ("nearest", {"node": SEED}),
    "outliers": ("top_outliers", {}),
    "cluster": ("cluster_members", {"limit": 100}),
}
PARTS = ("library", "command", "peers")


def in_process(*arguments: str) -> tuple[str, float, float]:
    """Return a program's output, its seconds and its peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss / 1e6


def flags(options: dict[str, Any]) -> list[str]:
    return [text for name, value in options.items() for text in (f"--{name}", str(value))]


def library_worker(method: str) -> None:
    """Use one method as a script would, and print the stages' seconds."""
    with gx.connect() as db:
        start = pulled = time.perf_counter()
        if method == "cluster":
            result = db.cluster([SEED], size=SIZE, **PULL)
        else:
            graph = db.pull(**PULL)
            pulled = time.perf_counter()
            result = getattr(gx, method)(graph)
        stages = {"pull": pulled - start, "compute": time.perf_counter() - pulled}
        stages["write"] = seconds(db.write, result, "b")
        helper, arguments = QUERIES[method]
        stages["query"] = float(
            np.median([seconds(db.query, helper, name="b", **arguments) for _ in range(21)])
        )
    print(json.dumps(stages | {"error": result.summary.error.get("p95", 0)}))


def through_library(method: str) -> dict[str, float]:
    output, total, peak = in_process(sys.executable, "-m", __spec__.name, "--worker", method)
    return json.loads(output) | {"total": total, "peak GB": peak}


def through_command(method: str) -> dict[str, float]:
    live = ["--live"] if method == "cluster" else []
    output, total, peak = in_process(
        *COMMAND, method, *flags(PULL | OPTIONS[method]), *live, "--name", "b", "--json"
    )
    run = json.loads(output)
    summaries = {
        "pull": run["pull"],
        "compute": run["enrichments"][0]["result"],
        "write": run["enrichments"][0]["write"],
    }
    stages = {
        stage: sum(summary["timings"].values()) if summary else 0 for stage, summary in summaries.items()
    }
    helper, arguments = QUERIES[method]
    stages["query"] = in_process(*COMMAND, "query", helper, "--name", "b", *flags(arguments))[1]
    return stages | {"error": summaries["compute"]["error"].get("p95", 0), "total": total, "peak GB": peak}


def peers(db: gx.Database, adjacency: Sparse) -> dict[str, float]:
    """Return the seconds of other tools' nearest equivalents, and of our write of as many values."""
    import networkit

    driver, graph = db.connection.driver, db.pull(**PULL)
    scores = Scores(graph, np.random.default_rng(0).random((2, len(graph))))
    times = {"driver: pull to a DataFrame": seconds(pull_as_rows, db)}
    times["driver: write two floats a node"] = seconds(write_as_maps, db, scores, "peer")
    remove_maps(db, "peer")
    times["ours: write two floats a node"] = seconds(db.write, scores, "b")
    db.clean("b")
    times["GDS: projection"] = seconds(driver.execute_query, "CALL gds.graph.project('g', 'Node', 'EDGE')")
    times["GDS: personalised PageRank"] = seconds(
        driver.execute_query,
        f"MATCH (n:Node {{id: {SEED}}}) CALL gds.pageRank.mutate('g', "
        f"{{sourceNodes: [n], mutateProperty: 'peer_score'}}) "
        "YIELD ranIterations RETURN ranIterations",
    )
    driver.execute_query("CALL gds.degree.mutate('g', {mutateProperty: 'peer_trap'})")
    write = "CALL gds.graph.nodeProperties.write('g', ['peer_score', 'peer_trap'])"
    times["GDS: write two floats a node"] = seconds(driver.execute_query, write)
    driver.execute_query("CALL gds.graph.drop('g') YIELD graphName RETURN graphName")
    remove_maps(db, "peer")
    edges = datasets.symmetrized(adjacency).tocoo()
    once = edges.row < edges.col
    theirs = networkit.Graph(len(graph))
    theirs.addEdges((edges.row[once].astype(np.int64), edges.col[once].astype(np.int64)))
    nibble = networkit.scd.PageRankNibble(theirs, 0.01, len(graph) / (10 * SIZE * edges.nnz))
    times["NetworKit: PageRankNibble, in memory"] = seconds(nibble.expandOneCommunity, SEED)
    return times


def three_method_job(db: gx.Database) -> dict[str, float]:
    """Return the seconds of one job with all three methods, and of its rerun."""
    graph = "".join(f'{name} = "{value}"\n' for name, value in PULL.items())
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.toml")
        job.write_text(
            f"[graph]\n{graph}[hitting.h]\n[outliers.o]\n[cluster.c]\nseeds = [{SEED}]\nsize = 50\n"
        )
        times = {what: in_process(*COMMAND, "run", str(job))[1] for what in ("first run", "unchanged rerun")}
    for name in "hoc":
        db.clean(name)
    return times


def graph_named(name: str) -> Sparse:
    if name != "openflights":
        return datasets.community_graph(int(name), 5 * int(name))
    # Unmerged, so that each airline's route is a relationship.
    merged = datasets.openflights()
    counts = merged.data.astype(np.int64)
    starts = np.concatenate([[0], np.cumsum(counts)])[merged.indptr]
    return Sparse((np.ones(counts.sum()), np.repeat(merged.indices, counts), starts), shape=merged.shape)


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title:<32}", ", ".join(f"{name} {value:.3g}" for name, value in figures.items()), flush=True)


def measure(db: gx.Database, name: str, adjacency: Sparse, parts: list[str], methods: list[str]) -> None:
    if name == "openflights":
        for turn in "cold server", "warm server", "warm server":
            show(f"{name} job, {turn}", three_method_job(db))
        return
    for part, through in {"library": through_library, "command": through_command}.items():
        for method in methods if part in parts else []:
            show(f"{name} {method} {part}", through(method))
            db.clean("b")
    for what, spent in peers(db, adjacency).items() if "peers" in parts else []:
        print(f"{name} {what}: {spent:.3g} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", nargs="+", default=["1000", "100000", "1000000"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--methods", nargs="+", choices=list(OPTIONS), default=list(OPTIONS))
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        return library_worker(arguments.worker)
    show("--help", {"total": min(in_process(*COMMAND, "--help")[1] for _ in range(5))})
    with sandbox_with_gds({"server.memory.pagecache.size": "3g"}, heap="3g") as server:
        username, password = server.auth
        os.environ.update(
            NEO4J_URI=server.uri, NEO4J_USERNAME=username, NEO4J_PASSWORD=password, NEO4J_DATABASE=""
        )
        for name in arguments.graphs:
            adjacency = graph_named(name)
            load(server, adjacency)
            with gx.connect() as db:
                measure(db, name, adjacency, arguments.parts, arguments.methods)
    return None


if __name__ == "__main__":
    main()
