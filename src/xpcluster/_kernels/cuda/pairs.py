"""Launches of pairs.cu."""

from typing import Any

import cupy

from ..._core import memory
from ..._core.devices import Array, device_of
from .. import cuda_source as source
from ..layout import LONGEST_RUN, condensed_start
from ..metric import Metric
from .launch import launch, merged, padded, shares

# Fewer points than this are not worth a share of their own.
_SHORTEST_SHARE = 256


def slice_operations() -> float:
    return 1.5e12


def distances(queries: Array, points: Array, metric: Metric, *, upper: bool = False) -> Array:
    m, n = len(queries), len(points)
    out = cupy.empty(condensed_start(m, n) if upper else m * n, points.dtype)
    if out.size:
        scan = Scan(points, queries, metric)
        scan.run("distances", shares(scan.warps, m // 16), upper, out)
    return out if upper else out.reshape(m, n)


def nearest(queries: Array, points: Array, metric: Metric) -> tuple[Array, Array]:
    scan = Scan(queries, points, metric)
    parts = shares(scan.warps, len(points) // _SHORTEST_SHARE)
    positions, least = (cupy.empty((parts, len(queries)), t) for t in (cupy.int64, queries.dtype))
    scan.run("nearest", parts, positions, least)
    if parts == 1:
        return positions[0], least[0]
    return cupy.take_along_axis(positions, least.argmin(axis=0)[None, :], axis=0)[0], least.min(
        axis=0
    )


def cluster_sums(
    queries: Array,
    points: Array,
    metric: Metric,
    ends: Array,
    targets: Array,
    k: int,
    weights: Array | None = None,
) -> Array:
    parts, sums = _sum_shares(len(ends)), []
    for first, last in memory.spans(
        len(queries), memory.block_rows(8 * k * parts, device_of(points), len(queries))
    ):
        partials = cupy.zeros((parts, k, last - first))
        scan = Scan(queries[first:last], points, metric)
        runs = ends, len(ends), targets, targets.shape[1], k, partials
        if weights is None:
            scan.run("cluster_sums", parts, *runs)
        else:
            scan.run("weighted_cluster_sums", parts, weights, *runs)
        sums.append(merged(partials))
    return side_by_side(sums)


def within_cluster_stats(
    queries: Array, points: Array, metric: Metric, begins: Array, ends: Array
) -> Array:
    parts, found = _sum_shares(len(points) // LONGEST_RUN), []
    for first, last in memory.spans(
        len(queries), memory.block_rows(24 * parts, device_of(points), len(queries))
    ):
        sums, peaks = cupy.empty((parts, 2, last - first)), cupy.empty((parts, last - first))
        bounds = begins[first:last], ends[first:last], LONGEST_RUN
        Scan(queries[first:last], points, metric).run(
            "within_cluster_stats", parts, *bounds, sums, peaks
        )
        found.append(cupy.concatenate([merged(sums), peaks.max(axis=0, keepdims=True)]))
    return side_by_side(found)


def side_by_side(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else cupy.concatenate(blocks, axis=1)


def _sum_shares(runs: int) -> int:
    """The shares fix the order of the sums, so they follow from the points alone. The more points
    there are, the fewer queries come at a time, and the more shares it takes to fill the GPU."""
    return max(1, min(runs // 2, max(64, runs // 256), 4096))


class Scan:
    """Rows for threads to own and rows to stream past them, laid out for their scanner."""

    def __init__(self, owned: Array, streamed: Array, metric: Metric, most_rows: int = 4) -> None:
        m, p = owned.shape
        self._dtype = owned.dtype.name
        self._rows = source.scanner(self._dtype, p, metric, most_rows)
        self.warps, self.point_columns = self._rows.warps(m), self._rows.point_columns
        owned = owned.T if self._rows.transposed else owned
        owned = owned if owned.flags.c_contiguous else cupy.ascontiguousarray(owned)
        self._arguments = (
            *(owned, m, padded(streamed, self.point_columns), len(streamed), p),
            *(int(metric.formula), metric.power, metric.undefined, metric.table, metric.size),
        )

    def run(self, kernel: str, parts: int, *rest: Any) -> None:
        arguments = (*self._arguments, *rest)
        launch(
            kernel, arguments, warps=self.warps, shares=parts, dtype=self._dtype, rows=self._rows
        )
