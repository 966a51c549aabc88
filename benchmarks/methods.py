"""Mixtures, DBSCAN and PAM, each beside a peer that is asked for the same result."""

from collections.abc import Iterator
from typing import Any

import xpcluster as xc

from . import quality
from .harness import OURS, Case, Contender, Job, Simulated


def cases() -> Iterator[Case]:
    peers = [Contender(OURS, _our_mixture), Contender("scikit-learn", _sklearn_mixture)]
    # Then each with its own defaults: our 20 starts to 1e-6, against one start to 1e-3.
    for name, settings in [("mixture, 5 starts", (5, 1e-4)), ("mixture, defaults", None)]:
        for covariance in ("diagonal", "full"):
            options = {"k": 6, "covariance": covariance, "settings": settings}
            yield Case(name, Simulated(200_000), peers, quality.as_given, options)
    peers = [Contender(OURS, _our_dbscan), Contender("scikit-learn", _sklearn_dbscan)]
    for p, eps in [(16, 2.3), (2, 0.03)]:
        yield Case("dbscan", Simulated(100_000, p), peers, quality.as_given, {"eps": eps})
    peers = [Contender(OURS, _our_pam), Contender("kmedoids", _fasterpam, "kmedoids")]
    for k in (8, 30):
        yield Case("pam", Simulated(10_000), peers, quality.mean_distance, {"k": k})


def _our_mixture(X: Any, k: int, covariance: str, settings: tuple[int, float] | None) -> Job:
    options = dict(zip(("nstart", "tol"), settings or (), strict=False))
    return lambda: xc.mixture(X, k, covariance=covariance, rng=1, **options).log_likelihood / len(X)


def _sklearn_mixture(X: Any, k: int, covariance: str, settings: tuple[int, float] | None) -> Job:
    from sklearn.mixture import GaussianMixture

    options = dict(zip(("n_init", "tol"), settings or (), strict=False))
    model = GaussianMixture(k, covariance_type=covariance[:4], random_state=1, **options)
    return lambda: model.fit(X).lower_bound_


def _our_dbscan(X: Any, eps: float) -> Job:
    return lambda: (xc.dbscan(X, eps, min_samples=2 * X.shape[1]).labels < 0).sum()


def _sklearn_dbscan(X: Any, eps: float) -> Job:
    from sklearn.cluster import DBSCAN

    return lambda: (DBSCAN(eps, min_samples=2 * X.shape[1], n_jobs=-1).fit_predict(X) < 0).sum()


def _our_pam(X: Any, k: int) -> Job:
    return lambda: xc.pam(X, k, rng=1).medoids


def _fasterpam(X: Any, k: int) -> Job:
    import kmedoids
    from sklearn.metrics import pairwise_distances

    return lambda: kmedoids.fasterpam(pairwise_distances(X), k, random_state=1).medoids
