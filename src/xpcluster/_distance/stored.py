"""Distances that the user computed, checked and made into a `Space`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import memory
from .._core.devices import Array, device_of, to_host
from .._core.rows import Rows
from .._inputs.arrays import Data, check_array, check_range, first_cell
from .._inputs.output_format import OutputFormat
from .._kernels.layout import condensed_start
from .._kernels.metric import Formula, Metric
from .space import Space

# Errors up to this many roundings of the largest distance are forgiven.
_ROUNDINGS = 256


def from_condensed(values: Any, names: Any) -> Space:
    data = check_array(values, argument="values", allow_missing=True, maybe_distances=False)
    n = (1 + math.isqrt(1 + 8 * data.n)) // 2
    if data.p != 1:
        raise ValueError("values must be flat. For a square matrix, use Dissimilarity.from_square.")
    if condensed_start(n, n) != data.n:
        raise ValueError(f"{data.n} values are not the n(n-1)/2 distances among n rows, for any n")
    with data.device.activate():
        flat = data.device.xp.reshape(data.values, (-1,))
        if data.has_missing or data.low[0] < -_rounding(data):
            position = int(np.argmin(to_host(flat >= -_rounding(data))))
            raise ValueError(
                f"distances cannot be negative or missing, and position {position} holds "
                f"{float(flat[position])}"
            )
        return _space(data, flat, n, _named(OutputFormat(data.output.device), names, n))


def from_square(matrix: Any, names: Any) -> Space:
    data = check_array(matrix, argument="matrix", allow_missing=True, maybe_distances=False)
    if data.n != data.p or data.n < 2:
        raise ValueError(f"matrix must be square, 2 x 2 or larger, not {data.n} x {data.p}")
    device, xp, n, square = data.device, data.device.xp, data.n, data.values
    with device.activate():
        if data.has_missing or data.low.min() < -_rounding(data):
            cell = first_cell(data, lambda cells: ~(cells >= -_rounding(data)))
            raise ValueError(f"distances cannot be negative or missing, as in {cell}")
        diagonal = to_host(xp.take(xp.reshape(square, (-1,)), device.arange(n) * (n + 1)))
        if diagonal.max() > _rounding(data):
            raise ValueError(
                f"the diagonal must be zero, and {data.output.row_name(int(diagonal.argmax()))} "
                f"has {diagonal.max():g}. If these are similarities, pass 1 - matrix."
            )
        memory.require_free(data.nbytes // 2, device, "The condensed matrix", "Use float32.")
        flat = device.empty((condensed_start(n, n),), square.dtype)
        for first, last in memory.spans(n, memory.block_rows(32 * n, device)):
            rows = square[first:last, :]
            differs = xp.abs(rows - square[:, first:last].T) > _rounding(data)
            if xp.any(differs):
                i, j = np.argwhere(to_host(differs))[0].tolist()
                a, b = data.output.row_name(first + i), data.output.row_name(j)
                raise ValueError(
                    f"matrix must be symmetric, and is not between {a} and {b}: "
                    f"{float(square[first + i, j])} against {float(square[j, first + i])}"
                )
            above = device.arange(n) > device.arange(last - first)[:, None] + first
            if first < n - 1:
                flat[condensed_start(first, n) : condensed_start(last, n)] = rows[above]
        return _space(data, flat, n, _named(replace(data.output, columns=None), names, n))


def _rounding(data: Data) -> float:
    largest = float(np.nan_to_num(data.high).max())
    return _ROUNDINGS * float(np.finfo(data.dtype).eps) * max(largest, 0.0)


def _named(output: OutputFormat, names: Any, n: int) -> OutputFormat:
    if names is None:
        return output
    import pandas as pd

    if len(names) != n:
        raise ValueError(f"names needs one name for each of the {n} rows, not {len(names)}")
    return OutputFormat(index=pd.Index(names))


def _space(data: Data, flat: Array, n: int, output: OutputFormat) -> Space:
    check_range(np.zeros(1), data.high.max(keepdims=True), data.dtype, OutputFormat())
    table = data.device.xp.maximum(flat, 0.0) if data.low.min() < 0 else flat
    return stored_space(table, n, output)


def stored_space(condensed: Array, n: int, output: OutputFormat) -> Space:
    device = device_of(condensed)
    numbers = device.asarray(device.arange(n), condensed.dtype)[:, None]
    metric = Metric(Formula.STORED, table=condensed, size=n)
    return Space(Rows.of(numbers), metric, "precomputed", output)
