import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import xpcluster as xc
from tests.backends import assert_close, assert_same
from tests.r import ANSWERS


@pytest.mark.parametrize("n", [10, 300_000])
def test_equals_scikit_learn_and_pandas(backend, n):
    random = np.random.default_rng(0)
    a = random.integers(3, size=n)
    b = np.where(random.random(n) < 0.5, a, random.integers(4, size=n))
    found = xc.compare(backend(a), backend(b))
    assert_close(found.adjusted_rand, adjusted_rand_score(a, b))
    assert_same(found.table, pd.crosstab(a, b))


@pytest.mark.parametrize(
    ("a", "b", "rand"),
    [([0, 0], [1, 1], 1), ([0, 1, 2], [2, 0, 1], 1), ([0, 0, 0], [0, 1, 2], 0), ([0], [0], 1)],
)
def test_trivial_partitions(a, b, rand):
    assert xc.compare(a, b).adjusted_rand == rand


def test_series_line_up_and_excluded_rows_are_counted():
    a = pd.Series([0, 0, 1, 1, -1, 1], index=list("uvwxyz"))
    found = xc.compare(a, pd.Series(["hi", "hi", "hi", "lo", "lo"], index=list("yxwvu")))
    assert (found.adjusted_rand, found.n_excluded, found.table.loc[1, "hi"]) == (1, 2, 2)


def test_nothing_to_compare():
    with pytest.raises(ValueError, match="each of the 2 rows"):
        xc.compare([0, 1], [0, 1, 1])
    with pytest.raises(ValueError, match="no row is in a cluster in both"):
        xc.compare([0, -1], [-1, 0])


def test_order_clusters_numbers_as_kmeans_does(backend):
    labels = xc.kmeans(ANSWERS["x"], 5, rng=0).labels
    assert_same(
        xc.order_clusters(backend(ANSWERS["x"]), np.array([30, 1, 7, 2, 9])[labels]), labels
    )


def test_order_clusters_skips_missing_values_and_keeps_noise(backend):
    X = [[5, np.nan], [5, 9], [6, 6], [6, 6], [-99, -99], [0, np.nan]]
    assert_same(xc.order_clusters(backend(X), [0, 0, 1, 1, -1, 2]), [2, 2, 1, 1, -1, 0])
