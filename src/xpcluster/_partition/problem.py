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

    def total_squares(self) -> float:
        place = self.data.place
        everyone = place.full((1, self.data.n), 0, place.xp.int32)
        return float(self.squares(everyone, self.means(self.totals(everyone, 1)))[0, 0])

    def distinct_rows(self, enough: int) -> int:
        """How many different rows carry weight, counting no further than `enough`."""
        seen = np.empty((0, self.data.p), self.data.host_dtype)
        first, step = 0, 2 * enough + 64
        while first < self.data.n and len(seen) < enough:
            last = min(first + step, self.data.n)
            block = to_host(self.data.values[first:last, :])
            if self.host_weights is not None:
                block = block[self.host_weights[first:last] > 0]
            rows = np.ascontiguousarray(np.concatenate([seen, block + 0]))  # -0.0 + 0 is 0.0
            as_bytes = rows.view(f"V{rows.itemsize * self.data.p}")[:, 0]
            seen = rows[np.unique(as_bytes, return_index=True)[1]]
            first, step = last, max(step, min(8 * step, (1 << 20) // self.data.p))
        return min(len(seen), enough)
