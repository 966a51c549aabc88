"""Finding the names of a table's columns, in one row of cells or several."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from .._core.options import OptionError, spell
from .cells import looks_missing, looks_numeric
from .terms import looks_like_analyte, looks_like_unit

SAMPLE_ROWS = 1000
_YEAR = re.compile(r"(19|20)\d\d")

TextRows = Sequence[Sequence[str]]


class Merge(NamedTuple):
    """A workbook's merged cells, by position from 0, ends included."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    last: int  # the position of its last row
    labels: Mapping[int, str] = field(default_factory=dict)  # longer names, by column


def find_header(rows: TextRows, header: int | None, *, numbers_may_name: bool = False) -> int:
    """Return the position of the row of names: the fullest row above the first row of data."""
    filled = {at: {j for j, cell in enumerate(row) if cell} for at, row in enumerate(rows)}
    filled = {at: cells for at, cells in filled.items() if cells}
    if not filled:
        raise ValueError("The file is empty.")
    if header is not None:
        if header - 1 not in filled:
            raise OptionError("header", f": row {header} holds no names. Rows count from 1.")
        return header - 1

    lower_half = [rows[at] for at in list(filled)[len(filled) // 2 :]]
    used = {j for row in lower_half for j, cell in enumerate(row) if cell}
    numeric = {j for j in used if any(looks_numeric(r[j]) for r in lower_half if j < len(r))}
    above: dict[int, int] = {}
    for at, cells in filled.items():
        values = [rows[at][j] for j in cells & numeric if not looks_missing(rows[at][j])]
        if values and all(map(looks_numeric, values)) and 2 * len(cells) > len(used):
            break
        # R and pandas leave the first name empty, above their row names.
        above[at] = len((cells | {0}) & used)
    fullest = max(above.values(), default=0)
    if 2 * fullest < len(used):
        if numbers_may_name:
            return at
        raise ValueError(
            f"No row of column names was found above the numbers in row {at + 1}. Add one, or "
            f"give the row that holds the names ({spell('header', at + 1)}, if they are those "
            f"numbers). If each column is a sample, pass {spell('transpose', True)}."
        )
    candidates = [at for at, count in above.items() if count == fullest]
    if len(used) <= 2 and numeric:
        # A title can be as wide as so narrow a table, but is set off from it, or is not last.
        starts = [at for at in candidates if at - 1 not in filled]
        return candidates[-1] if len(used) == 1 or not starts else starts[-1]
    return candidates[0]


def join_header(rows: TextRows, top: int, merges: Sequence[Merge] = ()) -> Header:
    """Name the columns from the row at `top`, and from the rows of headings that go with it.

    A heading over several columns joins their names only where those would not do alone.
    """
    width = len(rows[top])
    merges = [merge for merge in merges if merge.bottom < len(rows) and merge.left < width]
    merges = [merge for merge in merges if rows[merge.top][merge.left]] or _implied(rows, top)
    first = last = top
    while first > 0 and _linked(rows, first - 1, merges):
        first -= 1
    while last + 2 < len(rows) and _linked(rows, last, merges):
        last += 1

    levels = [[*row[:width], *[""] * (width - len(row))] for row in rows[first : last + 1]]
    groups = [m for m in merges if first <= m.top <= last and m.left < m.right]
    for merge in groups:
        for j in range(merge.left + 1, min(merge.right + 1, width)):
            if any(j < len(row) and row[j] for row in rows[merge.top + 1 :]):
                levels[merge.top - first][j] = rows[merge.top][merge.left]
    parts = [[level[j] for level in levels if level[j]] for j in range(width)]
    joined = [" ".join(dict.fromkeys(words)) for words in parts]
    own = [words[-1] if words else "" for words in parts]
    named = [name for name in own if name]
    if not groups or len(set(named)) < len(named) or any(map(_needs_heading, parts)):
        return Header(joined, last)
    # One heading over them all is a title.
    labels = {j: name for j, name in enumerate(joined) if name != own[j] and len(groups) > 1}
    return Header(own, last, labels)


def _needs_heading(words: Sequence[str]) -> bool:
    """Whether the last of a column's names is a year, a unit, or such as "urine" under "lead"."""
    if len(words) < 2 or looks_like_analyte(name := words[-1]):
        return False
    return looks_numeric(name) or looks_like_unit(name) or looks_like_analyte(words[-2])


def _linked(rows: TextRows, upper: int, merges: Sequence[Merge]) -> bool:
    """Whether a row and the next are both part of one header."""
    row, below = rows[upper], rows[upper + 1]
    filled = [j for j, cell in enumerate(row) if cell]
    if not filled or not any(below):
        return False
    if any(merge.top <= upper < merge.bottom for merge in merges):
        return True
    is_title = (len(filled) == 1 and not any(below[: filled[0]])) or row[filled[0]].endswith(":")
    return (
        not is_title
        and all(_YEAR.fullmatch(cell) for cell in below if looks_numeric(cell))
        and any(
            merge.top == upper and sum(map(bool, below[merge.left : merge.right + 1])) > 1
            for merge in merges
        )
    )


def _implied(rows: TextRows, top: int) -> list[Merge]:
    """The merges that the row above the names had before the sheet was saved as text."""
    names, upper = rows[top], rows[top - 1] if top else []
    starts = [j for j, cell in enumerate(upper) if cell]
    if len(starts) < 2 or len(upper) != len(names) or any(map(looks_numeric, upper)):
        return []
    spans = list(pairwise([*starts, len(names)]))
    groups = [[name for name in names[start:end] if name] for start, end in spans]
    named = [name for name in names if name]
    if any(len(set(group)) < len(group) for group in groups):
        return []
    if len(set(named)) == len(named) and all(groups):
        return []  # the names lack nothing
    return [Merge(top - 1, start, top - 1, end - 1) for start, end in spans]


def make_distinct(names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Number the repeats of a name from 2. Also return each new name's old one."""
    taken, seen = set(names), Counter[str]()
    distinct, renamed = [], {}
    for name in names:
        seen[name] += 1
        new = name
        if seen[name] > 1:
            while (new := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            taken.add(new)
            renamed[new] = name
        distinct.append(new)
    return distinct, renamed
