"""Codes for missing values: those that the user declared, and those that only the data shows."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import OptionError, literal, spell
from .._core.prose import counted, in_prose, listed
from .._inputs.columns import as_list, is_number, per_column
from .cells import blank_codes, split_codes
from .record import MissingCode

_LOW_CODES = [-9, -77, -88, -99, -99.9, -99.99, -200, -777, -888, -998, -999, -999.9, -999.99]
_LOW_CODES += [-7777, -8888, -9998, -9999, -9999.9, -99999, -999999, -32768]
_HIGH_CODES = [777, 888, 998, 999, 999.9, 999.99, 7777, 8888, 9998, 9999, 9999.9, 77777, 99999]
_HIGH_CODES += [999999, 1e15, 1e20]  # the last are the fill values of GEOS and CMIP
# These are ordinary values too, so among measurements only a repeat is suspect.
_WEAK_CODES = np.array([-1, -7, -8, 77, 88, 99, 99.9], dtype=np.float32)
_CODES = np.array([*_LOW_CODES, *_HIGH_CODES, *_WEAK_CODES], dtype=np.float32)
# Beside the numbered answers to a question, these too are a survey's "refused" or "skipped".
_SURVEY_CODES = np.array([*_CODES, -2, -3, -4, -5, -6, 55, 66, 96, 97, 98, 997], dtype=np.float32)
_MOST_CATEGORY_CODES = 7


@dataclass(frozen=True)
class Codes:
    """By column, the values that mean missing (`na`) and those that only look so (`real`)."""

    na: Mapping[str, Sequence[float | str]] = field(default_factory=dict)
    real: Mapping[str, Sequence[float]] = field(default_factory=dict)
    shared: Sequence[float] = ()  # given for all columns at once, so they may not suit each

    def extended(self, names: Sequence[str], na: Any, real: Any) -> Codes:
        """Add the user's options: one value, a list, or either by column."""
        missing, genuine = dict(self.na), dict(self.real)
        added, shared = codes_by_column(na, names, "na")
        for name, codes in added.items():
            missing[name] = [*missing.get(name, ()), *map(_plain, codes)]
        for name, codes in codes_by_column(real, names, "real")[0].items():
            if len(numbers := split_codes(codes)[0]) < len(codes):
                raise OptionError("real", f"takes numbers, not {codes!r}.")
            genuine[name] = [*genuine.get(name, ()), *numbers]
        return Codes(missing, genuine, shared)

    def only(self, names: Sequence[str]) -> Codes:
        return Codes(
            {name: self.na[name] for name in names if name in self.na},
            {name: self.real[name] for name in names if name in self.real},
        )

    def of_design(self, name: str) -> list[float | str]:
        """The `na` of a weight, stratum or PSU, in which 0 means something of its own."""
        return [code for code in self.na.get(name, ()) if code != 0]

    def found_in(self, frame: pd.DataFrame, names: Iterable[str]) -> list[MissingCode]:
        """The declared codes that these columns hold."""
        found = []
        for name in names:
            rest = frame[name]
            for code in self.na.get(name, ()):
                before, rest = rest.count(), blank_codes(rest, [code])
                if cells := int(before - rest.count()):
                    found.append(MissingCode(name, code, cells, "na"))
        return found


def codes_by_column(
    setting: Any, names: Sequence[str], option: str
) -> tuple[dict[str, list[Any]], list[float]]:
    """Each column's codes, and the numbers that were given for all columns at once."""
    if isinstance(setting, Mapping):
        given: Any = {pattern: as_list(codes) for pattern, codes in setting.items()}
        shared = given.get("*")
    else:
        given = shared = as_list(setting)
    spread = per_column(given, names, option)
    return {name: codes for name, codes in spread.items() if codes}, split_codes(shared)[0]


def _plain(code: Any) -> float | str:
    """Return a code as a value that JSON can hold."""
    return float(code) if isinstance(code, Real) and math.isfinite(code) else str(code)


def holds_category_codes(column: pd.Series) -> bool:
    """Tell integer codes for categories, such as sex or education, from measurements."""
    if not is_number(column) or len(np.unique(_single(column, 1000))) > 3 * _MOST_CATEGORY_CODES:
        return False
    values = _single(column)
    levels = np.unique(values)
    answers = set(levels[~np.isin(levels, _SURVEY_CODES)].tolist())
    if not 0 < len(answers) <= _MOST_CATEGORY_CODES or not answers <= set(range(10)):
        return False
    if np.isin(levels, [-1, -2, -3]).any() and {0, -levels[0]} <= answers and levels[0] > -4:
        return False  # a scale about zero
    return set(levels.tolist()) <= {0, 1} or len(values) >= 5 * len(levels)


def require_explained(
    frame: pd.DataFrame, names: Iterable[str], codes: Codes, categories: Collection[str] = ()
) -> None:
    """Stop at a value that may or may not mean missing, among the columns that are used.

    In columns that the user declared to be `categories`, any code is a category of its own.
    """
    numeric = [name for name in dict.fromkeys(names) if is_number(frame[name])]
    require_shared_codes_apart(
        codes.shared,
        codes.found_in(frame, numeric) if codes.shared else [],
        lambda name: blank_codes(frame[name], codes.na[name]),
    )
    suspects = {}
    for name in (name for name in numeric if name not in categories):
        real = np.array(codes.real.get(name, ()), dtype=np.float32)
        found = _suspects(blank_codes(frame[name], codes.na.get(name)))
        if unexplained := {code: count for code, count in found.items() if code not in real}:
            suspects[name] = unexplained
    if suspects:
        raise ValueError(_query(frame, suspects, codes))


def require_shared_codes_apart(
    shared: Sequence[float], found: Sequence[MissingCode], others: Callable[[str], pd.Series]
) -> None:
    """Stop if a code given for all columns is an ordinary value in one, as 77 is among ages.

    `found` has the codes that numeric columns hold, and `others` gives a column without them.
    """
    for code in shared:
        cells = {each.column: each.cells for each in found if each.value == code}
        rest = {name: _single(others(name)) for name in cells}
        if not (among := [name for name in cells if _lies_among(code, rest[name])]):
            continue
        name, apart = among[0], [name for name in cells if name not in among]
        likewise = f", and likewise in {listed(among[1:])}" if among[1:] else ""
        meant = spell("na", {name: [code] for name in apart or ["NAME"]})
        raise ValueError(
            f"{literal(code)} was given as missing in every column, but in {name!r} it is like the "
            f"other values ({rest[name].min():g} to {rest[name].max():g}), and "
            f"{counted(cells[name], 'value')} would be erased{likewise}. Give it only for the "
            f"columns in which it is a code: {meant}."
        )


def _lies_among(code: float, values: NDArray[np.float32]) -> bool:
    if not len(values):
        return False
    low, high = float(values.min()), float(values.max())
    # The largest real value is just above the rest. A code below the rest, such as 0, is usual.
    step = max(0.05 * (high - low), 0 if (values % 1).any() else 1)
    return low < code <= high + step


def _single(column: pd.Series, rows: int | None = None) -> NDArray[np.float32]:
    """The values present in single precision, since Stata and SPSS store -99.9 that way."""
    values = column.array[:rows].to_numpy(dtype=float, na_value=np.nan)
    return np.clip(values[~np.isnan(values)], -1e30, 1e30).astype(np.float32)


def _suspects(column: pd.Series) -> dict[np.float32, int]:
    """Return the usual codes, such as -999, that stand apart from the column, with counts."""
    values, categories = _single(column), holds_category_codes(column)
    coded = np.isin(values, _SURVEY_CODES if categories else _CODES)
    distinct, counts = np.unique(values[coded], return_counts=True)
    found = dict(zip(distinct, counts.tolist(), strict=True))
    if categories or not found:
        return found
    if coded.all():
        return {code: count for code, count in found.items() if not -99 < code < 999}
    rest = values[~coded]
    low, high = rest.min(), rest.max()

    def apart(code: float, count: int) -> bool:
        if code in _WEAK_CODES:
            # -1, 0, 1 is a scale; -1 below concentrations is not.
            concentrations = low >= 0 and (low > 0 or (rest % 1).any()) and low < high
            answers = code > 0 <= low and len(rest) >= 30 and not (rest % 1).any()
            return bool(
                (count >= 3 or answers) and (concentrations if code < 0 else code > 3 * high)
            )
        if code > 0:
            return bool(code > high and (code > 2 * high or count >= 3))
        if code == -9:
            return bool(low >= 0 or (count >= 3 and low > -4.5))
        return bool(code < low and (code < 2 * low or count >= 3))

    return {code: count for code, count in found.items() if apart(code, count)}


def _query(
    frame: pd.DataFrame, suspects: Mapping[str, Mapping[np.float32, int]], codes: Codes
) -> str:
    (name, found), *others = suspects.items()
    held = in_prose(f"{code:g} in {counted(count, 'row')}" for code, count in found.items())
    what = "apart from its other values: that looks like a code for missing"
    if holds_category_codes(blank_codes(frame[name], codes.na.get(name))):
        what = "beside its codes for categories: surveys write 'refused' or 'don't know' so"
    also = f" Such values are in {listed(name for name, _ in others)} too." if others else ""

    # One code for all columns is advised only if it is an ordinary value in none.
    code, *more = {code for found in suspects.values() for code in found}
    numbers = (c for n, c in frame.items() if n not in suspects and is_number(c))
    if (
        more
        or -9 <= code < 100
        or any(code in _single(c) and code not in _suspects(c) for c in numbers)
    ):
        advised: Any = {name: list(found) for name, found in suspects.items()}
    else:
        advised = code
    return (
        f"Column {name!r} holds {held}, {what}.{also} If they mean missing, say "
        f"{spell('na', advised)}. If they are real values, say {spell('real', advised)}."
    )
