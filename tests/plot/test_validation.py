"""The silhouette plot, the criteria of a sweep, and stability."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.plot.drawn import new_axes, note, table, tagged, ticks


def test_silhouette_bars_names_and_captions():
    X = pd.Series([2, 0, 9, 70], index=list("abcd"))
    ax = xc.plot.silhouette(xc.silhouette(X, [5, 5, 40, -1]), ax=new_axes())
    bars = tagged(ax, "widths")
    np.testing.assert_allclose([bar.get_width() for bar in bars], [7 / 9, 5 / 7, 0])
    assert ticks(ax.yaxis) == ["b", "a", "c"]
    np.testing.assert_allclose(ax.get_yticks(), [bar.get_center()[1] for bar in bars])
    captions = [text.get_text() for text in tagged(ax, "cluster")]
    assert captions == ["5 (n = 2): 0.75", "40 (n = 1): 0.00"]
    assert tagged(ax, "mean")[0].get_xdata()[0] == pytest.approx((7 / 9 + 5 / 7) / 3)
    assert note(ax) == "1 row in no cluster is left out."


def test_a_large_silhouette_keeps_its_ends_and_its_area():
    X, labels = table(3000, 2, 2)
    result = xc.silhouette(X, labels)
    ax = xc.plot.silhouette(result, ax=new_axes())
    for code, outline in zip((0, 1), tagged(ax, "widths"), strict=True):
        widths, (x, y) = result.widths[labels == code], outline.get_paths()[0].vertices.T
        assert (x.min(), x.max()) == (min(0, widths.min()), widths.max())
        area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        assert area == pytest.approx(widths.sum(), rel=0.005)
    assert ticks(ax.yaxis) == []


def test_a_sample_says_so_and_has_every_cluster():
    X = np.arange(2000.0)
    result = xc.silhouette(X, np.r_[0, [1] * 999, [2] * 1000], sample=20, rng=0)
    ax = xc.plot.silhouette(result, ax=new_axes())
    assert "sample of 20 rows, with some of every cluster" in note(ax)
    assert f"{result.standard_error:.2g}" in note(ax)
    assert tagged(ax, "cluster")[0].get_text() == "0 (n = 1): 0.00"
    assert tagged(ax, "widths")[1].get_facecolor()[:3] == (0xD5 / 255, 0x5E / 255, 0)


@pytest.fixture(scope="module")
def sweep():
    criteria = ["wss", "silhouette", "gap"]
    return xc.choose_k(
        table(90, 3, 3)[0], "ward", criteria=criteria, sample=50, references=3, rng=0
    )


@pytest.mark.parametrize(
    ("function", "name"), [("elbow", "wss"), ("silhouette_curve", "silhouette"), ("gap", "gap")]
)
def test_curves(sweep, function, name):
    ax = getattr(xc.plot, function)(sweep, ax=new_axes())
    drawn = tagged(ax, "criterion")[0].get_xydata()
    np.testing.assert_array_equal(drawn, sweep.table[name].reset_index())
    assert tagged(ax, "best")[0].get_xdata()[0] == sweep.best[name]
    assert ("50 random rows" in note(ax)) == (name == "silhouette")


def test_error_bars_are_one_standard_error(sweep):
    (bars,) = xc.plot.gap(sweep, ax=new_axes()).collections
    lengths = [np.ptp(segment[:, 1]) for segment in bars.get_segments()]
    np.testing.assert_allclose(lengths, 2 * sweep.table["gap_se"])


def test_all_criteria_include_columns_added_later(sweep):
    later = replace(sweep, table=sweep.table.assign(bic=1.0, my_index=2.0), best={"bic": 4})
    fig = xc.plot.criteria(later, fig=Figure())
    assert [ax.get_ylabel() for ax in fig.axes][2:] == ["Gap statistic", "BIC", "my index"]
    suggestions = [text.get_text() for text in tagged(fig, "suggestion")]
    assert suggestions == ["no k suggested"] * 3 + ["k = 4", "no k suggested"]


def test_a_criterion_that_was_not_asked_for():
    only = xc.choose_k([0, 1, 5, 9], ks=[1])
    assert not tagged(xc.plot.criteria(only, fig=Figure()), "best")
    with pytest.raises(ValueError, match=r"criteria=\['gap'\]"):
        xc.plot.gap(only)


def test_stability_beside_its_reference():
    result = xc.stability(table(60, 3, 3)[0], 3, "ward", bootstraps=4, references=2, rng=0)
    fig = xc.plot.stability(result, fig=Figure())
    for ax, measure in zip(fig.axes, ["jaccard", "silhouette"], strict=True):
        data = [line.get_xdata()[0] for line in tagged(ax, "data")]
        assert data[:3] == result.table[measure].tolist()
        means = getattr(result, f"reference_{measure}")
        reference = tagged(ax, "reference")[0].get_xdata().tolist()
        assert reference == [*result.table[f"reference_{measure}"], means.mean()]
    assert data[3] == result.silhouette


def test_stability_with_no_reference_says_so():
    distances = xc.dist(table(30, 3, 2)[0], "cosine")
    fig = xc.plot.stability(xc.stability(distances, 2, "average", bootstraps=2), fig=Figure())
    assert not tagged(fig, "reference")
    assert "no reference" in note(fig)
