"""The user's table, whole if it fits in memory and otherwise a block of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core import memory
from .._core.options import OptionError, OptionTypeError, rows_named
from .._core.progress import track
from .._core.ranks import ALONE, Ranks
from .._inputs.array_table import ArrayTable
from .._inputs.columns import match
from .._inputs.grid import Grid
from .._inputs.lazy_table import BlockReader, block_rows
from .._prepare.record import Reason
from .._read.record import ReadRecord
from .ids import IdRecord, survey_ids


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    """This rank's rows of it."""

    n: int
    columns: list[str]  # those that were read
    frame: pd.DataFrame | None = None  # None if the rows stay on disk
    read: BlockReader | None = None
    name: str = "the table"
    files: Sequence[Path] = ()
    read_record: ReadRecord = field(default_factory=ReadRecord)
    unread: Sequence[str] = ()
    unfit: Mapping[str, Reason] = field(default_factory=dict)  # clustered only if named exactly
    grid: Grid | None = None  # of all ranks' rows
    own_grid: Grid | None = None
    ranks: Ranks = ALONE
    first: int = 0  # how many rows earlier ranks hold
    others: int = 0  # how many rows all other ranks hold
    id: str | None = None
    id_record: IdRecord = field(default_factory=IdRecord)

    @classmethod
    def of(cls, rows: Any, columns: list[str]) -> "Source":
        """Prepared rows: a frame, or `Rows`."""
        if isinstance(rows, pd.DataFrame):
            return cls(n=len(rows), columns=columns, frame=rows)
        read = ArrayTable(rows.values, columns).stored(columns).read
        return cls(n=rows.n, columns=columns, read=read, ranks=rows.ranks, first=rows.first)

    @property
    def total(self) -> int:
        return self.n + self.others

    @property
    def in_blocks(self) -> bool:
        """Whether no process has all the rows in memory."""
        return self.frame is None or self.ranks is not ALONE

    @property
    def labels_file(self) -> str:
        return "labels.csv" if self.grid is None else "labels.nc"

    def per_row(self, values: Any, name: str) -> Any:
        """A Series under the table's index, or a DataArray on its grid."""
        if self.own_grid is not None:
            if isinstance(values, pd.arrays.BooleanArray):
                values = values.to_numpy(np.float32, na_value=np.nan)
            return self.own_grid.array(np.asarray(values), name)
        numbers = pd.RangeIndex(self.first, self.first + self.n)
        return pd.Series(values, numbers if self.frame is None else self.frame.index, name=name)

    def naming_rows(self) -> AbstractContextManager[None]:
        """In a message, a grid's row is a cell."""
        return nullcontext() if self.grid is None else rows_named(self.grid.cell_name)

    def with_id(self, name: str) -> "Source":
        record = survey_ids((block[name] for _, block in self.blocks([name])), self.n, self.ranks)
        return replace(self, id=name, id_record=record)

    def blocks(self, columns: Sequence[str] | None = None) -> Iterator[tuple[slice, pd.DataFrame]]:
        """Consecutive rows of some columns. Each block comes with its span among this rank's rows,
        and its index counts among those of all ranks."""
        columns = self.columns if columns is None else columns
        step, first = block_rows(len(columns)), 0
        if self.frame is not None:
            chosen = self.frame[list(columns)]
            blocks: Iterator[Any] = (chosen.iloc[a:b] for a, b in memory.spans(self.n, step))
        else:
            assert self.read is not None
            blocks = self.read(columns, step)
        for block in blocks:
            last = first + len(block)
            yield slice(first, last), block.set_axis(pd.RangeIndex(first, last) + self.first)
            first = last

    def tracked(
        self, task: str, columns: Sequence[str] | None = None
    ) -> Iterator[tuple[slice, pd.DataFrame]]:
        with track(task, self.n) as advance:
            for span, block in self.blocks(columns):
                yield span, block
                advance(len(block))

    def ids(self) -> Iterator[pd.DataFrame]:
        """Blocks of the id column, or else of a grid's coordinates, or of row numbers from 1."""
        if self.id is not None:
            return (block for _, block in self.blocks([self.id]))
        spans = memory.spans(self.n, block_rows(1 if self.grid is None else len(self.grid.dims)))
        if (grid := self.own_grid) is not None:
            return (grid[first:last].to_frame(index=False) for first, last in spans)
        return (pd.DataFrame({"row": np.arange(*span) + self.first + 1}) for span in spans)


def one_column(pattern: Any, names: Sequence[str], option: str) -> str:
    if not isinstance(pattern, str):
        raise OptionTypeError(option, f": give a column's name, not {type(pattern).__name__}.")
    name, *others = match(pattern, names, option)
    if others:
        raise OptionError(option, f": name one column; {pattern!r} matches {len(others) + 1}.")
    return name
