"""The one exact search for neighbours. Where the metric allows, a k-d tree spares it most pairs."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import memory
from .._core.devices import HostArray, all_to_host, to_host
from .._kernels.kd_tree import Marks
from .._kernels.metric import SQEUCLIDEAN
from .._kernels.sequential.marks import mark
from .space import Space

# Pruning makes the work hard to foresee, so slices grow while they take less than this.
_SLICE_SECONDS = 0.05
_BYTES_PER_QUERY = 48


def squared(space: Space) -> Space:
    """Squares of Euclidean distances give the same neighbours, with no root for each pair."""
    return replace(space, metric=SQEUCLIDEAN) if space.is_euclidean else space


class NeighborSearch:
    """Among the rows of a space. Each question is asked of the rows that are `wanted`, a mask, and
    passes over their own `groups`. Its answer begins with those rows, in the order of the tree.

    Euclidean distances are `squared`.
    """

    def __init__(self, space: Space, advance: Callable[[int], object]) -> None:
        self.n, self.squared = space.n, space.is_euclidean
        self._space = space = squared(space)
        # Like any copy of the input, the tree has no smaller form, and is outside the budget.
        needed = 4 * space.source.nbytes + _BYTES_PER_QUERY * space.n
        memory.require_free(needed, space.device, "The search for neighbours", "Take fewer rows.")
        self._tree, self._advance = space.kernels.kd_tree(space.rows, space.metric), advance
        self._order = to_host(self._tree.order)

    def nearest(
        self,
        wanted: HostArray,
        groups: HostArray,
        sizes: HostArray | None = None,
        radius: float = math.inf,
    ) -> tuple[HostArray, HostArray, HostArray]:
        """The nearest row within `radius`, or -1, and its distance; see `Kernels.neighbors`."""
        kernel = self._space.kernels.neighbors
        rows, found, least = self._all(kernel, wanted, groups, sizes, self._limit(radius))
        return rows, self._rows_at(found), least

    def within(
        self, wanted: HostArray, groups: HostArray, radius: float, enough: int
    ) -> tuple[HostArray, HostArray, HostArray]:
        """Any one row within `radius`, or -1, and how many there are, up to `enough`."""
        kernel, enough = self._space.kernels.within, min(enough, self.n)
        rows, found, counts = self._all(kernel, wanted, groups, None, self._limit(radius), enough)
        return rows, self._rows_at(found), counts

    def kth_distances(self, wanted: HostArray, k: int) -> tuple[HostArray, HostArray]:
        """To the k-th nearest other row, and not squared."""

        def kernel(*arguments: Any) -> tuple[Any]:
            return (self._space.kernels.kth_distances(*arguments),)

        rows, found = self._all(kernel, wanted, np.arange(len(wanted)), None, k, width=k)
        return rows, np.sqrt(found) if self.squared else found

    def slices(
        self,
        kernel: Callable[..., tuple[Any, ...]],
        wanted: HostArray,
        groups: HostArray,
        sizes: HostArray | None,
        *options: Any,
        width: int = 0,
        first_step: int | None = None,
    ) -> Iterator[list[HostArray]]:
        """Some of the rows at a time, with what `kernel` finds, using `width` numbers for each."""
        space, tree, device = self._space, self._tree, self._space.device
        marks = mark(self._order, tree.leaf_rows, groups, sizes, space.source.dtype)
        marks = Marks._make([*map(device.asarray, marks[:-1]), marks.xor])
        queries = np.flatnonzero(wanted[self._order])
        most = memory.block_rows(_BYTES_PER_QUERY + 8 * width, device, len(queries))
        most = most - most % 64 or most  # whole tiles, so that the work does not depend on it
        first, step = 0, first_step or space.slice_rows(space.n)
        while first < len(queries):
            own, began = queries[first : first + min(step, most)], time.perf_counter()
            found = all_to_host(*kernel(tree, space.metric, device.asarray(own), marks, *options))
            step *= 4 if time.perf_counter() - began < _SLICE_SECONDS else 1
            self._advance(len(own))
            first += len(own)
            yield [self._order[own], *found]

    def _all(self, *arguments: Any, width: int = 0) -> list[HostArray]:
        found = list(self.slices(*arguments, width=width)) or [[self._order[:0]] * 3]
        return found[0] if len(found) == 1 else list(map(np.concatenate, zip(*found, strict=True)))

    def _rows_at(self, positions: HostArray) -> HostArray:
        return np.where(positions >= 0, self._order[positions], -1)

    def _limit(self, radius: float) -> float:
        """In the data's precision. Squared, it is the largest number whose root is no greater."""
        if radius == math.inf:
            return radius
        real = self._space.source.dtype.type
        largest, up = np.finfo(real).max, real(np.inf)
        root = real(min(radius, float(largest)))
        if not self.squared:
            return float(root)
        with np.errstate(over="ignore", under="ignore"):
            square = root * root
            while np.sqrt(square) > root:
                square = np.nextafter(square, -up)
            while np.sqrt(above := np.nextafter(square, up)) <= root:
                square = above
        return float(square)
