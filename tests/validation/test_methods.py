"""PAM, mixtures, fuzzy c-means and DBSCAN, with all that judges, tabulates and draws clusters."""

import inspect

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.cluster.test_mixture import COUNTS, mixed
from tests.plot.drawn import faults, new_axes, note, tagged
from xpcluster._cluster.methods import METHODS

WITH_K = ["pam", "mixture", "fuzzy"]
CORNERS = np.repeat([[0, 0, 0], [7, 0, 2], [3, 8, 5]], 40, axis=0)
X = CORNERS + np.random.default_rng(0).normal(size=CORNERS.shape)
FRAME = pd.DataFrame(X, np.arange(120) + 500, ["lead", "pfos", "mep"])
EPS = {"eps": 1.5}


@pytest.mark.parametrize("name", [*WITH_K, "dbscan"])
def test_the_table_offers_only_options_that_the_function_has(name):
    assert set(METHODS[name].options) <= set(inspect.signature(getattr(xc, name)).parameters)


@pytest.mark.parametrize("name", WITH_K)
def test_choose_k(backend, name):
    sweep = xc.choose_k(backend(X), name, range(1, 5), nstart=2, rng=3)
    alone = getattr(xc, name)(X, 4, nstart=2, rng=3)
    assert sweep.k == 3
    assert ("BIC" in sweep.reason) == (name == "mixture")
    assert backend.holds(sweep.labels(4))
    assert_same(sweep.labels(4), alone.labels)
    assert sweep.table["silhouette"][4] == pytest.approx(silhouette_score(X, alone.labels))
    if name == "mixture":
        assert sweep.table["bic"][4] == pytest.approx(alone.bic)


@pytest.mark.parametrize("name", WITH_K)
def test_the_gap_statistic(name):
    assert xc.choose_k(X, name, [2, 3, 4], criteria="gap", references=4, nstart=2, rng=0).k == 3


def test_bic_can_find_no_clusters_and_passes_over_degenerate_ones():
    cloud = np.random.default_rng(0).normal(size=(200, 2))
    sweep = xc.choose_k(cloud, "mixture", [1, 2, 3], nstart=3, rng=0)
    assert sweep.k == 1
    assert "BIC finds no clusters" in repr(sweep)
    sweep = xc.choose_k(np.r_[cloud, [[500, 500]]], "mixture", [1, 2], nstart=3, rng=0)
    assert (sweep.k, sweep.table["bic"].idxmin()) == (1, 2)
    assert "BIC passes over k = 2" in repr(sweep)


def test_a_k_with_an_empty_cluster_is_not_suggested():
    rows = xc.datasets.simulate_exposures(300, 40, 3, separation=0.5, rng=0)[0]
    sweep = xc.choose_k(rows, "fuzzy", [2, 8], nstart=2, rng=0)
    assert sweep.fit(8).sizes.min() == sweep.table["smallest"][8] == 0
    assert "At k = 8 a cluster has no row" in repr(sweep)
    assert "collapsed" in repr(sweep)
    assert not xc.choose_k(rows, "fuzzy", [8], nstart=2, rng=0).best


def test_a_mixed_table_is_scored_by_gower():
    frame = mixed(300)[0]
    frame.iloc[0] = np.nan
    options = {"kinds": COUNTS, "nstart": 2, "rng": 0}
    sweep = xc.choose_k(frame, "mixture", range(1, 5), **options)
    assert (sweep.k, sweep.metric) == (3, "gower")
    assert sweep.labels(3).index.equals(frame.index)
    assert not faults(xc.plot.criteria(sweep, fig=Figure()))
    # With two starts, a Jaccard index falls to 0.8.
    steady = xc.stability(frame, 3, "mixture", bootstraps=3, **options | {"nstart": 10})
    assert steady.jaccard.min() > 0.85
    assert steady.silhouette == pytest.approx(sweep.table["silhouette"][3])
    with pytest.raises(ValueError, match="Gower"):
        xc.choose_k(frame, "mixture", metric="euclidean")


def test_missing_values_in_an_array(backend):
    incomplete = backend(np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X))
    assert xc.choose_k(incomplete, "mixture", [2, 3], nstart=2, rng=0).k == 3
    steady = xc.stability(incomplete, 3, "mixture", bootstraps=2, nstart=2, rng=0)
    assert host(steady.jaccard).min() > 0.85


def test_resamples_keep_a_mask():
    hidden = np.random.default_rng(0).random(X.shape) < 0.1
    forms = np.ma.masked_array(np.where(hidden, -999, X), hidden), np.where(hidden, np.nan, X)
    found = [xc.stability(each, 3, "mixture", bootstraps=2, nstart=2, rng=0) for each in forms]
    assert_same(*(each.jaccard for each in found))


def test_a_resample_may_lose_every_value_of_a_column():
    frame = FRAME.assign(rare=[1.5, 2.5, *[np.nan] * 118])
    steady = xc.stability(
        frame, 3, "mixture", kinds={"rare": "continuous"}, bootstraps=12, nstart=2, rng=0
    )
    assert steady.jaccard.min() > 0.9


@pytest.mark.parametrize("name", [*WITH_K, "dbscan"])
def test_stability(backend, name):
    options = EPS if name == "dbscan" else {"k": 3, "nstart": 2}
    steady = xc.stability(backend(X), method=name, bootstraps=3, references=1, rng=0, **options)
    assert len(steady.table) == 3
    assert host(steady.jaccard).min() > 0.8
    assert (steady.reference_silhouette < steady.silhouette).all()


def test_refusals():
    with pytest.raises(ValueError, match="no k to choose"):
        xc.choose_k(X, "dbscan")
    with pytest.raises(ValueError, match="needs eps"):
        xc.stability(X, method="dbscan")
    with pytest.raises(ValueError, match="leave out k"):
        xc.stability(X, 3, "dbscan", **EPS)
    with pytest.raises(ValueError, match="bic needs a likelihood"):
        xc.choose_k(X, "pam", criteria="bic")
    with pytest.raises(ValueError, match="works on rows of data"):
        xc.choose_k(xc.dist(X), "fuzzy")


@pytest.mark.parametrize("name", [*WITH_K, "dbscan"])
def test_results_go_to_the_silhouette_the_table_and_the_plots(name):
    fit = xc.dbscan(FRAME, **EPS) if name == "dbscan" else getattr(xc, name)(FRAME, 3, rng=0)
    kept = fit.labels >= 0
    assert kept.all() == (name != "dbscan")
    widths = xc.silhouette(FRAME, fit)
    assert widths.mean == pytest.approx(silhouette_score(X[kept], fit.labels[kept]))
    text = xc.table1(FRAME, fit.labels).to_markdown()
    assert all(str(size) in text.splitlines()[0] for size in fit.sizes)
    assert not faults(xc.plot.clusters(FRAME, fit.labels, ax=new_axes()).figure)
    assert not faults(xc.plot.profiles(FRAME, fit.labels, ax=new_axes()).figure)


def test_the_k_distance_plot_shows_where_rows_become_core(backend):
    ax = xc.plot.k_distance(backend(X), min_samples=4, ax=new_axes(), **EPS)
    assert_close(tagged(ax, "radii")[0].get_ydata(), np.sort(np.sort(cdist(X, X))[:, 3]))
    share = xc.dbscan(X, min_samples=4, **EPS).core.mean()
    assert tagged(ax, "share")[0].get_text() == f"eps = 1.5: {share:.0%} are core rows"
    assert not faults(ax.figure)


def test_a_sampled_k_distance_plot_measures_against_all_rows():
    ax = xc.plot.k_distance(X, sample=30, ax=new_axes())
    radii = tagged(ax, "radii")[0].get_ydata()
    assert np.isin(radii.round(9), np.sort(cdist(X, X))[:, 4].round(9)).all()
    assert "30 random rows, each measured against all 120" in note(ax.figure)
    with pytest.raises(ValueError, match="more than the 120 rows"):
        xc.plot.k_distance(X, min_samples=121)
