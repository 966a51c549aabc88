"""Exact medians of rows that are on disk or on several ranks, by radix selection."""

import numpy as np

from .._core.devices import HostArray
from .._core.progress import track
from .._core.rows import Rows

_BITS = 11  # of each value are settled in a pass
_SIGN = np.uint64(1 << 63)


def column_medians(rows: Rows, counts: HostArray) -> HostArray:
    """Of float64 columns that have so many values, which are not missing."""
    # For the two middle values of each column: the bits known, and the rank among those with them.
    known, ranks = np.zeros((rows.p, 2), np.uint64), np.stack([(counts - 1) // 2, counts // 2], 1)
    shifts = range(64 - _BITS, -_BITS, -_BITS)
    with track("medians", len(shifts) * rows.n) as advance:
        for shift in shifts:
            bits, shift = _BITS + min(shift, 0), max(shift, 0)
            found = np.zeros((rows.p, 2, 1 << bits), np.int64)
            for block in rows.blocks():
                for j, column in enumerate(block.rows.T):
                    leading = _sortable(column[column == column]) >> np.uint64(shift)
                    for side in range(2):
                        digits = leading - (known[j, side] << np.uint64(bits))
                        digits = digits[digits < 1 << bits].astype(np.intp)
                        found[j, side] += np.bincount(digits, minlength=1 << bits)
                advance(block.last - block.first)
            passed = rows.ranks.sum(found).cumsum(axis=2)
            digit = (passed <= ranks[..., None]).sum(axis=2, keepdims=True)
            ranks -= np.take_along_axis(np.pad(passed, [(0, 0), (0, 0), (1, 0)]), digit, 2)[..., 0]
            known = (known << np.uint64(bits)) + digit[..., 0].astype(np.uint64)
    return np.where(known >= _SIGN, known ^ _SIGN, ~known).view(np.float64).mean(axis=1)


def _sortable(values: HostArray) -> HostArray:
    """Whole numbers in the order of the floats."""
    bits = values.view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)
