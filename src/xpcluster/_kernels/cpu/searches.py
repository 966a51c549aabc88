"""Searches of a k-d tree: for the nearest row, enough rows within a radius, and the k-th."""

from typing import NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..kd_tree import KDTree, Marks
from ..metric import Metric
from .jit import inlined
from .simd import Vector, bit_count, bits, lane_min, load, lowest_bit, store, where
from .tiles import vectors
from .traversal import traverse

# Covers the rounding of Ward's factor.
_SLACK = 1 + 1e-5
NO_KEY = 2**62


def neighbors(
    tree: KDTree, metric: Metric, queries: HostArray, marks: Marks, radius: float
) -> tuple[HostArray, HostArray]:
    m = len(queries)
    search = _Nearest(np.full(m, -1), np.full(m, radius, tree.rows.dtype), np.full(m, NO_KEY))
    traverse(tree, metric, queries, marks, lambda: search)
    return search.positions, search.least


def within(
    tree: KDTree, metric: Metric, queries: HostArray, marks: Marks, radius: float, enough: int
) -> tuple[HostArray, HostArray]:
    search = _Within(np.full(len(queries), -1), np.zeros(len(queries), np.int64), radius, enough)
    traverse(tree, metric, queries, marks, lambda: search)
    return search.positions, np.minimum(search.counts, enough)


def kth_distances(
    tree: KDTree, metric: Metric, queries: HostArray, marks: Marks, k: int
) -> HostArray:
    heaps = np.full((len(queries), k), np.inf, tree.rows.dtype)
    traverse(tree, metric, queries, marks, lambda: _Kth(heaps, vectors(1, heaps.dtype)))
    return heaps[:, 0].copy()


@inlined
def of_others(marks: Marks, row: int, first: int, values: Vector) -> Vector:
    """Infinite in the query's own group, and in the padding."""
    return where((load(marks.groups, first) ^ marks.groups[row]) > 0, values, np.inf)


@inlined
def ward_factor(size: float, others: Vector) -> Vector:
    """Times the squared distance of two centroids, it is the rise in the sum of squares."""
    return size * others / (size + others)


@inlined
def least_xor(marks: Marks, name: int, node: int) -> int:
    """A bound for any name in the node, from the leading bits that they all share."""
    low, high, shift = marks.nodes[node, 1], marks.nodes[node, 2], 0
    while low >> shift != high >> shift:
        shift += 1
    return (low ^ name) >> shift << shift


class _Nearest(NamedTuple):
    positions: HostArray
    least: HostArray
    keys: HostArray  # of those positions, for the tie rule

    def reach(self, marks: Marks, i: int, row: int) -> tuple[float, float]:
        if not len(marks.sizes):
            return 0.0, np.float64(self.least[i])
        slope = self.least[i] * _SLACK  # Ward's factor is 1 / (1 / a + 1 / b)
        return slope, slope / marks.sizes[row]

    def visit(self, marks: Marks, i: int, row: int, first: int, found: Vector) -> None:
        name = marks.names[row] * marks.xor
        if len(marks.sizes):
            found = found * ward_factor(marks.sizes[row], load(marks.sizes, first))
        found = of_others(marks, row, first, found)
        least = lane_min(found)
        if least <= self.least[i] and least < np.inf:
            best_key = self.keys[i] if least == self.least[i] else NO_KEY
            equals = bits(found == least)
            while equals:
                other = first + lowest_bit(equals)
                equals &= equals - 1
                if marks.names[other] ^ name < best_key:
                    best_key, self.positions[i] = marks.names[other] ^ name, other
            self.least[i], self.keys[i] = least, best_key

    def loses_ties(self, marks: Marks, i: int, row: int, node: int) -> bool:
        if marks.xor:
            return least_xor(marks, marks.names[row], node) >= self.keys[i]
        return marks.nodes[node, 1] >= self.keys[i]


class _Within(NamedTuple):
    positions: HostArray
    counts: HostArray
    radius: float
    enough: int

    def reach(self, marks: Marks, i: int, row: int) -> tuple[float, float]:
        return 0.0, self.radius if self.counts[i] < self.enough else -1.0

    def visit(self, marks: Marks, i: int, row: int, first: int, found: Vector) -> None:
        inside = bits(of_others(marks, row, first, found) <= self.radius)
        if inside:
            self.counts[i] += bit_count(inside)
            self.positions[i] = first + lowest_bit(inside)

    def loses_ties(self, marks: Marks, i: int, row: int, node: int) -> bool:
        return False


class _Kth(NamedTuple):
    heaps: HostArray  # each query's k least distances so far, with the greatest first
    spare: HostArray

    def reach(self, marks: Marks, i: int, row: int) -> tuple[float, float]:
        return 0.0, np.float64(self.heaps[i, 0])

    def visit(self, marks: Marks, i: int, row: int, first: int, found: Vector) -> None:
        heap, found = self.heaps[i], of_others(marks, row, first, found)
        store(self.spare, 0, found)
        nearer = bits(found < heap[0])
        while nearer:
            distance, at = self.spare[0, lowest_bit(nearer)], 0
            nearer &= nearer - 1
            if distance < heap[0]:
                while 2 * at + 1 < len(heap):
                    child = 2 * at + 1
                    child += child + 1 < len(heap) and heap[child + 1] > heap[child]
                    if heap[child] <= distance:
                        break
                    heap[at], at = heap[child], child
                heap[at] = distance

    def loses_ties(self, marks: Marks, i: int, row: int, node: int) -> bool:
        return True
