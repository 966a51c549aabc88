"""A list of `cluster_names` names the same rows in every table, figure and result."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import xpcluster as xc
from tests.plot.drawn import new_axes, tagged, ticks
from tests.plot.test_every_figure import BY_CLUSTER, CODES, RISING, cluster_colors

pl = pytest.importorskip("polars")

FRAME, NAMES, LEVELS = pd.DataFrame(RISING, columns=["a", "b"]), list("LMH"), ["low", "mid", "high"]
TEXT = [LEVELS[code] for code in CODES]
KINDS = {
    "ordered": pd.Series(pd.Categorical(TEXT, LEVELS, ordered=True)),
    "unordered": pd.Categorical(TEXT, ["unused", *LEVELS]),
    "falling numbers": pd.Categorical.from_codes(CODES, [3, 2, 1]),
    "intervals": pd.cut(RISING[:, 0], [-1, 5, 10, 30]),
    "enum": pl.Series(TEXT, dtype=pl.Enum(LEVELS)),
    "dictionary": pa.chunked_array([pa.DictionaryArray.from_arrays(CODES, LEVELS)]),
    "numbered text": np.array(["site 2", "site 10", "site 11"])[CODES],
    "any case": np.array(["a", "B", "b"])[CODES].tolist(),
    "polars text": pl.Series(np.array(["2", "10", "11"])[CODES], dtype=pl.Categorical),
    "floats": CODES * 5.0,
}


def named_sizes(labels, names=NAMES):
    frame = FRAME.assign(everyone="yes")
    numbers = xc.table1(frame, labels, columns="everyone", cluster_names=names).numbers
    counts = numbers[numbers["statistic"] == "count"]
    return dict(zip(counts["cluster"], counts["value"], strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_tables_figures_and_results_agree(kind):
    labels = KINDS[kind]
    assert list(named_sizes(labels).items())[:3] == [("L", 2), ("M", 3), ("H", 4)]
    ax = xc.plot.profiles(FRAME, labels, cluster_names=NAMES, ax=new_axes())
    assert ticks(ax.xaxis) == NAMES
    assert (np.diff(ax.images[0].get_array()[0]) > 0).all()
    assert xc.silhouette(FRAME, labels).sizes.tolist() == [2, 3, 4]
    assert xc.compare(labels, CODES).table.to_numpy().tolist() == np.diag([2, 3, 4]).tolist()


@pytest.mark.parametrize("name", BY_CLUSTER)
def test_every_figure_follows_the_categories(name):
    drawn = BY_CLUSTER[name](FRAME, KINDS["ordered"], colors={"high": "red"})
    assert cluster_colors(name, drawn) == ["#0072b2", "#d55e00", "#ff0000"]


def test_a_result_keeps_the_order_for_its_figure_and_as_labels():
    result = xc.silhouette(FRAME, KINDS["ordered"])
    ax = xc.plot.silhouette(result, ax=new_axes())
    assert [text.get_text()[:11] for text in tagged(ax, "cluster")][:2] == [
        "low (n = 2)",
        "mid (n = 3)",
    ]
    assert named_sizes(result) == named_sizes(CODES)
    assert list(xc.plot.palette(result)) == LEVELS


def test_a_series_of_names_is_matched_by_label():
    names = pd.Series({"high": "H", "low": "L", "mid": "M"})
    assert [named_sizes(TEXT, names)[name] for name in NAMES] == [2, 3, 4]
    ax = xc.plot.profiles(FRAME, TEXT, cluster_names=names, ax=new_axes())
    assert ticks(ax.xaxis) == ["H", "L", "M"]


def test_minus_one_among_names_is_no_cluster_anywhere():
    labels = np.array([-1, *TEXT[1:]])
    assert list(xc.plot.palette(labels)) == ["high", "low", "mid"]
    assert [named_sizes(labels)[name] for name in NAMES] == [4, 1, 3]
