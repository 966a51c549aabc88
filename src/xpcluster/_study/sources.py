"""The user's table, whole if it fits in memory and otherwise a block of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core import memory
from .._core.devices import HostArray
from .._core.options import OptionError, rows_named
from .._core.progress import track
from .._core.ranks import ALONE, Ranks
from .._inputs.array_table import ArrayTable
from .._inputs.columns import as_list, one_column, split
from .._inputs.grid import Grid
from .._inputs.lazy_table import BlockReader, block_rows
from .._prepare.record import Reason
from .._read.codes import Codes
from .._read.joins import Join
from .._read.long_tables import Long, Widening
from .._read.record import MissingCode, ReadRecord
from .ids import IdRecord, survey_ids


@dataclass(frozen=True)
class Request:
    reading: Mapping[str, Any]  # the options of `read_table`
    clustered: Any  # names or globs, which choose among a file's grids; None for all
    # From a lazy table's columns, and those that are not clustered unasked, to the ones to read.
    choose: Callable[[list[str], Sequence[str]], list[str]]
    ranks: Ranks = ALONE
    long: Long | None = None
    real: Any = None  # as in `prepare`
    excluded: Any = None
    date_format: str | None = None
    codes: Codes = field(default_factory=Codes)  # those of an earlier study
    only_chosen: bool = False  # whether the columns that `choose` leaves out are of no use at all


class Exclusion(NamedTuple):
    kind: str  # a condition is "unmet" or "unknown", or the row is "absent" from a file
    subject: str  # that condition or file


@dataclass(frozen=True, eq=False)
class RowSelection:
    rows: HostArray  # for each of this rank's rows, whether it goes on to be prepared
    eligible: HostArray  # whether no condition excludes it
    excluded: dict[Exclusion, int]  # on all ranks, in order: a row counts under its first reason
    codes: tuple[MissingCode, ...] = ()  # those that the conditions met in their columns


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    """This rank's rows of it."""

    n: int
    columns: list[str]  # those that were read
    frame: pd.DataFrame | None = None  # None if the rows stay on disk
    read: BlockReader | None = None
    index: pd.Index | None = None  # of such rows, if they are a lazy frame's
    name: str = "the table"
    files: Sequence[Path] = ()
    file_names: Sequence[str] = ()  # as they were given, without their folders
    read_record: ReadRecord = field(default_factory=ReadRecord)
    unread: Sequence[str] = ()
    unfit: Mapping[str, Reason] = field(default_factory=dict)  # clustered only if named exactly
    grid: Grid | None = None  # of all ranks' rows
    own_grid: Grid | None = None
    ranks: Ranks = ALONE
    first: int = 0  # how many rows earlier ranks hold
    others: int = 0  # how many rows all other ranks hold
    id_columns: Sequence[str] = ()
    id_record: IdRecord = field(default_factory=IdRecord)
    widenings: Sequence[Widening] = ()
    join: Join | None = None
    parts: Mapping[str, ReadRecord] = field(default_factory=dict)  # of the files that were joined
    selection: RowSelection | None = None

    @classmethod
    def in_memory(cls, frame: pd.DataFrame) -> "Source":
        record = ReadRecord.of(frame)
        return cls(n=len(frame), columns=list(frame.columns), frame=frame, read_record=record)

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
    def id(self) -> str | None:
        return ",".join(self.id_columns) if self.id_columns else None

    @property
    def selected(self) -> HostArray:
        return np.broadcast_to(True, self.n) if self.selection is None else self.selection.rows

    @property
    def eligible(self) -> HostArray:
        return self.selected if self.selection is None else self.selection.eligible

    @property
    def total_selected(self) -> int:
        return self.total - (sum(self.selection.excluded.values()) if self.selection else 0)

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
        index = self.index if self.frame is None else self.frame.index
        numbers = pd.RangeIndex(self.first, self.first + self.n)
        return pd.Series(values, numbers if index is None else index, name=name)

    def naming_rows(self) -> AbstractContextManager[None]:
        """In a message, a grid's row is a cell."""
        return nullcontext() if self.grid is None else rows_named(self.grid.cell_name)

    def with_id(self, names: Sequence[str]) -> "Source":
        record = survey_ids((block for _, block in self.blocks(names)), self.n, self.ranks)
        return replace(self, id_columns=names, id_record=record)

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

    def selected_blocks(
        self, task: str, columns: Sequence[str]
    ) -> Iterator[tuple[HostArray, pd.DataFrame]]:
        """The selected rows, each block with their positions among this rank's rows."""
        for span, block in self.tracked(task, columns):
            if len(at := np.flatnonzero(self.selected[span])):
                yield span.start + at, block if len(at) == len(block) else block.iloc[at]

    def whole_frame(self) -> pd.DataFrame:
        if self.frame is None or self.in_blocks:
            raise ValueError(
                f"The rows of {self.name} were read in blocks, and are not in memory. Join the "
                "labels to them."
            )
        return self.frame

    def whole_or_blocks(self, columns: Sequence[str]) -> Iterator[tuple[slice, pd.DataFrame]]:
        """For checks that judge a value by the rest of its column."""
        if self.frame is None or self.in_blocks:
            return self.blocks(columns)
        return iter([(slice(0, self.n), self.frame[list(columns)].reset_index(drop=True))])

    def ids(self) -> Iterator[pd.DataFrame]:
        """Blocks of the id column, or else of a grid's coordinates, or of row numbers from 1."""
        if self.id_columns:
            return (block for _, block in self.blocks(self.id_columns))
        spans = memory.spans(self.n, block_rows(1 if self.grid is None else len(self.grid.dims)))
        if (grid := self.own_grid) is not None:
            return (grid[first:last].to_frame(index=False) for first, last in spans)
        return (pd.DataFrame({"row": np.arange(*span) + self.first + 1}) for span in spans)


def id_columns(id: Any, names: Sequence[str]) -> list[str]:
    """One column, or several that name a row together, as a site and a date do."""
    patterns = split(id, names) if all(isinstance(each, str) for each in as_list(id)) else [id]
    found = list(dict.fromkeys(one_column(each, names, "id") for each in patterns or [id]))
    if own := [name for name in found if name in ("cluster", "cluster_name", "far")]:
        raise OptionError("id", f": the result has its own column {own[0]!r}. Rename this one.")
    return found
