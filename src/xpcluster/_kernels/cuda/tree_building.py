"""Building a k-d tree on the GPU, with one sort for each level."""

import cupy

from ..._core.devices import Array
from ..kd_tree import KDTree, has_bounds, tree_width
from ..metric import Metric

# On fewer rows of five columns, a GPU measures all the pairs in less time than pruning takes. Every
# two further columns double that number.
_FEWEST_ROWS = 50_000
_LEAF_ROWS, _UNSORTED_LEAF_ROWS = 32, 256
_SAMPLE = 32


def kd_tree(rows: Array, metric: Metric) -> KDTree:
    n, p = rows.shape
    if n * 0.5 ** (max(0, p - 5) / 2) < _FEWEST_ROWS or not has_bounds(metric):
        return KDTree(rows, cupy.arange(n, dtype=cupy.int32), _UNSORTED_LEAF_ROWS)
    size = _LEAF_ROWS * tree_width(n, _LEAF_ROWS)
    order, cells = cupy.minimum(cupy.arange(size), n - 1), rows.reshape(-1)
    while size > _LEAF_ROWS:
        nodes = order.reshape(-1, size)
        column = rows.take(nodes[:, :: size // _SAMPLE], axis=0).var(axis=1).argmax(axis=1)
        keys = cells.take(nodes * p + column[:, None])
        keys.reshape(-1)[n:] = cupy.inf  # the padding stays at the end
        order = cupy.take_along_axis(nodes, keys.argsort(axis=1), axis=1).reshape(-1)
        size //= 2
    order[n:] = order[n - 1]
    ordered = rows.take(order, axis=0)
    leaves = ordered.reshape(-1, _LEAF_ROWS, p)
    levels = [cupy.stack([leaves.min(axis=1), -leaves.max(axis=1)], axis=1)]
    while len(levels[0]) > 1:
        levels.insert(0, cupy.minimum(levels[0][::2], levels[0][1::2]))
    boxes = cupy.concatenate([levels[0], *levels])  # no node is number 0
    boxes[:, 1] *= -1
    return KDTree(ordered[:n], order[:n].astype(cupy.int32), _LEAF_ROWS, boxes)
