"""Average, weighted and complete linkage between clusters, straight from their rows."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..cpu.jit import compiled, inlined, read_only
from ..cpu.metrics import MetricParameters, parameters, scan
from ..cpu.searches import NO_KEY, least_xor, of_others
from ..cpu.simd import (
    Vector,
    bits,
    filled,
    fma,
    lane_max,
    lane_min,
    lane_sum,
    load,
    lowest_bit,
    maximum,
    store,
    where,
    width,
)
from ..cpu.tiles import all_tiles, index_dtype, lane_count, turn
from ..cpu.traversal import traverse
from ..kd_tree import KDTree, Marks
from ..layout import LONGEST_RUN, condensed_start
from ..metric import Formula, Metric

# Pairs times columns between returns to Python, where Ctrl-C is heard.
_TASK_OPERATIONS = 4e8
# Allowed for in two centroids, after all their merges.
_CENTROID_ROUNDINGS = 64


class Members(NamedTuple):
    """Rows in the order of their clusters. `owners` and `weights` are padded to whole tiles."""

    rows: HostArray
    tiles: HostArray
    owners: HostArray
    weights: HostArray  # of a row in a mean; empty for complete linkage
    bounds: HostArray  # cluster c has the rows from bounds[c] up to bounds[c + 1]
    totals: HostArray  # each cluster's weight


def members(rows: HostArray, owners: HostArray, weights: HostArray | None) -> Members:
    order, spare = np.argsort(owners, kind="stable"), -len(rows) % lane_count(rows)
    ordered, bounds = rows.take(order, axis=0), np.r_[0, np.cumsum(np.bincount(owners))]
    return Members(
        read_only(ordered),
        all_tiles(ordered),
        np.r_[owners[order], [-1] * spare].astype(index_dtype(rows)),
        (np.empty(0) if weights is None else np.r_[weights[order], [0] * spare]).astype(rows.dtype),
        bounds,
        np.ones(len(bounds) - 1) if weights is None else np.bincount(owners, weights),
    )


def condensed_linkages(
    clusters: Members, metric: Metric, advance: Callable[[int], object]
) -> HostArray:
    """Between all the clusters, in one pass over the pairs of rows."""
    (n, p), m, dtype = clusters.rows.shape, len(clusters.totals), clusters.rows.dtype
    out = np.empty(condensed_start(m, m), dtype)

    def task(first: int, last: int) -> None:
        _condensed(parameters(metric, dtype), clusters, first, last, np.empty(m), out)

    work = np.cumsum(np.diff(clusters.bounds) * (n - clusters.bounds[1:]) * (p + 4.0))
    count = int(max(4 * threads.count(), work[-1] / _TASK_OPERATIONS))
    edges = np.unique(np.r_[0, np.searchsorted(work, np.linspace(0, work[-1], count)), m]).tolist()
    threads.run(task, pairwise(edges))
    advance(m)
    return out


def nearest_clusters(
    tree: KDTree,
    bound: Metric,
    queries: HostArray,
    marks: Marks,
    clusters: Members,
    metric: Metric,
) -> tuple[HostArray, HostArray, HostArray]:
    """The nearest cluster to each, its linkage, and how often in all a row was measured to a tile.

    `tree` has the centroids. By the convexity of a norm, no linkage is less than their distance,
    so only near ones are measured.
    """
    m, dtype = len(queries), tree.rows.dtype
    found = np.full(m, -1), np.full(m, np.inf), np.full(m, NO_KEY), np.zeros(m, np.int64)
    squares = metric.formula == Formula.SQEUCLIDEAN, bound.formula == Formula.SQEUCLIDEAN
    # Centroids are rounded in proportion to the size of their rows. Those that matter to a query
    # are within a few linkages of its own centroid, so a far outlier widens no reach but its own.
    p, eps = tree.rows.shape[1], float(np.finfo(dtype).eps)
    errors = _CENTROID_ROUNDINGS * eps * np.abs(tree.rows[queries]).sum(axis=1, dtype=np.float64)
    slack = 1 + (3 * p * _CENTROID_ROUNDINGS + 4 * (p + LONGEST_RUN)) * eps

    def search() -> _NearestCluster:
        formula = parameters(metric, dtype)
        return _NearestCluster(formula, clusters, tree.order, *squares, slack, errors, *found)

    scans = traverse(tree, bound, queries, marks, search)
    return found[0], found[1], found[3].sum(keepdims=True) + scans


@inlined
def _to_tile(
    metric: MetricParameters,
    tile: HostArray,
    rows: HostArray,
    weights: HostArray,
    first: int,
    last: int,
) -> Vector:
    """The weighted sum of the distances from some rows to each lane, or else the greatest."""
    total = ahead = filled(tile, 0)
    for i in range(first, last):
        found, ahead = scan(metric, tile, rows, turn(first, i, last), ahead)
        total = fma(found, weights[i], total) if len(weights) else maximum(found, total)
    return total


@inlined
def add_linkages(
    metric: MetricParameters,
    clusters: Members,
    rows: HostArray,
    weights: HostArray,
    first: int,
    last: int,
    since: int,
    out: HostArray,
) -> None:
    """From ``rows[first:last]`` to the clusters of the members from `since` on, not yet divided by
    the weights."""
    lanes, n = width(rows), len(clusters.rows)
    for begin in range(first, last, LONGEST_RUN):
        end = min(begin + LONGEST_RUN, last)
        for base in range(since - since % lanes, n, lanes):
            found = _to_tile(metric, clusters.tiles[base // lanes], rows, weights, begin, end)
            store(metric.spare, 0, found * load(clusters.weights, base) if len(weights) else found)
            for at in range(np.uint64(max(base, since)), np.uint64(min(base + lanes, n))):
                other, value = np.uint64(clusters.owners[at]), metric.spare[at - np.uint64(base)]
                out[other] = out[other] + value if len(weights) else max(out[other], value)


@compiled
def _condensed(
    metric: MetricParameters,
    clusters: Members,
    first: int,
    last: int,
    sums: HostArray,
    out: HostArray,
) -> None:
    m, totals = len(sums), clusters.totals
    for a in range(first, last):
        begin, end = clusters.bounds[a], clusters.bounds[a + 1]
        for b in range(a + 1, m):
            sums[b] = 0
        add_linkages(metric, clusters, clusters.rows, clusters.weights, begin, end, end, sums)
        for b in range(a + 1, m):
            out[a * (2 * m - a - 1) // 2 + b - a - 1] = sums[b] / (totals[a] * totals[b])


@inlined
def _linkage(
    metric: MetricParameters, clusters: Members, a: int, b: int, limit: float
) -> tuple[float, int]:
    """Or something above `limit`, once that is sure; and the work. Either end gets the same."""
    bounds, weights, lanes = clusters.bounds, clusters.weights, width(clusters.rows)
    if (bounds[a + 1] - bounds[a], a) > (bounds[b + 1] - bounds[b], b):
        a, b = b, a
    total, work, both = 0.0, 0, clusters.totals[a] * clusters.totals[b]
    for base in range(bounds[b] - bounds[b] % lanes, bounds[b + 1], lanes):
        inside, tile = load(clusters.owners, base) == b, clusters.tiles[base // lanes]
        run = LONGEST_RUN if len(weights) else 2
        for first in range(bounds[a], bounds[a + 1], run):
            last = min(first + run, bounds[a + 1])
            found = _to_tile(metric, tile, clusters.rows, weights, first, last)
            if len(weights):  # a mean of the lanes is as exact as their sum, and cannot overflow
                shares = load(weights, base) / lanes
                total += lanes * np.float64(lane_sum(where(inside, found * shares, 0)))
            else:
                total = max(total, np.float64(lane_max(where(inside, found, 0))))
            work += last - first
            if total / both > limit:
                return np.inf, work
    return total / both, work


class _NearestCluster(NamedTuple):
    metric: MetricParameters
    clusters: Members
    order: HostArray
    squared_linkage: bool
    squared_bound: bool
    slack: float
    errors: HostArray
    nearest: HostArray
    least: HostArray
    keys: HostArray
    work: HostArray

    def reach(self, marks: Marks, i: int, row: int) -> tuple[float, float]:
        return 0.0, _reach(self, i)

    def visit(self, marks: Marks, i: int, row: int, first: int, found: Vector) -> None:
        found = of_others(marks, row, first, found)
        while True:  # from the nearest centroid outwards, since each may shorten the reach
            closest = lane_min(found)
            if closest == np.inf or closest > _reach(self, i):
                return
            equals = bits(found == closest)
            found = where(found == closest, np.inf, found)
            while equals:
                other = first + lowest_bit(equals)
                equals &= equals - 1
                a, b = np.int64(self.order[row]), np.int64(self.order[other])
                key, least = marks.names[row] ^ marks.names[other], self.least[i]
                if least > 0 or key < self.keys[i]:
                    linkage, work = _linkage(self.metric, self.clusters, a, b, least)
                    self.work[i] += work
                    if linkage < least or (linkage == least and key < self.keys[i]):
                        self.nearest[i], self.least[i], self.keys[i] = b, linkage, key

    def loses_ties(self, marks: Marks, i: int, row: int, node: int) -> bool:
        return least_xor(marks, marks.names[row], node) >= self.keys[i]


@inlined
def _reach(search: _NearestCluster, i: int) -> float:
    """Equal rows have exactly equal centroids, so a linkage of 0 needs no allowance."""
    length = np.sqrt(search.least[i]) if search.squared_linkage else search.least[i]
    length = length * search.slack + search.errors[i] * (length > 0)
    return length * length if search.squared_bound else length
