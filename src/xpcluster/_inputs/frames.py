"""Data frames on their way in."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import memory
from .._core.devices import HostArray, device_of
from .grid import is_xarray, values_at
from .lazy_frames import as_lazy_table
from .lazy_table import LazyTable
from .output_format import OutputFormat


def is_pandas(table: Any) -> bool:
    pandas = sys.modules.get("pandas")  # no pandas object exists until pandas is imported
    return pandas is not None and isinstance(table, pandas.DataFrame | pandas.Series)


def as_frame(
    table: Any, columns: Sequence[Any] | None = None, argument: str = "X"
) -> tuple[Any, OutputFormat] | None:
    """Any table that has named columns as a pandas frame with its form; None for the rest.

    The result of `prepare` stands for its `data`. Any `columns` are picked and ordered by name.
    """
    grid = None
    names: Any
    if hasattr(type(table), "replay"):  # not the instance: a frame's columns are attributes too
        table, grid = getattr(table, "data", table), getattr(table, "_grid", None)
    if (lazy := as_lazy_table(table, columns)) is not None:
        frame, grid = lazy.stored(names_in(lazy, columns, argument)).load(), lazy.grid
        index, names = None if grid is None else frame.index, list(frame.columns)
    elif is_pandas(table):
        frame = table.to_frame() if table.ndim == 1 else table
        index, names = frame.index, frame.columns
    elif (frame := _as_pandas(table)) is not None:
        index, names = None, list(frame.columns)
    else:
        return None
    if columns is not None:
        frame, names = with_columns(frame, columns, argument), columns
    return frame, OutputFormat(index=index, columns=names, grid=grid)


def _as_pandas(table: Any) -> Any:
    if isinstance(table, np.ndarray | list | tuple) or device_of(table).library != "numpy":
        return None
    import narwhals as nw

    other = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(other, nw.DataFrame):
        return None
    import pandas as pd

    frame = pd.DataFrame({name: other[name].to_numpy() for name in other.columns})
    for name, dtype in other.schema.items():
        if isinstance(dtype, nw.Enum):
            frame[name] = pd.Categorical(frame[name], dtype.categories, ordered=True)
    return frame


def numbers(frame: Any, argument: str) -> HostArray:
    """The frame as floats, with NaN for missing values."""
    frame = frame.infer_objects()
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise TypeError(
                f"column {name!r} of {argument} holds {dtype} values, not numbers. Leave it out, "
                'make it the index, or use the metric "gower", which takes mixed columns.'
            )
    wanted = np.dtype(
        "f4" if all(dtype.kind == "f" and _width(dtype) == 4 for dtype in frame.dtypes) else "f8"
    )
    if any(dtype != wanted for dtype in frame.dtypes):
        memory.require_floats(frame.size * wanted.itemsize, argument)
    return frame.to_numpy(wanted, na_value=np.nan)


def _width(dtype: Any) -> int:
    return getattr(dtype, "subtype", dtype).itemsize  # a sparse column wraps its type


def with_columns(frame: Any, columns: Sequence[Any], argument: str) -> Any:
    """The frame's columns picked and ordered by name."""
    if list(frame.columns) == list(columns):
        return frame
    return frame[_present(columns, frame.columns, argument)]


def names_in(table: LazyTable, columns: Sequence[Any] | None, argument: str) -> list[str]:
    return table.variables if columns is None else _present(columns, table.columns, argument)


def _present(columns: Sequence[Any], available: Any, argument: str) -> list[Any]:
    if absent := [name for name in columns if name not in available]:
        raise ValueError(f"{argument} lacks the columns {', '.join(map(repr, absent))}")
    return list(columns)


def aligned(values: Any, index: Any, argument: str) -> Any:
    """A Series or a DataArray lined up with the rows of a frame or a grid."""
    if index is not None and is_xarray(values, "DataArray"):
        return values_at(values, index, argument)
    if index is None or not is_pandas(values) or values.index.equals(index := index[:]):
        return values
    if not values.index.is_unique or not index.isin(values.index).all():
        raise ValueError(
            f"the index of {argument} does not match the index of the data. If they are in the "
            f"same order, pass {argument}.to_numpy()."
        )
    return values.loc[index]
