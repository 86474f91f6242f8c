"""Time the exact hitting metric beside the machine's own linear algebra.

python -m benchmarks.hitting_exact [dense] [public] [components] [bottlenecks]
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse

import graphdb_ext as gx
from benchmarks import datasets
from benchmarks.kinds import product_seconds
from graphdb_ext.numerics.arrays import Sparse
from graphdb_ext.numerics.components import strong_components
from graphdb_ext.numerics.hitting.bottlenecks import find_bottlenecks


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the median time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def dense(size: int = 10_000, density: float = 0.38) -> None:
    random = np.random.default_rng(0)
    bands = (random.random((100, size)) for _ in range(size // 100))
    matrix = scipy.sparse.vstack([Sparse(band * (band < density)) for band in bands], format="csr")
    graph = gx.Graph.from_scipy(matrix)
    del matrix
    ours = seconds(partial(gx.hitting, graph))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    product = product_seconds()
    print(f"{graph}: {ours:.1f} s, {ours / product:.2f} of a product ({product:.1f} s); peak {peak:.2f} GB")


def public() -> None:
    for name in ("openflights", "bitcoin_otc", "cs_stanford"):
        graph = gx.Graph.from_scipy(datasets.PUBLIC[name]())
        size = strong_components(graph.adjacency).sizes[0]
        first, ours = seconds(partial(gx.hitting, graph)), seconds(partial(gx.hitting, graph), 5)
        inverse = seconds(partial(np.linalg.inv, np.random.default_rng(0).random((size, size))))
        print(
            f"{name}: {ours:.3f} s (first {first:.3f}), {ours / inverse:.2f} of an inverse ({inverse:.2f} s)"
        )


def rings(sizes: np.ndarray) -> Sparse:
    """Return directed cycles of these sizes, side by side."""
    following = np.arange(1, sizes.sum() + 1)
    following[np.cumsum(sizes) - 1] -= sizes
    return datasets.from_arcs(np.arange(sizes.sum()), following)[0]


def components() -> None:
    random = np.random.default_rng(0)
    for count, most in ((5_000, 10), (170_000, 10), (1_000_000, 2)):
        graph = gx.Graph.from_scipy(rings(random.integers(2, most + 1, count)))
        print(f"{count:,} components, {graph}: {seconds(partial(gx.hitting, graph)):.2f} s")


def bottlenecks() -> None:
    for name, matrix in (
        ("one cycle", rings(np.array([1_000_000]))),
        ("communities", datasets.community_graph(1_000_000, 10_000_000)),
    ):
        found = strong_components(matrix)
        took = seconds(partial(find_bottlenecks, found.within(matrix), found))
        print(f"bottlenecks, {name}, {matrix.shape[0]:,} nodes and {matrix.nnz:,} arcs: {took:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dense, public, components, bottlenecks)}
    for wanted in sys.argv[1:] or parts:
        parts[wanted]()
