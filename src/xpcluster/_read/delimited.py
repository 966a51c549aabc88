"""Splitting CSV, TSV and other text files into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any, BinaryIO

import charset_normalizer
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import spell
from .._inputs.columns import match
from .._inputs.names import named_like_identifier
from .cells import file_decimal, find_decimal
from .formats import Options, RawTable
from .headers import SAMPLE_ROWS, Header, find_header, join_header, make_distinct
from .layout import trim

# Before 3.1, pandas rounds the last digit correctly only on request.
_PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def _decode_text(data: bytes, encoding: str | None) -> str:
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    readings = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=100)
    # Almost any bytes are valid Windows-1252, so it comes last however plausible it looks.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None or "\0" in (text := str(best)):
        raise ValueError(
            f"This is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Check the file's "
            f"extension, or name its encoding with {spell('encoding')}."
        )
    return text


def read_delimited(file: BinaryIO, options: Options) -> RawTable:
    """Columns that are plainly fractions come back as floats, and all others as text."""
    content, skip = _decode_text(file.read(), options.encoding), set(options.skip)
    lines = content.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a").split("\n")
    sep = options.sep or _find_separator(lines[:SAMPLE_ROWS])
    if sep == " ":
        lines = [line.strip() for line in lines]
    widths = _count_cells(lines, sep)
    sample = [
        [] if at + 1 in skip else [cell.strip() for cell in row]
        for at, row in enumerate(islice(_records(lines, sep), SAMPLE_ROWS + (options.header or 0)))
    ]
    top = find_header(sample, options.header, numbers_may_name=options.transpose)
    header = join_header(sample, top)
    names, rows = list(header.names), [row for row in sample[top + 1 :] if any(row)]
    if _has_row_names(names, rows, quoted=sep != "," or lines[top].startswith('"')):
        names = ["", *names]
        header = Header(names, top)
    # With semicolons, 1.234 may well be a European thousand.
    usual = None if sep == ";" else "."
    decimal = options.decimal or file_decimal([cell for row in rows for cell in row], usual)

    distinct, _ = make_distinct(
        [" ".join(name.split()) or f"unnamed_{j + 1}" for j, name in enumerate(names)]
    )
    as_text = match(options.text, distinct, "text")
    fractions = {
        j
        for j, name in enumerate(names)
        if distinct[j] not in as_text
        and not named_like_identifier(name)
        and decimal not in (None, sep)
        and find_decimal(row[j] for row in rows[:50] if j < len(row)) == decimal
    }
    width = max(len(names), int(widths[top:].max()))
    if width * len(widths) > 10 * len(content) + 10**6:
        raise ValueError(f"Row {top + widths[top:].argmax() + 1} has {width} cells; most have few.")
    # pandas reads quotes by other rules in the rows that it skips, so it is given none to skip.
    above = _records(lines, sep)
    next(islice(above, top, None))
    body = pd.read_csv(
        io.BytesIO("\n".join(lines[above.line_num :]).encode()),
        sep=sep,
        decimal="." if decimal in (None, sep) else decimal,
        header=None,
        names=range(width),
        skipinitialspace=True,
        skip_blank_lines=False,
        dtype={j: object for j in range(width) if j not in fractions},
        keep_default_na=False,
        na_values={j: ["", "NA"] if j and j in fractions else [""] for j in range(width)},
        low_memory=False,
        **_EXACT_FLOATS,
    )
    body.index += top + 2
    table, record = trim(body, header, options.skip)

    found = widths[table.index - 1]
    overflows = body.iloc[:, len(names) :].notna().any(axis=1).loc[table.index].to_numpy()
    named = max(j + 1 for j, name in enumerate(names) if name)
    for wrong, remedy in (
        (overflows, f"Put quotes around cells that hold {sep!r}, or name the extra column"),
        (
            (found < named) & (not options.pad),
            f"If only empty cells at the end are left off, pass {spell('pad', True)}",
        ),
    ):
        if wrong.any():
            leave_out = "" if options.transpose else f"leave the row out with {spell('skip')}, or "
            raise ValueError(
                f"Row {table.index[wrong][0]} has {found[wrong][0]} cells, but the header (row "
                f"{top + 1}) has {named}, split at {sep!r}. {remedy}; or {leave_out}give the "
                f"separator with {spell('sep')}, or the row of names with {spell('header')}."
            )
    return RawTable(table, record, decimal)


def _records(lines: Sequence[str], sep: str) -> Any:
    return csv.reader((line + "\n" for line in lines), delimiter=sep, skipinitialspace=True)


def _find_separator(lines: Sequence[str]) -> str:
    """Return the mark that splits most rows into the same number of cells."""
    lines = [line.strip(" ") for line in lines if line.strip()]
    joined = "\n".join(lines)
    # Spaces separate only where no other mark could; a comma between digits may be decimal.
    marks = "\t;|," + ("" if re.search(r"[\t;|]|,\D|\D,", joined[len(joined) // 2 :]) else " ")
    agreement = {}
    for mark in marks:
        widths = Counter(len(row) for row in _records([line[:50_000] for line in lines], mark))
        split = [count for width, count in widths.items() if width > 1]
        enough = widths[1] + 1 if mark == " " else min(widths[1], 10)  # titles have spaces too
        if split and sum(split) >= enough:
            agreement[mark] = max(split)
    return max(agreement, key=agreement.__getitem__, default="\t")


def _count_cells(lines: Sequence[str], sep: str) -> NDArray[np.int64]:
    if sep != " " and not any('"' in line for line in lines):
        return np.array([line.count(sep) + 1 for line in lines])
    widths: list[int] = []
    # A closing empty line comes back as a row of its own unless a quote is left open.
    try:
        widths.extend(map(len, _records([*lines, ""], sep)))
    except csv.Error:
        widths.append(1)
    if widths.pop():
        raise ValueError(f'Row {len(widths) + 1} opens a quote (") that is never closed.')
    return np.array(widths)


def _has_row_names(names: Sequence[str], rows: Sequence[Sequence[str]], *, quoted: bool) -> bool:
    """Recognise R's write.table, whose header is one cell short."""
    return (
        quoted
        and all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )
