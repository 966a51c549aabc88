"""Ids as the keys that match rows, between files or within a long table."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from .._core.options import spell
from .._core.prose import counted, listed
from .._inputs.columns import is_number
from .text_dates import as_dates


def as_text(column: pd.Series) -> pd.Series:
    """Alike whether a file stores an id as 7, 7.0 or "7"."""
    text = column.astype(str).str.strip()
    return (text.str.removesuffix(".0") if is_number(column) else text).where(column.notna())


def keys_of(table: pd.DataFrame, on: Sequence[str], name: str) -> pd.Index:
    parts = pd.DataFrame({key: as_text(table[key]) for key in on})
    if (empty := parts.isna()).any(axis=None):
        raise ValueError(
            f"In {name}, {listed(empty.columns[empty.any()])} is empty in "
            f"{counted(int(empty.any(axis=1).sum()), 'row')}. Each row needs its {spell('id')}."
        )
    return pd.MultiIndex.from_frame(parts) if len(on) > 1 else pd.Index(parts[on[0]])


def loosely(key: str | tuple[str, ...]) -> str:
    """The same for keys that may well be one, such as 007 and 7, or 02/03/04 and 2-3-04."""
    text = "\n".join(key) if isinstance(key, tuple) else key
    return re.sub(r"(?m)(?<![\d.])0+(?=\d)|\.0$", "", text).replace("/", "-").casefold()


def with_dates_alike(
    tables: Mapping[str, pd.DataFrame], key: str, date_format: str | None
) -> dict[str, pd.DataFrame]:
    """With that column as dates, if one date is written in two ways."""
    dates = {name: as_dates(table[key], date_format) for name, table in tables.items()}
    if any(own.dtype.kind == "M" for own in dates.values()):  # or digits might be any id
        dates = {name: as_dates(own, "%Y%m%d") for name, own in dates.items()}
    if any(own.dtype.kind != "M" or own.dt.tz is not None for own in dates.values()):
        return dict(tables)
    spellings = pd.concat(as_text(table[key]) for table in tables.values())
    if spellings.nunique() == pd.concat(dates.values()).nunique():
        return dict(tables)
    return {name: table.assign(**{key: dates[name]}) for name, table in tables.items()}
