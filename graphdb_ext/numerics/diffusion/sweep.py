"""From levels to a cluster: rank the nodes, and choose where to cut the ranking."""

from dataclasses import dataclass

import numpy as np

from graphdb_ext.arrays import FloatArray, IntArray
from graphdb_ext.numerics.diffusion.loops import inward_weights
from graphdb_ext.numerics.diffusion.patch import Patch
from graphdb_ext.numerics.ties import TIE

# A rough size moves by up to this factor, to a cut whose conductance is at most this share of its own.
SIZE_SLACK = 1.5
_CLEARLY_BETTER = 0.6


def ranking(levels: FloatArray, key_order: IntArray) -> IntArray:
    """Return the positions by falling level. Levels that differ only by rounding go by key."""
    order = np.argsort(-levels)
    falling = levels[order]
    steps = falling[:-1] - falling[1:] > TIE * falling[:-1]
    ties = np.append(0, steps.cumsum())
    return order[np.argsort(ties * (int(key_order.max(initial=0)) + 1) + key_order[order], kind="stable")]


@dataclass(frozen=True, eq=False)
class Sweep:
    """The volume and the weighted conductance of each prefix of a ranking: entry k is for k + 1 nodes."""

    volumes: IntArray
    conductances: FloatArray

    @classmethod
    def over(cls, patch: Patch, nodes: IntArray) -> "Sweep":
        """Return the sweep over `nodes`, which must be open."""
        inward = np.empty(len(nodes))
        inward_weights(nodes, *patch.rows, np.zeros(patch.count, bool), inward)
        strengths = patch.strengths[nodes]
        weights = strengths.cumsum()
        cuts = np.maximum((strengths - 2 * inward).cumsum(), 0)
        if patch.opened == patch.count:
            outside = np.ones(patch.count, bool)
            outside[nodes] = False
            rest = (
                np.append(strengths[:0:-1].cumsum()[::-1], 0) + patch.strengths[: patch.count][outside].sum()
            )
            cuts[rest == 0] = 0
            weights = np.where(rest > 0, np.minimum(weights, rest), weights)
        return cls(patch.degrees(nodes).cumsum(), np.minimum(cuts / weights, 1))

    def up_to(self, volume: float) -> int:
        """Return how many nodes fit `volume`."""
        return int(self.volumes.searchsorted(volume, side="right"))

    def near(self, size: int, least: int) -> int:
        """Return `size`, or a nearby count of at least `least` nodes at which the cut is clearly better."""
        size = min(max(size, least), len(self.volumes))
        low = max(int(np.ceil(size / SIZE_SLACK)), least)
        nearby = self.conductances[low - 1 : int(size * SIZE_SLACK)]
        # The whole component has no cut at all, which says nothing about a part of it.
        best = low + int(np.where(nearby > 0, nearby, np.inf).argmin())
        return best if self.conductances[best - 1] < _CLEARLY_BETTER * self.conductances[size - 1] else size

    def scales(self, least: int, most: int) -> list[int]:
        """Return the good counts of nodes from `least` to `most`, the best first."""
        values = self.conductances[:most].copy()
        if most > least and values[-1] == 0 and values[least - 1 : -1].min() < 0.3:
            values[-1] = np.inf
        values[: least - 1] = np.inf
        found = []
        while np.isfinite(values.min()) and len(found) < 8:
            best = int(values.argmin()) + 1
            found.append(best)
            values[best // 2 : 2 * best] = np.inf
        return found
