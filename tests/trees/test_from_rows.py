"""Average, complete and weighted linkage without the matrix of all rows."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same
from tests.distance.test_dissimilarity import amounts
from tests.memory import traced
from tests.r import ANSWERS
from tests.trees.test_agnes import small_table
from xpcluster._cluster.trees import from_rows

pytestmark = pytest.mark.parametrize("method", ["average", "complete", "weighted"])
WAYS = {
    "rounds": {"_MATRIX_WORK": 1e9},
    "rounds, then a small matrix": {"_MATRIX_WORK": 6},
    "a chain with few rows cached": {"_MATRIX_WORK": 0, "_HOPELESS_WORK": 0},
    "rounds, then that chain": {"_HOPELESS_WORK": 1e9},
}


@pytest.fixture(params=WAYS)
def way(request, monkeypatch, pruning):
    for name, value in (WAYS[request.param] | {"_FEWEST_ROWS": 0, "_CACHED_ROWS": 0}).items():
        monkeypatch.setattr(from_rows, name, value)
    if "chain" in request.param:
        monkeypatch.setattr(from_rows, "_fits", lambda *_: False)
        monkeypatch.setattr(from_rows.FromRows, "poor_share", 1)
    else:
        monkeypatch.setattr(from_rows.FromRows, "poor_share", 0)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_equals_r(way, method, metric):
    tree, expected = xc.agnes(ANSWERS["x"], method, metric=metric), ANSWERS["trees"][metric][method]
    assert_close(tree.heights, expected["heights"])
    assert_same(tree.order + 1, expected["order"])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("dtype", "offset", "rtol"), [("f8", 1e6, 1e-9), ("f4", 0, 1e-4)])
def test_equals_scipy(way, method, metric, dtype, offset, rtol):
    X = np.exp(xc.datasets.simulate_exposures(400, 6, rng=0)[0] / 2)
    X = (X + offset * (metric == "euclidean")).astype(dtype)
    expected = hierarchy.linkage(X.astype(float), method, metric)
    tree = xc.agnes(X, method, metric=metric)
    assert_close(tree.heights, expected[:, 2], rtol)
    assert xc.compare(tree.cut(9), hierarchy.cut_tree(expected, 9)[:, 0]).adjusted_rand == 1


def test_among_ties_and_duplicates_every_merge_joins_a_closest_pair(way, method):
    for X in map(small_table, range(1, 30, 2)):
        oracles.check_agglomeration(cdist(X, X), xc.agnes(X, method).linkage, method)


def test_ties_are_settled_as_with_the_matrix(method, monkeypatch):
    """Sums of whole distances are exact, but for the thirds in a stored mean."""
    X = np.random.default_rng(0).integers(6, size=(300, 3))
    X = X if method != "average" else X[np.arange(300) % 7]
    monkeypatch.setattr(from_rows.Matrix, "poor_share", 0)
    expected = xc.agnes(X, method, metric="manhattan").linkage
    monkeypatch.setattr(from_rows, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(from_rows, "_MATRIX_WORK", 1e9)
    monkeypatch.setattr(from_rows.FromRows, "poor_share", 0)
    assert_close(xc.agnes(X, method, metric="manhattan").linkage, expected)


@pytest.mark.parametrize("metric", ["gower", "braycurtis", "precomputed"])
def test_any_metric_within_a_small_budget(method, metric):
    d = xc.dist(amounts(300), metric.replace("precomputed", "euclidean"))
    d = xc.Dissimilarity.from_condensed(d.condensed()) if metric == "precomputed" else d
    with xc.config(memory="100 kB"):
        tree = xc.agnes(d, method)
    assert_close(tree.heights, hierarchy.linkage(d.condensed(), method)[:, 2])


def test_memory_is_far_below_the_matrix(method):
    X = xc.datasets.simulate_exposures(8000, 4, rng=0)[0]
    xc.agnes(X[:3500], method)
    with traced() as used:
        tree = xc.agnes(X, method)
    assert used.peak < 8 * 8000**2 / 2 / 10
    assert_close(tree.heights, hierarchy.linkage(pdist(X), method)[:, 2])


def test_the_widest_float32_table_does_not_overflow_a_sum(method, monkeypatch):
    monkeypatch.setattr(from_rows, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(from_rows, "_MATRIX_WORK", 1e9)
    X = np.repeat(np.float32([0, 2.8e17]), 256)
    assert_close(xc.agnes(X, method, metric="sqeuclidean").heights[-1], 2.8e17**2, 1e-5)


def test_an_outlier_does_not_stop_the_pruning(method, monkeypatch):
    """Such as a code for a missing value, beside which float32 cannot tell the others apart."""
    X, left = np.random.default_rng(0).normal(size=(4000, 3)).astype("f4"), []
    X[7, 2] = 999_999
    finish = from_rows.FromRows.finish

    def counted(clusters, names, advance):
        left.append(len(names))
        return finish(clusters, names, advance)

    monkeypatch.setattr(from_rows.FromRows, "finish", counted)
    assert_close(xc.agnes(X, method).heights, hierarchy.linkage(X, method)[:, 2], 1e-5)
    assert left[0] < len(X) / 2


def test_rows_on_a_device_are_clustered_on_the_cpu_and_the_tree_says_so(
    backend, method, monkeypatch
):
    monkeypatch.setattr(from_rows, "_FEWEST_ROWS", 0)
    tree = xc.agnes(backend(ANSWERS["x"]), method)
    assert_close(tree.heights, ANSWERS["trees"]["euclidean"][method]["heights"])
    assert tree.device == "cpu"
    assert backend.holds(tree.cut(3))


def test_a_chain_of_narrow_rows_stores_no_matrix(method):
    X = np.arange(6100.0)[:, None] ** 2 + np.random.default_rng(0).random((6100, 2))
    xc.agnes(X, method)  # compiles
    with traced() as used:
        tree = xc.agnes(X, method)
    assert used.peak < 2 * len(X) ** 2  # half of a matrix
    assert_close(tree.heights, hierarchy.linkage(X, method)[:, 2])
