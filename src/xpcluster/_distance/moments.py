"""Means and standard deviations, whatever the offset or size of the values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _kernels
from .._core.devices import HostArray, to_host
from .._core.rows import Part, Rows
from .._inputs.arrays import Data, anchor_of
from .row_weights import weights_at


def column_terms(
    rows: Rows, low: HostArray, high: HostArray, weights: Data | None = None
) -> HostArray:
    """Each column's anchor and unit, and its mean and SD (n - 1) in those terms, (4, p).

    The mean is subtracted in two steps, so that a large offset costs no digits. The unit is a power
    of two near the column's range, in which no square overflows. Missing values are skipped, and so
    are rows of weight 0. A weighted SD is that of `Moments`.
    """

    def sums(*terms: HostArray, squared: bool, weighted: bool = True) -> HostArray:
        kernels, there = _kernels.for_columns(rows.device), rows.device.asarray(np.array(terms))
        each = (
            kernels.sums(part.rows, there, part.weights if weighted else None, squared=squared)
            for part in _parts(rows, weights)
        )
        return to_host(rows.sum(each, (2, rows.p)))

    anchor, unit = anchor_of(low, high), np.ldexp(1.0, np.frexp(high / 2 - low / 2)[1] - 1)
    weight, total = sums(anchor, unit, 0 * unit, squared=False)
    squares = sums(anchor, unit, total / weight, squared=True)[1]
    count = weight
    if weights is not None:
        count = sums(anchor, unit, 0 * unit, squared=False, weighted=False)[0]
        squares = squares * (count / weight)
    return np.array([anchor, unit, total / weight, np.sqrt(squares / np.maximum(count - 1, 1))])


def weighted_bounds(data: Data, weights: Data | None) -> tuple[HostArray, HostArray]:
    """Each column's least and greatest among the rows of positive weight, or NaN if it has none."""
    if weights is None or weights.low[0] > 0:
        return data.low, data.high
    kernels = _kernels.for_columns(data.device)
    each = np.array(
        data.gather(to_host(kernels.bounds(part.rows)) for part in _parts(data, weights))
    )
    low, high = each[:, 0].min(axis=0).astype(float), each[:, 1].max(axis=0).astype(float)
    return np.where(low > high, np.nan, low), np.where(low > high, np.nan, high)


def _parts(rows: Rows, weights: Data | None) -> Iterator[Part]:
    """With their weights. A row of weight 0 becomes one of missing values."""
    if weights is None:
        yield from rows.parts()
        return
    xp = rows.device.xp
    for part in rows.parts(rows.part_rows(32 + 16 * rows.p)):
        own = weights_at(weights, part.span, rows.device)
        values = part.rows if weights.low[0] > 0 else xp.where(own[:, None] > 0, part.rows, xp.nan)
        yield part._replace(rows=values, weights=own)


@dataclass(frozen=True)
class Moments:
    """Of one column on the host. Those of its blocks add up."""

    n: int = 0
    weight: float = 0.0
    mean: float = math.nan
    spread: float = 0.0  # the root of the mean squared deviation

    @classmethod
    def of(cls, values: HostArray, weights: HostArray | None = None) -> Moments:
        """Missing values are skipped, and so are those of weight 0."""
        counted = values == values if weights is None else (values == values) & (weights > 0)
        values, weights = values[counted], None if weights is None else weights[counted]
        if not (n := len(values)):
            return cls()
        column = values.astype(np.float64, copy=False)[:, None]
        terms = column_terms(Rows.of(column), column.min(axis=0), column.max(axis=0))
        anchor, unit, mean, sd = terms[:, 0].tolist()
        mean, sd = 2 * (anchor / 2 + unit / 2 * mean), unit * sd
        weight = float(n if weights is None else weights.sum())
        if not sd > 0:
            return cls(n, weight, mean)
        if weights is None:
            return cls(n, weight, mean, sd * math.sqrt((n - 1) / n))
        scores = (values - mean) / sd
        shift = float(np.average(scores, weights=weights))
        variance = np.average((scores - shift) ** 2, weights=weights)
        return cls(n, weight, mean + shift * sd, sd * math.sqrt(variance))

    @property
    def sd(self) -> float:
        """With n - 1. Weighted, it estimates the population's, as R's survey::svyvar does."""
        return self.spread * math.sqrt(self.n / (self.n - 1)) if self.n > 1 else math.nan

    def __add__(self, other: Moments) -> Moments:
        """Chan's update."""
        if not (self.n and other.n):
            return self if self.n else other
        weight, difference = self.weight + other.weight, other.mean - self.mean
        ours, theirs = self.weight / weight, other.weight / weight
        mean = self.mean + difference * theirs
        if abs(mean) < 4 * math.ulp(self.mean):
            mean = 0.0  # all else has cancelled, and a table would print the rounding error
        spread = math.hypot(
            math.sqrt(ours) * self.spread,
            math.sqrt(theirs) * other.spread,
            math.sqrt(ours * theirs) * difference,
        )
        return Moments(self.n + other.n, weight, mean, spread)
