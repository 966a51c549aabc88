"""What the reader of every format is given, and what it hands back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import BinaryIO

import pandas as pd

from .._core.extras import MissingExtraError, import_extra
from .._core.options import OptionError, spell
from .._core.progress import TooLongError
from .._core.prose import listed
from .._core.scratch import ScratchError
from .._inputs.columns import as_frame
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

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    pad: bool = False
    skip: Sequence[int] = ()  # rows of the file
    keep: Sequence[int] = ()
    text: Sequence[str] = ()  # columns of the file
    transpose: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OptionError("decimal", f"must be '.' or ',', not {self.decimal!r}.")
        if (sep := self.sep) is not None and len(sep) != 1:
            raise OptionError(
                "sep", f"must be one character (' ' for runs of spaces), not {sep!r}."
            )
        for option, given in ("skip", self.skip), ("keep", self.keep):
            if not all(isinstance(row, Integral) for row in given):
                raise OptionError(option, f"must be row numbers, not {given!r}.")


@contextmanager
def errors_about(name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, MissingExtraError, OptionError, ScratchError, TooLongError):
        raise
    except Exception as error:  # each format's library has errors of its own for a damaged file
        raise ValueError(f"Cannot read {name}: {error}") from error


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
