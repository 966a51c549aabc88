"""The bookkeeping of a round of Borůvka's algorithm. A component is named by its lowest row."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import compiled
from ..cpu.simd import bits, lane_min, load, lowest_bit, where, width
from ..cpu.tiles import index_dtype
from .merges import flatten, unite


@compiled
def mark_stale(
    component: HostArray,
    neighbor: HostArray,
    distance: HostArray,
    sizes: HostArray,
    shortest: HostArray,
    stale: HostArray,
) -> int:
    """The rows that must search again. Returns the largest component, or -1 if all are single."""
    for i in range(len(component)):
        sizes[i], shortest[i] = 0, np.inf
    for i in range(len(component)):
        own = np.uint64(component[i])
        stale[i] = component[np.uint64(neighbor[i])] == component[i]
        sizes[own] += 1
        shortest[own] = min(shortest[own], np.inf if stale[i] else distance[i])
    largest, most = -1, 1
    for i in range(len(component)):
        if sizes[i] > most:
            largest, most = i, sizes[i]
    # A row's next neighbour can only be farther than the one that it has lost.
    for i in range(len(component)):
        stale[i] &= (component[i] != largest) & (distance[i] < shortest[np.uint64(component[i])])
    return largest


def matrix_search(distances: HostArray) -> Callable[..., None]:
    return partial(_search_matrix, distances, np.empty(len(distances), index_dtype(distances)))


@compiled
def _search_matrix(
    distances: HostArray,
    groups: HostArray,  # scratch, with as many lanes as the distances
    stale: HostArray,
    component: HostArray,
    neighbor: HostArray,
    distance: HostArray,
) -> None:
    """For each stale row, the first of the nearest rows in other components."""
    n, lanes = len(component), width(distances)
    for i in range(n):
        groups[i] = component[i]
    for i in range(n):
        if not stale[i]:
            continue
        row, least, first = distances[i], np.inf, -1
        for base in range(0, n - lanes + 1, lanes):
            found = where(load(groups, base) == groups[i], np.inf, load(row, base))
            if bits(found < least):
                least = np.float64(lane_min(found))
                first = base + lowest_bit(bits(found == least))
        neighbor[i], distance[i] = first, least
        for j in range(n - n % lanes, n):
            if groups[j] != groups[i] and row[j] < distance[i]:
                neighbor[i], distance[i] = j, row[j]


@compiled
def take_shortest_edges(
    component: HostArray,
    neighbor: HostArray,
    distance: HostArray,
    resting: int,
    offers: HostArray,
    taken: HostArray,
    edges: HostArray,
    lengths: HostArray,
    count: int,
) -> int:
    """Add to the `count` edges that of each component but one. Returns the new count."""
    for i in range(len(component)):
        offers[i], taken[i] = -1, False
    for i in range(len(component)):
        own = np.uint64(component[i])
        leaves = component[np.uint64(neighbor[i])] != component[i] and component[i] != resting
        if leaves and (offers[own] < 0 or distance[i] < distance[offers[own]]):
            offers[own] = i
    for i in range(len(component)):
        if offers[i] >= 0:
            taken[offers[i]] = True
    for i in range(len(component)):
        if taken[i] and unite(component, i, neighbor[i]):
            edges[count, 0], edges[count, 1], lengths[count] = i, neighbor[i], distance[i]
            count += 1
    flatten(component)
    return count
