"""The silhouette plot."""

import numpy as np
from matplotlib.axes import Axes

from .._core.devices import HostArray, to_host
from .._inputs import frames
from .._inputs.grid import as_pandas
from .._validation.silhouette import SilhouetteResult
from ._canvas import DASHED, INK, NORMAL, SMALL, panel, require, room
from ._groups import ByCluster, dressed, left_out
from ._text import lines_fit, name_ticks, note, number, shown, size_for, verbatim, widest

_NAMED_ROWS = 75
_STEPS = 300  # in the outline of a large cluster
_MARGINS = 0.95  # inches above and below the panel


def silhouette(
    result: SilhouetteResult,
    *,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's width, falling within its cluster, with each cluster's size and mean width.

    Rows are named where they fit. A sampled silhouette says so, and gives its standard error.

    Parameters
    ----------
    result
        The result of `xpcluster.silhouette`.
    cluster_names, colors, ax
        As in `clusters`.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> fit = xc.kmeans(X, 3, rng=0)
    >>> ax = xc.plot.silhouette(xc.silhouette(X, fit))
    """
    require(result, SilhouetteResult, "xc.silhouette")
    groups = dressed(result.clusters, to_host(result.sizes), cluster_names, colors)
    widths, labels = to_host(result.widths).ravel(), to_host(result.labels).ravel()
    members = [np.flatnonzero(labels == label) for label in to_host(result.clusters)]
    members = [rows[np.argsort(-widths[rows], kind="stable")] for rows in members]
    counts = np.array([len(rows) for rows in members])
    scored, few = int(counts.sum()), counts.sum() <= _NAMED_ROWS
    names = _row_names(result, np.concatenate(members)) if scored <= 4 * _NAMED_ROWS else []
    captions = [
        f"{caption}: {number(mean)}"
        for caption, mean in zip(groups.captions, to_host(result.cluster_means), strict=True)
    ]

    tall = max(1.8, 0.105 * (scored + groups.k)) if few else max(3.0, 0.19 * groups.k)
    ax = panel(ax, 3.6 + widest(captions) + few * widest(names, SMALL), tall + _MARGINS)
    inches = max(room(ax)[1] - _MARGINS, 0.3)
    size = size_for(0.8 * inches / groups.k)
    bands = _bands(counts, 1.25 * size / 72 / inches)
    middles = np.cumsum(bands) - bands / 2
    starts = middles - counts / 2
    for code, rows in enumerate(members):
        _draw_widths(ax, widths[rows], starts[code], groups.colors[code], bars=few)
        beside = (1, middles[code]), (4, 0), ("axes fraction", "data"), "offset points"
        style = {"va": "center", "fontsize": size, "gid": "cluster", **verbatim(captions[code])}
        ax.annotate(captions[code], *beside, **style)

    ax.axvline(0, color=INK, linewidth=0.6)
    ax.axvline(result.mean, gid="mean", **DASHED).set_color(INK)
    above = (result.mean, 0), (0, 2), "data", "offset points"
    mean = f"mean {number(result.mean)}"
    ax.annotate(mean, *above, ha="center", va="bottom", fontsize=NORMAL, annotation_clip=False)
    limits = min(0, np.nanmin(widths)) - 0.02, min(1, max(0, np.nanmax(widths)) + 0.05)
    ax.set(xlim=limits, ylim=(bands.sum(), 0), yticks=[], xlabel="Silhouette width")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    if names and lines_fit(pitch := inches / bands.sum()):
        places = [start + 0.5 + np.arange(n) for start, n in zip(starts, counts, strict=True)]
        name_ticks(ax.yaxis, np.concatenate(places), names, pitch)
    sampled = ""
    if result.standard_error is not None:
        sampled = (
            f"A random sample of {scored:,} rows, with some of every cluster, each scored against "
            f"all {groups.sizes.sum():,}. The mean's standard error is {result.standard_error:.2g}."
        )
    weighted = "Mean distances and mean widths are weighted; counts are not." * result.weighted
    note(ax, [weighted, sampled, left_out(result.n_excluded)])
    return ax


def _row_names(result: SilhouetteResult, rows: HostArray) -> list[str]:
    if frames.is_pandas(widths := as_pandas(result.widths)):
        return list(map(shown, widths.index[rows]))
    return list(map(shown, rows if result.rows is None else to_host(result.rows)[rows]))


def _bands(counts: HostArray, least_share: float) -> HostArray:
    """The rows' worth of height for each cluster: its own, a margin, and enough for its caption."""
    least_share = min(least_share, 0.9 / len(counts))
    bands = wanted = counts + max(0.6, 0.012 * counts.sum())
    for _ in range(50):
        bands = np.maximum(wanted, least_share * bands.sum())
    return bands


def _draw_widths(ax: Axes, widths: HostArray, start: float, color: str, *, bars: bool) -> None:
    count = len(widths)
    if bars:
        ax.barh(start + 0.5 + np.arange(count), widths, 0.85, color=color, lw=0, gid="widths")
    else:
        # Evenly spaced ranks, the first and the last among them, give the outline of any number.
        ranks = np.unique(np.linspace(0, count - 1, _STEPS).round().astype(np.int64))
        edges = start + np.r_[0, (ranks[1:] + ranks[:-1] + 1) / 2, count]
        steps = np.repeat(edges, 2)[1:-1], np.repeat(widths[ranks], 2)
        ax.fill_betweenx(*steps, color=color, linewidth=0.3, gid="widths")
