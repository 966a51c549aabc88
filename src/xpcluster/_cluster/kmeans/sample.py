"""Small weighted samples that stand for many rows in sums of squares.

Rows are drawn by their importance under one rough clustering (Feldman and Langberg 2011): a third
of the chance comes from weight, a third from squared distance to the nearest rough centre, and a
third is shared equally among the rough clusters. So a few far rows among millions are all but sure
to be drawn, whether or not the rough clustering found them.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._core.devices import Array, to_host
from ..._core.rows import Part
from ..._inputs.arrays import Data
from ..._inputs.output_format import OutputFormat
from ..._kernels.metric import SQEUCLIDEAN
from ..weighted_data import WeightedData, distinct_rows, sums_by_label
from .seeding import seed


@dataclass(frozen=True, eq=False)
class Samples:
    """Nested samples of any size up to the one that was drawn."""

    _data: Data
    _total_weight: float
    _positions: Array
    _weights: Array
    _importance: Array  # adds up to 1 over all rows
    _uniform: Array

    def of_size(self, size: int) -> WeightedData:
        xp, chance = self._data.device.xp, size * self._importance
        (drawn,) = xp.nonzero(self._uniform < chance)
        data = self._data.subset(xp.take(self._positions, drawn))
        weights = xp.take(self._weights / xp.astype(xp.minimum(chance, 1.0), xp.float64), drawn)
        # A third of a row's importance is its share of the weight, which is itself under 2.
        high = np.array([max(2.0, 3 * self._total_weight / size)])
        bounds = {"low": 0 * high, "high": high, "output": OutputFormat()}
        return WeightedData(
            data, replace(data, values=weights[:, None], dtype=high.dtype, **bounds)
        )


def draw(weighted: WeightedData, size: int, clusters: int, random: np.random.Generator) -> Samples:
    """Samples of up to about `size` rows, good for up to so many clusters."""
    data, device, xp = weighted.data, weighted.data.device, weighted.data.device.xp
    k = distinct_rows(data, clusters, weighted.weights)
    centers = device.asarray(seed(weighted, "k-means++", [random], k)[0])
    weighted = replace(weighted, step=data.part_rows(bytes_per_row=96))

    def sums(part: Part) -> Array:
        own, squared = weighted.kernels.nearest(part.rows, centers, SQEUCLIDEAN)
        return sums_by_label(squared, part.weights, own, k)

    squares, sizes = to_host(data.sum(map(sums, weighted.parts()), (k, 2))).T
    share = device.asarray(1 / sizes.sum() + 1 / (k * np.where(sizes > 0, sizes, 1.0)))

    # One number for each row, by its position, whichever part holds it.
    bits = np.random.PCG64(int(random.integers(2**63))).advance(data.first)
    # The index is kept short, since the memory budget may not change which rows are drawn.
    dtypes = xp.int64, xp.float64, xp.float32, xp.float32
    fields = [[device.empty((0,), dtype)] for dtype in dtypes]
    for part in weighted.parts():
        own, squared = weighted.kernels.nearest(part.rows, centers, SQEUCLIDEAN)
        weight = device.full(own.shape, 1.0, xp.float64) if part.weights is None else part.weights
        cost = xp.astype(squared, xp.float64) / float(squares.sum() or 1.0)
        importance = (xp.take(share, own) + cost) * weight / 3
        uniform = weighted.kernels.uniforms(bits, part.rows)
        (picks,) = xp.nonzero(uniform < size * importance)
        found = (
            picks + part.first,
            *(xp.take(each, picks) for each in (weight, importance, uniform)),
        )
        for field, piece, dtype in zip(fields, found, dtypes, strict=True):
            field.append(device.asarray(piece, dtype))
    return Samples(data, float(sizes.sum()), *[xp.concat(fields.pop(0)) for _ in dtypes])
