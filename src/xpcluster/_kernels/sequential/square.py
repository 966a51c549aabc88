"""A few clusters with a square matrix, in which a search is a scan of one row."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import compiled, inlined
from ..cpu.simd import bits, filled, lane_min, load, lowest_bit, minimum, width
from ..cpu.tiles import lane_count
from .lance_williams import Triangle, joined


class Square(NamedTuple):
    """Clusters for `in_rounds`. Distances are infinite on the diagonal, and to what is gone."""

    matrix: Triangle  # with whole rows, and a size of 0 for what is gone
    names: HostArray
    doubtful: HostArray  # whose neighbour may have changed, though it has not merged

    def nearest(self, a: int) -> int:
        return nearest_in(self.matrix.distances[a], self.names, a)

    def merge(self, a: int, b: int) -> float:
        matrix, distances = self.matrix, self.matrix.distances
        to_a, to_b, between = distances[a], distances[b], np.float64(distances[a, b])
        sizes, to_a[b] = matrix.sizes, math.inf
        for c in range(np.uint64(len(sizes))):
            if to_a[c] < math.inf:
                before = min(to_a[c], to_b[c])
                to_a[c] = joined(matrix, a, b, between, to_a[c], to_b[c], sizes[c])
                distances[c, np.uint64(a)], distances[c, np.uint64(b)] = to_a[c], math.inf
                self.doubtful[c] |= to_a[c] <= before  # under its new name it may win a tie
        sizes[a], sizes[b] = sizes[a] + sizes[b], 0
        return between


def square(triangle: Triangle, names: HostArray) -> Square:
    m = len(names)
    lanes = lane_count(triangle.distances)
    # An odd number of cache lines to a row spreads a column over the whole cache.
    distances = np.empty(
        (m, m + -m % lanes + 64 // triangle.distances.itemsize), triangle.distances.dtype
    )
    _unfold(triangle, distances)
    return Square(triangle._replace(distances=distances), names, np.zeros(m, bool))


@inlined
def nearest_in(row: HostArray, names: HostArray, a: int) -> int:
    """In the whole vectors of a row. Ties go to the least XOR of the names."""
    least = filled(row, math.inf)
    for base in range(0, len(row) - width(row) + 1, width(row)):
        least = minimum(load(row, base), least)
    best, distance = a, lane_min(least)
    for base in range(0, len(row) - width(row) + 1, width(row)):
        equals = bits(load(row, base) == distance)
        while equals:
            c = base + lowest_bit(equals)
            equals &= equals - 1
            if best == a or names[a] ^ names[c] < names[a] ^ names[best]:
                best = c
    return best


@compiled
def _unfold(triangle: Triangle, out: HostArray) -> None:
    for i in range(len(out)):
        for j in range(np.uint64(i)):
            out[i, j] = out[j, i]
        for j in range(np.uint64(i + 1), np.uint64(len(out))):
            out[i, j] = triangle.distances[np.uint64(triangle.offsets[i] + np.int64(j))]
        for spare in range(len(out), out.shape[1]):
            out[i, spare] = math.inf
        out[i, i] = math.inf
