"""A lazy table of numbers as an array on disk, which is read once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import memory
from .._core.devices import HOST
from .._core.scratch import ScratchArray, ScratchFile
from .._core.sources import from_scratch
from . import frames
from .lazy_frames import as_lazy_table, parquet_named
from .lazy_table import BYTES_PER_CELL, block_rows, tracked
from .output_format import OutputFormat


def streamed(X: Any, columns: Sequence[Any] | None = None, argument: str = "X") -> Any:
    """Anything else comes back as it is, and so does a grid that fits in memory."""
    table = as_lazy_table(X, columns) or (parquet_named(X) if argument == "X" else None)
    if table is None:
        return X
    names = frames.names_in(table, columns, argument)
    if table.grid is not None and memory.fits(len(table) * len(names) * BYTES_PER_CELL, HOST):
        return X
    file, n, dtype = ScratchFile(), 0, None
    for block in tracked(table.blocks(names, block_rows(len(names))), len(table)):
        if len(block):
            values = frames.numbers(block, argument)
            dtype, n = values.dtype if dtype is None else dtype, n + len(values)
            file.append(np.ascontiguousarray(values, dtype))
    rows = from_scratch(ScratchArray((n, len(names)), dtype, file))
    return replace(rows, _output=OutputFormat(index=table.grid, columns=names, grid=table.grid))


def streamed_unless_mixed(X: Any, columns: Sequence[Any] | None = None) -> Any:
    """For a method that also takes text, which must then be loaded."""
    with suppress(TypeError):
        return streamed(X, columns)
    return parquet_named(X) or X
