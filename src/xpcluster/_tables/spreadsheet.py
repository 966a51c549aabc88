"""Writing CSV that a spreadsheet will not run as formulas."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd

from .rounding import NO_VALUE

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# A signed number is harmless, as is one followed by its SD or range.
_HARMLESS = rf"{_NUMBER}(?: \((?:{_NUMBER}|{NO_VALUE})\)| \[{_NUMBER}, {_NUMBER}\])?"


def write_csv(
    frame: pd.DataFrame, path: str | os.PathLike[str] | None = None, *, header: bool = True
) -> str:
    """Return a frame as CSV, without its index, and write it to `path` if one is given.

    A name or cell that a spreadsheet would take for a formula gets an apostrophe in front. A file
    that is not plain ASCII gets a byte-order mark, without which Excel garbles UTF-8.
    """
    safe = frame.copy(deep=False)
    for at, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(at, _inert(frame.iloc[:, at]))
    safe.columns = _inert(pd.Series(frame.columns.map(str)))
    # With CRLF as the line ending, a lone CR in a cell is quoted too.
    text: str = safe.to_csv(index=False, header=header, lineterminator="\r\n")
    if path is not None:
        Path(path).write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    return text


def _inert(column: pd.Series) -> pd.Series:
    text = column.astype(str).where(column.notna(), "")
    risky = text.str.match(r"\s*[-+=@]|[\t\r]") & ~text.str.fullmatch(_HARMLESS)
    return text.mask(risky, "'" + text)
