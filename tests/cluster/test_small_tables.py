"""One worker for each start, against the passes over all rows that large tables take."""

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import BACKENDS, assert_close, assert_same, by_first_appearance, host
from tests.memory import traced
from xpcluster import _kernels
from xpcluster._cluster.common import lasting_seed
from xpcluster._cluster.kmeans.many_tables import SmallTable, label_tables


@pytest.fixture
def workers(backend):
    """This backend, or the host's if it has no workers."""
    return BACKENDS["numpy"] if backend.name == "strict" else backend


def table(n, p, dtype=float, seed=0):
    return xc.datasets.simulate_exposures(n, p, 3, dtype=dtype, rng=seed)[0]


@pytest.mark.parametrize("algorithm", ["hartigan", "lloyd"])
@pytest.mark.parametrize(
    ("n", "p", "dtype", "weighted"),
    [(300, 5, "f8", False), (1100, 16, "f4", True), (90, 37, "f8", True), (40, 1, "f4", False)],
)
def test_each_start_ends_as_it_would_by_passes(workers, request, n, p, dtype, weighted, algorithm):
    X, weights = workers(table(n, p, dtype)), np.arange(n) % 4 / 3 if weighted else None
    options = {"nstart": 4, "algorithm": algorithm, "weights": weights, "rng": n}
    found = xc.kmeans(X, 5, **options)
    request.getfixturevalue("by_passes")
    expected = xc.kmeans(X, 5, **options)
    assert_same(found.labels, expected.labels)
    assert_close(found.start_withinss, expected.start_withinss, 1e-12)
    assert_close(found.centers, expected.centers, 1e-6, 1e-7)


def test_a_start_that_needs_the_host_is_given_up(workers):
    rows = table(200, 3)
    centers = np.stack([rows[:3]] * 3)
    centers[1, 2] = 1e3  # its cluster is empty
    spans = np.tile([0, 200], (3, 1))
    tables = _kernels.Tables(workers(rows), None, workers(np.zeros(3)), spans)
    found = _kernels.for_small_tables(workers.device).converge(
        tables, workers(centers), np.full(3, 3), np.array([99, 99, 1]), 0.0, True
    )
    assert_same(host(found.steps_left) < 0, [False, True, True])
    labels = host(found.labels)[0]
    squares = [((rows[labels == c] - rows[labels == c].mean(axis=0)) ** 2).sum() for c in range(3)]
    assert_close(host(found.withinss)[0], squares)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_tables_get_the_clusters_of_each_alone(workers, weighted):
    tables = [
        SmallTable(table(n, 4, seed=n), 1.0 + np.arange(n) % 3 if weighted else None, ks, seed)
        for n, ks in ((150, [1, 2, 5]), (37, [4]), (260, [3, 4]))
        for seed in [lasting_seed(n)]
    ]
    found = label_tables(tables, workers.device, nstart=3, recombine=False)
    for (rows, weights, ks, _), own in zip(tables, found, strict=True):
        for k, labels in zip(ks, own, strict=True):
            alone = xc.kmeans(rows, k, nstart=3, recombine=False, weights=weights, rng=len(rows))
            assert_same(by_first_appearance(labels), by_first_appearance(alone.labels))


@pytest.mark.parametrize("max_iter", [10_000, 2])
@pytest.mark.filterwarnings("ignore::xpcluster.ConvergenceWarning")
def test_resamples_and_references_are_those_of_separate_fits(request, max_iter):
    def results():
        X, options = table(400, 4), {"nstart": 3, "max_iter": max_iter, "rng": 0}
        sweep = xc.choose_k(X, ks=range(2, 5), criteria=["silhouette", "gap"], **options)
        found = xc.stability(X, sweep, bootstraps=12, references=5, sample=300, **options)
        return sweep.table, found.table, found.reference_silhouette

    together = results()
    request.getfixturevalue("by_passes")
    for found, expected in zip(together, results(), strict=True):
        assert_close(np.asarray(found, float), np.asarray(expected, float))


def test_tables_that_wait_keep_within_the_budget():
    X = table(1000, 100)
    xc.stability(X, 2, bootstraps=1, references=0, nstart=2, rng=0)  # compiles
    with traced() as used, xc.config(memory="20 MB"):
        xc.stability(X, 2, bootstraps=60, references=0, nstart=2, rng=0)
    assert used.peak < 20e6
