"""Each kind of hard input, against every function that it can reach."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.core.test_arrays import with_cell
from xpcluster._core import memory

X = np.array([[0, 1], [1, 3], [3, 0], [4, 4], [20, 21], [22, 26], [25, 20], [27, 24]], float)
LABELS = np.arange(8) // 4
FRAME = pd.DataFrame(X, columns=["a", "b"])

# Each gives numbers that no translation of the rows should change.
CALLS = {
    "scale": xc.scale,
    "kmeans": lambda X: xc.kmeans(X, 2, nstart=2, rng=0).withinss,
    "silhouette": lambda X: xc.silhouette(X, LABELS).widths,
    "dist": lambda X: xc.dist(X).condensed(),
    "gower": lambda X: xc.dist(X, "gower").condensed(),
    "cdist": lambda X: xc.cdist(X, X),
    "ward": lambda X: xc.agnes(X, "ward").heights,
    "single": lambda X: xc.agnes(X, "single").heights,
    "micro": lambda X: xc.agnes(X, "ward", micro_clusters=8, rng=0).heights,
    "cophenetic": lambda X: xc.agnes(X).cophenetic_correlation(X),
    "diana": lambda X: xc.diana(X).heights,
    "wss": lambda X: xc.wss(X, LABELS),
    "choose_k": lambda X: xc.choose_k(X, "ward", [2], criteria=["wss", "davies_bouldin"]).table,
    "stability": lambda X: xc.stability(X, 2, "ward", bootstraps=2, references=1, rng=0).table,
    "order_clusters": lambda X: xc.order_clusters(X, 1 - LABELS),
    "pca": lambda X: xc.pca(X).scores,
    "pam": lambda X: xc.pam(X, 2, nstart=1).objective,
    "mixture": lambda X: xc.mixture(X, 2, init=LABELS).bic,
    "fuzzy": lambda X: xc.fuzzy(X, 2, nstart=1, rng=0).objective,
    "dbscan": lambda X: xc.dbscan(X, 6.5, min_samples=3).labels,
}
ESTIMATORS = {
    name: lambda X, name=name: getattr(xc.sklearn, name)(2).fit(X)
    for name in ("KMeans", "Agnes", "Diana")
}
TAKE_MISSING = {"scale", "dist", "gower", "cdist", "order_clusters", "mixture"}
TAKE_ANY_UNITS = {"scale", "gower", "order_clusters"}
every_call = pytest.mark.parametrize("name", CALLS)


@every_call
@pytest.mark.parametrize(("dtype", "offset", "rtol"), [("f8", 1.7e9, 1e-9), ("f4", 1e5, 1e-5)])
def test_offset_dwarfs_spread(backend, name, dtype, offset, rtol):
    assert_close(CALLS[name](backend(X + offset, dtype)), CALLS[name](X), rtol)


@every_call
@pytest.mark.parametrize(("unit", "fault"), [(1e200, "overflow"), (1e-200, "underflow")])
def test_squares_out_of_range(backend, name, unit, fault):
    if name in TAKE_ANY_UNITS:
        assert_close(CALLS[name](backend(X * unit)), CALLS[name](X))
    else:
        with pytest.raises(ValueError, match=fault):
            CALLS[name](backend(X * unit))


@every_call
def test_missing_and_infinite_values(backend, name):
    with pytest.raises(ValueError, match="infinite value in row 2, column 1"):
        CALLS[name](backend(with_cell(X, np.inf)))
    masked = np.ma.masked_equal(with_cell(X, -999), -999)
    for incomplete in (backend(with_cell(X, np.nan)), masked, list(masked)):
        if name in TAKE_MISSING:
            assert_close(CALLS[name](incomplete), CALLS[name](with_cell(X, np.nan)))
        else:
            with pytest.raises(ValueError, match=r"missing value.*row 2, column 1"):
                CALLS[name](incomplete)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_see_a_mask(name):
    with pytest.raises(ValueError, match=r"missing value.*row 2, column 1"):
        ESTIMATORS[name](np.ma.masked_equal(with_cell(X, -999), -999))


@every_call
def test_layouts_and_frames_give_one_result(name):
    arrays = np.asfortranarray(X), X[::-1].copy()[::-1], X.astype(">f8"), X.astype("u1"), X.tolist()
    frames = (
        FRAME.set_axis([0] * 8),
        FRAME.set_axis(["a", "a"], axis=1),
        FRAME.set_axis(["condensed", "toarray"], axis=1),
        FRAME.convert_dtypes(),
        FRAME.astype(pd.SparseDtype(float)),
    )
    for table in (*arrays, *frames):
        assert_same(CALLS[name](table), CALLS[name](X))


@pytest.mark.parametrize("name", sorted({*CALLS, *ESTIMATORS} - {"cdist"}))
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_distances_given_as_data(name, form):
    with pytest.raises(ValueError, match="from_square"):
        (CALLS | ESTIMATORS)[name](form(cdist(X, X)))


@pytest.mark.parametrize("name", ["kmeans", "pam", "mixture", "fuzzy"])
@pytest.mark.parametrize("k", [4, 16, 10**30])
def test_k_above_the_distinct_rows(backend, name, k):
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        getattr(xc, name)(backend(np.repeat([1, 2, 7], 5)), k)


def squared(unit, dtype=float):
    return xc.dist((X * unit).astype(dtype), "sqeuclidean")


REFUSALS = [
    (lambda: xc.agnes(squared(1e130), "ward"), "overflow"),
    (lambda: xc.agnes(squared(1e-130), "ward"), "underflow"),
    (lambda: xc.agnes(X).cophenetic_correlation(squared(1e130)), "overflow"),
    (lambda: xc.wss(squared(1e-13, "f4"), LABELS), "underflow"),
    (lambda: xc.dist(X, "minkowski", p=1e-5), "overflow"),
    (lambda: xc.kmeans(X, 2, weights=np.full(8, 1e308)), "overflow"),
    (lambda: xc.kmeans(X, 2, weights=[1e300] + [1e-300] * 7), "1 distinct row of positive weight"),
    (lambda: xc.kmeans(X, 2, rng=-1), "rng must be"),
    (lambda: xc.pam(X, 2, rng=1.5), "rng must be"),
    (lambda: xc.choose_k(X, rng="a"), "rng must be"),
    (lambda: xc.kmeans(X, 2, nstart=10**9), "nstart"),
    (lambda: xc.kmeans(X, True), "whole number"),
    (lambda: xc.kmeans("cohort.csv", 2), "read_table"),
    (lambda: xc.silhouette(X, xc.agnes(X)), r"cut\(k\)"),
    (lambda: xc.silhouette(cdist(X, X), LABELS, metric="precomputed"), "from_square"),
    (lambda: xc.Dissimilarity(cdist(X, X)), "from_square"),
    (lambda: xc.dist(X, "gower", weights=3), "weights needs one entry"),
    (lambda: xc.dist(X, "gower", weights=["a", "b"]), "weights must be numbers"),
    (lambda: xc.dist([[1, 2], [3]], "gower"), "differ in length"),
    (lambda: xc.mixture(X, 2, kinds=3), "kinds needs one entry"),
    (lambda: xc.choose_k(X, criteria=3), "criteria must be one of"),
    (lambda: xc.datasets.simulate_exposures(10, dtype=int), "dtype must be"),
    (lambda: xc.sklearn.KMeans("2").fit(X), "n_clusters"),
    (lambda: xc.sklearn.Agnes(None).fit(X), "n_clusters"),
    (lambda: xc.sklearn.KMeans(2).fit(X).score(X, sample_weight=-X[:, 0]), "0 or more"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_refusals_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def noise(*shape):
    return np.random.default_rng(0).random(shape)


@pytest.mark.parametrize(
    "call",
    [
        lambda: xc.kmeans(np.broadcast_to(1.0, (10**7, 8)), 2),
        lambda: xc.scale(pd.DataFrame(np.zeros((10**6, 8), np.int8))),
        lambda: xc.pca(noise(1500, 600)),
        lambda: xc.mixture(noise(10_000, 1), 500),
        lambda: xc.choose_k(noise(1200, 1), "ward", [1100], criteria="davies_bouldin"),
    ],
)
def test_what_cannot_fit_is_refused_ahead(call, monkeypatch):
    monkeypatch.setattr(memory, "_free_on_host", lambda: 20_000_000)
    with pytest.raises(MemoryError, match=r"needs .* 20 MB is free"):
        call()


@pytest.mark.parametrize(
    "labels",
    [
        LABELS.astype(np.uint64) + np.uint64(2**63),
        LABELS * 1e300,
        pd.Series(LABELS).rename({0: "labels"}),
    ],
)
def test_odd_labels(labels):
    assert_same(xc.silhouette(X, labels).widths, CALLS["silhouette"](X))
    assert xc.compare(labels, LABELS).adjusted_rand == 1


def test_a_power_beyond_float32(backend):
    rows = backend(X, np.float32)
    assert_same(xc.cdist(rows, rows, "minkowski", p=1e300), cdist(X, X, "chebyshev"))


def test_whole_numbers_of_any_width():
    rows = noise(300, 2)
    assert_same(xc.agnes(rows).cut(np.uint8([2, 3])), xc.agnes(rows).cut([2, 3]))
    assert xc.kmeans(X, np.int8(2), max_iter=10**30).converged


def test_scikit_learns_habits():
    model = xc.sklearn.KMeans(2, n_init="auto", random_state=np.random.default_rng(0)).fit(X)
    assert_close(model.score(X, sample_weight=np.full((8, 1), 3)), -3 * xc.wss(X, LABELS))


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_bfloat16_and_pickles_of_other_frameworks(library):
    xp = pytest.importorskip(library)
    tree = pickle.loads(pickle.dumps(xc.agnes(xp.asarray(X, dtype=xp.bfloat16))))
    assert type(tree.cut(2)) is type(xp.asarray(X))
    assert_same(host(tree.cut(2)), LABELS)
