"""A small enriched graph with awkward names, and a browser. GRAPHDB_EXT_TEST_CHROMIUM names its program."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import graphdb_ext as gx
from tests.databases import PULL, load
from tests.report.network import EDGES, HITTING, HUB, OUTLIERS, RING
from tests.servers import runner, wipe


@pytest.fixture(scope="module")
def enriched(server, driver):
    """A connection to the network, with an enrichment of each method. Leave it as you found it."""
    run = runner(driver)
    wipe(run)
    load(run, EDGES)
    with gx.connect(server.uri, auth=server.auth) as db:
        graph = db.pull(**PULL, weight="w")
        db.write(gx.hitting(graph, bottlenecks=True), name=HITTING)
        db.write(gx.outliers(graph, k=4, trap_k=30), name=OUTLIERS)
        db.write(gx.clusters(graph, [[RING[0]], [HUB]], size=len(RING)), name="groups")
        yield db


@pytest.fixture
def changed(enriched, driver):
    """`with changed(name, state="unfinished")` alters a catalogue node for a while."""
    run, match = runner(driver), "MATCH (c:GdxEnrichment {name: $name})"

    @contextmanager
    def change(name, **values):
        before = run(f"{match} RETURN properties(c) AS held", name=name)[0]["held"]
        run(f"{match} SET c += $values", name=name, values=values)
        try:
            yield
        finally:
            run(f"{match} SET c += $values", name=name, values={one: before.get(one) for one in values})

    return change


@pytest.fixture(scope="module")
def opened():
    """`opened(path)` gives the page once it is drawn. No page may make a request or meet an error."""
    wanted = os.environ.get("GRAPHDB_EXT_TEST_CHROMIUM")
    programs = [wanted] if wanted else ["chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, programs)), None)
    if not program:
        pytest.fail("These tests need Chromium. Install it, or set GRAPHDB_EXT_TEST_CHROMIUM.", pytrace=False)
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )

        def open_page(path):
            page = browser.new_page(offline=True, viewport={"width": 1280, "height": 900})
            page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-drawn]")
            assert faults == []
            return page

        yield open_page
        browser.close()
    assert faults == []
