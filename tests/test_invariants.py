"""Changes to the input or the settings that must not change the answer, on seeded random tables."""

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same, host

# Each gives a number for each row, or for the table, and the power of the unit that it carries.
PER_ROW = {
    "scale": (lambda X, labels, centers: xc.scale(X), 0),
    "lloyd": (lambda X, labels, centers: lloyd(X, centers).labels, 0),
    "silhouette": (lambda X, labels, centers: xc.silhouette(X, labels).widths, 0),
    "cdist": (lambda X, labels, centers: xc.cdist(X, centers, "manhattan"), 1),
    "order_clusters": (lambda X, labels, centers: xc.order_clusters(X, labels), 0),
    "pca": (lambda X, labels, centers: xc.pca(X).scores, 1),
    "fuzzy": (lambda X, labels, centers: xc.fuzzy(X, 3, init=centers).memberships, 0),
    "mixture": (lambda X, labels, centers: xc.mixture(X, 3, init=labels).probabilities, 0),
    "pam": (lambda X, labels, centers: xc.pam(X, 3, nstart=1).labels, 0),
}
OVERALL = {
    "wss": (lambda X, labels, centers: xc.wss(X, labels), 2),
    "wss from distances": (lambda X, labels, centers: xc.wss(X, labels, metric="manhattan"), 2),
    "diana": (lambda X, labels, centers: xc.diana(X).heights, 1),
    "cophenetic": (lambda X, labels, centers: xc.agnes(X).cophenetic_correlation(X), 0),
    **{
        method: (lambda X, labels, centers, method=method: xc.agnes(X, method).heights, 1)
        for method in ("single", "complete", "average", "weighted", "ward")
    },
}
MEASURES = PER_ROW | OVERALL
every_measure = pytest.mark.parametrize("name", MEASURES)
seeds = pytest.mark.parametrize("seed", range(2))


def lloyd(X, centers, **options):
    return xc.kmeans(X, 3, init=centers, algorithm="lloyd", **options)


def table(seed, n=None):
    """Three overlapping groups, in values that float32 holds exactly."""
    random = np.random.default_rng(seed)
    labels = np.arange(n or random.integers(40, 90)) % 3
    X = random.normal(size=(len(labels), random.integers(2, 8))) + 2 * labels[:, None]
    X = X.astype(np.float32).astype(np.float64)
    return X, labels, X[:3]


@every_measure
@seeds
def test_row_order(name, seed):
    (X, labels, centers), measure = table(seed), MEASURES[name][0]
    order, expected = np.random.default_rng(seed).permutation(len(X)), measure(X, labels, centers)
    expected = expected[order] if name in PER_ROW else expected
    assert_close(measure(X[order], labels[order], centers), expected, atol=1e-12)


@every_measure
@pytest.mark.parametrize(("seed", "unit"), [(2, 2.0**-60), (3, 2.0**60)])
def test_translation_and_units(name, seed, unit):
    (X, labels, centers), (measure, power) = table(seed), MEASURES[name]
    moved = measure((X - 1000) * unit, labels, (centers - 1000) * unit)
    assert_close(moved / unit**power, measure(X, labels, centers), atol=1e-9)


@every_measure
def test_float32_against_float64(backend, name):
    (X, labels, centers), measure = table(4), MEASURES[name][0]
    single = measure(backend(X, np.float32), labels, backend(centers, np.float32))
    assert_close(single, measure(X, labels, centers), rtol=1e-5, atol=1e-5)


@every_measure
def test_threads_and_block_size(name):
    (X, labels, centers), measure = table(5, n=700), MEASURES[name][0]
    with xc.config(threads=1):
        expected = measure(X, labels, centers)
    with xc.config(threads=3, memory="2 MB"):
        assert_same(measure(X, labels, centers), expected)


@seeds
def test_the_unit_of_the_weights(backend, seed):
    X = table(seed)[0]
    weights = np.random.default_rng(seed).lognormal(0, 3, len(X))
    plain, scaled = (
        xc.kmeans(backend(X, np.float32), 3, nstart=2, weights=weights * unit, rng=seed)
        for unit in (1, 2.0**-500)
    )
    assert_same(scaled.labels, plain.labels)
    assert_same(host(scaled.withinss) * 2.0**500, plain.withinss)
