"""The least variance that a cluster may have, given how finely a column was recorded.

At a variance of step**2 / 2 pi, a cluster on one rounded value gives that value probability 1. Any
less would raise the likelihood without fitting better. After a log the steps are far from even, so
the floor depends on where the cluster lies.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core.devices import HostArray
from .value_counts import ValueCounts

# Sums of squares in float64 cannot resolve a variance far below this share of the column's.
_LEAST_VARIANCE = 1e-10
# Only a value that recurs in this share of the rows is taken to be rounded.
_LEAST_SHARE = 0.001
# A step over so many times the next one is a stretch with no rows, and says nothing of rounding.
_MOST_RATIO = 2


class Floor(NamedTuple):
    """Variances at some values, in standard units, to be joined by straight lines."""

    values: tuple[float, ...]
    variances: tuple[float, ...]


UNIT_FLOOR = Floor((0.0,), (1.0,))


def variance_floor(column: ValueCounts, center: float, scale: float) -> Floor:
    values, usual = column.values, _usual_step(column, scale)
    widths = np.full(len(values), usual)
    if len(values) > 2:
        rounded = np.flatnonzero(column.counts >= max(2, _LEAST_SHARE * column.rows))
        widths[rounded] = np.maximum(_cell_widths(np.diff(values) / scale, rounded), usual)
    wider = widths > usual * (1 + 1e-6)
    if not wider.any():
        return Floor((0.0,), (usual**2 / (2 * math.pi),))
    knots = np.convolve(wider, [True] * 3, "same")
    at, variances = (values[knots] - center) / scale, widths[knots] ** 2 / (2 * math.pi)
    return Floor(tuple(at.tolist()), tuple(variances.tolist()))


def _usual_step(column: ValueCounts, scale: float) -> float:
    """The median step between distinct values, in standard units."""
    steps = np.sort(column.steps) / scale
    return max(float(steps[(len(steps) - 1) // 2]), math.sqrt(2 * math.pi * _LEAST_VARIANCE))


def _cell_widths(steps: HostArray, at: HostArray) -> HostArray:
    """The width of the interval that was rounded to each of the values `at`."""
    inner = np.clip(at, 1, len(steps) - 1)
    below, above = steps[inner - 1], steps[inner]
    most = _MOST_RATIO * (1 + 1e-6) * (least := np.minimum(below, above))
    below, above = np.where(below > most, least, below), np.where(above > most, least, above)
    return np.select([at < inner, at > inner], [below, above], (below + above) / 2)
