import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close
from tests.r import ANSWERS

X = ANSWERS["x"]
LABELS = np.r_[9, np.random.default_rng(0).integers(-1, 3, 69)]


def test_from_data_and_from_distances(backend):
    for source in (
        backend(X),
        xc.dist(backend(X)),
        xc.Dissimilarity.from_condensed(backend(pdist(X))),
    ):
        assert_close(xc.wss(source, LABELS), oracles.wss(X, LABELS))


def test_another_metric(backend):
    groups = [X[c == LABELS] for c in (0, 1, 2, 9)]
    expected = sum((cdist(rows, rows, "cityblock") ** 2).sum() / 2 / len(rows) for rows in groups)
    assert_close(xc.wss(backend(X), LABELS, metric="manhattan"), expected)


def test_offset_dwarfs_spread(backend):
    assert (
        xc.wss(backend(np.array([0, 1, 2, 10, 11, 12]) + 1e5, np.float32), [0, 0, 0, 1, 1, 1]) == 4
    )


def test_no_cluster():
    with pytest.raises(ValueError, match="no row in a cluster"):
        xc.wss([1, 2], [-1, -1])
