"""A calendar of clusters, with a strip of weeks for each year."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from ._canvas import FAINT, PAGE, SMALL, panel
from ._grid import with_legend
from ._groups import ClusterStyles

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_STRIP, _WEEKS = 8, 54  # seven days and a space; the most weeks that a year touches
_TALLEST = 9.0  # inches


def draw_calendar(usual: pd.Series, groups: ClusterStyles, ax: Axes) -> Axes:
    """`usual` has a cluster from 1 for each day, or 0 for a grey one. Monday is at the top."""
    days = pd.DatetimeIndex(usual.index)
    years, strips = np.unique(days.year, return_inverse=True)
    weekday = days.day_of_week.to_numpy()
    cells = np.ma.masked_all((_STRIP * len(years) - 1, _WEEKS))
    weeks = (days.day_of_year.to_numpy() + 5 - weekday) // 7
    cells[_STRIP * strips + weekday, weeks] = usual.to_numpy()
    ax = panel(ax, PAGE, min(_TALLEST, max(1.4, 0.5 + 0.8 * len(years))))
    colors = ListedColormap([FAINT, *groups.colors])
    ax.pcolormesh(cells, cmap=colors, vmin=-0.5, vmax=groups.k + 0.5, rasterized=True)
    for top in range(0, len(cells), _STRIP):
        ax.fill(
            [0, _WEEKS, _WEEKS, 0], [top, top, top + 7, top + 7], color="#f5f5f5", lw=0, zorder=0
        )
    ax.set(xlim=(0, _WEEKS), ylim=(len(cells), 0))
    ax.set_xticks((np.arange(12) * 30.44 + 18) / 7, _MONTHS)
    step = 1 + len(years) // 40
    ax.set_yticks(_STRIP * np.arange(0, len(years), step) + 3.5, map(str, years[::step]))
    if len(years) <= 10:
        ends = (_STRIP * np.arange(len(years))[:, None] + [0.5, 6.5]).ravel()
        ax.set_yticks(ends, ["Mon", "Sun"] * len(years), minor=True, fontsize=SMALL)
    ax.tick_params(which="both", length=0)
    ax.spines[:].set_visible(False)
    return with_legend(ax, groups, {"None": FAINT} if (usual == 0).any() else {})
