"""Ids as the keys that match rows, between files or within a long table."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from .._core.options import spell
from .._core.prose import counted, listed
from .._inputs.columns import is_number
from .._inputs.names import named_like_date
from .text_dates import as_dates, holds_dates, read_days, stray_cell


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
    """With that column as dates, unless its text would match the same rows."""
    dates = {name: as_dates(table[key], date_format) for name, table in tables.items()}
    if any(own.dtype.kind == "M" for own in dates.values()):  # or digits might be any id
        dates = {name: as_dates(own, "%Y%m%d") for name, own in dates.items()}
    spellings = [as_text(table[key]) for table in tables.values()]
    if any(own.dtype.kind != "M" or own.dt.tz is not None for own in dates.values()):
        if any(map(_is_dated, dates.values())):
            _require_text_to_match(dates, spellings, date_format)
        return dict(tables)
    # A daily series may be stamped at noon in one file and at midnight in another.
    times = {frozenset((own - own.dt.normalize()).dropna()) for own in dates.values()}
    if len(times) > 1 and max(map(len, times)) == 1:
        dates = {name: own.dt.normalize() for name, own in dates.items()}
    pairs = _distinct_pairs(spellings, dates.values())
    if pairs["text"].is_unique and pairs["date"].is_unique:
        return dict(tables)
    return {name: table.assign(**{key: dates[name]}) for name, table in tables.items()}


def as_days(column: pd.Series, date_format: str | None) -> pd.Series | None:
    """Each timestamp's day. None if the column has no times of day to drop."""
    if not _is_dated(column):
        return None
    days = read_days(as_dates(column, date_format))
    return days if days.nunique() < as_text(column).nunique() else None


def _is_dated(column: pd.Series) -> bool:
    """Without a full year, an id such as 01-05-02 may be a site, a house and a person."""
    has_year = as_text(column.dropna().head(100)).str.contains(r"(?:19|20)\d\d").any()
    return holds_dates(column) and (has_year or named_like_date(str(column.name)))


def _require_text_to_match(
    dates: Mapping[str, pd.Series], spellings: list[pd.Series], date_format: str | None
) -> None:
    """Some cannot be read whole. As text, one file's 10 March could meet another's 3 October."""
    if len(dates) > 1 and len({frozenset(own.dropna()) for own in spellings}) == 1:
        return
    for name, own in dates.items():
        if own.dtype.kind != "M" and (stray := stray_cell(own)) is not None:
            raise ValueError(
                f"In {name}, {own.name!r} holds {stray!r}, which cannot be read as a date, or not "
                f"as the others are. Correct it, or give their form in {spell('date_format')}."
            )
    if len(dates) == 1:
        return
    days = []
    for name, own in dates.items():
        try:
            days.append(read_days(own))
        except ValueError as error:
            misfit = f" They are not in the form {date_format}." * bool(date_format)
            raise ValueError(f"In {name}: {error}{misfit}") from None
    pairs = _distinct_pairs(spellings, days)
    if len(twice := pairs["text"][pairs["text"].duplicated()]):
        raise ValueError(
            f"{twice.iloc[0]!r} is a different day in different files. Write their dates alike."
        )


def _distinct_pairs(spellings: Iterable[pd.Series], dates: Iterable[pd.Series]) -> pd.DataFrame:
    text, date = (pd.concat(each, ignore_index=True) for each in (spellings, dates))
    return pd.DataFrame({"text": text, "date": date}).dropna().drop_duplicates()
