"""The lazy tables of other libraries: Arrow datasets, Polars lazy frames, and Dask's."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .files import PARQUET, find_files, is_parquet, names_files
from .grid import is_xarray
from .lazy_table import LazyTable, from_arrow, is_row_number, pandas_index

if TYPE_CHECKING:
    import pandas as pd


def as_lazy_table(data: Any, wanted: Sequence[Any] | None = None) -> LazyTable | None:
    """None for whatever is in memory, or is an array of known shape."""
    if isinstance(data, LazyTable):
        return data
    if is_xarray(data, "Dataset"):
        from .gridded import gridded

        return gridded(data, wanted)
    if is_xarray(data, "DataArray") and data.ndim > 2:
        dims = ", ".join(map(str, data.dims))
        raise ValueError(
            f"A DataArray with the dimensions ({dims}) does not say which are its columns. If the "
            f"last holds the variables, pass array.to_dataset(dim={data.dims[-1]!r}); for a single "
            f"variable, array.to_dataset(name={data.name or 'value'!r})."
        )
    for module, name, table in _KINDS:
        # No object of a library exists until it is imported.
        kind: Any = getattr(sys.modules.get(module), name, ())
        if isinstance(data, kind):
            return None if table is _DaskArray and math.isfinite(data.size) else table(data)
    return None


def parquet_named(data: Any) -> LazyTable | None:
    """The table of a Parquet file's name, or of a folder or glob of them."""
    try:
        files = find_files(data, PARQUET) if names_files(data) else []
    except (ValueError, OSError):
        if str(data).lower().endswith(PARQUET):
            raise
        return None
    if not files or not all(map(is_parquet, files)):
        return None
    from .parquet import ParquetTable

    return ParquetTable(files)


class _ArrowDataset(LazyTable):
    def __init__(self, dataset: Any) -> None:
        self._dataset, self.coordinates = dataset, pandas_index(dataset.schema)
        self.columns = [name for name in dataset.schema.names if not is_row_number(name)]
        # Only a dataset of files has partitions, and one with a filter does not list them.
        if getattr(dataset, "files", None):
            with dataset.filesystem.open_input_file(dataset.files[0]) as file:
                stored = dataset.format.inspect(file).names
            self.coordinates += [name for name in self.columns if name not in stored]

    def blocks(self, columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        options = {"batch_size": step, "batch_readahead": 1, "fragment_readahead": 1}
        for batch in self._dataset.to_batches(columns=list(columns), use_threads=False, **options):
            yield from_arrow(batch)


class _PolarsFrame(LazyTable):
    def __init__(self, frame: Any) -> None:
        self._frame, self.columns = frame, frame.collect_schema().names()

    def blocks(self, columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        polars = sys.modules["polars"]
        chosen = self._frame.select(polars.selectors.by_name(columns))
        return (from_arrow(batch.to_arrow()) for batch in chosen.collect_batches(chunk_size=step))


class _DaskFrame(LazyTable):
    def __init__(self, frame: Any) -> None:
        name = frame.index.name
        self.coordinates = [] if name is None or name in frame.columns else [str(name)]
        self._frame, self._keys = frame, {str(key): key for key in frame.columns}
        self.columns = [*self.coordinates, *self._keys]

    def blocks(self, columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        own, indexes = [name for name in columns if name in self._keys], []
        for partition in self._frame[[self._keys[name] for name in own]].to_delayed():
            block = partition.compute().set_axis(own, axis=1)
            indexes.append(block.index)
            yield block.assign(**dict.fromkeys(self.coordinates, block.index))[list(columns)]
        index = indexes[0].append(indexes[1:])
        self.index = index.rename(None)  # a name would clash with its column


class _DaskArray(LazyTable):
    """One whose chunks have sizes that are not known until they are computed."""

    def __init__(self, array: Any) -> None:
        if array.ndim not in (1, 2) or not math.isfinite(math.prod(array.shape[1:])):
            raise ValueError(
                f"A table of known columns is needed, and this Dask array's shape is {array.shape}."
                " If that has two dimensions, call its compute_chunk_sizes() first."
            )
        self._array = array
        self.columns = [f"x{at + 1}" for at in range(math.prod(array.shape[1:]))]

    def blocks(self, columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
        import pandas as pd

        for number in range(self._array.numblocks[0]):
            rows = self._array.blocks[number].compute()
            yield pd.DataFrame(rows, columns=self.columns)[list(columns)]


_KINDS = (
    ("pyarrow.dataset", "Dataset", _ArrowDataset),
    ("polars", "LazyFrame", _PolarsFrame),
    ("dask.dataframe", "DataFrame", _DaskFrame),
    ("dask.array", "Array", _DaskArray),
)
