import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, by_first_appearance, host
from tests.r import ANSWERS
from xpcluster._cluster.kmeans import halving, seeding
from xpcluster._cluster.weighted_data import WeightedData
from xpcluster._core.arguments import child_streams
from xpcluster._inputs.arrays import check_array

X, RUGGED = ANSWERS["x"], ANSWERS["rugged"]


def assert_converged(fit, data, k, weights=None):
    """What every converged fit promises."""
    values = host(data).astype(float).reshape(data.shape[0], -1)
    labels, centers = host(fit.labels), host(fit.centers)
    w = np.ones(len(values)) if weights is None else weights
    rounding = 8 * np.finfo(centers.dtype).eps * np.abs(values[w > 0]).max()
    means = [np.average(values[labels == c], axis=0, weights=w[labels == c]) for c in range(k)]
    assert fit.converged
    assert_close(centers, means, 0, rounding)
    assert_same(fit.predict(data), labels)
    assert_same(fit.sizes, np.bincount(labels))
    assert (np.diff(centers.mean(axis=1, dtype=float)) >= 0).all()
    assert_close(fit.tot_withinss, oracles.wss(values, labels, w), atol=1e-20)
    assert_close(fit.totss, oracles.wss(values, 0 * labels, w), atol=1e-20)
    assert_close(host(fit.withinss).sum() + fit.betweenss, fit.totss, atol=1e-20)


def assert_no_row_can_move(values, labels, weights=None):
    reached = oracles.wss(values, labels, weights)
    for row, cluster in np.ndindex(len(labels), labels.max() + 1):
        moved = labels.copy()
        moved[row] = cluster
        assert oracles.wss(values, moved, weights) >= reached * (1 - 1e-10) - 1e-20


def test_lloyd_from_given_centres_equals_r(backend):
    fit, expected = xc.kmeans(backend(X), 4, init=X[:4], algorithm="lloyd"), ANSWERS["lloyd"]
    assert_same(by_first_appearance(fit.labels), by_first_appearance(expected["labels"]))
    assert_close(np.sort(host(fit.withinss)), np.sort(expected["withinss"]))
    assert_close(fit.totss, expected["totss"])
    assert (fit.n_iter, fit.start_withinss.shape) == (expected["iter"], (1,))


@pytest.mark.parametrize("k", [3, 6, 10])
def test_optima_are_as_good_as_rs(k):
    fit, in_r = xc.kmeans(RUGGED["x"], k, nstart=400, rng=0), RUGGED["kmeans"][str(k)]
    # Both are random searches: 400 starts fix the mean to about a part in a thousand.
    assert fit.start_withinss.mean() <= in_r["mean"] * 1.002
    assert fit.tot_withinss <= in_r["best"] * (1 + 1e-12)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_backend_starts_and_ends_alike(backend, init, dtype):
    data = backend(X, dtype)
    fit, on_cpu = (
        xc.kmeans(rows, 5, nstart=4, init=init, rng=3) for rows in (data, X.astype(dtype))
    )
    assert_converged(fit, data, 5)
    assert_same(fit.labels, on_cpu.labels)
    assert_close(fit.start_withinss, on_cpu.start_withinss, 1e-12)
    assert backend.holds(fit.labels, fit.centers, fit.sizes, fit.withinss, fit.start_withinss)
    assert fit.centers.dtype == data.dtype


@pytest.mark.parametrize("weighted", [False, True])
def test_hartigan_leaves_no_move(backend, weighted):
    weights = np.random.default_rng(0).lognormal(size=70) if weighted else None
    options = {"init": X[:8], "weights": weights}
    fit = xc.kmeans(backend(X), 8, **options)
    assert_no_row_can_move(X, host(fit.labels), weights)
    assert fit.tot_withinss < xc.kmeans(X, 8, algorithm="lloyd", **options).tot_withinss


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["hartigan", "lloyd"]),
    st.sampled_from(["k-means++", "random"]),
    st.booleans(),
)
def test_small_lattices_full_of_ties(seed, algorithm, init, weighted):
    random = np.random.default_rng(seed)
    values = random.integers(4, size=(random.integers(4, 16), random.integers(1, 4))) / 10
    weights = np.r_[1, random.integers(3, size=len(values) - 1)] / 3 if weighted else None
    k = (
        random.integers(len(np.unique(values if weights is None else values[weights > 0], axis=0)))
        + 1
    )
    fit = xc.kmeans(values, k, nstart=2, init=init, algorithm=algorithm, weights=weights, rng=seed)
    assert_converged(fit, values, k, weights)
    if algorithm == "hartigan":
        assert_no_row_can_move(values, fit.labels, weights)


@pytest.mark.filterwarnings("ignore::xpcluster.ConvergenceWarning")
@pytest.mark.parametrize("way", ["one worker", "by_passes"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skipping_rows_changes_no_label_early_or_late_in_lloyd(request, dtype, way):
    if way == "by_passes":
        request.getfixturevalue(way)
    values, _ = xc.datasets.simulate_exposures(20_000, 9, dtype=dtype, rng=1)
    for steps in (3, 10, 30, 1000):
        fit = xc.kmeans(values, 7, init=values[:7], algorithm="lloyd", max_iter=steps)
        expected = oracles.lloyd(values.astype(float), values[:7], steps)
        assert fit.converged == (steps == 1000)
        assert_same(by_first_appearance(fit.labels), by_first_appearance(expected))


@pytest.mark.parametrize("sizes", [(), (20, 40)])
def test_large_data_converges_its_survivors(backend, monkeypatch, sizes):
    values = RUGGED["x"]
    monkeypatch.setattr(halving, "THOROUGH_ROWS", 10)
    monkeypatch.setattr(halving, "SAMPLE_SIZES", sizes)
    monkeypatch.setattr(halving, "ROWS_PER_CLUSTER", 1)
    fit = xc.kmeans(backend(values), 6, nstart=8, rng=0)
    assert_converged(fit, backend(values), 6)
    assert_no_row_can_move(values, host(fit.labels))
    assert fit.tot_withinss == host(fit.start_withinss).min()
    assert_same(fit.labels, xc.kmeans(values, 6, nstart=8, rng=0).labels)
    assert_same(fit.labels, xc.choose_k(backend(values), ks=[2, 6, 7], nstart=8, rng=0).labels(6))


@pytest.mark.parametrize("seed", range(4))
def test_halving_loses_under_a_part_in_10_000_to_running_every_start_out(monkeypatch, seed):
    values, _ = xc.datasets.simulate_exposures(100_000, dtype=np.float32, rng=seed)
    fit = xc.kmeans(values, 8, rng=0)
    assert_converged(fit, values, 8)
    monkeypatch.setattr(halving, "THOROUGH_ROWS", len(values))
    monkeypatch.setattr(halving, "SAMPLE_SIZES", ())
    # The two searches have different starts, and so may end in neighbouring optima.
    assert fit.tot_withinss <= xc.kmeans(values, 8, rng=0).tot_withinss * (1 + 1e-4)


@pytest.mark.parametrize("apart", [0, 1000])
def test_a_dozen_far_rows_among_a_million_are_found(apart):
    values, _ = xc.datasets.simulate_exposures(1_000_000, 4, dtype=np.float32, rng=0)
    values[::2, 0] += apart  # which leaves the dozen no farther from the mean than the rest
    values[500_000:500_024:2, 1:] += 300
    fit = xc.kmeans(values, 4, rng=0)
    assert_same(np.flatnonzero(fit.labels == fit.labels[500_000]), range(500_000, 500_024, 2))


def test_samples_of_few_distinct_or_weighted_rows():
    values = np.r_[np.zeros(60_000), np.ones(60_000), 1 + 1e-9, 900]
    fit = xc.kmeans(values, 3, weights=np.r_[np.ones(120_001), 0], rng=0)
    assert_same(fit.centers[:, 0], [0, 1, 1 + 1e-9])
    assert fit.n_best == 20


def test_how_many_starts_reached_the_best():
    assert xc.kmeans([0, 1, 10, 11], 2, nstart=7, rng=0).n_best == 7
    fit = xc.kmeans(RUGGED["x"], 6, nstart=50, rng=0)
    assert 1 <= fit.n_best == np.isclose(fit.start_withinss, fit.tot_withinss, 1e-9).sum() < 50


@pytest.mark.parametrize(
    ("n", "p", "k"), [(24, 3000, 3), (330, 2, 300), (9, 2, 1), (9, 2, 9), (1, 1, 1)]
)
def test_any_shape(backend, n, p, k):
    data = backend(np.random.default_rng(0).normal(size=(n, p)))
    assert_converged(xc.kmeans(data, k, nstart=2, rng=0), data, k)


def test_offset_dwarfs_spread(backend):
    data = backend(np.array([0, 1, 2, 10, 11, 12]) + 1e5, np.float32)
    fit = xc.kmeans(data, 2, nstart=2, rng=0)
    assert_same(fit.labels, [0, 0, 0, 1, 1, 1])
    assert_same(fit.predict(data), fit.labels)
    assert fit.tot_withinss == 4


def test_an_outlier_that_passes_through_leaves_no_trace(backend):
    data = backend([0.1, 0.2, 0.3, 5.1, 5.2, 1e17])
    fit = xc.kmeans(data, 3, init=[0, 5, -9], algorithm="lloyd")
    assert_close(fit.centers, [[0.2], [5.15], [1e17]], 1e-14)


def test_long_float32_sums(backend):
    data = backend(np.tile([-0.25, 0.25, 999.75, 1000.25], 750_000), np.float32)
    fit = xc.kmeans(data, 2, init=[1, 999], algorithm="lloyd")
    assert_same(fit.centers, [[0], [1000]])
    assert fit.tot_withinss == 187_500


@pytest.mark.parametrize("init", ["k-means++", "random", [1, 2, 3, 4]])
def test_k_above_the_distinct_rows(backend, init):
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        xc.kmeans(backend(np.repeat([1, 2, 7], 500)), 4, init=init)
    with pytest.raises(ValueError, match="only 1 distinct row"):
        xc.kmeans(backend([0.0, -0.0]), 2)


@pytest.mark.parametrize("algorithm", ["hartigan", "lloyd"])
def test_empty_clusters_are_refilled(backend, algorithm):
    data = backend([4, 5, 0, 0, 4])
    fit = xc.kmeans(data, 3, init=[-1, 4, -6], algorithm=algorithm)
    assert_converged(fit, data, 3)
    assert fit.tot_withinss == 0
    assert_converged(
        xc.kmeans(backend(X), 12, init=np.zeros((12, 6)), algorithm=algorithm), backend(X), 12
    )


def test_stopped_early(backend):
    with pytest.warns(xc.ConvergenceWarning, match="max_iter=2") as caught:
        fit = xc.kmeans(backend(RUGGED["x"]), 6, init=RUGGED["x"][:6], max_iter=2)
    assert (fit.converged, fit.n_iter, caught[0].filename) == (False, 2, __file__)
    expected = oracles.lloyd(RUGGED["x"], RUGGED["x"][:6], steps=2)
    assert_same(by_first_appearance(fit.labels), by_first_appearance(expected))


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("unit", [1, 1e-100, 1e100])
def test_a_row_of_no_weight_moves_no_centre(backend, init, unit):
    weights = backend(np.array([3, 3, 0]) * float(unit))
    fit = xc.kmeans(
        backend([0, 4, 900], np.float32), 2, nstart=3, init=init, weights=weights, rng=0
    )
    assert_same(fit.centers, [[0], [4]])
    assert_same(fit.labels, [0, 1, 1])
    assert_close(fit.totss, 24.0 * unit)


def test_weights_equal_repeated_rows(backend):
    counts = np.random.default_rng(0).integers(1, 5, 70)
    options = {"init": X[:4], "algorithm": "lloyd"}
    weighted = xc.kmeans(backend(X), 4, weights=counts, **options)
    repeated = xc.kmeans(np.repeat(X, counts, axis=0), 4, **options)
    assert_close(weighted.centers, repeated.centers)
    assert_close(weighted.withinss, repeated.withinss)


def test_seeds_are_drawn_by_weight_and_squared_distance(backend):
    values, weights = np.zeros(600), np.full(600, 1e4)  # so that the first seed is at 0
    values[[10, 599]], weights[[10, 599]] = [8, -1], [1, 64]  # equal chances, and equal potentials
    weighted = WeightedData(check_array(backend(values)), check_array(backend(weights)))
    second = host(seeding.seed(weighted, "k-means++", child_streams(0, 200), 2))[:, 1, 0]
    assert 70 < np.sum(second == 8) < 130
    assert 70 < np.sum(second == -1) < 130


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"k": True}, "k must be a whole number"),
        ({"nstart": 0}, "nstart"),
        ({"max_iter": 0}, "max_iter"),
        ({"algorithm": "elkan"}, "hartigan, lloyd"),
        ({"init": "kmeans++"}, r"k-means\+\+, random"),
        ({"init": [1, 2, 3]}, "2 centres of 1 columns, not 3 x 1"),
        ({"init": [1, np.nan]}, "init has a missing value"),
        ({"weights": [1, -1, 1]}, "row 1 has -1"),
        ({"weights": [1, 1, np.nan]}, "row 2 has nan"),
        ({"weights": [1, 1]}, "each of the 3 rows"),
        ({"weights": [0, 0, 0]}, "all zero"),
        ({"weights": [0, 0, 1]}, "1 distinct row of positive weight"),
    ],
)
def test_bad_arguments(backend, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xc.kmeans(backend([0, 4, 900]), **{"k": 2} | options)


def test_predict_matches_columns_by_name():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    fit = pickle.loads(pickle.dumps(xc.kmeans(frame, 3, rng=0)))
    new = frame[list("fedcba")].assign(site="x").iloc[::-2]
    pd.testing.assert_series_equal(fit.predict(new), fit.labels.iloc[::-2])
    with pytest.raises(ValueError, match="lacks the columns 'c'"):
        fit.predict(frame.drop(columns="c"))
    with pytest.raises(ValueError, match="5 columns, and the fit has 6"):
        fit.predict(X[:, :5])
    with pytest.raises(ValueError, match="overflow"):
        fit.predict(X[:1] * 1e200)


def test_no_sync_for_each_start_or_row(standin, cupy):
    def syncs(n, nstart):
        data = cupy.asarray(
            np.random.default_rng(0).normal(size=(n, 8)) + np.arange(n)[:, None] % 3 * 50
        )
        with standin.measure() as used:
            xc.kmeans(data, 3, nstart=nstart, recombine=False, rng=0)
        return used.syncs, used.bytes_to_host / data.nbytes

    assert syncs(300, 2)[0] == syncs(300, 40)[0] == syncs(4800, 2)[0]
    assert syncs(4800, 2)[1] < 0.05


def test_syncs_are_rarer_than_passes(standin, cupy, by_passes):
    values, _ = xc.datasets.simulate_exposures(3000, 4, rng=0)
    with standin.measure() as used:
        fit = xc.kmeans(cupy.asarray(values), 9, nstart=10, algorithm="lloyd", rng=0)
    passes = sum(count for name, count in used.kernels.items() if name.startswith("assign"))
    assert fit.n_iter <= passes
    assert used.syncs <= passes / 4 + 15


@pytest.mark.parametrize("n", [5_100, 30_000])
def test_starts_that_stopped_early_are_not_counted_as_best(n):
    fit = xc.kmeans(np.random.default_rng(0).normal(size=(n, 5)), 3, recombine=False, rng=0)
    assert fit.n_best == np.isclose(fit.start_withinss, fit.tot_withinss, 1e-9).sum()
    assert fit.n_best <= fit.n_finished <= 3
    assert f"at least {fit.n_best} of 20" in repr(fit)
