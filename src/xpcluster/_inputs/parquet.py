"""Parquet files as one table, with the keys of a partitioned folder as further columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from .._core.extras import import_extra
from .._core.prose import listed
from .._core.ranks import ALONE, Ranks
from .files import common_folder
from .lazy_table import LazyTable, StoredRows, from_arrow, is_row_number, pandas_index


class ParquetTable(LazyTable):
    """It is quick to read again, so it needs no scratch copy."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._arrow, self._parquet = (
            import_extra(f"pyarrow{module}", "Reading Parquet") for module in ("", ".parquet")
        )
        self._files = [file.absolute() for file in files]
        self._root = common_folder(files)
        self._groups: list[list[int]] = []  # the rows in each row group of each file
        for at, file in enumerate(self._files):
            with self._opened(file) as opened:
                own, metadata = opened.schema_arrow, opened.metadata
            self._groups.append(
                [metadata.row_group(g).num_rows for g in range(metadata.num_row_groups)]
            )
            self._schema = self._unified(own, file) if at else self._first(own)
        self._keys = self._partition_keys()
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
        schemas = [self._plain(self._schema, own), self._plain(own, self._schema)]
        try:
            return self._arrow.unify_schemas(schemas, promote_options="permissive")
        except (ValueError, TypeError) as error:
            raise ValueError(f"A column differs in type between {both}: {error}") from None

    def _partition_keys(self) -> dict[str, Any]:
        """For each key of folders such as year=2020, its value for each file."""
        base = self._root
        while "=" in base.name and len(self._files) > 1:  # a key that all the files share
            base = base.parent
        folders = (file.parent.relative_to(base).parts for file in self._files)
        pairs = ((folder.split("=", 1) for folder in own if "=" in folder) for own in folders)
        each = [{unquote(key): unquote(value) for key, value in own} for own in pairs]
        names = dict.fromkeys(name for keys in each for name in keys)
        return {n: self._arrow.array(_typed_keys([keys.get(n) for keys in each])) for n in names}

    def _plain(self, schema: Any, other: Any) -> Any:
        """Without the categories of a column that has none in the `other`."""
        is_coded = self._arrow.types.is_dictionary
        return self._arrow.schema(
            field.with_type(field.type.value_type)
            if is_coded(field.type) and not is_coded(other.field(field.name).type)
            else field
            for field in schema
        )


def _typed_keys(texts: list[str | None]) -> Sequence[str | int | None]:
    """Whole numbers, unless that would lose the zeros of a code such as 007."""
    texts = [None if text == "__HIVE_DEFAULT_PARTITION__" else text for text in texts]
    if all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return [None if text is None else int(text) for text in texts]
    return texts
