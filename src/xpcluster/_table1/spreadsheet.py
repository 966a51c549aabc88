"""Writing CSV that a spreadsheet will not run as formulas."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from .._core.rounding import NO_VALUE

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# A signed number is harmless, as is one followed by its SD or range.
_HARMLESS = rf"{_NUMBER}(?: \((?:{_NUMBER}|{NO_VALUE})\)| \[{_NUMBER}, {_NUMBER}\])?"
# A formula reaches beyond its cell through a function, or a link to a program, file or sheet.
_CALL_OR_LINK = r"\s*=|\s*[-+@][\s\S]*(?:[A-Za-z][\w.]*\s*\(|[|!\[]|'#)"


def write_csv(
    frame: pd.DataFrame,
    path: str | os.PathLike[str] | None = None,
    *,
    header: bool = True,
    ids: Collection[str] = (),
) -> str:
    """Return a frame as CSV, without its index, and write it to `path` if one is given.

    A name or cell that a spreadsheet would take for a formula gets an apostrophe in front. The
    columns `ids` must join back to the user's table, so there only a `runnable` cell does. A file
    that is not plain ASCII gets a byte-order mark, without which Excel garbles UTF-8.
    """
    safe = frame.copy(deep=False)
    for at, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            risky = runnable if frame.columns[at] in ids else _like_formula
            safe.isetitem(at, _inert(frame.iloc[:, at], risky))
    safe.columns = _inert(pd.Series(frame.columns.map(str)), _like_formula)
    # With CRLF as the line ending, a lone CR in a cell is quoted too.
    text: str = safe.to_csv(index=False, header=header, lineterminator="\r\n")
    if path is not None:
        Path(path).write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    return text


def runnable(column: pd.Series) -> pd.Series:
    """Mark the cells that a spreadsheet could run as a function or a link."""
    return _as_text(column).str.match(_CALL_OR_LINK)


def _like_formula(column: pd.Series) -> pd.Series:
    text = _as_text(column)
    return text.str.match(r"\s*[-+=@]|[\t\r]") & ~text.str.fullmatch(_HARMLESS)


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(str).where(column.notna(), "")


def _inert(column: pd.Series, risky: Callable[[pd.Series], pd.Series]) -> pd.Series:
    text = _as_text(column)
    return text.mask(risky(text), "'" + text)
