"""Cutting a table out of a sheet of cells: dropping the empty space and the notes around it."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._core.options import OptionError
from .cells import looks_numeric
from .headers import Header, make_distinct
from .record import OmittedRow, ReadRecord

_REMARK = re.compile(
    r"[#*†©]|[^\W\d]+: |\(\d+ rows|\W*(eof|end( of .*)?)\W*$|[-=_]{3,}$", re.IGNORECASE
)
_TALLY = re.compile(r"(number|no\.?|total|count)( of)? (records|rows|lines)\W*", re.IGNORECASE)


def trim(
    body: pd.DataFrame, header: Header, skip: Sequence[int]
) -> tuple[pd.DataFrame, ReadRecord]:
    """Name a body's columns, and drop the empty rows and columns and the footnotes around it.

    The body's index holds the file's row numbers, and its empty cells are "" or NaN.
    """
    filled = body.notna() & body.ne("")
    rows = body.index[filled.any(axis=1).to_numpy()]
    body, omitted = skip_rows(body, skip)
    used = filled.loc[body.index].any().to_numpy()
    names = [" ".join(name.split()) for name in header.names]
    names += [""] * (body.shape[1] - len(names))
    keep = [j for j, name in enumerate(names) if name or used[j]]
    names, renamed = make_distinct([names[j] or f"unnamed_{j + 1}" for j in keep])
    # A row of missing values spelled NA is a participant, and keeps its place.
    body = body.iloc[body.index.isin(rows), keep].set_axis(names, axis=1)

    body, footnotes = without_footnotes(body, rows)
    if len(body) and all(re.fullmatch(r"[-=: ]*", str(c)) for c in body.iloc[0].dropna()):
        body = body.iloc[1:]  # a rule under the names
    if body.empty:
        raise ValueError("There are column names, but no rows of data below them.")
    labels = {
        name: header.labels[j] for j, name in zip(keep, names, strict=True) if j in header.labels
    }
    left_out = (*omitted, *footnotes)
    return body, ReadRecord(variable_labels=labels, renamed=renamed, omitted_rows=left_out)


def without_footnotes(
    body: pd.DataFrame, filled_rows: pd.Index
) -> tuple[pd.DataFrame, list[OmittedRow]]:
    end = len(body) - _count_footnotes(body, filled_rows)
    return body.iloc[:end], [OmittedRow(row, "footnote") for row in body.index[end:].tolist()]


def skip_rows(
    frame: pd.DataFrame, skip: Sequence[int], noun: str = "row"
) -> tuple[pd.DataFrame, list[OmittedRow]]:
    """Leave out rows by their numbers, which the index holds."""
    last = frame.index[-1] if len(frame) else math.inf
    if absent := [row for row in skip if not 1 <= row <= last]:
        raise OptionError("skip", f": there is no {noun} {absent[0]}. They count from 1.")
    rows = sorted(set(map(int, skip)))
    kept = frame.drop(index=rows, errors="ignore") if rows else frame
    return kept, [OmittedRow(row, "skip") for row in rows]


def _count_footnotes(body: pd.DataFrame, filled_rows: pd.Index) -> int:
    """Count the closing rows that are a lone remark, set off by an empty row or by its form."""
    count = 0
    half = body.iloc[: min(len(body) // 2, 200), :1].dropna().to_numpy().ravel()
    longest = max((len(str(cell).split()) for cell in half), default=0)
    double_spaced = len(filled_rows) > 2 and np.diff(filled_rows[:3]).min() > 1
    for back in range(1, min(len(body), 30) if body.shape[1] > 1 else 0):
        cells = [str(cell).strip() for cell in body.iloc[-back].dropna() if cell != ""]
        if not cells or looks_numeric(cells[0]):
            break
        is_tally = len(cells) == 2 < body.shape[1] and _TALLY.fullmatch(cells[0])
        if any(map(looks_numeric, cells[1:])) and not is_tally:
            break
        if len(cells) > max(1, body.shape[1] // 2) and not is_tally:
            break
        # A single word with a digit in it is the id of someone with no values.
        is_word = len(cells) == 1 and not double_spaced and not re.search(r"\d", cells[0])
        set_off = body.index[-back] - 1 not in filled_rows
        is_sentence = len(cells) == 1 and len(cells[0].split()) > max(2, longest + 1)
        if (
            (set_off and (" " in cells[0] or is_word))
            or is_tally
            or is_sentence
            or _REMARK.match(cells[0])
        ):
            count = back
    return count
