"""Searches for neighbours that measure every pair, and so need no order and no boxes."""

from collections.abc import Iterator

from ..._core.devices import Array, device_of
from ..kd_tree import KDTree, Marks
from ..metric import Metric
from .pairs import _blocks


def kd_tree(rows: Array, metric: Metric) -> KDTree:
    return KDTree(rows, device_of(rows).arange(rows.shape[0]), rows.shape[0])


def neighbors(
    tree: KDTree, metric: Metric, queries: Array, marks: Marks, radius: float
) -> tuple[Array, Array]:
    xp, positions, least = device_of(queries).xp, [], []
    for own, block in _to_others(tree, metric, queries, marks):
        keys = marks.names ^ xp.take(marks.names, own)[:, None] * int(marks.xor)
        if marks.sizes.shape[0]:
            a, b = xp.take(marks.sizes, own)[:, None], marks.sizes
            block = block * (a * b / (a + b))
        best = xp.min(block, axis=1)
        first = xp.argmin(xp.where(block == best[:, None], keys, 2**62), axis=1)
        positions.append(xp.where((best <= radius) & xp.isfinite(best), first, -1))
        least.append(xp.where(best <= radius, best, radius))
    return xp.concat(positions), xp.concat(least)


def within(
    tree: KDTree, metric: Metric, queries: Array, marks: Marks, radius: float, enough: int
) -> tuple[Array, Array]:
    xp, positions, counts = device_of(queries).xp, [], []
    for _, block in _to_others(tree, metric, queries, marks):
        counts.append(xp.minimum(xp.count_nonzero(block <= radius, axis=1), enough))
        positions.append(xp.where(counts[-1] > 0, xp.argmin(block, axis=1), -1))
    return xp.concat(positions), xp.concat(counts)


def kth_distances(tree: KDTree, metric: Metric, queries: Array, marks: Marks, k: int) -> Array:
    xp, blocks = device_of(queries).xp, _to_others(tree, metric, queries, marks)
    return xp.concat([xp.sort(block, axis=1)[:, k - 1] for _, block in blocks])


def _to_others(
    tree: KDTree, metric: Metric, queries: Array, marks: Marks
) -> Iterator[tuple[Array, Array]]:
    xp = device_of(queries).xp
    for span, block in _blocks(xp.take(tree.rows, queries, axis=0), tree.rows, metric):
        same = xp.take(marks.groups, queries[span])[:, None] == marks.groups
        yield queries[span], xp.where(same, xp.inf, block)
