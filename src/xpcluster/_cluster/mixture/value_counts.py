"""Each column's distinct values and their counts, from one pass and in bounded memory.

A mixture needs all of them only where they are few, as in categories. Among many it needs those
that recur, with their neighbours, and enough others to tell the usual step between them. So it
keeps the values near some anchors, which a sample provides. What is kept is counted over all the
rows, and does not depend on how they are divided.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._core import memory
from ..._core.devices import HOST, Array, HostArray, all_to_host, device_of, to_host
from ..._distance.moments import Moments
from ..._inputs.arrays import Data
from ..common import shared_sample

# Up to so many distinct values are all kept.
MOST_VALUES = 4096
# Of more, so many are kept on either side of an anchor.
NEIGHBOURS = 4
# Anchors are the extremes, the values that recur in so many rows, and every so many of those rows.
# A value in 0.5% of a column, the least for a point mass, is missed with a chance of 1e-20.
_SAMPLE_ROWS, _EVERY = 10_000, 20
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
    columns, anchors = list(measured), _anchors(data, list(measured))
    kept = min(_KEPT_BYTES, 48 * data.total)
    at_once = min(data.gather([memory.block_rows(2 * kept, HOST, len(columns))]))
    nothing = np.empty(0), np.empty(0, np.int64), 0, Moments()
    for first, last in memory.spans(len(columns), at_once):
        found = {j: ValueCounts(*nothing, anchors[j]) for j in columns[first:last]}
        for part in data.parts(data.part_rows(_SORTING_BYTES)):
            for j, before in found.items():
                own = _of_part(data, j, part.rows[:, j], anchors[j], measured[j])
                found[j] = _joined(before, own)
        for own in found.values():
            yield reduce(_joined, data.gather([own]))


def _anchors(data: Data, columns: Sequence[int]) -> dict[int, HostArray]:
    if data.total <= MOST_VALUES or not columns:
        return dict.fromkeys(columns, np.empty(0))
    # The columns are the same whatever the caller's seed.
    sample = to_host(shared_sample(data, _SAMPLE_ROWS, np.random.default_rng(0)).values)

    def of(j: int) -> HostArray:
        ordered = np.sort(sample[:, j])
        recurring = ordered[1:][ordered[1:] == ordered[:-1]]
        anchors = np.unique(np.r_[data.low[j], data.high[j], recurring, sample[::_EVERY, j]])
        return anchors[anchors == anchors]

    return {j: of(j) for j in columns}


def _of_part(data: Data, j: int, column: Array, anchors: HostArray, measured: bool) -> ValueCounts:
    xp, anchor = data.device.xp, float(data.anchor[j])
    column = xp.astype(column, xp.float64)
    column = column[column == column] if data.has_missing else column
    if not (rows := column.shape[0]):
        return ValueCounts(np.empty(0), np.empty(0, np.int64), 0, Moments(), anchors)
    values, counts = _distinct(column)
    sums = data.zeros(3)
    if measured:
        inside = (values > float(data.low[j])) & (values < float(data.high[j]))
        weights, offsets = (
            xp.astype(counts, xp.float64) * xp.astype(inside, xp.float64),
            values - anchor,
        )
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
