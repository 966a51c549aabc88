"""A map of clusters, and their shares over time."""

from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from .._core.devices import HostArray
from .._inputs.grid import cell_edges
from ._canvas import NORMAL, PAGE, panel
from ._groups import ClusterStyles
from ._text import shown, verbatim

_LEGEND_ROWS = 16


def draw_map(usual: HostArray, x: pd.Series, y: pd.Series, groups: ClusterStyles, ax: Axes) -> Axes:
    """`usual` has clusters from 1, and 0 for a blank: a raster, (y, x), or one for each point."""
    east, north = x.to_numpy(float), y.to_numpy(float)
    tall = (np.nanmax(north) - np.nanmin(north)) / (np.nanmax(east) - np.nanmin(east) or 1)
    # A degree of longitude shrinks towards the poles.
    in_degrees = "lat" in str(y.name).lower() or "north)" in str(y.name)
    middle = (np.nanmax(north) + np.nanmin(north)) / 2
    stretch = (
        1 / np.cos(np.radians(min(abs(middle), 80))) if in_degrees and abs(middle) <= 90 else 1
    )
    to_scale = 0.1 < tall * stretch < 10
    ax = panel(ax, PAGE, np.clip(5.4 * tall * stretch + 0.7, 2.2, 6.5) if to_scale else 4)
    colors = {"cmap": ListedColormap(groups.colors), "vmin": 0.5, "vmax": groups.k + 0.5}
    style: dict[str, Any] = {**colors, "rasterized": True}
    if usual.ndim == 1:
        some, size = usual > 0, np.clip(20_000 / len(usual), 1, 25)
        ax.scatter(east[some], north[some], size, usual[some], linewidths=0, **style)
    else:
        cells = np.ma.masked_equal(usual[np.ix_(north.argsort(), east.argsort())], 0)
        ax.pcolormesh(cell_edges(np.sort(east)), cell_edges(np.sort(north)), cells, **style)
    ax.set_aspect(stretch if to_scale else "auto")
    for axis, title in (ax.xaxis, shown(x.name)), (ax.yaxis, shown(y.name)):
        axis.set_label_text(title, **verbatim(title))
    return with_legend(ax, groups, {})


def draw_shares(shares: pd.DataFrame, groups: ClusterStyles, title: str, ax: Axes) -> Axes:
    """A row for each time, and a column for each cluster. The lowest cluster is at the bottom."""
    ax, shares = panel(ax, PAGE, 2.8), shares.sort_index()
    times, name = _as_numbers(shares.index)
    edges, tops = cell_edges(times), shares.fillna(0).cumsum(axis=1).to_numpy().T
    for top, bottom, color in zip(tops, [0 * tops[0], *tops], groups.colors, strict=False):
        ax.stairs(top, edges, baseline=bottom, fill=True, color=color, linewidth=0, rasterized=True)
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1))
    if isinstance(shares.index, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := matplotlib.dates.AutoDateLocator(maxticks=10))
        ax.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
    ax.set_xlabel(name, **verbatim(name))
    ax.set_ylabel(title)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return with_legend(ax, groups, {})


def _as_numbers(times: pd.Index) -> tuple[HostArray, str]:
    if isinstance(times, pd.DatetimeIndex):
        return matplotlib.dates.date2num(times), ""
    if hasattr(times, "calendar"):  # a model's, such as one of 360 days
        days = np.array([(time - times[0]).total_seconds() / 86_400 for time in times])
        return days, f"Days since {times[0]}"
    if times.dtype.kind in "iuf":
        return times.to_numpy(float), shown(times.name)
    return np.arange(len(times), dtype=float), f"{shown(times.name)} (position)"


def with_legend(
    ax: Axes, groups: ClusterStyles, more: dict[str, str], title: str = "Cluster"
) -> Axes:
    """The highest cluster first, as they are stacked, and then `more` names with their colours."""
    legend = ax.legend(
        [Patch(color=color) for color in [*reversed(groups.colors), *more.values()]],
        [*reversed(groups.names), *more],
        title=title,
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        ncols=-(-groups.k // _LEGEND_ROWS),
        frameon=False,
        fontsize=NORMAL,
        title_fontsize=NORMAL,
    )
    for text in legend.get_texts():
        text.set(**verbatim(text.get_text()))
    return ax
