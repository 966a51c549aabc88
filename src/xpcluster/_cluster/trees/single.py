"""Single linkage is the minimum spanning tree, grown in Borůvka's rounds."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._core import memory
from ..._core.devices import HOST, HostArray, to_host
from ..._distance.neighbors import NeighborSearch, squared
from ..._distance.space import Space
from ..._kernels.sequential.boruvka import mark_stale, matrix_search, take_shortest_edges
from ..._kernels.sequential.merges import Merges
from .rounds import track_searches

# For so few rows, it is quicker to store the distances than to build a k-d tree.
_FEW = 700
# From a mask of rows and their components, it fills in those rows' neighbours and distances.
_Search: TypeAlias = Callable[[HostArray, HostArray, HostArray, HostArray], None]


def merges(space: Space) -> Merges:
    n, count = space.n, 0
    forest = component, neighbor, distance = np.arange(n), np.arange(n), np.zeros(n)
    edges, lengths = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    integers, reals, flags = np.empty(n, np.int64), np.empty(n), np.empty(n, bool)  # scratch
    are_few = n <= _FEW and memory.fits(n * n * space.itemsize, HOST)
    with track_searches("single", n) as advance:
        search = (_in_matrix if are_few else _in_tree)(space, advance)
        while count < n - 1:
            # Each component takes its shortest edge out. The largest need not look: all the
            # others do, which still halves their number.
            largest = mark_stale(*forest, integers, reals, flags)
            search(flags, component, neighbor, distance)
            count = take_shortest_edges(*forest, largest, integers, flags, edges, lengths, count)
    order = np.argsort(lengths, kind="stable")
    heights = np.sqrt(lengths[order]) if space.is_euclidean else lengths[order]
    return edges.take(order, axis=0), heights


def _in_tree(space: Space, advance: Callable[[int], object]) -> _Search:
    neighbors = NeighborSearch(space, advance)

    def search(
        wanted: HostArray, component: HostArray, neighbor: HostArray, distance: HostArray
    ) -> None:
        rows, found, least = neighbors.nearest(wanted, component)
        neighbor[rows], distance[rows] = found, least

    return search


def _in_matrix(space: Space, advance: Callable[[int], object]) -> _Search:
    distances = to_host(space.kernels.distances(space.rows, space.rows, squared(space).metric))
    advance(space.n)
    return matrix_search(distances)
