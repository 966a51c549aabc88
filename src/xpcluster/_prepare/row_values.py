"""Options that give a value for each row of a frame, or name the column that holds them."""

from typing import Any

import numpy as np
import pandas as pd

from .._inputs.columns import one_column
from .._inputs.grid import is_xarray, values_at
from .checks import Floats, Mask, first_row


def row_values(frame: pd.DataFrame, values: Any, option: str) -> pd.Series:
    if isinstance(values, str):
        return frame[values if values in frame else one_column(values, frame.columns, option)]
    if is_xarray(values, "DataArray"):
        values = values_at(values, frame.index, option)
    if not isinstance(values, pd.Series):
        if np.ndim(values) != 1:
            raise TypeError(
                f"{option} must be a Series, array or list with a value for each row, or a "
                f"column's name, not {type(values).__name__} with {np.ndim(values)} dimensions."
            )
        if len(values) != len(frame):
            raise ValueError(
                f"{option} has {len(values):,} values for {len(frame):,} rows. If rows were "
                "excluded, pass a Series with the index of the rows kept."
            )
        return pd.Series(values).set_axis(frame.index)
    if values.index.equals(frame.index):
        return values
    if not (values.index.is_unique and frame.index.is_unique):
        raise ValueError(
            f"{option} cannot be lined up with the table, because the index repeats. "
            "Reset the table's index before clustering."
        )
    if values.index.isin(frame.index).sum() < min(len(values), len(frame)):
        raise ValueError(
            f"The index of {option} does not match the table's. Keep the index that was "
            "clustered, or pass an array to match by position."
        )
    return values.reindex(frame.index)


def row_weights(frame: pd.DataFrame, weights: Any, needed: Mask) -> Floats:
    """A row that is not `needed` may lack one, as those outside a survey's subsample do."""
    stated = row_values(frame, weights, "weights")
    mass = pd.to_numeric(stated, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (wrong := needed & ~(np.isfinite(mass) & (mass >= 0))).any():
        raise ValueError(
            f"The weight is {stated[wrong].iloc[0]} in {first_row(frame, wrong)}. "
            "Weights must be 0 or more; give 0 to leave a row out."
        )
    return np.asarray(mass)
