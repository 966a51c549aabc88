"""Ward's linkage with no matrix, from the centroids and sizes of the clusters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._core.devices import HostArray, to_host
from ..._distance.space import Space
from ..._kernels.metric import SQEUCLIDEAN
from ..._kernels.sequential import chain
from ..._kernels.sequential.centroids import pack
from .neighbors import search


class Centroids:
    """Clusters for `rounds`. The device searches again only for those whose neighbour has gone."""

    poor_rounds, poor_share = 12, 1 / 200

    def __init__(self, space: Space, sizes: HostArray | None = None) -> None:
        self._space, device = replace(space, metric=SQEUCLIDEAN), space.device
        anchor = device.asarray(space.data.anchor)
        self._centroids = device.asarray(space.rows, device.xp.float64) - anchor
        self._sizes = np.ones(space.n) if sizes is None else sizes.astype(np.float64)
        self._neighbor = np.full(space.n, -1)

    def neighbors(self, names: HostArray, advance: Callable[[int], object]) -> HostArray:
        space = self._space.with_rows(
            self._space.device.asarray(self._centroids, self._space.source.real)
        )
        stale = np.flatnonzero(self._neighbor < 0)
        self._neighbor[stale] = search(space, stale, names, self._sizes, advance)[0]
        return self._neighbor

    def merge(self, a: HostArray, b: HostArray, kept: HostArray) -> HostArray:
        centroids, sizes, device = self._centroids, self._sizes, self._space.device
        xp, share = device.xp, sizes[b] / (sizes[a] + sizes[b])
        first, second = (xp.take(centroids, device.asarray(side), axis=0) for side in (a, b))
        diff = second - first
        rises = to_host(xp.sum(diff * diff, axis=1)) * sizes[a] * share
        merged = first + diff * device.asarray(share[:, None])  # duplicates stay exactly equal
        sources = np.arange(len(kept))
        sources[a] = len(kept) + np.arange(len(a))
        centroids = xp.take(xp.concat([centroids, merged]), device.asarray(sources[kept]), axis=0)
        sizes[a] += sizes[b]
        renamed = np.where(kept, np.cumsum(kept) - 1, -1)
        renamed[a if len(a) else ...] = -1  # ties can outdate neighbours that remain
        self._neighbor = renamed[self._neighbor[kept]]
        self._centroids, self._sizes = centroids, sizes[kept]
        return _heights(rises)

    def chain(
        self, names: HostArray, advance: Callable[[int], object]
    ) -> tuple[HostArray, HostArray]:
        (m, p), packed = self._centroids.shape, pack(to_host(self._centroids), self._sizes, names)
        pairs, rises = chain.follow(packed, m, m * p, advance)
        return pairs, _heights(rises)


def _heights(rises: HostArray) -> HostArray:
    """R's and SciPy's height is the root of twice the rise in the sum of squares."""
    return np.sqrt(2 * rises)
