import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, host
from tests.r import ANSWERS
from xpcluster._distance.metrics import METRICS

NUMERIC = [metric for metric in METRICS if metric != "gower"]


def amounts(n, missing=False):
    """Positive values, zeros and ties, with three columns that keep every metric defined."""
    random = np.random.default_rng(n)
    X = random.integers(0, 4, (n, 9)) * random.choice([0.5, 1.0], (n, 9))
    if missing:
        X[random.random(X.shape) < 0.2] = np.nan
    X[:, :3] = random.lognormal(size=(n, 3))
    return X


def power(metric):
    return {"p": 3} if metric == "minkowski" else {}


@pytest.mark.parametrize("metric", NUMERIC)
@pytest.mark.parametrize("missing", [False, True])
def test_every_metric(backend, metric, missing):
    X = amounts(21, missing)
    d = xc.dist(backend(X), metric, **power(metric))
    expected = oracles.distances(X, X, metric)
    assert_close(d.square(), expected, 1e-12, 1e-14)
    assert_same(d.square(), squareform(host(d.condensed())))
    between = xc.cdist(backend(X[:4]), backend(amounts(5)), metric, **power(metric))
    assert_close(between, oracles.distances(X[:4], amounts(5), metric), 1e-12, 1e-14)


@pytest.mark.parametrize("metric", METRICS)
def test_float32_stays_float32(backend, metric):
    X = amounts(21).astype(np.float32)
    single, double = (
        host(xc.dist(backend(X, t), metric, **power(metric)).condensed()) for t in "fd"
    )
    assert single.dtype == np.float32
    assert_close(single, double, 1e-5, 1e-7)


@pytest.mark.parametrize("metric", ANSWERS["incomplete"]["distances"])
def test_missing_values_as_in_r(backend, metric):
    d = xc.dist(backend(ANSWERS["incomplete"]["x"]), metric, **power(metric))
    assert_close(d.condensed(), ANSWERS["incomplete"]["distances"][metric], atol=1e-14)


def test_offsets_and_high_powers(backend):
    assert_same(xc.dist(backend(np.array([0, 1, 10]) + 1.7e9)).condensed(), [1, 10, 9])
    assert_close(
        xc.dist(backend([[0, 0], [1e9, 1e9]]), "minkowski", p=500).condensed(), [1e9 * 2**0.002]
    )
    rows = np.array([[0, 1, 3], [0, 2, 1], [5, 1, 1.0]])
    for shifted in (rows + 1e12, rows * 1e200, rows * 1e-200):
        assert_close(
            xc.dist(backend(shifted), "correlation").condensed(), pdist(rows, "correlation")
        )


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("correlation", [[1, 2, 3], [0.1, 0.1, 0.1]], "row 1 of X is constant"),
        ("spearman", [[1, 2, 3], [4, 4, 4]], "row 1 of X is constant"),
        ("cosine", [[0, 0], [1, 2]], "row 0 of X is all zeros"),
        ("braycurtis", [[1, 2], [3, -1]], "negative in row 1, column 1"),
        ("braycurtis", [[0, 0], [1, 2], [0, 0]], "row 0 and row 2 have no braycurtis"),
        ("correlation", [[0.1, 0.1, 0.1, 5], [1, 2, 3, np.nan]], "row 0 and row 1 .* constant"),
        ("cosine", [[0, 0, 5], [1, 2, np.nan]], "row 0 and row 1 .* zero"),
    ]
    + [
        (metric, [[1, 2, 3, 4], [1, 2, np.nan, np.nan], [np.nan, np.nan, 3, 4]], "row 1 and row 2")
        for metric in METRICS
    ],
)
def test_undefined_pairs_are_named(backend, metric, X, message):
    with pytest.raises(ValueError, match=message):
        xc.dist(backend(X), metric, **power(metric))


def test_cdist_minds_only_its_own_pairs():
    A = [[1, np.nan], [np.nan, 2]]
    assert_close(xc.cdist(A, [[0, 0]], "manhattan"), [[2], [4]])
    with pytest.raises(ValueError, match="row 1 of A and row 0 of B"):
        xc.cdist(A, [[0, np.nan]])
    with pytest.raises(ValueError, match="A has 2 columns, and B has 1"):
        xc.cdist(A, [1, 2])


def test_cdist_matches_columns_by_name():
    A = pd.DataFrame({"pb": [0.0, 4], "cd": [0.0, 3]})
    assert_same(xc.cdist(A, A[["cd", "pb"]]), [[0, 5], [5, 0]])


def test_rows_of_absences_are_alike():
    assert_same(xc.dist([[0, 0], [0, 0], [0, 1]], "jaccard").condensed(), [0, 1, 1])


def test_it_is_lazy_and_keeps_its_own_rows():
    X = np.arange(3_000_000.0)
    d = xc.dist(X)
    assert (len(d), d.metric) == (3_000_000, "euclidean")
    with pytest.raises(MemoryError, match="35,999,988,000,000 bytes"):
        d.condensed()
    small = xc.dist(X[:3])
    X[:] = 0
    assert_same(small.condensed(), [1, 2, 1])


def test_row_names_are_carried():
    points = xc.datasets.seven_points()
    square = xc.dist(points).square()
    assert square.loc["D", "F"] == 0.5
    for d in (
        xc.Dissimilarity.from_square(square),
        xc.Dissimilarity.from_condensed(pdist(points), names=list("ABCDEFG")),
    ):
        assert xc.agnes(d).cut(2).index.tolist() == list("ABCDEFG")


def test_precomputed_round_trip(backend):
    flat = pdist(amounts(70))
    with xc.config(memory="20 kB"):
        for d in (
            xc.Dissimilarity.from_condensed(backend(flat)),
            xc.Dissimilarity.from_square(backend(squareform(flat))),
        ):
            assert_same(d.condensed(), flat)
            assert_same(d.square(), squareform(flat))


def test_bad_distances(backend):
    good = squareform([2.0, 1, 3])
    for flat, message in [
        ([2, -1, 3], "position 1"),
        ([2, 1, np.nan], "position 2"),
        ([1, 2], "2 values"),
        (good, "flat"),
    ]:
        with pytest.raises(ValueError, match=message):
            xc.Dissimilarity.from_condensed(backend(flat))
    for square, message in [
        (squareform([2.0, -1, 3]), "negative .* row 0, column 2"),
        (good + np.eye(3), "diagonal"),
        (good + np.eye(3, k=1) * 1e-6, "symmetric, and is not between row 0 and row 1"),
        (good[:2], "square"),
    ]:
        with pytest.raises(ValueError, match=message):
            xc.Dissimilarity.from_square(backend(square))
    nearly = xc.Dissimilarity.from_square(backend(good + np.eye(3, k=-1) * 1e-15))
    assert_same(nearly.condensed(), [2, 1, 3])


def test_options_that_do_not_apply():
    for options, message in [
        ({"metric": "cityblock"}, "manhattan"),
        ({"p": 3}, "minkowski"),
        ({"kinds": {}}, "gower"),
        ({"metric": "minkowski", "p": 0}, "positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            xc.dist([1, 2], **options)
    with pytest.raises(ValueError, match="holds manhattan distances already"):
        xc.agnes(xc.dist([1, 2], "manhattan"), metric="euclidean")
