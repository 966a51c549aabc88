"""Building a k-d tree whose leaves are tiles."""

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..._core.memory import spans
from ..kd_tree import KDTree, has_bounds, tree_width
from ..metric import Formula, Metric
from .jit import compiled, inlined, read_only
from .rotation import on_principal_axes
from .screening import NO_SCREEN, screen_of
from .simd import lane_max, lane_min, load, width
from .tiles import fill, index_dtype, lane_count, new_tile, vectors

# So many rows tell which column of a node varies most.
_SAMPLE = 24
_TASK_ROWS = 1 << 14


def kd_tree(rows: HostArray, metric: Metric) -> KDTree:
    (n, p), lanes, rows = rows.shape, lane_count(rows), read_only(rows)
    is_euclidean = metric.formula == Formula.SQEUCLIDEAN and has_bounds(metric)
    boxed, errors = on_principal_axes(rows) if is_euclidean else (rows, None)
    order, keys = np.arange(n, dtype=index_dtype(rows)), np.empty(n, rows.dtype)
    size = lanes * (leaves := tree_width(n, lanes))
    while has_bounds(metric) and size > lanes:  # a level at a time, until a task can finish its own
        least = size // 2 if size > _TASK_ROWS else lanes
        threads.run(
            _split, [(read_only(boxed), order, keys, *span, size, least) for span in spans(n, size)]
        )
        size = least
    ordered = read_only(rows.take(order, axis=0))
    boxed = ordered if errors is None else read_only(boxed.take(order, axis=0))
    tiles = vectors(-(-n // lanes) * p, rows.dtype).reshape(-1, p, lanes)
    boxes = np.empty((2 * leaves * has_bounds(metric), 2, boxed.shape[1]), rows.dtype)
    margins = keys[:0] if errors is None else np.maximum.reduceat(errors[order], range(0, n, lanes))
    _fill(ordered, boxed, margins, new_tile(boxed), tiles, boxes)
    return KDTree(
        ordered, order, lanes, boxes, tiles, boxed, screen_of(tiles) if is_euclidean else NO_SCREEN
    )


@compiled
def _split(
    rows: HostArray, order: HostArray, keys: HostArray, first: int, last: int, size: int, least: int
) -> None:
    """Halve nodes of `size` rows along their most variable column, down to `least`."""
    while size > least:
        for begin in range(first, last - size // 2, size):
            end = begin + size if begin + size < last else last
            column = _most_variable(rows, order, begin, end)
            for i in range(np.uint64(begin), np.uint64(end)):
                keys[i] = rows[np.uint64(order[i]), column]
            _select(keys, order, begin, end, begin + size // 2)
        size //= 2


@inlined
def _most_variable(rows: HostArray, order: HostArray, begin: int, end: int) -> np.uint64:
    best, most, step = 0, -1.0, 1 + (end - begin) // _SAMPLE
    for j in range(rows.shape[1]):
        pivot, total, squares, count = rows[order[begin], j], 0.0, 0.0, 0
        for i in range(begin, end, step):
            diff = np.float64(rows[np.uint64(order[np.uint64(i)]), j] - pivot)
            total, squares, count = total + diff, squares + diff * diff, count + 1
        if squares - total * total / count > most:
            best, most = j, squares - total * total / count
    if most == 0:  # a pile may hide the few rows that differ from it
        for i in range(begin, end):
            for j in range(rows.shape[1]):
                if rows[order[i], j] != rows[order[begin], j]:
                    return np.uint64(j)
    return np.uint64(best)


@inlined
def _select(keys: HostArray, order: HostArray, begin: int, end: int, middle: int) -> None:
    """Quickselect, with no branch to mispredict. Equal keys go by row, which sorts duplicates."""
    state = middle
    while begin < middle < end:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pick = begin + ((state * (end - begin)) >> 31)
        key, row = keys[pick], order[pick]
        keys[pick], order[pick] = keys[end - 1], order[end - 1]
        low = np.uint64(begin)
        for i in range(np.uint64(begin), np.uint64(end - 1)):
            own_key, own_row = keys[i], order[i]
            keys[i], order[i] = keys[low], order[low]
            keys[low], order[low] = own_key, own_row
            low += np.uint64((own_key < key) | ((own_key == key) & (own_row < row)))
        keys[end - 1], order[end - 1] = keys[low], order[low]
        keys[low], order[low] = key, row
        placed = int(np.int64(low))
        begin, end = (placed + 1, end) if placed < middle else (begin, placed)


@compiled
def _fill(
    rows: HostArray,
    boxed: HostArray,
    margins: HostArray,
    tile: HostArray,
    tiles: HostArray,
    boxes: HostArray,
) -> None:
    leaves, p = len(boxes) // 2, boxed.shape[1]
    for leaf in range(len(tiles)):
        fill(tiles[leaf], rows, leaf * width(tile))
    for leaf in range(leaves):
        own = min(leaf, len(tiles) - 1)  # a node past the end repeats the last leaf
        fill(tile, boxed, own * width(tile))
        margin = margins[own] if len(margins) else 0
        for j in range(p):
            column = load(tile, j * width(tile))
            boxes[leaves + leaf, 0, j] = lane_min(column) - margin
            boxes[leaves + leaf, 1, j] = lane_max(column) + margin
    for node in range(leaves - 1, 0, -1):
        for j in range(p):
            boxes[node, 0, j] = min(boxes[2 * node, 0, j], boxes[2 * node + 1, 0, j])
            boxes[node, 1, j] = max(boxes[2 * node, 1, j], boxes[2 * node + 1, 1, j])
