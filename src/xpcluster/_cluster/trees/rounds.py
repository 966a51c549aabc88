"""Agglomeration in rounds: merge every pair of mutual nearest neighbours at once.

That is exact for linkages in which a merge brings no cluster nearer to another, as in all of ours.
The work of a round is regular and independent, so it suits threads, caches and GPUs.

Among equally near clusters, the least XOR of the two lowest rows wins. Unlike "the first", that
rule is the same seen from either end, so duplicates and lattices pair off all at once.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from ..._core.devices import HostArray
from ..._core.options import spell
from ..._core.progress import track
from ..._kernels.sequential.merges import Merges, lift_parents


class Clusters(Protocol):
    # Data strung out in a line yields one merge a round. After `poor_rounds` rounds that merge
    # less than `poor_share` of the clusters, the clusters `finish` the tree another way.
    poor_rounds: int
    poor_share: float

    def neighbors(self, names: HostArray, advance: Callable[[int], object]) -> HostArray | None:
        """The position of each cluster's nearest neighbour, or None if it is time to `finish`.
        A cluster's name is its lowest row."""

    def merge(self, a: HostArray, b: HostArray, kept: HostArray) -> HostArray:
        """Put each b into its a, keep the clusters so marked, and return the heights."""

    def finish(self, names: HostArray, advance: Callable[[int], object]) -> Merges:
        """The remaining merges, as names and heights."""


def track_searches(method: str, n: int) -> AbstractContextManager[Callable[[int], object]]:
    """Each row is searched for in the first round, and the later rounds cost more than as much."""
    return track(f"{method} linkage", 5 * n // 2, "searches", forecast=True, faster=faster_tree())


def faster_tree() -> str:
    return f"Ward's linkage with {spell('micro_clusters', 2000)} gives a quick approximate tree."


def merges(clusters: Clusters, n: int, method: str) -> Merges:
    """Each merge's two lowest rows, and its height, in rising order."""
    with track_searches(method, n) as advance:
        pairs, heights = agglomerate(clusters, np.arange(n), advance)
    lift_parents(pairs, heights, np.zeros(n))
    order = np.argsort(heights, kind="stable")
    return pairs[order], heights[order]


def agglomerate(clusters: Clusters, names: HostArray, advance: Callable[[int], object]) -> Merges:
    found, poor_rounds = [], 0
    while len(names) > 1 and poor_rounds < clusters.poor_rounds:
        if (neighbor := clusters.neighbors(names, advance)) is None:
            break
        position = np.arange(len(names))
        (a,) = ((neighbor[neighbor] == position) & (position < neighbor)).nonzero()
        b, kept = neighbor[a], np.ones(len(names), bool)
        kept[b] = False
        found.append((names[np.array([a, b])].T, clusters.merge(a, b, kept)))
        poor_rounds += len(a) < clusters.poor_share * len(names)
        names = names[kept]
    if len(names) > 1:
        found.append(clusters.finish(names, advance))
    pairs, heights = map(np.concatenate, zip(*found, strict=True))
    return np.ascontiguousarray(pairs), heights
