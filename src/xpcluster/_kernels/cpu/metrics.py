"""Every formula, from the rows of a tile to one point.

Each formula is a type, so Numba compiles and caches a kernel only for the metrics that are used.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..metric import Formula, Metric
from .jit import inlined, method, read_only
from .simd import Vector, absolute, filled, fma, load, maximum, minimum, power, sqrt, where, width
from .tiles import Turn, fill, next_squares, squared_distances


class MetricParameters(NamedTuple):
    has_missing: bool
    power: float
    undefined: float
    table: HostArray
    size: int
    spare: HostArray  # one vector of scratch

    def begin_tile(self, tile: HostArray, rows: HostArray, first: int) -> None:
        fill(tile, rows, first)

    def scan(
        self, tile: HostArray, points: HostArray, now: Turn, ahead: Vector
    ) -> tuple[Vector, Vector]:
        return measure(self, tile, points, int(now[0])), ahead

    def lower_bound(self, tile: HostArray, boxes: HostArray, node: int) -> Vector:
        """No norm is less than the largest difference."""
        peak = filled(tile, 0)
        for j in range(len(tile)):
            peak = maximum(absolute(_outside(tile, boxes, node, j)), peak)
        return peak


# begin_tile(metric, tile, rows, first): `fill`, for a kernel that takes `products.for_sums`.
begin_tile = method("begin_tile")
# measure(metric, tile, points, i): the distances from each lane of the tile to points[i].
measure = method("measure")
# The same in a loop over points, with the arguments of `next_squares`.
scan = method("scan")
# lower_bound(metric, tile, boxes, node): to the nearest point of a box, for a metric that
# `has_bounds`. It takes the same steps as `measure`, so rounding cannot put it above a distance.
lower_bound = method("lower_bound")


def parameters(metric: Metric, dtype: np.dtype[Any]) -> MetricParameters:
    """For one thread's use."""
    table = np.empty(0, dtype) if metric.table is None else metric.table
    return (_TYPES_WITH_MISSING if metric.has_missing else _TYPES)[metric.formula](
        metric.has_missing,
        metric.power,
        metric.undefined,
        read_only(table),
        metric.size,
        np.empty(64, dtype),
    )


@inlined
def _column(tile: HostArray, j: int) -> Vector:
    return load(tile, j * width(tile))


@inlined
def _outside(tile: HostArray, boxes: HostArray, node: int, j: int) -> Vector:
    column, at = _column(tile, j), np.uint64(node)
    return column - minimum(maximum(column, boxes[at, 0, j]), boxes[at, 1, j])


@inlined
def _ratio(metric: MetricParameters, top: Vector, bottom: Vector) -> Vector:
    return where(bottom > 0, top / bottom, metric.undefined)


@inlined
def _shared_share(tile: HostArray, points: HostArray, i: int) -> Vector:
    """The share of the columns in which both rows have a value."""
    count = filled(tile, 0)
    for j in range(len(tile)):
        diff = _column(tile, j) - points[i, j]
        count = where(diff == diff, count + 1, count)
    return count / len(tile)


@inlined
def _abs_diff(tile: HostArray, points: HostArray, i: int, j: int) -> Vector:
    """The absolute difference, or 0 where either value is missing."""
    return maximum(absolute(_column(tile, j) - points[i, j]), 0)


@inlined
def _largest_diff(tile: HostArray, points: HostArray, i: int) -> Vector:
    peak = filled(tile, 0)
    for j in range(len(tile)):
        peak = maximum(absolute(_column(tile, j) - points[i, j]), peak)
    return peak


class SquaredEuclidean(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        return squared_distances(tile, points, i)

    def scan(
        self, tile: HostArray, points: HostArray, now: Turn, ahead: Vector
    ) -> tuple[Vector, Vector]:
        return next_squares(tile, points, now, ahead)

    def lower_bound(self, tile: HostArray, boxes: HostArray, node: int) -> Vector:
        total = filled(tile, 0)
        for j in range(len(tile)):
            diff = _outside(tile, boxes, node, j)
            total = fma(diff, diff, total)
        return total


class Euclidean(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        return sqrt(squared_distances(tile, points, i))

    def scan(
        self, tile: HostArray, points: HostArray, now: Turn, ahead: Vector
    ) -> tuple[Vector, Vector]:
        squares, ahead = next_squares(tile, points, now, ahead)
        return sqrt(squares), ahead


@inlined
def _squares_with_missing(
    metric: MetricParameters, tile: HostArray, points: HostArray, i: int
) -> Vector:
    total = filled(tile, 0)
    for j in range(len(tile)):
        diff = _abs_diff(tile, points, i, j)
        total = fma(diff, diff, total)
    return _ratio(metric, total, _shared_share(tile, points, i))


class SquaredEuclideanWithMissing(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        return _squares_with_missing(self, tile, points, i)


class EuclideanWithMissing(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        return sqrt(_squares_with_missing(self, tile, points, i))


class Manhattan(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        total = filled(tile, 0)
        for j in range(len(tile)):
            total += _abs_diff(tile, points, i, j)
        return _ratio(self, total, _shared_share(tile, points, i)) if self.has_missing else total

    def lower_bound(self, tile: HostArray, boxes: HostArray, node: int) -> Vector:
        total = filled(tile, 0)
        for j in range(len(tile)):
            total += absolute(_outside(tile, boxes, node, j))
        return total


class Chebyshev(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        peak = _largest_diff(tile, points, i)
        return (
            where(_shared_share(tile, points, i) > 0, peak, self.undefined)
            if self.has_missing
            else peak
        )


class Minkowski(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        # Dividing by the largest difference keeps high powers from overflowing.
        peak = _largest_diff(tile, points, i)
        unit = where(peak > 0, peak, 1)
        total = filled(tile, 0)
        for j in range(len(tile)):
            total += power(_abs_diff(tile, points, i, j) / unit, self.power)
        return peak * power(_ratio(self, total, _shared_share(tile, points, i)), 1 / self.power)


class BrayCurtis(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        total = amount = filled(tile, 0)
        for j in range(len(tile)):
            total += _abs_diff(tile, points, i, j)
            amount += maximum(_column(tile, j) + points[i, j], 0)
        return _ratio(self, total, amount)


class Gower(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        total = weight = filled(tile, 0)
        for j in range(len(tile)):
            x, y = _column(tile, j), points[i, j]
            used = where(x + y > self.table[len(tile) + j], filled(tile, self.table[j]), 0)
            total = fma(used, minimum(absolute(x - y), 1), total)
            weight += used
        return _ratio(self, total, weight)


@inlined
def _one_minus_cosine(metric: MetricParameters, ab: Vector, aa: Vector, bb: Vector) -> Vector:
    norms = sqrt(aa * bb)
    return _ratio(metric, maximum(norms - ab, 0), norms)


@inlined
def _shared(tile: HostArray, points: HostArray, i: int, j: int) -> tuple[Vector, Vector]:
    """Both rows' values in a column, each NaN where either is."""
    x, y = _column(tile, j), filled(tile, points[i, j])
    return x + y * 0, y + x * 0


@inlined
def _or_zero(values: Vector) -> Vector:
    return where(values == values, values, 0)


class Cosine(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        ab = aa = bb = filled(tile, 0)
        for j in range(len(tile)):
            x, y = _shared(tile, points, i, j)
            a, b = _or_zero(x), _or_zero(y)
            ab, aa, bb = fma(a, b, ab), fma(a, a, aa), fma(b, b, bb)
        return _one_minus_cosine(self, ab, aa, bb)


class Correlation(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        # Starting from one of the values makes a constant row exactly zero.
        pivot_x = pivot_y = filled(tile, -np.inf)
        for j in range(len(tile)):
            x, y = _shared(tile, points, i, j)
            pivot_x, pivot_y = maximum(x, pivot_x), maximum(y, pivot_y)
        sum_x = sum_y = ab = aa = bb = filled(tile, 0)
        for j in range(len(tile)):
            x, y = _shared(tile, points, i, j)
            sum_x, sum_y = sum_x + _or_zero(x - pivot_x), sum_y + _or_zero(y - pivot_y)
        count = _shared_share(tile, points, i) * len(tile)
        mean_x, mean_y = sum_x / count, sum_y / count
        for j in range(len(tile)):
            x, y = _shared(tile, points, i, j)
            a, b = _or_zero(x - pivot_x - mean_x), _or_zero(y - pivot_y - mean_y)
            ab, aa, bb = fma(a, b, ab), fma(a, a, aa), fma(b, b, bb)
        return _one_minus_cosine(self, ab, aa, bb)


class Spearman(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        ab = aa = bb = filled(tile, 0)
        for j in range(len(tile)):
            x, y = _shared(tile, points, i, j)
            # Twice a centred rank is the count of smaller values less the count of larger ones.
            a = b = filled(tile, 0)
            for other in range(len(tile)):
                u, v = _shared(tile, points, i, other)
                a = where(x > u, a + 1, where(x < u, a - 1, a))
                b = where(y > v, b + 1, where(y < v, b - 1, b))
            ab, aa, bb = fma(a, b, ab), fma(a, a, aa), fma(b, b, bb)
        return _one_minus_cosine(self, ab, aa, bb)


class Stored(MetricParameters):
    def measure(self, tile: HostArray, points: HostArray, i: int) -> Vector:
        point = np.int64(points[i, 0])
        for lane in range(width(tile)):
            row = np.int64(tile[0, lane])
            low, high = (row, point) if row < point else (point, row)
            position = low * (2 * self.size - low - 1) // 2 + high - low - 1
            self.spare[lane] = self.table[position] if low < high else 0
        return load(self.spare, 0)


_TYPES: dict[Formula, type[MetricParameters]] = {
    Formula.SQEUCLIDEAN: SquaredEuclidean,
    Formula.EUCLIDEAN: Euclidean,
    Formula.MANHATTAN: Manhattan,
    Formula.CHEBYSHEV: Chebyshev,
    Formula.MINKOWSKI: Minkowski,
    Formula.BRAYCURTIS: BrayCurtis,
    Formula.GOWER: Gower,
    Formula.COSINE: Cosine,
    Formula.CORRELATION: Correlation,
    Formula.SPEARMAN: Spearman,
    Formula.STORED: Stored,
}
_TYPES_WITH_MISSING = _TYPES | {
    Formula.SQEUCLIDEAN: SquaredEuclideanWithMissing,
    Formula.EUCLIDEAN: EuclideanWithMissing,
}
