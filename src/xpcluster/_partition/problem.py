"""The rows and weights to be partitioned, and sums over groups of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import _kernels
from .._backend.gate import Data
from .._backend.places import Array, HostArray, to_host


@dataclass(frozen=True, eq=False)
class Problem:
    data: Data
    # Scaled so that the largest is about 1, since kernels may hold them as float32.
    weights: Array | None = None

    @cached_property
    def kernels(self) -> _kernels.Kernels:
        return _kernels.at(self.data.place)

    @cached_property
    def anchor(self) -> Array:
        return self.data.place.put(self.data.anchor)

    @cached_property
    def host_weights(self) -> HostArray | None:
        return None if self.weights is None else to_host(self.weights)

    def totals(self, labels: Array, k: int) -> Array:
        return self.kernels.totals(self.data.values, self.weights, self.anchor, labels, k)

    def means(self, totals: Array) -> Array:
        """float64 cluster means. An empty cluster gets the anchor."""
        weight = totals[..., -2:-1]
        return self.anchor + totals[..., :-2] / self.data.place.xp.where(weight > 0, weight, 1.0)

    def squares(self, labels: Array, means: Array) -> Array:
        return self.kernels.squares(self.data.values, self.weights, labels, means)

    def mean(self) -> Array:
        return self.means(self.totals(self._everyone(), 1))[0, 0, :]

    def total_squares(self) -> float:
        return float(self.squares(self._everyone(), self.mean()[None, None, :])[0, 0])

    def _everyone(self) -> Array:
        return self.data.place.full((1, self.data.n), 0, self.data.place.xp.int32)


def distinct_rows(rows: Array, enough: int, weights: HostArray | None = None) -> int:
    """How many different rows carry weight, counting no further than `enough`."""
    n, p = rows.shape
    seen: set[bytes] = set()
    first, step = 0, 2 * enough + 64
    while first < n and len(seen) < enough:
        last = min(first + step, n)
        block = np.ascontiguousarray(to_host(rows[first:last, :]) + 0)  # -0.0 + 0 is 0.0
        block = block if weights is None else block[weights[first:last] > 0]
        seen.update(np.unique(block.view(f"V{block.itemsize * p}")).tolist())
        first, step = last, max(step, min(8 * step, (1 << 20) // p))
    return min(len(seen), enough)


def rising_order(centers: HostArray) -> HostArray:
    """Clusters by the mean of their centre. Equal means fall back on the columns in turn, so that
    the order does not depend on the seed."""
    return np.lexsort((*centers.T[::-1], centers.mean(axis=1, dtype=np.float64)))
