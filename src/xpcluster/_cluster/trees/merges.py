"""From pairs of rows, in the order in which their clusters join, to SciPy's linkage matrix."""

import numpy as np

from ..._core.devices import HostArray
from ..._kernels.sequential.merges import label_merges, place_leaves


def linkage_matrix(pairs: HostArray, heights: HostArray) -> HostArray:
    """`pairs` holds any one leaf of each of the two clusters. As in R, the cluster with the lowest
    leaf goes on the left."""
    n = len(pairs) + 1
    linkage = np.empty((n - 1, 4))
    linkage[:, 2] = heights
    pairs = np.ascontiguousarray(pairs, np.int64)
    label_merges(pairs, np.arange(n), np.arange(n), np.ones(n, np.int64), linkage)
    return linkage


def layout(linkage: HostArray) -> tuple[HostArray, HostArray]:
    """The leaves from left to right, and the merge that closes each boundary between two."""
    n = len(linkage) + 1
    starts, boundaries = np.zeros(2 * n - 1, np.int64), np.empty(n - 1, np.int64)
    place_leaves(linkage, starts, boundaries)
    order = np.empty(n, np.int64)
    order[starts[:n]] = np.arange(n)
    return order, boundaries
