import numpy as np
import pytest
from scipy.cluster import hierarchy

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, by_first_appearance, host


def test_heights_are_the_true_rises_in_wss(backend):
    X = xc.datasets.simulate_exposures(2500, 3, rng=0)[0] + 1e6
    tree = xc.agnes(backend(X), "ward", micro_clusters=20, rng=0)
    cuts = host(tree.cut(range(20, 0, -1))).T
    assert_close(np.diff([oracles.wss(X, cut) for cut in cuts]), tree.heights**2 / 2, 1e-8)
    assert_same(cuts, [by_first_appearance(cut) for cut in cuts])
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert (tree.approximate, "APPROXIMATE" in repr(tree)) == (True, True)


def test_it_is_exact_when_every_distinct_row_has_a_leaf():
    X = np.random.default_rng(0).normal(size=(30, 2))[np.arange(200) % 30]
    tree, exact = xc.agnes(X, "ward", micro_clusters=500, rng=0), xc.agnes(X, "ward")
    assert_close(tree.heights, exact.heights[-29:])
    assert_same(tree.cut(range(1, 31)), exact.cut(range(1, 31)))
    assert not exact.approximate


def test_far_rows_keep_a_branch():
    X, _ = xc.datasets.simulate_exposures(300_000, 4, rng=0)
    X[1000:1012] += 300
    assert_same(
        np.flatnonzero(xc.agnes(X, "ward", micro_clusters=50, rng=0).cut(2)), range(1000, 1012)
    )


def test_only_for_ward():
    with pytest.raises(ValueError, match="needs Ward"):
        xc.agnes([1, 2, 3], micro_clusters=2)
    with pytest.raises(ValueError, match="2 or more distinct rows"):
        xc.agnes([1, 1, 1], "ward", micro_clusters=2)
