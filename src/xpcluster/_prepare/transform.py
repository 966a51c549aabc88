"""From the values that tables describe to those that are scaled: the steps that see whole rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._core.options import spell
from .checks import Floats, first_row
from .imputation import impute
from .variable import Variable


def logged(numeric: Sequence[Variable], original: pd.DataFrame, *, fitting: bool = False) -> Floats:
    # One array: pandas sets a column in a time that grows with the number of columns.
    values = np.empty((len(original), len(numeric)), order="F")
    for column, v in zip(values.T, numeric, strict=True):
        column[:] = v.logged(original[v.name].to_numpy(), original, fitting=fitting)
    return values


def unscaled(
    numeric: Sequence[Variable], original: pd.DataFrame, *, fitting: bool = False
) -> Floats:
    """Log, impute by regression, and compose. A missing value that has a `fill` is still NaN."""
    values = logged(numeric, original, fitting=fitting)
    if normals := [v.normal for v in numeric if v.normal]:
        impute(values, normals)
        for column, v in zip(values.T, numeric, strict=True):
            v.finite(column, original)
    if parts := [j for j, v in enumerate(numeric) if v.part]:
        # Row by row in memory, so that a row's sum does not depend on how many rows come with it.
        amounts = np.ascontiguousarray(values[:, parts])
        if numeric[parts[0]].part == "clr":
            values[:, parts] = amounts - amounts.mean(axis=1, keepdims=True)
        else:
            values[:, parts] = _shares(amounts, original)
    return values


def _shares(amounts: Floats, rows: pd.DataFrame) -> Floats:
    amounts = np.maximum(amounts, 0)  # only a prediction can be negative here
    largest = amounts.max(axis=1, keepdims=True)
    if (empty := largest[:, 0] == 0).any():
        raise ValueError(
            f"Every part is 0 in {first_row(rows, empty)}, so there are no shares. Leave such "
            f"rows out, or give detection limits with {spell('limits')}."
        )
    amounts /= largest  # so that the total cannot overflow
    return amounts / amounts.sum(axis=1, keepdims=True)
