"""Average, weighted and complete linkage with no matrix of all the rows.

Early rounds measure a cluster against those alone whose centroids are near. Once few clusters
remain, one pass over the pairs of rows fills their small matrix. Weighted linkage is a mean in
which the weights of the rows halve at each merge.
"""

from collections.abc import Callable

import numpy as np

from ..._core import memory
from ..._core.devices import HOST, HostArray
from ..._distance.neighbors import NeighborSearch
from ..._distance.space import Space
from ..._kernels.kd_tree import has_bounds
from ..._kernels.layout import condensed_start
from ..._kernels.metric import Formula
from ..._kernels.sequential import cached_linkages, chain, linkages
from ..._kernels.sequential.merges import Merges
from . import rounds
from .matrix import Matrix
from .ward import merged_centroids

# Up to here the whole matrix is the quicker way.
_FEWEST_ROWS = 3000
# A larger matrix is made only where rounds gain nothing.
_USUAL_MATRIX = 1 << 30
# A round saves in the matrix, for each pair of clusters, what it costs to measure so many columns
# of a row against a tile.
_MATRIX_WORK = 6
# With no room for the matrix, rounds go on until one costs so many of them for each pair of rows.
_HOPELESS_WORK = 0.1
# A trial of so many clusters tells what a round would cost.
_TRIAL = 128
_CACHED_ROWS = 512
_NARROW = 16  # columns


def has_centroids(space: Space) -> bool:
    """Whether the metric is convex, which makes the distance of centroids a bound on a linkage."""
    metric = space.metric
    convex = metric.formula != Formula.MINKOWSKI or metric.power >= 1
    return space.is_euclidean or (has_bounds(metric) and convex)


def needs_matrix(space: Space) -> bool:
    """Whether the matrix of all the rows is the quicker way, and fits."""
    return (space.n <= _FEWEST_ROWS or not has_centroids(space)) and _fits(space, space.n)


class FromRows:
    """Clusters for `rounds`, on the host."""

    poor_rounds, poor_share = 3, 1 / 100

    def __init__(self, space: Space, method: str) -> None:
        needed = 6 * space.source.nbytes + 200 * space.n
        memory.require_free(needed, HOST, f"{method.capitalize()} linkage", "Take fewer rows.")
        self._space, self._method, self._was_poor = space, method, False
        self._owners = np.arange(space.n)
        self._least = np.empty(space.n)  # each cluster's linkage to its neighbour, once searched
        self._weights = None if method == "complete" else np.ones(space.n)
        self._clusters = linkages.members(space.rows, self._owners, self._weights)
        self._centroids = space.rows - space.data.anchor if has_centroids(space) else None

    def neighbors(self, names: HostArray, advance: Callable[[int], object]) -> HostArray | None:
        space, m = self._space, len(names)
        if self._centroids is None or m <= _FEWEST_ROWS / 2:
            return None
        pairs, allowed = condensed_start(m, m), _HOPELESS_WORK * space.n**2
        if _fits(space, m) and pairs * space.itemsize <= _USUAL_MATRIX:
            allowed = _MATRIX_WORK * pairs / (space.source.p + 4)

        centroids = self._centroids.astype(space.source.dtype, copy=False)
        search = NeighborSearch(space.with_rows(centroids), advance)
        exact = self._clusters, space.metric
        nearest, trial = np.empty(m, np.int64), np.arange(m) % (1 + m // _TRIAL) == 0
        for wanted, limit in (trial, allowed * trial.mean()), (~trial, 4 * allowed):
            for own, found, least, work in search.slices(
                linkages.nearest_clusters, wanted, names, np.empty(0), *exact, first_step=_TRIAL
            ):
                nearest[own], self._least[own], limit = found, least, limit - work[0]
                if limit < 0:
                    return None
        return nearest

    def merge(self, a: HostArray, b: HostArray, kept: HostArray) -> HostArray:
        sizes, into = np.diff(self._clusters.bounds), np.arange(len(kept))
        into[b], self._was_poor = a, len(a) < self.poor_share * len(kept)
        shares = sizes[b] / (sizes[a] + sizes[b])
        if self._method == "weighted" and self._weights is not None:
            shares, merging = np.full(len(a), 0.5), np.isin(self._owners, [a, b])
            self._weights[merging] = cached_linkages.halved(self._weights[merging])
        self._centroids = merged_centroids(self._centroids, a, b, shares, kept)[0]
        self._owners = (np.cumsum(kept) - 1)[into][self._owners]
        self._clusters = linkages.members(self._space.rows, self._owners, self._weights)
        return self._least[a]

    def finish(self, names: HostArray, advance: Callable[[int], object]) -> Merges:
        space, clusters, m = self._space, self._clusters, len(names)
        # Merges one at a time walk a matrix's columns, which is slower than to measure narrow rows.
        is_chain = self._was_poor and m > 2 * _FEWEST_ROWS and space.source.p <= _NARROW
        if _fits(space, m) and not is_chain:
            distances = linkages.condensed_linkages(clusters, space.metric, advance)
            matrix = Matrix(distances, np.diff(clusters.bounds), self._method)
            return rounds.agglomerate(matrix, names, advance)
        fewest = cached_linkages.RECENT + 2
        memory.require(8 * m * fewest, HOST, f"{self._method} linkage", "Allow more memory.")
        slots = max(fewest, min(_CACHED_ROWS, memory.budget(HOST) // (16 * m)))
        cached = cached_linkages.cached(clusters, space.metric, names, self._method, slots)
        pairs, heights = chain.follow(cached, m, 16 * space.n * space.pair_operations, advance)
        return names[pairs], heights


def _fits(space: Space, clusters: int) -> bool:
    return memory.fits(condensed_start(clusters, clusters) * space.itemsize, HOST)
