"""Putting a benchmark's graph into a sandbox."""

import numpy as np

import graphdb_ext as gx
from graphdb_ext.arrays import Sparse
from graphdb_ext.db.batches import in_batches

PULL = {"nodes": "Node", "relationships": "EDGE", "key": "id"}
_BATCH = 25_000


def load(db: gx.Database, adjacency: Sparse) -> None:
    """Create (:Node {id})-[:EDGE]->(:Node), one relationship an entry, unless the database has them already."""
    write = db.connection.write
    if db.connection.read("MATCH (:Node)-[r:EDGE]->() RETURN count(r) AS count")[0]["count"] == adjacency.nnz:
        return
    write("CREATE CONSTRAINT FOR (n:Node) REQUIRE n.id IS UNIQUE")
    create = "UNWIND range($first, $last) AS id CREATE (n:Node {id: id}) RETURN collect(elementId(n)) AS ids"
    parts = in_batches(
        adjacency.shape[0], _BATCH, lambda part: write(create, first=part.start, last=part.stop - 1)[0]["ids"]
    )
    ids, arcs = np.concatenate(parts, dtype=object), adjacency.tocoo()
    join = """UNWIND range(0, size($starts) - 1) AS i
              MATCH (a) WHERE elementId(a) = $starts[i] MATCH (b) WHERE elementId(b) = $ends[i]
              CREATE (a)-[:EDGE]->(b)"""
    in_batches(
        arcs.nnz,
        _BATCH,
        lambda part: write(join, starts=ids[arcs.row[part]].tolist(), ends=ids[arcs.col[part]].tolist()),
        threads=1,
    )
