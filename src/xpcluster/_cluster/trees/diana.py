"""Divisive analysis: split the widest cluster, again and again."""

import heapq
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


class _Cluster(NamedTuple):
    """Tuples sort in the order of splitting: widest, then shallowest, then by lowest row."""

    minus_diameter: float
    depth: int
    lowest: int
    members: HostArray
    totals: HostArray  # each member's summed distance to the others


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
            for cluster, halves in zip(batch, _split(on_host, batch), strict=True):
                splits.append((*cluster[:3], int(halves[1][0])))
                for rows in (half for half in halves if len(half) > 1):
                    if cluster.minus_diameter == 0:  # duplicates need no measuring
                        zeros = cluster.totals[: len(rows)]
                        heapq.heappush(
                            waiting, _Cluster(0.0, cluster.depth + 1, int(rows[0]), rows, zeros)
                        )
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
    return [
        _Cluster(-diameters[g], depths[g], int(group[0]), group, totals[bounds[g] : bounds[g + 1]])
        for g, group in enumerate(groups)
    ]


def _split(space: Space, batch: list[_Cluster]) -> list[tuple[HostArray, HostArray]]:
    """The two parts of each cluster, the one with its lowest row first."""
    bounds = np.cumsum([0, *(len(cluster.members) for cluster in batch)])
    members = np.concatenate([cluster.members for cluster in batch])
    totals = np.concatenate([cluster.totals for cluster in batch])
    gone = splinter_groups(space.rows[members], space.metric, space.pair_operations, bounds, totals)
    parts = []
    for g, cluster in enumerate(batch):
        rows = cluster.members
        if (
            cluster.minus_diameter == 0
        ):  # any split of duplicates is as good; halves keep it shallow
            parts.append((rows[: len(rows) // 2], rows[len(rows) // 2 :]))
        else:
            first = gone[bounds[g] : bounds[g + 1]] == gone[bounds[g]]
            parts.append((rows[first], rows[~first]))
    return parts
