import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy.cluster import hierarchy

import xpcluster as xc
from tests.plot.drawn import faults, new_axes, note, table, tagged, ticks

POINTS = xc.datasets.seven_points()


def draw(tree, *labels, **options):
    return xc.plot.dendrogram(tree, *labels, ax=new_axes(), **options)


def crossbars(ax):
    segments = tagged(ax, "branches")[0].get_segments()[2::3]
    return sorted((y, left, right) for (left, y), (right, _) in segments)


def stem_colors(ax):
    """The colour above each leaf, by its name."""
    (lines,) = tagged(ax, "branches")
    pairs = zip(lines.get_segments(), lines.get_colors(), strict=True)
    names = ticks(ax.xaxis)
    return {names[int(line[0, 0])]: to_hex(color) for line, color in pairs if line[0, 1] == 0}


@pytest.mark.parametrize("leaves", [40, 9])
@pytest.mark.parametrize("method", ["single", "ward"])
def test_equals_scipys_drawing(method, leaves):
    tree = xc.agnes(table(40, 3, 3)[0], method)
    theirs = hierarchy.dendrogram(tree.linkage, leaves, "lastp", no_plot=True)
    bars = zip(theirs["icoord"], theirs["dcoord"], strict=True)
    ax = draw(tree, leaves=leaves)
    expected = sorted((y[1], (x[1] - 5) / 10, (x[2] - 5) / 10) for x, y in bars)
    np.testing.assert_allclose(crossbars(ax), expected)
    sizes = [name.strip("()") if "(" in name else "1" for name in theirs["ivl"]]
    assert ticks(ax.xaxis) == (theirs["ivl"] if leaves == 40 else sizes)


def test_k_h_and_labels_colour_alike():
    tree = xc.agnes(POINTS)
    colors = xc.plot.palette([0, 1, 2])
    expected = dict(zip("ABCDEFG", [colors[code] for code in (0, 0, 1, 1, 1, 1, 2)], strict=True))
    for ax in draw(tree, k=3), draw(tree, h=2), draw(tree, (tree.cut(3) + 1)[::-1]):
        assert stem_colors(ax) == expected
        assert tree.count_at(tagged(ax, "cut")[0].get_ydata()[0]) == 3


def test_labels_that_are_no_cut_have_no_line_and_a_mixed_band():
    tree = xc.agnes([0, 1, 2, 3, 50, 51], "ward")
    ax = draw(tree, [0, 0, 0, 1, 1, -1], leaves=2)
    assert not tagged(ax, "cut")
    assert {to_hex(color) for color in tagged(ax, "branches")[0].get_colors()} == {"#666666"}
    widths = [np.ptp(box.vertices[:, 0]) for box in tagged(ax, "band")[0].get_paths()]
    assert widths == [0.75, 0.25, 0.5, 0.5]


def test_tied_heights_have_no_line():
    ax = draw(xc.agnes(np.arange(6), "single"), k=3)
    assert len(set(stem_colors(ax).values())) == 3
    assert not tagged(ax, "cut")


def test_a_stopped_diana_tree_has_clusters_for_leaves():
    tree = xc.diana(POINTS, k=4)
    ax = draw(tree, k=2)
    assert ticks(ax.xaxis) == ["2", "3", "1", "1"]
    assert [height for height, _, _ in crossbars(ax)] == tree.heights.tolist()
    assert note(ax) == "The top 4 branches of a tree of 7 rows."


@pytest.mark.parametrize(
    ("X", "method"),
    [(np.arange(1500) ** 2, "single"), (np.r_[np.zeros(20_000), 1:21], "ward"), ([1] * 5, "ward")],
)
def test_deep_and_flat_trees(X, method):
    tree = xc.agnes(X, method)
    ax = draw(tree, k=3)
    assert faults(ax.figure) == []
    if tree.n > 5:
        assert sum(int(size.replace(",", "")) for size in ticks(ax.xaxis)) == tree.n
    assert len(crossbars(draw(tree, k=3, leaves=1500))) == min(tree.n, 1500) - 1


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        (None, {"k": 2, "h": 1}, TypeError, "only one of"),
        (3, {}, TypeError, "pass k=3"),
        (None, {"k": 9}, ValueError, "too many clusters"),
        (None, {"leaves": 1}, ValueError, "at least 2"),
    ],
)
def test_bad_arguments(labels, options, error, message):
    with pytest.raises(error, match=message):
        draw(xc.agnes(POINTS), labels, **options)


def test_an_approximate_tree_says_so():
    tree = xc.agnes(np.arange(200.0) ** 2, "ward", micro_clusters=20, rng=0)
    assert note(draw(tree)).endswith("approximate.")
