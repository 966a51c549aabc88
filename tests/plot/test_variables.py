"""Box plots, profiles and correlations."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.plot.drawn import new_axes, note, table, tagged, ticks


def with_missing(X):
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.1)


def cells(ax):
    return ax.images[0].get_array().filled(np.nan)


@pytest.mark.parametrize("log", [False, True])
def test_boxes_are_tukeys(log):
    X, labels = table(4000, 2, 2)
    X = with_missing(np.exp(2 * X))
    fig = xc.plot.boxplots(X, labels, log=log, fig=Figure())
    forward = np.log if log else np.asarray
    thinned = False
    for ax, name in zip(fig.axes, X, strict=True):
        assert (ax.get_title(), ax.get_yscale()) == (name, "log" if log else "linear")
        for code in 0, 1:
            sample = forward(X.loc[labels == code, name].dropna())
            q1, middle, q3 = np.quantile(sample, [0.25, 0.5, 0.75])
            inside = sample[np.abs(sample - (q1 + q3) / 2) <= 2 * (q3 - q1)]
            whiskers, median, outliers = (
                forward(tagged(ax, gid)[code].get_ydata())
                for gid in ("whiskers", "median", "outliers")
            )
            np.testing.assert_allclose(whiskers, [inside.min(), q1, np.nan, q3, inside.max()])
            np.testing.assert_allclose(median, middle)
            reached = np.r_[outliers, whiskers]
            np.testing.assert_allclose(np.nanmax(reached), sample.max())
            np.testing.assert_allclose(np.nanmin(reached), sample.min())
            assert len(outliers) <= 24
            thinned |= len(outliers) < len(sample) - len(inside)
    assert ("Outliers are thinned" in note(fig)) == thinned
    assert thinned or log


def test_a_log_axis_refuses_zeros_by_name():
    with pytest.raises(ValueError, match="'lead' has values of 0 or less"):
        xc.plot.boxplots(pd.DataFrame({"lead": [0, 1, 2]}), [0, 0, 1], log=True)


@pytest.mark.parametrize("log", [False, True])
def test_constant_and_empty_columns(log):
    X = pd.DataFrame({"same": [0.1] * 4, "none": np.nan, "part": [1, 2, np.nan, np.nan]})
    fig = xc.plot.boxplots(X, [0, 0, 1, 1], log=log, fig=Figure())
    fig.draw_without_rendering()
    assert [len(tagged(ax, "box")) for ax in fig.axes] == [2, 0, 1]
    drawn = cells(xc.plot.profiles(X, [0, 0, 1, 1], ax=new_axes()))
    np.testing.assert_array_equal(drawn, [[0, 0], [np.nan, np.nan], [0, np.nan]])


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e200, 0), (1e3, 1.7e9)])
def test_profiles_are_standardized_means_of_clustered_rows(unit, offset):
    X, labels = table(90, 4, 3)
    X, labels = with_missing(X), labels.mask(X.index < 7, -1)
    kept = X[labels >= 0]
    expected = ((kept - kept.mean()) / kept.std()).groupby(labels).mean()
    ax = xc.plot.profiles(X * unit + offset, labels, ax=new_axes())
    np.testing.assert_allclose(cells(ax), expected.T, atol=1e-8)
    assert ticks(ax.yaxis) == list(X)
    assert note(ax) == "7 rows in no cluster are left out."
    fig = xc.plot.profile_bars(X * unit + offset, labels, fig=Figure())
    bars = [[bar.get_width() for bar in tagged(ax, "profile")] for ax in fig.axes]
    np.testing.assert_allclose(bars, expected, atol=1e-8)


def test_of_many_variables_those_that_differ_are_kept():
    X, labels = np.random.default_rng(0).normal(size=(100, 200)), np.arange(100) % 2
    X[:, [150, 7]] += 4 * labels[:, None]
    X[:, 3] *= 1000
    ax = xc.plot.profiles(X, labels, top=2, ax=new_axes())
    fig = xc.plot.boxplots(X, labels, top=2, fig=Figure())
    assert ticks(ax.yaxis) == [ax.get_title() for ax in fig.axes] == ["column 7", "column 150"]
    assert "The 2 of 200 variables" in note(ax)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("missing", [False, True])
def test_correlations_equal_pandas(method, missing):
    X = np.exp(table(80, 5, 2)[0]).round(1).assign(same=0.1)
    X = with_missing(X) if missing else X
    ax = xc.plot.correlations(X, method=method, reorder=True, ax=new_axes())
    names = ticks(ax.xaxis)
    assert sorted(names) == sorted(X)
    np.testing.assert_allclose(cells(ax), X[names].corr(method), atol=1e-12)
    assert ax.images[0].get_clim() == (-1, 1)


def test_reordering_puts_families_together():
    random = np.random.default_rng(0)
    X = pd.DataFrame(np.tile(random.normal(size=(99, 2)), 3) + random.normal(0, 0.3, (99, 6)))
    ax = xc.plot.correlations(X, reorder=True, ax=new_axes())
    assert len({int(name) % 2 for name in ticks(ax.xaxis)[:3]}) == 1
