"""Ward's linkage with no matrix, from the centroids and sizes of the clusters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._core.devices import Array, HostArray, device_of, to_host
from ..._distance.neighbors import NeighborSearch
from ..._distance.space import Space
from ..._kernels.metric import SQEUCLIDEAN
from ..._kernels.sequential import chain
from ..._kernels.sequential.centroids import joined, pack, ward_height
from ..._kernels.sequential.merges import Merges

# So few clusters are merged sooner on one core, with no return to Python. Fewer, if they are wide.
_FEW = 1500


class Centroids:
    """Clusters for `rounds`. The device searches again only for those whose neighbour has gone."""

    poor_rounds, poor_share = 12, 1 / 200

    def __init__(self, space: Space, sizes: HostArray | None = None) -> None:
        self._space, device = replace(space, metric=SQEUCLIDEAN), space.device
        anchor = device.asarray(space.data.anchor)
        self._centroids = device.asarray(space.rows, device.xp.float64) - anchor
        self._sizes = np.ones(space.n) if sizes is None else sizes.astype(np.float64)
        self._few = _FEW * min(1, 4 / space.source.p**0.5)
        self._neighbor = np.full(space.n, -1)

    def neighbors(self, names: HostArray, advance: Callable[[int], object]) -> HostArray | None:
        if len(names) <= self._few:
            return None
        space = self._space.with_rows(
            self._space.device.asarray(self._centroids, self._space.source.real)
        )
        rows, found, _ = NeighborSearch(space, advance).nearest(
            self._neighbor < 0, names, self._sizes
        )
        self._neighbor[rows] = found
        return self._neighbor

    def merge(self, a: HostArray, b: HostArray, kept: HostArray) -> HostArray:
        sizes, shares = self._sizes, self._sizes[b] / (self._sizes[a] + self._sizes[b])
        centroids, squares = merged_centroids(self._centroids, a, b, shares, kept)
        heights = ward_height(to_host(self._space.device.xp.sum(squares, axis=1)), sizes[a], shares)
        sizes[a] += sizes[b]
        renamed = np.where(kept, np.cumsum(kept) - 1, -1)
        renamed[a if len(a) else ...] = -1  # ties can outdate neighbours that remain
        self._neighbor = renamed[self._neighbor[kept]]
        self._centroids, self._sizes = centroids, sizes[kept]
        return heights

    def finish(self, names: HostArray, advance: Callable[[int], object]) -> Merges:
        (m, p), packed = self._centroids.shape, pack(to_host(self._centroids), self._sizes, names)
        if m <= self._few:
            pairs, heights = chain.in_rounds(packed, self._neighbor, np.zeros(m, bool))
            advance(m)
        else:
            pairs, heights = chain.follow(packed, m, m * p, advance)
        return names[pairs], heights


def merged_centroids(
    centroids: Array, a: HostArray, b: HostArray, shares: HostArray, kept: HostArray
) -> tuple[Array, Array]:
    """Those `kept`, with each a moved by a share of the way to its b; and the squares of b - a."""
    xp, put = device_of(centroids).xp, device_of(centroids).asarray
    first, second = xp.take(centroids, put(a), axis=0), xp.take(centroids, put(b), axis=0)
    merged, squares = joined(first, second, put(shares[:, None]))
    sources = np.arange(len(kept))
    sources[a] = len(kept) + np.arange(len(a))
    return xp.take(xp.concat([centroids, merged]), put(sources[kept]), axis=0), squares
