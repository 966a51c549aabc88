"""The main job, and each method, on a GPU against the CPU.

A real GPU gets enough rows to reach the samples and shares that small tests never do.
"""

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, host


@pytest.fixture
def rows(request, cupy):
    """Gives about `n` rows of four profiles, or as many as the emulator has time for."""
    real = request.config.getoption("--cupy") == "real"

    def simulated(n, **options):
        return xc.datasets.simulate_exposures(n if real else 80, 8, 4, rng=0, **options)

    return simulated


def test_a_study(rows, request):
    cohort = rows(20_000, cohort=True, separation=2.0).drop(columns="profile")
    options = {"covariates": "age,sex", "columns": list(cohort.columns[1:9]), "log": True}
    if request.config.getoption("--cupy") == "standin":
        options |= {"k": range(1, 4), "bootstraps": 0, "nstart": 2}
    there, here = (xc.analyze(cohort, device=device, **options) for device in ("cuda", "cpu"))
    assert there.sweep.device.startswith("cuda")
    assert there.labels.equals(here.labels)
    assert_close(there.silhouette.mean, here.silhouette.mean)


def sweep(X, _):
    return xc.choose_k(X, ks=range(2, 5), nstart=3, rng=1).table.to_numpy(float)


def jaccard(X, _):
    return xc.stability(X, 4, nstart=2, bootstraps=3, references=0, rng=1).jaccard


def heights(tree):
    return np.sort(host(tree.linkage)[:, 2])


JOBS = {
    "scale": (1_000_000, lambda X, _: xc.scale(X) + 10),
    "pca": (1_000_000, lambda X, _: xc.pca(X).sdev),
    "kmeans": (1_000_000, lambda X, _: xc.kmeans(X, 4, rng=1).withinss),
    "wss": (1_000_000, xc.wss),
    "silhouette": (50_000, lambda X, labels: xc.silhouette(X, labels).widths + 2),
    "choose_k": (50_000, sweep),
    "stability": (50_000, jaccard),
    "pam": (5_000, lambda X, _: xc.pam(X, 4, nstart=1, rng=1).medoids),
    "fuzzy": (50_000, lambda X, _: xc.fuzzy(X, 4, m=1.3, nstart=2, rng=1).objective),
    "mixture": (50_000, lambda X, _: xc.mixture(X, 4, nstart=2, rng=1).bic),
    "auto mixture": (5_000, lambda X, _: xc.mixture(X, 2, covariance="auto", nstart=2, rng=1).bic),
    "dbscan": (30_000, lambda X, _: xc.dbscan(X, 1.5).sizes),
    "ward": (20_000, lambda X, _: heights(xc.agnes(X, "ward"))),
    "single": (20_000, lambda X, _: heights(xc.agnes(X, "single"))),
    "ward, pruned": (60_000, lambda X, _: heights(xc.agnes(X, "ward"))),
    "average": (3_000, lambda X, _: heights(xc.agnes(X))),
    "diana": (3_000, lambda X, _: heights(xc.diana(X))),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_method(cupy, rows, name):
    n, job = JOBS[name]
    X, labels = rows(n, separation=1.5)
    assert_close(job(cupy.asarray(X), cupy.asarray(labels)), job(X, labels), 1e-7)
