"""Design-based shares and tests, by Taylor linearization of totals in each PSU.

Rows in no cluster, with no value or with no weight add 0 to their PSU, which stays in the design.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy  # loads scipy.stats, which is slow, on first use
from numpy.typing import NDArray

from .._inputs.levels import levels_of
from .._prepare.checks import Floats
from .comparisons import NOT_TESTABLE
from .design import Design, PSUTotals

WALD, RAO_SCOTT = "Wald F", "Rao-Scott F"
TOO_FEW_PSUS = ("too few PSUs", math.nan)
# A standard error under this, in SDs of the variable or as a share, is only rounding.
_NO_ERROR = 1e-12


def shares_and_deviations(design: Design, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's share of all the weight, (PSUs, m), and the shares' `Design.deviations`."""
    weights = weights / weights.sum()
    shares = weights.sum(axis=0)
    return shares, design.deviations(weights - weights.sum(axis=1, keepdims=True) * shares)


class WaldTest:
    """That clusters have equal means: R's `regTermTest` of an `svyglm` on the cluster."""

    def __init__(self, design: Design) -> None:
        self._design, self._weights, self._sums = design, PSUTotals(design), PSUTotals(design)
        self._anchor: float | None = None  # so that a large offset costs the sums no digits

    def add(self, label: Any, values: Floats, weights: Floats, psus: NDArray[np.intp]) -> None:
        if not (present := ~np.isnan(values)).any():
            return
        values, weights, psus = values[present], weights[present], psus[present]
        self._anchor = float(np.median(values)) if self._anchor is None else self._anchor
        self._weights.add(label, psus, weights)
        self._sums.add(label, psus, weights * (values - self._anchor))

    def result(self, labels: Sequence[Any], sd: float) -> tuple[str, float]:
        """Among these clusters, which have values. `sd` is that of all their values."""
        if len(labels) < 2 or not sd > 0:
            return NOT_TESTABLE
        weights, sums = self._weights.matrix(labels), self._sums.matrix(labels) / sd
        means = sums.sum(axis=0) / weights.sum(axis=0)
        deviations = self._design.deviations((sums - means * weights) / weights.sum(axis=0))
        tested = len(labels) - 1
        residual = self._design.degrees_of_freedom(weights) - tested
        if residual < 1:
            return TOO_FEW_PSUS
        # Each cluster's difference from the first, along axes whose errors are uncorrelated.
        _, errors, axes = np.linalg.svd(deviations[:, 1:] - deviations[:, :1], full_matrices=False)
        if errors.min() < _NO_ERROR:
            return NOT_TESTABLE
        statistic = np.sum((axes @ (means[1:] - means[0]) / errors) ** 2) / tested
        return WALD, float(scipy.stats.f.sf(statistic, tested, residual))


class RaoScottTest:
    """Pearson's chi-squared with the second-order correction, as an F: R's `svychisq`."""

    def __init__(self, design: Design) -> None:
        self._design, self._weights = design, PSUTotals(design)

    def add(self, label: Any, column: pd.Series, weights: Floats, psus: NDArray[np.intp]) -> None:
        codes, levels = levels_of(column)
        for code, level in enumerate(levels):
            self._weights.add((label, level), psus[codes == code], weights[codes == code])

    def result(self, labels: Sequence[Any], levels: Sequence[Any]) -> tuple[str, float]:
        """Among these clusters and levels, each of which occurs."""
        if min(len(labels), len(levels)) < 2:
            return NOT_TESTABLE
        weights = self._weights.matrix([(label, level) for label in labels for level in levels])
        if (freedom := self._design.degrees_of_freedom(weights)) < 1:
            return TOO_FEW_PSUS
        shares, deviations = shares_and_deviations(self._design, weights)
        table = shares.reshape(len(labels), len(levels))
        expected = np.outer(table.sum(axis=1), table.sum(axis=0))
        pearson = np.sum((table - expected) ** 2 / expected)

        # Contrasts of the log shares that are 0 under independence. An empty cell has no log.
        filled = shares > 0
        contrasts = np.kron(*(np.diff(np.eye(size)) for size in table.shape))[filled]
        if np.linalg.matrix_rank(contrasts) < contrasts.shape[1]:
            return NOT_TESTABLE
        gradient = contrasts / shares[filled, None]
        errors = deviations[:, filled] @ gradient
        # Their covariance under the design, over that under simple random sampling. The number of
        # rows would multiply both this and `pearson`.
        effects = np.linalg.solve(contrasts.T @ gradient, errors.T @ errors)
        if not (total := np.trace(effects)) > _NO_ERROR**2:
            return NOT_TESTABLE
        tested = total**2 / np.sum(effects * effects.T)
        return RAO_SCOTT, float(scipy.stats.f.sf(pearson / total, tested, tested * freedom))
