"""The files of SAS, Stata and SPSS, through pyreadstat."""

import codecs
import io
import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .dates import clock_of
from .formats import Options, RawTable, choose
from .record import ReadRecord
from .value_labels import Coding

_CARD = 80  # a transport file is made of records this long
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}")


def read_xport(file: BinaryIO, options: Options) -> RawTable:
    import pyreadstat  # slow to import, and most files are of other formats

    content = file.read()
    if content.startswith(b"**COMPRESSED**"):
        raise ValueError("This is from PROC CPORT, which only SAS reads. Export it with XPORT.")
    members = _members(content)
    name = choose(list(members), options.sheet, "data sets")
    # pyreadstat would read the headers of later data sets as rows of the first.
    alone = content[: 3 * _CARD] + content[members[name]]
    # The file names no encoding. R and Python write UTF-8, and SAS on Windows its code page.
    try:
        table = _read("xport", "sas", io.BytesIO(alone), options.encoding or "utf-8")
    except pyreadstat.ReadstatError:
        table = _read("xport", "sas", io.BytesIO(alone), options.encoding or "cp1252")
    return replace(table, record=replace(table.record, sheet=name if len(members) > 1 else None))


def read_sas(file: BinaryIO, options: Options) -> RawTable:
    return _read("sas7bdat", "sas", file, options.encoding, user_missing=True)


def read_stata(file: BinaryIO, options: Options) -> RawTable:
    return _read("dta", "stata", file, options.encoding, user_missing=True)


def read_spss(file: BinaryIO, options: Options) -> RawTable:
    return _read("sav", "spss", file, options.encoding, user_missing=True)


def _members(content: bytes) -> dict[str, slice]:
    """Find each data set of a transport file."""
    found = [match for match in _MEMBER.finditer(content) if match.start() % _CARD == 0]
    if not found:
        raise ValueError("This is not a SAS transport file, or it is damaged.")
    if len(content) % _CARD:
        raise ValueError(
            "The file ends in the middle of a record, so rows may be lost. Get it again."
        )
    ends = [*(match.start() for match in found[1:]), len(content)]
    members = {}
    for match, end in zip(found, ends, strict=True):
        at = match.start() + 2 * _CARD + 8
        name = content[at : at + (8 if match[1] == b"ER" else 32)].decode("latin-1").strip()
        members[name] = slice(match.start(), end)
    return members


def _read(kind: str, program: str, file: BinaryIO, encoding: str | None, **more: Any) -> RawTable:
    import pyreadstat

    # The library knows only some date formats, and fails on codes among dates.
    frame, meta = getattr(pyreadstat, f"read_{kind}")(
        file,
        encoding=encoding and codecs.lookup(encoding).name.replace("_", "-"),
        disable_datetime_conversion=True,
        **more,
    )
    frame.index += 1
    columns, codings = {}, {}
    for name, column in frame.items():
        labels = meta.variable_value_labels.get(name, {})
        declared = [(span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, ())]
        if (stored := meta.readstat_variable_types[name]) == "string":
            columns[name], codings[name] = column, Coding(labels, declared)
            continue
        special = column.isin(meta.missing_user_values.get(name, ()))
        # Widened, Stata's float 0.1 would be 0.10000000149.
        dtype = np.float32 if stored == "float" else np.float64
        columns[name] = column.mask(special).astype(dtype)
        codings[name] = Coding(
            {f".{code}" if isinstance(code, str) else code: word for code, word in labels.items()},
            declared,
            special="." + column[special].astype(str),
            clock=clock_of(program, meta.original_variable_types[name], columns[name]),
        )
    titles = {name: label for name, label in meta.column_names_to_labels.items() if label}
    return RawTable(pd.DataFrame(columns), ReadRecord(variable_labels=titles), codings=codings)
