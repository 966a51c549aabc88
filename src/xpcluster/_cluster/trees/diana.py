"""Divisive analysis: split the widest cluster, again and again."""

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._core.arguments import whole_number
from ..._core.devices import HOST, HostArray
from ..._core.progress import track
from ..._core.types import Distances, Table
from ..._distance.dissimilarity import check_space
from ..._distance.space import Space
from ..._kernels.sequential.splinter import splinter_groups
from .tree import Tree, build_tree, require_rows

# Outliers leave one by one. To measure all that remain each time would take cubic time, so a part
# that has so many rows, and such a share of its cluster, inherits what is known.
_LEAST_HEIR, _HEIRS_SHARE = 128, 7 / 8


class _Cluster(NamedTuple):
    """Tuples sort in the order of splitting: widest, then shallowest, then by lowest row."""

    minus_diameter: float
    depth: int
    lowest: int
    members: HostArray
    totals: HostArray  # each member's summed distance to the others
    measured: HostArray  # the same, when it was last measured and not found by subtraction
    farthest: HostArray  # a bound on each member's distance to any other


def diana(
    X: Table | Distances,
    *,
    metric: str | None = None,
    k: int | None = None,
    device: str | None = None,
) -> Tree:
    """Divisive hierarchical clustering, as R's `cluster::diana`, with no distance matrix.

    A split's height is the diameter of the cluster that it divides. Cuts follow the order of the
    splits, so every cluster of a cut is one that the method really formed.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    metric
        Any metric of `dist`; Euclidean by default.
    k
        Stop at so many clusters, which become the tree's leaves. Its cuts equal the whole tree's.
    device
        As in `kmeans`. A GPU measures the clusters, and the CPU splits them.

    Returns
    -------
    Tree
        Its `cut` gives the clusters.

    References
    ----------
    Kaufman, L. and Rousseeuw, P. J. (1990). Finding Groups in Data. Wiley.

    Examples
    --------
    >>> import xpcluster as xc
    >>> round(xc.diana(xc.datasets.seven_points()).coefficient, 7)
    0.7361783
    """
    space = check_space(X, metric)
    require_rows(space)
    if k is not None and (k := whole_number(k, "k", least=2)) > space.n:
        raise ValueError(f"k = {k} is too many clusters for {space.n} rows")
    # The splinter groups, which take twice as long again, are grown on the host.
    with space.on(device, space.n**2) as space:
        return divide(space, space.n if k is None else k)


def divide(space: Space, k: int) -> Tree:
    on_host, whole = space.at(HOST), k == space.n
    waiting = _measured(space, [np.arange(space.n)], [0])
    splits: list[tuple[float, ...]] = []  # a cluster's sort key, then its second part's lowest row
    with track("diana", k - 1, "splits") as advance:
        while len(splits) < k - 1:
            # In a whole tree every cluster is split sooner or later, so all can go at once.
            batch = [heapq.heappop(waiting) for _ in range(len(waiting) if whole else 1)]
            parts, depths = [], []
            for cluster, (first, to_first) in zip(batch, _split(on_host, batch), strict=True):
                splits.append((*cluster[:3], int(cluster.members[first.argmin()])))
                for side, totals in (first, to_first), (~first, cluster.totals - to_first):
                    if len(rows := cluster.members[side]) < 2:
                        continue
                    if heir := _inherited(on_host, cluster, side, totals[side]):
                        heapq.heappush(waiting, heir)
                    else:
                        parts.append(rows)
                        depths.append(cluster.depth + 1)
            for cluster in _measured(space, parts, depths):
                heapq.heappush(waiting, cluster)
            advance(len(batch))

    merges = np.array(sorted(splits, reverse=True))
    pairs, heights = merges[:, 2:].astype(np.int64), 0.0 - merges[:, 0]
    if whole:
        return build_tree(space, "diana", pairs, heights)
    lowest = np.arange(space.n)
    for cluster in waiting:
        lowest[cluster.members] = cluster.lowest
    leaves = np.unique(lowest, return_inverse=True)[1]
    floor = -waiting[0].minus_diameter
    return build_tree(space, "diana", leaves[pairs], heights, leaves=leaves, floor=floor)


def _measured(space: Space, groups: list[HostArray], depths: list[int]) -> list[_Cluster]:
    if not groups:
        return []
    bounds = np.cumsum([0, *map(len, groups)])
    totals, _, farthest = space.within_cluster_stats(np.concatenate(groups), bounds)
    diameters = np.maximum.reduceat(farthest, bounds[:-1]).tolist()
    spans = (slice(*span) for span in pairwise(bounds.tolist()))
    return [
        _Cluster(-diameter, depth, int(group[0]), group, totals[own], totals[own], farthest[own])
        for diameter, depth, group, own in zip(diameters, depths, groups, spans, strict=True)
    ]


def _inherited(
    space: Space, parent: _Cluster, side: HostArray, totals: HostArray
) -> _Cluster | None:
    """A part of a cluster, without measuring all its pairs. None if that is the better way."""
    diameter = 0.0
    if parent.minus_diameter and len(totals) < max(_LEAST_HEIR, _HEIRS_SHARE * len(side)):
        return None
    rows, measured, farthest = parent.members[side], parent.measured[side], parent.farthest[side]
    if (2 * totals < measured).any():  # subtraction has cost a binary digit
        return None
    points, count = space.take(rows), 4
    while len(doubtful := np.flatnonzero(farthest > diameter)):
        some = doubtful[np.argsort(-farthest[doubtful])[:count]]
        for first, last in space.slices(len(some), len(rows), len(rows) * space.itemsize):
            own = some[first:last]
            farthest[own] = space.kernels.distances(points[own], points, space.metric).max(axis=1)
        diameter, count = max(diameter, float(farthest[some].max())), 4 * count
    return _Cluster(-diameter, parent.depth + 1, int(rows[0]), rows, totals, measured, farthest)


def _split(space: Space, batch: list[_Cluster]) -> Iterator[tuple[HostArray, HostArray]]:
    """Which members of each cluster stay with its lowest row, and the summed distances to those."""
    bounds = np.cumsum([0, *(len(cluster.members) for cluster in batch)])
    rows = space.take(np.concatenate([cluster.members for cluster in batch]))
    totals = np.concatenate([cluster.totals for cluster in batch])
    gone, away = splinter_groups(rows, space.metric, space.pair_operations, bounds, totals)
    for cluster, (begin, end) in zip(batch, pairwise(bounds.tolist()), strict=True):
        if cluster.minus_diameter == 0:  # any split of duplicates is as good; halves are shallow
            yield np.arange(end - begin) < (end - begin) // 2, cluster.totals
        elif gone[begin]:
            yield gone[begin:end], away[begin:end]
        else:
            yield ~gone[begin:end], cluster.totals - away[begin:end]
