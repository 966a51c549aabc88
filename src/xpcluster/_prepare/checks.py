"""Getting a column as measurements, and stopping at values that cannot be measurements."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import spell, spell_row
from .._core.prose import counted
from .._inputs.columns import is_number, is_text
from .._read.cells import Spelling, blank_codes, type_text
from .._read.codes import Codes

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def first_row(frame: pd.DataFrame, wrong: Mask) -> str:
    """Name the first row at fault, and say how many there are."""
    count = int(wrong.sum())
    others = f" and {counted(count - 1, 'other')}" if count > 1 else ""
    return spell_row(frame.index[np.argmax(wrong)]) + others


def parse_text(frame: pd.DataFrame, name: str, codes: Codes, *, measured: bool = False) -> None:
    """In place, type a text column as `read_table` would have, with its non-detect companion."""
    if is_text(frame[name]):
        spelling = Spelling(na=codes.na.get(name, ()), measured=measured)
        for key, column in type_text(name, frame[name], spelling, spell_row).named(name).items():
            frame[key] = column.array


def measurements(frame: pd.DataFrame, name: str, codes: Codes) -> Floats:
    """Return a copy of a column as float64, with NaN for missing values and declared codes."""
    parse_text(frame, name, codes, measured=True)
    column = frame[name]
    if not (is_number(column) or column.dtype.kind == "b"):
        example = column.dropna().head(1).astype(str).tolist()
        raise ValueError(
            f"Column {name!r} does not hold measurements (it is {column.dtype}, such as "
            f"{example}). Convert it to numbers, leave it out of {spell('columns')}, or name it "
            f"in {spell('categorical')}."
        )
    column = blank_codes(column, codes.na.get(name))
    values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Column {name!r} is infinite in {first_row(frame, infinite)}. "
            "Correct the value, or make it missing."
        )
    return values
