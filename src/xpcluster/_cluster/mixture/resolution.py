"""The least variance that a cluster may have, given how finely a column was recorded.

At a variance of step**2 / 2 pi, a cluster on one rounded value gives that value probability 1. Any
less would raise the likelihood without fitting better. After a log the steps are far from even, so
the floor depends on where the cluster lies.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.devices import Array, HostArray, to_host

# Sums of squares in float64 cannot resolve a variance far below this share of the column's.
_LEAST_VARIANCE = 1e-10
# A column's usual step is the median of at most so many of the steps between its values.
_STEPS_SEEN = 4096
# Only a value that recurs in this share of the rows is taken to be rounded.
_LEAST_SHARE = 0.001
# A step over so many times the next one is a stretch with no rows, and says nothing of rounding.
_MOST_RATIO = 2


class Floor(NamedTuple):
    """Variances at some values, in standard units, to be joined by straight lines."""

    values: tuple[float, ...]
    variances: tuple[float, ...]


UNIT_FLOOR = Floor((0.0,), (1.0,))


def usual_step(values: Array, scale: float) -> float:
    """Between a column's distinct values, which are sorted; in standard units."""
    count = values.shape[0]
    every = 1 + count // _STEPS_SEEN
    seen = np.sort(to_host(values[1::every] - values[: count - 1 : every])) / scale
    return max(float(seen[(len(seen) - 1) // 2]), math.sqrt(2 * math.pi * _LEAST_VARIANCE))


def is_recurring(count: Any, rows: int) -> Any:
    """Whether a value that so many rows hold may have been rounded, or be a point mass."""
    return count >= max(2, _LEAST_SHARE * rows)


def even_floor(step: float) -> Floor:
    return Floor((0.0,), (step**2 / (2 * math.pi),))


def variance_floor(
    values: HostArray, counts: HostArray, center: float, scale: float, usual: float
) -> Floor:
    """From a column's distinct values, sorted, how often each occurs, and their `usual_step`."""
    steps = np.diff(values) / scale
    widths = np.full(len(values), usual)
    if len(values) > 2:
        rounded = np.flatnonzero(is_recurring(counts, counts.sum()))
        widths[rounded] = np.maximum(_cell_widths(steps, rounded), usual)
    wider = widths > usual * (1 + 1e-6)
    if not wider.any():
        return even_floor(usual)
    knots = np.convolve(wider, [True] * 3, "same")
    at, variances = (values[knots] - center) / scale, widths[knots] ** 2 / (2 * math.pi)
    return Floor(tuple(at.tolist()), tuple(variances.tolist()))


def _cell_widths(steps: HostArray, at: HostArray) -> HostArray:
    """The width of the interval that was rounded to each of the values `at`."""
    inner = np.clip(at, 1, len(steps) - 1)
    below, above = steps[inner - 1], steps[inner]
    most = _MOST_RATIO * (1 + 1e-6) * (least := np.minimum(below, above))
    below, above = np.where(below > most, least, below), np.where(above > most, least, above)
    return np.select([at < inner, at > inner], [below, above], (below + above) / 2)
