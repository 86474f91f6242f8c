"""One method, used as a script would use it. It imports no more than a script, and prints its seconds."""

import json
import sys
import time
from statistics import median
from typing import Any

import graphdb_ext as gx

SEED, SIZE = 0, 200
QUERIES: dict[str, tuple[str, dict[str, Any]]] = {
    "hitting": ("nearest", {"node": SEED}),
    "outliers": ("top_outliers", {}),
    "cluster": ("cluster_members", {"limit": 100}),
}
CALLS = {
    "hitting": f"CALL gdx.nearest('b', {SEED})",
    "outliers": "CALL gdx.topOutliers('b')",
    "cluster": "CALL gdx.clusterMembers('b')",
}


def main(method: str, selection: dict[str, str]) -> None:
    with gx.connect() as db:
        start = pulled = time.perf_counter()
        if method == "cluster":
            result = db.cluster([SEED], size=SIZE, **selection)
        else:
            graph = db.pull(**selection)
            pulled = time.perf_counter()
            result = getattr(gx, method)(graph)
        computed = time.perf_counter()
        db.write(result, "b")
        written = time.perf_counter()
        helper, arguments = QUERIES[method]
        asked, called = [], []
        for _ in range(21):
            before = time.perf_counter()
            db.query(helper, name="b", **arguments)
            between = time.perf_counter()
            db.connection.driver.execute_query(CALLS[method])
            asked.append(between - before)
            called.append(time.perf_counter() - between)
    stages = {"pull": pulled - start, "compute": computed - pulled, "write": written - computed}
    stages |= {"query": median(asked), "CALL": median(called), "repeats": sum(asked[1:] + called)}
    print(json.dumps(stages | {"error": result.summary.error.get("p95", 0)}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
