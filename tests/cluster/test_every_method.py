"""Hard inputs and promises that PAM, mixtures, fuzzy c-means and DBSCAN share with k-means."""

import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests.backends import assert_same, host
from tests.memory import traced

WITH_K = ["pam", "mixture", "fuzzy"]
every_method = pytest.mark.parametrize("name", [*WITH_K, "dbscan"])
TRIPLES = np.array([12, 0, 1, 10, 2, 11])


def run(name, X, k=2, eps=1.5, **options):
    if name == "dbscan":
        return xc.dbscan(X, eps, min_samples=3, **options)
    return getattr(xc, name)(X, k, nstart=2, rng=1, **options)


def assert_same_bits(a, b):
    for field in fields(a):
        if not field.name.startswith("_"):
            np.testing.assert_array_equal(getattr(a, field.name), getattr(b, field.name))


@every_method
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e5), (np.float64, 1.7e9)])
def test_an_offset_that_dwarfs_the_spread(backend, name, dtype, offset):
    X = backend(TRIPLES + offset, dtype)
    fit = run(name, X)
    assert_same(fit.labels, [1, 0, 0, 1, 0, 1])
    assert backend.holds(fit.labels, fit.sizes)
    if name in ("mixture", "fuzzy"):
        assert_same(fit.predict(X), fit.labels)
    if name == "mixture":
        np.testing.assert_allclose(host(fit.covariances), 2 / 3, 1e-9)


@every_method
def test_tiny_units(name):
    assert_same(run(name, TRIPLES * 1e-12, eps=1.5e-12).labels, [1, 0, 0, 1, 0, 1])


@every_method
@pytest.mark.parametrize("X", [[0, 1e200, 3e200], np.float32([0, 1, 2, 3e19])])
def test_squares_that_overflow(name, X):
    if name == "mixture" and len(X) == 4:  # it computes in float64
        assert_same(run(name, X).labels, [0, 0, 0, 1])
        return
    with pytest.raises(ValueError, match="overflow"):
        run(name, X)


@pytest.mark.parametrize("name", WITH_K)
def test_k_and_the_distinct_rows(backend, name):
    X = backend(np.repeat([1.0, 2, 7], 5))
    assert_same(run(name, X, 3).labels, np.repeat([0, 1, 2], 5))
    assert_same(run(name, X, 1).sizes, [15])
    assert_same(run(name, backend([4.0]), 1).labels, [0])
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        run(name, X, 4)
    for k in (0, 2.0):
        with pytest.raises((TypeError, ValueError), match="k must be"):
            run(name, X, k)


SQUARE = cdist(TRIPLES[:, None], TRIPLES[:, None])
BAD = {
    "missing": [0, 1, np.nan, 5],
    "mask": np.ma.masked_equal([0, 1, -999, 5], -999),
    "text": pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}),
    "infinite": pd.DataFrame({"a": [0, 1, -np.inf]}, list("xyz")),
    "distances": SQUARE,
    "frame of distances": pd.DataFrame(SQUARE),
    "empty": np.empty((0, 2)),
    "cube": np.ones((2, 2, 2)),
    "complex": [1j, 2, 3],
    "ragged": [[1, 2], [3]],
}


@pytest.mark.parametrize(
    ("name", "case"),
    [
        (name, case)
        for name in [*WITH_K, "dbscan"]
        for case in BAD
        if name != "mixture" or case not in ("missing", "mask", "text")
    ],
)
def test_the_same_errors_as_kmeans(name, case):
    with pytest.raises((TypeError, ValueError)) as expected:
        xc.kmeans(BAD[case], 2)
    with pytest.raises(expected.type) as found:
        run(name, BAD[case])
    assert str(found.value) == str(expected.value)


@every_method
def test_a_dissimilarity(name):
    D = xc.Dissimilarity.from_square(SQUARE)
    if name in ("pam", "dbscan"):
        assert_same(run(name, D).labels, [0, 1, 1, 0, 1, 0])
        with pytest.raises(ValueError, match="row 1"):
            run(name, [[1, 2, 4], [3, 3, 3], [0, 5, 1]], metric="correlation")
    else:
        with pytest.raises(TypeError, match="cannot work from distances"):
            run(name, D)


@every_method
def test_layout_changes_nothing(name):
    X = np.random.default_rng(0).integers(12, size=(60, 3)) * 1.0
    expected, kept = run(name, X, eps=3), X.copy()
    strided, backwards = np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]
    for form in (
        np.asfortranarray(X),
        strided,
        backwards,
        X.astype(">f8"),
        X.astype(int),
        X.tolist(),
    ):
        assert_same_bits(run(name, form, eps=3), expected)
    assert_same(X, kept)


@every_method
def test_frames_give_labelled_results_that_pickle(name):
    frame = pd.DataFrame({"lead": TRIPLES, "$a_b$": TRIPLES / 9}, list("uvwxyz"))
    fit = pickle.loads(pickle.dumps(run(name, frame)))
    expected = pd.Series([1, 0, 0, 1, 0, 1], frame.index, name="cluster")
    pd.testing.assert_series_equal(fit.labels, expected)
    assert fit.sizes.to_dict() == {0: 3, 1: 3}
    assert "k=2, sizes=[3, 3]" in repr(fit)
    for per_row in {"core", "memberships", "probabilities"} & set(vars(fit)):
        assert getattr(fit, per_row).index.equals(frame.index)
    if name in ("mixture", "fuzzy"):
        assert list(fit.centers.columns) == list(frame.columns)
        pd.testing.assert_series_equal(fit.predict(frame.iloc[:, ::-1]), expected)
        with pytest.raises(ValueError, match="1 columns, and the fit has 2"):
            fit.predict([1, 2])
        with pytest.raises(ValueError, match="overflow"):
            fit.predict(frame * 1e200)


@every_method
def test_threads_and_memory_change_no_bit(name):
    n = 3000 if name in ("pam", "dbscan") else 30_000
    X = xc.datasets.simulate_exposures(n, 8, 3, separation=2, rng=0)[0]
    with xc.config(threads=3):
        expected = run(name, X, 3, eps=0.8)
    with xc.config(threads=1, memory="8 MB"):
        assert_same_bits(run(name, X, 3, eps=0.8), expected)


@pytest.mark.parametrize(
    ("name", "n", "p"),
    [
        ("pam", 4000, 8),
        ("dbscan", 8000, 8),
        ("dbscan", 30_000, 2),
        ("mixture", 60_000, 16),
        ("fuzzy", 60_000, 16),
    ],
)
def test_memory_is_bounded(name, n, p):
    """Every row is in every neighbourhood. The mixture's features would take 73 MB."""
    X = xc.datasets.simulate_exposures(n, p, 2, separation=2, rng=0)[0]
    options = {"covariance": "full"} if name == "mixture" else {}
    run(name, X[:100], eps=50, **options)
    with traced() as used, xc.config(memory="8 MB"):
        assert run(name, X, eps=50, **options).sizes.sum() == n
    # The budget is for scratch. Each row also has its results, or its links in a k-d tree.
    assert used.peak < 8e6 + (400 if p == 2 else 64) * n


@every_method
def test_a_gpu_gives_the_hosts_answer_on_the_host(cupy, name):
    X = xc.datasets.simulate_exposures(200, 4, 3, separation=2, rng=0)[0]
    fit = run(name, X, 3, eps=0.6, device="cuda")
    assert (type(fit.labels), fit.device) == (np.ndarray, "cuda:0")
    assert_same(fit.labels, run(name, X, 3, eps=0.6).labels)
