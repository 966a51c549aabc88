"""The cells of one block of a long text file."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .bitmaps import bitmap, following
from .delimited import Dialect
from .layout import skip_rows, without_footnotes
from .record import OmittedRow
from .text_blocks import TextBlock


def cells_of(
    block: TextBlock, dialect: Dialect, places: Mapping[str, int], names: Sequence[str] | None
) -> tuple[pd.DataFrame, list[OmittedRow]]:
    """At least these columns of its rows, or all; and the rows that are left out."""
    is_plain = names is not None and block.widths.max() == len(dialect.names)
    body = _parsed(block, dialect, [places[name] for name in names or ()] if is_plain else None)
    if len(empty := _empty_rows(body)) and is_plain:  # unless another column has a value
        empty = _empty_rows(body := _parsed(block, dialect, None))
    cells = filled = body.drop(index=empty) if len(empty) else body
    omitted: list[OmittedRow] = []
    if skipped := [row for row in dialect.options.skip if row in body.index]:
        cells, omitted = filled.drop(index=skipped, errors="ignore"), skip_rows(body, skipped)[1]
    if block.is_last:
        used = cells.loc[:, cells.columns.isin(places.values()) | cells.notna().any()]
        kept, footnotes = without_footnotes(used, filled.index)
        cells, omitted = cells.iloc[: len(kept)], omitted + footnotes
    if (block.widths != len(dialect.names)).any():
        dialect.require_whole_rows(body, block.widths, cells.index)
    present = {j: name for name, j in places.items() if j in cells}
    cells = cells if list(present) == list(cells.columns) else cells[list(present)]
    return cells.set_axis(list(present.values()), axis=1), omitted


def _parsed(block: TextBlock, dialect: Dialect, wanted: list[int] | None) -> pd.DataFrame:
    """pandas is far quicker if it finds the types itself. That loses nothing, unless a whole number
    has a sign or a zero in front, or a column turns out to hold other things."""
    columns = {*(range(len(dialect.names)) if wanted is None else wanted)}
    integers, words = dialect.wholes & columns, dialect.words & columns
    if integers and _has_padded_numbers(block.data, dialect.sep):
        integers = set()
    body = dialect.cells(block.data, block.widths, block.first_row, wanted, integers | words)
    read = {j: body[j].to_numpy() for j in integers}
    spoiled = {j for j, own in read.items() if own.dtype != np.int64 or abs(own).max() >= 1e15}
    spoiled |= {j for j in words if body[j].dtype != "str"}
    dialect.wholes.difference_update(spoiled)
    dialect.words.difference_update(spoiled)
    return _parsed(block, dialect, wanted) if spoiled else body


def _has_padded_numbers(data: bytes, sep: str) -> bool:
    """Whether any cell may be such as 007 or +7."""
    if b"+" in data and data.count(b"+") > data.count(b"e+") + data.count(b"E+"):
        return True
    octets, zero = np.frombuffer(data, np.uint8), ord("0")
    # All that can come before a number is below the point in ASCII, but for some separators.
    marks, digits = bitmap(octets < ord(".")), bitmap(octets - zero < 10)
    if b"-" in data:  # which in a date is no sign
        marks &= ~(bitmap(octets == ord("-")) & following(digits))
    if sep >= ".":
        marks |= bitmap(octets == sep.encode()[-1])
    return bool((following(following(marks, first=True) & bitmap(octets == zero)) & digits).any())


def _empty_rows(body: pd.DataFrame) -> pd.Index:
    if not (lacks_first := body.iloc[:, 0].isna().to_numpy()).any():
        return body.index[:0]
    suspects = body[lacks_first]
    return suspects.index[suspects.isna().all(axis=1).to_numpy()]
