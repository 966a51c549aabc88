import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, host
from tests.distance.test_dissimilarity import amounts, power
from xpcluster._distance.metrics import METRICS
from xpcluster._kernels.cpu import products
from xpcluster._kernels.metric import Formula, Metric


@pytest.mark.parametrize("metric", METRICS)
def test_equals_brute_force_on_every_metric(backend, metric):
    labels = np.r_[7, np.random.default_rng(0).integers(3, size=149)]
    d = xc.dist(backend(amounts(150)), metric, **power(metric))
    widths, neighbors = oracles.silhouette(host(d.square()), labels)
    found = xc.silhouette(d, backend(labels))
    assert_close(found.widths, widths, atol=1e-12)
    assert_same(found.neighbors, neighbors)
    assert_close(
        found.cluster_means, [widths[labels == c].mean() for c in (0, 1, 2, 7)], atol=1e-12
    )
    assert_same(found.sizes, np.unique_counts(labels).counts)
    assert_close(found.mean, widths.mean())
    assert found.standard_error is None


def test_offset_dwarfs_spread(backend):
    found = xc.silhouette(backend(np.array([0, 1, 10, 11]) + 1.7e9), [0, 0, 1, 1])
    assert round(found.mean, 6) == 0.899749


def test_long_float32_sums():
    X = np.tile(np.float32([0, 0.1, 1, 1.1]), 500_000)
    found = xc.silhouette(X, np.tile([0, 0, 1, 1], 500_000), sample=50, rng=0)
    expected = np.where(np.isin(found.rows % 4, [0, 3]), 1 - 0.05 / 1.05, 1 - 0.05 / 0.95)
    assert_close(found.widths, expected, 1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        [5, 5, 40],
        ["b", "b", "a"],
        [True, True, False],
        [2.0, 2.0, -7.0],
        pd.Categorical(["x", "x", "y"]),
        np.uint8([255, 255, 1]),
    ],
)
def test_odd_labels(backend, labels):
    found = xc.silhouette(backend([0, 2, 9]), labels)
    assert_close(found.widths, [7 / 9, 5 / 7, 0])
    assert host(found.neighbors).tolist() == [labels[2], labels[2], labels[0]]


@pytest.mark.parametrize(
    "labels",
    [
        [0, -1, 0, 1],
        [0, np.nan, 0, 1],
        ["a", None, "a", "b"],
        ["a", -1, "a", "b"],
        pd.array([0, None, 0, 1]),
        np.ma.masked_equal([0, 9, 0, 1], 9),
    ],
)
def test_rows_in_no_cluster_are_left_out_and_counted(backend, labels):
    found = xc.silhouette(backend([0, 1000, 2, 9]), labels)
    assert_close(found.widths, [7 / 9, np.nan, 5 / 7, 0])
    assert_close(found.mean, (7 / 9 + 5 / 7) / 3)
    assert (found.n_excluded, host(found.sizes).tolist()) == (1, [2, 1])


def test_duplicates_and_singletons_have_width_zero(backend):
    assert_same(xc.silhouette(backend([1, 1, 1, 1]), [0, 0, 1, 1]).widths, [0, 0, 0, 0])
    assert_same(xc.silhouette(backend([1, 2, 4]), [0, 1, 2]).widths, [0, 0, 0])


def three_clusters():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    return X, np.r_[2, 2, 2, X[3:, 0] > 0]


def test_a_sample_is_scored_against_all_rows(backend):
    X, labels = three_clusters()
    exact, sampled = xc.silhouette(X, labels), xc.silhouette(backend(X), labels, sample=200, rng=0)
    assert round(exact.mean, 6) == -0.091177
    assert_close(sampled.widths, exact.widths[host(sampled.rows)])
    assert abs(sampled.mean - exact.mean) < 3 * sampled.standard_error
    assert_same(sampled.sizes, exact.sizes)


def test_the_standard_error_is_the_spread_of_samples():
    X, labels = three_clusters()
    samples = [xc.silhouette(X, labels, sample=1000, rng=seed) for seed in range(300)]
    errors = np.mean([each.standard_error for each in samples])
    assert_close(np.std([each.mean for each in samples]), errors, 0.12)
    assert xc.silhouette(X, labels, sample=5000).standard_error is None


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 0, 0], "2 or more clusters"),
        ([0, -1, 0], "2 or more clusters"),
        ([0, 1], "each of the 3 rows"),
        ([[0], [1], [1]], "each of the 3 rows"),
        ([0.5, 1, 1], "fraction 0.5"),
        (["a", 1, 1], "mixes text and numbers"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xc.silhouette([0, 2, 9], labels)


@pytest.mark.parametrize(("dtype", "rounding"), [("f8", 1e-12), ("f4", 1e-6)])
@pytest.mark.parametrize("n", [2300, 2900])
def test_each_distance_serves_both_its_rows(monkeypatch, dtype, rounding, n):
    """With an odd and an even number of blocks, rows left out, and a cluster of one."""
    X, labels = xc.datasets.simulate_exposures(n, 5, dtype=dtype, rng=0)
    labels[::50], labels[7] = -1, 9
    kept = labels >= 0
    expected = silhouette_samples(cdist(X[kept], X[kept]), labels[kept], metric="precomputed")
    monkeypatch.delattr("xpcluster._kernels.cpu.cluster_sums")
    monkeypatch.setattr("xpcluster._kernels.cpu.symmetric._FEWEST_FOR_THREADS", 1)
    found = []
    for threads in 1, 3:
        with xc.config(threads=threads):
            found.append(xc.silhouette(X, labels).widths[kept])
    assert_same(*found)
    assert_close(found[0], expected, 0, rounding)


def test_so_it_does_for_several_labellings(monkeypatch):
    monkeypatch.delattr("xpcluster._kernels.cpu.cluster_sums")
    X = xc.datasets.simulate_exposures(4000, 3, rng=0)[0]
    sweep, D = xc.choose_k(X, ks=[2, 3, 5], rng=0), cdist(X, X)
    for k, mean in sweep.table["silhouette"].items():
        assert_close(mean, silhouette_samples(D, sweep.labels(k), metric="precomputed").mean())


def wide_tables():
    X, labels = xc.datasets.simulate_exposures(2101, 13, 3, rng=0)
    tight = np.where(labels[:, None] == 0, 3 + 1e-9 * X, X)
    return labels, {
        "ordinary": (X, True),
        "a tight cluster and copies": (np.where(np.arange(2101)[:, None] % 9, tight, X[1]), True),
        "zeros": (X * (labels[:, None] > 0), True),
        "far from the origin": (X + 1e6, False),
        "tiny": (X * 1e-120, False),
    }


@pytest.mark.parametrize("name", wide_tables()[1])
def test_distances_from_products_lose_no_digits(name):
    labels, (X, by_products) = wide_tables()[0], wide_tables()[1][name]
    formula = products.for_sums(Metric(Formula.EUCLIDEAN), X, X)()
    assert isinstance(formula, products.EuclideanByProducts) == by_products
    for rows in slice(None), slice(301):  # with symmetry and without
        expected = oracles.silhouette(cdist(X[rows], X[rows]), labels[rows])[0]
        assert_close(xc.silhouette(X[rows], labels[rows]).widths, expected, 0, 1e-14)
