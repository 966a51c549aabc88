"""Dates that are held as text, read only if one order of day, month and year fits them all."""

import re

import pandas as pd

from .._core.devices import HostArray
from .._core.options import OptionError, spell
from .._core.prose import listed
from .._inputs.columns import is_text
from .dates import from_objects

_MARK = r"(?:[-/. ]|(?=[A-Za-z])|(?<=[A-Za-z]))"  # there is none in 01Dec2000
_DAY = rf"(\d{{1,4}}){_MARK}(\d\d?|[A-Za-z]{{3}}){_MARK}(\d{{1,4}})"
_DATE = _DAY + r"(?:[ T]\d\d?[:.]\d\d.*)?"
_TIME = r"(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d{1,6})?))?"
# With the year in full and no zone, so that no code is taken for a date, and nothing is lost.
_PLAIN_DATE = rf"^(?=.*(?:19|20)\d\d){_DAY}(?:[ T]{_TIME})?$"
_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y")
_SHORT_ORDERS = ("%y %m %d", "%d %m %y", "%m %d %y", "%d %b %y", "%y %b %d")


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        return bool(column.notna().any())
    head = pd.Series(column.dropna().head(10_000).astype(str).str.strip().unique()[:100], dtype=str)
    # Most, so that a stray cell is reported. A time such as 18.00.00 has the form of a date too.
    return any(days.notna().mean() > 0.5 for days in _readings(head))


def as_dates(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """As dates and times if it plainly holds them or fits the format, and otherwise as it is."""
    first = column.dropna().head(1)
    is_plain = is_text(column) and any(re.match(_PLAIN_DATE, str(cell).strip()) for cell in first)
    if column.dtype.kind == "M" or first.empty or not (is_plain or date_format):
        return column
    codes, texts = _distinct_texts(column)
    dates = _plain_dates(texts)
    if dates is None and date_format:
        dates = pd.to_datetime(texts, format=date_format, errors="coerce")
    if dates is None or dates.isna().any():
        return column
    return dates.dt.as_unit("us").reindex(codes).set_axis(column.index).rename(column.name)


def _plain_dates(texts: pd.Series) -> pd.Series | None:
    if (parts := texts.str.extract(_PLAIN_DATE))[0].isna().any():
        return None
    try:
        days = _in_any_order(texts, "")
    except ValueError:
        return None
    seconds = parts[["hours", "minutes", "seconds"]].astype(float).fillna(0) @ [3600, 60, 1]
    return days + (1e6 * seconds).round().astype("int64").astype("m8[us]")


def _distinct_texts(column: pd.Series) -> tuple[HostArray, pd.Series]:
    codes, distinct = pd.factorize(column)
    texts = pd.Series(distinct.astype(str)).str.strip()
    return codes, texts if is_text(column) else texts.str.removesuffix(".0")  # as in 20040310


def read_days(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """Each cell's calendar day, by its own clock. `date_format` is in the codes of `strptime`."""
    if (column := from_objects(column)).dtype.kind == "M":
        return column.dt.tz_localize(None).dt.normalize()
    (codes, texts), name = _distinct_texts(column), str(column.name)
    days = _in_any_order(texts, name) if date_format is None else _as(texts, name, date_format)
    return days.reindex(codes).set_axis(column.index).rename(name)


def stray_cell(column: pd.Series) -> str | None:
    """One that is no date, in the order of day, month and year that fits the most."""
    texts = _distinct_texts(column)[1]
    return next(iter(texts[_best_first(texts)[0].isna()]), None)


def _as(texts: pd.Series, name: str, date_format: str) -> pd.Series:
    days = pd.to_datetime(texts, format=date_format, errors="coerce")
    if len(wrong := texts[days.isna()]):
        raise OptionError("date_format", f": {name!r} holds {wrong.iloc[0]!r}, which does not fit.")
    return days.dt.tz_localize(None).dt.normalize()


def _readings(texts: pd.Series) -> list[pd.Series]:
    """One for each order, with NaT where that does not fit."""
    parts = texts.str.extract(f"^{_DATE}$")
    plain = parts[0] + " " + parts[1] + " " + parts[2]
    orders = _ORDERS if plain.dropna().str.contains(r"\d{4}").any() else _SHORT_ORDERS
    return [pd.to_datetime(plain, format=order, errors="coerce") for order in orders]


def _best_first(texts: pd.Series) -> list[pd.Series]:
    return sorted(_readings(texts), key=lambda days: days.isna().sum())


def _in_any_order(texts: pd.Series, name: str) -> pd.Series:
    best, *others = _best_first(texts)
    if len(wrong := texts[best.isna()]):
        raise ValueError(
            f"Column {name!r} holds {wrong.iloc[0]!r}, which cannot be read as a date. Declare it "
            f"in {spell('na')}, or give the form, as in {spell('date_format', '%Y%m%d')}."
        )
    if any(days.notna().all() and (days != best).any() for days in others):
        raise ValueError(
            f"More than one order of day, month and year fits the dates in {name!r}, such as "
            f"{listed(texts.head(2))}. Give theirs, as in {spell('date_format', '%d/%m/%Y')}."
        )
    return best
