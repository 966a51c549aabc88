"""The user's table, whole if it fits in memory and otherwise a block of rows at a time."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core import memory
from .._core.devices import HOST
from .._core.extras import import_extra
from .._core.options import OptionError, OptionTypeError
from .._inputs.columns import NoColumnError, as_frame, as_list, match, per_column
from .._inputs.names import named_like_identifier
from .._read.cells import code_words
from .._read.read_table import read_table
from .._read.record import ReadRecord
from .ids import IdRecord, survey_ids

# Reading, preparing and describing hold about so many bytes for each cell.
BYTES_PER_CELL = 64
_BLOCK_BYTES = 256 << 20

BlockReader = Callable[[Sequence[str], int], Iterator[pd.DataFrame]]


@dataclass(frozen=True, eq=False)
class Source:
    path: Path | None
    n: int
    columns: list[str]
    frame: pd.DataFrame | None  # None if the rows stay on disk
    read: BlockReader | None = None
    id: str | None = None
    id_record: IdRecord = field(default_factory=IdRecord)

    @classmethod
    def of(cls, rows: Any, columns: list[str]) -> "Source":
        """Prepared rows: a frame, or an array on disk."""
        if isinstance(rows, pd.DataFrame):
            return cls(None, len(rows), columns, rows)
        return cls(None, len(rows), columns, None, _array_reader(rows, columns))

    @property
    def name(self) -> str:
        return "the table" if self.path is None else self.path.name

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.n) if self.frame is None else self.frame.index

    @property
    def read_record(self) -> ReadRecord:
        return ReadRecord() if self.frame is None else ReadRecord.of(self.frame)

    def with_id(self, name: str) -> "Source":
        record = survey_ids((block[name] for _, block in self.blocks([name])), self.n)
        return replace(self, id=name, id_record=record)

    def blocks(self, columns: Sequence[str] | None = None) -> Iterator[tuple[slice, pd.DataFrame]]:
        """Consecutive rows of some columns, each with its span and under its part of `index`."""
        columns = self.columns if columns is None else columns
        step, first = block_rows(len(columns)), 0
        if self.frame is not None:
            chosen = self.frame[list(columns)]
            yield from ((slice(a, b), chosen.iloc[a:b]) for a, b in memory.spans(self.n, step))
            return
        assert self.read is not None
        for block in self.read(columns, step):
            last = first + len(block)
            yield slice(first, last), block.set_axis(pd.RangeIndex(first, last))
            first = last

    def ids(self) -> Iterator[pd.DataFrame]:
        """Blocks of the id column or, without one, of row numbers from 1."""
        if self.id is not None:
            return (block for _, block in self.blocks([self.id]))
        spans = memory.spans(self.n, block_rows(1))
        return (pd.DataFrame({"row": np.arange(first, last) + 1}) for first, last in spans)


def block_rows(columns: int) -> int:
    room = min(_BLOCK_BYTES, memory.budget(HOST) // 2)
    return max(256, room // (BYTES_PER_CELL * (columns + 2)))


def open_source(
    data: Any, reading: Mapping[str, Any], id: str | None, usual_id: str | None = None
) -> Source:
    """Open a file or a frame. The id is `id`, or else `usual_id` or a plain identifier."""
    if id is None and usual_id is not None:
        with suppress(ValueError):  # this table lacks it; any other fault comes up again below
            return open_source(data, reading, usual_id)
    source = _open(data, reading, id)
    if id is not None:
        if id in ("cluster", "cluster_name", "far"):
            raise OptionError("id", f": the result has its own column {id!r}. Rename this one.")
        return source.with_id(one_column(id, source.columns, "id"))
    for name in filter(named_like_identifier, source.columns):
        head = next(source.blocks([name]))[1][name]
        if not head.dropna().is_unique:
            continue
        named = source.with_id(name)
        if not named.id_record.repeated and 2 * named.id_record.empty < source.n:
            # Read as numbers, an id may have lost its form, or been taken for a missing code.
            reread = head.dtype.kind == "f" and source.frame is not None
            return open_source(data, reading, name) if reread else named
    return source


def _open(data: Any, reading: Mapping[str, Any], id: str | None) -> Source:
    if not isinstance(data, str | os.PathLike):
        if unused := [name for name in reading if name != "na"]:
            raise OptionTypeError(unused[0], "is for reading a file, and this is a table already.")
        return _in_memory(None, _named(data) if isinstance(data, np.ndarray) else as_frame(data))
    path = Path(data).expanduser()
    opener = _OPENERS.get(path.suffix.lower())
    if opener is not None and path.is_file():
        try:
            n, columns, read = opener(path)
        except (ValueError, OSError, EOFError) as error:
            raise ValueError(f"Cannot read {path.name}: {error}") from error
        large = not memory.fits(n * len(columns) * BYTES_PER_CELL, HOST)
        if large or opener is _open_npy:
            if unused := [name for name, value in reading.items() if name != "na" and value]:
                raise OptionError(unused[0], f"does not apply to {path.name}. Leave it out.")
            if large:
                return Source(path, n, columns, None, read)
            return _in_memory(path, next(read(columns, max(1, n)), pd.DataFrame()))
    return _in_memory(path, _read_whole(path, reading, id))


def _read_whole(path: Path, reading: Mapping[str, Any], id: str | None) -> pd.DataFrame:
    # Numbers are judged later, in the columns that are used. A word could stop the reading.
    na = reading.get("na")
    given = na if isinstance(na, Mapping) else {"*": na}
    by_column = {name: as_list(codes) for name, codes in given.items()}
    words = {name: code_words(codes) for name, codes in by_column.items()}
    as_read: dict[str, list[Any]] = {} if id is None else {id: []}
    if id is not None:
        reading = {**reading, "text": [*as_list(reading.get("text")), id]}
    try:
        frame = read_table(path, **{**reading, "na": words | as_read})
    except NoColumnError as error:
        if error.pattern == id:
            raise NoColumnError("id", id, error.columns) from None
        raise
    # Only the reader knows the numbers behind value labels, such as 9 for "Refused".
    codes = per_column(by_column, list(frame.columns), "na") if words != by_column else {}
    labelled = {name: codes[name] for name in frame.select_dtypes("category") if codes.get(name)}
    return read_table(path, **{**reading, "na": words | labelled | as_read}) if labelled else frame


def _in_memory(path: Path | None, frame: pd.DataFrame) -> Source:
    if not len(frame):
        raise ValueError(f"There are no rows in {'the table' if path is None else path.name}.")
    return Source(path, len(frame), list(frame.columns), frame)


def _named(rows: Any) -> pd.DataFrame:
    """An array as a frame of columns x1, x2, ..., unless its fields have names."""
    if rows.ndim not in (1, 2) or (rows.dtype.kind not in "biuf" and not rows.dtype.names):
        raise ValueError(f"a table of numbers is needed, not {rows.ndim}-D {rows.dtype}.")
    frame = pd.DataFrame(rows.astype(rows.dtype.newbyteorder("=")))
    return frame if rows.dtype.names else frame.rename(columns=lambda at: f"x{at + 1}")


def _open_npy(path: Path) -> tuple[int, list[str], BlockReader]:
    rows = np.lib.format.open_memmap(path, mode="r")
    names = list(_named(rows[:1] if rows.ndim else rows).columns)
    return len(rows), names, _array_reader(rows, names)


def _array_reader(rows: Any, names: list[str]) -> BlockReader:
    def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        # Whole rows are read, however few columns are wanted.
        step = step if step >= len(rows) and len(columns) == len(names) else block_rows(len(names))
        for first, last in memory.spans(len(rows), step):
            yield _named(rows[first:last]).set_axis(names, axis=1)[list(columns)]

    return read


def _open_parquet(path: Path) -> tuple[int, list[str], BlockReader]:
    parquet = import_extra("pyarrow.parquet", "Reading Parquet")
    with parquet.ParquetFile(path) as file:
        n, names = file.metadata.num_rows, file.schema_arrow.names

    def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        # Without a buffer size, whole column chunks are read at once.
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(step, columns=list(columns), use_threads=False):
                yield batch.to_pandas(ignore_metadata=True, integer_object_nulls=len(columns) == 1)

    return n, [name for name in names if not name.startswith("__index_level_")], read


_OPENERS = {".npy": _open_npy, ".parquet": _open_parquet, ".pq": _open_parquet}


def one_column(pattern: Any, names: Sequence[str], option: str) -> str:
    if not isinstance(pattern, str):
        raise OptionTypeError(option, f": give a column's name, not {type(pattern).__name__}.")
    name, *others = match(pattern, names, option)
    if others:
        raise OptionError(option, f": name one column; {pattern!r} matches {len(others) + 1}.")
    return name
