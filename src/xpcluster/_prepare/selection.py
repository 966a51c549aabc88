"""Which columns `prepare` takes, and what it is told to do with each."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pandas as pd

from .._core.options import OptionError, OptionTypeError
from .._core.types import Names
from .._inputs.columns import is_number, listed, match, per_column, split
from .._read.cells import blank_codes
from .._read.codes import Codes, holds_category_codes
from .._read.record import ReadRecord
from .bookkeeping import bookkeeping
from .checks import parse_text
from .record import Reason
from .variable import Variable

MOST_LEVELS = 60
_ROLES = {"limits": Reason.LIMITS, "flags": Reason.FLAGS, "divide_by": Reason.DIVISOR}


@dataclass(frozen=True)
class Selection:
    chosen: list[str]
    categories: set[str]
    left_out: dict[str, Reason]

    @property
    def numeric(self) -> list[str]:
        return [name for name in self.chosen if name not in self.categories]


def select(
    frame: pd.DataFrame,
    codes: Codes,
    *,
    columns: Names | None,
    barred: Mapping[str, Reason],
    categorical: bool | Names,
    continuous: Names | None,
    mixed: bool,
    settings: Mapping[str, Any],
) -> Selection:
    """`barred` columns are out whatever is asked. `settings` are the limits, flags and divisors.

    If the method takes `mixed` columns, codes and text whose values repeat are its categories.
    """
    names, as_text = list(frame.columns), ReadRecord.of(frame).text
    roles = _supporting_columns(settings, names)
    wanted = names if columns is None else match(columns, names, "columns")
    named = None if isinstance(categorical, bool) else categorical
    categories = set(match(named, names, "categorical"))
    by_name = {name for each in (columns, named, continuous) for name in split(each, names)}

    chosen, left_out = [], dict.fromkeys(names, Reason.NOT_ASKED) | roles | dict(barred)
    for name in wanted:
        reason = barred.get(name)
        if not reason and name not in by_name:
            reason = roles.get(name) or bookkeeping(name, frame[name])
        if not reason and name not in categories:
            # A frame from another reader may hold its numbers, or their strays, as text.
            if name not in as_text:
                parse_text(frame, name, codes)
            if not is_number(frame[name]) and (
                categorical is True or (mixed and _repeats(frame[name]))
            ):
                categories.add(name)
            elif not is_number(frame[name]) and name not in by_name:
                reason = Reason.TEXT
        if reason:
            left_out[name] = reason
        else:
            chosen.append(name)
            del left_out[name]

    amounts = {*match(continuous, names, "continuous")}
    for option in ("limits", "flags"):  # what has a detection limit is a measurement
        amounts |= per_column(settings[option], names, option).keys()
    numeric = [name for name in chosen if name not in categories]
    coded = _stray_category_codes(frame, codes, numeric, columns, amounts)
    if mixed or categorical is True:
        return Selection(chosen, categories | coded, left_out)
    left_out |= dict.fromkeys(coded, Reason.CATEGORY_CODES)
    return Selection([name for name in chosen if name not in coded], categories, left_out)


def _stray_category_codes(
    frame: pd.DataFrame,
    codes: Codes,
    numeric: Sequence[str],
    columns: Names | None,
    amounts: Collection[str],
) -> set[str]:
    """Columns of codes, such as sex, that a glob or the default swept up among measurements.

    A name or glob that finds nothing else, such as a questionnaire's items, is meant as it is.
    """
    varying = {n: c for n in numeric if _varies(c := blank_codes(frame[n], codes.na.get(n)))}
    coded = {
        name
        for name, column in varying.items()
        if name not in amounts
        and not Variable(name=name).knows_detection(frame.columns)
        and holds_category_codes(column)
    }
    stray = set(coded)
    for pattern in ["*"] if columns is None else split(columns, frame.columns):
        found = varying.keys() & match(pattern, frame.columns, "columns")
        if found <= coded:
            stray -= found
    return stray


def _repeats(column: pd.Series) -> bool:
    """Names and free text are no categories, and would put people's words in a saved model."""
    return bool(column.nunique() <= min(MOST_LEVELS, column.count() / 2))


def _varies(column: pd.Series) -> bool:
    return is_number(column) and column.count() > 1 and bool(column.min() < column.max())


def _supporting_columns(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, Reason]:
    """Return the columns that hold limits, flags and divisors, each with its role."""
    roles = {}
    for option, setting in settings.items():
        for value in per_column(setting, names, option).values():
            if isinstance(value, str) and value in names:
                roles[value] = _ROLES[option]
            elif isinstance(value, str):
                raise OptionError(option, f": there is no column {value!r} in {listed(names, 40)}.")
            elif option != "limits" or not isinstance(value, Real):
                raise OptionTypeError(
                    option,
                    f"takes a column's name, not {type(value).__name__}. Put values for "
                    "each row in a column of the table, so that a new cohort can bring its own.",
                )
    return roles


def checked_limit(name: str, limit: Any) -> float | str | None:
    if limit is None or isinstance(limit, str):
        return limit
    if not 0 < limit < math.inf:
        raise OptionError("limits", f": the limit of {name!r} must be positive, not {limit!r}.")
    return float(limit)


def require_effect(
    option: str, patterns: Names | None, names: Sequence[str], used: Collection[str], what: str
) -> None:
    """Refuse a name or glob that matches none of the columns that the option could act on."""
    for pattern in split(patterns, names):
        if not any(name in used for name in match(pattern, names, option)):
            raise OptionError(
                option,
                f": {pattern!r} is not among {what}, so the option would do nothing for "
                "it. Leave it out of the option.",
            )
