"""Getting a column as measurements, and stopping at values that cannot be measurements."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .cells import Spelling, blank_codes, read_column, split_codes
from .columns import as_list, counted, is_number, is_text, per_column

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_LOW_CODES = [-9, -77, -88, -99, -99.9, -99.99, -200, -777, -888, -998, -999, -999.9, -999.99]
_LOW_CODES += [-7777, -8888, -9998, -9999, -9999.9, -99999, -999999, -32768]
_HIGH_CODES = [777, 888, 998, 999, 999.9, 999.99, 7777, 8888, 9998, 9999, 9999.9, 77777, 99999]
_HIGH_CODES += [999999]
# These are ordinary values too, so only a repeat is suspect.
_WEAK_CODES = [-1, -7, -8, 77, 88, 99, 99.9]
_CODES = np.array(_LOW_CODES + _HIGH_CODES + _WEAK_CODES, dtype=np.float32)


def row_name(label: Any) -> str:
    return f"the row with index {label}"


def first_row(frame: pd.DataFrame, wrong: Mask) -> str:
    """Name the first row at fault, and say how many there are."""
    count = int(wrong.sum())
    others = f" and {counted(count - 1, 'other')}" if count > 1 else ""
    return row_name(frame.index[np.argmax(wrong)]) + others


@dataclass(frozen=True)
class Codes:
    """By column, the values that mean missing (`na`) and those that only look so (`real`)."""

    na: Mapping[str, Sequence[float | str]] = field(default_factory=dict)
    real: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def extended(self, names: Sequence[str], na: Any, real: Any) -> Codes:
        """Add the user's options: one value, a list, or either by column."""
        missing, genuine = dict(self.na), dict(self.real)
        for name, codes in _by_column(na, names, "na").items():
            missing[name] = [*missing.get(name, ()), *map(_plain, codes)]
        for name, codes in _by_column(real, names, "real").items():
            numbers, words = split_codes(codes)
            if len(numbers) < len(words):
                raise ValueError(f"real takes numbers, not {codes!r}.")
            genuine[name] = [*genuine.get(name, ()), *numbers]
        return Codes(missing, genuine)

    def only(self, names: Sequence[str]) -> Codes:
        return Codes(
            {name: self.na[name] for name in names if name in self.na},
            {name: self.real[name] for name in names if name in self.real},
        )


def _by_column(setting: Any, names: Sequence[str], option: str) -> dict[str, list[Any]]:
    spread = per_column(
        setting if isinstance(setting, Mapping) else as_list(setting), names, option
    )
    return {name: listing for name, codes in spread.items() if (listing := as_list(codes))}


def _plain(code: Any) -> float | str:
    """Return a code as a value that JSON can hold."""
    return float(code) if isinstance(code, Real) and math.isfinite(code) else str(code)


def parse_text(frame: pd.DataFrame, name: str, codes: Codes, *, measured: bool = False) -> None:
    """In place, type a text column as `read_table` would have, with its non-detect companion."""
    if is_text(frame[name]):
        spelling = Spelling(na=codes.na.get(name, ()), measured=measured)
        for key, column in read_column(name, frame[name], spelling, row_name).items():
            frame[key] = column.array


def measurements(frame: pd.DataFrame, name: str, codes: Codes) -> Floats:
    """Return a copy of a column as float64, with NaN for gaps and declared codes."""
    parse_text(frame, name, codes, measured=True)
    column = frame[name]
    if not (is_number(column) or column.dtype.kind == "b"):
        example = column.dropna().head(1).astype(str).tolist()
        raise ValueError(
            f"Column {name!r} does not hold measurements (it is {column.dtype}, such as "
            f"{example}). Convert it to numbers, leave it out of `columns` (--columns), or name "
            "it in `categorical`."
        )
    column = blank_codes(column, codes.na.get(name))
    values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Column {name!r} is infinite in {first_row(frame, infinite)}. "
            "Correct the value, or make it a gap."
        )
    real = np.array(codes.real.get(name, ()), dtype=np.float32)
    for code, count in _suspects(values):
        if code not in real:
            raise ValueError(
                f"Column {name!r} holds {code:g} in {counted(count, 'row')}, apart from its other "
                f"values: that looks like a code for missing. If it is, say na={code:g} "
                f"(--na={code:g}). If it is a real value, say real={code:g}."
            )
    return values


def _suspects(values: Floats) -> list[tuple[np.float32, int]]:
    """Return the usual codes, such as -999, that stand apart from the column, with counts."""
    # Single precision, since Stata and SPSS store -99.9 that way.
    single = np.clip(values[~np.isnan(values)], -1e30, 1e30).astype(np.float32)
    coded = np.isin(single, _CODES)
    if not coded.any():
        return []
    found = list(zip(*np.unique(single[coded], return_counts=True), strict=True))
    if coded.all():
        return [(code, int(count)) for code, count in found if not -99 < code < 999]
    rest = single[~coded]
    low, high = rest.min(), rest.max()

    def apart(code: float, count: int) -> bool:
        if code in np.array(_WEAK_CODES, dtype=np.float32):
            # -1, 0, 1 is a scale; -1 below concentrations is not.
            concentrations = low >= 0 and (low > 0 or (rest % 1).any()) and low < high
            return bool(count >= 3 and (concentrations if code < 0 else code > 3 * high))
        if code > 0:
            return bool(code > high and (code > 2 * high or count >= 3))
        if code == -9:
            return bool(low >= 0 or (count >= 3 and low > -4.5))
        return bool(code < low and (code < 2 * low or count >= 3))

    return [(code, int(count)) for code, count in found if apart(code, count)]
