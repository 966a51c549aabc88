"""Rows and variables on the first two principal components."""

from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from .._core.arguments import whole_number
from .._core.devices import to_host
from .._core.types import Labels, Table
from .._inputs.arrays import check_array
from .._pca import PCAResult, pca
from ._canvas import FAINT, INK, NORMAL, SMALL, panel
from ._groups import ByCluster, check_groups, thinned
from ._plane import column_names, of_components
from ._repel import Repel
from ._scatter import (
    BACKING,
    MOST_NAMED_ROWS,
    MOST_POINTS,
    draw_points,
    frame_plane,
    key,
    key_names,
    name_points,
    point_names,
)
from ._text import legend_width, note, wrapped


def biplot(
    X: Table | PCAResult,
    labels: Labels | None = None,
    *,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    row_names: bool | None = None,
    top: int = 20,
    points: int = MOST_POINTS,
    ax: Axes | None = None,
) -> Axes:
    """Rows as points and variables as arrows, with names that do not overlap.

    An arrow is a variable's loadings times the components' standard deviations, which for
    standardized data are its correlations with them. All arrows are stretched by one factor.

    Parameters
    ----------
    X
        The data that was clustered, or its `pca`.
    labels, cluster_names, colors, row_names, points, ax
        As in `clusters`. Without labels, all points are grey.
    top
        Draw only so many arrows, the longest.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> fit = xc.kmeans(X, 3, rng=0)
    >>> ax = xc.plot.biplot(X, fit)
    """
    if not isinstance(X, PCAResult):
        data = check_array(X)
        X = pca(cast(Table, data), components=min(2, data.p))
    plane = of_components(X)
    if len(plane.titles) < 2:
        raise ValueError("a biplot needs 2 or more columns and components; use xc.plot.clusters")
    groups = None
    if labels is not None:
        groups = check_groups(labels, plane.n, plane.index, cluster_names, colors)
    codes = np.zeros(plane.n, np.int32) if groups is None else groups.codes
    drawn, names = thinned(codes, whole_number(points, "points")), point_names(plane, row_names)

    arrows = to_host(X.rotation)[:, :2] * to_host(X.sdev)[:2]
    variables, lengths = column_names(X._columns, len(arrows)), np.hypot(*arrows.T)
    longest = np.argsort(-lengths, kind="stable")[: whole_number(top, "top")]
    stretch = float(f"{np.quantile(np.hypot(*plane.points[drawn].T), 0.98) / lengths.max():.2g}")
    tips = (stretch or 1.0) * arrows

    ax = panel(ax, 5.6 + (legend_width(key_names(groups)) if groups else 0), 4.9)
    for line in ax.axhline, ax.axvline:
        line(0, color=FAINT, linewidth=0.5, zorder=0.5)
    draw_points(ax, plane.points[drawn], codes[drawn], groups)
    repel = Repel(ax)
    shaft: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 7, "shrinkA": 0, "shrinkB": 0}
    for j in longest:
        arrow = FancyArrowPatch((0, 0), tips[j], color=INK, linewidth=0.7, gid="loading", **shaft)
        ax.add_artist(arrow).set(zorder=4, in_layout=False)
        repel.avoid(np.linspace(0, tips[j], 24))
    size = NORMAL if len(longest) <= 10 else SMALL
    look: dict[str, Any] = {"color": INK, "fontsize": size, "fontstyle": "italic", "bbox": BACKING}
    for j in longest:
        repel.add(wrapped(variables[j], 1.4, size), tips[j], toward=tips[j], gid="variable", **look)
    if plane.n <= MOST_NAMED_ROWS:
        repel.avoid(plane.points)
    name_points(repel, plane, groups, names)
    ax.update_datalim(1.2 * tips[longest])
    frame_plane(ax, plane)
    if groups:
        key(ax, groups)
    strata = ", stratified by cluster" * (groups is not None)
    cropped = f"Arrows are the {top} longest of {len(arrows):,}."
    sampled = f"Points are a random sample of the {plane.n:,} rows{strata}."
    note(ax, [cropped * (top < len(arrows)), sampled * (len(drawn) < plane.n)])
    return ax
