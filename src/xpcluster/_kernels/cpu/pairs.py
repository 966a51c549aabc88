"""Reductions over pairs of rows. Each task owns a few tiles, and streams all points past them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..._core.memory import spans
from ..layout import LONGEST_RUN, condensed_start
from ..metric import Metric
from .jit import compiled, read_only
from .metrics import MetricParameters, begin_tile, parameters, scan
from .products import for_sums
from .simd import add_to, filled, fma, load, maximum, minimum, store, where, width
from .tiles import fill, index_dtype, lane_count, new_tile, turn

# Pairs times columns in one task: enough to repay handing it to a thread.
_TASK_OPERATIONS = 2e7


def slice_operations() -> float:
    return 2e9 * threads.count()


def distances(
    queries: HostArray, points: HostArray, metric: Metric, *, upper: bool = False
) -> HostArray:
    # Here the points take the lanes, so that each vector lands on consecutive outputs.
    m, n = len(queries), len(points)
    out = np.empty(condensed_start(m, n) if upper else m * n, points.dtype)
    over_tiles(_distances, points, queries, metric, upper, out)
    return out if upper else out.reshape(m, n)


def nearest(queries: HostArray, points: HostArray, metric: Metric) -> tuple[HostArray, HostArray]:
    m, spare = len(queries), -len(queries) % lane_count(queries)
    position, least = np.empty(m + spare, index_dtype(queries)), np.empty(m + spare, queries.dtype)
    over_tiles(_nearest, queries, points, metric, position, least)
    return position[:m].astype(np.int64, copy=False), least[:m]


def cluster_sums(
    queries: HostArray,
    points: HostArray,
    metric: Metric,
    ends: HostArray,
    targets: HostArray,
    k: int,
    weights: HostArray | None = None,
) -> HostArray:
    lanes = lane_count(queries)
    sums = np.zeros((-(-len(queries) // lanes), k, lanes))
    weights = np.empty(0, points.dtype) if weights is None else weights
    formula = for_sums(metric, queries, points)
    over_tiles(
        _cluster_sums, queries, points, metric, ends, targets, weights, sums, formula=formula
    )
    return sums.transpose(1, 0, 2).reshape(k, -1)[:, : len(queries)]


def within_cluster_stats(
    queries: HostArray, points: HostArray, metric: Metric, begins: HostArray, ends: HostArray
) -> HostArray:
    bounds = [padded(bound, queries, index_dtype(queries)) for bound in (begins, ends)]
    out = np.zeros((3, len(bounds[0])))
    run_length = int(np.mean(ends - begins)) + lane_count(queries)
    over_tiles(_within_cluster_stats, queries, points, metric, *bounds, out, run_length=run_length)
    return out[:, : len(queries)]


def padded(values: HostArray, rows: HostArray, dtype: np.dtype[Any]) -> HostArray:
    """One value for each lane of each tile. Like the rows, the last repeats."""
    padded = np.full(len(values) + -len(values) % lane_count(rows), values[-1], dtype)
    padded[: len(values)] = values
    return padded


def over_tiles(
    kernel: Callable[..., None],
    owned: HostArray,
    streamed: HostArray,
    metric: Metric,
    *arguments: Any,
    run_length: int | None = None,
    formula: Callable[[], Any] | None = None,
) -> None:
    owned, streamed = (read_only(np.ascontiguousarray(each)) for each in (owned, streamed))
    lanes = lane_count(owned)
    per_tile = lanes * ((run_length or len(streamed)) + 32) * (owned.shape[1] + 4)

    def task(first: int, last: int) -> None:
        own = formula() if formula else parameters(metric, owned.dtype)
        kernel(own, new_tile(owned), owned, first, last, streamed, *arguments)

    threads.run(task, spans(len(owned), lanes * max(1, int(_TASK_OPERATIONS / per_tile))))


@compiled
def _distances(
    metric: MetricParameters,
    tile: HostArray,
    points: HostArray,
    first: int,
    last: int,
    queries: HostArray,
    upper: bool,
    out: HostArray,
) -> None:
    n = len(points)
    for base in range(first, last, width(tile)):
        fill(tile, points, base)
        ahead = filled(tile, 0)
        for i in range(len(queries)):
            begin = i + 1 if upper else 0  # the first point paired with this query
            if begin >= base + width(tile):
                break
            start = i * (2 * n - i - 1) // 2 - begin if upper else i * n
            found, ahead = scan(metric, tile, queries, turn(0, i, len(queries)), ahead)
            if begin <= base and base + width(tile) <= n:
                store(out, start + base, found)
            else:
                store(metric.spare, 0, found)
                for lane in range(width(tile)):
                    if begin <= base + lane < n:
                        out[start + base + lane] = metric.spare[lane]


@compiled
def _nearest(
    metric: MetricParameters,
    tile: HostArray,
    queries: HostArray,
    first: int,
    last: int,
    points: HostArray,
    position: HostArray,
    least: HostArray,
) -> None:
    for base in range(first, last, width(tile)):
        fill(tile, queries, base)
        best = ahead = filled(tile, np.inf)
        best_position = filled(position, 0)
        for i in range(len(points)):
            found, ahead = scan(metric, tile, points, turn(0, i, len(points)), ahead)
            best_position, best = where(found < best, i, best_position), minimum(found, best)
        store(position, base, best_position)
        store(least, base, best)


@compiled
def _cluster_sums(
    metric: MetricParameters,
    tile: HostArray,
    queries: HostArray,
    first: int,
    last: int,
    points: HostArray,
    ends: HostArray,
    targets: HostArray,
    weights: HostArray,  # empty if there are none
    sums: HostArray,
) -> None:
    for base in range(first, last, width(tile)):
        begin_tile(metric, tile, queries, base)
        begin = 0
        for run in range(len(ends)):
            total = ahead = filled(tile, 0)
            for i in range(begin, ends[run]):
                found, ahead = scan(metric, tile, points, turn(begin, i, ends[run]), ahead)
                total += found * weights[i] if len(weights) else found
            for labelling in range(targets.shape[1]):
                add_to(sums, base * sums.shape[1] + targets[run, labelling] * width(tile), total)
            begin = ends[run]


@compiled
def _within_cluster_stats(
    metric: MetricParameters,
    tile: HostArray,
    queries: HostArray,
    first: int,
    last: int,
    points: HostArray,
    begins: HostArray,
    ends: HostArray,
    out: HostArray,
) -> None:
    for base in range(first, last, width(tile)):
        fill(tile, queries, base)
        total = squares = peak = ahead = filled(tile, 0)
        stop = ends[base + width(tile) - 1]
        for i in range(begins[base], stop):
            inside = (load(begins, base) <= i) & (load(ends, base) > i)
            found, ahead = scan(metric, tile, points, turn(begins[base], i, stop), ahead)
            found = where(inside, found, 0)
            total, squares, peak = total + found, fma(found, found, squares), maximum(found, peak)
            if (i + 1) % LONGEST_RUN == 0 or i + 1 == stop:
                add_to(out, base, total)
                add_to(out, out.shape[1] + base, squares)
                total = squares = filled(tile, 0)
        store(out, 2 * out.shape[1] + base, peak)
