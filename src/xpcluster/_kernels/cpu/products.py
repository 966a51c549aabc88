"""Euclidean distances that are only to be added up, from a matrix product with an exact recheck.

A squared distance is ``|x|^2 + |y|^2 - 2 x.y``, which takes half the instructions. Where that would
cancel more than a few of float64's 53 bits, the pair is measured as usual.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..metric import Formula, Metric
from .jit import inlined
from .metrics import parameters
from .simd import (
    FOLDS,
    Vector,
    bits,
    filled,
    fma,
    load,
    minimum,
    root_in,
    squares_to,
    store,
    where,
    width,
)
from .tiles import Turn, fill, new_tile, vectors

# With fewer columns, the roots take most of the time.
_FEWEST_COLUMNS = 12
# A squared distance under this share of a squared norm is measured again.
_LEAST_SHARE = 2.0**-8
# Beyond these, a product could overflow or lose digits to underflow.
_SQUARED_NORMS = 1e-200, 1e200
_SAMPLE_ROWS = 64
_SLOTS = 2 * FOLDS  # of the squares to two points


class EuclideanByProducts(NamedTuple):
    """Roots take as long as products, on a unit of their own, but a processor does not look far
    enough ahead to overlap them. So two points get their roots amid the next two's products."""

    norms: HostArray  # squared, of the points
    doubled: HostArray  # the tile times -2
    own: HostArray  # the norms of its rows, and then the least square that each may trust
    squares: HostArray  # to two points
    first: HostArray  # the first of those, or -1

    def begin_tile(self, tile: HostArray, rows: HostArray, first: int) -> None:
        fill(tile, rows, first)
        norms, lanes = filled(tile, 0), width(tile)
        for j in range(len(tile)):
            column = load(tile, j * lanes)
            norms = fma(column, column, norms)
            store(self.doubled, j * lanes, column * -2)
        store(self.own, 0, norms)
        store(self.own, lanes, norms * _LEAST_SHARE)
        self.first[0] = -1

    def scan(
        self, tile: HostArray, points: HostArray, now: Turn, ahead: Vector
    ) -> tuple[Vector, Vector]:
        i, _, second = now
        if second:
            return ahead, ahead
        if self.first[0] != i:
            _roots_then_squares(self, tile, points, i)
        return _roots_then_squares(self, tile, points, i + 2)


@inlined
def _roots_then_squares(
    metric: EuclideanByProducts, tile: HostArray, points: HostArray, first: int
) -> tuple[Vector, Vector]:
    """The roots of the `squares`, which become those to the points from `first` on."""
    last, lanes, squares = len(points) - 1, width(tile), metric.squares
    i, j = (
        np.uint64(first if first < last else last),
        np.uint64(first + 1 if first < last else last),
    )
    a, b = load(metric.own, 0) + metric.norms[i], load(metric.own, 0) + metric.norms[j]
    for column in range(len(tile)):
        doubled, at = load(metric.doubled, column * lanes), np.uint64(column)
        a, b = fma(doubled, points[i, at], a), fma(doubled, points[j, at], b)
        if column & 1 == 0 and column >> 1 < _SLOTS:
            root_in(squares, column >> 1)
    for slot in range((len(tile) + 1) >> 1, _SLOTS):
        root_in(squares, slot)
    least = load(metric.own, lanes)
    if bits(minimum(a, b) < least):
        exact_a, exact_b = squares_to(tile, points, (i, j))
        # Lane by lane, so that a distance does not depend on which rows share its tile.
        a, b = where(a < least, exact_a, a), where(b < least, exact_b, b)
    roots = load(squares, 0), load(squares, lanes)
    store(squares, 0, a)
    store(squares, lanes, b)
    metric.first[0] = first
    return roots


def for_sums(metric: Metric, queries: HostArray, points: HostArray) -> Callable[[], Any]:
    """What makes each thread's `parameters`, for a kernel that only adds distances."""
    usual = partial(parameters, metric, points.dtype)
    is_euclidean = metric.formula == Formula.EUCLIDEAN and not metric.has_missing
    if not (is_euclidean and points.dtype == np.float64 and points.shape[1] >= _FEWEST_COLUMNS):
        return usual
    with np.errstate(over="ignore", under="ignore"):
        norms, own = (np.einsum("ij,ij->i", each, each) for each in (points, queries))
    if not _SQUARED_NORMS[0] < max(norms.max(), own.max()) < _SQUARED_NORMS[1]:
        return usual
    # Far from the origin, or in tight clusters, most pairs would be measured twice.
    step = 1 + len(points) // _SAMPLE_ROWS
    apart = np.square(points[1::step] - points[:-1:step]).sum(axis=1)
    if 4 * np.count_nonzero(apart < 8 * _LEAST_SHARE * norms[1::step]) > len(apart):
        return usual
    return lambda: EuclideanByProducts(
        norms, new_tile(points), vectors(2, points.dtype), vectors(2, points.dtype), np.full(1, -1)
    )
