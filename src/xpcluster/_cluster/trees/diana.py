"""Divisive analysis: split the widest cluster, again and again."""

import heapq
from collections.abc import Callable, Iterator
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
from .rounds import faster_tree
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
        return _divide(space, space.n if k is None else k)


def _divide(space: Space, k: int) -> Tree:
    on_host, whole = space.at(HOST), k == space.n
    splits: list[tuple[float, ...]] = []  # a cluster's sort key, then its second part's lowest row
    # To split a cluster costs about twice as much as to measure it.
    with track("diana", 3 * space.n**2, "pairs", forecast=True, faster=faster_tree()) as advance:
        waiting = _measured(space, [np.arange(space.n)], [0], advance)
        while len(splits) < k - 1:
            # In a whole tree every cluster is split sooner or later, so all can go at once.
            batch = [heapq.heappop(waiting) for _ in range(len(waiting) if whole else 1)]
            parts, depths = [], []
            for cluster, first in zip(batch, _split(on_host, batch), strict=True):
                splits.append((*cluster[:3], int(cluster.members[first.argmin()])))
                for side in first, ~first:
                    if len(rows := cluster.members[side]) < 2:
                        continue
                    if heir := _inherited(on_host, cluster, side):
                        heapq.heappush(waiting, heir)
                    else:
                        parts.append(rows)
                        depths.append(cluster.depth + 1)
            for cluster in _measured(space, parts, depths, advance):
                heapq.heappush(waiting, cluster)
            advance(2 * sum(len(cluster.members) ** 2 for cluster in batch))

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


def _measured(
    space: Space, groups: list[HostArray], depths: list[int], advance: Callable[[int], object]
) -> list[_Cluster]:
    if not groups:
        return []
    bounds = np.cumsum([0, *map(len, groups)])
    totals, _, farthest = space.within_cluster_stats(np.concatenate(groups), bounds, advance)
    diameters = np.maximum.reduceat(farthest, bounds[:-1]).tolist()
    spans = (slice(*span) for span in pairwise(bounds.tolist()))
    return [
        _Cluster(-diameter, depth, int(group[0]), group, totals[own], totals[own], farthest[own])
        for diameter, depth, group, own in zip(diameters, depths, groups, spans, strict=True)
    ]


def _inherited(space: Space, parent: _Cluster, side: HostArray) -> _Cluster | None:
    """A part of a cluster, without measuring all its pairs. None if that is the better way."""
    rows, depth = parent.members[side], parent.depth + 1
    if not parent.minus_diameter:  # duplicates, of which all that is known is 0
        zeros = parent.farthest[: len(rows)]
        return _Cluster(-0.0, depth, int(rows[0]), rows, zeros, zeros, zeros)
    if len(rows) < max(_LEAST_HEIR, _HEIRS_SHARE * len(side)):
        return None
    points, totals, measured = space.take(rows), parent.totals[side], parent.measured[side]

    def distances(others: HostArray) -> Iterator[tuple[slice, HostArray]]:
        for first, last in space.slices(len(others), len(rows), len(rows) * space.itemsize):
            queries = space.take(others[first:last])
            yield slice(first, last), space.kernels.distances(queries, points, space.metric)

    for _, block in distances(parent.members[~side]):
        totals -= block.sum(axis=0, dtype=np.float64)
    if (2 * totals < measured).any():  # subtraction has cost a binary digit
        return None
    farthest, diameter, count = parent.farthest[side], 0.0, 4
    while len(doubtful := np.flatnonzero(farthest > diameter)):
        some = doubtful[np.argsort(-farthest[doubtful])[:count]]
        for span, block in distances(rows[some]):
            # Another device's rounding must not make a part wider than its cluster.
            farthest[some[span]] = np.minimum(block.max(axis=1), farthest[some[span]])
        diameter, count = max(diameter, float(farthest[some].max())), 4 * count
    return _Cluster(-diameter, depth, int(rows[0]), rows, totals, measured, farthest)


def _split(space: Space, batch: list[_Cluster]) -> Iterator[HostArray]:
    """Which members of each cluster stay with its lowest row."""
    bounds = np.cumsum([0, *(len(cluster.members) for cluster in batch)])
    members = np.concatenate([cluster.members for cluster in batch])
    totals = np.concatenate([cluster.totals for cluster in batch])
    gone = splinter_groups(space.rows, members, space.metric, space.pair_operations, bounds, totals)
    for cluster, (begin, end) in zip(batch, pairwise(bounds.tolist()), strict=True):
        if cluster.minus_diameter == 0:  # any split of duplicates is as good; halves are shallow
            yield np.arange(end - begin) < (end - begin) // 2
        else:
            yield gone[begin:end] == gone[begin]
