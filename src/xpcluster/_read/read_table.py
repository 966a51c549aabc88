"""From a file to a typed frame."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pandas as pd

from .._core.extras import MissingExtraError
from .._core.options import OptionError
from .._core.types import MissingCodes, Names
from .._inputs.columns import as_list, is_number, is_text, match
from .archives import open_member
from .cells import (
    Spelling,
    StrayTextError,
    TypedColumn,
    blank_codes,
    narrow,
    read_text,
    split_codes,
    type_text,
    with_qualifier_column,
)
from .codes import codes_by_column, require_shared_codes_apart
from .dates import from_objects
from .delimited import read_delimited
from .formats import Options, RawTable, SeveralTablesError, read_parquet
from .layout import skip_rows
from .orientation import require_samples_in_rows, turn
from .r_files import read_r
from .record import MissingCode, summed_codes
from .statistical_files import read_sas, read_spss, read_stata, read_xport
from .summary_rows import require_participants
from .value_labels import Coding, decode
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
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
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
) -> pd.DataFrame:
    """Read a table from a text file, a workbook, or a Parquet, R, SAS, Stata or SPSS file.

    The separator, decimal mark, encoding and header row are found from the file. A cell such as
    ``<0.05`` or ``0.05 U`` reads as its limit, and is marked in a boolean column
    ``NAME_nondetect`` that `prepare` and `table1` use unasked. Ids keep their leading zeros. Dates
    in text stay text. Codes that the file declares or labels as missing are missing.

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
    if decimal not in (None, ".", ","):
        raise OptionError("decimal", f"must be '.' or ',', not {decimal!r}.")
    if sep is not None and len(sep) != 1:
        raise OptionError("sep", f"must be one character (' ' for runs of spaces), not {sep!r}.")
    file = Path(path).expanduser()
    if not file.is_file():
        raise ValueError(f"There is no file {str(path)!r}. Check the name and the folder.")
    rows, kept, text = as_list(skip), as_list(keep), as_list(text)
    for option, given in ("skip", rows), ("keep", kept):
        if not all(isinstance(row, Integral) for row in given):
            raise OptionError(option, f"must be row numbers, not {given!r}.")
    options = Options(
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        pad=pad,
        skip=() if transpose else rows,
        text=["*"] if transpose else text,
        transpose=bool(transpose),
    )
    try:
        with file.open("rb") as content:
            table = _read(file.name, content, options)
        if transpose:
            table = turn(table, rows)
        elif transpose is None:
            require_samples_in_rows(table.frame)
        spelling = Spelling(
            decimal or table.decimal, stated=decimal is not None, nondetects=as_list(nondetects)
        )
        return _typed(table, spelling, na, match(text, table.frame.columns, "text"), rows, kept)
    except (MemoryError, MissingExtraError, OptionError):
        raise
    except Exception as error:  # each format's library has errors of its own for a damaged file
        raise ValueError(f"Cannot read {file.name}: {error}") from error


def _read(name: str, file: BinaryIO, options: Options) -> RawTable:
    """Unpack a file if it is packed, and hand it to the reader that its name calls for."""
    path = PurePosixPath(name)
    suffix = path.suffix.lower()
    if suffix in _DECOMPRESSORS:
        return _read(path.stem, io.BytesIO(_DECOMPRESSORS[suffix](file.read())), options)
    if suffix == ".zip":
        member, content, sheet = open_member(file, options.sheet, {*_READERS, *_DECOMPRESSORS})
        try:
            table = _read(member, content, replace(options, sheet=sheet))
        except SeveralTablesError as error:
            example = f"{member}/{error.names[0]}"
            raise ValueError(f"In {member!r}: {error} Write it as {example!r}.") from error
        return replace(table, record=replace(table.record, member=member))

    reader = _READERS.get(suffix, read_delimited)
    for option, readers in _USED_BY.items():
        value = getattr(options, option)
        if value is not None and value is not False and reader not in readers:
            raise OptionError(option, f"does not apply to {path.name}. Leave it out.")
    table = reader(file, options)
    if reader in _USED_BY["header"]:  # these skip rows before they look for the header
        return table
    frame, omitted = skip_rows(table.frame, options.skip)
    return replace(table, frame=frame, record=replace(table.record, omitted_rows=tuple(omitted)))


def _typed(
    table: RawTable,
    spelling: Spelling,
    na: Any,
    text: list[str],
    skip: Sequence[int],
    keep: Sequence[int],
) -> pd.DataFrame:
    frame, noun = table.frame, "column" if table.record.transposed else "row"
    codes, shared = codes_by_column(na, list(frame.columns), "na")
    typed: dict[str, TypedColumn] = {}
    errors: dict[str, ValueError] = {}
    for name, column in frame.items():
        coding, missing = table.codings.get(name), codes.get(name, [])
        try:
            typed[name] = _type_column(name, column, coding, spelling, missing, name in text, noun)
        except StrayTextError as error:
            typed[name], errors[name] = TypedColumn(read_text(column, missing)), error
    # A row of units or summaries is the likelier cause of stray text, so it is named first.
    values = pd.DataFrame({name: column.values for name, column in typed.items()}, copy=False)
    require_participants(values, list(errors), skip, keep, noun)
    if errors:
        raise next(iter(errors.values()))
    facts = tuple(fact for column in typed.values() for fact in column.missing_codes)
    given = [fact for fact in facts if fact.reason == "na" and is_number(values[fact.column])]
    require_shared_codes_apart(shared, given, values.__getitem__)

    for name, beside in pairwise(typed):
        typed[name] = with_qualifier_column(name, typed[name], beside, typed[beside].values)
    columns: dict[str, pd.Series] = {}
    for name, column in typed.items():
        if clash := (column.named(name).keys() - {name}) & typed.keys():
            raise ValueError(
                f"The non-detects of {name!r} need the column name {clash.pop()!r}. "
                "Rename the column that has it."
            )
        columns |= column.named(name)
    result = pd.DataFrame(columns).reset_index(drop=True)
    replace(
        table.record,
        text=tuple(text),
        missing_codes=facts,
        labelled_values=tuple(fact for c in typed.values() for fact in c.labelled_values),
        qualifiers=tuple(fact for c in typed.values() for fact in c.qualifiers),
    ).attach(result)
    return result


def _type_column(
    name: str,
    column: pd.Series,
    coding: Coding | None,
    spelling: Spelling,
    na: Sequence[Any],
    as_text: bool,
    noun: str,
) -> TypedColumn:
    # The user may name a code as the file stores it, or as it reads: 9, or its label "Refused".
    column, named = _blank(name, column, na, coding.labels if coding else {})
    if coding is None:
        typed = TypedColumn(from_objects(column))
    else:
        gone = {fact.value for fact in named}
        labels = {code: label for code, label in coding.labels.items() if code not in gone}
        typed = decode(name, column, replace(coding, labels=labels))
    facts = [*named, *typed.missing_codes]
    if as_text:
        typed = replace(typed, values=read_text(typed.values))
    elif is_text(typed.values):
        typed = type_text(name, typed.values, spelling, f"{noun} {{}}".format)
    elif typed.values.dtype == "float64":
        typed = replace(typed, values=narrow(typed.values))
    values, named = _blank(name, typed.values, na, {}, spared=typed.nondetect)
    return replace(typed, values=values, missing_codes=summed_codes([*facts, *named]))


def _blank(
    name: str,
    column: pd.Series,
    na: Sequence[Any],
    labels: Mapping[Any, str],
    spared: pd.Series | None = None,
) -> tuple[pd.Series, list[MissingCode]]:
    """Turn the user's codes to missing, and count the cells that held each."""
    if not na or column.dtype.kind == "b":
        return column, []
    counted = column if spared is None else column[~spared]  # the 1 of "<1" is no code
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if not (is_number(column) or is_category):
        counted = read_text(counted)
    facts, hit = [], pd.Series(False, column.index)
    for word in split_codes(na)[1]:
        rest = blank_codes(counted, word)
        if len(rows := counted.index[counted.notna() & rest.isna()]):
            counted, hit[rows] = rest, True
            value = next(iter(split_codes(word)[0]), word)
            facts.append(MissingCode(name, value, len(rows), "na", labels.get(value)))
    if not facts:
        return column, []
    blanked = column.mask(hit)
    if is_category:
        levels = column.cat.categories
        blanked = blanked.cat.set_categories(levels[~levels.isin(column[hit])])
    return blanked, facts
