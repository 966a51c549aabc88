"""Launches of columns.cu. CuPy's own sums down the columns would use a few blocks only."""

import cupy

from ..._core.devices import Array
from .launch import launch, merged, warps_for

_THREADS = 1 << 17


def bounds(rows: Array) -> Array:
    count, p = _rows_at_once(rows), rows.shape[1]
    partials, out = cupy.empty((3, count, p), rows.dtype), cupy.empty((3, p), rows.dtype)
    _stride("column_bounds", rows, partials)
    launch("merge_bounds", (partials, count, p, out), warps=out.size, dtype=rows.dtype.name)
    return out


def sums(rows: Array, terms: Array, weights: Array | None = None, *, squared: bool) -> Array:
    partials = cupy.empty((_rows_at_once(rows), 2, rows.shape[1]))
    _stride("column_sums", rows, rows.shape[1], terms, weights, squared, partials)
    return merged(partials)


def standardized(rows: Array, terms: Array) -> Array:
    out = cupy.empty_like(rows)
    _stride("standardize", rows, rows.shape[1], terms, out)
    return out


def triangle(rows: Array) -> Array:
    return cupy.linalg.qr(rows, mode="r")


def _rows_at_once(rows: Array) -> int:
    """Few enough that the partial results are far smaller than the table."""
    return max(1, min(len(rows) // 16, _THREADS // rows.shape[1]))


def _stride(kernel: str, rows: Array, *rest: object) -> None:
    stride = _rows_at_once(rows) * rows.shape[1]
    arguments = rows, rows.size, stride, *rest
    launch(kernel, arguments, warps=warps_for(stride), dtype=rows.dtype.name)
