"""Neighbours by measuring pairs, for any metric on any device."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._core import memory
from ..._core.devices import HostArray, all_to_host
from ..._distance.space import Space
from ..._kernels.metric import SQEUCLIDEAN

# Queries that have their answer drop out after each batch of points. Batches double up to a size
# that the device's cache holds.
_FIRST_BATCH = 256
_BATCHES_IN_A_BLOCK = 32


class ScanSearch:
    def __init__(
        self, space: Space, eps: float, min_samples: int, advance: Callable[[int], object]
    ) -> None:
        self._space, self._min_samples, self._advance = space, min_samples, advance
        real = space.source.dtype.type
        self._metric, self._radius = space.metric, real(min(eps, float(np.finfo(real).max)))
        if space.is_euclidean:
            self._metric, self._radius = SQEUCLIDEAN, _largest_square(self._radius)
        self._lonely = np.zeros(space.n, bool)

    def core(self) -> HostArray:
        rows = np.arange(self._space.n)
        counts = self._scan(rows, rows.astype(np.int32), self._min_samples - 1)[0]
        self._lonely = counts == 0
        return counts >= self._min_samples - 1

    def links(self, rows: HostArray, groups: HostArray) -> Iterator[tuple[HostArray, HostArray]]:
        found = self._scan(rows, groups, 1)[1]
        yield rows[found >= 0], found[found >= 0]

    def nearest(self, rows: HostArray, cores: HostArray) -> HostArray:
        space, found = self._space, np.full(len(rows), -1)
        points, asking = space.take(cores), np.flatnonzero(~self._lonely[rows])
        for first, last in space.slices(len(asking), len(cores)):
            queries = space.take(rows[asking[first:last]])
            position, least = all_to_host(*space.kernels.nearest(queries, points, self._metric))
            found[asking[first:last]] = np.where(least <= self._radius, cores[position], -1)
            self._advance(last - first)
        return found

    def _scan(self, rows: HostArray, groups: HostArray, enough: int) -> tuple[HostArray, HostArray]:
        """How many neighbours from other groups each of `rows` has among them, counted until there
        are `enough`, and one of these, or -1."""
        space, put = self._space, self._space.device.asarray
        # In a shuffled order, neighbours turn up early even if the table is sorted.
        shuffled = np.random.default_rng(0).permutation(rows)
        counts, found = np.zeros(len(rows), np.int64), np.full(len(rows), -1)
        row_bytes = _BATCHES_IN_A_BLOCK * space.source.p * space.itemsize
        largest = max(_FIRST_BATCH, memory.block_rows(row_bytes, space.device))
        begin, size = 0, _FIRST_BATCH
        while begin < len(rows) and len(asking := np.flatnonzero(counts < enough)):
            batch = shuffled[begin : begin + size]
            points, ids = space.take(batch), put(groups[batch])
            for first, last in space.slices(len(asking), len(batch), space.source.p * 8 + 48):
                own = asking[first:last]
                count, position = space.kernels.within(
                    space.take(rows[own]),
                    points,
                    self._metric,
                    float(self._radius),
                    (put(groups[rows[own]]), ids),
                )
                count, position = all_to_host(count, position)
                counts[own] += count
                found[own] = np.where(position >= 0, batch[position], found[own])
            self._advance(len(batch))
            begin, size = begin + size, min(2 * size, largest)
        return counts, found


def _largest_square(radius: np.floating) -> np.floating:
    """The largest number whose root is within `radius`, so that no root need be taken."""
    with np.errstate(over="ignore", under="ignore"):
        square, up = radius * radius, type(radius)(np.inf)
        while np.sqrt(square) > radius:
            square = np.nextafter(square, -up)
        while np.sqrt(above := np.nextafter(square, up)) <= radius:
            square = above
    return square
