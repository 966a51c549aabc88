"""Parquet files as one table, with the keys of a partitioned folder as further columns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from .._core.extras import import_extra
from .._core.prose import listed
from .._core.ranks import ALONE, Ranks
from .lazy_table import LazyTable, StoredRows, from_arrow, is_row_number, pandas_index


class ParquetTable(LazyTable):
    """It is quick to read again, so it needs no scratch copy."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._arrow, self._parquet, datasets = (
            import_extra(f"pyarrow{module}", "Reading Parquet")
            for module in ("", ".parquet", ".dataset")
        )
        self._files = [file.absolute() for file in files]
        self._root = Path(os.path.commonpath([file.parent for file in self._files]))
        self._groups: list[list[int]] = []  # the rows in each row group of each file
        for at, file in enumerate(self._files):
            with self._opened(file) as opened:
                own, metadata = opened.schema_arrow, opened.metadata
            self._groups.append(
                [metadata.row_group(g).num_rows for g in range(metadata.num_row_groups)]
            )
            self._schema = self._unified(own, file) if at else self._first(own)
        self._keys = self._partition_keys(datasets)
        keys = [name for name in self._keys if name not in self._schema.names]
        self.columns, self.coordinates = [*self._schema.names, *keys], [*self.coordinates, *keys]

    def __len__(self) -> int:
        return sum(map(sum, self._groups))

    def stored(self, columns: Sequence[str], ranks: Ranks = ALONE) -> StoredRows:
        share = ranks.share(len(self))

        def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
            waiting, rows = list[Any](), 0  # small files make one block
            for table in self._tables(columns, step, share):
                if rows + len(table) > step:
                    yield from_arrow(self._arrow.concat_tables(waiting))
                    waiting, rows = [], 0
                waiting.append(table)
                rows += len(table)
            if waiting:
                yield from_arrow(self._arrow.concat_tables(waiting))

        return StoredRows(share.stop - share.start, list(columns), read)

    def _tables(self, columns: Sequence[str], step: int, share: slice) -> Iterator[Any]:
        stored = [name for name in columns if name in self._schema.names]
        schema, end = self._arrow.schema(map(self._schema.field, stored)), 0
        for at, file in enumerate(self._files):
            groups, first = list[int](), 0
            for group, rows in enumerate(self._groups[at]):
                if max(end, share.start) < min(end + rows, share.stop):
                    first = first if groups else end
                    groups.append(group)
                end += rows
            if not groups:
                continue
            with self._opened(file) as opened:
                for batch in opened.iter_batches(step, groups, stored, use_threads=False):
                    skipped, stop = max(0, share.start - first), min(len(batch), share.stop - first)
                    first += len(batch)
                    if skipped < stop:
                        own = batch.select(stored).cast(schema) if stored else batch
                        keys = {
                            name: self._arrow.repeat(self._keys[name][at], len(batch))
                            for name in columns
                            if name not in stored
                        }
                        table = self._arrow.table(
                            {n: keys[n] if n in keys else own[n] for n in columns}
                        )
                        yield table[skipped:stop]

    @contextmanager
    def _opened(self, file: Path) -> Iterator[Any]:
        try:
            # Without a buffer size, whole column chunks are read at once.
            with self._parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False) as opened:
                yield opened
        except (ValueError, OSError, NotImplementedError) as error:
            raise ValueError(f"Cannot read {self._name(file)}: {error}") from error

    def _name(self, file: Path) -> str:
        return file.relative_to(self._root).as_posix()

    def _first(self, schema: Any) -> Any:
        if len({*schema.names}) < len(schema):
            raise ValueError(f"Columns share a name in {self._files[0].name}. Give each its own.")
        self.coordinates = pandas_index(schema)
        return self._arrow.schema(field for field in schema if not is_row_number(field.name))

    def _unified(self, schema: Any, file: Path) -> Any:
        """Whole numbers in one file and fractions in another are numbers, and so on."""
        own = self._arrow.schema(field for field in schema if not is_row_number(field.name))
        both = f"{self._name(self._files[0])} and {self._name(file)}"
        if unshared := {*own.names} ^ {*self._schema.names}:
            raise ValueError(
                f"The files have different columns: only one of {both} has "
                f"{listed(sorted(unshared))}. Name only the files that are parts of one table."
            )
        try:
            return self._arrow.unify_schemas([self._schema, own], promote_options="permissive")
        except (ValueError, TypeError) as error:
            raise ValueError(f"A column differs in type between {both}: {error}") from None

    def _partition_keys(self, datasets: Any) -> dict[str, Any]:
        """For each key of folders such as year=2020, its value for each file."""
        base = self._root
        while "=" in base.name and len(self._files) > 1:  # a key that all the files share
            base = base.parent
        dataset = datasets.dataset(
            [file.as_posix() for file in self._files],
            format="parquet",
            partitioning=datasets.HivePartitioning.discover(),
            partition_base_dir=base.as_posix(),
        )
        each = [
            datasets.get_partition_keys(f.partition_expression) for f in dataset.get_fragments()
        ]
        names = dict.fromkeys(name for keys in each for name in keys)
        return {name: self._arrow.array([keys.get(name) for keys in each]) for name in names}
