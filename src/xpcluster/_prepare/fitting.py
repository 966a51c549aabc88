"""Estimating the values that a recipe freezes."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.options import spell
from .._distance.moments import Moments
from .._distance.quartiles import quartiles
from .checks import Floats, Mask
from .imputation import fit_normal
from .selection import Steps
from .transform import logged, unscaled
from .variable import Variable

_NORMAL_IQR = 1.3489795003921634  # in SDs
_ROUNDING = 1e-12


def fit_variables(
    variables: Sequence[Variable],
    rows: pd.DataFrame,
    weights: Floats | None,
    steps: Steps,
    scaled: Collection[str],
) -> tuple[Variable, ...]:
    if weights is not None:
        rows, weights = rows[weights > 0], weights[weights > 0] / weights.max()
    numeric = [v for v in variables if not v.categorical]
    if steps.zeros == "half-minimum":
        numeric = [_with_zero(v, rows[v.name]) if v.must_be_positive else v for v in numeric]
    if steps.missing == "regression":
        normals = fit_normal(
            logged(numeric, rows, fitting=True), weights, [v.name for v in numeric]
        )
        numeric = [replace(v, normal=normal) for v, normal in zip(numeric, normals, strict=True)]
    fitted = {}
    for v, values in zip(numeric, unscaled(numeric, rows, fitting=True).T, strict=True):
        scale, robust = v.name in scaled, steps.scaling == "robust"
        if v.part and scale:
            _require_part_to_vary(v, values)
        v = _with_moments(v, values, weights, steps.missing, scale=scale and not robust)
        if scale and robust:
            v = _with_quartiles(v, values, weights, rows[v.name].notna().to_numpy())
        fitted[v.name] = v
    return tuple(fitted.get(v.name, v) for v in variables)


def half_minimum(column: pd.Series) -> float:
    """NaN if no value is positive."""
    return float(column[column > 0].min()) / 2


def observed_median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        return float(np.nanmedian(values))
    seen = ~np.isnan(values)
    return quartiles(values[seen], weights[seen])["median"]


def _with_zero(variable: Variable, column: pd.Series) -> Variable:
    if not (zero := half_minimum(column)) > 0:
        raise ValueError(
            f"Column {variable.name!r} has no positive value whose half could replace its zeros. "
            f"Leave it out with {spell('exclude')}."
        )
    return replace(variable, zero=zero)


def _require_part_to_vary(variable: Variable, values: Floats) -> None:
    """Scaling would blow rounding errors up into clusters."""
    if np.ptp(values) <= _ROUNDING * (1 if variable.part == "clr" else values.max()):
        raise ValueError(
            f"Column {variable.name!r} is the same part of every row, so it cannot be scaled. "
            f"Leave it out with {spell('exclude')}, or choose other {spell('parts')}."
        )


def _with_moments(
    variable: Variable, values: Floats, weights: Floats | None, missing: str, *, scale: bool
) -> Variable:
    if missing == "median":
        variable = replace(variable, fill=observed_median(values, weights))
    total = None if weights is None else float(weights.sum())
    moments = Moments.of(values, weights)
    return variable.fitted(moments, len(values), missing, scale=scale, weight=total)


def _with_quartiles(
    variable: Variable, values: Floats, weights: Floats | None, observed: Mask
) -> Variable:
    """Of the observed values alone: imputed ones crowd the middle, and would narrow the IQR."""
    values, weights = values[observed], None if weights is None else weights[observed]
    if float(values.max()) - float(values.min()) == np.inf:
        raise ValueError(
            f"Column {variable.name!r} cannot be scaled: its range overflows. Change its unit."
        )
    q1, median, q3 = quartiles(values, weights).values()
    # Where most values are one substitute, the IQR is 0, or so small that the column would rule.
    if quartiles(np.abs(values - median), weights)["median"] > _ROUNDING * abs(median):
        return replace(variable, center=median, scale=(q3 - q1) / _NORMAL_IQR, scaled_by="iqr")
    by_sd = variable.fitted(Moments.of(values, weights), len(values), "keep", scale=True)
    return replace(variable, center=median, scale=by_sd.scale, scaled_by="median-sd")
