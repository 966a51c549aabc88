"""Launches of searches.cu."""

from typing import Any

import cupy

from ..._core import memory
from ..._core.devices import Array, device_of
from ..kd_tree import KDTree, Marks
from ..metric import Metric
from .launch import padded, shares
from .pairs import Scan


def neighbors(
    tree: KDTree, metric: Metric, queries: Array, marks: Marks, radius: float
) -> tuple[Array, Array]:
    scan, parts, arguments = _walk(tree, metric, queries, marks)
    sizes = (marks.sizes, 1 / marks.sizes) if len(marks.sizes) else (None, None)
    out = [cupy.empty((parts, len(queries)), t) for t in (cupy.int64, cupy.int32, tree.rows.dtype)]
    weighing = marks.names, marks.xor, *sizes, marks.inverse_sizes
    scan.run("neighbors", parts, *arguments, *weighing, radius, *out)
    positions, keys, least = out
    if parts == 1:
        return positions[0], least[0]
    best = least.min(axis=0)
    part = cupy.where(least == best, keys, 2**31 - 1).argmin(axis=0)
    return cupy.take_along_axis(positions, part[None, :], axis=0)[0], best


def within(
    tree: KDTree, metric: Metric, queries: Array, marks: Marks, radius: float, enough: int
) -> tuple[Array, Array]:
    scan, parts, arguments = _walk(tree, metric, queries, marks)
    positions, counts = cupy.empty((2, parts, len(queries)), cupy.int64)
    enough = min(enough, len(tree.rows))
    scan.run("within", parts, *arguments, radius, enough, positions, counts)
    return positions.max(axis=0), cupy.minimum(counts.sum(axis=0), enough)


def kth_distances(tree: KDTree, metric: Metric, queries: Array, marks: Marks, k: int) -> Array:
    scan, parts, arguments = _walk(tree, metric, queries, marks)
    parts = min(parts, memory.block_rows(32 * k * len(queries), device_of(queries), parts))
    least = cupy.full((len(queries), parts * k), cupy.inf, tree.rows.dtype)
    scan.run("least_distances", parts, *arguments, k, least)
    return cupy.sort(least, axis=1)[:, k - 1]


def _walk(
    tree: KDTree, metric: Metric, queries: Array, marks: Marks
) -> tuple[Scan, int, tuple[Any, ...]]:
    # The fewer rows a warp has, the more leaves it can pass over.
    boxes, rows_per_thread = tree.boxes, 4 if tree.boxes is None else 1
    scan = Scan(tree.rows.take(queries, axis=0), tree.rows, metric, rows_per_thread)
    parts = shares(scan.warps, tree.width)
    boxes = None if boxes is None else padded(boxes, scan.point_columns)
    return scan, parts, (queries, boxes, tree.leaf_rows, tree.width, marks.groups, marks.nodes)
