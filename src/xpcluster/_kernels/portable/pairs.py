"""Reductions over blocks of distances."""

from collections.abc import Iterator

import numpy as np

from ..._core.devices import Array, device_of, to_host
from ..._core.memory import spans
from ..metric import Metric
from .metrics import measure

# Elements in one (queries, points, columns) temporary.
_TILE = 1 << 17


def slice_operations() -> float:
    return 5e7


def distances(queries: Array, points: Array, metric: Metric, *, upper: bool = False) -> Array:
    device = device_of(queries)
    blocks = []
    for rows, block in _blocks(queries, points, metric):
        if upper:
            row = device.arange(block.shape[0])[:, None] + rows.start
            block = block[device.arange(block.shape[1]) > row]
        blocks.append(block)
    return device.xp.concat(blocks)


def nearest(queries: Array, points: Array, metric: Metric) -> tuple[Array, Array]:
    xp, positions, least = device_of(queries).xp, [], []
    for _, block in _blocks(queries, points, metric):
        positions.append(xp.argmin(block, axis=1))
        least.append(xp.min(block, axis=1))
    return xp.concat(positions), xp.concat(least)


def cluster_sums(
    queries: Array,
    points: Array,
    metric: Metric,
    ends: Array,
    targets: Array,
    k: int,
    weights: Array | None = None,
) -> Array:
    device = device_of(queries)
    xp = device.xp
    cluster_of_point = np.repeat(to_host(targets), np.diff(to_host(ends), prepend=0), axis=0)
    order = np.argsort(cluster_of_point, axis=None, kind="stable")
    members = device.asarray(order // cluster_of_point.shape[1])
    bounds = np.searchsorted(cluster_of_point.ravel()[order], np.arange(k + 1)).tolist()
    sums = []
    for _, block in _blocks(queries, points, metric):
        terms = xp.astype(block if weights is None else block * weights, xp.float64)
        grouped = xp.take(terms, members, axis=1)
        sums.append(
            xp.stack([xp.sum(grouped[:, bounds[c] : bounds[c + 1]], axis=1) for c in range(k)])
        )
    return xp.concat(sums, axis=1)


def within_cluster_stats(
    queries: Array, points: Array, metric: Metric, begins: Array, ends: Array
) -> Array:
    device = device_of(queries)
    xp = device.xp
    point = device.arange(points.shape[0])
    parts = []
    for rows, block in _blocks(queries, points, metric):
        inside = (point >= begins[rows][:, None]) & (point < ends[rows][:, None])
        own = xp.where(inside, xp.astype(block, xp.float64), 0.0)
        parts.append(
            xp.stack([xp.sum(own, axis=1), xp.sum(own * own, axis=1), xp.max(own, axis=1)])
        )
    return xp.concat(parts, axis=1)


def _blocks(queries: Array, points: Array, metric: Metric) -> Iterator[tuple[slice, Array]]:
    """Distances from a few queries at a time to all the points."""
    xp = device_of(queries).xp
    n, p = points.shape
    for first, last in spans(queries.shape[0], max(1, _TILE // (n * p))):
        tiles = [
            measure(queries[first:last, :], points[begin:end, :], metric)
            for begin, end in spans(n, max(1, _TILE // p))
        ]
        yield slice(first, last), xp.concat(tiles, axis=1)
