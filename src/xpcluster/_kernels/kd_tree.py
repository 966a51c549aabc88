"""A k-d tree as the kernels see it: the rows in order, and a box around each aligned run of them.

There are no pointers. Leaf ``i`` has `leaf_rows` rows from ``i * leaf_rows`` on, and is node
``width + i``, where `width` is a power of two. Node ``j`` has the children ``2 * j`` and the next.
A search takes the leaves in the order of their XOR with its own. That is from near to far, and each
subtree is then a run of steps that can be skipped as one, with no stack.
"""

from typing import NamedTuple

from .._core.devices import Array
from .metric import Formula, Metric

_BOUNDED = Formula.SQEUCLIDEAN, Formula.MANHATTAN, Formula.CHEBYSHEV, Formula.MINKOWSKI


class KDTree(NamedTuple):
    rows: Array
    order: Array  # the row that is at each position
    leaf_rows: int
    boxes: Array | None = None  # (2 * width, 2, p): each node's least and greatest values
    # For the CPU: the leaves, transposed; the rows in the coordinates of the boxes; and the leaves
    # as cpu/screening.py has them.
    tiles: Array = None
    boxed: Array = None
    screen: Array = None

    @property
    def width(self) -> int:
        return tree_width(self.rows.shape[0], self.leaf_rows)


class Marks(NamedTuple):
    """What a search must know of each position, padded to whole leaves, and of each node."""

    groups: Array  # a query passes over its own; -1 in the padding
    names: Array  # the least settles a tie or, with `xor`, the least XOR with the query's
    sizes: Array  # empty, or a and b in Ward's factor a * b / (a + b) on each distance
    nodes: Array  # (2 * width, 3): its only group or -1, and its least and greatest name
    inverse_sizes: Array  # of each node's least size, or 0
    xor: bool


def tree_width(n: int, leaf_rows: int) -> int:
    return 1 << ((n - 1) // leaf_rows).bit_length()


def has_bounds(metric: Metric) -> bool:
    """Whether a box tells how near its rows can be. If not, every pair is measured."""
    return metric.formula in _BOUNDED and not metric.has_missing
