"""Which columns `prepare` takes, and what it is told to do with each."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, get_args

import pandas as pd

from .._core.arguments import one_of
from .._core.options import OptionError, OptionTypeError, spell
from .._core.prose import listed
from .._core.types import Names
from .._inputs.columns import is_number, match, one_column, per_column, read_iterators_once, split
from .._read.cells import blank_codes
from .._read.codes import Codes, holds_category_codes
from .._read.record import ReadRecord
from .bookkeeping import bookkeeping
from .checks import parse_text
from .record import Reason
from .rules import Composition, MissingRule, Negatives, Scaling, Zeros
from .variable import SUBSTITUTES, Variable

MOST_LEVELS = 60
_ROLES = {"limits": Reason.LIMITS, "flags": Reason.FLAGS, "divide_by": Reason.DIVISOR}


@dataclass(frozen=True, kw_only=True)
class Steps:
    """The options of `prepare`, and what only a study adds to them."""

    columns: Names | None = None
    exclude: Names | None = None
    categorical: bool | Names = False
    continuous: Names | None = None
    na: Any = None
    real: Any = None
    limits: Any = None
    flags: Any = None
    substitute: str = "sqrt2"
    min_detected: float = 0.0
    divide_by: Any = None
    negatives: str = "keep"
    zeros: str = "keep"
    log: bool | Names = False
    missing: str = "drop"
    composition: Composition | None = None
    parts: Names | None = None
    scale: bool | Names = True
    scaling: str = "sd"
    weights: Any = None
    barred: Mapping[str, Reason] = field(default_factory=dict)  # columns with another role
    counts: Sequence[str] = ()  # whole numbers, which `log=True` and `scale=True` pass over
    mixed: bool = False  # the method takes categories

    def __post_init__(self) -> None:
        read_iterators_once(self)
        one_of(self.missing, "missing", get_args(MissingRule))
        one_of(self.negatives, "negatives", get_args(Negatives))
        one_of(self.zeros, "zeros", get_args(Zeros))
        one_of(self.scaling, "scaling", get_args(Scaling))
        if self.composition is not None:
            one_of(self.composition, "composition", get_args(Composition))
        elif self.parts is not None:
            raise OptionError("parts", f"would do nothing without {spell('composition')}.")
        one_of(self.substitute, "substitute", SUBSTITUTES)
        if not (isinstance(self.min_detected, Real) and 0 <= self.min_detected <= 1):
            raise OptionError(
                "min_detected", f"is a share from 0 to 1, such as 0.6, not {self.min_detected!r}."
            )


def require_one_table(steps: Steps) -> None:
    """Refuse, for rows that come in blocks, the steps whose fitted values need all rows at once."""
    for option, value, instead in (
        ("missing", "regression", f"Use {spell('missing', 'drop')}"),
        ("scaling", "robust", f"Use {spell('scaling', 'sd')}"),
    ):
        if getattr(steps, option) == value:
            raise OptionError(
                option, f": {value!r} needs a table that one process has in memory. {instead}."
            )


@dataclass(frozen=True)
class Selection:
    chosen: list[str]
    categories: set[str]
    left_out: dict[str, Reason]

    @property
    def numeric(self) -> list[str]:
        return [name for name in self.chosen if name not in self.categories]


def select(frame: pd.DataFrame, steps: Steps, codes: Codes) -> Selection:
    """Excluded and barred columns are out whatever is asked.

    If the method takes mixed columns, codes and text whose values repeat are its categories.
    """
    names, as_text = list(frame.columns), ReadRecord.of(frame).text
    columns, categorical, continuous = steps.columns, steps.categorical, steps.continuous
    barred = dict.fromkeys(match(steps.exclude, names, "exclude"), Reason.EXCLUDED)
    barred |= steps.barred
    if weight := weight_column(steps, names):
        barred.setdefault(weight, Reason.WEIGHT)
    roles = _supporting_columns(steps, names)
    wanted = names if columns is None else match(columns, names, "columns")
    named = None if isinstance(categorical, bool) else categorical
    categories = set(match(named, names, "categorical"))
    by_name = {name for each in (columns, named, continuous) for name in split(each, names)}

    chosen, left_out = [], dict.fromkeys(names, Reason.NOT_ASKED) | roles | barred
    for name in wanted:
        reason = barred.get(name)
        if not reason and name not in by_name:
            reason = roles.get(name) or bookkeeping(name, frame[name])
        if not reason and name not in categories:
            # A frame from another reader may hold its numbers, or their strays, as text.
            if name not in as_text:
                parse_text(frame, name, codes)
            if not is_number(frame[name]) and (
                categorical is True or (steps.mixed and _repeats(frame[name]))
            ):
                categories.add(name)
            elif not is_number(frame[name]) and name not in by_name:
                reason = Reason.TEXT
        if reason:
            left_out[name] = reason
        else:
            chosen.append(name)
            del left_out[name]

    amounts = {*match(continuous, names, "continuous"), *split(steps.parts, names)}
    for option in ("limits", "flags"):  # what has a detection limit is a measurement
        amounts |= per_column(getattr(steps, option), names, option).keys()
    numeric = [name for name in chosen if name not in categories]
    coded = _stray_category_codes(frame, codes, numeric, columns, amounts)
    if steps.mixed or categorical is True:
        return Selection(chosen, categories | coded, left_out)
    left_out |= dict.fromkeys(coded, Reason.CATEGORY_CODES)
    return Selection([name for name in chosen if name not in coded], categories, left_out)


def weight_column(steps: Steps, names: Sequence[str]) -> str | None:
    return one_column(steps.weights, names, "weights") if isinstance(steps.weights, str) else None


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


def _supporting_columns(steps: Steps, names: Sequence[str]) -> dict[str, Reason]:
    """Return the columns that hold limits, flags and divisors, each with its role."""
    roles = {}
    for option, role in _ROLES.items():
        for value in per_column(getattr(steps, option), names, option).values():
            if isinstance(value, str) and value in names:
                roles[value] = role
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
