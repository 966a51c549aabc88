"""Reference data with no clusters: each column's own values, joined by a Gaussian copula.

A reference deals each column's values out again, in the order of a latent variable. So skew,
rounding, piles at detection limits and the places of missing values all stay as they are. The
latent variables are rotated at random, not drawn freely, so the correlations stay too.

One skewed source that adds to every column makes them high together more often than a Gaussian
copula would. So the first principal component may be log-normal, which still has a single mode.

Preparation leaves marks that look like groups, and references get them too: imputed cells stay
where they are, and columns that add up to a constant, as shares do, still nearly do.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import exprel, ndtri

from .._core import threads
from .._core.devices import HostArray

# Ties and missing values weaken correlations, so the latent ones are adjusted until those of the
# references match the data's. So many steps converge, and as many again are averaged.
_STEPS = 10
# The log-normal's sigma moves by so much for each unit of skewness that is lacking, up to a limit.
_SIGMA_STEP, _MOST_SIGMA = 0.6, 1.0
# An imputed value holds this share of a column, and so many times as much as either neighbour.
_IMPUTED_SHARE, _IMPUTED_RATIO, _FEWEST_LEVELS = 0.02, 2, 8
# A combination of columns with under this share of one column's variance is a constraint.
_CONSTRAINED = 0.01


@dataclass(frozen=True, eq=False)
class Copula:
    missing: HostArray  # (n, p)
    order: HostArray  # for each column, the rows from low to high, then those that are missing
    loadings: HostArray  # (components, p)
    sigma: float = 0.0  # of the first component's log-normal; 0 is Gaussian
    constraints: "_Constraints | None" = None

    @classmethod
    def of(cls, values: HostArray, nominal: HostArray, random: np.random.Generator) -> "Copula":
        """`nominal` marks the columns whose values are codes in no order."""
        with threads.serial_blas:
            values = _with_ordered_levels(_without_imputed(values, nominal), nominal)
            scores = _normal_scores(values)
            _, spread, axes = np.linalg.svd(scores, full_matrices=False)
            spread, axes = spread[: len(values) - 1], axes[: len(values) - 1]
            order = np.argsort(values.T, kind="stable").T
            copula = cls(np.isnan(values), order, spread[:, None] * axes)
            wanted, skewness = np.diag(spread**2), _skewness(scores @ axes[0])
            # Skew away from the data's long tail would only make the references easier to beat.
            skewed = skewness * _skewness(_standardized(values) @ axes[0]) > 0
            covariances, sigmas = [wanted], [0.0]
            for _ in range(2 * _STEPS):
                trial = replace(copula, loadings=_root(covariances[-1]) @ axes, sigma=sigmas[-1])
                got = np.take_along_axis(scores, trial.donors(random), axis=0) @ axes.T
                lacking = wanted - got.T @ got
                # With more columns than rows, some variance leaves the axes. It is not lacking.
                lacking -= np.eye(len(axes)) * np.trace(lacking) / len(axes)
                covariances.append(covariances[-1] + lacking)
                sigma = sigmas[-1] + skewed * _SIGMA_STEP * (skewness - _skewness(got[:, 0]))
                sigmas.append(float(np.clip(sigma, -_MOST_SIGMA, _MOST_SIGMA)))
            loadings = _root(np.mean(covariances[-_STEPS:], axis=0)) @ axes
            sigma, constraints = float(np.mean(sigmas[-_STEPS:])), _Constraints.of(values)
            return replace(copula, loadings=loadings, sigma=sigma, constraints=constraints)

    def donors(self, random: np.random.Generator) -> HostArray:
        """One reference: for each of its cells, the row of the data that gives the value."""
        draws = random.normal(size=(len(self.order), len(self.loadings)))
        draws[:, 0] *= exprel(self.sigma * draws[:, 0])  # (exp(sigma z) - 1) / sigma
        with threads.serial_blas:
            orthonormal, triangle = np.linalg.qr(draws - draws.mean(axis=0))
            latent = (orthonormal * np.sign(triangle.diagonal())) @ self.loadings
            donors = self._dealt(latent)
            if self.constraints is not None:
                for _ in range(_STEPS):
                    donors = self._dealt(self.constraints.imposed(donors))
        return donors

    def _dealt(self, latent: HostArray) -> HostArray:
        # With each column contiguous, which sorts several times as fast.
        ranked = np.argsort(np.where(self.missing, np.inf, latent).T.copy())
        donors = np.empty_like(ranked)
        np.put_along_axis(donors, ranked, self.order.T, axis=1)
        return donors.T


@dataclass(frozen=True, eq=False)
class _Constraints:
    values: HostArray  # standardized
    axes: HostArray  # along which they hardly vary
    spread: HostArray  # along each of those

    @classmethod
    def of(cls, values: HostArray) -> "_Constraints | None":
        # Few rows leave axes with no variance by chance.
        if len(values) < 2 * values.shape[1] or np.isnan(values).any():
            return None
        _, spread, axes = np.linalg.svd(values := _standardized(values), full_matrices=False)
        tight = spread**2 < _CONSTRAINED
        return cls(values, axes[tight], spread[tight]) if tight.any() else None

    def imposed(self, donors: HostArray) -> HostArray:
        """A reference's values, moved so as to vary no more along those axes than the data does."""
        values = np.take_along_axis(self.values, donors, axis=0)
        along = values @ self.axes.T
        kept = np.minimum(1, self.spread / np.maximum(np.linalg.norm(along, axis=0), 1e-12))
        return values - (along * (1 - kept)) @ self.axes


def _without_imputed(values: HostArray, nominal: HostArray) -> HostArray:
    """With NaN for each column's commonest value, if that is a spike inside its range."""
    values = values.astype(np.float64)
    for j in np.flatnonzero(~nominal).tolist():
        column = values[:, j]
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(levels) < _FEWEST_LEVELS:
            continue
        at = 1 + int(np.argmax(counts[1:-1]))
        beside = max(2, counts[at - 1], counts[at + 1])
        if counts[at] > max(_IMPUTED_RATIO * beside, _IMPUTED_SHARE * counts.sum()):
            column[column == levels[at]] = np.nan
    return values


def _normal_scores(values: HostArray) -> HostArray:
    """Centred columns of length 1. Ties share their mean score, and a missing value scores 0."""
    scores = np.zeros(values.shape)
    for column, out in zip(values.T, scores.T, strict=True):
        seen = ~np.isnan(column)
        _, level, counts = np.unique(column[seen], return_inverse=True, return_counts=True)
        if len(counts) > 1:
            density = np.exp(-(ndtri(np.r_[0, np.cumsum(counts)] / counts.sum()) ** 2) / 2)
            out[seen] = (-np.diff(density) / counts)[level]
            out /= np.linalg.norm(out)
    return scores


def _with_ordered_levels(values: HostArray, nominal: HostArray) -> HostArray:
    """Each nominal level as its mean along the table's first principal component."""
    if not nominal.any():
        return values
    parts = [_normal_scores(values[:, ~nominal])]
    for column in values.T[nominal]:
        seen = ~np.isnan(column)
        levels, counts = np.unique(column[seen], return_counts=True)
        # A rare level, such as a row's own name, would cost a column and tell nothing.
        common = counts >= 0.01 * counts.sum()
        member = column[:, None] == levels[common]
        parts.append(
            (member - seen[:, None] * counts[common] / counts.sum()) / counts[common] ** 0.5
        )
    component = np.linalg.svd(np.hstack(parts), full_matrices=False)[0][:, :1].sum(axis=1)
    values = values.astype(np.float64)
    for j in np.flatnonzero(nominal).tolist():
        seen = ~np.isnan(values[:, j])
        level = np.unique(values[seen, j], return_inverse=True)[1]
        values[seen, j] = (np.bincount(level, component[seen]) / np.bincount(level))[level]
    return values


def _standardized(values: HostArray) -> HostArray:
    """Centred columns of length 1, with 0 for a missing value."""
    seen = ~np.isnan(values)
    means = np.nansum(values, axis=0, dtype=np.float64) / np.maximum(seen.sum(axis=0), 1)
    centred = np.where(seen, values - means, 0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def _skewness(centred: HostArray) -> float:
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 or 1.0))


def _root(covariance: HostArray) -> HostArray:
    """The symmetric square root of the nearest matrix that has one."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
