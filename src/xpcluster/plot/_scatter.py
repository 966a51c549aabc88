"""Clusters as points in a plane."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from .._core.arguments import whole_number
from .._core.devices import HostArray
from .._core.types import Distances, Labels, Table
from .._validation.choose_k import ChooseKResult
from ._canvas import FAINT, INK, LARGE, NORMAL, PAGE, SMALL, grid, panel, panels
from ._groups import ByCluster, ClusterStyles, check_groups, marker, thinned, tinted
from ._plane import Plane, project
from ._repel import Repel
from ._text import legend, legend_width, name_ticks, note, shown, verbatim

MOST_POINTS = 3_000
NAMED_ROWS, MOST_NAMED_ROWS = 60, 200
_MOST_PANELS = 20
BACKING = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}


def clusters(
    X: Table | Distances,
    labels: Labels,
    *,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    row_names: bool | None = None,
    hulls: bool = True,
    points: int = MOST_POINTS,
    ax: Axes | None = None,
) -> Axes:
    """Clusters on the first two principal components, with their convex hulls and centres.

    Columns are not rescaled and both axes have one scale, so the picture is of the space that was
    clustered. One or two columns are drawn as they are.

    Parameters
    ----------
    X
        The data that was clustered, its `pca`, or a `Dissimilarity`, which is drawn by the
        principal coordinates of about 1,000 rows at most.
    labels
        Each row's cluster, or a result that has `labels`. Rows labelled -1 are grey crosses.
    cluster_names, colors
        Dicts by label, or lists in the order of the clusters, as in `table1`.
    row_names
        Whether to name the points. By default, up to 60 rows whose index is not numeric.
    hulls
        Whether to outline each cluster.
    points
        Above so many rows, draw a random sample of each cluster. That changes no hull or centre.
    ax
        Where to draw; a new pyplot figure by default.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> fit = xc.kmeans(X, 3, rng=0)
    >>> ax = xc.plot.clusters(X, fit)
    """
    plane = project(X, labels)
    groups = check_groups(labels, plane.n, plane.index, cluster_names, colors)
    drawn = thinned(groups.codes[plane.rows], whole_number(points, "points"))
    names = point_names(plane, row_names)
    wide = 5.4 if len(names) > 20 or groups.k > 12 else 4.4
    ax = panel(ax, wide + legend_width(key_names(groups)), 0.85 * wide)
    repel = _draw(ax, plane, groups, drawn, hulls)
    name_points(repel, plane, groups, names)
    key(ax, groups)
    note(ax, [plane.note, _thinning(len(drawn), plane, hulls)])
    return ax


def cluster_grid(
    X: Table | Distances,
    solutions: Sequence[Labels] | Mapping[Any, Labels],
    *,
    ks: Iterable[int] | None = None,
    hulls: bool = True,
    points: int = MOST_POINTS // 2,
    fig: FigureBase | None = None,
) -> FigureBase:
    """Several clusterings of the same rows, each drawn as in `clusters`, on one projection.

    Parameters
    ----------
    X, hulls, points
        As in `clusters`.
    solutions
        A `choose_k` result, a list of labels or results, a dict of them by title, or a frame with
        a column for each, such as ``tree.cut([2, 3, 4])``.
    ks
        Which k of a `choose_k` result to draw; by default its first four above 1.
    fig
        An empty figure to draw in; a new pyplot figure by default.

    Returns
    -------
    Figure
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> fig = xc.plot.cluster_grid(X, xc.agnes(X, "ward").cut([2, 3]))
    """
    titled = _titled(solutions, ks)
    plane = project(X, *(labels for _, labels in titled))
    every = [check_groups(labels, plane.n, plane.index, None, None) for _, labels in titled]
    points = whole_number(points, "points")
    down, across = grid(len(every), 2 if len(every) <= 4 else 3 if len(every) <= 9 else 4)
    side = min(3.5, PAGE / across)
    fig, axes = panels(fig, len(every), across, side * across, 0.85 * side * down + 0.3)
    samples = [thinned(groups.codes[plane.rows], points) for groups in every]
    for ax, (title, _), groups, drawn in zip(axes, titled, every, samples, strict=True):
        _draw(ax, plane, groups, drawn, hulls)
        title = f"k = {groups.k}" if title is None else title
        ax.set_title(title, fontsize=LARGE, **verbatim(title))
    note(fig, [plane.note, _thinning(min(map(len, samples)), plane, hulls)])
    return fig


def draw_points(ax: Axes, xy: HostArray, codes: HostArray, groups: ClusterStyles | None) -> None:
    """The largest cluster goes underneath."""
    size, alpha = (np.interp(np.log10(len(xy)), [1.5, 3.3], ends) for ends in ([4.5, 2], [1, 0.6]))
    style: dict[str, Any] = {"linestyle": "", "alpha": alpha, "gid": "points"}
    if groups is None:
        ax.plot(*xy.T, marker="o", ms=size, color="#888888", markeredgewidth=0, **style)
        return
    if (codes < 0).any():
        ax.plot(*xy[codes < 0].T, marker="x", ms=size, color=FAINT, markeredgewidth=0.7, **style)
    for code in np.argsort(-groups.sizes, kind="stable").tolist():
        own = xy[codes == code]
        ax.plot(*own.T, color=groups.colors[code], markeredgewidth=0, **marker(code, size), **style)


def frame_plane(ax: Axes, plane: Plane) -> None:
    ax.set_xlabel(plane.titles[0], **verbatim(*plane.titles))
    ax.margins(0.08)
    ax.locator_params(nbins=7, steps=[1, 2, 5, 10])
    if len(plane.titles) == 2:
        ax.set_ylabel(plane.titles[1], **verbatim(*plane.titles))
        ax.set_aspect("equal", adjustable="datalim")


def point_names(plane: Plane, wanted: bool | None) -> list[str]:
    index = plane.index
    if wanted is None:
        wanted = index is not None and index.dtype.kind not in "iuf" and plane.n <= NAMED_ROWS
    if not isinstance(wanted, bool):
        raise TypeError("row_names must be True, False or None; names come from the index of X")
    if wanted and plane.n > MOST_NAMED_ROWS:
        raise ValueError(f"row_names can name {MOST_NAMED_ROWS} rows at most, not {plane.n:,}")
    return list(map(shown, range(plane.n) if index is None else index)) if wanted else []


def name_points(repel: Repel, plane: Plane, groups: ClusterStyles | None, names: list[str]) -> None:
    if not names:
        return
    codes = np.full(plane.n, -1) if groups is None else groups.codes
    inks = [*(tinted(color, -0.25) for color in (groups.colors if groups else [])), "#555555"]
    size = NORMAL if len(names) <= 20 else SMALL - 0.5
    for name, point, code in zip(names, _positions(plane, codes), codes, strict=True):
        repel.add(name, point, color=inks[code], fontsize=size, gid="row")


def key_names(groups: ClusterStyles) -> list[str]:
    return groups.captions + [f"none (n = {groups.n_excluded:,})"] * bool(groups.n_excluded)


def key(ax: Axes, groups: ClusterStyles) -> None:
    looks = [(marker(code, 4.5), color) for code, color in enumerate(groups.colors)]
    looks += [({"marker": "x", "markersize": 4.5}, FAINT)] * bool(groups.n_excluded)
    handles = [Line2D([], [], ls="", color=color, **shape) for shape, color in looks]
    legend(ax, handles, key_names(groups))


def _draw(ax: Axes, plane: Plane, groups: ClusterStyles, drawn: HostArray, hulls: bool) -> Repel:
    codes, strips = groups.codes[plane.rows], len(plane.titles) == 1
    xy, repel = _positions(plane, codes), Repel(ax)
    draw_points(ax, xy[drawn], codes[drawn], groups)
    frame_plane(ax, plane)
    for code, color in enumerate(groups.colors):
        if not len(own := xy[codes == code]):
            continue
        if hulls and not strips:
            fill = to_rgba(color, 0.1 if groups.k <= 4 else 0.4 / groups.k)
            edge = to_rgba(color, 1 if groups.k <= 12 else 0.5)
            ax.add_patch(Polygon(hull := _hull(own), fc=fill, ec=edge, lw=0.7, gid="hull"))
            if len(xy) <= NAMED_ROWS // 2:  # more names than this need the room
                repel.avoid(np.linspace(hull, np.roll(hull, 1, axis=0), 16).reshape(-1, 2))
        center = own[:, 0].mean(), code if strips else own[:, 1].mean()
        ring: dict[str, Any] = {"markeredgecolor": INK, "markeredgewidth": 0.9, "zorder": 7}
        # Among a few rows, a solid centre would pass for one of them, or hide it.
        fill_color = "none" if len(xy) <= NAMED_ROWS else color
        ax.plot(*center, mfc=fill_color, gid="center", **marker(code, 7.5), **ring)
        if not strips:
            look = {"color": INK, "fontweight": "bold", "fontsize": NORMAL, "bbox": BACKING}
            repel.reserve(center)
            repel.add(groups.names[code], center, clearance=2.5, gid="cluster", **look)
    if len(xy) <= MOST_NAMED_ROWS:
        repel.avoid(xy)
    if strips:
        name_ticks(ax.yaxis, range(groups.k), groups.names, 3 / groups.k)
        ax.set_ylim(-0.6 - bool(groups.n_excluded), groups.k - 0.4)
        ax.set_ylabel("Cluster")
    return repel


def _positions(plane: Plane, codes: HostArray) -> HostArray:
    """With one coordinate, each cluster has a strip, across which its rows are spread."""
    if len(plane.titles) == 2:
        return plane.points
    spread = np.random.default_rng(0).uniform(-0.25, 0.25, len(codes))
    return np.column_stack([plane.points, codes + spread])


def _hull(points: HostArray) -> HostArray:
    try:
        return points[scipy.spatial.ConvexHull(points - points[0]).vertices]
    except scipy.spatial.QhullError:  # fewer than three points, or all in a line
        along = points[:, np.argmax(np.ptp(points, axis=0))]
        return points[[along.argmin(), along.argmax()]]


def _thinning(drawn: int, plane: Plane, hulls: bool) -> str:
    if drawn == len(plane.rows):
        return ""
    whole = "Hulls and centres" if hulls and len(plane.titles) == 2 else "Centres"
    rows = f"{'all' if len(plane.rows) == plane.n else 'those'} {len(plane.rows):,} rows"
    return f"Points are a random sample of each cluster. {whole} are of {rows}."


def _titled(solutions: Any, ks: Iterable[int] | None) -> list[tuple[str | None, Any]]:
    titled: list[tuple[str | None, Any]]
    if isinstance(solutions, ChooseKResult):
        ks = ([k for k in solutions.table.index if k > 1][:4] or [1]) if ks is None else ks
        titled = [(None, solutions.labels(k)) for k in ks]
    elif ks is not None:
        raise TypeError("ks picks from a choose_k result; otherwise pass only the labels to draw")
    elif isinstance(solutions, Mapping) or hasattr(solutions, "columns"):
        keys = solutions if isinstance(solutions, Mapping) else solutions.columns
        titled = [(shown(key) if isinstance(key, str) else None, solutions[key]) for key in keys]
    elif getattr(solutions, "ndim", None) == 2:
        titled = [(None, solutions[:, j]) for j in range(solutions.shape[1])]
    elif isinstance(solutions, list | tuple):
        titled = [(None, labels) for labels in solutions]
    else:
        raise TypeError("solutions must be a choose_k result, or a list, dict or frame of labels")
    if not 1 <= len(titled) <= _MOST_PANELS:
        raise ValueError(f"a grid holds 1 to {_MOST_PANELS} clusterings, not {len(titled)}")
    return titled
