"""A float32 matrix product that rules out most pairs before any is measured in float64.

About a common centre, half the squared distance of x and y is ``h(x) + h(y) - x.y``, where h is
half the squared norm. Each h is lowered by more than all the rounding, which makes this a bound.
It takes a quarter of the instructions, and what passes is measured as usual, so no answer changes.
"""

import numpy as np

from ..._core.devices import HostArray
from ..layout import rounding_slack
from .jit import inlined
from .simd import Vector, bits, lowest_bit, products_with
from .tiles import vectors

# With fewer columns the boxes have left little to rule out.
_FEWEST_COLUMNS = 8
# Beyond these norms float32 would overflow, or underflow would leave the bound nothing to say.
_SQUARED_NORMS = 1e-24, 1e30
_UNDERFLOW = 1e-35
_SAMPLE_ROWS = 32
NO_SCREEN = np.empty((0, 0, 0), np.float32)


def screen_of(tiles: HostArray) -> HostArray:
    """The tiles about their centre, with ``-h`` as one more column. Empty if that would not pay."""
    count, p, lanes = tiles.shape
    if tiles.dtype != np.float64 or p < _FEWEST_COLUMNS:
        return NO_SCREEN
    aligned = vectors(count * (p + 1) // 2 + 1, np.dtype(np.float32)).ravel()
    screen = aligned[: count * (p + 1) * lanes].reshape(count, p + 1, lanes)
    sample = np.sort(tiles[:: 1 + count // _SAMPLE_ROWS, :, :1], axis=0)
    with np.errstate(over="ignore", under="ignore"):
        centered = np.subtract(tiles, sample[len(sample) // 2], out=screen[:, :p])
        norms = np.einsum("tjl,tjl->tl", centered, centered)
        if not _SQUARED_NORMS[0] < norms.max() < _SQUARED_NORMS[1]:
            return NO_SCREEN
        screen[:, p] = norms * (rounding_slack(p, 2.0**-23) * 2 - 1) / 2
    return screen


def new_queries(screen: HostArray) -> HostArray:
    """Scratch for a tile of queries: their rows, a 1 to take up each ``-h``, and their own."""
    return np.ones((screen.shape[2], screen.shape[1] + 1), np.float32)


@inlined
def set_query(queries: HostArray, lane: int, screen: HostArray, row: int) -> None:
    _, columns, lanes = screen.shape
    leaf, own = np.uint64(row // lanes), np.uint64(row % lanes)
    for j in range(columns - 1):
        queries[lane, j] = screen[leaf, j, own]
    queries[lane, columns] = screen[leaf, columns - 1, own]


@inlined
def passing(leaf: HostArray, queries: HostArray, limits: HostArray, lanes: int) -> int:
    """Those `lanes`, as bits, whose query may have a row of the leaf within its squared limit."""
    passed = 0
    while lanes:  # four at a time; the last may repeat
        a, lanes = _next_lane(lanes, 0)
        b, lanes = _next_lane(lanes, a)
        c, lanes = _next_lane(lanes, a)
        d, lanes = _next_lane(lanes, a)
        found = products_with(leaf, queries, (a, b, c, d), limits)
        passed |= _bit_if_near(found[0], queries, limits, a)
        passed |= _bit_if_near(found[1], queries, limits, b)
        passed |= _bit_if_near(found[2], queries, limits, c)
        passed |= _bit_if_near(found[3], queries, limits, d)
    return passed


@inlined
def _next_lane(lanes: int, otherwise: int) -> tuple[int, int]:
    return lowest_bit(lanes) if lanes else otherwise, lanes & (lanes - 1)


@inlined
def _bit_if_near(products: Vector, queries: HostArray, limits: HostArray, lane: int) -> int:
    at = np.uint64(lane)
    least = -limits[at] / 2 - queries[at, np.uint64(queries.shape[1] - 1)] - _UNDERFLOW
    return (bits(products > least) != 0) << lane
