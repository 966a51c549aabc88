"""Pairs of rows that have no distance, found before any method meets them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.devices import Array, HostArray, device_of, to_host
from .._kernels.metric import ANGULAR, Formula, Metric
from .space import Space


def check_defined(space: Space, other: Space | None = None, names: Sequence[str] = "AB") -> None:
    """Refuse rows that have no distance, within `space` or between it and `other`."""
    formula = space.metric.formula
    if not (space.metric.has_missing or formula == Formula.BRAYCURTIS or space.name == "gower"):
        return
    # Two rows of absences are at Jaccard distance 0, as in R, provided that they share a column.
    probe = Metric(Formula.MANHATTAN, has_missing=True) if space.name == "jaccard" else space.metric
    probe = replace(probe, undefined=math.nan)
    device, xp = space.device, space.device.xp
    with device.activate():
        if other is None:
            suspects = _suspects(space.rows, probe)
            against = space
        else:
            both = xp.concat([space.rows, other.rows])
            suspects = np.arange(space.n if len(_suspects(both, probe)) else 0)
            against = other
        for first, last in space.slices(len(suspects), against.n, 3 * against.n * space.itemsize):
            chosen = suspects[first:last]
            undefined = xp.isnan(space.kernels.distances(space.take(chosen), against.rows, probe))
            if other is None:
                undefined &= device.asarray(chosen)[:, None] != device.arange(space.n)
            if xp.any(undefined):
                i, j = np.argwhere(to_host(undefined))[0].tolist()
                a, b = space.output.row_name(int(chosen[i])), against.output.row_name(j)
                pair = (
                    f"{a} and {b}" if other is None else f"{a} of {names[0]} and {b} of {names[1]}"
                )
                raise ValueError(
                    f"{pair} have no {space.name} distance: {_why_undefined(probe.formula)}. "
                    "Leave one of them out, or impute the missing values."
                )


def _why_undefined(formula: Formula) -> str:
    return {
        Formula.BRAYCURTIS: "they share no column in which either is above zero",
        Formula.GOWER: "they share no column that counts",
        Formula.COSINE: "one is zero in all the columns that they share, if they share any",
        Formula.CORRELATION: "one is constant in the columns that they share, if they share any",
        Formula.SPEARMAN: "one is constant in the columns that they share, if they share any",
    }.get(formula, "they share no column")


def _suspects(rows: Array, metric: Metric) -> HostArray:
    """Rows with so few telling values that another row's missing values could hide them all."""
    xp = device_of(rows).xp
    telling = ~xp.isnan(rows)
    most_missing = xp.max(xp.count_nonzero(~telling, axis=1))
    if metric.formula == Formula.GOWER:
        weights, floors = xp.unstack(xp.reshape(metric.table, (2, -1)))
        telling = (rows > floors) & (weights > 0)
    elif metric.formula in (Formula.BRAYCURTIS, Formula.COSINE):
        telling = xp.abs(rows) > 0
    elif metric.formula in ANGULAR:
        ordered = xp.sort(xp.where(telling, rows, xp.inf), axis=1)
        telling = (ordered[:, 1:] > ordered[:, :-1]) & xp.isfinite(ordered[:, 1:])
    return np.flatnonzero(to_host(xp.count_nonzero(telling, axis=1) <= most_missing))
