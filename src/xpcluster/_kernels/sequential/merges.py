"""Walks over a tree's merges: union-find, leaf order and cophenetic distances."""

from typing import TypeAlias

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import compiled, inlined

# For each merge, any one leaf of each of its two clusters, (merges, 2); and its height.
Merges: TypeAlias = tuple[HostArray, HostArray]


@inlined
def _root(parent: HostArray, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@inlined
def unite(parent: HostArray, i: int, j: int) -> bool:
    """Join two sets under the lower root. Returns whether they were two."""
    a, b = _root(parent, i), _root(parent, j)
    parent[max(a, b)] = min(a, b)
    return a != b


@inlined
def flatten(parent: HostArray) -> None:
    for i in range(len(parent)):
        parent[i] = parent[parent[i]]


@compiled
def union_pairs(parent: HostArray, first: HostArray, second: HostArray) -> None:
    """Leaves every entry of `parent` at its set's lowest member."""
    for step in range(len(first)):
        unite(parent, first[step], second[step])
    flatten(parent)


def linkage_matrix(pairs: HostArray, heights: HostArray) -> HostArray:
    """SciPy's, from `Merges` in order. As in R, the cluster with the lowest leaf is on the left."""
    n = len(pairs) + 1
    linkage = np.empty((n - 1, 4))
    linkage[:, 2] = heights
    pairs = np.ascontiguousarray(pairs, np.int64)
    _label_merges(pairs, np.arange(n), np.arange(n), np.ones(n, np.int64), linkage)
    return linkage


@compiled
def _label_merges(
    pairs: HostArray, parent: HostArray, node: HostArray, size: HostArray, linkage: HostArray
) -> None:
    for step in range(len(pairs)):
        a, b = _root(parent, pairs[step, 0]), _root(parent, pairs[step, 1])
        a, b = min(a, b), max(a, b)
        parent[b] = a
        size[a] += size[b]
        linkage[step, 0], linkage[step, 1], linkage[step, 3] = node[a], node[b], size[a]
        node[a] = len(parent) + step


def leaf_order(linkage: HostArray) -> tuple[HostArray, HostArray]:
    """The leaves from left to right, and the merge that closes each boundary between two."""
    n = len(linkage) + 1
    starts, boundaries = np.zeros(2 * n - 1, np.int64), np.empty(n - 1, np.int64)
    _place_leaves(linkage, starts, boundaries)
    order = np.empty(n, np.int64)
    order[starts[:n]] = np.arange(n)
    return order, boundaries


@compiled
def _place_leaves(linkage: HostArray, starts: HostArray, boundaries: HostArray) -> None:
    n = len(linkage) + 1
    for step in range(n - 2, -1, -1):
        left, right = np.int64(linkage[step, 0]), np.int64(linkage[step, 1])
        starts[left] = starts[n + step]
        starts[right] = starts[left] + (1 if left < n else np.int64(linkage[left - n, 3]))
        boundaries[starts[right] - 1] = step


@compiled
def lift_parents(pairs: HostArray, heights: HostArray, level: HostArray) -> None:
    """Rounding can leave a merge a hair below one that it contains."""
    for step in range(len(pairs)):
        a, b = pairs[step, 0], pairs[step, 1]
        heights[step] = level[a] = max(heights[step], level[a], level[b])


@compiled
def add_cophenetic_moments(
    distances: HostArray,
    boundary_heights: HostArray,
    first: int,
    last: int,
    distance_pivot: float,
    height_pivot: float,
    sums: HostArray,
) -> None:
    at = 0
    for row in range(first, last):
        height = d_sum = h_sum = dd = hh = dh = 0.0
        for boundary in range(row, len(boundary_heights)):
            height = boundary_heights[boundary] if boundary_heights[boundary] > height else height
            d, h = distances[at] - distance_pivot, height - height_pivot
            d_sum, h_sum, dd, hh, dh = d_sum + d, h_sum + h, dd + d * d, hh + h * h, dh + d * h
            at += 1
        for i, total in enumerate((d_sum, h_sum, dd, hh, dh)):
            sums[i] += total
