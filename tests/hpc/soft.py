"""A table with all that a mixture must find in its columns, and what is compared of soft fits."""

import numpy as np

import xpcluster as xc

KINDS = {4: "count", 5: "categorical"}


def awkward(n, missing=True):
    """Non-detects, an imputed value, rounded logs, counts, categories and a flag. The rows are
    sorted by profile, and the last category occurs in one row, so no part is like the whole."""
    random = np.random.default_rng(0)
    measured, profile = xc.datasets.simulate_exposures(n, 4, 3, separation=2.5, rng=0)
    measured, profile = measured[np.argsort(profile, kind="stable")], np.sort(profile)
    measured[:, 0] = np.where(measured[:, 0] < -1, -1.4, measured[:, 0])
    measured[: n // 3 : 7, 1] = 0.123
    measured[:, 2] = np.log(np.exp(measured[:, 2] / 2).round(1).clip(0.1))
    category = np.where(random.random(n) < 0.7, profile, random.integers(3, size=n))
    rows = np.c_[measured, random.poisson(1 + 3 * profile), category, random.random(n) < 0.3]
    if missing:
        rows[random.random(rows.shape) < 0.05] = np.nan
        rows[n // 2] = np.nan
    rows[-1, 5] = 9
    return rows


def shared(fit):
    """The numbers of a result that are not for each row."""
    if isinstance(fit, xc.FuzzyResult):
        return [fit.centers, fit.sizes, fit.objective, fit.partition_coefficient, fit.n_iter]
    parameters = fit.centers, fit.covariances, fit.proportions, *fit.categories.values()
    return [*parameters, fit.sizes, fit.bic, fit.icl, fit.history, fit.n_offspring]


def shares(fit):
    return fit.memberships if isinstance(fit, xc.FuzzyResult) else fit.probabilities
