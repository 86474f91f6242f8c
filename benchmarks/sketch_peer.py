"""The embedding beside its peers, on the largest component of each graph.

Undirected, the peer is NetworKit, with 128 columns. Directed, it is the same estimator from SciPy's Krylov
solvers, preconditioned by PyAMG. Ours has its first columns, and like the peers it does not check its error.
"""

import argparse
import time
from collections.abc import Callable

import networkit
import numpy as np
import pyamg
import scipy.sparse
from scipy.sparse.linalg import bicgstab, cg

from benchmarks import datasets
from benchmarks.graph_kinds import KINDS, named
from graphdb_ext.numerics.arrays import FloatArray, IntArray, Sparse
from graphdb_ext.numerics.commute.sketch.planning import Plan, sketch_commute_times
from graphdb_ext.numerics.sparse import row_normalized, scaled, without_loops
from graphdb_ext.runtime.parallel import core_count

COLUMNS = 128
PairTimes = Callable[[IntArray, IntArray], FloatArray]


def peer_graph(adjacency: Sparse) -> networkit.Graph:
    """Return a symmetric matrix as NetworKit takes it, without loops."""
    edges = scipy.sparse.triu(adjacency, 1, format="coo")
    graph = networkit.Graph(adjacency.shape[0], weighted=True)
    graph.addEdges((edges.data, (edges.row.astype(np.uint64), edges.col.astype(np.uint64))))
    return graph


def peer_sketch(graph: networkit.Graph, columns: int) -> networkit.distance.CommuteTimeDistance:
    # NetworKit takes ⌈log₂ n⌉ / tolerance² columns.
    tolerance = (np.ceil(np.log2(graph.numberOfNodes())) / (columns + 0.5)) ** 0.5
    sketch = networkit.distance.CommuteTimeDistance(graph, tolerance)
    sketch.runParallelApproximation()
    return sketch


def with_networkit(adjacency: Sparse, columns: int) -> tuple[float, PairTimes]:
    graph = peer_graph(adjacency)
    start = time.perf_counter()
    sketch = peer_sketch(graph, columns)
    distance = np.vectorize(lambda source, target: sketch.distance(int(source), int(target)))
    return time.perf_counter() - start, lambda sources, targets: distance(sources, targets) ** 2


def with_pyamg(adjacency: Sparse, columns: int, stationary: FloatArray) -> tuple[float, PairTimes]:
    """The peer is given φ for nothing. Its hierarchy is that of U = (L + Lᵀ)/2, by plain aggregation."""
    start = time.perf_counter()
    flows = scaled(row_normalized(adjacency), stationary)
    arcs, size, random = flows.tocoo(), len(stationary), np.random.default_rng(0)
    free = np.flatnonzero(np.arange(size) != stationary.argmax())
    forward = (scipy.sparse.diags_array(stationary) - flows).tocsr()[free][:, free]
    mean = ((forward + forward.T) / 2).tocsr()
    aid = pyamg.smoothed_aggregation_solver(mean, smooth=None, max_coarse=500).aspreconditioner()
    z, c = np.zeros((2, size, columns))
    for column in range(columns):
        through = np.sqrt(arcs.data / 2) * random.choice([-1, 1], arcs.nnz)
        currents = (np.bincount(arcs.row, through, size) - np.bincount(arcs.col, through, size))[free]
        z[free, column] = bicgstab(forward, currents, rtol=1e-3, M=aid, maxiter=300)[0]
        c[free, column] = cg(mean, currents, rtol=1e-3, M=aid, maxiter=300)[0]
    return time.perf_counter() - start, lambda i, j: np.mean((z[i] - z[j]) * (c[i] - c[j]), axis=1)


def compare(name: str, adjacency: Sparse, symmetric: bool, columns: int, checked: bool) -> None:
    """Print both times, and both errors on the same random and adjacent pairs."""
    start = time.perf_counter()
    sketch = (
        sketch_commute_times(adjacency, symmetric=symmetric)
        if checked
        else Plan(adjacency, symmetric).embed(None)
    )
    seconds = time.perf_counter() - start
    if symmetric:
        peer_seconds, peer = with_networkit(adjacency, columns)
    else:
        peer_seconds, peer = with_pyamg(adjacency, columns, sketch.stationary)
    random, arcs = np.random.default_rng(1), adjacency.tocoo()
    picked, anywhere = (
        random.integers(arcs.nnz, size=32),
        random.choice(arcs.shape[0], (2, 32), replace=False),
    )
    pairs = np.append(arcs.row[picked], anywhere[0]), np.append(arcs.col[picked], anywhere[1])
    truth = sketch.accurate(*pairs, 1e-3)
    theirs, ours = (
        "{:.2g} / {:.2g}".format(*np.quantile(np.abs(np.log(np.abs(times(*pairs)) / truth)), [0.5, 0.95]))
        for times in (peer, sketch.between)
    )
    print(
        f"{name}: {'NetworKit' if symmetric else 'PyAMG'} {peer_seconds:.2f} s, error {theirs}; "
        f"ours {seconds:.2f} s, error {ours}; {peer_seconds / seconds:.1f} times faster",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=COLUMNS, help="of the peer")
    parser.add_argument("--directed", action="store_true")
    parser.add_argument("--checked", action="store_true", help="time ours with its check and improvement")
    given = parser.parse_args()
    networkit.setNumberOfThreads(core_count())

    def prepared(name: str, nodes: int) -> Sparse:
        adjacency = without_loops(named(name, nodes, seed=1))
        return datasets.largest_component(adjacency if given.directed else datasets.symmetrized(adjacency))[0]

    for warm in "even", "planar":
        sketch_commute_times(prepared(warm, 8000), symmetric=not given.directed)  # load the compiled kernels
    for name in given.graphs or [
        kind for kind in KINDS if not given.directed or kind not in ("planar", "shops")
    ]:
        compare(name, prepared(name, given.nodes), not given.directed, given.columns, given.checked)


if __name__ == "__main__":
    main()
