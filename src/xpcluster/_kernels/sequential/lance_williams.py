"""Lance and Williams' updates of a condensed matrix, in rounds or along a neighbour chain."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import compiled, inlined
from ..cpu.simd import prefetch

_RULES = _COMPLETE, _AVERAGE, WEIGHTED, _WARD = range(4)
RULE_OF = dict(zip(("complete", "average", "weighted", "ward"), _RULES, strict=True))
# A column of the matrix is a cache miss at every step, so its entries are fetched this far ahead.
AHEAD = 24


class Triangle(NamedTuple):
    distances: HostArray
    offsets: HostArray
    sizes: HostArray
    rule: int


@inlined
def joined(
    matrix: Triangle, a: int, b: int, between: float, to_a: float, to_b: float, size: float
) -> float:
    """The distance from a cluster of `size` to the union of a and b."""
    size_a, size_b = matrix.sizes[a], matrix.sizes[b]
    to_a, to_b = np.float64(to_a), np.float64(to_b)
    if matrix.rule == _COMPLETE:
        return to_a if to_a > to_b else to_b
    if matrix.rule == _WARD:
        total = (size_a + size) * to_a * to_a + (size_b + size) * to_b * to_b
        return np.sqrt((total - size * between * between) / (size_a + size_b + size))
    share_b = 0.5 if matrix.rule == WEIGHTED else size_b / (size_a + size_b)
    return to_a + (to_b - to_a) * share_b  # equal distances stay exactly equal


@compiled
def merge_rows(
    matrix: Triangle,
    kept: HostArray,
    gone: HostArray,
    heights: HostArray,
    joins: HostArray,
    first: int,
    step: int,
) -> None:
    """Fold row b into row a, for each pair. `joins` names the a of each b."""
    distances, offsets = matrix.distances, matrix.offsets
    for pair in range(first, len(kept), step):
        a, b = kept[pair], gone[pair]
        for c in range(a + 1, len(offsets)):
            if c + AHEAD < b:
                prefetch(distances, offsets[c + AHEAD] + b)
            # A column that joins an earlier row is that row's to read, and no concern of this one.
            if joins[c] > a:
                to_b = distances[offsets[c] + b if c < b else offsets[b] + c]
                at = offsets[a] + c
                distances[at] = joined(
                    matrix, a, b, heights[pair], distances[at], to_b, matrix.sizes[c]
                )


@compiled
def walk_rows(
    old: Triangle,
    kept: HostArray,
    gone: HostArray,
    heights: HostArray,
    rows: HostArray,
    sizes: HostArray,
    names: HostArray,
    first: int,
    last: int,
    least: HostArray,
    best: HostArray,
) -> None:
    """Fold column b into column a, close up the row, and note the nearest along rows and columns.
    `rows` holds the old position of each cluster that remains."""
    distances = old.distances
    for i in range(first, last):
        row = rows[i]
        start, shift = old.offsets[row], old.offsets[row] + row - i
        for pair in range(len(kept) - 1, -1, -1):
            a, b = kept[pair], gone[pair]
            if a <= row:
                break
            to_a, to_b = distances[start + a], distances[start + b]
            distances[start + a] = joined(old, a, b, heights[pair], to_a, to_b, sizes[i])
        own_least, own_best = least[i], best[i]
        # Unsigned, so that Numba leaves out its test for negative indices.
        for j in range(np.uint64(i + 1), np.uint64(len(rows))):
            distance = distances[np.uint64(shift + np.int64(j))] = distances[
                np.uint64(start + rows[j])
            ]
            if distance <= own_least and (
                distance < own_least or names[i] ^ names[j] < names[i] ^ names[own_best]
            ):
                own_least, own_best = distance, np.int64(j)
            if distance <= least[j] and (
                distance < least[j] or names[j] ^ names[i] < names[j] ^ names[best[j]]
            ):
                least[j], best[j] = distance, i
        least[i], best[i] = own_least, own_best


class Remaining(NamedTuple):
    """Clusters for `chain`."""

    matrix: Triangle
    names: HostArray
    alive: HostArray  # in order
    remaining: HostArray  # how many, in an array so that it can change

    def nearest(self, a: int) -> int:
        distances, offsets, name = self.matrix.distances, self.matrix.offsets, self.names[a]
        best, least = a, math.inf
        for slot in range(self.remaining[0]):
            c = self.alive[slot]
            if c < a:
                prefetch(distances, offsets[self.alive[slot + AHEAD]] + a)
            elif c == a:
                continue
            distance = float(distances[_position(offsets, a, c)])
            if distance <= least and (
                distance < least or name ^ self.names[c] < name ^ self.names[best]
            ):
                best, least = c, distance
        return best

    def merge(self, a: int, b: int) -> float:
        matrix, distances, offsets = self.matrix, self.matrix.distances, self.matrix.offsets
        between, kept = np.float64(distances[offsets[a] + b]), 0
        for slot in range(self.remaining[0]):
            c = self.alive[slot]
            if c < b:
                ahead = offsets[self.alive[slot + AHEAD]]
                prefetch(distances, ahead + b)
                if c < a:
                    prefetch(distances, ahead + a)
            elif c == b:
                continue
            self.alive[kept] = c
            kept += 1
            if c != a:
                at, to_b = _position(offsets, a, c), distances[_position(offsets, b, c)]
                distances[at] = joined(matrix, a, b, between, distances[at], to_b, matrix.sizes[c])
        self.remaining[0] = kept
        matrix.sizes[a] += matrix.sizes[b]
        return between


@inlined
def _position(offsets: HostArray, a: int, c: int) -> int:
    return offsets[c] + a if c < a else offsets[a] + c
