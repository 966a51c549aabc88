"""What sets each cluster apart: its mean in each variable, against the overall mean."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from .._core.devices import HostArray
from .._core.types import Labels, Table, Values
from ._canvas import INK, NORMAL, PAGE, SMALL, grid, panel, panels, room
from ._groups import ByCluster, ClusterStyles, check_groups
from ._heat import BELOW, BESIDE, heat_map
from ._text import name_ticks, note, shown, verbatim, widest, wrapped
from ._variables import check_variables, most_telling, standard_means

MOST_PROFILED = 50
_SCALE = "SD from overall mean"


def profiles(
    X: Table,
    labels: Labels,
    *,
    weights: Values | None = None,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    top: int = MOST_PROFILED,
    ax: Axes | None = None,
) -> Axes:
    """A heat map of each cluster's mean, in standard deviations from the overall mean.

    Parameters
    ----------
    X
        Numeric rows, in any units. Missing values are skipped, and a cell with no value is grey.
    labels, cluster_names, colors, ax
        As in `clusters`. Rows labelled -1 are left out, of the overall mean too.
    weights
        A non-negative weight for each row, for all means and standard deviations.
    top
        Draw only so many variables: those with most of their variance between clusters.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> fit = xc.kmeans(X, 3, rng=0)
    >>> ax = xc.plot.profiles(X, fit)
    """
    variables = check_variables(X, weights)
    groups = check_groups(labels, len(variables.values), variables.index, cluster_names, colors)
    groups = groups.weighted(variables.weights)
    return draw_profiles(standard_means(variables, groups), variables.names, groups, top, ax)


def draw_profiles(
    means: HostArray, variables: list[str], groups: ClusterStyles, top: int, ax: Axes | None
) -> Axes:
    """`means` has a row for each variable, and a column for each cluster."""
    kept, selection = most_telling(means, groups, top)
    names = [variables[j] for j in kept]

    around = BESIDE + widest(names)
    inner = min(max(2.2, 0.5 * groups.k), max(PAGE - around, 0.1 * groups.k))
    upright = widest(groups.names) if widest(groups.names) > inner / groups.k else 0
    tall = max(1.4, len(kept) * (0.2 if len(kept) <= 30 else 0.135))
    ax = panel(ax, inner + around, tall + BELOW + upright)
    limit = float(np.nanmax(np.abs(means[kept]), initial=0.5))
    heat_map(ax, means[kept], names, groups.names, limit, _SCALE)
    # A chip of each cluster's colour, under its column.
    chip = 0.07 * len(kept) / tall
    foot = len(kept) - 0.5 + chip / 2
    ax.bar(range(groups.k), chip, 0.92, foot, color=groups.colors, linewidth=0, gid="chip")
    ax.set(xlim=(-0.5, groups.k - 0.5), ylim=(foot + chip, -0.5), xlabel="Cluster")
    ax.tick_params(length=0)
    weighted = "Means and SDs are weighted." * (groups.weights is not None)
    note(ax, [weighted, selection, groups.exclusion])
    return ax


def mark_families(ax: Axes, variables: list[str], families: list[str]) -> None:
    """Part the rows of a heat map by family, and name each to the left of its variables."""
    shift, first = 72 * widest(variables) + 10, 0
    for family, members in itertools.groupby(map(shown, families)):
        last = first + len(list(members))
        if first:
            ax.axhline(first - 0.5, color="white", linewidth=2.5)
        where = (0, first), (-shift, 0), ("axes fraction", "data"), "offset points"
        style: dict[str, Any] = {"fontsize": NORMAL, "weight": "bold", **verbatim(family)}
        ax.annotate(family, *where, ha="right", va="center", **style)
        first = last
    if figure := ax.get_figure(root=True):
        figure.set_figwidth(figure.get_figwidth() + 1.15 * widest(map(shown, families)) + 0.15)


def profile_bars(
    X: Table,
    labels: Labels,
    *,
    weights: Values | None = None,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    top: int | None = None,
    fig: FigureBase | None = None,
) -> FigureBase:
    """The numbers of `profiles` as bars, with a panel for each cluster on a common scale.

    Parameters
    ----------
    X, labels, weights, cluster_names, colors
        As in `profiles`.
    top
        As in `profiles`; by default as many as fit a page, and 40 at most.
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
    >>> fig = xc.plot.profile_bars(X, fit)
    """
    variables = check_variables(X, weights)
    groups = check_groups(labels, len(variables.values), variables.index, cluster_names, colors)
    groups = groups.weighted(variables.weights)
    down, across = grid(groups.k, 6 if groups.k <= 18 else 8)
    means = standard_means(variables, groups)
    kept, selection = most_telling(means, groups, min(40, 56 // down) if top is None else top)
    names = [variables.names[j] for j in kept]

    pitch = 0.16 if down * len(kept) <= 40 else 0.12
    width = min(max(PAGE, 5 + widest(names)), max(3.5, 1.6 * across + widest(names)))
    height = down * (pitch * max(3, len(kept)) + 0.55) + 0.5
    fig, axes = panels(fig, groups.k, across, width, height, gridspec_kw={"wspace": 0.08})
    limit = 1.15 * float(np.nanmax(np.abs(means[kept]), initial=0.5))
    inches = room(axes[0])[0] - widest(names) / across - 0.1
    for code, ax in enumerate(axes):
        ax.barh(range(len(kept)), means[kept, code], 0.72, color=groups.colors[code], gid="profile")
        ax.axvline(0, color=INK, linewidth=0.6)
        ax.set(xlim=(-limit, limit), ylim=(len(kept) - 0.4, -0.6), yticks=[])
        ax.xaxis.set_major_locator(MaxNLocator(4 if inches > 1.2 else 3, steps=[1, 2, 5, 10]))
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        ax.tick_params(axis="x", labelsize=SMALL)
        ax.hlines(range(len(kept)), -limit, limit, color="#e8e8e8", linewidth=0.5, zorder=0)
        name = "Cluster " * groups.names[code].isdigit() + groups.names[code]
        title = f"{wrapped(name, inches, NORMAL)}\nn = {groups.sizes[code]:,}"
        ax.set_title(title, fontsize=NORMAL, pad=3, **verbatim(title))
        if code % across == 0:
            name_ticks(ax.yaxis, range(len(kept)), names, (room(ax)[1] - 0.7) / len(kept))
    weighted = "Means and SDs are weighted; counts are not." * (groups.weights is not None)
    remarks = " ".join(filter(None, [weighted, selection, groups.exclusion]))
    lines = f"Cluster mean, in {_SCALE}", wrapped(remarks, 0.9 * fig.bbox.width / fig.dpi, NORMAL)
    fig.supxlabel("\n".join(filter(None, lines)), fontsize=NORMAL)
    return fig
