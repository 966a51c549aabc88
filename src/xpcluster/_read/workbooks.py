"""Excel and OpenDocument workbooks, through calamine."""

import io
import re
import zipfile
from dataclasses import replace
from typing import Any, BinaryIO

import pandas as pd
import python_calamine as calamine

from .cells import file_decimal
from .dates import DATE_TYPES
from .formats import Options, RawTable, choose
from .headers import SAMPLE_ROWS, Merge, find_header, join_header
from .layout import trim

# An encrypted .xlsx is a stream of this name; an .xls has a FILEPASS record after its first.
_ENCRYPTED = re.compile(
    "EncryptedPackage".encode("utf-16-le") + rb"|\x09\x08\x10\x00.{16}(\x86\0\0\0)?\x2f\0",
    re.DOTALL,
)
_LOCKED = "The workbook is locked with a password. Save a copy without one."


def read_workbook(file: BinaryIO, options: Options) -> RawTable:
    """Return a sheet's table, whose cells are text or dates."""
    with _open(file) as book:
        name, rows, merges = _choose_sheet(book, options.sheet)
    skip = set(options.skip)
    head = [
        ["" if at + 1 in skip else str(_spell(cell, ".")) for cell in row]
        for at, row in enumerate(rows[: SAMPLE_ROWS + (options.header or 0)])
    ]
    top = find_header(head, options.header, numbers_may_name=options.transpose)
    header = join_header(head, top, merges)
    start = header.last + 1
    typed = [
        cell.strip()
        for at, row in enumerate(rows[start : len(head)], start + 1)
        for cell in row
        if isinstance(cell, str) and at not in skip
    ]
    decimal = options.decimal or file_decimal(typed, ".")

    _fill_down(rows, [merge for merge in merges if merge.top >= start])
    body = pd.DataFrame(
        [[_spell(cell, decimal or ".") for cell in row] for row in rows[start:]],
        index=range(start + 1, len(rows) + 1),
        columns=range(len(header.names)),
        dtype=object,
    )
    frame, record = trim(body, header, options.skip)
    return RawTable(frame, replace(record, sheet=name), decimal)


def _open(file: BinaryIO) -> calamine.CalamineWorkbook:
    # From an open file the format is told by content, so an .xlsx named .xls reads too.
    try:
        return calamine.CalamineWorkbook.from_filelike(file)
    except calamine.CalamineError as error:
        file.seek(0)
        if _ENCRYPTED.search(file.read()):
            raise ValueError(_LOCKED) from error
        if not zipfile.is_zipfile(file):
            raise ValueError(
                "This is not a workbook, or it is damaged. If it is text, rename it to .txt."
            ) from error
    # calamine refuses a zip whose two copies of a member's header differ, as in their times.
    repacked = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(repacked, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            content = old.read(name)
            if name == "META-INF/manifest.xml" and b"encryption-data" in content:
                raise ValueError(_LOCKED)
            new.writestr(name, content)
    repacked.seek(0)
    return calamine.CalamineWorkbook.from_filelike(repacked)


def _choose_sheet(
    book: calamine.CalamineWorkbook, sheet: str | int | None
) -> tuple[str, list[list[Any]], list[Merge]]:
    names = book.sheet_names if sheet is None else [choose(book.sheet_names, sheet, "sheets")]
    sheets = {name: _load(book, name) for name in names}
    # A sheet with hardly a number on it is a cover or a list of variables.
    tables = [
        name
        for name, (rows, _) in sheets.items()
        if sum(any(isinstance(c, int | float) for c in row) for row in rows[:SAMPLE_ROWS]) > 1
    ] or [name for name, (rows, _) in sheets.items() if rows]
    if not tables:
        raise ValueError("The file is empty." if sheet is None else "That sheet is empty.")
    name = choose(tables, None, "sheets")
    return name, *sheets[name]


def _load(book: calamine.CalamineWorkbook, name: str) -> tuple[list[list[Any]], list[Merge]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merges = [Merge(*start, *end) for start, end in sheet.merged_cell_ranges]
    except calamine.MergedCellsNotSupported:  # OpenDocument
        sheet, merges = book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet.to_python(skip_empty_area=False, preserve_errors=True), merges


def _fill_down(rows: list[list[Any]], merges: list[Merge]) -> None:
    """Repeat a merged cell's value in each of its rows that has a value of its own."""
    for merge in merges:
        for row in rows[merge.top + 1 : merge.bottom + 1]:
            if merge.left < len(row) and any(cell != "" for cell in row):
                row[merge.left] = rows[merge.top][merge.left]


def _spell(cell: Any, decimal: str) -> Any:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, DATE_TYPES):
        return cell
    return cell.value if isinstance(cell, calamine.CellError) else str(cell).strip()
