import gc
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import distributed
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import graphdb_ext as gx
from graphdb_ext.runtime import parallel, workers
from graphdb_ext.sandbox.server import free_port


@pytest.fixture(scope="module")
def dask():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def graph():
    return gx.Graph.from_scipy(
        scipy.sparse.random_array((1500, 1500), density=0.01, rng=np.random.default_rng(0))
    )


def results(graph):
    sketched = gx.hitting(graph, method="sketch", columns=96)
    return sketched.neighbors, gx.clusters(graph, [[seed] for seed in range(24)], size=30).nodes


def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_killed(dask, graph):
    expected, calls = results(graph), []
    with workers.on_dask(dask.scheduler_address):
        on_cluster = parallel._executor.get()

        def killing(function, shared, tasks):
            for outcome in on_cluster(function, shared, tasks):
                calls.append(function)
                if len(calls) == 1:
                    os.kill(dask.workers[0].pid, signal.SIGKILL)
                yield outcome

        with parallel.using(killing):
            found = results(graph)
    assert len(set(calls)) >= 2
    for ours, local in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, local, check_exact=True)


def test_a_worker_unpacks_what_its_tasks_share_once(dask):
    def count(shared, _):
        shared["seen"] += 1
        return os.getpid(), shared["seen"]

    with workers.on_dask(dask.scheduler_address):
        found = list(parallel.map_tasks(count, {"seen": 0, "table": np.ones(100_000)}, range(12)))
    assert len(set(found)) == 12


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with (
        pytest.raises(gx.UnreachableError, match="Dask scheduler"),
        workers.on_dask(f"tcp://127.0.0.1:{free_port()}"),
    ):
        pass
    left = [one for one in gc.get_objects() if type(one) is distributed.Client]
    assert all(client.status in ("closed", "newly-created") for client in left)


@pytest.mark.parametrize(
    "address", ["tcp://me:hunter2@{}", "tcp://{}?key=hunter2", "tcp://{}/hunter2", "{}#hunter2", "{}:hunter2"]
)
def test_a_password_in_the_address_is_never_shown(monkeypatch, address):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with pytest.raises(gx.Error) as refusal, workers.on_dask(address.format(f"127.0.0.1:{free_port()}")):
        pass
    assert "hunter2" not in str(refusal.value) and refusal.value.__context__ is None


WITHOUT_THE_PACKAGE = """
import asyncio, sys, distributed
sys.modules["graphdb_ext"] = None
async def serve():
    async with distributed.{}, host="127.0.0.1", dashboard_address="127.0.0.1:0") as server:
        print(server.address, flush=True)
        await server.finished()
asyncio.run(serve())
"""


@pytest.mark.parametrize("lacking", ["scheduler", "worker"])
def test_a_member_without_the_package_is_named(lacking):
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        ).scheduler_address
        server = "Scheduler(port=0" if lacking == "scheduler" else f"Worker({scheduler!r}"
        program = [sys.executable, "-c", WITHOUT_THE_PACKAGE.format(server)]
        process = stack.enter_context(subprocess.Popen(program, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        address = process.stdout.readline().strip()
        with (
            pytest.raises(gx.InputError, match=f"lacks this release of graphdb-ext on (its|a) {lacking}"),
            workers.on_dask(address if lacking == "scheduler" else scheduler),
        ):
            pass
