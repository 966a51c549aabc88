"""Figures by which contenders' results are compared, in plain float64."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

_BLOCK = 1 << 16


def as_given(X: Any, output: Any) -> float:
    return float(output)


def wss(X: Any, centers: Any) -> float:
    return _total_to_nearest(X, centers, "sqeuclidean")


def total_wss(X: Any, centers_by_k: list[Any]) -> float:
    return sum(wss(X, centers) for centers in centers_by_k)


def total_height(X: Any, heights: Any) -> float:
    return float(np.sum(heights))


def mean_distance(X: Any, medoids: Any) -> float:
    return _total_to_nearest(X, X[np.asarray(medoids, np.int64)], "euclidean") / len(X)


def _total_to_nearest(X: Any, points: Any, metric: str) -> float:
    blocks = (X[first : first + _BLOCK] for first in range(0, len(X), _BLOCK))
    return sum(cdist(block, points, metric).min(axis=1).sum() for block in blocks)
