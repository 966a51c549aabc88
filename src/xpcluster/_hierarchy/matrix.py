"""Linkages that need every distance: one condensed matrix, updated by Lance and Williams' rules."""

import math
from typing import NamedTuple

import numpy as np

from .._backend import memory
from .._backend.places import HOST, HostArray
from .._backend.progress import track
from .._distance.space import Space
from .._kernels.cpu.jit import inlined
from .._kernels.cpu.lanes import prefetch
from .._kernels.layout import condensed_start
from . import chain

_RULES = _COMPLETE, _AVERAGE, _WEIGHTED, _WARD = range(4)
_RULE_OF = dict(zip(("complete", "average", "weighted", "ward"), _RULES, strict=True))
# A column of the matrix is a cache miss at every step, so its entries are fetched this far ahead.
_AHEAD = 24


def merges(space: Space, method: str) -> tuple[HostArray, HostArray]:
    n = space.n
    memory.require(
        condensed_start(n, n) * space.itemsize,
        HOST,
        f"{method.capitalize()} linkage of {n:,} rows keeps every distance, and so",
        "These keep none: ward on complete Euclidean data, single, diana, and kmeans."
        + " With float32 data it needs half." * (space.itemsize == 8),
    )
    row = np.arange(n)
    clusters = _Matrix(
        distances=space.condensed(HOST),
        offsets=row * (2 * n - row - 1) // 2 - row - 1,
        alive=np.r_[row, np.zeros(_AHEAD, np.int64)],
        remaining=np.array([n]),
        sizes=np.ones(n),
        rule=_RULE_OF[method],
    )
    with track(f"{method} linkage", n - 1, "merges") as advance:
        return chain.in_merge_order(*chain.follow(clusters, n, 20 * n, advance))


class _Matrix(NamedTuple):
    distances: HostArray
    offsets: HostArray  # the distance between i and a later j is at offsets[i] + j
    alive: HostArray  # the remaining clusters, in order
    remaining: HostArray  # how many, in an array so that it can change
    sizes: HostArray
    rule: int

    def nearest(self, a: int) -> tuple[int, float]:
        best, least = a, math.inf
        for slot in range(self.remaining[0]):
            c = self.alive[slot]
            if c < a:
                prefetch(self.distances, self.offsets[self.alive[slot + _AHEAD]] + a)
            elif c == a:
                continue
            distance = float(self.distances[_position(self, a, c)])
            if distance <= least and (distance < least or a ^ c < a ^ best):
                best, least = c, distance
        return best, least

    def merge(self, a: int, b: int) -> None:
        between = np.float64(self.distances[self.offsets[a] + b])
        size_a, size_b = self.sizes[a], self.sizes[b]
        share_b = 0.5 if self.rule == _WEIGHTED else size_b / (size_a + size_b)
        kept = 0
        for slot in range(self.remaining[0]):
            c = self.alive[slot]
            if c < b:
                ahead = self.offsets[self.alive[slot + _AHEAD]]
                prefetch(self.distances, ahead + b)
                if c < a:
                    prefetch(self.distances, ahead + a)
            elif c == b:
                continue
            self.alive[kept] = c
            kept += 1
            if c == a:
                continue
            to_a = np.float64(self.distances[_position(self, a, c)])
            to_b = np.float64(self.distances[_position(self, b, c)])
            if self.rule == _COMPLETE:
                merged = to_a if to_a > to_b else to_b
            elif self.rule == _WARD:
                size = self.sizes[c]
                total = (size_a + size) * to_a * to_a + (size_b + size) * to_b * to_b
                merged = np.sqrt((total - size * between * between) / (size_a + size_b + size))
            else:
                merged = to_a + (to_b - to_a) * share_b  # equal distances stay exactly equal
            self.distances[_position(self, a, c)] = merged
        self.remaining[0] = kept
        self.sizes[a] += size_b


@inlined
def _position(matrix: _Matrix, a: int, c: int) -> int:
    return matrix.offsets[c] + a if c < a else matrix.offsets[a] + c
