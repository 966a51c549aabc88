"""Figures of weighted rows."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.backends import assert_close
from tests.plot.drawn import faults, new_axes, note, table, tagged

X, LABELS = table(200, 3, 3)
LABELS = np.where(np.arange(200) == 1, -1, LABELS)
WEIGHTS = np.random.default_rng(0).lognormal(8, 1, 200) * (np.arange(200) % 50 > 0)
LEFT_OUT = "1 row in no cluster is left out. 4 rows with a weight of 0 are left out."
INCOMPLETE = X.mask(np.random.default_rng(1).random(X.shape) < 0.1)
INCOMPLETE.iloc[0] = 1e3  # it has no weight


def statistic(name):
    """From Table 1, (variables, the clusters and Overall)."""
    numbers = xc.table1(INCOMPLETE, LABELS, weights=WEIGHTS).numbers
    return numbers.loc[numbers["statistic"] == name, "value"].to_numpy().reshape(3, 4)


def test_profiles_have_table_ones_means():
    means = statistic("mean")
    expected = (means[:, :3] - means[:, 3:]) / statistic("sd")[:, 3:]
    ax = xc.plot.profiles(INCOMPLETE, LABELS, weights=WEIGHTS, ax=new_axes())
    assert_close(ax.images[0].get_array().data, expected)
    assert note(ax.figure) == f"Means and SDs are weighted. {LEFT_OUT}"
    fig = xc.plot.profile_bars(INCOMPLETE, LABELS, weights=WEIGHTS, fig=Figure())
    bars = [[bar.get_width() for bar in tagged(ax, "profile")] for ax in fig.axes]
    assert_close(np.transpose(bars), expected)
    assert "weighted; counts are not" in fig.get_supxlabel()
    assert not faults(fig)


def test_boxes_have_table_ones_quartiles():
    fig = xc.plot.boxplots(INCOMPLETE, LABELS, weights=WEIGHTS, fig=Figure())
    for gid, at, name in (("whiskers", 1, "q1"), ("median", 0, "median"), ("whiskers", 3, "q3")):
        drawn = [[line.get_ydata()[at] for line in tagged(ax, gid)] for ax in fig.axes]
        assert_close(drawn, statistic(name)[:, :3])
    assert all(ax.get_ylim()[1] < 100 for ax in fig.axes)
    assert note(fig) == f"Medians and quartiles are weighted. {LEFT_OUT}"


def test_the_most_telling_variable_is_so_in_the_population():
    labels, noise = np.arange(300) % 3, np.random.default_rng(0).normal(size=(300, 2))
    rows = noise + np.column_stack([9 * (labels == 2), 2 * (labels == 1)])
    for weights, name in ((None, 0), (np.where(labels == 2, 1e-3, 1), 1)):
        ax = xc.plot.profiles(rows, labels, weights=weights, top=1, ax=new_axes())
        every = xc.plot.profiles(rows, labels, weights=weights, ax=new_axes())
        assert_close(ax.images[0].get_array().data[0], every.images[0].get_array().data[name])


def test_figures_of_weighted_results_say_so():
    sweep = xc.choose_k(X, ks=[2, 3], weights=WEIGHTS, rng=0)
    stability = xc.stability(X, sweep, bootstraps=2, references=2, rng=0)
    for fig in (
        xc.plot.silhouette(xc.silhouette(X, LABELS, weights=WEIGHTS), ax=new_axes()).figure,
        xc.plot.criteria(sweep, fig=Figure()),
        xc.plot.stability(stability, fig=Figure()),
    ):
        assert "are weighted" in note(fig)


def test_clusters_with_no_weight_at_all_are_refused():
    with pytest.raises(ValueError, match="weights are 0 in all clusters"):
        xc.plot.boxplots(X, LABELS, weights=LABELS < 0, fig=Figure())
