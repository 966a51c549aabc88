"""Linkages that need every distance: one condensed matrix, updated by Lance and Williams' rules.

Rows stay where they began and shrink in place: the distance from i to a later j is at
``offsets[i] + j``. A round walks each row once from left to right, which memory serves many times
faster than the columns that a neighbour chain must walk.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..._core import memory, threads
from ..._core.devices import HOST, HostArray
from ..._distance.space import Space
from ..._kernels.layout import condensed_start
from ..._kernels.sequential import chain
from ..._kernels.sequential.lance_williams import (
    AHEAD,
    RULE_OF,
    Remaining,
    Triangle,
    merge_rows,
    walk_rows,
)
from ..._kernels.sequential.merges import Merges
from ..._kernels.sequential.square import square

# Distances in one task: the least that repays a thread, and the most that keeps Ctrl-C prompt.
_SMALLEST_TASK, _LARGEST_TASK = 1e5, 5e7
# So few clusters are merged sooner on one core, with no return to Python.
_FEW = 700


class Matrix:
    """Clusters for `rounds`."""

    poor_rounds, poor_share = 2, 1 / 64

    @classmethod
    def of(cls, space: Space, method: str) -> "Matrix":
        if method == "ward":
            memory.require(
                condensed_start(space.n, space.n) * space.itemsize,
                HOST,
                f"Ward's linkage of {space.n:,} rows keeps every {space.name} distance, and so",
                "On complete Euclidean data it keeps none, nor need any other linkage.",
            )
            space.check_squares()
        return cls(space.condensed(HOST), np.ones(space.n), method)

    def __init__(self, distances: HostArray, sizes: HostArray, method: str) -> None:
        n, row = len(sizes), np.arange(len(sizes))
        offsets = row * (2 * n - row - 1) // 2 - row - 1
        self._now = Triangle(distances, offsets, sizes.astype(np.float64), RULE_OF[method])
        # Merges reach the columns only when each row is next walked.
        self._pending = self._now, row[:0], row[:0], np.empty(0), row

    def neighbors(self, names: HostArray, advance: Callable[[int], object]) -> HostArray | None:
        return None if _are_few(len(names)) else self._walk(names, advance)

    def _walk(self, names: HostArray, advance: Callable[[int], object]) -> HostArray:
        m, found = len(names), []

        def task(first: int, last: int) -> None:
            least, best = np.full(m, np.inf), np.arange(m)
            walk_rows(*self._pending, self._now.sizes, names, first, last, least, best)
            found.append((least, best))

        # Early rows are long, so equal shares of the triangle hold unequal numbers of them.
        tasks = _tasks(m * m / 2)
        bounds = sorted({int(m * (1 - (1 - t / tasks) ** 0.5)) for t in range(tasks + 1)})
        threads.run(task, pairwise(bounds))
        self._pending = self._now, names[:0], names[:0], np.empty(0), np.arange(m)
        advance(m)
        if len(found) == 1:
            return found[0][1]
        least, best = map(np.array, zip(*found, strict=True))
        keys = np.where(least == least.min(axis=0), names[best] ^ names, 2**62)
        return best[keys.argmin(axis=0), np.arange(m)]

    def merge(self, a: HostArray, b: HostArray, kept: HostArray) -> HostArray:
        old, rows = self._now, np.flatnonzero(kept)
        heights = old.distances[old.offsets[a] + b].astype(np.float64)
        joins = np.full(len(kept), len(kept))
        joins[b] = a
        count = min(len(a), _tasks(4 * len(a) * len(kept)))
        threads.run(merge_rows, [(old, a, b, heights, joins, t, count) for t in range(count)])
        sizes = old.sizes.copy()
        sizes[a] += sizes[b]
        offsets = old.offsets[rows] + rows - np.arange(len(rows))
        self._now = old._replace(offsets=offsets, sizes=sizes[rows])
        self._pending = old, a, b, heights, rows
        return heights

    def finish(self, names: HostArray, advance: Callable[[int], object]) -> Merges:
        if len(self._pending[1]):
            self._walk(names, advance)  # brings the columns up to date
        if _are_few(m := len(names)):
            whole = square(self._now, names)
            pairs, heights = chain.in_rounds(whole, np.full(m, -1), whole.doubtful)
            return names[pairs], heights
        alive = np.r_[np.arange(m), np.zeros(AHEAD, np.int64)]
        remaining = Remaining(self._now, names, alive, np.array([m]))
        pairs, heights = chain.follow(remaining, m, 20 * m, advance)
        return names[pairs], heights


def _are_few(clusters: int) -> bool:
    return clusters <= _FEW and memory.fits(12 * clusters**2, HOST)


def _tasks(distances: float) -> int:
    if distances < 2 * _SMALLEST_TASK:
        return 1
    return 1 + int(
        max(min(4 * threads.count(), distances / _SMALLEST_TASK), distances / _LARGEST_TASK)
    )
