"""The service's API and the procedures that ask it, against the library's own answers."""

import math
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import httpx
import neo4j
import pytest
import tenacity

import graphdb_ext as gx
from graphdb_ext.jobs import run_job
from graphdb_ext.service import Service, kept, limits
from graphdb_ext.service.answers import LiveJob
from tests.databases import PULL, load
from tests.report.network import APART, EDGES, HUB, RING
from tests.servers import runner, wipe
from tests.service.serving import job_of, served, server_file, token_in

GRAPH = '[graph]\nnodes = "N"\nrelationships = "R"\nkey = "k"\nweight = "w"\n'
JOB = GRAPH + '[hitting.walk]\n[outliers.odd]\n[cluster.tight]\nseeds = ["n3"]\nvolume = 60\nsinks = "unit"\n'
VALUES = ("distance", "probability", "commute_time", "relatedness")
GROW = "CALL gdx.grow($name, $seeds, $size) YIELD node, key, score RETURN node.k AS k, key, score"
DISTANCES = "CALL gdx.distances($name, $node, $others)"
soon = tenacity.retry(
    retry=tenacity.retry_if_exception_type(AssertionError),
    wait=tenacity.wait_fixed(0.05),
    stop=tenacity.stop_after_delay(120),
    reraise=True,
)


@pytest.fixture(scope="module")
def run(driver):
    run = runner(driver)
    wipe(run)
    load(run, EDGES)
    run("MATCH (n:N {k: 'n7'}) SET n.name = 'Seven'")
    return run


@pytest.fixture(scope="module")
def database(server, run):
    with gx.connect(server.uri, auth=server.auth) as db:
        yield db


@pytest.fixture(scope="module")
def expected(database):
    return gx.hitting(database.pull(**PULL, weight="w"))


@pytest.fixture(scope="module")
def service(database, server, tmp_path_factory):
    with served(database, job_of(JOB), tmp_path_factory.mktemp("service"), server) as running:
        yield running


@contextmanager
def configured(server, text):
    """Give the procedures another gdx.conf, or none, for a while."""
    file = server_file(server)
    before = file.read_text() if file.exists() else None

    def put(content):
        file.unlink(missing_ok=True) if content is None else file.write_text(content)

    put(text)
    try:
        yield
    finally:
        put(before)


def refusal(run, query, **parameters):
    with pytest.raises(neo4j.exceptions.ClientError) as refused:
        run(query, **parameters)
    return refused.value.message


@pytest.mark.parametrize(
    ("name", "seeds", "size", "options"),
    [
        ("walk", [RING[0]], 7, {"size": 7}),
        ("odd", [HUB, "n7"], 40, {"size": 40}),
        ("tight", ["n9"], 20, {"size": 20, "sinks": "unit"}),
        ("tight", "n9", None, {"volume": 60, "sinks": "unit"}),
    ],
)
def test_grow_equals_the_live_cluster(service, database, run, name, seeds, size, options):
    listed = seeds if isinstance(seeds, list) else [seeds]
    members = database.cluster(listed, **options, **PULL, weight="w").nodes["score"]
    wanted = [{"k": key, "key": key, "score": score} for key, score in members.items()]
    assert run(GROW, name=name, seeds=seeds, size=size) == wanted
    by_nodes = "MATCH (n:N) WHERE n.k IN $seeds WITH collect(n) AS seeds " + GROW.replace("$seeds", "seeds")
    assert run(by_nodes, name=name, seeds=listed, size=size) == wanted


def test_distances_equal_the_result_for_keys_and_for_nodes(service, expected, run):
    others = ["n7", HUB, RING[5], APART[1], "n7", "n100"]
    rows = run(DISTANCES, name="walk", node="n100", others=others)
    assert [(row["node"]["k"], row["key"]) for row in rows] == list(zip(others, others, strict=True))
    assert rows[0]["caption"] == "Seven" and rows[3]["distance"] == math.inf
    for value in VALUES:
        assert [row[value] for row in rows] == pytest.approx(getattr(expected, value)("n100", others))
    composed = run(
        """MATCH (a:N {k: 'n100'}), (b:N) WITH a, collect(b) AS all
           CALL gdx.distances('walk', a, all) YIELD node, distance RETURN node.k AS k, distance"""
    )
    keys = [row["k"] for row in composed]
    assert len(set(keys)) == 133
    assert [row["distance"] for row in composed] == pytest.approx(expected.distance("n100", keys))
    assert run(DISTANCES, name="walk", node="n100", others=[]) == []


def test_a_caller_gets_only_the_nodes_that_it_sees(service, driver):
    """Community has no roles. What the caller's transaction has deleted is hidden from it alone."""

    def without(key, query, **parameters):
        with driver.session() as session:
            tx = session.begin_transaction()
            try:
                tx.run("MATCH (n:N {k: $key}) DETACH DELETE n", key=key).consume()
                return tx.run(query, parameters).data()
            finally:
                tx.close()

    rows = without(RING[3], GROW, name="walk", seeds=[RING[0]], size=7)
    assert {row["key"] for row in rows} == set(RING) - {RING[3]}
    for query, question in (
        (GROW, lambda key: {"seeds": [key, "nobody"], "size": 5}),
        (DISTANCES, lambda key: {"node": "n1", "others": [key]}),
    ):
        hidden, missing = (
            refusal(lambda text, **values: without("n7", text, **values), query, name="walk", **question(key))
            for key in ("n7", "Seven")
        )
        assert hidden.startswith("No node of `walk` has the key `n7`.")
        assert hidden == missing.replace("Seven", "n7")


def test_a_new_node_can_be_grown_from_and_has_no_distance_yet(service, run):
    run("MATCH (a:N {k: $k}) CREATE (a)<-[:R {w: 1.0}]-(:N {k: 'new'})", k=RING[4])
    try:
        assert {row["key"] for row in run(GROW, name="walk", seeds=["new"], size=8)} == {*RING, "new"}
        match = "MATCH (new:N {k: 'new'}) CALL gdx.distances"
        rows = run(f"{match}('walk', 'n1', [new, 'n1']) YIELD key, distance RETURN key, distance")
        assert rows == [{"key": "new", "distance": None}, {"key": "n1", "distance": 0}]
        assert "a new run" in refusal(run, f"{match}('walk', new, ['n1']) YIELD key RETURN key")
    finally:
        run("MATCH (n:N {k: 'new'}) DETACH DELETE n")


@pytest.mark.parametrize(
    ("query", "values", "cause"),
    [
        (GROW, {"name": "wakl"}, "The served job has no step named 'wakl'. Did you mean 'walk'?"),
        (GROW, {"name": None}, "`name` is wrong"),
        (GROW, {"size": limits.MOST_SIZE + 1}, "`size` is wrong: input should be less than or equal to 5000"),
        (GROW, {"size": 0}, "`size` is wrong"),
        (GROW, {"seeds": []}, "`seeds` is wrong"),
        (GROW, {"seeds": ["n1"] * 101}, "`seeds` has too many entries. Give at most 100."),
        (GROW, {"seeds": [None]}, "`null` is neither a key nor a node."),
        (GROW, {"seeds": [{"id": "x"}]}, "`{id=x}` is neither"),
        (GROW, {"seeds": ["' OR 1=1 //`"]}, "No node of `walk` has the key"),
        (DISTANCES, {"name": "odd"}, "'odd' is a step of outliers, which has no distances."),
        (DISTANCES, {"others": ["n1"] * 10_001}, "`others` has too many entries."),
    ],
)
def test_a_refusal_starts_with_its_cause(service, run, query, values, cause):
    usual = {"name": "walk", "seeds": ["n1"], "size": 5, "node": "n1", "others": ["n2"]}
    assert refusal(run, query, **usual | values).startswith(cause)


def test_the_procedures_name_the_fix_when_the_service_is_away(service, server, run):
    token, wrong = f"GDX_SERVICE_TOKEN={service.token}", "x" * 32
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as frozen:
        closed.bind(("127.0.0.1", 0))
        away = [
            f"GDX_SERVICE_URL=http://127.0.0.1:{one.getsockname()[1]}\n{token}" for one in (closed, frozen)
        ]
        for text, cause in (
            (None, "No service is set up"),
            *((one, "does not answer. Start it with `graphdb-ext serve") for one in away),
            (f"GDX_SERVICE_URL={service.url}\nGDX_SERVICE_TOKEN={wrong}", "The service rejects the token"),
            (f"GDX_SERVICE_URL={service.token}\n{token}", "GDX_SERVICE_URL in"),
        ):
            with configured(server, text):
                said = refusal(run, DISTANCES, name="walk", node="n1", others=["n2"])
            assert cause in said and "gdx.conf" in said
            assert service.token not in said and wrong not in said


def test_requests_need_the_token_the_host_and_the_origin(service):
    question = {"name": "walk", "node": "n1", "others": ["n2"]}

    def status(**headers):
        return service.client.post("/api/distances", json=question, headers=headers).status_code

    assert status() == status(Origin=service.url) == 200
    assert status(Authorization="") == status(Authorization=f"Bearer {service.token[:-1]}") == 401
    assert status(Authorization=f"Basic {service.token}") == 401
    assert status(Host="other.example") == 400
    assert status(Origin="http://other.example") == status(Origin="null") == 403
    assert status(Origin="http://127.0.0.1:1") == status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    described = service.client.get("/openapi.json", headers={"Authorization": ""}).json()
    assert set(described["paths"]) >= {"/api/grow", "/api/distances", "/health"}
    assert service.url.startswith("http://127.0.0.1:")


def test_malformed_and_large_bodies_get_one_line(service):
    def post(**body):
        return service.client.post("/api/grow", headers={"Content-Type": "application/json"}, **body)

    assert post(content=b" " * (limits.MOST_BODY_BYTES + 1)).status_code == 413
    assert post(content=iter([b" " * limits.MOST_BODY_BYTES, b" "])).status_code == 413
    for content in (
        b"{",
        b"[]",
        b"\xff",
        b'{"name": "walk", "seeds": [true]}',
        b'{"name": "walk", "seeds": ["\\ud800"]}',
        b'{"name": "walk", "seeds": [99999999999999999999]}',
        b'{"name": "walk", "seeds": ["n1"], "node_filter": "true"}',
    ):
        answer = post(content=content)
        assert answer.status_code == 400 and "\n" not in answer.json()["detail"], content


def test_headers_without_an_end_are_not_kept(service):
    address = httpx.URL(service.url)
    with socket.create_connection((address.host, address.port), timeout=10) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX-Long: " + b"a" * 20_000)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_too_many_requests_are_refused_at_once_and_distances_go_on(service, monkeypatch):
    entered, release, find = threading.Semaphore(0), threading.Event(), LiveJob.find

    def held(self, given):
        entered.release()
        release.wait()
        return find(self, given)

    def grow():
        return service.client.post("/api/grow", json={"name": "walk", "seeds": ["n1"], "size": 3})

    monkeypatch.setattr(LiveJob, "find", held)
    monkeypatch.setattr(limits, "MOST_IN_FLIGHT", 3)
    with ThreadPoolExecutor(3) as pool:
        try:
            waiting = [pool.submit(grow) for _ in range(3)]
            assert all(entered.acquire(timeout=60) for _ in waiting)
            busy = grow()
            compared = service.client.post(
                "/api/distances", json={"name": "walk", "node": "n1", "others": []}
            )
        finally:
            release.set()
    assert (busy.status_code, busy.headers["Retry-After"], compared.status_code) == (429, "1", 200)
    assert [one.result().status_code for one in waiting] == [200] * 3 and grow().status_code == 200


@pytest.mark.parametrize("saved", [False, True], ids=["computed", "saved"])
def test_a_new_run_is_picked_up_without_a_gap(database, run, tmp_path, monkeypatch, saved):
    job = job_of(GRAPH + "[hitting.walk]\ntop_k = 1\n" + 'save = "walk.gdx"' * saved, tmp_path)
    question = {"name": "walk", "node": "c1", "others": ["c3"]}
    monkeypatch.setattr(kept, "POLL_SECONDS", 0.05)
    with served(database, job, tmp_path) as service:

        def distance():
            return service.client.post("/api/distances", json=question).raise_for_status().json()["rows"][0]

        before = distance()["distance"]
        if saved:
            monkeypatch.setattr(kept, "run_job", None)
            (tmp_path / "walk.gdx").write_text("damaged")
        run(
            "MATCH (a:N {k: 'c1'}), (b:N {k: 'n50'}) CREATE (a)-[:R {w: $w, extra: true}]->(b)", w=3.0 + saved
        )
        after = run_job(database, job).steps[0].result.distance("c1", "c3")

        @soon
        def changed():
            if (found := distance()["distance"]) not in (before, pytest.approx(after)):
                pytest.fail(f"{found} is of neither run")
            assert found != before

        changed()
    run("MATCH ()-[r:R {extra: true}]->() DELETE r")


def test_several_labels_integer_and_composite_keys(database, server, run, tmp_path):
    large = 2**60 + 1
    run(
        """UNWIND range(0, 5) AS i CREATE (a:`A b` {id: $large + i}), (b:B {x: i, y: 'a|b', title: 'B' + i})
           WITH collect(a) AS all, collect(b) AS ends UNWIND range(0, 5) AS i
           WITH all[i] AS a, ends[i] AS b, ends[(i + 1) % 6] AS c CREATE (a)-[:S]->(b), (a)-[:S]->(c)""",
        large=large,
    )
    text = '[graph]\nrelationships = "S"\norientation = "UNDIRECTED"\n{}\n[hitting.walk]\n{}'
    mixed = text.format('nodes = ["A b", "B"]\nkey = {"A b" = "id", B = ["x", "y"]}', 'targets = "B"')
    plain = text.format(
        'nodes = "A b"\nkey = "id"\ncypher = "MATCH (source)-[:S]-()-[:S]-(target:`A b`) RETURN *"', ""
    )
    for at, (job, node, others) in enumerate(
        [
            (mixed, f"A b:{large}", ["B:1|a%7Cb", f"A b:{large + 3}"]),
            (plain.replace('relationships = "S"\n', ""), str(large), [large + 1]),
            (text.format('nodes = ["A b", "B"]', ""), None, None),
        ]
    ):
        (tmp_path / str(at)).mkdir()
        with configured(server, None), served(database, job_of(job), tmp_path / str(at), server) as service:
            result = run_job(database, _unnamed(job_of(job))).steps[0].result
            node, others = (node, others) if node else (result.graph.keys[0], list(result.graph.keys[1:3]))
            rows = run(DISTANCES, name="walk", node=node, others=others)
            assert [row["key"] for row in rows] == others
            start = large if node == str(large) else node
            assert [row["distance"] for row in rows] == pytest.approx(result.distance(start, others))
            page = service.client.get("/compare", params={"key": node, "other": others[0]}).text
            assert "How near they are" in page and ("Grow a cluster" in page) == ("cypher" not in job)
            if "cypher" not in job:
                assert run(GROW, name="walk", seeds=[node], size=3)[0]["key"] == node


def _unnamed(job):
    return replace(job, steps=tuple(replace(step, name=None) for step in job.steps))


def test_bad_settings_get_one_line(database, service, tmp_path):
    job, file = job_of(JOB), tmp_path / "gdx.conf"
    for settings, cause in (
        ({"port": int(service.url.rpartition(":")[2])}, "Cannot listen on 127.0.0.1"),
        ({"environment": {"GDX_SERVICE_TOKEN": "secret"}}, "must be 16 or more"),
        ({"allowed_hosts": ["*"]}, "not a host's name"),
        ({"access_file": tmp_path / "missing" / "gdx.conf"}, "Cannot write"),
    ):
        with pytest.raises(gx.InputError, match=cause) as refused:
            Service(database, job, **{"port": 0, "access_file": file, "environment": {}} | settings)
        assert "secret" not in str(refused.value)
    assert not file.exists()


def test_the_command_serves_keeps_its_token_to_itself_and_stops(server, run, expected, tmp_path):
    (tmp_path / "job.toml").write_text(JOB)
    names = ("NEO4J_URI", "NEO4J_USERNAME", "NEO4J_PASSWORD")
    with subprocess.Popen(
        [sys.executable, "-m", "graphdb_ext", "serve", "job.toml", "--port", "0"],
        cwd=tmp_path,
        env=os.environ | dict(zip(names, (server.uri, *server.auth), strict=True)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as serving:
        try:
            first, token = serving.stdout.readline(), token_in(tmp_path / "gdx.conf")
            answer = httpx.post(
                f"{first.split()[1]}/api/distances",
                json={"name": "walk", "node": "n1", "others": ["n2"]},
                headers={"Authorization": f"Bearer {token}"},
                trust_env=False,
                timeout=60,
            )
        finally:
            serving.send_signal(signal.SIGTERM)
        printed = first + "".join(serving.communicate(timeout=60))
    assert answer.json()["rows"][0]["distance"] == pytest.approx(expected.distance("n1", "n2"))
    assert serving.returncode == 0 and token not in printed and "Traceback" not in printed
    assert (tmp_path / "gdx.conf").stat().st_mode & 0o777 == 0o600
