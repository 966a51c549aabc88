"""Who changes cluster under other choices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._core.prose import share
from ._canvas import PAGE, SMALL, panel
from ._grid import with_legend
from ._groups import ClusterStyles
from ._text import name_ticks

_PITCH = 0.24  # inches


def draw_changes(leaving: pd.DataFrame, groups: ClusterStyles, ax: Axes) -> Axes:
    """A bar for each analysis, of the share of its rows that left each cluster."""
    ax, places = panel(ax, PAGE, 0.8 + _PITCH * max(4, len(leaving))), np.arange(len(leaving))
    ends = leaving.cumsum(axis=1).to_numpy().T
    for own, end, color in zip(leaving.to_numpy().T, ends, groups.colors, strict=True):
        ax.barh(places, own, 0.7, end - own, color=color, linewidth=0)
    for place, total in enumerate(ends[-1]):
        where = (total, place), (3, 0), "data", "offset points"
        ax.annotate(share(total, 1), *where, va="center", fontsize=SMALL)
    name_ticks(ax.yaxis, places, list(leaving.index), _PITCH)
    ax.set(xlim=(0, max(0.05, 1.15 * ends.max())), ylim=(len(leaving) - 0.4, -0.6))
    ax.set_xlabel("Rows that change cluster")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params(axis="y", length=0)
    return with_legend(ax, groups, {}, "From cluster")
