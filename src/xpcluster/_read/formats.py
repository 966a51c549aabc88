"""What the reader of every format is given, and what it hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import pandas as pd

from .._core.extras import import_extra
from .._core.options import OptionError, spell
from .._inputs.columns import as_frame, listed
from .record import ReadRecord
from .value_labels import Coding


class SeveralTablesError(ValueError):
    """A file holds several tables, and the user chose none."""

    def __init__(self, names: Sequence[str], plural: str) -> None:
        super().__init__(
            f"Several {plural} hold data: {listed(names, 40)}. Choose one with {spell('sheet')}."
        )
        self.names = names


@dataclass(frozen=True)
class Options:
    """The options of `read_table` that say where a file's table is, and how it is written."""

    sep: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | int | None
    header: int | None
    pad: bool
    skip: Sequence[int]  # rows of the file
    text: Sequence[str]  # columns of the file
    transpose: bool


@dataclass(frozen=True)
class RawTable:
    """A table whose text is not yet typed. Its index holds the file's row numbers, from 1."""

    frame: pd.DataFrame
    record: ReadRecord = field(default_factory=ReadRecord)
    decimal: str | None = "."
    codings: Mapping[str, Coding] = field(default_factory=dict)


def choose(names: Sequence[str], sheet: str | int | None, plural: str) -> str:
    """Return the one of a file's tables that `sheet` names or counts to, or its only one."""
    if sheet is None and len(names) > 1:
        raise SeveralTablesError(names, plural)
    if sheet is None:
        return names[0]
    if isinstance(sheet, int) and 1 <= sheet <= len(names):
        return names[sheet - 1]
    if str(sheet) not in names:
        raise OptionError(
            "sheet", f"cannot be {sheet!r}: the {plural}, counted from 1, are {listed(names, 40)}."
        )
    return str(sheet)


def read_parquet(file: BinaryIO, options: Options) -> RawTable:
    import_extra("pyarrow", "Reading Parquet")
    frame = pd.read_parquet(file)
    frame = as_frame(frame.reset_index(drop=all(name is None for name in frame.index.names)))
    frame.index += 1
    return RawTable(frame)
