"""What nonstop enrichment costs a client that creates and deletes: `python -m benchmarks.disturbance`."""

import time

import graphdb_ext as gx
from graphdb_ext.sandbox import Sandbox
from tests.databases import PULL, Echo, load, random_edges
from tests.other_client import OtherClient
from tests.servers import runner, wipe

_SECONDS = 8


def main() -> None:
    with Sandbox(heap="2g", plugin=False) as server, gx.connect(server.uri, server.auth) as db:
        cypher = runner(db.connection.driver)
        for nodes in 300, 2_000, 20_000:
            wipe(cypher)
            load(cypher, sorted(random_edges(nodes, 4)))
            cypher("CREATE CONSTRAINT FOR (n:N) REQUIRE n.k IS UNIQUE")
            start, runs = time.monotonic(), 0
            with OtherClient(db.connection.driver, range(nodes)) as other:
                while time.monotonic() < start + _SECONDS:
                    runs += 1
                    db.write(Echo(db.pull(**PULL, weight="w"), runs), name="x", force=True)
            print(
                f"{nodes:,} nodes, {runs} runs: {other.deadlocks / other.transactions:.2%} of "
                f"{other.transactions:,} transactions met a deadlock; the longest took {other.longest:.2f} s"
            )


if __name__ == "__main__":
    main()
