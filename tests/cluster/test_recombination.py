"""k-means improves on its best start, and says truthfully how sure it is."""

import itertools

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.cluster.test_kmeans import assert_converged, assert_no_row_can_move
from xpcluster._cluster.kmeans import lloyd, recombination, wide
from xpcluster._core.rows import Rows

SKEWED = xc.scale(np.exp(xc.datasets.simulate_exposures(600, 8, rng=3)[0] / 2))


def grid_of_blobs(side, rows, seed=0):
    centers = np.array(list(itertools.product(range(side), repeat=2)), float)
    return centers.repeat(rows, 0) + np.random.default_rng(seed).normal(0, 0.2, (side**2 * rows, 2))


def least_wss_on_a_line(values, k):
    """By dynamic programming, which is exact in one column."""
    x = np.sort(values)
    sums, squares = (np.r_[0, np.cumsum(each)] for each in (x, x * x))
    first, last = np.triu_indices(len(x) + 1, 1)
    cost = np.full((len(x) + 1,) * 2, np.inf)
    cost[first, last] = (
        squares[last] - squares[first] - (sums[last] - sums[first]) ** 2 / (last - first)
    )
    best = cost[0]
    for _ in range(k - 1):
        best = (best[:, None] + cost).min(axis=0)
    return best[-1]


def test_every_seed_gives_the_same_clusters_where_the_starts_alone_do_not():
    alone = [xc.kmeans(SKEWED, 9, recombine=False, rng=seed).tot_withinss for seed in range(10)]
    fits = [xc.kmeans(SKEWED, 9, rng=seed) for seed in range(10)]
    assert len(set(np.round(alone, 6))) > 5
    for fit in fits:
        assert_same(fit.labels, fits[0].labels)
        assert fit.tot_withinss <= min(alone)
    assert_converged(fits[0], SKEWED, 9)
    assert_no_row_can_move(SKEWED, fits[0].labels)


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_exact_optimum_of_one_column(seed):
    values = np.random.default_rng(seed).lognormal(size=400)
    assert_close(
        xc.kmeans(values, 15, rng=seed).tot_withinss, least_wss_on_a_line(values, 15), 1e-9
    )


@pytest.mark.parametrize("most_rows", [recombination.MOST_ROWS, 0])
def test_each_of_many_blobs_gets_a_center(monkeypatch, most_rows):
    """With a limit of no rows, the offspring stop at a tolerance, as on a very large table."""
    for module in ("kmeans", "halving"):
        monkeypatch.setattr(f"xpcluster._cluster.kmeans.{module}.MOST_ROWS", most_rows)
    X = grid_of_blobs(9, 70)
    true = xc.kmeans(X, 81, init=X.reshape(81, 70, 2).mean(axis=1)).tot_withinss
    assert xc.kmeans(X, 81, recombine=False, rng=0).tot_withinss > 1.01 * true
    fit = xc.kmeans(X, 81, rng=0)
    assert fit.tot_withinss < 1.001 * true
    assert (fit.settled is None) == (most_rows == 0)


def test_every_backend_breeds_alike(backend):
    X, weights = SKEWED[:150, :3], 1.0 + np.arange(150) % 3
    expected = xc.kmeans(X, 7, nstart=2, weights=weights, rng=0)
    fit = xc.kmeans(backend(X), 7, nstart=2, weights=weights, rng=0)
    assert_same(fit.labels, expected.labels)
    assert (fit.n_offspring, fit.n_recurred) == (expected.n_offspring, expected.n_recurred)
    alone = xc.kmeans(X, 7, nstart=2, weights=weights, recombine=False, rng=0)
    assert fit.tot_withinss < alone.tot_withinss


def test_starts_that_agree_need_no_offspring():
    fit = xc.kmeans(grid_of_blobs(2, 50) * [5, 5], 4, rng=0)
    assert (fit.n_offspring, fit.settled) == (0, True)
    assert f"reached by {fit.n_best} of 20 starts" in repr(fit)


@pytest.mark.parametrize(
    "options", [{"nstart": 1}, {"init": SKEWED[:9]}, {"algorithm": "lloyd"}, {"recombine": False}]
)
def test_options_that_keep_the_best_start_as_it_is(options):
    fit = xc.kmeans(SKEWED, 9, rng=0, **options)
    assert (fit.n_offspring, fit.n_recurred, fit.settled) == (0, 0, None)
    assert fit.tot_withinss > xc.kmeans(SKEWED, 9, rng=0).tot_withinss


def test_the_gain_counts_for_the_best_start_alone():
    alone, fit = (xc.kmeans(SKEWED, 9, recombine=on, rng=0) for on in (False, True))
    expected = alone.start_withinss.copy()
    expected[expected.argmin()] = fit.tot_withinss
    assert_same(fit.start_withinss, expected)
    assert fit.tot_withinss < alone.tot_withinss
    assert fit.n_best == 1
    assert f"{fit.n_offspring} offspring, {fit.n_recurred} of which came back" in repr(fit)


def test_a_search_that_does_not_settle_says_so():
    X = np.random.default_rng(0).normal(size=(300, 10))
    first, second = (xc.kmeans(X, 30, rng=seed) for seed in range(2))
    assert first.tot_withinss != second.tot_withinss
    assert first.settled is second.settled is False
    assert "not settled" in repr(first)
    assert any("seldom recurred" in text for text in xc.analyze(X, k=30, bootstraps=0).cautions)


def test_the_wss_of_a_sweep_never_rises(monkeypatch):
    """Even if random starts, and offspring that gain nothing, leave a larger k behind."""
    X = 9 * grid_of_blobs(5, 8)
    options = {"ks": range(10, 22), "criteria": "wss", "nstart": 2, "init": "random", "rng": 10}
    assert (np.diff(xc.choose_k(X, recombine=False, **options).table["wss"]) > 0).any()
    monkeypatch.setattr(recombination.Recombination, "_evolve", lambda *_: None)
    sweep = xc.choose_k(X, **options)
    assert (np.diff(sweep.table["wss"]) < 0).all()
    for k in options["ks"]:
        assert_converged(sweep.fit(k), X, k)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_wide_table_gives_the_fit_that_all_its_columns_give(backend, monkeypatch, dtype):
    X = (xc.datasets.simulate_exposures(30, 80, 3, rng=0)[0] + 100).astype(dtype)
    X[0] *= 1e9  # which must not drown the others
    X[2], weights = X[1], np.arange(30.0) % 4
    assert wide.is_wide(Rows.of(X))
    fit = xc.kmeans(backend(X), 3, nstart=2, weights=weights, rng=0)
    monkeypatch.setattr(wide, "is_wide", lambda _: False)
    expected = xc.kmeans(X, 3, nstart=2, weights=weights, rng=0)
    assert_same(fit.labels, expected.labels)
    assert_close(fit.centers, expected.centers, 4 * np.finfo(dtype).eps)
    assert_close(host(fit.start_withinss), expected.start_withinss, 1e-9)


@pytest.mark.parametrize("method", ["kmeans", "ward"])
def test_resamples_and_references_of_a_wide_table_are_those_of_all_its_columns(monkeypatch, method):
    X = xc.datasets.simulate_exposures(40, 100, 3, rng=0)[0]
    assert wide.is_wide(Rows.of(X))
    found = xc.stability(X, 3, method, bootstraps=10, references=4, rng=0)
    monkeypatch.setattr("xpcluster._distance.wide.is_wide", lambda _: False)
    expected = xc.stability(X, 3, method, bootstraps=10, references=4, rng=0)
    assert_close(found.table.to_numpy(), expected.table.to_numpy(), 1e-9)
    assert_close(found.reference_silhouette, expected.reference_silhouette, 1e-9)


def test_the_methods_paragraph_names_offspring_only_if_there_were_any():
    study = xc.analyze(SKEWED, k=9, bootstraps=0)
    offspring = xc.kmeans(xc.scale(SKEWED), 9, rng=1).n_offspring
    assert f"{offspring} further starts bred from the best" in study.methods
    assert "bred" not in xc.analyze(grid_of_blobs(2, 50), k=4, bootstraps=0).methods
    assert "200 starts" in xc.analyze(SKEWED, k=9, recombine=False, bootstraps=0).methods


def test_a_wide_table_waits_no_more_for_more_starts(standin, cupy):
    X = cupy.asarray(
        np.random.default_rng(0).normal(size=(30, 80)) + np.arange(30)[:, None] % 2 * 9
    )

    def syncs(nstart):
        with standin.measure() as used:
            assert xc.kmeans(X, 2, nstart=nstart, rng=0).n_offspring == 0
        return used.syncs

    assert syncs(10) == syncs(30)


def test_extrapolation_saves_steps_and_still_ends_at_a_local_optimum(monkeypatch):
    X = np.random.default_rng(0).normal(size=(25_000, 4))

    def fit_and_steps():
        steps, run = [], lloyd.BatchedLloyd._run
        with monkeypatch.context() as patch:
            patch.setattr(
                lloyd.BatchedLloyd,
                "_run",
                lambda self, n, *rest, **more: steps.append(n) or run(self, n, *rest, **more),
            )
            return xc.kmeans(X, 8, rng=0), sum(steps)

    fit, steps = fit_and_steps()
    monkeypatch.setattr(lloyd, "_MOST_EXTRAPOLATIONS", 0)
    plain, plain_steps = fit_and_steps()
    assert steps < 0.8 * plain_steps
    assert fit.tot_withinss < 1.001 * plain.tot_withinss
    assert_converged(fit, X, 8)
    squares, sizes = ((X[:, None] - fit.centers) ** 2).sum(axis=2), np.bincount(fit.labels)
    own = np.eye(8, dtype=bool)[fit.labels]
    saved_by_leaving = (squares * sizes / (sizes - 1))[own]
    cost_of_joining = np.where(own, np.inf, squares * sizes / (sizes + 1)).min(axis=1)
    assert (cost_of_joining >= saved_by_leaving - 1e-9).all()


def test_the_option_is_checked():
    with pytest.raises(TypeError, match="recombine must be True or False"):
        xc.kmeans(SKEWED, 2, recombine="no")
