"""Standardizing columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._backend import memory
from .._backend.gate import Data, admit
from .._backend.places import Array, HostArray, to_host


def scale(X: Any, *, device: str | None = None) -> Any:
    """Give each column mean 0 and standard deviation 1, dividing by n - 1 as R's `scale` does.

    Gaps are skipped and stay gaps. A constant column is refused by name.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.scale([[1, 10], [2, 30], [3, 50]])
    array([[-1., -1.],
           [ 0.,  0.],
           [ 1.,  1.]])
    """
    data = admit(X, gaps=True)
    for column in np.flatnonzero(~(data.low < data.high)).tolist():
        fault = "has no values" if np.isnan(data.low[column]) else "is constant"
        name = data.origin.column_name(column)
        raise ValueError(f"{name} {fault}, so it cannot be scaled. Leave it out; xc.prepare does.")

    with data.on(device, data.n * data.p) as data:
        place, xp = data.place, data.place.xp
        memory.require_free(data.nbytes, place, "The scaled data", "Use float32.")
        # In units of a power of two near its range, no column overflows and no digit changes.
        unit = np.ldexp(1.0, np.frexp(data.high / 2 - data.low / 2)[1] - 1)
        anchor, unit = place.put(data.anchor), place.put(unit)

        def reduced(block: Array) -> Array:
            return (xp.astype(block, xp.float64) - anchor) / unit

        count = _column_sums(data, lambda block: xp.astype(block == block, xp.float64))
        mean = place.put(_column_sums(data, reduced) / count)
        squares = _column_sums(data, lambda block: (reduced(block) - mean) ** 2)
        deviation = place.put(np.sqrt(squares / (count - 1)))

        scaled = xp.empty_like(data.values)
        for first, last in data.blocks():
            block = (reduced(data.values[first:last, :]) - mean) / deviation
            scaled[first:last, :] = xp.astype(block, scaled.dtype, copy=False)
        return data.origin.table(scaled, data.origin.index, data.origin.columns)


def _column_sums(data: Data, term: Callable[[Array], Array]) -> HostArray:
    xp = data.place.xp
    total = data.place.full((data.p,), 0.0, xp.float64)
    for first, last in data.blocks():
        terms = term(data.values[first:last, :])
        total += xp.sum(xp.where(xp.isnan(terms), 0.0, terms) if data.has_gaps else terms, axis=0)
    return to_host(total)
