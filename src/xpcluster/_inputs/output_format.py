"""The one exit: results take the form in which the data came."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.devices import HOST, Array, Device, HostArray, to_host
from .grid import Grid


@dataclass(frozen=True, eq=False)
class OutputFormat:
    """Where the input lived, and the names of its rows and columns, if it had any."""

    device: Device = HOST
    index: Any = None  # a pandas Index; with one, results are Series and frames
    columns: Sequence[Any] | None = None
    grid: Grid | None = None  # with one, what has a value for each row goes back on it

    @property
    def assembly_device(self) -> Device:
        """Where a large result is put together. PyTorch and JAX then take it over, uncopied."""
        return self.device.native

    def per_row(self, values: Array, name: str) -> Any:
        if self.grid is not None:
            return self.grid.array(to_host(values), name)
        return self.vector(values, name, self.index)

    def vector(self, values: Array, name: str, index: Any, index_name: str | None = None) -> Any:
        if self.index is None:
            return self.array(values)
        import pandas as pd

        series = pd.Series(to_host(values), index=index, name=name)
        return series.rename_axis(index_name) if index_name else series

    def table(self, values: Array, index: Any, columns: Any, index_name: str | None = None) -> Any:
        if self.index is None:
            return self.array(values)
        if self.grid is not None and index is self.index and columns is not index:
            return self.grid.table(to_host(values), columns)
        import pandas as pd

        frame = pd.DataFrame(to_host(values), index=index, columns=columns, copy=False)
        return frame.rename_axis(index_name) if index_name else frame

    def array(self, values: Array) -> Array:
        if isinstance(values, np.ndarray) and values.dtype.kind not in "biuf":
            return values  # only NumPy holds text
        return self.device.asarray(values)

    def of_rows(self, rows: HostArray) -> "OutputFormat":
        return self if self.index is None else replace(self, index=self.index[rows], grid=None)

    def row_name(self, row: int) -> str:
        return f"row {row if self.index is None else _shown(self.index[row])}"

    def column_name(self, column: int) -> str:
        return f"column {column if self.columns is None else _shown(self.columns[column])}"


def _shown(name: Any) -> str:
    if isinstance(name, tuple):
        return f"({', '.join(map(_shown, name))})"
    return repr(name) if isinstance(name, str) else str(name)
