"""Which columns a Table 1 describes, and which of them are categories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from .cells import blank_codes
from .checks import Codes, Mask, measurements, parse_text
from .columns import (
    COMPANION_SUFFIX,
    Names,
    as_list,
    bookkeeping,
    is_number,
    listed,
    match,
    nhanes_flag,
)
from .read import TEXT_ATTR
from .recipe import Prepared
from .variable import SUBSTITUTES, Variable

MOST_LEVELS = 60
SUBSTITUTE_WORDS = {
    SUBSTITUTES["sqrt2"]: "the limit divided by the square root of 2",
    SUBSTITUTES["half"]: "half the limit",
    SUBSTITUTES["limit"]: "the limit",
}


@dataclass(frozen=True)
class Described:
    columns: dict[str, pd.Series] = field(default_factory=dict)
    numeric: set[str] = field(default_factory=set)
    below: dict[str, Mask] = field(default_factory=dict)  # where detection is on record
    notes: list[str] = field(default_factory=list)


def choose_variables(
    frame: pd.DataFrame,
    prepared: Prepared | None,
    *,
    columns: Names | None,
    categorical: Names | None,
    continuous: Names | None,
    reserved: Sequence[str],
    codes: Codes,
) -> Described:
    is_category = {v.name: v.categorical for v in prepared.variables} if prepared else {}
    by_name = {*map(str, as_list(columns)), *is_category}
    is_category |= dict.fromkeys(match(continuous, frame.columns, "continuous"), False)
    is_category |= dict.fromkeys(match(categorical, frame.columns, "categorical"), True)

    found, crowded = Described(), []
    for name in (
        list(frame.columns) if columns is None else match(columns, frame.columns, "columns")
    ):
        if name not in by_name and (name in reserved or bookkeeping(name, frame[name])):
            continue
        if not is_category.get(name) and name not in frame.attrs.get(TEXT_ATTR, ()):
            parse_text(frame, name, codes)
        column = blank_codes(frame[name], codes.na.get(name))
        flagged = name + COMPANION_SUFFIX in frame or nhanes_flag(name) in frame
        if is_category.get(name, not is_number(column) or (not flagged and _coded(column))):
            if column.nunique() <= MOST_LEVELS:
                found.columns[name] = column
            elif name in by_name:
                raise ValueError(
                    f"Column {name!r} has {column.nunique():,} categories, and a table shows at "
                    f"most {MOST_LEVELS}. Group them, or leave the column out."
                )
            else:
                crowded.append(name)
            continue
        found.numeric.add(name)
        if prepared:  # substituted and checked already
            found.columns[name], found.below[name] = column, prepared.nondetects[name].to_numpy()
        elif flagged:
            values, found.below[name] = Variable(name=name).adjusted(frame, codes)
            found.columns[name] = pd.Series(values)
        else:
            found.columns[name] = pd.Series(measurements(frame, name, codes))

    if not found.columns:
        raise ValueError(f"Nothing to describe among {listed(frame.columns)}. Name `columns`.")
    if any(below.any() for below in found.below.values()):
        fractions = (
            [v.substitute for v in prepared.variables if not v.categorical] if prepared else []
        )
        words = SUBSTITUTE_WORDS.get((*fractions, SUBSTITUTES["sqrt2"])[0], "a part of the limit")
        found.notes.append(f"Values below the detection limit count as {words}.")
    if crowded:
        found.notes.append(f"Not shown, having over {MOST_LEVELS} categories: {listed(crowded)}.")
    return found


def _coded(column: pd.Series) -> bool:
    """Tell integer codes for categories, such as sex or education, from measurements."""
    levels = column.dropna().unique()
    if not 0 < len(levels) <= 7 or not set(levels) <= set(range(10)):
        return False
    return set(levels) <= {0, 1} or bool(column.count() >= 5 * len(levels))
