"""Every public function checks its input with `check_array`, so bad input is tried on each."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests.backends import assert_close, assert_same

X = np.random.default_rng(0).integers(0, 50, (24, 3)).astype(float)
LABELS = np.arange(24) % 3

NEED_COMPLETE_DATA = {
    "kmeans": lambda X: xc.kmeans(X, 2, nstart=2, rng=0).centers,
    "silhouette": lambda X: xc.silhouette(X, LABELS).widths,
    "agnes": lambda X: xc.agnes(X, "ward").heights,
    "diana": lambda X: xc.diana(X).heights,
    "wss": lambda X: xc.wss(X, LABELS),
    "pca": lambda X: xc.pca(X).scores,
    "choose_k": lambda X: xc.choose_k(X, ks=[1, 2], nstart=2, rng=0).table,
    "stability": lambda X: xc.stability(X, 2, "ward", bootstraps=2, references=1, rng=0).table,
}
TAKE_MISSING = {
    "scale": xc.scale,
    "dist": lambda X: xc.dist(X).condensed(),
    "order_clusters": lambda X: xc.order_clusters(X, LABELS),
}
FUNCTIONS = NEED_COMPLETE_DATA | TAKE_MISSING
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def with_cell(X, value):
    spoiled = X.copy()
    spoiled[2, 1] = value
    return spoiled


@every_function
def test_layout_changes_nothing(function):
    forms = [
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(">f8"),
        X.astype(np.uint8),
        X.astype(np.float16),
        X.astype(object),
        np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
        np.ma.masked_array(X),
        X.tolist(),
        pd.DataFrame(X).astype("Int64"),
    ]
    expected = function(X.copy())
    for form in forms:
        assert_same(function(form), expected)
        assert_same(np.asarray(form, float), X)


@every_function
def test_views_on_a_device(backend, function):
    wide = backend(np.repeat(X, 2, axis=1))
    expected = function(backend(X))
    for form in (wide[:, ::2], backend(X.T).T, backend(X, np.int32)):
        assert_close(function(form), expected, 1e-12, 1e-12)
    assert_same(wide[:, ::2], X)


@pytest.mark.parametrize("function", NEED_COMPLETE_DATA.values(), ids=NEED_COMPLETE_DATA)
def test_a_missing_value_is_named(backend, function):
    with pytest.raises(ValueError, match=r"missing value .* in row 2, column 1"):
        function(backend(with_cell(X, np.nan)))
    with pytest.raises(ValueError, match=r"missing value .* in row 2, column 1"):
        function(np.ma.masked_equal(with_cell(X, -999).astype(int), -999))
    frame = pd.DataFrame(with_cell(X, np.nan), index=range(100, 124), columns=["pb", "cd", "hg"])
    with pytest.raises(ValueError, match="row 102, column 'cd'"):
        function(frame.astype("Float64"))


@every_function
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_named(backend, function, value):
    with pytest.raises(ValueError, match="infinite value in row 2, column 1"):
        function(backend(with_cell(X, value)))


@every_function
def test_distances_given_as_data(backend, function):
    with pytest.raises(ValueError, match=r"Dissimilarity\.from_square"):
        function(backend(cdist(X, X)))


@every_function
@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        (np.empty((0, 3)), ValueError, "empty"),
        (np.empty((3, 0)), ValueError, "empty"),
        (np.ones((2, 2, 2)), ValueError, "3-D"),
        (3.0, ValueError, "0-D"),
        ([[1, 2], [3]], ValueError, "differ in length"),
        ([["a", "b"]], TypeError, "real numbers"),
        (X + 1j, TypeError, "real numbers"),
        (pd.DataFrame({"pb": [1.0], "site": ["a"]}), TypeError, "column 'site'"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}), TypeError, "column 'day'"),
        (pd.DataFrame({"race": pd.Categorical([1, 2])}), TypeError, "column 'race'"),
        (scipy.sparse.csr_array(X), TypeError, "toarray"),
    ],
)
def test_what_is_not_a_table_of_numbers(function, bad, error, message):
    with pytest.raises(error, match=message):
        function(bad)


@pytest.mark.parametrize("name", ["kmeans", "silhouette", "agnes", "diana", "wss", "dist"])
@pytest.mark.parametrize(
    ("factor", "dtype", "fault"),
    [(1e200, "f8", "overflow"), (1e18, "f4", "overflow"), (1e-200, "f8", "underflow")],
)
def test_squares_out_of_range(backend, name, factor, dtype, fault):
    with pytest.raises(ValueError, match=fault):
        FUNCTIONS[name](backend(X * factor, dtype))


def test_methods_that_need_rows_refuse_distances():
    for name in ("kmeans", "pca", "scale", "order_clusters"):
        with pytest.raises(TypeError, match="cannot work from distances"):
            FUNCTIONS[name](xc.dist(X))


def test_square_data_is_still_data():
    square = np.array([[0, 1, 2], [5, 0, 3], [2, 3, 0]])
    assert xc.kmeans(square, 3).tot_withinss == 0


def test_polars_gives_numpy_and_keeps_names():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(X, schema=["pb", "cd", "hg"])
    fit = xc.kmeans(frame, 3, rng=0)
    assert_same(fit.labels, xc.kmeans(X, 3, rng=0).labels)
    assert_same(fit.predict(frame.select("hg", "pb", "cd")), fit.labels)
    with pytest.raises(ValueError, match="row 1, column 'cd'"):
        xc.kmeans(polars.DataFrame({"cd": [1, None, 3]}), 2)
