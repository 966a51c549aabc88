"""Single linkage with no matrix: it is the minimum spanning tree, grown in Borůvka's rounds."""

import numpy as np

from ..._distance.neighbors import NeighborSearch
from ..._distance.space import Space
from ..._kernels.sequential.boruvka import mark_stale, take_shortest_edges
from ..._kernels.sequential.merges import Merges
from .rounds import track_searches


def merges(space: Space) -> Merges:
    n, count = space.n, 0
    forest = component, neighbor, distance = np.arange(n), np.arange(n), np.zeros(n)
    edges, lengths = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    integers, reals, flags = np.empty(n, np.int64), np.empty(n), np.empty(n, bool)  # scratch
    with track_searches("single", n) as advance:
        search = NeighborSearch(space, advance)
        while count < n - 1:
            # Each component takes its shortest edge out. The largest need not look: all the
            # others do, which still halves their number.
            largest = mark_stale(*forest, integers, reals, flags)
            rows, found, least = search.nearest(flags, component)
            neighbor[rows], distance[rows] = found, least
            count = take_shortest_edges(*forest, largest, integers, flags, edges, lengths, count)
    order = np.argsort(lengths, kind="stable")
    return edges.take(order, axis=0), np.sqrt(lengths[order]) if search.squared else lengths[order]
