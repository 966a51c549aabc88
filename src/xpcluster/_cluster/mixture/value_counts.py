"""Each column's distinct values and their counts, in bounded memory.

A mixture needs all of them only where they are few, as in categories. Among many it needs those
that recur, with their neighbours, and enough others to tell the usual step between them. So it
keeps the values near some anchors, which are drawn from the column. What is kept is counted over
all the rows, and does not depend on how they are divided.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._core import memory
from ..._core.devices import HOST, Array, HostArray, all_to_host, device_of, to_host
from ..._core.rows import Part
from ..._distance.moments import Moments
from ..._inputs.arrays import Data

# Up to so many distinct values are all kept.
MOST_VALUES = 4096
# Of more, so many are kept on either side of an anchor.
NEIGHBOURS = 4
# Anchors are the extremes, the values that recur among so many draws, and every so many of those.
# A value in 0.5% of a column, the least for a point mass, is missed with a chance of about 1e-20.
_DRAWS, _EVERY = 10_000, 20
# To sort a part of one column, for each row; and for what is kept of a column, at the most.
_SORTING_BYTES, _KEPT_BYTES = 80, 48 * MOST_VALUES


class ValueCounts(NamedTuple):
    """Of a column, or of some of its rows. Missing values are left out."""

    values: HostArray  # in order
    counts: HostArray
    rows: int  # that have any value, kept or not
    inside: Moments  # of those strictly between the column's extremes
    anchors: HostArray

    @property
    def complete(self) -> bool:
        return int(self.counts.sum()) == self.rows

    @property
    def steps(self) -> HostArray:
        """Between those of `values` that have no other value of the column between them."""
        if self.complete:
            return np.diff(self.values)
        above = np.searchsorted(self.values, self.anchors)[:, None] + np.arange(NEIGHBOURS)
        steps = np.diff(self.values)
        return steps[np.intersect1d([above, above - NEIGHBOURS], np.arange(len(steps)))]

    def moments(self, without: int | None = None) -> Moments:
        """Of a whole column, or `without` the extreme at that position in `values`."""
        ends = sorted({0, len(self.values) - 1} - {without})
        extremes = zip(self.counts[ends].tolist(), self.values[ends].tolist(), strict=True)
        return sum((Moments(count, count, value) for count, value in extremes), self.inside)


def count_values(data: Data, measured: dict[int, bool]) -> Iterator[ValueCounts]:
    """For each column that is a key of `measured`, which says whether it needs its moments."""
    columns, (before, totals) = list(measured), data.span(_observed_rows(data))
    kept = min(_KEPT_BYTES, 48 * data.total)
    at_once = min(data.gather([memory.block_rows(2 * kept, HOST, len(columns))]))
    for first, last in memory.spans(len(columns), at_once):
        group = columns[first:last]
        anchors = _anchors(
            data, {j: (before[j], totals[j]) for j in group if totals[j] > MOST_VALUES}
        )
        found = {j: _no_rows(anchors.get(j, np.empty(0))) for j in group}
        for part in data.parts(data.part_rows(_SORTING_BYTES)):
            for j, earlier in found.items():
                found[j] = _joined(earlier, _of_part(data, part, j, earlier.anchors, measured[j]))
        for own in found.values():
            yield reduce(_joined, data.gather([own]))


def _observed_rows(data: Data) -> HostArray:
    """How many of these rows have a value in each column."""
    if not data.has_missing:
        return np.full(data.p, data.n)
    each = (data.device.xp.count_nonzero(b.rows == b.rows, axis=0) for b in data.blocks())
    return sum(map(to_host, each), np.zeros(data.p, np.int64))


def _observed(data: Data, part: Part, j: int) -> Array:
    column = part.rows[:, j]
    return column[column == column] if data.has_missing else column


def _anchors(data: Data, spans: dict[int, tuple[int, int]]) -> dict[int, HostArray]:
    """For columns with so many values before those of these rows, and so many in all. Draws are
    among the values, so that a column which is mostly missing gets no fewer."""
    if not spans:
        return {}
    # The columns are the same whatever the caller's seed.
    uniforms, device = np.sort(np.random.default_rng(0).random(_DRAWS)), data.device
    ahead = {j: np.unique((uniforms * n).astype(np.int64)) - at for j, (at, n) in spans.items()}
    drawn = {j: [np.empty(0)] for j in spans}
    for part in data.parts(data.part_rows(_SORTING_BYTES)):
        taken = []
        for j, positions in ahead.items():
            column = _observed(data, part, j)
            first, last = np.searchsorted(positions, [0, column.shape[0]])
            here = device.asarray(positions[first:last])
            taken.append(
                device.xp.take(column, here) if first < last else device.empty((0,), data.real)
            )
            ahead[j] = positions[last:] - column.shape[0]
        for pieces, piece in zip(drawn.values(), all_to_host(*taken), strict=True):
            pieces += [piece] if len(piece) else []

    def of(j: int) -> HostArray:
        sample = np.concatenate(data.gather(drawn.pop(j)))
        values, counts = np.unique(sample, return_counts=True)
        return np.unique(np.r_[data.low[j], data.high[j], values[counts > 1], sample[::_EVERY]])

    return {j: of(j) for j in spans}


def _no_rows(anchors: HostArray) -> ValueCounts:
    return ValueCounts(np.empty(0), np.empty(0, np.int64), 0, Moments(), anchors)


def _of_part(data: Data, part: Part, j: int, anchors: HostArray, measured: bool) -> ValueCounts:
    xp, anchor = data.device.xp, float(data.anchor[j])
    column = xp.astype(_observed(data, part, j), xp.float64, copy=False)
    if not (rows := column.shape[0]):
        return _no_rows(anchors)
    values, counts = _distinct(column)
    sums = data.zeros(3)
    if measured:
        inside = (values > float(data.low[j])) & (values < float(data.high[j]))
        weights, offsets = xp.astype(xp.where(inside, counts, 0), xp.float64), values - anchor
        shares = weights / xp.maximum(weight := xp.sum(weights), 1.0)
        mean = xp.sum(shares * offsets)
        sums = xp.stack([weight, mean + anchor, xp.sum(shares * (offsets - mean) ** 2)])
    if values.shape[0] > MOST_VALUES:
        near = _near(values, anchors)
        values, counts, sums = all_to_host(xp.take(values, near), xp.take(counts, near), sums)
        values, once = np.unique(values, return_index=True)
        counts = counts[once]
    else:
        values, counts, sums = all_to_host(values, counts, sums)
    n, mean, variance = sums.tolist()
    return ValueCounts(values, counts, rows, Moments(int(n), n, mean, variance**0.5), anchors)


def _joined(a: ValueCounts, b: ValueCounts) -> ValueCounts:
    if not (a.rows and b.rows):
        return a if a.rows else b
    values, at = np.unique(np.r_[a.values, b.values], return_inverse=True)
    counts = np.bincount(at, np.r_[a.counts, b.counts]).astype(np.int64)
    if len(values) > MOST_VALUES or not (a.complete and b.complete):
        # What is near an anchor now was near it in both, so its count is whole.
        near = np.unique(_near(values, a.anchors))
        values, counts = values[near], counts[near]
    return ValueCounts(values, counts, a.rows + b.rows, a.inside + b.inside, a.anchors)


def _near(values: Array, anchors: HostArray) -> Array:
    """The positions among sorted `values` that are near an anchor, with repeats."""
    device = device_of(values)
    xp = device.xp
    at = xp.searchsorted(values, device.asarray(anchors))
    near = at[:, None] + (device.arange(2 * NEIGHBOURS + 1) - NEIGHBOURS)
    return xp.minimum(xp.maximum(xp.reshape(near, (-1,)), 0), values.shape[0] - 1)


def _distinct(values: Array) -> tuple[Array, Array]:
    """With their counts, and in order, which the array API's `unique_counts` does not promise."""
    device = device_of(values)
    xp = device.xp
    ordered, end = xp.sort(values, stable=False), device.full((1,), True, xp.bool)
    (edges,) = xp.nonzero(xp.concat([end, ordered[1:] != ordered[: ordered.shape[0] - 1], end]))
    firsts = edges[: edges.shape[0] - 1]
    return xp.take(ordered, firsts), edges[1:] - firsts
