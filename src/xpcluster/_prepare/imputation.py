"""Imputing from the other columns: conditional means under a normal distribution fitted by EM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core import memory
from .._core.devices import HOST
from .._core.options import spell
from .._core.threads import serial_blas
from .._distance.moments import Moments
from .checks import Floats, Mask

_TOLERANCE = 1e-6  # for a step of EM, in standard units
_MOST_ITERATIONS = 5_000
_BATCH_CELLS = 1 << 20
_BYTES_PER_PAIR = 80  # EM's matrices, and the correlations as Python's floats


@dataclass(frozen=True)
class Normal:
    """One column's part of the joint distribution."""

    mean: float
    sd: float
    correlations: tuple[float, ...]  # with each numeric column before it


def fit_normal(values: Floats, weights: Floats | None, names: Sequence[str]) -> list[Normal]:
    """Every column must vary, and every weight be positive.

    The ridge prior is worth one row for each column, in which the columns are uncorrelated. It
    keeps the covariance invertible however few the rows, and fades as they grow many.
    """
    (n, p), missing = values.shape, np.isnan(values)
    remedy = f"Choose fewer {spell('columns')}, or use {spell('missing', 'median')}."
    memory.require(_BYTES_PER_PAIR * p * p + 32 * n * p, HOST, "Imputing by regression", remedy)
    weights = np.ones(n) if weights is None else weights / weights.mean()
    seen = [Moments.of(column, weights) for column in values.T]
    center, unit = np.array([(each.mean, each.spread) for each in seen]).T
    if (flat := ~(unit > 0)).any():
        raise ValueError(
            f"Column {names[flat.argmax()]!r} has one value after the rule for negative readings "
            f"or the log, so it cannot be imputed. Leave it out with {spell('exclude')}."
        )
    with serial_blas:
        fit = _em((values - center) / unit, missing, weights)
    if fit is None:
        absent = missing.sum(axis=0)
        raise ValueError(
            f"Imputing by regression did not converge: {names[absent.argmax()]!r} is missing in "
            f"{absent.max():,} of {n:,} rows. Leave it out with {spell('exclude')}."
        )
    mean, covariance = fit
    sd = np.sqrt(covariance.diagonal())
    means, sds, correlation = center + unit * mean, unit * sd, covariance / np.outer(sd, sd)
    return [
        Normal(float(means[j]), float(sds[j]), tuple(correlation[j, :j].tolist())) for j in range(p)
    ]


def _em(scores: Floats, missing: Mask, weights: Floats) -> tuple[Floats, Floats] | None:
    """The mean and covariance, if they converge. The weights average 1."""
    n, p = scores.shape
    mean, covariance = np.zeros(p), np.eye(p)
    for _ in range(_MOST_ITERATIONS):
        expected, unexplained = _expectation(scores - mean, missing, covariance, weights)
        shift = weights @ expected / n
        expected = (expected - shift) * np.sqrt(weights)[:, None]
        updated = (expected.T @ expected + unexplained + p * np.eye(p)) / (n + p)
        step = max(np.abs(shift).max(), np.abs(updated - covariance).max())
        mean, covariance = mean + shift, updated
        if step < _TOLERANCE:
            return mean, covariance
    return None


def correlation_matrix(normals: Sequence[Normal]) -> Floats:
    matrix = np.eye(len(normals))
    for j, normal in enumerate(normals):
        matrix[j, :j] = matrix[:j, j] = normal.correlations
    return matrix


def impute(values: Floats, normals: Sequence[Normal]) -> None:
    """In place. A prediction that overflows is infinite."""
    missing = np.isnan(values)
    if not (rows := missing.any(axis=1)).any():
        return
    mean, sd = np.array([(each.mean, each.sd) for each in normals]).T
    with serial_blas, np.errstate(over="ignore", invalid="ignore"):
        scores = (values[rows] - mean) / sd
        expected, _ = _expectation(scores, missing[rows], correlation_matrix(normals))
        predicted = (mean + sd * expected)[missing[rows]]
    values[missing] = np.where(np.isnan(predicted), np.inf, predicted)


def _expectation(
    centered: Floats, missing: Mask, covariance: Floats, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The rows with conditional means and, given weights, the sum of conditional covariances.

    Through the precision matrix, a row's system is only as large as its missing values are many.
    """
    precision, p = np.linalg.inv(covariance), len(covariance)
    expected, unexplained = np.where(missing, 0.0, centered), np.zeros(p * p)
    gradient = expected @ precision
    for rows, columns in _batches(missing):
        pairs = columns[:, :, None] * p + columns[:, None, :]
        conditional, cells = np.linalg.inv(precision.ravel()[pairs]), (rows[:, None], columns)
        expected[cells] = -np.einsum("rij,rj->ri", conditional, gradient[cells])
        if weights is not None:
            np.add.at(unexplained, pairs.ravel(), (conditional * weights[rows, None, None]).ravel())
    return expected, unexplained.reshape(p, p)


def _batches(missing: Mask) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Rows that lack equally many values, and the columns that each lacks."""
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for first, last in memory.spans(len(alike), max(1, _BATCH_CELLS // count**2)):
            rows = alike[first:last]
            yield rows, np.nonzero(missing[rows])[1].reshape(-1, count)
