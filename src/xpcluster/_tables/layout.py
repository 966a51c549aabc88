"""Finding the table in a sheet of cells: its header, its body, and what is neither."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pandas as pd

from .cells import looks_missing, looks_numeric
from .columns import require_distinct

SAMPLE_ROWS = 1000

Rows = Sequence[Sequence[str]]

_NOT_A_SUBJECT = re.compile(
    r"((grand )?totals?|sum|mean|median|average|l?lod|l?loq|mdl|detection limit):?", re.IGNORECASE
)


def find_header(rows: Rows, header: int | None) -> int:
    """Return the position of the row of names: the fullest row above the first row of data."""
    filled = {at: {j for j, cell in enumerate(row) if cell} for at, row in enumerate(rows)}
    filled = {at: cells for at, cells in filled.items() if cells}
    if not filled:
        raise ValueError("The file is empty.")
    if header is not None:
        if header - 1 not in filled:
            raise ValueError(f"header={header}: that row holds no names. Rows count from 1.")
        return header - 1

    lower_half = [rows[at] for at in list(filled)[len(filled) // 2 :]]
    used = {j for row in lower_half for j, cell in enumerate(row) if cell}
    numeric = {j for row in lower_half for j, cell in enumerate(row) if looks_numeric(cell)}
    above: dict[int, int] = {}
    for at, cells in filled.items():
        values = [rows[at][j] for j in cells & numeric if not looks_missing(rows[at][j])]
        if values and all(map(looks_numeric, values)) and 2 * len(cells) > len(used):
            break
        # R and pandas leave the first name empty, above their row names.
        above[at] = len((cells | {0}) & used)
    fullest = max(above.values(), default=0)
    if 2 * fullest < len(used):
        raise ValueError(
            "No row of column names was found above the numbers. Add one or, if the names are "
            "numbers themselves, give their row (header=1 for the first)."
        )
    candidates = [at for at, count in above.items() if count == fullest]
    if len(used) <= 2 and numeric:
        # A title can be as wide as so narrow a table, but is set off from it, or is not last.
        starts = [at for at in candidates if at - 1 not in filled]
        return candidates[-1] if len(used) == 1 or not starts else starts[-1]
    return candidates[0]


def name_columns(body: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Name a body's columns, and drop the empty rows and columns and the footnotes around it.

    The body's index holds the file's row numbers, and its empty cells are "" or NaN.
    """
    # A row of gaps spelled NA is a participant, and keeps its place.
    filled = body.notna() & body.ne("")
    names = [" ".join(name.split()) for name in header]
    names += [""] * (body.shape[1] - len(names))
    keep = [j for j, name in enumerate(names) if name or filled.iloc[:, j].any()]
    body = body.iloc[filled.any(axis=1).to_numpy(), keep]
    names = [names[j] or f"unnamed_{j + 1}" for j in keep]
    require_distinct(names)
    body = body.set_axis(names, axis=1).iloc[: len(body) - _count_footnotes(body)]
    if len(body) and all(re.fullmatch(r"[-=: ]*", str(c)) for c in body.iloc[0].dropna()):
        body = body.iloc[1:]  # a rule under the names
    if body.empty:
        raise ValueError("There are column names, but no rows of data below them.")
    first = body.iloc[:, 0]
    for row, label in pd.concat([first.head(3), first.tail(6)]).items():
        if _NOT_A_SUBJECT.fullmatch(str(label).strip()) and first.eq(label).sum() == 1:
            raise ValueError(
                f"Row {row} is labelled {label!r}, so it seems to describe the other rows. "
                f"Remove it, or leave it out with skip={row}."
            )
    return body


def _count_footnotes(body: pd.DataFrame) -> int:
    """Count the closing rows that are a lone remark, set off by an empty row or by its form."""
    count = 0
    for back in range(1, min(len(body), 30) if body.shape[1] > 1 else 0):
        cells = [str(cell).strip() for cell in body.iloc[-back].dropna() if cell != ""]
        if not cells or looks_numeric(cells[0]) or any(map(looks_numeric, cells[1:])):
            break
        if len(cells) > max(1, body.shape[1] // 2):
            break
        set_off = body.index[-back] - body.index[-back - 1] > 1
        if (set_off and " " in cells[0]) or re.match(r"[#*†]|[^\W\d]+: |\(\d+ rows", cells[0]):
            count = back
    return count
