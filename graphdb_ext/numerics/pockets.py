"""Small groups of nodes that few relationships tie to the rest, found without reading the rest."""

import heapq
from dataclasses import dataclass

import numpy as np
from numba import njit

from graphdb_ext.arrays import FloatArray, IntArray, Sparse

MOST_CONDUCTANCE = 0.2
MOST_TIE_WEIGHT = 3.0  # in mean degrees of a member
_LEAK = 0.01  # the walk's chance to stop at a step, which keeps the local system well conditioned


@dataclass(frozen=True, eq=False)
class Pocket:
    """The rows of the members, rising, and the ties from a member to an outsider, heaviest first."""

    members: IntArray
    tie_from: IntArray
    tie_to: IntArray
    conductance: float


class PocketFinder:
    """Finds pockets in one undirected graph. Loops play no part. Not for use by two threads at once."""

    def __init__(self, undirected: Sparse) -> None:
        self._graph = undirected
        self._arrays = undirected.indptr.astype(np.int64), undirected.indices, undirected.data
        loopless = np.where(undirected.tocoo().row == undirected.indices, 0.0, undirected.data)
        self._degrees = Sparse((loopless, undirected.indices, undirected.indptr), undirected.shape).sum(
            axis=1
        )
        self._inflow = np.zeros(len(self._degrees))
        self._places = np.full(len(self._degrees), -1)

    def around(self, node: int, most: int) -> Pocket | None:
        """Return the pocket of at most `most` nodes in which `node` sits, if there is one.

        The nodes near it are ordered by personalised PageRank over degree (Andersen, Chung and Lang). Of the
        prefixes, the one wins whose ties weigh least against a member's mean degree. Conductance itself would
        go on to swallow every path that leads away from a clique.
        """
        if most < 2:
            return None
        region, weights = _explore(
            *self._arrays, self._degrees, node, 2 * most + 20, self._inflow, self._places
        )
        degrees = self._degrees[region]
        potentials = np.linalg.solve(
            np.eye(len(region)) - (1 - _LEAK) * weights / degrees[:, None], np.eye(len(region), 1)
        )
        order = np.lexsort((region, -potentials.ravel().round(10)))[:most]
        volumes = np.cumsum(degrees[order])
        inner = 2 * np.cumsum(np.tril(weights[np.ix_(order, order)]).sum(axis=1))
        conductances = (1 - inner / volumes).round(12)
        tie_weights = conductances * np.arange(1, len(order) + 1)
        tie_weights[(conductances > MOST_CONDUCTANCE) | (tie_weights > MOST_TIE_WEIGHT)] = np.inf
        last = tie_weights.argmin()
        if np.isinf(tie_weights[last]):
            return None
        members = np.sort(region[order[: last + 1]])
        arcs = self._graph[members].tocoo()
        ties = np.flatnonzero(~np.isin(arcs.col, members))
        ties = ties[np.argsort(-arcs.data[ties], kind="stable")]
        return Pocket(members, members[arcs.row[ties]], arcs.col[ties], arcs.data[ties].sum() / volumes[last])


@njit(cache=True, nogil=True)
def _explore(
    starts: IntArray,
    targets: IntArray,
    weights: FloatArray,
    degrees: FloatArray,
    node: int,
    size: int,
    inflow: FloatArray,
    places: IntArray,
) -> tuple[IntArray, FloatArray]:
    """Return up to `size` nodes from which a walk is likely to reach `node`, and the weights between them.

    `inflow` (all 0) and `places` (all −1) are scratch space, and are left as they were found.
    """
    region = np.empty(size, np.int64)
    count = 0
    frontier = [(-1.0, node)]
    while frontier and count < size:
        rank, row = heapq.heappop(frontier)
        if places[row] >= 0:
            continue
        region[count], places[row] = row, count
        count += 1
        for arc in range(starts[row], starts[row + 1]):
            other = np.int64(targets[arc])
            # A hub has too many neighbours for a pocket to hold, and would cost more than all the rest.
            if places[other] < 0 and starts[other + 1] - starts[other] <= size:
                inflow[other] -= rank * weights[arc]
                heapq.heappush(frontier, (-inflow[other] / degrees[other], other))
    between = np.zeros((count, count))
    for place in range(count):
        for arc in range(starts[region[place]], starts[region[place] + 1]):
            inflow[targets[arc]] = 0.0
            if places[targets[arc]] not in (-1, place):
                between[place, places[targets[arc]]] = weights[arc]
    for place in range(count):
        places[region[place]] = -1
    return region[:count], between
