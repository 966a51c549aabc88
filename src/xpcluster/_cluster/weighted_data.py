"""The rows and weights to be partitioned, and sums over groups of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import _kernels
from .._core.devices import HOST, Array, all_to_host, device_of, to_host
from .._core.lazy import cached_property
from .._core.rows import Part, Rows
from .._core.threads import serial_blas
from .._distance.row_weights import weight_unit, weights_at
from .._inputs.arrays import Data
from .._inputs.labels import Labelling

# Gives a part's int32 labels under each of several labellings, (labellings, rows).
Labeller: TypeAlias = Callable[[Part], Array]


@dataclass(frozen=True, eq=False)
class WeightedData:
    data: Data
    weights: Data | None = None
    step: int | None = None  # rows in a part, where the caller's state for each row decides that
    one_pass: bool = False  # whether the work is too brief to be worth compiling

    @cached_property
    def kernels(self) -> _kernels.Kernels:
        if self.one_pass:
            return _kernels.for_one_pass(self.data.device, self.data.total * self.data.p)
        return _kernels.at(self.data.device)

    @cached_property
    def anchor(self) -> Array:
        return self.data.device.asarray(self.data.anchor)

    @cached_property
    def unit(self) -> float:
        return weight_unit(self.weights)

    def parts(self) -> Iterable[Part]:
        return [self._whole] if self._whole else self._in_parts()

    def labeller(self, labellings: Sequence[Labelling]) -> Labeller:
        def stack(part: Part) -> Array:
            codes = [each.codes_at(part.span, self.data.device) for each in labellings]
            return self.data.device.xp.stack(codes) if len(codes) > 1 else codes[0][None, :]

        return stack

    def totals(self, labeller: Labeller, shape: tuple[int, int]) -> Array:
        """`Kernels.totals` for `shape`, which is (labellings, k)."""
        sums = (
            self.kernels.totals(part.rows, part.weights, self.anchor, labeller(part), shape[1])
            for part in self.parts()
        )
        return self.data.sum(sums, (*shape, self.data.p + 2))

    def means(self, totals: Array) -> Array:
        """float64 cluster means. An empty cluster gets the anchor."""
        weight = totals[..., -2:-1]
        return self.anchor + totals[..., :-2] / self.data.device.xp.where(weight > 0, weight, 1.0)

    def squares(self, labeller: Labeller, means: Array) -> Array:
        sums = (
            self.kernels.squares(part.rows, part.weights, labeller(part), means)
            for part in self.parts()
        )
        return self.data.sum(sums, means.shape[:2])

    @cached_property
    def overall(self) -> "Overall":
        # Elsewhere nothing is compiled for one pass alone, and the weights would be moved again.
        once = replace(self, one_pass=True) if self.data.device == HOST else self
        with serial_blas:
            mean = self.means(totals := once.totals(self._everyone, (1, 1)))
            weight, squares = all_to_host(totals[0, :, -2], once.squares(self._everyone, mean))
        return Overall(mean[0, 0, :], weight.item(), squares.item())

    @cached_property
    def _step(self) -> int:
        return self.step or self.data.part_rows(bytes_per_row=40)

    @property
    def only_part(self) -> Part | None:
        """All the rows that there are, if they make one part."""
        return self._whole if self.data.at_hand else None

    @cached_property
    def _whole(self) -> Part | None:
        """The only part, if the rows are at hand all at once."""
        at_hand = self.data.resident and self._step >= self.data.n
        return next(self._in_parts(), None) if at_hand else None

    def _in_parts(self) -> Iterator[Part]:
        device = self.data.device
        for part in self.data.parts(self._step):
            if self.weights is not None:
                part = part._replace(weights=weights_at(self.weights, part.span, device))
            yield part

    def _everyone(self, part: Part) -> Array:
        return self.data.device.full((1, part.last - part.first), 0, self.data.device.xp.int32)


def sums_by_label(values: Array, weights: Array | None, labels: Array, k: int) -> Array:
    """For each of `k` labels, the weighted sum of `values` and the weight, (k, 2). The sums repeat
    to the bit, which those of a GPU's `bincount` do not."""
    device = device_of(values)
    xp = device.xp
    column, stack = xp.reshape(values, (-1, 1)), device.asarray(labels, xp.int32)[None, :]
    zero = device.asarray(np.zeros(1))
    return _kernels.at(device).totals(column, weights, zero, stack, k)[0, :, :2]


class Overall(NamedTuple):
    """All rows as one cluster, with weights in units of `WeightedData.unit`."""

    mean: Array
    weight: float
    squares: float


def distinct_rows(rows: Rows, enough: int, weights: Data | None = None) -> int:
    """How many different rows carry weight, counting no further than `enough`."""
    seen: set[bytes] = set()
    first, step = 0, 2 * enough + 64
    while first < rows.n and len(seen) < enough:
        last = min(first + step, rows.n)
        block = np.ascontiguousarray(to_host(rows.values[first:last, :]) + 0)  # -0.0 + 0 is 0.0
        if weights is not None:
            # A weight that vanishes in units of the largest counts as none.
            own = to_host(weights.values[first:last, :])[:, 0].astype(np.float64)
            block = block[own > 1e-300 * weights.high[0]]
        seen.update(np.unique(block.view(f"V{block.itemsize * rows.p}"))[:enough].tolist())
        first, step = last, max(step, min(8 * step, (1 << 16) // rows.p))
    return min(len(set(rows.gather(seen))), enough)


def require_distinct(rows: Rows, k: int, weights: Data | None = None) -> None:
    if (distinct := distinct_rows(rows, k, weights)) < k:
        found = f"{distinct} distinct row{'s' * (distinct > 1)}"
        qualifier = "" if weights is None else " of positive weight"
        raise ValueError(f"k = {k} is too many clusters: X has only {found}{qualifier}")
