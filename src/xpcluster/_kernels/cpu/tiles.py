"""Tiles: a few dozen rows, transposed so that one vector holds one column of them all."""

from typing import TypeAlias

import numpy as np

from ..._core.devices import HostArray
from .jit import inlined
from .simd import BYTES, PATCH_COLUMNS, PATCH_ROWS, Vector, prefetch, squares_to, transpose, width

# A point, the one that follows it or -1, and whether it is the second of two.
Turn: TypeAlias = tuple[int | np.int64, int | np.int64, bool]


def lane_count(rows: HostArray) -> int:
    return BYTES // rows.itemsize


def index_dtype(rows: HostArray) -> np.dtype[np.signedinteger]:
    """Integers that have as many lanes as the rows."""
    return np.dtype(f"i{rows.itemsize}")


def vectors(count: int, dtype: np.dtype[np.generic]) -> HostArray:
    """Scratch for `count` vectors, on a cache line's boundary."""
    raw = np.zeros(count * BYTES + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + count * BYTES].view(dtype).reshape(count, -1)


def new_tile(rows: HostArray) -> HostArray:
    return vectors(rows.shape[1], rows.dtype)


def all_tiles(rows: HostArray) -> HostArray:
    """Every row, (tiles, p, lanes), for code that passes over the same rows many times."""
    (n, p), lanes = rows.shape, lane_count(rows)
    count = -(-n // lanes)
    tiles = vectors(count * p, rows.dtype).reshape(count, p, lanes)
    tiles[:-1] = rows[: (count - 1) * lanes].reshape(-1, lanes, p).transpose(0, 2, 1)
    tiles[-1, :, : n - (count - 1) * lanes] = rows[(count - 1) * lanes :].T
    return tiles


@inlined
def gather(tile: HostArray, rows: HostArray, picks: HostArray, first: int, count: int) -> None:
    """Fill a tile with ``rows[picks[first:first + count]]``. `picks` may be read, and must name
    real rows, up to the next multiple of `PATCH_ROWS`. Lanes beyond those keep what they held."""
    if rows.shape[1] >= PATCH_COLUMNS:
        for lane in range(0, count, PATCH_ROWS):
            transpose(rows, picks, first + lane, tile, lane)
        return
    for j in range(rows.shape[1]):
        for lane in range(count):
            tile[j, lane] = rows[picks[np.uint64(first + lane)], j]


@inlined
def fill(tile: HostArray, rows: HostArray, first: int) -> None:
    """Fill a tile with the rows from `first` on. The last row repeats in spare lanes."""
    if rows.shape[1] >= PATCH_COLUMNS:
        fetch(rows, first + width(tile), width(tile))
        for lane in range(0, width(tile), PATCH_ROWS):
            transpose(rows, None, first + lane, tile, lane)
        return
    last = len(rows) - 1
    for j in range(rows.shape[1]):
        for lane in range(width(tile)):
            tile[j, lane] = rows[np.uint64(first + lane if first + lane < last else last), j]


@inlined
def fetch(rows: HostArray, first: int, count: int) -> None:
    """Ask for rows ahead of need: the processor cannot foresee the order in which they are read."""
    p = rows.shape[1]
    for at in range(first * p, (first + count) * p, width(rows) * 64 // BYTES):  # a cache line
        prefetch(rows, at)
    prefetch(rows, (first + count) * p - 1)


@inlined
def squared_distances(tile: HostArray, points: HostArray, i: int) -> Vector:
    return squares_to(tile, points, (i,))[0]


@inlined
def turn(first: int, i: int, last: int) -> Turn:
    """In a loop over ``range(first, last)``."""
    return np.int64(i), np.int64(i + 1 if i + 1 < last else -1), (i - first) & 1 == 1


@inlined
def next_squares(
    tile: HostArray, points: HostArray, now: Turn, ahead: Vector
) -> tuple[Vector, Vector]:
    """`squared_distances` in a loop, which carries `ahead` along.

    Every other turn measures two points at once, so that a tile is read half as often.
    """
    i, following, second = now
    if second:
        return ahead, ahead
    if following < 0:
        return squared_distances(tile, points, int(i)), ahead
    return squares_to(tile, points, (i, following))
