"""Mixtures, DBSCAN and PAM, each beside a peer that is asked for the same result."""

from collections.abc import Iterator
from typing import Any

import xpcluster as xc

from . import quality
from .harness import OURS, Case, Contender, Job, Simulated


def cases() -> Iterator[Case]:
    peers = [Contender(OURS, _our_mixture), Contender("scikit-learn", _sklearn_mixture)]
    for covariance in ("diagonal", "full"):
        options = {"k": 6, "covariance": covariance}
        yield Case("mixture", Simulated(200_000), peers, quality.as_given, options)
    peers = [Contender(OURS, _our_dbscan), Contender("scikit-learn", _sklearn_dbscan)]
    for p, eps in [(16, 1.8), (16, 2.6), (2, 0.03)]:
        yield Case("dbscan", Simulated(100_000, p), peers, quality.as_given, {"eps": eps})
    peers = [Contender(OURS, _our_pam), Contender("kmedoids", _fasterpam, "kmedoids")]
    for k in (8, 30):
        yield Case("pam", Simulated(10_000), peers, quality.mean_distance, {"k": k})


def _our_mixture(X: Any, k: int, covariance: str) -> Job:
    return lambda: xc.mixture(X, k, covariance=covariance, nstart=1, rng=1).log_likelihood / len(X)


def _sklearn_mixture(X: Any, k: int, covariance: str) -> Job:
    from sklearn.mixture import GaussianMixture

    options = {"covariance_type": covariance[:4], "tol": 1e-6, "max_iter": 5000}
    return lambda: GaussianMixture(k, random_state=1, **options).fit(X).lower_bound_


def _our_dbscan(X: Any, eps: float) -> Job:
    return lambda: (xc.dbscan(X, eps).labels < 0).sum()


def _sklearn_dbscan(X: Any, eps: float) -> Job:
    from sklearn.cluster import DBSCAN

    return lambda: (DBSCAN(eps, n_jobs=-1).fit_predict(X) < 0).sum()


def _our_pam(X: Any, k: int) -> Job:
    return lambda: xc.pam(X, k, nstart=1, rng=1).medoids


def _fasterpam(X: Any, k: int) -> Job:
    import kmedoids
    from sklearn.metrics import pairwise_distances

    return lambda: kmedoids.fasterpam(pairwise_distances(X), k, random_state=1).medoids
