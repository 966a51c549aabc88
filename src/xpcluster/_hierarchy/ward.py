"""Ward's linkage with no matrix, from the centroids and sizes of the clusters.

Each round merges every pair of mutual nearest neighbours, and searches again only for clusters
whose neighbour has gone. Searches are many and independent, so they suit threads and GPUs.

Among equally near clusters, the least XOR of the two lowest rows wins. Unlike "the first", that
rule is the same seen from either end, so duplicates and lattices pair off all at once.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._backend.places import HostArray, to_host
from .._backend.progress import track
from .._distance.space import Space
from .._kernels.cpu.lanes import filled, load, store, where, width
from .._kernels.cpu.panels import all_panels, squared_distances
from .._kernels.metric import SQEUCLIDEAN
from . import chain
from .neighbors import search

# Data strung out in a line yields one merge a round. After so many rounds that merge less than
# this share of the clusters, the neighbour chain finishes the tree.
_POOR_ROUNDS = 12
_POOR_SHARE = 1 / 200


def merges(space: Space, weights: HostArray | None = None) -> tuple[HostArray, HostArray]:
    """With `weights`, each row stands for a cluster of that size."""
    rows = to_host(space.rows)
    centroids = rows - np.clip(0.0, rows.min(axis=0), rows.max(axis=0)).astype(np.float64)
    names, neighbor = np.arange(space.n), np.full(space.n, -1)
    sizes = np.ones(space.n) if weights is None else weights.astype(np.float64)
    pairs, rises, poor_rounds = [], [], 0

    with track("ward linkage", None, "searches") as advance:
        while len(names) > 1 and poor_rounds < _POOR_ROUNDS:
            clusters = replace(
                space.with_rows(centroids.astype(rows.dtype, copy=False)), metric=SQEUCLIDEAN
            )
            stale = np.flatnonzero(neighbor < 0)
            neighbor[stale] = search(clusters, stale, names, sizes, advance)[0]

            position = np.arange(len(names))
            a = np.flatnonzero((neighbor[neighbor] == position) & (position < neighbor))
            b = neighbor[a]
            gap, share = centroids[b] - centroids[a], sizes[b] / (sizes[a] + sizes[b])
            pairs.append(np.column_stack([names[a], names[b]]))
            rises.append(np.einsum("ij,ij->i", gap, gap) * sizes[a] * share)
            centroids[a] += gap * share[:, None]  # duplicates stay exactly equal
            sizes[a] += sizes[b]

            poor_rounds += len(a) < _POOR_SHARE * len(names) or not len(a)
            kept = np.ones(len(names), bool)
            kept[b] = False
            renamed = np.where(kept, np.cumsum(kept) - 1, -1)
            renamed[a if len(a) else position] = -1  # ties can outdate neighbours that remain
            neighbor = renamed[neighbor[kept]]
            names, sizes, centroids = names[kept], sizes[kept], centroids[kept]

        if len(names) > 1:
            last_pairs, last_rises = _finish(centroids, sizes, names, advance)
            pairs.append(names[last_pairs])
            rises.append(last_rises)
    # R's and SciPy's height is the root of twice the rise in the sum of squares.
    return chain.in_merge_order(np.concatenate(pairs), np.sqrt(2 * np.concatenate(rises)))


def _finish(
    centroids: HostArray, sizes: HostArray, names: HostArray, advance: Callable[[int], object]
) -> tuple[HostArray, HostArray]:
    m = len(centroids)
    panels = all_panels(centroids)
    spare = (0, panels.shape[0] * panels.shape[2] - m)
    clusters = _Centroids(
        panels,
        np.pad(sizes, spare, constant_values=1.0),
        np.pad(names, spare, constant_values=-1),
        np.arange(m),
        np.arange(m),
        np.array([m]),
        np.empty((1, centroids.shape[1])),
        np.empty(panels.shape[2]),
        np.empty(panels.shape[2], np.int64),
    )
    return chain.follow(clusters, m, centroids.size, advance)


class _Centroids(NamedTuple):
    """The remaining clusters, packed into the first slots of some panels."""

    panels: HostArray
    sizes: HostArray  # by slot
    names: HostArray  # by slot, for the tie rule; -1 in unused slots
    cluster_in: HostArray
    slot_of: HostArray
    remaining: HostArray
    query: HostArray  # the rest is scratch
    least: HostArray
    bases: HostArray

    def nearest(self, a: int) -> tuple[int, float]:
        lanes, own = width(self.panels), self.slot_of[a]
        for j in range(self.query.shape[1]):
            self.query[0, j] = self.panels[own // lanes, j, own % lanes]
        size, name = self.sizes[own], self.names[own]
        least = filled(self.panels, np.inf)
        best_key = best_base = filled(self.names, 0)
        for base in range(0, self.remaining[0], lanes):
            others, key = load(self.sizes, base), load(self.names, base) ^ name
            found = squared_distances(self.panels[base // lanes], self.query, 0)
            found = found * (size * others / (size + others))
            better = (key > 0) & ((found < least) | ((found == least) & (key < best_key)))
            least, best_key = where(better, found, least), where(better, key, best_key)
            best_base = where(better, base, best_base)
        store(self.least, 0, least)
        store(self.bases, 0, best_base)
        slot, rise = own, np.inf
        for lane in range(lanes):
            other, cost = self.bases[lane] + lane, self.least[lane]
            if cost < rise or (cost == rise and self.names[other] ^ name < self.names[slot] ^ name):
                slot, rise = other, cost
        return self.cluster_in[slot], rise

    def merge(self, a: int, b: int) -> None:
        lanes, kept, freed = width(self.panels), self.slot_of[a], self.slot_of[b]
        last = self.remaining[0] = self.remaining[0] - 1
        self.sizes[kept] += self.sizes[freed]
        share = self.sizes[freed] / self.sizes[kept]
        for j in range(self.query.shape[1]):
            x = self.panels[kept // lanes, j, kept % lanes]
            y = self.panels[freed // lanes, j, freed % lanes]
            self.panels[kept // lanes, j, kept % lanes] = x + (y - x) * share
            self.panels[freed // lanes, j, freed % lanes] = self.panels[
                last // lanes, j, last % lanes
            ]
        self.sizes[freed], self.names[freed] = self.sizes[last], self.names[last]
        self.names[last] = -1
        self.cluster_in[freed] = self.cluster_in[last]
        self.slot_of[self.cluster_in[last]] = freed
