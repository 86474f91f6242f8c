"""Nights of growth, deletions and changed weights: `python -m benchmarks.nights [--nodes N] [--nights N]`.

Each night runs a job of `hitting` and `outliers` through the command. The last lines compare what is stored
with a fresh run.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import graphdb_ext as gx
from benchmarks.graph_kinds import even
from benchmarks.loading import PULL, load
from graphdb_ext.sandbox import Sandbox
from tests.other_client import OtherClient
from tests.servers import runner

_JOB = """
[graph]
nodes = "Node"
relationships = "EDGE"
key = "id"
weight = "w"
"""
_STEPS = {"hitting": "walk", "outliers": "odd"}
_NEW_NODES = 5
_SMALL = 200_000  # nodes
_CHECKED_NODES = 20_000
_OUT_OF = "UNWIND $keys AS key MATCH (:Node {id: key})-[r]->() WITH key, last(collect(r)) AS r"


@dataclass
class Cost:
    """What one run took."""

    seconds: float
    cpu: float  # of the command and the server
    logged: int


def log_bytes(server: Sandbox) -> int:
    """Return how much the transaction log holds. The importer leaves its first file padded with zeros."""
    first, *later = sorted(server.home.glob("data/transactions/neo4j/neostore.*"))
    return len(first.read_bytes().rstrip(b"\0")) + sum(file.stat().st_size for file in later)


def cpu_seconds(server: Sandbox) -> float:
    """Return the CPU time of the server and of the commands that have ended."""
    own, times = psutil.Process(server.pid).cpu_times(), os.times()
    return own.user + own.system + times.children_user + times.children_system


def run(server: Sandbox, job: Path, title: str, first: Cost | None) -> Cost:
    """Run the job, and print what that cost."""
    user, password = server.auth
    access = {"NEO4J_URI": server.uri, "NEO4J_USERNAME": user, "NEO4J_PASSWORD": password}
    command = [sys.executable, "-m", "graphdb_ext", "run", str(job), "--json"]
    logged, cpu, started = log_bytes(server), cpu_seconds(server), time.perf_counter()
    done = json.loads(subprocess.check_output(command, env=os.environ | access))
    cost = Cost(time.perf_counter() - started, cpu_seconds(server) - cpu, log_bytes(server) - logged)
    first, steps = first or cost, done["enrichments"]
    stages = Counter[str](pull=sum(done["pull"]["timings"].values()))
    for step in steps:
        stages["compute"] += sum(step["result"]["timings"].values())
    for name in {name for step in steps for name in step["write"]["timings"]}:
        each = {step["write"]["timings"].get(name, 0) for step in steps}  # a shared stage counts once
        stages["compare" if name.startswith(("compare", "check")) else "write"] += sum(each)
    written = (
        f"{kind} " + "+".join(f"{step['write']['counts'][f'{kind}_written']:,}" for step in steps)
        for kind in ("nodes", "relationships")
    )
    print(
        f"{title:<10} {cost.seconds:6.1f} s ({cost.seconds / first.seconds:4.0%}; CPU {cost.cpu:.0f} s, "
        f"{cost.cpu / first.cpu:.0%}) {cost.logged / 1e6:7.1f} MB ({cost.logged / first.logged:4.0%}); "
        + ", ".join([*(f"{name} {seconds:.1f} s" for name, seconds in stages.items()), *written]),
        flush=True,
    )
    return cost


def change(cypher: Callable[..., Any], night: int, nodes: int, count: int, only_growth: bool) -> None:
    """Add `count` relationships and a few nodes. Delete a node, and delete and reweigh a fifth as many."""
    random = np.random.default_rng(night)
    new = nodes + _NEW_NODES * night + np.arange(_NEW_NODES)
    cypher("UNWIND $keys AS key CREATE (:Node {id: key})", keys=new.tolist())
    ends = random.integers(nodes, size=(count + 4 * _NEW_NODES, 2))
    ends[: 2 * _NEW_NODES, 0] = ends[2 * _NEW_NODES : 4 * _NEW_NODES, 1] = np.tile(new, 2)
    cypher(
        "UNWIND range(0, size($ends) - 1) AS i MATCH (a:Node {id: $ends[i][0]}), (b:Node {id: $ends[i][1]}) "
        "CREATE (a)-[:EDGE {w: $weights[i]}]->(b)",
        ends=ends.tolist(),
        weights=random.lognormal(size=len(ends)).tolist(),
    )
    if not only_growth:
        deleted, reweighed = random.integers(nodes, size=(2, count // 5)).tolist()
        cypher(f"{_OUT_OF} DELETE r", keys=deleted)
        cypher(f"{_OUT_OF} SET r.w = r.w * 2", keys=reweighed)
        cypher("MATCH (n:Node {id: $key}) DETACH DELETE n", key=int(random.integers(nodes)))


def compare(db: gx.Database, cypher: Callable[..., Any]) -> None:
    """Print how far the stored values of a sample of nodes are from those of a fresh run."""
    graph = db.pull(**PULL, weight="w")
    walk, odd = gx.hitting(graph), gx.outliers(graph)
    keys = graph.keys[:: 1 + len(graph) // _CHECKED_NODES].tolist()
    sample = "UNWIND $keys AS key MATCH (n:Node {id: key})"
    nodes = pd.DataFrame(
        cypher(f"{sample} RETURN key, n.walk_stationary AS phi, n.odd_score AS score", keys=keys)
    )
    gaps = {
        "ln stationary": np.log(nodes.phi / walk.nodes.stationary[keys].to_numpy()),
        "ln score": np.log(nodes.score / odd.nodes.score[keys].to_numpy()),
    }
    pairs = {
        "distance in lists": "UNWIND range(0, size(coalesce(n.walk_near, [])) - 1) AS i "
        "RETURN key, n.walk_near[i] AS other, n.walk_near_distance[i] AS stored",
        "distance on relationships": "MATCH (n)-[r]->(m) WHERE r.walk_distance IS NOT NULL "
        "RETURN key, m.id AS other, r.walk_distance AS stored",
    }
    for name, query in pairs.items():
        found = pd.DataFrame(cypher(f"{sample} {query}", keys=keys))
        gaps[name] = found.stored - walk.distance(found.key.tolist(), found.other.tolist())
    for name, gap in gaps.items():
        print(f"{name}: median gap to a fresh run {gap.abs().median():.4f}, largest {gap.abs().max():.4f}")
    top = db.query("top_outliers", name="odd", limit=1000).key.tolist()
    print(
        "the top 1,000 outliers agree:", top == odd.nodes[f"{odd.lead}_rank"].nsmallest(1000).index.tolist()
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int, default=60_000)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--tolerance", type=float, help="in place of the default write_tolerance")
    parser.add_argument("--only-growth", action="store_true", help="delete and reweigh nothing")
    parser.add_argument(
        "--busy", action="store_true", help="end with runs beside a client that writes nonstop"
    )
    parser.add_argument("--once", choices=_STEPS, help="make only a first run of this method, for its memory")
    given = parser.parse_args()
    adjacency = even(given.nodes)
    settings = {"db.tx_log.rotation.retention_policy": "keep_all"}
    memory = "3g" if given.nodes > _SMALL else "1g"
    with (
        Sandbox(
            heap=memory, plugin=False, settings=settings | {"server.memory.pagecache.size": memory}
        ) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        load(server, adjacency)
        relationships = adjacency.nnz
        del adjacency
        job = Path(folder, "job.toml")
        options = "" if given.tolerance is None else f"write_tolerance = {given.tolerance}\n"
        methods = [given.once] if given.once else _STEPS
        job.write_text(_JOB + "".join(f"[{method}.{_STEPS[method]}]\n{options}" for method in methods))
        with gx.connect(server.uri, server.auth) as db:
            play(server, db, job, given, relationships)


def play(server: Sandbox, db: gx.Database, job: Path, given: argparse.Namespace, relationships: int) -> None:
    """Weigh the relationships, and run the job first, then unchanged, and then after each night's changes."""
    cypher, random = runner(db.connection.driver), np.random.default_rng(0)
    for start in range(0, given.nodes, 10_000):
        cypher(
            "UNWIND range($start, $start + 9999) AS key MATCH (:Node {id: key})-[r]->(end) "
            "SET r.w = $weights[(key * 7919 + end.id) % size($weights)]",
            start=start,
            weights=random.lognormal(size=100_003).tolist(),
        )
    if given.once:
        run(server, job, "first", None)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        print(f"{relationships:,} relationships; the command's peak was {peak / 1e9:.1f} GB")
        return
    if given.nodes <= _SMALL:  # else a cold server and cold kernels would flatter the later runs
        run(server, job, "warm-up", None)
        clean(db)
    first = run(server, job, "first", None)
    run(server, job, "unchanged", first)
    for night in range(1, given.nights + 1):
        change(cypher, night, given.nodes, relationships // 1000, given.only_growth)
        run(server, job, f"night {night}", first)
    compare(db, cypher)
    if given.busy:
        beside_a_writer(server, db, job)


def clean(db: gx.Database) -> None:
    for name in _STEPS.values():
        db.clean(name)


def beside_a_writer(server: Sandbox, db: gx.Database, job: Path) -> None:
    """Make a first run on the quiet server, and another beside a client that creates and deletes nonstop."""
    driver, quiet = db.connection.driver, None
    (found,) = runner(driver)("MATCH (n:Node) RETURN collect(n.id) AS keys")
    other = OtherClient(driver, found["keys"], ("Node", "id", "EDGE"))
    for title, beside in ("quiet", nullcontext()), ("busy", other):
        clean(db)
        with beside:
            quiet = run(server, job, title, quiet)
    print(
        f"{other.deadlocks / other.transactions:.2%} of the other client's {other.transactions:,} "
        f"transactions met a deadlock; the longest took {other.longest:.2f} s"
    )


if __name__ == "__main__":
    main()
