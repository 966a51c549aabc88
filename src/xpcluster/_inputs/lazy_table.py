"""A table that is not in memory, whatever holds it, and a scratch copy of one."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._core import memory
from .._core.devices import HOST
from .._core.progress import track
from .._core.ranks import ALONE, Ranks
from .._core.scratch import ScratchFile
from .grid import Grid

if TYPE_CHECKING:
    import pandas as pd

# Reading, preparing and describing hold about so many bytes for each cell.
BYTES_PER_CELL = 64
_BLOCK_BYTES = 256 << 20

# Gives some columns, at most so many rows at a time.
BlockReader: TypeAlias = Callable[[Sequence[str], int], Iterator["pd.DataFrame"]]
Retype: TypeAlias = Callable[[str, "pd.Series"], "pd.Series"]  # a block of a column, by its name


def block_rows(columns: int) -> int:
    room = min(_BLOCK_BYTES, memory.budget(HOST) // 2)
    return max(256, room // (BYTES_PER_CELL * (columns + 2)))


@dataclass(frozen=True, eq=False)
class StoredRows:
    """Rows that are quick to read again, always in the same order."""

    n: int
    columns: list[str]
    read: BlockReader
    grid: Grid | None = None  # of these rows
    record: Any = None  # a `ReadRecord`, if reading changed anything

    def with_common_levels(self, ranks: Ranks) -> StoredRows:
        """Each file has its own list of a column's categories. All blocks get all, as they are met,
        so that their order does not depend on the blocks."""
        heads = islice(self.read(self.columns, 1), 1)
        own = [name for head in heads for name in head.select_dtypes("category")]
        if not (levels := {name: dict[Any, None]() for name in ranks.chain(own)}):
            return self
        for block in self.read(list(levels), block_rows(len(levels))):
            for name, column in block.items():
                levels[name] |= dict.fromkeys(column.astype("category").cat.categories)
        common = {name: [*dict.fromkeys(ranks.chain(each))] for name, each in levels.items()}

        def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
            for block in self.read(columns, step):
                for name in common.keys() & {*columns}:
                    block[name] = block[name].astype("category").cat.set_categories(common[name])
                yield block

        return replace(self, read=read)

    def load(self) -> pd.DataFrame:
        import pandas as pd

        remedy = "Choose fewer columns, or a method that streams, such as kmeans."
        memory.require_free(16 * self.n * len(self.columns), HOST, "The whole table", remedy)
        blocks = list(self.read(self.columns, max(1, self.n)))
        if not blocks:
            return pd.DataFrame(columns=self.columns, dtype=float)
        frame = pd.concat(blocks, ignore_index=True)
        return frame if self.grid is None else frame.set_axis(self.grid[:])


class LazyTable:
    """A subclass has `blocks`, which may be slow, or `stored`, or both."""

    columns: list[str]
    # Columns that only say which row it is: a grid's coordinates, a partition's keys, an index.
    coordinates: Sequence[str] = ()
    derived: Sequence[str] = ()  # columns that are on offer, but are not the source's own
    grid: Grid | None = None
    index: pd.Index | None = None  # of a frame's rows, once they have been read
    off_grid: Sequence[str] = ()  # variables with a dimension that the grid lacks

    @property
    def variables(self) -> list[str]:
        """The columns that a function takes if it is given the table."""
        return [name for name in self.columns if name not in self.coordinates]

    def blocks(self, columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        """One pass, about `step` rows at a time."""
        return self.stored(columns).read(columns, step)

    def stored(self, columns: Sequence[str], ranks: Ranks = ALONE) -> StoredRows:
        """Some columns of this rank's share. Only a file can be shared out."""
        spool = Spool()
        for block in tracked(self.blocks(columns, block_rows(len(columns))), len(self)):
            spool.append(block)
        return StoredRows(spool.n, list(columns), spool.read)

    def __len__(self) -> int:
        """0 if that is not known without reading it all."""
        return 0

    def __bool__(self) -> bool:
        return True


def from_arrow(table: Any) -> pd.DataFrame:
    """Long whole numbers, such as ids, do not become floats because one is missing."""
    import pandas as pd

    frame = table.to_pandas(ignore_metadata=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and (
            kind := {"int64": "Int64", "uint64": "UInt64"}.get(str(column.type))
        ):
            missing = column.is_null().to_numpy(zero_copy_only=False)
            frame[name] = pd.Series(column.fill_null(0).to_numpy(), dtype=kind).mask(missing)
    return frame


def pandas_index(schema: Any) -> list[str]:
    """The columns of an Arrow table that were a frame's index."""
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    return [name for name in index if isinstance(name, str) and not is_row_number(name)]


def is_row_number(name: str) -> bool:
    """An unnamed index, as pandas and Dask write it."""
    return name.startswith(("__index_level_", "__null_dask_index__"))


def tracked(blocks: Iterable[pd.DataFrame], rows: int) -> Iterator[pd.DataFrame]:
    with track("reading", rows or None) as advance:
        for block in blocks:
            yield block
            advance(len(block))


class Spool:
    """Blocks of a frame in a scratch file, a column at a time, with their types."""

    def __init__(self) -> None:
        self._file = ScratchFile()
        self.sizes: list[int] = []
        self._places: list[dict[str, tuple[int, int]]] = []

    @property
    def n(self) -> int:
        return sum(self.sizes)

    def append(self, block: pd.DataFrame | Mapping[str, pd.Series]) -> None:
        columns = {name: column.array for name, column in block.items()}
        if size := max(map(len, columns.values()), default=0):
            self.sizes.append(size)
            self._places.append({})
            for name, values in columns.items():
                offset, file = self._file.size, SimpleNamespace(write=self._file.append)
                pickle.dump(values, file, pickle.HIGHEST_PROTOCOL)
                self._places[-1][name] = offset, self._file.size - offset

    def read(
        self, columns: Sequence[str], step: int, retype: Retype = lambda _, column: column
    ) -> Iterator[pd.DataFrame]:
        """A block that lacks a column has False in it, as for non-detects."""
        import pandas as pd

        for places, size in zip(self._places, self.sizes, strict=True):
            own = {n: retype(n, self._load(*places[n])) if n in places else False for n in columns}
            block = pd.DataFrame(own, pd.RangeIndex(size), copy=False)
            yield from (block.iloc[first:last] for first, last in memory.spans(size, step))

    def _load(self, offset: int, size: int) -> pd.Series:
        import pandas as pd

        values = pickle.loads(self._file.map(offset, (size,), np.uint8).data)
        return pd.Series(values, dtype=values.dtype, copy=False)
