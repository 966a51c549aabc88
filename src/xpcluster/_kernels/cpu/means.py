"""The steps of k-means. A task takes a chunk of rows through many starts while it is in cache."""

import numpy as np

from ..._core.devices import HostArray
from .. import LloydState
from ..layout import rounding_slack
from .chunks import BLOCK, chunk_size, inputs, merged, over_chunks, partials
from .jit import compiled, inlined, read_only
from .simd import (
    PATCH_ROWS,
    bits,
    filled,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    sqrt,
    store,
    where,
    width,
)
from .tiles import fetch, gather, index_dtype, lane_count, new_tile, next_squares, turn, vectors

# Wide rows make shorter blocks, which stay in the cache for the next start.
_BLOCK_BYTES = 1 << 19
# So few stay in the cache from pass to pass, and need no fetching.
_CACHED_CELLS = 1 << 15
# Passing over a row, and fetching one, take as long as measuring so many columns of one centre.
_SCAN_COST, _FETCH_COST = 2, 400


class assignment:
    def __init__(self, rows: HostArray, anchor: HostArray, starts: int) -> None:
        n = len(rows)
        self._anchor = anchor
        self.labels = np.full((starts, n), -1, np.int32)
        # The drift at which each row falls due. Spare lanes never do.
        self._due = np.full((starts, n + -n % lane_count(rows)), np.inf, rows.dtype)
        self._due[:, :n] = -1
        self._drift = np.zeros(starts)
        self._previous: HostArray | None = None
        self._share_due = 1.0
        # Covers the rounding of a distance, so that skipping a row never changes its label.
        self._slack = rounding_slack(rows.shape[1], np.finfo(rows.dtype).eps)

    def step(
        self,
        rows: HostArray,
        weights: HostArray | None,
        centers: HostArray,
        ks: HostArray,
        running: HostArray,
    ) -> None:
        if self._previous is not None:
            shifts = centers - self._previous
            lengths = np.sqrt(np.einsum("skp,skp->sk", shifts, shifts), dtype=np.float64)
            # At worst the nearest centre recedes and another approaches.
            self._drift += np.sort(lengths, axis=1)[:, -2:].sum(axis=1) * (1 + self._slack)
        self._previous = centers.copy()
        starts, k, p = centers.shape
        state = self._drift, self._slack, self.labels, self._due
        change = partials(rows, k, (starts, k, p + 2))
        points, measured = read_only(centers.reshape(-1, p)), []

        def task(first: int, last: int, chosen: HostArray) -> None:
            picks = np.zeros(BLOCK + PATCH_ROWS, np.uint64)
            scratch = new_tile(rows), picks, vectors(1, rows.dtype), vectors(1, index_dtype(rows))
            work = self._anchor, points, ks, first, last, chunk_size(rows, k), chosen
            measured.append(assign_rows(*inputs(rows, weights), *work, *state, *scratch, change))

        active = ks.nonzero()[0]
        due = self._share_due
        over_chunks(task, rows, k, active, due + (_SCAN_COST + due * _FETCH_COST) / (k * p))
        self._share_due = sum(measured) / max(1, len(rows) * len(active))
        running += merged(change, starts)

    def iterate(
        self,
        rows: HostArray,
        weights: HostArray | None,
        state: LloydState,
        totals: HostArray,
        earlier: HostArray | None,
        tolerance: float,
    ) -> None:
        self.step(rows, weights, state.centers, state.active, totals)
        recenter(state, totals, self._anchor, earlier, tolerance)


def recenter(
    state: LloydState,
    totals: HostArray,
    anchor: HostArray,
    earlier: HostArray | None,
    tolerance: float,
) -> None:
    move_centers(
        *state, totals, anchor, state.assigned_to if earlier is None else earlier, tolerance
    )


def totals(
    rows: HostArray, weights: HostArray | None, anchor: HostArray, labels: HostArray, k: int
) -> HostArray:
    out = partials(rows, k, (len(labels), k, rows.shape[1] + 2))

    def task(first: int, last: int, chosen: HostArray) -> None:
        _totals(
            *inputs(rows, weights), anchor, labels, first, last, chunk_size(rows, k), chosen, out
        )

    over_chunks(task, rows, k, np.arange(len(labels)))
    return merged(out, len(labels))


def squares(
    rows: HostArray, weights: HostArray | None, labels: HostArray, means: HostArray
) -> HostArray:
    out = partials(rows, k := means.shape[1], means.shape)

    def task(first: int, last: int, chosen: HostArray) -> None:
        add_squares(
            *inputs(rows, weights), labels, means, first, last, chunk_size(rows, k), chosen, out
        )

    over_chunks(task, rows, k, np.arange(len(labels)))
    return merged(out, len(labels)).sum(axis=2)


@inlined
def _run_end(begin: int, size: int, chunk: int, last: int) -> int:
    """After `size` rows, or sooner with the chunk or at `last`."""
    end, limit = begin + size, (begin // chunk + 1) * chunk
    limit = limit if limit < last else last
    return end if end < limit else limit


@inlined
def move_row(
    totals: HostArray,
    s: int,
    old: int,
    new: int,
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    i: int,
) -> None:
    """Add row `i` to cluster `new` of start `s`, and take it from `old` unless that is -1."""
    p = rows.shape[1]
    for leaving in range(2 if old >= 0 else 1):
        c, sign = (old, -1.0) if leaving else (new, 1.0)
        weight = sign * weights[i] if len(weights) else sign
        for j in range(p):
            totals[s, c, j] += weight * (rows[i, j] - anchor[j])
        totals[s, c, p] += weight
        totals[s, c, p + 1] += sign if weight else 0.0


@compiled
def assign_rows(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    centers: HostArray,
    ks: HostArray,
    first: int,
    last: int,
    chunk: int,
    starts: HostArray,
    drift: HostArray,
    slack: float,
    labels: HostArray,
    due: HostArray,
    tile: HostArray,
    picks: HostArray,
    next_due: HostArray,
    winners: HostArray,
    change: HostArray,
) -> int:
    """Returns how many rows were measured, over all the starts."""
    k, p, measured, end = change.shape[1], rows.shape[1], 0, first
    block = (_BLOCK_BYTES // (p * rows.itemsize * 256) + 1) * 256
    block = block if block < BLOCK else BLOCK
    while end < last:
        begin, end = end, _run_end(end, block, chunk, last)
        for s in starts:
            count, slot = 0, begin // chunk * len(labels) + s
            for base in range(begin, end, width(tile)):
                word = bits(load(due, s * due.shape[1] + base) <= drift[s] * (1 + slack))
                while word:
                    i = picks[np.uint64(count)] = base + lowest_bit(word)
                    prefetch(labels, s * len(rows) + i)
                    if count < width(tile):
                        fetch(rows, i, 1)
                    count += 1
                    word &= word - 1
            measured += count
            for base in range(0, count, width(tile)):
                used = width(tile) if base + width(tile) < count else count - base
                fetched = base + 2 * used if base + 2 * used < count else count
                for coming in range(base + used, fetched if rows.size > _CACHED_CELLS else 0):
                    fetch(rows, np.int64(picks[np.uint64(coming)]), 1)
                gather(tile, rows, picks, base, used)
                best = second = ahead = filled(tile, np.inf)
                winner = filled(winners, 0)
                for c in range(ks[s]):
                    found, ahead = next_squares(
                        tile, centers, turn(s * k, s * k + c, s * k + ks[s]), ahead
                    )
                    winner = where(found < best, c, winner)
                    second = minimum(maximum(found, best), second)
                    best = minimum(found, best)
                margin = (sqrt(second) + drift[s]) * (1 - slack) - sqrt(best) * (1 + slack)
                store(next_due, 0, margin)
                store(winners, 0, winner)
                for lane in range(used):
                    i, new = picks[np.uint64(base + lane)], np.int64(winners[0, lane])
                    due[np.uint64(s), i] = next_due[0, lane]
                    old = np.int64(labels[np.uint64(s), i])
                    if new != old:
                        labels[s, i] = new
                        move_row(change, slot, old, new, rows, weights, anchor, np.int64(i))
    return measured


@compiled
def move_centers(
    centers: HostArray,
    assigned_to: HostArray,
    status: HostArray,
    steps_left: HostArray,
    totals: HostArray,
    anchor: HostArray,
    earlier: HostArray,
    tolerance: float,
) -> None:
    starts, _, p = centers.shape
    for s in range(starts):
        k = status[0, s]
        if k == 0:
            continue
        moved, novel, empty, shift = False, False, False, 0.0
        for c in range(k):
            empty = empty or totals[s, c, p + 1] == 0
            for j in range(p):
                old = assigned_to[s, c, j] = centers[s, c, j]
                if totals[s, c, p + 1] > 0 and totals[s, c, p] > 0:
                    centers[s, c, j] = anchor[j] + totals[s, c, j] / totals[s, c, p]
                new = centers[s, c, j]
                moved, novel = moved or new != old, novel or new != earlier[s, c, j]
                shift += np.float64(new - old) * np.float64(new - old)
        steps_left[s] -= moved and novel
        if not (moved and novel and steps_left[s] > 0 and shift >= tolerance):
            status[0, s] = 0
        status[1, s] = empty and steps_left[s] > 0
        for c in range(0 if novel else k):
            for j in range(p):
                centers[s, c, j] = assigned_to[s, c, j]


@compiled
def _totals(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    labels: HostArray,
    first: int,
    last: int,
    chunk: int,
    starts: HostArray,
    out: HostArray,
) -> None:
    for begin in range(first, last, chunk):
        for s in starts:
            slot = begin // chunk * len(labels) + s
            for i in range(begin, _run_end(begin, chunk, chunk, last)):
                c = np.int64(labels[s, i])
                if c >= 0:
                    move_row(out, slot, np.int64(-1), c, rows, weights, anchor, i)


@compiled
def add_squares(
    rows: HostArray,
    weights: HostArray,
    labels: HostArray,
    means: HostArray,
    first: int,
    last: int,
    chunk: int,
    starts: HostArray,
    out: HostArray,
) -> None:
    for begin in range(first, last, chunk):
        for s in starts:
            slot = begin // chunk * len(labels) + s
            for i in range(begin, _run_end(begin, chunk, chunk, last)):
                c = labels[s, i]
                if c >= 0:
                    weight = weights[i] if len(weights) else 1.0
                    for j in range(rows.shape[1]):
                        diff = rows[i, j] - means[s, c, j]
                        out[slot, c, j] += weight * diff * diff
