"""Stability and separation, beside those of data that has no clusters."""

from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from .._core.devices import to_host
from .._validation.stability import StabilityResult, remarks
from ._canvas import FAINT, INK, MUTED, NORMAL, PAGE, panels, require, room
from ._groups import ByCluster, dressed, marker
from ._text import name_ticks, note, widest

_REFERENCE: dict[str, Any] = {"marker": "o", "ls": "", "ms": 7, "color": MUTED, "mfc": "white"}


def stability(
    result: StabilityResult,
    *,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    fig: FigureBase | None = None,
) -> FigureBase:
    """Each cluster's bootstrap Jaccard similarity and silhouette width, beside the reference's.

    The last row has the means that were compared, and their range among the references.

    Parameters
    ----------
    result
        The result of `xpcluster.stability`.
    cluster_names, colors
        As in `clusters`.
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
    >>> fig = xc.plot.stability(xc.stability(X, 3, bootstraps=20, rng=0))
    """
    require(result, StabilityResult, "xc.stability")
    table = result.table
    groups = dressed(table.index.to_numpy(), table["size"].to_numpy(), cluster_names, colors)
    names = [*groups.captions, "Mean"]
    k, size = groups.k, (min(PAGE, 5.2 + widest(names)), 1.5 + min(0.28 * groups.k, 7))
    fig, axes = panels(fig, 2, 2, *size, sharey=True, gridspec_kw={"wspace": 0.08})
    compared = table.drop(list(result.small_clusters)) if result.test else table
    width = result.test.silhouette if result.test else result.silhouette
    measures = (
        ("jaccard", "Bootstrap Jaccard similarity", compared["jaccard"].mean()),
        ("silhouette", "Mean silhouette width", width),
    )
    for ax, (measure, title, mean) in zip(axes, measures, strict=True):
        values = np.r_[table[measure], mean]
        if len(means := to_host(getattr(result, f"reference_{measure}"))):
            reference = np.r_[table[f"reference_{measure}"], means.mean()]
            ax.hlines(range(k + 1), reference, values, color=FAINT, linewidth=0.8)
            ax.hlines(k, means.min(), means.max(), color=MUTED, linewidth=2.5, gid="range")
            ax.plot(reference, range(k + 1), gid="reference", clip_on=False, **_REFERENCE)
        for row, color in enumerate([*groups.colors, INK]):
            shape = marker(row if row < k else 0, 4.5)
            ax.plot(values[row], row, color=color, clip_on=False, gid="data", **shape)
        ax.axhline(k - 0.5, color=FAINT, linewidth=0.5)
        high = 1 if measure == "jaccard" else min(1, max(0, ax.dataLim.x1) + 0.05)
        low = 0 if ax.dataLim.x0 >= 0 else ax.dataLim.x0 - 0.03
        ax.set(xlim=(low, high), ylim=(k + 0.6, -0.6), xlabel=title)
    name_ticks(axes[0].yaxis, range(k + 1), names, (room(axes[0])[1] - 1) / (k + 1.2))
    axes[0].set_ylabel("Cluster")
    if len(result.reference_jaccard) or len(result.reference_silhouette):
        handles = Line2D([], [], marker="o", ls="", ms=4.5, color=INK), Line2D([], [], **_REFERENCE)
        keys = "Data", "Reference: no clusters, same values and correlations"
        where = "outside upper center"
        fig.legend(handles, keys, loc=where, ncols=2, frameon=False, fontsize=NORMAL)
    # The comparisons of the means are drawn, and need no repeating.
    own_fit = "The mean width is that of the test's own fit." * (result.test is not None)
    note(fig, [f"{result.bootstraps:,} resamples.", own_fit, *remarks(result)])
    return fig
