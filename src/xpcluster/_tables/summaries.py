"""The unrounded statistics of one variable in one group."""

from __future__ import annotations

import math

import numpy as np

from .checks import Floats
from .groups import Sample
from .variable import mean_and_sd

_QUANTILES = {"min": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1.0}


def describe(sample: Sample) -> dict[str, float]:
    values, weights = sample.values, sample.weights
    if not len(values):
        return dict.fromkeys(["mean", "sd", *_QUANTILES], math.nan)
    levels = np.array(list(_QUANTILES.values()))
    quantiles = (
        np.quantile(values, levels) if weights is None else _quantiles(values, weights, levels)
    )
    mean, sd = _moments(values, weights)
    return {"mean": mean, "sd": sd, **dict(zip(_QUANTILES, quantiles.tolist(), strict=True))}


def geometric(sample: Sample) -> dict[str, float]:
    """Return the geometric mean and SD, which exist only for positive values."""
    mean = sd = math.nan
    if len(sample.values) and sample.values.min() > 0:
        mean, sd = _moments(np.log(sample.values), sample.weights)
    return {"geometric_mean": math.exp(mean), "gsd": math.exp(sd)}


def shares(sample: Sample, levels: int) -> Floats:
    """Return the share of each level, from its codes."""
    totals = np.bincount(sample.values, sample.weights, minlength=levels)
    return totals / totals.sum() if totals.any() else np.full(levels, np.nan)


def _moments(values: Floats, weights: Floats | None) -> tuple[float, float]:
    """Weighted, the SD estimates the population's, as R's survey::svyvar does."""
    mean, sd = mean_and_sd(values)
    if weights is None or not sd > 0:
        return mean, sd
    scores = (values - mean) / sd
    shift = np.average(scores, weights=weights)
    variance = np.average((scores - shift) ** 2, weights=weights) * len(values) / (len(values) - 1)
    return float(mean + shift * sd), sd * math.sqrt(variance)


def _quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Invert the weighted distribution, taking the midpoint where it is flat."""
    order = np.argsort(values)
    values, reached = values[order], np.cumsum(weights[order]) / weights.sum()
    lower, upper = (
        values[np.minimum(np.searchsorted(reached, levels + slack), len(values) - 1)]
        for slack in (-1e-12, 1e-12)
    )
    return lower + (upper - lower) / 2
