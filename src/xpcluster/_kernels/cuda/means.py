"""Launches of means.cu."""

from typing import Any

import cupy

from ..._core.devices import Array
from .. import LloydState
from .. import cuda_source as source
from ..layout import chunk_rows, rounding_slack
from ..metric import SQEUCLIDEAN
from .launch import drain, launch, merged, padded, shares

_CACHE_BYTES = 16 << 20


class assignment:
    """Every row is measured at each step, but only rows that move touch the totals."""

    def __init__(self, rows: Array, anchor: Array, starts: int) -> None:
        self._anchor = anchor
        self._changes: Array | None = None
        self.labels = cupy.full((starts, len(rows)), -1, cupy.int32)

    def step(
        self, rows: Array, weights: Array | None, centers: Array, ks: Array, running: Array
    ) -> None:
        size, chunks = _chunks(rows, centers.shape[1])
        if self._changes is None:
            self._changes = cupy.zeros((chunks, *running.shape))
        arguments = ks, weights, self._anchor, size, self.labels, self._changes
        scan_centers("assign", rows, centers, *arguments, warps=chunks)
        drain(self._changes, running)


def recenter(
    stack: LloydState, totals: Array, anchor: Array, earlier: Array | None, tolerance: float
) -> None:
    arguments = *stack, *stack.centers.shape, totals, anchor, earlier, tolerance
    launch("recenter", arguments, warps=len(totals), dtype=stack.centers.dtype.name)


def totals(rows: Array, weights: Array | None, anchor: Array, labels: Array, k: int) -> Array:
    size, chunks = _chunks(rows, k)
    partials = cupy.zeros((chunks, len(labels), k, rows.shape[1] + 2))
    arguments = rows, *rows.shape, weights, anchor, len(labels), k, size, labels, partials
    launch("totals", arguments, warps=chunks * len(labels), dtype=rows.dtype.name)
    return merged(partials)


def squares(rows: Array, weights: Array | None, labels: Array, means: Array) -> Array:
    starts, k, _ = means.shape
    size, chunks = _chunks(rows, k)
    partials = cupy.zeros((chunks * source.WARP, starts, k))
    arguments = rows, *rows.shape, weights, means, starts, k, size, labels, partials
    launch("squares", arguments, warps=chunks * starts, dtype=rows.dtype.name)
    # In two stages, since one warp would take long over so many.
    return merged(merged(partials.reshape(chunks, -1)).reshape(source.WARP, starts, k))


def transfer_candidates(
    rows: Array,
    weights: Array | None,
    labels: Array,
    centers: Array,
    ks: Array,
    inverse_sizes: Array,
    lenience: float,
) -> Array:
    out = cupy.full(labels.shape, -1, cupy.int32)
    slack = rounding_slack(rows.shape[1], cupy.finfo(rows.dtype).eps)
    arguments = ks, weights, labels, cupy.ascontiguousarray(inverse_sizes), slack, lenience, out
    scan_centers("transfer_candidates", rows, centers, *arguments)
    return out


def scan_centers(
    kernel: str, rows: Array, centers: Array, *rest: Any, warps: int | None = None
) -> None:
    starts, k, p = centers.shape
    dtype = rows.dtype.name
    scanner = source.scanner(dtype, p, SQEUCLIDEAN)
    warps = warps or scanner.warps(len(rows))
    # Each share reads the rows again, which costs nothing only while they stay in the cache.
    parts = shares(warps * (1 + rows.nbytes // _CACHE_BYTES), starts)
    arguments = rows, *rows.shape, padded(centers, scanner.point_columns), starts, k, *rest
    launch(kernel, arguments, warps=warps, shares=parts, dtype=dtype, rows=scanner)


def _chunks(rows: Array, k: int) -> tuple[int, int]:
    size = chunk_rows(len(rows), k, least=512, most_chunks=4096)
    return size, -(-len(rows) // size)
