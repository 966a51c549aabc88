"""Standardized differences and tests between clusters."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use
from numpy.typing import NDArray

from .._distance.moments import Moments
from .._prepare.checks import Floats

NUMERIC_TESTS = ("welch", "anova", "kruskal")
CATEGORY_TESTS = ("chi2", "fisher")
KRUSKAL = "Kruskal-Wallis"
NOT_TESTABLE = ("too few values", math.nan)

_RESAMPLES, _BATCH = 9999, 303
_TIED = 1 - 1e-14  # equally probable tables may round apart


def numeric_smd(means: Sequence[float], sds: Sequence[float]) -> float:
    def pair(a: int, b: int) -> float:
        pooled = math.hypot(sds[a], sds[b]) / math.sqrt(2)
        difference = abs(means[a] - means[b])
        return difference / pooled if pooled else (math.nan if difference else 0.0)

    return _mean_over_pairs(pair, len(means))


def category_smd(shares: Sequence[Floats]) -> float:
    """Yang and Dalton's: the Mahalanobis distance between two groups' shares."""

    def pair(a: int, b: int) -> float:
        p, q = shares[a], shares[b]
        if not (p * q).sum() > 0:
            return math.nan  # an empty group, or no level in common
        covariance = (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
        squared = float((p - q) @ np.linalg.pinv(covariance, rtol=1e-12) @ (p - q))
        return math.sqrt(max(squared, 0.0))

    return _mean_over_pairs(pair, len(shares))


def _mean_over_pairs(pair: Callable[[int, int], float], groups: int) -> float:
    values = [pair(a, b) for a, b in combinations(range(groups), 2)]
    return sum(values) / len(values) if values else math.nan


def compare_numbers(
    moments: Sequence[Moments], samples: Sequence[Floats], test: str | None
) -> tuple[str, float]:
    """Return the name of the test and its p-value. Only ranks need the `samples`."""
    moments = [each for each in moments if each.n]
    spread = [each.spread > 0 for each in moments]
    if len(moments) < 2 or not (any(spread) or len({each.mean for each in moments}) > 1):
        return NOT_TESTABLE
    if test == "kruskal":
        samples = [sample for sample in samples if len(sample)]
        if len(samples) < 2 or np.ptp(np.concatenate(samples)) == 0:
            return NOT_TESTABLE
        return KRUSKAL, float(scipy.stats.kruskal(*samples).pvalue)
    sizes, means, spreads = np.array([(each.n, each.mean, each.spread) for each in moments]).T
    if test == "anova":
        return ("ANOVA", _anova(sizes, means, spreads)) if any(spread) else NOT_TESTABLE
    if not all(spread):
        return NOT_TESTABLE
    return "Welch t-test" if len(moments) == 2 else "Welch ANOVA", _welch(sizes, means, spreads)


def _anova(sizes: Floats, means: Floats, spreads: Floats) -> float:
    k, n = len(sizes), sizes.sum()
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2 / (k - 1)
    within = sizes @ spreads**2 / (n - k)
    return float(scipy.stats.f.sf(between / within, k - 1, n - k))


def _welch(sizes: Floats, means: Floats, spreads: Floats) -> float:
    k = len(sizes)
    precision = (sizes - 1) / spreads**2
    between = precision @ (means - np.average(means, weights=precision)) ** 2 / (k - 1)
    imbalance = ((1 - precision / precision.sum()) ** 2 / (sizes - 1)).sum() / (k**2 - 1)
    return float(
        scipy.stats.f.sf(between / (1 + 2 * (k - 2) * imbalance), k - 1, 1 / (3 * imbalance))
    )


def compare_counts(counts: NDArray[np.intp], test: str | None) -> tuple[str, float]:
    """Return the test's name and p-value: by default Fisher's if a cell expects under 5."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return NOT_TESTABLE
    chi2 = scipy.stats.chi2_contingency(counts, correction=False)
    if test == "chi2" or (test is None and chi2.expected_freq.min() >= 5):
        return "Chi-squared", float(chi2.pvalue)
    if counts.shape == (2, 2):
        return "Fisher exact", float(scipy.stats.fisher_exact(counts).pvalue)
    return "Fisher, Monte Carlo", _fisher_by_simulation(counts)


def _fisher_by_simulation(counts: NDArray[np.intp]) -> float:
    """The share of tables with these margins that are no more probable.

    SciPy's `fisher_exact` fails on tables of many rows. The seed is fixed, so that a table prints
    the same every time.
    """
    tables = scipy.stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0)
    observed = scipy.special.gammaln(counts + 1).sum()
    as_rare = sum(
        np.count_nonzero(scipy.special.gammaln(batch + 1).sum(axis=(1, 2)) >= observed * _TIED)
        for batch in (tables.rvs(_BATCH) for _ in range(_RESAMPLES // _BATCH))
    )
    return (1 + int(as_rare)) / (1 + _RESAMPLES)
