"""The mixture as an exponential family.

A row's log density in any cluster is linear in its features: 1, its values, their products, and
indicators of its categories. So for all starts at once, the E-step is one matrix product, the
sufficient statistics are another, and only those small sums come back for the M-step. A missing
value is a feature of zero, which leaves it out of the likelihood. Features are float64 and in
standard units, so expanding the squares costs no digits that matter.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from ..._core.devices import Array, Device, HostArray, device_of
from ..._core.rows import Part, Rows
from .columns import Column
from .point_masses import PointMass, entropy, tail

_LOG_TAU = math.log(2 * math.pi)
# EM could never raise a probability or a rate again from zero.
_LEAST = 1e-12
_TINY = 1e-300
# A value is in a point mass if it is this near, in standard units: float32 may have rounded it.
_MASS_WIDTH = 1e-6
# Where so much of a cluster is in a point mass, an M-step fills that in again and again.
_NEARLY_ALL = 0.95
_ROWS_PER_REFILL, _MOST_REFILLS = 500, 32  # a pass over so many rows takes as long as one


class Parameters(NamedTuple):
    """Of a batch of mixtures: each field begins with the axes (starts, k)."""

    proportions: HostArray
    means: HostArray  # of the continuous columns, in standard units
    variances: HostArray  # or matrices of covariances
    rates: HostArray  # of the counts
    shares: HostArray  # of each level of each categorical column

    def of_starts(self, starts: HostArray | list[int]) -> "Parameters":
        return Parameters(*(field[starts] for field in self))

    def of_clusters(self, order: HostArray) -> "Parameters":
        return Parameters(*(field[:, order] for field in self))

    def padded(self, k: int) -> "Parameters":
        """The same one distribution in `k` clusters, of which the largest is repeated."""
        (own,) = self.proportions
        order = np.r_[: len(own), np.full(k - len(own), own.argmax())]
        return self.of_clusters(order)._replace(proportions=(own / np.bincount(order))[None, order])


class _Censored(NamedTuple):
    """The point masses at one end of their columns, with the fields of `PointMass` as arrays."""

    side: int
    masses: HostArray
    columns: HostArray
    bound: HostArray
    mean: HostArray
    variance: HostArray


def _censored(point_masses: Sequence[tuple[int, PointMass]]) -> Iterator[_Censored]:
    for side in -1, 1:
        numbered = enumerate(point_masses)
        if own := [(i, j, m.bound, m.mean, m.variance) for i, (j, m) in numbered if m.side == side]:
            yield _Censored(side, *map(np.array, zip(*own, strict=True)))


class MixtureModel:
    """The layout of the features, and what is done with their weights and their sums."""

    def __init__(
        self,
        columns: Sequence[Column],
        *,
        full: bool,
        has_missing: bool,
        uncorrelated: bool = False,
    ) -> None:
        """A `full` model that is `uncorrelated` is diagonal, but fills in point masses."""
        self.columns, self.full, self.uncorrelated = columns, full, uncorrelated
        self.free_parameters = np.array([column.free_parameters for column in columns])
        self.continuous, self.counts, self.categorical = (
            np.flatnonzero([column.kind == kind for column in columns])
            for kind in ("continuous", "count", "categorical")
        )
        gaussian = [columns[j] for j in self.continuous.tolist()]
        self.center = np.array([column.center for column in gaussian], float)
        self.scale = np.array([column.scale for column in gaussian], float)
        self._floor = np.array([column.floor.variances[0] for column in gaussian])
        self._uneven = [
            (j, np.array(column.floor.values), np.array(column.floor.variances))
            for j, column in enumerate(gaussian)
            if len(column.floor.values) > 1
        ]
        self.point_masses = [
            (j, _in_standard_units(mass, column))
            for j, column in enumerate(gaussian)
            for mass in column.point_masses
        ]
        self._censored = list(_censored(self.point_masses))
        sizes = [len(columns[j].levels) for j in self.categorical.tolist()]
        self.level_owner = np.repeat(self.categorical, sizes)
        self.level_code = np.array([code for size in sizes for code in range(size)], float)

        c, r = len(gaussian), len(self.counts)
        self._masked = not full and (has_missing or bool(self.point_masses))
        self._pairs = np.triu_indices(c)
        products = len(self._pairs[0]) if full else c
        parts = [1, c, r, sum(sizes), len(self.point_masses), products, c * self._masked, r]
        _, self._z, self._x, self._level, self._mass, self._zz, self._seen, self._counted = (
            slice(*span) for span in pairwise(np.cumsum([0, *parts]).tolist())
        )
        self.width = sum(parts)
        self._featurers: dict[Device, Callable[[Array], Array]] = {}

    def features(self, rows: Array) -> Array:
        """Of a block of rows, (width, rows)."""
        if (device := device_of(rows)) not in self._featurers:  # so that its terms go there once
            self._featurers[device] = self._featurer(device)
        return self._featurers[device](rows)

    def _featurer(self, device: Device) -> Callable[[Array], Array]:
        xp, c = device.xp, len(self.continuous)
        center, shrink, codes = (
            device.asarray(v[:, None]) for v in (self.center, 1 / self.scale, self.level_code)
        )
        continuous, counts, owners = map(
            device.asarray, (self.continuous, self.counts, self.level_owner)
        )

        mark_point_masses = self._point_mass_marker(device) if self.point_masses else None

        def features(rows: Array) -> Array:
            out = device.empty((self.width, rows.shape[0]), xp.float64)
            out[0, :] = 1.0
            if c:
                own = rows if c == rows.shape[1] else xp.take(rows, continuous, axis=1)
                out[self._z, :] = own.T
                out[self._z, :] -= center
                out[self._z, :] *= shrink
                if mark_point_masses:
                    mark_point_masses(out)
                self._add_gaussian(device, out)
            if len(self.counts):
                x = xp.astype(xp.take(rows, counts, axis=1).T, xp.float64)
                out[self._x, :] = xp.where(x == x, x, 0.0)
                out[self._counted, :] = xp.astype(x == x, xp.float64)
            if len(self.categorical):
                held = xp.take(rows, owners, axis=1).T
                out[self._level, :] = xp.astype(held == codes, xp.float64)
            return out

        return features

    def _point_mass_marker(self, device: Device) -> Callable[[Array], None]:
        """It sets each point mass's indicator, and puts a stand-in for its standardized values."""
        xp, columns = device.xp, np.array([j for j, _ in self.point_masses], int)
        terms = [
            (m.value, _width(m), m.mean if self.full else math.nan) for _, m in self.point_masses
        ]
        values, widths, stand_ins = (
            device.asarray(each.copy()) for each in np.reshape(terms, (-1, 3)).T[..., None]
        )
        # A column may have several. Each layer names one of them, if it has so many.
        by_column = [np.flatnonzero(columns == j) for j in range(len(self.continuous))]
        layers = [
            (device.asarray(np.maximum(which, 0)), device.asarray(which[:, None] >= 0))
            for which in map(np.array, zip_longest(*by_column, fillvalue=-1))
        ]
        owners = device.asarray(columns)

        def mark(out: Array) -> None:
            inside = xp.abs(xp.take(out[self._z, :], owners, axis=0) - values) <= widths
            out[self._mass, :] = xp.astype(inside, xp.float64)
            for which, has in layers:
                here = xp.take(inside, which, axis=0) & has
                out[self._z, :] = xp.where(here, xp.take(stand_ins, which, axis=0), out[self._z, :])

        return mark

    def _add_gaussian(self, device: Device, out: Array) -> None:
        """Fill in the features that follow from the standardized values."""
        xp = device.xp
        z = out[self._z, :]
        if self._masked:
            seen = z == z
            out[self._seen, :] = xp.astype(seen, xp.float64)
            out[self._z, :] = z = xp.where(seen, z, 0.0)
        if not self.full:
            out[self._zz, :] = z * z
            return
        at, c = self._zz.start, z.shape[0]
        for j in range(c):
            out[at : at + c - j, :] = z[j:, :] * z[j, :]
            at += c - j

    def locations(self, rows: Rows) -> HostArray:
        """Of rows on the host: points among which starts can be seeded, with missing values at
        their column's mean."""

        def of(block: Part) -> HostArray:
            features = self.features(block.rows)
            z, x = features[self._z], np.sqrt(features[self._x])
            for i, (j, mass) in enumerate(self.point_masses):
                z[j, features[self._mass.start + i] > 0] = mass.mean
            x[features[self._counted] == 0] = np.nan
            return np.concatenate([z, x, features[self._level]])

        points = np.hstack(list(rows.map(of, self.width)))
        for values in points[len(self.continuous) :][: len(self.counts)]:
            if (counted := values == values).any():
                values -= values[counted].mean()
                values /= values[counted].std() or 1.0
            values[~counted] = 0.0
        return np.ascontiguousarray(points.T)

    def weights(self, parameters: Parameters) -> HostArray:
        """Weights on the features that give log(proportion times density), (starts, k, width)."""
        proportions, means, variances, rates, shares = parameters
        weights = np.zeros((*proportions.shape, self.width))
        weights[..., 0] = np.log(proportions)
        weights[..., self._level] = np.log(shares)
        weights[..., self._x], weights[..., self._counted] = np.log(rates), -rates
        if self.full:
            precisions, (a, b) = np.linalg.inv(variances), self._pairs
            weights[..., self._z] = pulled = (precisions @ means[..., None])[..., 0]
            weights[..., self._zz] = precisions[..., a, b] * np.where(a == b, -0.5, -1.0)
            level = np.linalg.slogdet(variances)[1] + (pulled * means + _LOG_TAU).sum(axis=-1)
            weights[..., 0] -= level / 2
            for i, (j, mass) in enumerate(self.point_masses):
                weights[..., self._mass.start + i] = -mass.variance * precisions[..., j, j] / 2
            return weights
        weights[..., self._z], weights[..., self._zz] = means / variances, -0.5 / variances
        level = -(np.log(variances) + means**2 / variances + _LOG_TAU) / 2
        if self._masked:
            weights[..., self._seen] = level
        else:
            weights[..., 0] += level.sum(axis=-1)
        for side, masses, columns, bound, *_ in self._censored:
            edge = side * (means[..., columns] - bound) / np.sqrt(variances[..., columns])
            weights[..., self._mass.start + masses] = log_ndtr(edge)
        return weights

    def change_of_units(self, totals: HostArray) -> float:
        """What to add to the log-likelihood of rows with these summed features, for their units."""
        measured = totals[self._seen] if self._masked else totals[0]
        return -float(np.sum(measured * np.log(self.scale)))

    def entropy_of_point_masses(self, totals: HostArray) -> float:
        """Of the values behind point masses, where full covariance fills those in. With it, the
        log-likelihood is a lower bound on the censored one, which diagonal covariance gives."""
        if not self.full:
            return 0.0
        masses = zip(totals[self._mass], self.point_masses, strict=True)
        return sum(
            rows * (entropy(mass, rows / totals[0]) + math.log(self.scale[j]))
            for rows, (j, mass) in masses
        )

    def floors(self, means: HostArray) -> HostArray:
        """The least variances of clusters that have these means."""
        floors = np.tile(self._floor, (*means.shape[:-1], 1))
        for j, values, variances in self._uneven:
            floors[..., j] = np.interp(means[..., j], values, variances)
        return floors

    def maximize(self, sums: HostArray, before: Parameters | None) -> Parameters:
        """The M-step, from each cluster's summed features."""
        after = self._estimates(sums, self._moments(sums, before))
        if self.full or not self._censored:
            return after
        # A cluster of non-detects creeps away from the limit, which needs no pass over the rows.
        nearly_all = sums[..., self._mass] > _NEARLY_ALL * sums[..., :1]
        if len(creeps := np.flatnonzero(nearly_all.any(axis=(1, 2)))):
            own, sums = after.of_starts(creeps), sums[creeps]
            for _ in range(min(_MOST_REFILLS, round(sums[0, :, 0].sum()) // _ROWS_PER_REFILL)):
                own = self._estimates(sums, self._moments(sums, own))
            after.means[creeps], after.variances[creeps] = own.means, own.variances
        return after

    def select(
        self, sums: HostArray, before: Parameters, penalties: HostArray
    ) -> tuple[Parameters, HostArray]:
        """The penalized M-step (Marbac, Sedki and Patin 2020), and each column's evidence: what it
        gains by differing among clusters, less its penalty. Without any, it is alike in all."""
        moments = self._moments(sums, before)
        own = self._estimates(sums, moments)
        pooled = [each.sum(axis=1, keepdims=True) for each in (sums, *moments)]
        alike = self._estimates(pooled[0], pooled[1:])
        gain = self._expected(sums, moments, own) - self._expected(sums, moments, alike)
        evidence = gain - penalties
        owners = self.continuous, self.continuous, self.counts, self.level_owner
        chosen = (
            np.where(evidence[:, None, owner] > 0, a, b)
            for owner, a, b in zip(owners, own[1:], alike[1:], strict=True)
        )
        return Parameters(own.proportions, *chosen), evidence

    def _moments(self, sums: HostArray, before: Parameters | None) -> list[HostArray]:
        """The weight, sum and sum of products of continuous columns, point masses filled in."""
        first, second = sums[..., self._z].copy(), sums[..., self._zz].copy()
        weight = (sums[..., self._seen] if self._masked else sums[..., :1]) + np.zeros_like(first)
        for i, (j, mass) in enumerate(self.point_masses if self.full else ()):
            rows = sums[..., self._mass.start + i]
            second[..., np.searchsorted(self._pairs[0], j)] += rows * mass.variance
        for side, masses, columns, bound, mean, variance in () if self.full else self._censored:
            rows = sums[..., self._mass.start + masses]
            if before is not None:
                center, sd = before.means[..., columns], np.sqrt(before.variances[..., columns])
                shift, share = tail(side * (center - bound) / sd)
                mean, variance = center - side * sd * shift, sd**2 * share
            weight[..., columns] += rows
            first[..., columns] += rows * mean
            second[..., columns] += rows * (mean**2 + variance)
        return [np.maximum(weight, _TINY), first, second]

    def _estimates(self, sums: HostArray, moments: Sequence[HostArray]) -> Parameters:
        weight, first, second = moments
        means = first / weight
        if self.full:
            products, (a, b) = np.empty((*means.shape, means.shape[-1])), self._pairs
            products[..., a, b] = products[..., b, a] = second
            covariances = products / weight[..., None] - means[..., None] * means[..., None, :]
            if self.uncorrelated:
                covariances *= np.eye(means.shape[-1])
            variances = _floored(covariances, self.floors(means))
        else:
            variances = np.maximum(second / weight - means**2, self.floors(means))
        sizes, levels = np.maximum(sums[..., 0], _TINY), sums[..., self._level]
        levels = np.maximum(levels, _LEAST * self.by_column(levels)[..., self.level_owner] + _TINY)
        rates = sums[..., self._x] / np.maximum(sums[..., self._counted], _TINY)
        return Parameters(
            sizes / sizes.sum(axis=1, keepdims=True),
            means,
            variances,
            np.maximum(rates, _LEAST),
            levels / self.by_column(levels)[..., self.level_owner],
        )

    def _expected(self, sums: HostArray, moments: Sequence[HostArray], at: Parameters) -> HostArray:
        """Each column's expected log-likelihood, constants aside, (starts, columns)."""
        weight, first, second = moments
        squares = second - 2 * at.means * first + weight * at.means**2
        terms = self.by_column(sums[..., self._level] * np.log(at.shares))
        terms[..., self.continuous] = -(weight * np.log(at.variances) + squares / at.variances) / 2
        terms[..., self.counts] = (
            sums[..., self._x] * np.log(at.rates) - sums[..., self._counted] * at.rates
        )
        return terms.sum(axis=1)

    def by_column(self, by_level: HostArray) -> HostArray:
        totals = np.zeros((*by_level.shape[:-1], len(self.columns)))
        if len(self.categorical):
            firsts = np.flatnonzero(self.level_code == 0)
            totals[..., self.categorical] = np.add.reduceat(by_level, firsts, axis=-1)
        return totals


def _floored(covariances: HostArray, floors: HostArray) -> HostArray:
    """The likeliest covariances that are above the floors in every direction."""
    with suppress(np.linalg.LinAlgError):
        # A quick proof that they are.
        np.linalg.cholesky(covariances - floors[..., None] * np.eye(floors.shape[-1]))
        return covariances
    unit = np.sqrt(floors[..., None] * floors[..., None, :])
    values, vectors = np.linalg.eigh(covariances / unit)
    lift = (vectors * np.maximum(1 - values, 0)[..., None, :]) @ vectors.swapaxes(-1, -2)
    return covariances + (lift + lift.swapaxes(-1, -2)) / 2 * unit


def _width(mass: PointMass) -> float:
    """An outlier can shrink the standard unit so far that other values come that near."""
    return min(_MASS_WIDTH, abs(mass.bound - mass.value) / 2)


def _in_standard_units(mass: PointMass, column: Column) -> PointMass:
    value, bound, mean = (
        (each - column.center) / column.scale for each in (mass.value, mass.bound, mass.mean)
    )
    return PointMass(value, mass.side, bound, mean, mass.variance / column.scale**2)
