"""An array as a table of columns x1, x2, ..., unless its fields have names."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from .._core import memory
from .._core.ranks import ALONE, Ranks
from .lazy_table import LazyTable, StoredRows, block_rows


class ArrayTable(LazyTable):
    def __init__(self, rows: Any, names: Sequence[str] | None = None) -> None:
        self._rows = rows
        self.columns = list(names or named(rows[:1] if rows.ndim else rows).columns)

    def __len__(self) -> int:
        return len(self._rows)

    def stored(self, columns: Sequence[str], ranks: Ranks = ALONE) -> StoredRows:
        share, names = ranks.share(len(self)), self.columns

        def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
            # Whole rows are read, however few columns are wanted.
            step = step if len(columns) == len(names) else min(step, block_rows(len(names)))
            for first, last in memory.spans(share.stop - share.start, step):
                block = self._rows[share.start + first : share.start + last]
                yield named(block).set_axis(names, axis=1)[list(columns)]

        return StoredRows(share.stop - share.start, list(columns), read)


def named(rows: Any) -> pd.DataFrame:
    if rows.ndim not in (1, 2) or (rows.dtype.kind not in "biuf" and not rows.dtype.names):
        raise ValueError(f"a table of numbers is needed, not {rows.ndim}-D {rows.dtype}.")
    frame = pd.DataFrame(rows.astype(rows.dtype.newbyteorder("="), order="F"), copy=False)
    return frame if rows.dtype.names else frame.rename(columns=lambda at: f"x{at + 1}")
