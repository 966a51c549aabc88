"""Each variable's distribution, by cluster."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from .._core.devices import HostArray
from .._core.types import Labels, Table, Values
from .._distance.quartiles import quartiles
from .._prepare.recipe import Prepared
from ._canvas import NORMAL, PAGE, SMALL, grid, panels, room
from ._groups import ByCluster, ClusterStyles, check_groups, tinted
from ._text import name_ticks, note, verbatim, widest, wrapped
from ._variables import check_variables, most_telling, standard_means

_MOST_OUTLIERS = 12  # on each side of a box
_MOST_PANELS = 100


def boxplots(
    X: Table,
    labels: Labels,
    *,
    weights: Values | None = None,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    log: bool = False,
    top: int | None = None,
    fig: FigureBase | None = None,
) -> FigureBase:
    """Box plots by cluster, with a panel for each variable.

    Boxes are the quartiles of all rows, and whiskers reach the last value within 1.5 times the
    box's height. Of many outliers, some are drawn, always with the most extreme.

    Parameters
    ----------
    X
        Numeric rows, usually in their original units, as the result of `prepare` gives them.
        Missing values are skipped.
    labels, cluster_names, colors
        As in `clusters`. Rows labelled -1 are left out.
    weights
        A non-negative weight for each row. The quartiles are then those of `xpcluster.table1`.
    log
        Whether to use log axes. The boxes are then those of the logarithms.
    top
        Draw only so many variables: those with most of their variance between clusters. By
        default as many as fit a page, and 24 at most.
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
    >>> fit = xc.kmeans(X, 3, rng=0)
    >>> fig = xc.plot.boxplots(X, fit)
    """
    variables = check_variables(X.original if isinstance(X, Prepared) else X, weights)
    groups = check_groups(labels, len(variables.values), variables.index, cluster_names, colors)
    groups = groups.weighted(variables.weights)
    most_across = int(np.clip(PAGE // (0.12 * groups.k + 0.5), 1, 4))
    top = 6 * most_across if top is None else top
    kept, selection = most_telling(standard_means(variables, groups), groups, top)
    if len(kept) > _MOST_PANELS:
        raise ValueError(f"top = {top} is too many panels; the most is {_MOST_PANELS}")
    for j in kept if log else ():
        if (variables.values[groups.codes >= 0, j] <= 0).any():
            raise ValueError(
                f"{variables.names[j]!r} has values of 0 or less, which a log axis cannot show. "
                "Pass concentrations, with those below detection substituted as xc.prepare does."
            )

    down, across = grid(len(kept), most_across)
    width = min(PAGE, across * max(2.3, 0.25 * groups.k + 0.6))
    upright = widest(groups.names) if widest(groups.names) * groups.k > width / across - 0.6 else 0
    height = down * (1.9 if down <= 2 else 1.5) + 0.5 + upright
    fig, axes = panels(fig, len(kept), across, width, height)
    members, thinned = groups.members(), False
    for place, (ax, j) in enumerate(zip(axes, kept, strict=True)):
        column = np.ascontiguousarray(variables.values[:, j], np.float64)
        thinned |= _draw(ax, column, members, groups, log)
        inches = room(ax)[0] - 0.55
        title = wrapped(variables.names[j], inches, NORMAL)
        # A fixed height spares measuring the ticks, but a linear axis may have a multiplier there.
        ax.set_title(title, fontsize=NORMAL, pad=3, y=1 if log else None, **verbatim(title))
        if last_row := place // across == down - 1:
            ax.set_xlabel("Cluster")
        if last_row or not upright:
            name_ticks(ax.xaxis, range(groups.k), groups.names, inches / groups.k)
        else:
            ax.set_xticks(range(groups.k), [""] * groups.k)
    outliers = "Outliers are thinned; the most extreme are shown." * thinned
    weighted = "Medians and quartiles are weighted." * (groups.weights is not None)
    note(fig, [weighted, selection, outliers, groups.exclusion])
    return fig


def _draw(
    ax: Axes, column: HostArray, members: list[HostArray], groups: ClusterStyles, log: bool
) -> bool:
    """Returns whether any outlier was left out."""
    thinned = False
    for code, (rows, color) in enumerate(zip(members, groups.colors, strict=True)):
        if not len(rows := rows[~np.isnan(column[rows])]):
            continue
        sample = np.log10(column[rows]) if log else column[rows]
        box = _box(sample, None if groups.weights is None else groups.weights[rows])
        sides = np.sort(sample[sample < box[0]]), np.sort(sample[sample > box[-1]])
        thinned |= max(map(len, sides)) > _MOST_OUTLIERS
        outliers = np.concatenate([_some(side) for side in sides])
        low, first, median, third, high = (10**each if log else each for each in box)
        edge = tinted(color, -0.3)
        # Axes.bxp would draw these, but it imports pyplot and starts the user's backend.
        ax.plot([code] * 5, [low, first, np.nan, third, high], lw=0.7, color=edge, gid="whiskers")
        corners = code + np.array([-0.34, 0.34, 0.34, -0.34]), [first, first, third, third]
        ax.fill(*corners, facecolor=color, edgecolor=edge, linewidth=0.7, gid="box")
        # A pale median shows on any fill, but a box with no height has no fill to show it on.
        ink = "white" if first < median < third else edge
        ax.plot(code + np.array([-0.26, 0.26]), [median] * 2, color=ink, lw=1, gid="median")
        dots = [code] * len(outliers), 10**outliers if log else outliers
        ax.plot(*dots, "o", markersize=1.8, markeredgewidth=0, color=color, gid="outliers")
    ax.set_xlim(-0.6, groups.k - 0.4)
    ax.tick_params(axis="y", labelsize=SMALL)
    if log and np.isfinite(ax.dataLim.y0):
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
        decades = np.log10(ax.dataLim.y1 / ax.dataLim.y0)
        steps = (1,) if decades > 2.5 else (1, 3) if decades > 1.5 else (1, 2, 5)
        ax.yaxis.set_major_locator(_LogsInView(subs=steps, numticks=7))
    else:
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return thinned


def _box(sample: HostArray, weights: HostArray | None) -> HostArray:
    """Tukey's: the end of a whisker, the three quartiles, and the end of the other."""
    first, median, third = quartiles(sample, weights).values()
    reach = 1.5 * (third - first)
    low = sample[sample >= first - reach].min(initial=first)
    high = sample[sample <= third + reach].max(initial=third)
    return np.array([low, first, median, third, high])


class _LogsInView(LogLocator):
    """matplotlib would also make, format and then hide the ticks of a decade on either side."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        low, high = sorted((vmin, vmax))
        return ticks[(ticks >= low * (1 - 1e-9)) & (ticks <= high * (1 + 1e-9))]


def _some(outliers: HostArray) -> HostArray:
    """Sorted outliers, spread over their range and with both its ends."""
    if len(outliers) <= _MOST_OUTLIERS:
        return outliers
    targets = np.linspace(outliers[0], outliers[-1], _MOST_OUTLIERS)
    return outliers[np.unique(np.searchsorted(outliers, targets))]
