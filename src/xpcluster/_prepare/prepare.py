"""Fitting a recipe: choose, substitute, screen, divide, log, impute, compose, scale."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from .._core.options import OptionError, spell
from .._core.prose import listed
from .._core.types import MissingCodes, Names, Table, Values
from .._inputs.columns import as_frame, is_number, match, per_column
from .._read.cells import blank_codes
from .._read.codes import Codes
from .adjusted import Adjusted, adjust, read_inputs
from .advice import advise
from .checks import Floats, Mask
from .fitting import fit_variables
from .nondetects import (
    flags_mark_substitutes,
    on_contradicted_limits,
    require_detection_options_to_act,
)
from .recipe import Prepared, Recipe
from .record import LeftOut, Reason
from .row_values import row_weights
from .rules import Composition, MissingRule, Negatives, Scaling, Zeros
from .selection import Selection, Steps, checked_limit, require_effect, select, weight_column
from .variable import SUBSTITUTES, Variable


def prepare(
    frame: Table,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    categorical: bool | Names = False,
    continuous: Names | None = None,
    na: MissingCodes | None = None,
    real: MissingCodes | None = None,
    limits: float | str | Mapping[str, float | str] | None = None,
    flags: Mapping[str, str] | None = None,
    substitute: Literal["sqrt2", "half", "limit"] = "sqrt2",
    min_detected: float = 0.0,
    divide_by: str | Mapping[str, str] | None = None,
    negatives: Negatives = "keep",
    zeros: Zeros = "keep",
    log: bool | Names = False,
    missing: MissingRule = "drop",
    composition: Composition | None = None,
    parts: Names | None = None,
    scale: bool | Names = True,
    scaling: Scaling = "sd",
    weights: Values | None = None,
) -> Prepared:
    """Fit and record the steps from a table to the matrix that is clustered.

    The steps run in the order of the options. An empty or constant column is dropped, and the
    record says so. Wherever an option takes names, they may be globs such as ``"*LA"``. An option
    that can have no effect is an error.

    Parameters
    ----------
    frame : data frame
        It is not changed.
    columns : str or list of str, optional
        What to cluster; by default every measurement. Identifiers, row counters, dates, text and
        flags are taken only by their exact name. So are codes for categories, such as sex, unless
        a glob finds nothing else.
    exclude : str or list of str, optional
        Columns to leave out, such as the id and the covariates.
    categorical : bool, str or list of str, default False
        Columns to pass through as categories, for Gower distances and mixture models. True
        means every text, boolean and categorical column, and every column of codes.
    continuous : str or list of str, optional
        Columns of a few small whole numbers that are amounts, and not codes for categories.
    na, real : number, list or dict by column, optional
        Values that mean missing, and values that only look so. A value such as -999 that stands
        apart from its column is an error until it is in one of the two. So is a code given for
        all columns that lies among the ordinary values of one.
    limits : number, str or dict by column, optional
        Detection limits: a number, or the name of a column with a limit for each row. A value
        under its limit is a non-detect. Cells read from ``<0.05`` need none.
    flags : dict by column, optional
        The column that is 1 or True where a value is below detection. Without `limits`, a
        flagged cell is taken to hold its limit, unless it plainly holds a substitute, as in
        NHANES, whose flags are recognised unasked.
    substitute : {"sqrt2", "half", "limit"}, default "sqrt2"
        A non-detect becomes its limit over the square root of 2, half its limit, or its limit.
    min_detected : float, default 0
        Drop a column if a smaller share of its values is detected.
    divide_by : str or dict by column, optional
        The column of creatinine, lipids or mass to divide by.
    negatives : {"keep", "zero"}, default "keep"
        Set negative readings to 0, in the columns that are logged or are `parts`. Kept, they are
        an error there.
    zeros : {"keep", "half-minimum"}, default "keep"
        In the same columns, replace 0 by half the column's smallest positive value.
    log : bool, str or list of str, default False
        Take natural logs of all columns but the `parts`, or of those named.
    missing : {"drop", "median", "mean", "regression", "keep"}, default "drop"
        Exclude rows with a missing value, impute (after the log), or keep the missing values.
        "regression" imputes the conditional mean given the row's other measurements, under a
        normal distribution that is fitted by EM with a ridge prior [1]_. A row with no value at
        all is always excluded, and a category is never imputed.
    composition : {"shares", "clr"}, optional
        Cluster each part's share of the row's total, or its centered log-ratio [2]_. A row that
        lacks a part is excluded, unless `missing` is "regression".
    parts : str or list of str, optional
        The columns of the composition; by default every measurement that is clustered.
    scale : bool, str or list of str, default True
        Subtract the mean and divide by the standard deviation (n - 1), as R's ``scale`` does, in
        all columns or those named.
    scaling : {"sd", "robust"}, default "sd"
        "robust" takes the median, and the interquartile range over 1.349, of the observed values.
        Where most of them are equal, it divides by their standard deviation.
    weights : Series, array, list or str, optional
        A weight for each row, or their column, for the statistics that impute and scale. A row of
        weight 0 is prepared, but counts for nothing in those.

    Returns
    -------
    Prepared
        With `data`, `original`, `excluded`, `notes`, `apply` and `to_dict`.

    References
    ----------
    .. [1] Schafer, J. L. (1997). Analysis of Incomplete Multivariate Data. Chapman & Hall.
    .. [2] Aitchison, J. (1986). The Statistical Analysis of Compositional Data. Chapman & Hall.

    Examples
    --------
    >>> import xpcluster as xc
    >>> cohort = xc.datasets.simulate_exposures(200, 4, cohort=True, rng=0)
    >>> xc.prepare(cohort, columns=["lead", "cadmium"], log=True).data.shape
    (200, 2)
    """
    steps = Steps(
        columns=columns,
        exclude=exclude,
        categorical=categorical,
        continuous=continuous,
        na=na,
        real=real,
        limits=limits,
        flags=flags,
        substitute=substitute,
        min_detected=min_detected,
        divide_by=divide_by,
        negatives=negatives,
        zeros=zeros,
        log=log,
        missing=missing,
        composition=composition,
        parts=parts,
        scale=scale,
        scaling=scaling,
        weights=weights,
    )
    return fit_recipe(as_frame(frame), steps)._of(frame)


def fit_recipe(
    frame: pd.DataFrame,
    steps: Steps,
    count_detects: Callable[[Sequence[Variable], Codes], pd.DataFrame] | None = None,
) -> Prepared:
    """If `frame` is a sample, `count_detects` gives the `detection_counts` of all rows."""
    if len(frame) < 2:
        raise ValueError(f"At least two rows are needed, and the table has {len(frame)}.")
    names = list(frame.columns)
    codes = Codes().extended(names, steps.na, steps.real)
    selection = select(frame, steps, codes)
    unused = {name: LeftOut(reason) for name, reason in selection.left_out.items()}
    variables = _remaining(_variables(names, steps, selection), unused)
    _require_effects(names, steps, selection)
    read_inputs(frame, variables, codes)
    variables = [replace(v, prefilled=flags_mark_substitutes(v, frame, codes)) for v in variables]

    adjusted = adjust(frame, variables, codes)
    counts = count_detects(variables, codes) if count_detects else adjusted.detection_counts()
    unused |= _screen(adjusted.values, counts, steps.min_detected)
    remaining = _remaining(variables, unused)
    rows = _fitting_rows(adjusted, remaining, steps.missing)
    # Leaving rows out can make a column constant. Its missing values then need exclude no row.
    constant = LeftOut(Reason.CONSTANT_IN_ROWS_KEPT)
    unused |= {v.name: constant for v in remaining if _constant(rows[v.name])}
    remaining = _remaining(remaining, unused)
    if steps.weights is not None:
        counted = _weights(frame, steps, codes, adjusted.usable_rows(remaining, steps.missing)) > 0
        constant = LeftOut(Reason.CONSTANT_IN_WEIGHTED_ROWS)
        unused |= {
            v.name: constant for v in remaining if _constant(adjusted.values[v.name][counted])
        }
        remaining = _remaining(remaining, unused)
    rows, weights = _fitting_rows(adjusted, remaining, steps.missing), None
    if steps.weights is not None:
        kept = adjusted.usable_rows(remaining, steps.missing)
        weights = _weights(frame, steps, codes, kept)[kept]
    require_detection_options_to_act(adjusted, variables, remaining, steps)

    scaled = _named(steps.scale, "scale", names, selection, steps)
    _require_rules_to_act(remaining, steps, scaled)
    fitted = fit_variables(remaining, rows, weights, steps, scaled)
    recipe = Recipe(fitted, steps.missing, codes.only([name for v in fitted for name in v.inputs]))
    unused = {name: unused[name] for name in names if name in unused}
    notes = *on_contradicted_limits(remaining, frame, codes), *advise(adjusted, remaining, unused)
    prepared = recipe._finish(adjusted, unused, scaled, notes)
    if weights is None:
        return prepared
    name = weight_column(steps, names)
    return replace(
        prepared,
        weights=pd.Series(weights, rows.index, name=name),
        _record=replace(prepared._record, weighted=True, weight=name),
    )


def _weights(frame: pd.DataFrame, steps: Steps, codes: Codes, kept: Mask) -> Floats:
    """With 0 for the rows that are not kept."""
    stated = steps.weights
    if name := weight_column(steps, list(frame.columns)):
        stated = blank_codes(frame[name], codes.of_design(name))
    weights = np.where(kept, row_weights(frame, stated, kept), 0)
    if np.count_nonzero(weights) < 2:
        raise OptionError("weights", "must be positive in at least two of the rows kept.")
    return weights


def _variables(names: Sequence[str], steps: Steps, selection: Selection) -> list[Variable]:
    limit = per_column(steps.limits, names, "limits")
    flag = per_column(steps.flags, names, "flags")
    divisor = per_column(steps.divide_by, names, "divide_by")
    logged, parts = _named(steps.log, "log", names, selection, steps), set[str]()
    if steps.composition:
        parts = _named(steps.parts is None or steps.parts, "parts", names, selection, steps)
        if logged & parts and (steps.log is not True or logged <= parts):
            raise OptionError(
                "log",
                f": {listed(sorted(logged & parts))} cannot be both logged and parts of a "
                f"composition. Leave it out: {spell('composition', 'clr')} takes its own logs.",
            )
    return [
        Variable(name=name, categorical=True)
        if name in selection.categories
        else Variable(
            name=name,
            flag=flag.get(name),
            limit=checked_limit(name, limit.get(name)),
            substitute=SUBSTITUTES[steps.substitute],
            divide_by=divisor.get(name) if divisor.get(name) != name else None,
            negative_to_zero=steps.negatives == "zero" and (name in logged or name in parts),
            log=name in logged and name not in parts,
            part=steps.composition if name in parts else None,
        )
        for name in selection.chosen
    ]


def _named(
    setting: bool | Names, option: str, names: Sequence[str], selection: Selection, steps: Steps
) -> set[str]:
    """The numeric columns that a step is for."""
    if setting is True:
        return set(selection.numeric) - set(steps.counts)
    return set(selection.numeric) & set(match(setting or None, names, option))


def _require_effects(names: Sequence[str], steps: Steps, selection: Selection) -> None:
    numeric = set(selection.numeric)
    used = {*selection.chosen, *(n for n, why in steps.barred.items() if why is Reason.COVARIATE)}
    for option, setting in (("categorical", steps.categorical), ("continuous", steps.continuous)):
        if not isinstance(setting, bool):
            require_effect(option, setting, names, used, "the columns used")
    require_effect("parts", steps.parts, names, numeric, "the measurements clustered")
    for option in ("limits", "flags", "divide_by", "log", "scale"):
        setting = getattr(steps, option)
        if isinstance(setting, Mapping) or (option in ("log", "scale") and setting is not True):
            require_effect(option, setting or None, names, numeric, "the measurements clustered")
        elif setting is not None and option != "scale" and not numeric:
            raise OptionError(option, "would do nothing, since only categories are clustered.")


def _require_rules_to_act(
    variables: Sequence[Variable], steps: Steps, scaled: Collection[str]
) -> None:
    numeric = [v for v in variables if not v.categorical]
    parts = [v.name for v in numeric if v.part]
    if steps.composition and len(parts) < 2:
        left = f"only {parts[0]!r}" if parts else "none"
        raise OptionError("composition", f"needs two or more parts that vary, and has {left}.")
    for option in ("negatives", "zeros"):
        if getattr(steps, option) != "keep" and not any(v.must_be_positive for v in numeric):
            raise OptionError(
                option,
                "would do nothing, since it is for columns that are logged or are parts of a "
                f"composition. Give {spell('log')} or {spell('composition')}, or leave it out.",
            )
    if steps.missing == "regression" and len(numeric) < 2:
        raise OptionError(
            "missing", ": 'regression' needs two or more measurements, to predict one from another."
        )
    if steps.missing in ("median", "mean") and parts and len(parts) == len(numeric):
        raise OptionError(
            "missing",
            f": a {steps.missing} ignores the row's total, so it cannot stand for a part of a "
            f"composition. Use {spell('missing', 'regression')}.",
        )
    if steps.scaling == "robust" and not any(v.name in scaled for v in numeric):
        raise OptionError("scaling", "would do nothing, since no column is scaled.")


def _constant(column: pd.Series) -> bool:
    if is_number(column) and len(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return not np.fmin.reduce(values) < np.fmax.reduce(values)
    return column.nunique() < 2


def _screen(values: pd.DataFrame, counts: pd.DataFrame, min_detected: float) -> dict[str, LeftOut]:
    reasons = {}
    for name, column in values.items():
        detected = counts.at[name, "detected"] / max(counts.at[name, "values"], 1)
        if not column.count():
            reasons[name] = LeftOut(Reason.EMPTY)
        elif not detected:
            reasons[name] = LeftOut(Reason.NEVER_DETECTED)
        elif detected < min_detected:
            reasons[name] = LeftOut(Reason.RARELY_DETECTED, float(detected), min_detected)
        elif _constant(column):
            reasons[name] = LeftOut(Reason.CONSTANT)
    return reasons


def _remaining(variables: Sequence[Variable], unused: Mapping[str, LeftOut]) -> list[Variable]:
    if remaining := [v for v in variables if v.name not in unused]:
        return remaining
    unasked = (Reason.NOT_ASKED, Reason.ID)
    asked = [f"{name!r} is {why}" for name, why in unused.items() if why.reason not in unasked]
    reasons = "; ".join(asked[:12]) or "none was named"
    raise ValueError(
        f"No column is left to cluster: {reasons}. Name the measurements in {spell('columns')}."
    )


def _fitting_rows(adjusted: Adjusted, variables: Sequence[Variable], missing: str) -> pd.DataFrame:
    kept = adjusted.usable_rows(variables, missing)
    if kept.sum() < 2:
        missing_cells = adjusted.values[[v.name for v in variables]].isna().sum().nlargest(3)
        worst = ", ".join(f"{name!r} ({count:,})" for name, count in missing_cells.items() if count)
        raise ValueError(
            f"{'Only one' if kept.any() else 'None'} of the {len(kept):,} rows has every column. "
            f"Most missing values are in {worst}. Leave those out with {spell('exclude')}, or "
            f"impute with {spell('missing', 'regression')}."
        )
    return adjusted.values[kept]
