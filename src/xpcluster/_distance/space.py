"""Rows together with a metric: what every method that works from distances is given."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _kernels
from .._core import memory
from .._core.devices import Array, Device, HostArray, choose, to_host
from .._core.lazy import cached_property
from .._core.progress import track
from .._core.rows import Rows
from .._inputs.arrays import Data, check_array, check_range
from .._inputs.output_format import OutputFormat
from .._kernels.layout import condensed_start
from .._kernels.metric import Formula, Metric

# Rough work per column, against Euclidean. It only sizes the slices of long work.
_RELATIVE_COST = {
    Formula.SQEUCLIDEAN: 1,
    Formula.EUCLIDEAN: 1,
    Formula.MINKOWSKI: 100,
    Formula.CORRELATION: 10,
    Formula.STORED: 10,
}
# Fewer queries than this would leave vector lanes and threads idle.
_SHORTEST_SLICE = 256


@dataclass(frozen=True, eq=False)
class Space:
    source: Rows  # as the kernels need them, which may not be as the user gave them
    metric: Metric
    name: str
    output: OutputFormat

    @property
    def rows(self) -> Array:
        """All the rows as one array, for methods that do not stream."""
        return self.source.values

    @cached_property
    def data(self) -> Data:
        """The rows with their bounds, for work on coordinates."""
        if isinstance(self.source, Data):
            return self.source
        return check_array(self.rows, allow_missing=True, maybe_distances=False)

    @property
    def device(self) -> Device:
        return self.source.device

    @property
    def kernels(self) -> _kernels.Kernels:
        return _kernels.at(self.device)

    @property
    def n(self) -> int:
        return self.source.n

    @property
    def itemsize(self) -> int:
        return self.source.dtype.itemsize

    @property
    def is_euclidean(self) -> bool:
        """Whether the rows are coordinates, so that clusters have centroids."""
        return self.metric.formula == Formula.EUCLIDEAN and not self.metric.has_missing

    @property
    def pair_operations(self) -> int:
        p = self.source.p
        formula = self.metric.formula
        return (p + 4) * (4 * p if formula == Formula.SPEARMAN else _RELATIVE_COST.get(formula, 3))

    def check_squares(self, dtype: Any = np.float64) -> None:
        """For methods that square the distances, which here are squares already."""
        if self.name == "sqeuclidean":
            check_range(self.data.low, self.data.high, np.dtype(dtype), self.output, power=4)

    def at(self, device: Device, *, stream: bool = False) -> "Space":
        metric = self.metric
        if metric.table is not None and device != self.device:
            nbytes = metric.table.shape[0] * self.itemsize
            memory.require_free(nbytes, device, "A copy of the distances", "Use the CPU.")
            metric = replace(metric, table=device.asarray(metric.table))
        return replace(self, source=self.source.at(device, stream=stream), metric=metric)

    @contextmanager
    def on(
        self, device: str | None, pairs: float, *, stream: bool = False, stored: bool = False
    ) -> Iterator["Space"]:
        """This space where `device=` asks, with that device current. With `stored`, the distances
        of all those pairs come back."""
        table = 0 if self.metric.table is None else self.metric.table.shape[0]
        moved = self.source.nbytes + (table + pairs * stored) * self.itemsize
        target = choose(device, self.device, pairs * self.pair_operations, moved)
        with target.activate():
            yield self.at(target, stream=stream)

    def with_rows(self, rows: Array) -> "Space":
        return replace(self, source=Rows.of(self.device.asarray(rows)))

    def take(self, positions: Array) -> Array:
        return self.source.take(positions)

    def slices(
        self, queries: int, points: int, bytes_per_query: int = 0
    ) -> Iterator[tuple[int, int]]:
        """Blocks of queries that fit the budget, and are short enough for Ctrl-C and progress."""
        step = self.slice_rows(points)
        if bytes_per_query:
            step = min(step, memory.block_rows(bytes_per_query, self.device, queries))
        for span in memory.spans(queries, step):
            yield span
            self.device.wait()

    def slice_rows(self, points: int) -> int:
        step = int(self.kernels.slice_operations() / (points * self.pair_operations))
        return max(1, step // _SHORTEST_SLICE) * _SHORTEST_SLICE

    def nearest(
        self, points: Array, keep: Callable[[Array, Array], Array], device: Device
    ) -> Array:
        """``keep(position, distance)`` of the point nearest each row, joined on `device`."""
        source, step = self.source, self.source.part_rows(48)
        if points.dtype != source.real:  # rows that must be widened should stay in the cache
            step = min(source.part_rows(48 + 8 * source.p), 8 * source.block_rows())

        def found(rows: Array) -> Array:
            rows = self.device.asarray(rows, points.dtype)
            return keep(*self.kernels.nearest(rows, points, self.metric))

        return source.collect(found, device, min(step, self.slice_rows(points.shape[0])))

    def upper_blocks(self, rows: Array, task: str) -> Iterator[tuple[int, int, Array]]:
        """(first, last, the part of the condensed matrix of `rows` that those rows begin)."""
        n, metric = rows.shape[0], self.metric
        as_stored = metric.table if rows is self.rows and n == metric.size else None
        with track(task, condensed_start(n, n), "pairs") as advance:
            for first, last in self.slices(n - 1, n, n * self.itemsize):
                begin, end = condensed_start(first, n), condensed_start(last, n)
                if as_stored is not None:
                    yield first, last, as_stored[begin:end]
                else:
                    queries, points = rows[first:last, :], rows[first:, :]
                    yield first, last, self.kernels.distances(queries, points, metric, upper=True)
                advance(end - begin)

    def condensed(self, device: Device) -> Array:
        """A new condensed matrix at `device`."""
        out = self._allocate((condensed_start(self.n, self.n),), device)
        for first, last, block in self.upper_blocks(self.rows, "distances"):
            with device.activate():
                out[condensed_start(first, self.n) : condensed_start(last, self.n)] = (
                    device.asarray(block)
                )
        return out

    def to(self, other: "Space", device: Device) -> Array:
        """Distances from these rows to the other's, as a new matrix at `device`."""
        out = self._allocate((self.n, other.n), device)
        with track("distances", self.n) as advance:
            for first, last in self.slices(self.n, other.n, other.n * self.itemsize):
                block = self.kernels.distances(self.rows[first:last, :], other.rows, self.metric)
                with device.activate():
                    out[first:last, :] = device.asarray(block)
                advance(last - first)
        return out

    def _allocate(self, shape: tuple[int, ...], device: Device) -> Array:
        remedy = "Methods such as xc.silhouette and xc.agnes take xc.dist(X) without storing it."
        nbytes = math.prod(shape) * self.itemsize
        memory.require_free(nbytes, device, "The matrix of distances", remedy)
        with device.activate():
            return device.empty(shape, getattr(device.xp, self.source.dtype.name))

    def within_cluster_stats(
        self, members: HostArray, bounds: HostArray, advance: Callable[[int], object]
    ) -> HostArray:
        """For each member, the sum, the sum of squares and the largest of its distances within
        its group, (3, members). Group g is ``members[bounds[g]:bounds[g + 1]]``."""
        device, sizes = self.device, np.diff(bounds)
        points = self.take(members)
        begins, ends = (
            device.asarray(np.repeat(side, sizes)) for side in (bounds[:-1], bounds[1:])
        )
        parts, pairs = [], np.repeat(sizes, sizes)
        for first, last in self.slices(len(members), int(sizes.max())):
            queries, own = points[first:last, :], (begins[first:last], ends[first:last])
            parts.append(self.kernels.within_cluster_stats(queries, points, self.metric, *own))
            advance(int(pairs[first:last].sum()))
        return to_host(device.xp.concat(parts, axis=1))
