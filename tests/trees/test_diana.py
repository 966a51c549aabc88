import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, by_first_appearance, host
from tests.r import ANSWERS
from tests.trees.test_agnes import AWKWARD, r_case
from xpcluster._cluster.trees import diana
from xpcluster._distance.space import Space
from xpcluster._kernels.sequential import splinter


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower", "precomputed"])
def test_equals_r(backend, metric):
    d, trees = r_case(backend, metric)
    tree, expected = xc.diana(d), trees["diana"]
    assert_close(tree.heights, expected["heights"])
    assert_close(tree.coefficient, expected["coefficient"])
    assert_close(tree.cophenetic_correlation(d), expected["cophenetic"])
    assert_same(tree.order + 1, expected["order"])
    # Where a cluster and its child are equally high, R does not cut in the order of the splits.
    clear = [k for k in range(2, 7) if tree.heights[-k] < tree.heights[-k + 1]]
    assert_same(host(tree.cut(clear)) + 1, expected["cuts"][:, np.array(clear) - 2])


def test_the_seven_points(backend):
    tree = xc.diana(backend(xc.datasets.seven_points()))
    assert round(tree.coefficient, 7) == 0.7361783
    # As in R, E stays with G at k = 3, and they part at k = 4.
    assert_same(host(tree.cut([3, 4])).T, [[0, 0, 1, 1, 2, 1, 2], [0, 0, 1, 1, 2, 1, 3]])


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(2, 45))
def test_cuts_follow_the_textbooks_splits(seed, n):
    X = np.random.default_rng(seed).normal(size=(n, 5))
    tree = xc.diana(X)
    heights, cuts = oracles.diana(cdist(X, X))
    assert_close(tree.heights[::-1], heights)
    assert_same(tree.cut(range(2, n + 1)).T, [by_first_appearance(cut) for cut in cuts])


def test_a_split_can_pause_and_resume(monkeypatch):
    expected = xc.diana(ANSWERS["x"]).linkage
    monkeypatch.setattr(splinter, "_SLICE_OPERATIONS", 1)
    assert_same(xc.diana(ANSWERS["x"]).linkage, expected)


@pytest.mark.parametrize("tied", [False, True])
def test_stopping_at_k_gives_the_same_cuts(backend, tied):
    X = np.random.default_rng(0).integers(3, size=(70, 2)) if tied else ANSWERS["x"]
    whole, top = xc.diana(X), xc.diana(backend(X), k=12)
    assert_same(top.cut(range(1, 13)), whole.cut(range(1, 13)))
    assert_close(top.heights, whole.heights[-11:])
    assert_same(top.leaves, whole.cut(12))
    assert hierarchy.is_valid_linkage(top.linkage)
    assert np.isnan(top.coefficient)


def test_a_stopped_tree_refuses_what_it_does_not_know():
    top = xc.diana(ANSWERS["x"], k=4)
    with pytest.raises(ValueError, match="stopped at 4"):
        top.cut(5)
    with pytest.raises(ValueError, match="stopped at height"):
        top.cut(h=0.1)
    with pytest.raises(ValueError, match="whole tree"):
        top.cophenetic_correlation(ANSWERS["x"])
    with pytest.raises(ValueError, match="too many clusters for 70 rows"):
        xc.diana(ANSWERS["x"], k=71)


@pytest.mark.parametrize("X", AWKWARD.values(), ids=AWKWARD)
def test_awkward_data(X):
    tree = xc.diana(X)
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert hierarchy.is_monotonic(tree.linkage)
    assert_close(tree.heights[-1], np.linalg.norm(np.ptp(X, axis=0)))


@pytest.mark.parametrize("copies", [1, 3])
def test_outliers_that_leave_one_by_one(monkeypatch, copies):
    """What remains is not measured again, and the tree is the same."""
    X = np.exp(1.5 * np.random.default_rng(0).normal(size=(900 // copies, 30))).repeat(
        copies, axis=0
    )
    measured, stats = [], Space.within_cluster_stats

    def counting(space, members, bounds, *rest):
        measured.append(np.sum(np.diff(bounds) ** 2))
        return stats(space, members, bounds, *rest)

    monkeypatch.setattr(Space, "within_cluster_stats", counting)
    tree, pairs = xc.diana(X), sum(measured)
    monkeypatch.setattr(diana, "_LEAST_HEIR", 10**9)
    assert_same(tree.linkage, xc.diana(X).linkage)
    assert 4 * pairs < sum(measured) - pairs
