"""Groups, names and sizes in the order of a k-d tree, and their summary for each of its nodes."""

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import compiled
from ..kd_tree import Marks, tree_width


def mark(
    order: HostArray, leaf_rows: int, groups: HostArray, sizes: HostArray | None, dtype: np.dtype
) -> Marks:
    """Ties go to the first row or, with `sizes`, even empty, to the least XOR of the groups."""
    padded, nodes = len(order) + -len(order) % leaf_rows, 2 * tree_width(len(order), leaf_rows)
    marks = Marks(
        np.empty(padded, order.dtype),
        np.empty(padded, order.dtype),
        np.empty(padded if sizes is not None and len(sizes) else 0, dtype),
        np.empty((nodes, 3), order.dtype),
        np.zeros(nodes, dtype),
        xor=sizes is not None,
    )
    _mark(order, leaf_rows, groups, np.empty(0) if sizes is None else sizes, marks)
    return marks


@compiled
def _mark(
    order: HostArray, leaf_rows: int, groups: HostArray, sizes: HostArray, marks: Marks
) -> None:
    n, nodes, inverse, leaves = len(order), marks.nodes, marks.inverse_sizes, len(marks.nodes) // 2
    for at in range(len(marks.groups)):
        row = np.uint64(order[at if at < n else n - 1])
        marks.groups[at] = groups[row] if at < n else -1
        marks.names[at] = groups[row] if marks.xor else np.int64(row)
        if len(sizes):
            marks.sizes[at] = sizes[row]
    for leaf in range(leaves):
        first = min(leaf * leaf_rows, n - 1)  # a node past the end repeats the last row
        group, low, high, size = marks.groups[first], marks.names[first], marks.names[first], np.inf
        for at in range(np.uint64(first), np.uint64(min(first + leaf_rows, n))):
            group = group if marks.groups[at] == group else -1
            low, high = min(low, marks.names[at]), max(high, marks.names[at])
            size = min(size, marks.sizes[at]) if len(sizes) else size
        node = leaves + leaf
        nodes[node, 0], nodes[node, 1], nodes[node, 2], inverse[node] = group, low, high, 1 / size
    for node in range(leaves - 1, 0, -1):
        a, b = 2 * node, 2 * node + 1
        nodes[node, 0] = nodes[a, 0] if nodes[a, 0] == nodes[b, 0] else -1
        nodes[node, 1] = min(nodes[a, 1], nodes[b, 1])
        nodes[node, 2] = max(nodes[a, 2], nodes[b, 2])
        inverse[node] = max(inverse[a], inverse[b])
