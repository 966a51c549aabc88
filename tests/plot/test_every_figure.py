"""Promises that all figures share."""

import io
import pickle
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import xpcluster as xc
from tests.plot.drawn import faults, new_axes, render, table, tagged


def stability_of(X, labels):
    return xc.stability(X, method="ward", labels=labels, bootstraps=2, references=1, rng=0)


def sweep_of(X):
    return xc.choose_k(X, "ward", criteria=["wss", "silhouette", "gap"], references=2, rng=0)


BY_CLUSTER = {
    "clusters": lambda X, labels, **kw: xc.plot.clusters(X, labels, ax=new_axes(), **kw),
    "biplot": lambda X, labels, **kw: xc.plot.biplot(X, labels, ax=new_axes(), **kw),
    "profiles": lambda X, labels, **kw: xc.plot.profiles(X, labels, ax=new_axes(), **kw),
    "profile_bars": lambda X, labels, **kw: xc.plot.profile_bars(X, labels, fig=Figure(), **kw),
    "boxplots": lambda X, labels, **kw: xc.plot.boxplots(X, labels, fig=Figure(), **kw),
    "dendrogram": lambda X, labels, **kw: xc.plot.dendrogram(
        xc.agnes(X, "ward"), labels, ax=new_axes(), **kw
    ),
    "silhouette": lambda X, labels, **kw: xc.plot.silhouette(
        xc.silhouette(X, labels), ax=new_axes(), **kw
    ),
    "stability": lambda X, labels, **kw: xc.plot.stability(
        stability_of(X, labels), fig=Figure(), **kw
    ),
}
FIGURES = BY_CLUSTER | {
    "cluster_grid": lambda X, labels: xc.plot.cluster_grid(X, [labels, labels], fig=Figure()),
    "correlations": lambda X, _: xc.plot.correlations(X, ax=new_axes()),
    "criteria": lambda X, _: xc.plot.criteria(sweep_of(X), fig=Figure()),
}


def hard_case(case):
    if case == "seven rows, a singleton and -1":
        return xc.datasets.seven_points(), [0, 0, 1, 1, -1, 1, 2]
    if case == "30 clusters and 200 variables":
        return table(300, 200, 30)
    X, labels = table(50, 5, 3)
    if case == "long names":
        X.index = [f"Monitoring site {i}" for i in range(50)]
        X = X.add_suffix(" in serum, lipid-adjusted (ng/g)")
        return X, labels.map({0: "low in all", 1: "high in metals only", 2: "high"}).to_numpy()
    return (X, np.zeros(50, int)) if case == "one cluster" else (X.iloc[:, :1], labels)


REFUSED = {
    ("one cluster", "silhouette"): "2 or more clusters",
    ("one cluster", "stability"): "clusters, and holds 1",
    ("one column", "biplot"): "2 or more columns",
    ("one column", "correlations"): "2 to 2,000 columns",
}


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize(
    "case",
    [
        "seven rows, a singleton and -1",
        "long names",
        "one cluster",
        "one column",
        "30 clusters and 200 variables",
    ],
)
def test_no_text_overlaps_or_is_clipped(case, name):
    if message := REFUSED.get((case, name)):
        with pytest.raises(ValueError, match=message):
            FIGURES[name](*hard_case(case))
    else:
        assert faults(FIGURES[name](*hard_case(case)).figure) == []


def test_the_check_of_text_finds_both_faults():
    fig = Figure()
    for x, string in (0.5, "one"), (0.5, "two"), (0.99, "three"):
        fig.text(x, 0.5, string)
    assert faults(fig) == [("clipped", "three"), ("overlap", "one", "two")]


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "criteria"])
def test_text_stays_text(name):
    odd = ["$a_b$", "<b>x</b>", "_low", r"$\nosuch{$"]
    X, labels = table(12, 4, 4)
    X = X.set_axis(odd, axis=1).set_axis([f"$r_{i}$" for i in range(12)])
    pieces = render(FIGURES[name](X, np.array(odd)[labels]).figure)
    assert not any(math for _, math, _ in pieces)
    assert all(any(typed in string for string, _, _ in pieces) for typed in odd)


def cluster_colors(name, drawn):
    """The colour of each cluster, in the order of the labels."""
    if name in ("clusters", "biplot"):
        lines = sorted(tagged(drawn, "points"), key=lambda line: len(line.get_xdata()))
        return [to_hex(line.get_color()) for line in lines]
    if name == "dendrogram":
        return [to_hex(fill) for fill in tagged(drawn, "band")[0].get_facecolor()]
    if name == "stability":
        return [to_hex(line.get_color()) for line in tagged(drawn.axes[0], "data")[:-1]]
    gid = {"profiles": "chip", "profile_bars": "profile", "boxplots": "box"}.get(name, "widths")
    return list(dict.fromkeys(to_hex(patch.get_facecolor()) for patch in tagged(drawn, gid)))


RISING = np.array([[0, 1], [1, 0], [9, 9], [9, 8], [8, 9], [20, 0], [20, 1], [21, 0], [21, 2.0]])
CODES = np.repeat([0, 1, 2], [2, 3, 4])


@pytest.mark.parametrize("name", BY_CLUSTER)
@pytest.mark.parametrize("labels", [CODES, CODES + 1, np.array(["a", "b", "c"])[CODES]])
def test_a_cluster_keeps_its_colour_and_name(name, labels):
    names = dict(zip(np.unique(labels).tolist(), ["low", "mid", "top"], strict=True))
    drawn = BY_CLUSTER[name](RISING, labels, cluster_names=names)
    assert cluster_colors(name, drawn) == ["#0072b2", "#d55e00", "#009e73"]
    strings = [string for string, _, _ in render(drawn.figure)]
    assert all(any(string.startswith(each) for string in strings) for each in names.values())


@pytest.mark.parametrize("name", BY_CLUSTER)
def test_chosen_colours(name):
    drawn = BY_CLUSTER[name](RISING, CODES, colors={2: "red"})
    assert cluster_colors(name, drawn) == ["#0072b2", "#d55e00", "#ff0000"]


@pytest.mark.parametrize("name", FIGURES)
def test_any_device_draws_the_same(name, backend):
    def drawn(X, labels):
        figure = FIGURES[name](X, labels).figure
        strings = [string for string, _, _ in render(figure)]
        return strings, np.array(figure.canvas.buffer_rgba(), int)

    X = np.column_stack([RISING, np.sqrt(np.arange(9))])
    (strings, pixels), expected = drawn(backend(X), backend(CODES)), drawn(X, CODES)
    assert strings == expected[0]
    assert np.abs(pixels - expected[1]).max() <= 1  # of 255, for a colour that rounds otherwise


@pytest.mark.parametrize("name", FIGURES)
def test_leaves_no_trace_and_saves_all_but_heat_maps_as_vectors(name):
    X, labels = table(20, 3, 2)
    before = X.copy()
    style = {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}
    fig = pickle.loads(pickle.dumps(FIGURES[name](X, labels).figure))
    for form, picture in ("pdf", b"/Subtype /Image"), ("svg", b"<image"):
        fig.savefig(file := io.BytesIO(), format=form, bbox_inches="tight")
        assert (picture in file.getvalue()) == (name in ("profiles", "correlations"))
    assert style == {key: mpl.rcParams[key] for key in style}
    pd.testing.assert_frame_equal(X, before)


def test_a_bare_figure_needs_no_pyplot():
    script = """
import io, sys
from tests.plot.test_every_figure import CODES, FIGURES, RISING
for draw in FIGURES.values():
    draw(RISING, CODES).figure.savefig(io.BytesIO())
assert "matplotlib.pyplot" not in sys.modules
"""
    root = __file__.rsplit("tests", 1)[0]
    subprocess.run([sys.executable, "-c", script], check=True, cwd=root)


@pytest.mark.parametrize("name", ["clusters", "biplot", "boxplots", "profiles", "correlations"])
def test_files_stay_small_at_large_n(name):
    X, labels = xc.datasets.simulate_exposures(200_000, 4, 3, rng=0)
    FIGURES[name](X, labels).figure.savefig(file := io.BytesIO(), format="svg")
    assert file.tell() < 500_000


def test_a_chosen_size_and_a_shared_figure_are_left_alone():
    sized = Figure(figsize=(5, 2))
    xc.plot.profiles(RISING, CODES, ax=sized.add_subplot())
    assert sized.get_size_inches().tolist() == [5, 2]
    shared = Figure()
    xc.plot.profiles(RISING, CODES, ax=shared.subplots(1, 2)[0])
    assert shared.get_layout_engine() is None
    assert shared.get_size_inches().tolist() == mpl.rcParams["figure.figsize"]


def test_subfigures():
    fig = Figure(figsize=(9, 3), layout="constrained")
    left, right = fig.subfigures(1, 2)
    assert xc.plot.boxplots(RISING, CODES, fig=left) is left
    xc.plot.profiles(RISING, CODES, ax=right.add_subplot())
    assert faults(fig) == []


def test_colours_differ_and_do_not_depend_on_k():
    thirty = xc.plot.palette(range(30))
    assert len(set(thirty.values())) == 30
    assert xc.plot.palette([0, 1, -1]) == {0: thirty[0], 1: thirty[1]}


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        (CODES[:5], {}, ValueError, "each of the 9 rows"),
        ([-1] * 9, {}, ValueError, "no row in a cluster"),
        (CODES, {"cluster_names": ["low", "high"]}, ValueError, "one entry for each"),
        (CODES, {"cluster_names": {1: "a", 2: "b", 3: "c"}}, ValueError, "has the key 3"),
        (CODES, {"ax": Figure()}, TypeError, "one matplotlib Axes"),
    ],
)
def test_bad_arguments(labels, options, error, message):
    with pytest.raises(error, match=message):
        xc.plot.clusters(RISING, labels, **options)


def test_other_refusals():
    with pytest.raises(ValueError, match="100 clusters are too many"):
        xc.plot.clusters(np.arange(100), np.arange(100))
    with pytest.raises(ValueError, match="holds panels already"):
        xc.plot.boxplots(RISING, CODES, fig=new_axes().figure)
    for draw in xc.plot.silhouette, xc.plot.dendrogram, xc.plot.elbow, xc.plot.stability:
        with pytest.raises(TypeError, match="draws the result of xc"):
            draw(RISING)
