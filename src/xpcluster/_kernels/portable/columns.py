"""Work down the columns, in blocks whose float64 temporaries stay in the cache."""

from collections.abc import Callable

import numpy as np

from ..._core import memory, threads
from ..._core.devices import HOST, Array, device_of
from ..._core.rows import Rows

_BOUNDS_CELLS = 1 << 21


def bounds(rows: Array) -> Array:
    spans = list(memory.spans(rows.shape[0], 1 + _BOUNDS_CELLS // rows.shape[1]))
    xp, found = device_of(rows).xp, threads.map(lambda span: _bounds(rows[slice(*span), :]), spans)
    if len(found) == 1:
        return found[0]
    found = xp.stack(found)
    return xp.concat([xp.min(found[:, :1, :], axis=0), xp.max(found[:, 1:, :], axis=0)])


def _bounds(rows: Array) -> Array:
    xp = device_of(rows).xp
    low, high = _extreme(xp.min, rows), _extreme(xp.max, rows)
    lacking = xp.isnan(low)
    if xp.any(lacking):
        missing = xp.isnan(rows)
        low = _extreme(xp.min, xp.where(missing, xp.inf, rows))
        high = _extreme(xp.max, xp.where(missing, -xp.inf, rows))
    return xp.stack([low, high, xp.astype(lacking, rows.dtype)])


def sums(rows: Array, terms: Array, weights: Array | None = None, *, squared: bool) -> Array:
    device = device_of(rows)
    xp, found = device.xp, device.full((2, rows.shape[1]), 0.0, device.xp.float64)
    for first, last, block, _ in Rows.of(rows).blocks(_block_rows(rows)):
        values = _reduced(block, terms)
        if squared:
            values *= values
        if weights is not None:
            own = xp.where(xp.isnan(values), 0.0, weights[first:last][:, None])
            found[0, :] += xp.sum(own, axis=0)
            found[1, :] += xp.sum(own * xp.where(xp.isnan(values), 0.0, values), axis=0)
            continue
        total = xp.sum(values, axis=0)
        if xp.any(xp.isnan(total)):
            missing = xp.isnan(values)
            total = xp.sum(xp.where(missing, 0.0, values), axis=0)
            found[0, :] -= xp.sum(xp.astype(missing, xp.float64), axis=0)
        found[0, :] += last - first
        found[1, :] += total
    return found


def standardized(rows: Array, terms: Array) -> Array:
    xp = device_of(rows).xp
    out = xp.empty_like(rows)

    def task(first: int, last: int) -> None:
        block = _reduced(rows[first:last, :], terms)
        block /= terms[3, :]
        out[first:last, :] = xp.astype(block, out.dtype, copy=False)

    threads.run(task, memory.spans(rows.shape[0], _block_rows(rows)))
    return out


def triangle(rows: Array) -> Array:
    device = device_of(rows)
    # The standard has no way to leave out Q, which is half the work.
    return np.linalg.qr(rows, mode="r") if device == HOST else device.xp.linalg.qr(rows)[1]


def _block_rows(rows: Array) -> int:
    return Rows.of(rows).block_rows(6 * rows.shape[1])


def _reduced(block: Array, terms: Array) -> Array:
    xp = device_of(block).xp
    values = xp.astype(block, xp.float64)
    values -= terms[0, :]
    values /= terms[1, :]
    values -= terms[2, :]
    return values


def _extreme(reduce: Callable[..., Array], rows: Array) -> Array:
    """`reduce` down the columns. Narrow rows are folded into wide ones, which is far quicker."""
    (n, p), xp = rows.shape, device_of(rows).xp
    if n >= 2 * (fold := 1 + 512 // p):
        folded = reduce(xp.reshape(rows[: n - n % fold, :], (-1, fold * p)), axis=0)
        rows = xp.concat([xp.reshape(folded, (fold, p)), rows[n - fold :, :]])
    return reduce(rows, axis=0)
