"""Point masses: many equal values in a continuous column, as at a detection limit.

A Gaussian that shrinks onto one has unbounded likelihood, so it is never taken at its word.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, ndtri

from ..._core.devices import HostArray
from .value_counts import NEIGHBOURS, ValueCounts

# A point mass holds this share of a column at least, and is so many times as common as the values
# around it. Censoring does no harm to ordinary ties, so one at either end needs less.
_LEAST_SHARE = 0.005
_AT_AN_END, _INSIDE = 3, 10
# With fewer distinct values than this, the mode of a rounded column could pass for one.
_FEWEST_VALUES = 12
# So many lesser heaps of a like size show that some values were rounded, as to whole numbers.
_FEWEST_HEAPS = 3


class PointMass(NamedTuple):
    value: float
    side: int  # -1 or 1 if the true values lie below or above `bound`; 0 if they could be anywhere
    bound: float  # the nearest other value
    # Of the true values, were the column one Gaussian.
    mean: float
    variance: float


def point_mass_positions(counts: HostArray, rows: int) -> list[int]:
    """From how often each of a column's distinct values occurs, in their order."""
    if len(counts) < 3:
        return []
    ratios, ends = {}, (0, len(counts) - 1)
    for i in np.flatnonzero(counts >= max(_AT_AN_END, _LEAST_SHARE * rows)).tolist():
        below, above = counts[max(0, i - NEIGHBOURS) : i], counts[i + 1 : i + 1 + NEIGHBOURS]
        ratios[i] = counts[i] / np.median(np.r_[below, above])
    heaps = counts[[i for i, r in ratios.items() if _AT_AN_END <= r < _INSIDE and i not in ends]]

    def stands_out(i: int) -> bool:
        if i in ends:
            return ratios[i] >= _AT_AN_END
        is_rounded = np.count_nonzero(_AT_AN_END * heaps >= counts[i]) >= _FEWEST_HEAPS
        return len(counts) >= _FEWEST_VALUES and ratios[i] >= _INSIDE and not is_rounded

    return list(filter(stands_out, ratios))


def find_point_masses(column: ValueCounts, variance: float) -> tuple[PointMass, ...]:
    def at(i: int) -> PointMass:
        if i in (0, len(column.values) - 1):
            return _censored(column, i)
        below, value, above = column.values[i - 1 : i + 2].tolist()
        nearest = below if value - below <= above - value else above
        return PointMass(value, 0, nearest, value, variance)

    return tuple(map(at, point_mass_positions(column.counts, column.rows)))


def tail(edge: HostArray) -> tuple[HostArray, HostArray]:
    """The mean and variance of a standard Gaussian, given that it is below `edge`."""
    ratio = np.sqrt(2 / np.pi) / erfcx(-edge / np.sqrt(2))
    return -ratio, np.clip(1 - ratio * (edge + ratio), 0, 1)


def entropy(mass: PointMass, share: float) -> float:
    """Of the true values of a point mass that holds this share of its column."""
    gaussian = float(np.log(2 * np.pi * math.e * mass.variance) / 2)
    if not mass.side:
        return gaussian
    mean, variance = tail(edge := ndtri(share))
    return gaussian + float(np.log(share / np.sqrt(variance)) + edge * mean / 2)


def _censored(column: ValueCounts, i: int) -> PointMass:
    values, side = column.values, 1 if i else -1
    bound, edge = float(values[i - side]), ndtri(column.counts[i] / column.rows)
    sd, (mean, variance) = column.moments(without=i).spread / np.sqrt(tail(-edge)[1]), tail(edge)
    beyond = float(sd * (edge - mean))
    return PointMass(float(values[i]), side, bound, bound + side * beyond, float(sd**2 * variance))
