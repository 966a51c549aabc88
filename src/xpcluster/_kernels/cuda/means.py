"""Launches of means.cu and assignment.cu."""

from typing import Any

import cupy

from ..._core.devices import Array
from .. import LloydState
from .. import cuda_source as source
from ..layout import chunk_rows, rounding_slack
from ..metric import SQEUCLIDEAN
from .launch import drain, launch, merged, padded, shares, warps_for

_CACHE_BYTES = 16 << 20
# A warp's rows, where it only finds their labels.
_TILE = 128
# The warps that an H100 holds at once. More chunks would only give `recenter` more to add up.
_MOST_CHUNKS = 2112
_WARPS = warps_for(source.constant("THREADS"))


class assignment:
    def __init__(self, rows: Array, anchor: Array, starts: int) -> None:
        self._anchor = anchor
        self.labels = cupy.full((starts, len(rows)), -1, cupy.int32)
        self._due = cupy.zeros(self.labels.shape, rows.dtype)
        self._buffers: tuple[Array, Array] | None = None
        # The centres and the drift. A pass reads the first pair, and writes the second.
        self._history: list[tuple[Array, Array]] = []
        self._dtype = rows.dtype.name
        # With fewer rows in a thread more warps fit, and they hide the wait for scattered rows.
        self._scanner = source.scanner(self._dtype, rows.shape[1], SQEUCLIDEAN, most_rows=2)
        self._slack = rounding_slack(rows.shape[1], cupy.finfo(rows.dtype).eps)

    def step(
        self, rows: Array, weights: Array | None, centers: Array, ks: Array, running: Array
    ) -> None:
        changes, spare = self._allocated(rows, running)
        if _is_fused(rows, centers.shape[1]):
            self._assign(rows, weights, centers, ks, self.labels, changes, None)
        else:
            self._assign(rows, None, centers, ks, spare, None, None)
            _add_rows(rows, weights, self._anchor, ks, spare, self.labels, changes)
        drain(changes, running)

    def iterate(
        self,
        rows: Array,
        weights: Array | None,
        state: LloydState,
        totals: Array,
        earlier: Array | None,
        tolerance: float,
    ) -> None:
        of_blocks = None
        if _is_fused(rows, totals.shape[1]):
            changes, of_blocks = self._allocated(rows, totals)
            self._assign(
                rows, weights, state.centers, state.active, self.labels, changes, of_blocks
            )
        else:
            self.step(rows, weights, state.centers, state.active, totals)
        recenter(state, totals, self._anchor, earlier, tolerance, of_blocks)

    def _assign(
        self,
        rows: Array,
        weights: Array | None,
        centers: Array,
        ks: Array,
        labels: Array,
        changes: Array | None,
        of_blocks: Array | None,
    ) -> None:
        centers = padded(centers, self._scanner.point_columns)
        starts, k, _ = centers.shape
        if is_first := not self._history:
            self._history = [(cupy.empty_like(centers), cupy.empty(starts)) for _ in range(2)]
        self._history.reverse()
        size = _TILE if changes is None else _chunks(rows, k)[0]
        arguments = (
            *(rows, *rows.shape, centers, *centers.shape),
            *((None, None) if is_first else self._history[0]),
            *(*self._history[1], self._slack, ks, weights, self._anchor, size),
            *(labels, self._due, changes, of_blocks),
        )
        warps = starts * _blocks(rows, size) * _WARPS
        launch("assign", arguments, warps=warps, dtype=self._dtype, rows=self._scanner)

    def _allocated(self, rows: Array, totals: Array) -> tuple[Array, Array]:
        """Each chunk's changes; and each block's, or else the fresh labels."""
        if self._buffers is None:
            blocks = _blocks(rows, _chunks(rows, k := totals.shape[1])[0])
            spare = (
                cupy.empty((blocks, *totals.shape)) if _is_fused(rows, k) else self.labels.copy()
            )
            self._buffers = cupy.zeros((blocks * _WARPS, *totals.shape)), spare
        return self._buffers


def recenter(
    state: LloydState,
    totals: Array,
    anchor: Array,
    earlier: Array | None,
    tolerance: float,
    changes: Array | None = None,
) -> None:
    count, warps = 0 if changes is None else len(changes), warps_for(source.constant("MERGERS"))
    arguments = *state, *state.centers.shape, totals, anchor, earlier, tolerance, changes, count
    dtype = state.centers.dtype.name
    launch("recenter", arguments, warps=len(totals) * warps, dtype=dtype, block="MERGERS")


def totals(rows: Array, weights: Array | None, anchor: Array, labels: Array, k: int) -> Array:
    partials = cupy.zeros((_chunks(rows, k)[1], len(labels), k, rows.shape[1] + 2))
    _add_rows(rows, weights, anchor, None, labels, None, partials)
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
    arguments = ks, weights, labels, inverse_sizes, slack, lenience, out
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


def _add_rows(
    rows: Array,
    weights: Array | None,
    anchor: Array,
    ks: Array | None,
    labels: Array,
    held: Array | None,
    partials: Array,
) -> None:
    _, starts, k, _ = partials.shape
    size, chunks = _chunks(rows, k)
    arguments = rows, *rows.shape, weights, anchor, starts, k, ks, size, labels, held, partials
    launch("totals", arguments, warps=chunks * starts, dtype=rows.dtype.name)


def _is_fused(rows: Array, k: int) -> bool:
    """Whether the warps that add up the rows also measure them. With many clusters they are too
    few, since each needs totals of its own."""
    size, chunks = _chunks(rows, k)
    return size <= 1024 or chunks >= 1024


def _blocks(rows: Array, chunk_size: int) -> int:
    return -(-len(rows) // (chunk_size * _WARPS))


def _chunks(rows: Array, k: int) -> tuple[int, int]:
    size = chunk_rows(len(rows), k, least=512, most_chunks=_MOST_CHUNKS)
    return size, -(-len(rows) // size)
