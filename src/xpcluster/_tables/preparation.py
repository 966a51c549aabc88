"""Fitting a recipe: choose, substitute, screen, divide, log, deal with gaps, scale."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from .advice import advise
from .checks import Codes, parse_text
from .columns import Names, as_frame, as_list, bookkeeping, is_number, listed, match, per_column
from .read import TEXT_ATTR
from .recipe import Prepared, Recipe, adjust, usable_rows
from .recipe_format import MISSING_RULES
from .variable import SUBSTITUTES, Variable, mean_and_sd

_NOT_ASKED = "not in the columns asked for"


def prepare(
    frame: Any,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    categorical: bool | Names = False,
    na: Any = None,
    real: Any = None,
    limits: float | str | Mapping[str, float | str] | None = None,
    flags: Mapping[str, str] | None = None,
    substitute: Literal["sqrt2", "half", "limit"] = "sqrt2",
    min_detected: float = 0.0,
    divide_by: str | Mapping[str, str] | None = None,
    log: bool | Names = False,
    missing: Literal["drop", "median", "mean", "keep"] = "drop",
    scale: bool | Names = True,
) -> Prepared:
    """Fit and record the steps from a table to the matrix that is clustered.

    The steps run in the order of the options. An empty or constant column is dropped, and the
    record says so. Wherever an option takes names, they may be globs such as ``"*LA"``.

    Parameters
    ----------
    frame : data frame
        It is not changed.
    columns : str or list of str, optional
        What to cluster; by default every numeric column. Identifiers, row counters, dates, text
        and flags are taken only by their exact name, not by default or by a glob.
    exclude : str or list of str, optional
        Columns to leave out, such as the id and the covariates.
    categorical : bool, str or list of str, default False
        Columns to pass through as categories, for Gower distances and mixture models. True
        means every text, boolean and categorical column.
    na, real : number, list or dict by column, optional
        Values that mean missing, and values that only look so. A value such as -999 that stands
        apart from its column is an error until it is in one of the two.
    limits : number, str or dict by column, optional
        Detection limits: a number, or the name of a column with a limit for each row. A value
        under its limit is a non-detect. Cells read from ``<0.05`` need none.
    flags : dict by column, optional
        The column that is 1 or True where a value is below detection. Without `limits`, a
        flagged cell is taken to hold its limit. NHANES flags are recognised unasked.
    substitute : {"sqrt2", "half", "limit"}, default "sqrt2"
        A non-detect becomes its limit over the square root of 2, half its limit, or its limit.
    min_detected : float, default 0
        Drop a column if a smaller share of its values is detected.
    divide_by : str or dict by column, optional
        The column of creatinine, lipids or mass to divide by.
    log : bool, str or list of str, default False
        Take natural logs of all columns, or of those named.
    missing : {"drop", "median", "mean", "keep"}, default "drop"
        Exclude rows with a gap, impute (after the log), or keep the gaps. A row with no value
        at all is always excluded, and a category is never imputed.
    scale : bool, str or list of str, default True
        Subtract the mean and divide by the standard deviation (n - 1), as R's ``scale`` does, in
        all columns or those named.

    Returns
    -------
    Prepared
        With `data`, `original`, `excluded`, `notes`, `apply` and `to_dict`.
    """
    _require_choice("missing", missing, MISSING_RULES)
    _require_choice("substitute", substitute, tuple(SUBSTITUTES))
    if not (isinstance(min_detected, Real) and 0 <= min_detected <= 1):
        raise ValueError(f"min_detected is a share from 0 to 1, such as 0.6, not {min_detected!r}.")
    frame = as_frame(frame)
    if len(frame) < 2:
        raise ValueError(f"At least two rows are needed, and the table has {len(frame)}.")
    names = list(frame.columns)

    codes = Codes().extended(names, na, real)
    settings = {"limits": limits, "flags": flags, "divide_by": divide_by}
    roles = _supporting_columns(settings, names)
    chosen, categories, unused = _choose(frame, columns, exclude, categorical, roles, codes)
    limit, flag, divisor = (per_column(value, names, option) for option, value in settings.items())
    logged = chosen if log is True else match(log or None, names, "log (--log)")
    variables = [
        Variable(name=name, categorical=True)
        if name in categories
        else Variable(
            name=name,
            flag=flag.get(name),
            limit=checked_limit(name, limit.get(name)),
            substitute=SUBSTITUTES[substitute],
            divide_by=divisor.get(name) if divisor.get(name) != name else None,
            log=name in logged,
        )
        for name in chosen
    ]

    original, below = adjust(frame, variables, codes)
    unused |= _screen(original, below, min_detected)
    variables = _remaining(variables, unused)
    rows = _fitting_rows(original, variables, missing)
    # Leaving rows out can make a column constant. Its gaps then need exclude no row.
    unused |= {v.name: "constant in the rows kept" for v in variables if _constant(rows[v.name])}
    variables = _remaining(variables, unused)
    rows = _fitting_rows(original, variables, missing)

    scaled = chosen if scale is True else match(scale or None, names, "scale")
    fitted = tuple(_fit(v, rows, missing, scale=v.name in scaled) for v in variables)
    recipe = Recipe(fitted, missing, codes.only([name for v in fitted for name in v.inputs]))
    unused = {name: unused[name] for name in names if name in unused}
    return recipe._finish(original, below, unused, advise(original, below, variables))


def _require_choice(option: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{option} must be one of {listed(choices)}, not {value!r}.")


def _supporting_columns(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, str]:
    """Return the columns that hold limits, flags and divisors, each with its role."""
    roles = {}
    for option, setting in settings.items():
        for value in per_column(setting, names, option).values():
            if isinstance(value, str) and value in names:
                roles[value] = f"used for {option}"
            elif isinstance(value, str):
                raise ValueError(f"{option}: there is no column {value!r} in {listed(names, 40)}.")
            elif option != "limits" or not isinstance(value, Real):
                raise TypeError(
                    f"{option} takes a column's name, not {type(value).__name__}. Put values for "
                    "each row in a column of the table, so that a new cohort can bring its own."
                )
    return roles


def checked_limit(name: str, limit: Any) -> float | str | None:
    if limit is None or isinstance(limit, str):
        return limit
    if not 0 < limit < math.inf:
        raise ValueError(f"limits: the limit of {name!r} must be positive, not {limit!r}.")
    return float(limit)


def _choose(
    frame: pd.DataFrame,
    columns: Names | None,
    exclude: Names | None,
    categorical: bool | Names,
    roles: Mapping[str, str],
    codes: Codes,
) -> tuple[list[str], set[str], dict[str, str]]:
    """Return the columns to take, the categorical ones among them, and why the others are not."""
    names = list(frame.columns)
    wanted = names if columns is None else match(columns, names, "columns (--columns)")
    excluded = match(exclude, names, "exclude")
    categories = set(
        match(None if isinstance(categorical, bool) else categorical, names, "categorical")
    )
    by_name = set(map(str, as_list(columns) + as_list(categorical)))

    chosen, unused = [], {name: roles.get(name, _NOT_ASKED) for name in names}
    for name in wanted:
        reason = "left out on request" if name in excluded else None
        if not reason and name not in by_name:
            reason = roles.get(name) or bookkeeping(name, frame[name])
        if not reason and name not in categories:
            # A frame from another reader may hold its numbers, or their strays, as text.
            if name not in frame.attrs.get(TEXT_ATTR, ()):
                parse_text(frame, name, codes)
            if not is_number(frame[name]) and categorical is True:
                categories.add(name)
            elif not is_number(frame[name]) and name not in by_name:
                reason = "text or categories, not numbers"
        if reason:
            unused[name] = reason
        else:
            chosen.append(name)
            del unused[name]
    return chosen, categories, unused


def _constant(column: pd.Series) -> bool:
    return (
        column.min() == column.max()
        if is_number(column) and column.count()
        else column.nunique() < 2
    )


def _screen(original: pd.DataFrame, below: pd.DataFrame, min_detected: float) -> dict[str, str]:
    reasons = {}
    for name, column in original.items():
        count = column.count()
        detected = (count - (below[name] & column.notna()).sum()) / max(count, 1)
        if not count:
            reasons[name] = "empty"
        elif not detected:
            reasons[name] = "never detected"
        elif detected < min_detected:
            reasons[name] = f"{detected:.1%} detected, under the {100 * min_detected:g}% required"
        elif _constant(column):
            reasons[name] = "constant"
    return reasons


def _remaining(variables: Sequence[Variable], unused: Mapping[str, str]) -> list[Variable]:
    if remaining := [v for v in variables if v.name not in unused]:
        return remaining
    asked = [f"{name!r} is {why}" for name, why in unused.items() if why != _NOT_ASKED]
    reasons = "; ".join(asked[:12]) or "none was named"
    raise ValueError(
        f"No column is left to cluster: {reasons}. Name the measurements in `columns` (--columns)."
    )


def _fitting_rows(
    original: pd.DataFrame, variables: Sequence[Variable], missing: str
) -> pd.DataFrame:
    kept = usable_rows(original, variables, missing)
    if kept.sum() < 2:
        gaps = original[[v.name for v in variables]].isna().sum().nlargest(3)
        worst = ", ".join(f"{name!r} ({count:,})" for name, count in gaps.items() if count)
        raise ValueError(
            f"Only {kept.sum()} of {len(kept):,} rows have every column. Most gaps are in {worst}. "
            "Leave those out of `columns` (--columns), or impute with missing='median'."
        )
    return original[kept]


def _fit(variable: Variable, rows: pd.DataFrame, missing: str, *, scale: bool) -> Variable:
    if variable.categorical:
        return variable
    values = variable.logged(rows[variable.name].to_numpy(), rows, fitting=True)
    if missing in ("median", "mean"):
        seen = values[~np.isnan(values)]
        fill = np.median(seen) if missing == "median" else mean_and_sd(seen)[0]
        variable = replace(variable, fill=float(fill))
    if not scale:
        return variable
    values = variable.filled(values)
    center, sd = mean_and_sd(values[~np.isnan(values)])
    if not 0 < sd < math.inf:
        raise ValueError(
            f"Column {variable.name!r} cannot be scaled: its SD overflows or rounds to 0. "
            "Change its unit, or leave it out of `columns` (--columns)."
        )
    return replace(variable, center=center, scale=sd)
