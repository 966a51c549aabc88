import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from scipy.spatial.distance import pdist

import xpcluster as xc
from tests.plot.drawn import faults, new_axes, note, table, tagged


def by_svd(X):
    """Scores, directions and variances, with each direction's largest loading positive."""
    centered = np.asarray(X) - np.asarray(X).mean(axis=0)
    _, singular, directions = np.linalg.svd(centered, full_matrices=False)
    directions = np.array([row * np.sign(row[np.abs(row).argmax()]) for row in directions])
    return centered @ directions[:2].T, directions[:2].T, singular**2 / (len(X) - 1)


def points_by_color(ax):
    return {line.get_color(): line.get_xydata() for line in tagged(ax, "points")}


@pytest.mark.parametrize("form", [lambda X: X, xc.pca])
def test_the_plane_is_that_of_the_unscaled_data(form):
    X, labels = table(80, 4, 3)
    X = X * [1, 30, 5, 0.1]
    scores, _, variances = by_svd(X)
    ax = xc.plot.clusters(form(X), labels.sample(frac=1, random_state=0), ax=new_axes())
    for code, color in xc.plot.palette(labels).items():
        own = scores[labels == code]
        np.testing.assert_allclose(points_by_color(ax)[color], own, atol=1e-9)
        np.testing.assert_allclose(tagged(ax, "center")[code].get_xydata()[0], own.mean(axis=0))
    assert ax.get_ylabel() == f"PC2 ({variances[1] / variances.sum():.1%})"
    assert ax.get_aspect() == 1


def test_thinning_keeps_small_clusters_and_whole_hulls():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    labels = np.r_[1, 1, np.zeros(19_998, int)]
    ax = xc.plot.clusters(X, labels, points=100, ax=new_axes())
    assert [len(line.get_xdata()) for line in tagged(ax, "points")] == [98, 2]
    hull = Path(tagged(ax, "hull")[0].get_xy())
    assert hull.contains_points(0.999 * X[2:]).all()
    assert note(ax) == (
        "Points are a random sample of each cluster. Hulls and centres are of all 20,000 rows."
    )


def test_collinear_duplicate_and_unclustered_rows():
    X = [[0, 0], [1, 1], [2, 2], [5, 0], [5, 0], [5, 0], [9, 9]]
    ax = xc.plot.clusters(X, [0, 0, 0, 1, 1, 1, -1], ax=new_axes())
    corners = [set(map(tuple, hull.get_xy().tolist())) for hull in tagged(ax, "hull")]
    assert corners == [{(0, 0), (2, 2)}, {(5, 0)}]
    assert ax.get_legend().get_texts()[-1].get_text() == "none (n = 1)"
    assert tagged(ax, "points")[0].get_xydata().tolist() == [[9, 9]]


def test_one_column_is_drawn_as_strips():
    ax = xc.plot.clusters([1, 2, 3, 10, 12], [0, 0, 0, 1, 1], ax=new_axes())
    assert [line.get_xydata().tolist() for line in tagged(ax, "center")] == [[[2, 0]], [[11, 1]]]


def test_principal_coordinates_keep_plane_distances(backend):
    X = np.random.default_rng(0).normal(size=(30, 2))
    for distances in xc.dist(backend(X)), xc.Dissimilarity.from_condensed(backend(pdist(X))):
        ax = xc.plot.clusters(distances, [0] * 30, ax=new_axes())
        np.testing.assert_allclose(pdist(tagged(ax, "points")[0].get_xydata()), pdist(X))


def test_mixed_data_goes_by_sampled_distances():
    X = pd.DataFrame({"level": np.arange(1500.0), "kind": ["a", "b", "c"] * 500})
    with pytest.raises(TypeError, match=r"'kind'.*xc.dist\(X, \"gower\"\)"):
        xc.plot.clusters(X, X["kind"])
    ax = xc.plot.clusters(xc.dist(X, "gower"), X["kind"], ax=new_axes())
    assert "1,000 random rows of the 1,500, from gower" in note(ax)
    # Kinds are further apart than any two rows of one kind.
    centers = [line.get_xydata()[0] for line in tagged(ax, "center")]
    assert len(centers) == 3
    for own, center in zip(points_by_color(ax).values(), centers, strict=True):
        assert np.hypot(*(own - center).T).max() < pdist(centers).min() / 2


def test_a_grid_takes_sweeps_cuts_and_dicts():
    X, labels = table(40, 3, 2)

    def panels(solutions, **options):
        fig = xc.plot.cluster_grid(X, solutions, fig=Figure(), **options)
        return [(ax.get_title(), len(tagged(ax, "hull"))) for ax in fig.axes]

    sweep = xc.choose_k(X, "ward")
    assert panels(sweep) == [(f"k = {k}", k) for k in (2, 3, 4, 5)]
    assert panels(sweep, ks=[7]) == [("k = 7", 7)]
    cuts = xc.agnes(X).cut([2, 4, 6])
    assert panels(cuts) == panels(cuts.to_numpy()) == [(f"k = {k}", k) for k in (2, 4, 6)]
    assert panels({"ward": labels}) == [("ward", 2)]
    with pytest.raises(ValueError, match="not tried"):
        panels(sweep, ks=[40])


def test_arrows_are_the_longest_loadings_on_one_scale():
    X, _ = table(60, 6, 2)
    _, directions, variances = by_svd(X)
    arrows = directions * np.sqrt(variances[:2])
    ax = xc.plot.biplot(X, top=4, ax=new_axes())
    tips = {text.get_text(): text.xy for text in tagged(ax, "variable")}
    longest = np.argsort(-np.hypot(*arrows.T))[:4]
    assert list(tips) == list(X.columns[longest])
    ratios = np.array(list(tips.values())) / arrows[longest]
    np.testing.assert_allclose(ratios, abs(ratios[0, 0]))
    assert note(ax) == "Arrows are the 4 longest of 6."


@pytest.mark.parametrize("inches", [None, (9, 4)])
def test_fifty_names_all_find_room_even_after_resizing(inches):
    X, labels = table(50, 5, 3)
    X.index = [f"Station {i}" for i in range(50)]
    ax = xc.plot.biplot(X, labels.to_numpy(), ax=new_axes())
    if inches:
        ax.figure.set_size_inches(inches)
    assert faults(ax.figure) == []
    assert [text.get_text() for text in tagged(ax, "row") if text.get_visible()] == list(X.index)


def test_a_sample_of_distances_holds_every_cluster_of_every_panel():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    rare, halves = np.r_[1, 2, 2, np.zeros(19_997, int)], np.arange(20_000) % 2
    fig = xc.plot.cluster_grid(xc.dist(X), [rare, halves], points=50, fig=Figure())
    assert [len(line.get_xdata()) for line in tagged(fig.axes[0], "points")] == [47, 2, 1]
    assert "stratified by cluster" in note(fig)
    assert "centres are of those 1,00" in note(fig)


def test_no_sample_is_claimed_if_every_row_is_drawn():
    X, labels = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 3
    fig = xc.plot.cluster_grid(X, [labels], points=6, fig=Figure())
    assert [len(line.get_xdata()) for line in tagged(fig, "points")] == [4, 4, 4]
    assert note(fig) == ""


def test_k_distance_says_all_only_of_all_and_names_its_sample():
    X = np.r_[np.arange(999.0), 5000]
    ax = xc.plot.k_distance(X, min_samples=2, eps=2, ax=new_axes())
    assert tagged(ax, "share")[0].get_text() == "eps = 2: over 99% are core rows"
    ax = xc.plot.k_distance(X[:-1], min_samples=2, eps=2, sample=50, ax=new_axes())
    assert tagged(ax, "share")[0].get_text() == "eps = 2: 100% of the sample are core rows"
    assert faults(ax.figure) == []
