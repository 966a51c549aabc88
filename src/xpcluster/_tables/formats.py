"""Workbooks and the files of statistics packages, each through its library."""

from __future__ import annotations

import datetime
import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
import python_calamine

from .cells import file_decimal
from .columns import listed
from .layout import SAMPLE_ROWS, find_header, name_columns

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# pandas decodes an IBM float of all zero bytes as this.
_XPORT_ZERO = 16.0**-65


def import_extra(module: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RuntimeError(
            f"{purpose} needs the 'formats' extra. "
            'In the xpcluster source folder, run: pip install ".[formats]"'
        ) from error


def read_workbook(
    path: Path,
    *,
    sheet: str | int | None,
    decimal: str | None,
    header: int | None,
    skip: Sequence[int],
) -> tuple[pd.DataFrame, str | None]:
    """Return a sheet's table as text and dates, indexed by row number, and its decimal mark."""
    rows = _sheet_rows(path, sheet)
    rows = [[""] * len(row) if at + 1 in skip else row for at, row in enumerate(rows)]
    head = rows[: SAMPLE_ROWS + (header or 0)]
    top = find_header([[_spell(cell, ".") for cell in row] for row in head], header)
    typed = (cell.strip() for row in head[top + 1 :] for cell in row if isinstance(cell, str))
    decimal = decimal or file_decimal(list(typed), ".")

    body = {}
    for j, cells in enumerate(zip(*rows[top + 1 :], strict=True)):
        if any(cells) and all(cell == "" or isinstance(cell, datetime.date) for cell in cells):
            body[j] = pd.to_datetime([cell or None for cell in cells])
        else:
            body[j] = [_spell(cell, decimal or ".") for cell in cells]
    frame = pd.DataFrame(body, columns=range(len(rows[top])))
    frame.index += top + 2
    return name_columns(frame, [_spell(cell, ".") for cell in rows[top]]), decimal


def _sheet_rows(path: Path, sheet: str | int | None) -> list[list[Any]]:
    # From an open file the format is told by content, so an .xlsx named .xls reads too.
    with path.open("rb") as file, python_calamine.CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if isinstance(sheet, int) and 1 <= sheet <= len(names):
            names = [names[sheet - 1]]
        elif sheet in names:
            names = [str(sheet)]
        elif sheet is not None:
            raise ValueError(f"sheet={sheet!r}: the sheets, counted from 1, are {listed(names)}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in names
        }
    # A sheet with hardly a number on it is a cover or a list of variables.
    tables = [
        name
        for name, rows in sheets.items()
        if sum(any(isinstance(c, int | float) for c in row) for row in rows[:SAMPLE_ROWS]) > 1
    ] or [name for name, rows in sheets.items() if rows]
    if len(tables) > 1:
        raise ValueError(f"Several sheets hold data: {listed(tables)}. Choose one with sheet=.")
    return sheets[tables[0]] if tables else []


def _spell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return cell.value if isinstance(cell, python_calamine.CellError) else str(cell).strip()


def _read_parquet(path: Path, encoding: str | None) -> pd.DataFrame:
    import_extra("pyarrow", "Reading Parquet")
    frame = pd.read_parquet(path)
    return frame.reset_index(drop=all(name is None for name in frame.index.names))


def _read_xport(path: Path, encoding: str | None) -> pd.DataFrame:
    frame = pd.read_sas(path, format="xport", encoding=encoding or "cp1252")
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = numbers.mask(numbers.abs() == _XPORT_ZERO, 0.0)
    return frame


def _read_sas(path: Path, encoding: str | None) -> pd.DataFrame:
    return pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer")


def _read_stata(path: Path, encoding: str | None) -> pd.DataFrame:
    with pd.read_stata(path, iterator=True, convert_categoricals=False) as reader:
        frame = reader.read()
        labels = reader.value_labels()
        # pandas has no public way to ask which set of labels a variable uses.
        sets = dict(zip(frame.columns, reader._lbllist, strict=True))
    return _with_labels(frame, {name: labels[key] for name, key in sets.items() if key in labels})


def _read_spss(path: Path, encoding: str | None) -> pd.DataFrame:
    pyreadstat = import_extra("pyreadstat", "Reading SPSS")
    frame, meta = pyreadstat.read_sav(str(path), encoding=encoding)
    return _with_labels(frame, meta.variable_value_labels)


def _with_labels(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Make categories of fully labelled variables. One labelled code leaves a number a number."""
    for name, words in labels.items():
        if frame[name].dropna().isin(list(words)).all():
            levels = list(dict.fromkeys(words[code] for code in sorted(words)))
            frame[name] = pd.Categorical(frame[name].map(words), categories=levels)
    return frame


TYPED_READERS: dict[str, Callable[[Path, str | None], pd.DataFrame]] = {
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".xpt": _read_xport,
    ".sas7bdat": _read_sas,
    ".dta": _read_stata,
    ".sav": _read_spss,
    ".zsav": _read_spss,
}
