import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_moons

import xpcluster as xc
from tests import oracles
from tests.backends import assert_same, by_first_appearance, host


def assert_as_scikit_learn(fit, D):
    """But for border rows, which it gives to the first cluster, and we to the nearest core row."""
    peer = DBSCAN(fit.eps, min_samples=fit.min_samples, metric="precomputed").fit(D)
    labels, cores = host(fit.labels), peer.core_sample_indices_
    assert len(cores)
    assert_same(np.flatnonzero(host(fit.core)), cores)
    assert_same(labels == -1, peer.labels_ == -1)
    assert_same(by_first_appearance(labels[cores]), by_first_appearance(peer.labels_[cores]))
    border = (labels >= 0) & ~host(fit.core)
    assert_same(labels[border], labels[cores[D[border][:, cores].argmin(axis=1)]])
    assert_same(fit.sizes, np.bincount(labels[labels >= 0]))
    assert fit.n_noise == np.sum(labels == -1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("p", "eps", "min_samples"), [(2, 0.16, 4), (16, 2.6, 6), (3, 0.3, 1)])
@pytest.mark.parametrize("large", [False, True])
def test_equals_scikit_learn(backend, request, large, dtype, p, eps, min_samples):
    if large:
        request.getfixturevalue("pruning")
    X = xc.datasets.simulate_exposures(500, p, separation=1.2, dtype=dtype, rng=0)[0]
    fit = xc.dbscan(backend(X), eps, min_samples=min_samples)
    assert fit.sizes.shape[0] > 1
    assert_as_scikit_learn(fit, cdist(X, X))
    assert backend.holds(fit.labels, fit.sizes, fit.core)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("min_samples", [1, 3, 6])
def test_lattices_with_copies_and_ties_at_eps(metric, min_samples):
    for seed, eps in enumerate([1, 2, 2]):
        X = np.random.default_rng(seed).integers(-20, 20, (700 // eps, 2)) * 1.0
        fit = xc.dbscan(X, eps, min_samples=min_samples, metric=metric)
        assert_as_scikit_learn(fit, cdist(X, X, metric.replace("manhattan", "cityblock")))


def test_tight_knots_join_across_spaces_wider_than_their_nearest_rows():
    random = np.random.default_rng(0)
    X = np.repeat(random.uniform(0, 9, (60, 2)), 12, axis=0) + random.normal(0, 0.01, (720, 2))
    assert_as_scikit_learn(xc.dbscan(X, 1.0), cdist(X, X))


def test_finds_shapes_and_long_chains():
    X, moon = make_moons(600, noise=0.05, random_state=0)
    assert_same(by_first_appearance(xc.dbscan(X, 0.2).labels), by_first_appearance(moon))
    chain = np.random.default_rng(0).permutation(3000)
    assert_same(xc.dbscan(chain, 1, min_samples=3).sizes, [3000])


@pytest.mark.parametrize(("metric", "eps"), [("correlation", 0.1), ("braycurtis", 0.11)])
def test_other_metrics_and_stored_distances(backend, metric, eps):
    X = np.exp(xc.datasets.simulate_exposures(60, 6, 3, separation=2, rng=1)[0] / 2)
    D = oracles.distances(X, X, metric)
    assert_as_scikit_learn(xc.dbscan(backend(X), eps, metric=metric), D)
    assert_as_scikit_learn(xc.dbscan(xc.Dissimilarity.from_square(backend(D)), eps), D)


def test_eps_is_compared_with_the_distance_that_dist_reports():
    X = np.array([[0, 0], [1, 1]], float)
    for eps, noise in ((np.sqrt(2), 0), (np.nextafter(np.sqrt(2), 0), 2), (1e300, 0), (1e-300, 2)):
        assert xc.dbscan(X, eps, min_samples=2).n_noise == noise


def test_no_cluster_is_a_result_with_advice(backend):
    fit = xc.dbscan(backend([0.0, 1, 2]), 5, min_samples=4)
    assert_same(fit.labels, [-1, -1, -1])
    assert fit.sizes.shape == (0,)
    assert "no cluster at eps = 5. A k-distance plot" in repr(fit)


def test_min_samples_may_exceed_any_integer_type(backend):
    assert xc.dbscan(backend([0.0, 1, 2]), 5, min_samples=2**70).n_noise == 3


@pytest.mark.parametrize("eps", [0, -1, np.nan, np.inf, "1", True])
def test_bad_eps(eps):
    with pytest.raises((TypeError, ValueError), match="eps must be"):
        xc.dbscan([0, 1, 2], eps)
