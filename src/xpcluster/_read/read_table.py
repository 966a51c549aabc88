"""From a file to a typed frame."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

import pandas as pd

from .._core.options import OptionError
from .._core.types import MissingCodes, Names
from .._inputs.columns import as_list, is_text, match
from .._inputs.files import NETCDF
from .._inputs.names import named_like_identifier
from .archives import open_member
from .cells import (
    Spelling,
)
from .column_types import type_table
from .delimited import read_delimited
from .formats import Options, RawTable, SeveralTablesError, errors_about, read_parquet
from .layout import skip_rows
from .orientation import require_samples_in_rows, turn
from .r_files import read_r
from .statistical_files import read_sas, read_spss, read_stata, read_xport
from .text_dates import as_dates
from .workbooks import read_workbook

Reader = Callable[[BinaryIO, Options], RawTable]

_READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".data"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".rds", ".rda", ".rdata"), read_r),
    **dict.fromkeys((".sav", ".zsav"), read_spss),
    ".xpt": read_xport,
    ".sas7bdat": read_sas,
    ".dta": read_stata,
}
_DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
# The options that only some formats have a use for.
_USED_BY: dict[str, tuple[Reader, ...]] = {
    "sep": (read_delimited,),
    "pad": (read_delimited,),
    "header": (read_delimited, read_workbook),
    "sheet": (read_workbook, read_xport, read_r),
    "encoding": (read_delimited, read_xport, read_sas, read_stata, read_spss, read_r),
}


def read_table(
    path: str | os.PathLike[str],
    *,
    na: MissingCodes | None = None,
    nondetects: Names | None = None,
    text: Names | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    skip: int | Iterable[int] | None = None,
    keep: int | Iterable[int] | None = None,
    pad: bool = False,
    transpose: bool | None = None,
    dates: bool = True,
) -> pd.DataFrame:
    """Read a table from a text file, a workbook, or a Parquet, R, SAS, Stata or SPSS file.

    The separator, decimal mark, encoding and header row are found from the file. A cell such as
    ``<0.05`` or ``0.05 U`` reads as its limit, and is marked in a boolean column
    ``NAME_nondetect`` that `prepare` and `table1` use unasked. Ids keep their leading zeros. Codes
    that the file declares or labels as missing are missing.

    Parameters
    ----------
    path : path
        The extension gives the format. Any other than those above is read as delimited text.
        The file may be compressed (.gz, .bz2, .xz), or in a .zip archive.
    na : number, str, list of them, or dict, optional
        Further values that mean missing, such as -200. A dict gives them by column name or glob.
        A number given for all columns is an error if it lies among the values of one.
    nondetects : str or list of str, optional
        Words that mean below detection, such as "ND". They read as flagged missing values, which
        `prepare` fills from its `limits`.
    text : str or list of str, optional
        Names or globs of columns to keep as text, whatever they hold.
    sep, decimal, encoding : str, optional
        The separator (" " for runs of spaces), decimal mark ("." or ",") and text encoding.
    sheet : str or int, optional
        The name, or position from 1, of a sheet, an R object or a file in a zip archive. Needed
        when several hold data.
    header : int, optional
        The row of column names. Rows count from 1, as in a spreadsheet and in error messages.
    skip : int or list of int, optional
        Rows to leave out, such as a row of units. With ``transpose=True``, columns of the file.
    keep : int or list of int, optional
        Rows to read as data, although they look like limits or summaries.
    pad : bool, default False
        Accept text rows that end early, and read their last cells as missing values.
    transpose : bool, optional
        True if each column is a sample and each row a variable. By default a file that looks so
        is an error; False says that its rows are indeed the things to cluster.
    dates : bool, default True
        Read text as dates if it has the year in full, and one order of day, month and year fits
        the whole column. False keeps it as it was typed.

    Returns
    -------
    pandas.DataFrame
        One row for each row of data, indexed from 0.

    Raises
    ------
    ValueError
        If the file cannot be read, or is ambiguous: stray text among numbers, for one. The
        message names the cell and the option that settles it.
    RuntimeError
        If the format needs the ``formats`` extra and that is not installed.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.read_table("cohort.csv", na={"lead": -999}).columns[:2].tolist()
    ['id', 'lead']
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {type(path).__name__}.")
    rows, kept, text = as_list(skip), as_list(keep), as_list(text)
    options = Options(
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        pad=pad,
        skip=rows,
        keep=kept,
        text=text,
    )
    if transpose:
        options = replace(options, skip=(), text=["*"], transpose=True)
    file = Path(path).expanduser()
    if not file.is_file():
        raise ValueError(f"There is no file {str(path)!r}. Check the name and the folder.")
    with errors_about(file.name):
        with file.open("rb") as content:
            table = _read(file.name, content, options)
        if transpose:
            table = turn(table, rows)
        elif transpose is None:
            require_samples_in_rows(table.frame)
        spelling = Spelling(
            decimal or table.decimal, stated=decimal is not None, nondetects=as_list(nondetects)
        )
        as_text = match(text, table.frame.columns, "text")
        frame = type_table(table, spelling, na, as_text, rows, kept)
    for name, column in list(frame.items()) if dates else ():
        if is_text(column) and name not in as_text and not named_like_identifier(name):
            frame[name] = as_dates(column)
    return frame


class Unpacked(NamedTuple):
    content: BinaryIO
    reader: Reader  # that its name calls for
    options: Options  # as they remain for that
    member: str | None = None  # of a zip archive


def unpack(name: str, file: BinaryIO, options: Options) -> Unpacked:
    """A file's content, as a stream that is decompressed while it is read."""
    path = PurePosixPath(name)
    suffix = path.suffix.lower()
    if suffix in _DECOMPRESSORS:
        return unpack(path.stem, _DECOMPRESSORS[suffix](file), options)
    if suffix == ".zip":
        member, content, sheet = open_member(file, options.sheet, {*_READERS, *_DECOMPRESSORS})
        return unpack(member, content, replace(options, sheet=sheet))._replace(member=member)
    if suffix in NETCDF:
        raise ValueError("It holds a grid or arrays. Give it to analyze, or open it with xarray.")
    reader = _READERS.get(suffix, read_delimited)
    for option, readers in _USED_BY.items():
        value = getattr(options, option)
        if value is not None and value is not False and reader not in readers:
            raise OptionError(option, f"does not apply to {path.name}. Leave it out.")
    return Unpacked(file, reader, options)


def _read(name: str, file: BinaryIO, options: Options) -> RawTable:
    content, reader, options, member = unpack(name, file, options)
    try:
        # Readers seek, which is slow in a packed file.
        table = reader(content if content is file else io.BytesIO(content.read()), options)
    except SeveralTablesError as error:
        if member is None:
            raise
        example = f"{member}/{error.names[0]}"
        raise ValueError(f"In {member!r}: {error} Write it as {example!r}.") from error
    table = replace(table, record=replace(table.record, member=member))
    if reader in _USED_BY["header"]:  # these skip rows before they look for the header
        return table
    frame, omitted = skip_rows(table.frame, options.skip)
    return replace(table, frame=frame, record=replace(table.record, omitted_rows=tuple(omitted)))
