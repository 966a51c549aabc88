"""Figures and panels. Style is set on each artist, and never in `rcParams`."""

import math
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

PAGE = 7.0  # inches across two columns of a journal
LARGE, NORMAL, SMALL, TINY = 9.0, 8.0, 7.0, 5.5  # points
INK, MUTED, FAINT = "#222222", "#666666", "#bbbbbb"
DASHED: dict[str, Any] = {"color": MUTED, "linestyle": (0, (4, 3)), "linewidth": 0.8}


def panel(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's Axes, or a new one in a figure of so many inches."""
    if ax is None:
        return _dressed(_new_figure(width, height).add_subplot())
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    cell = ax.get_subplotspec()
    if cell and cell.get_geometry()[:2] == (1, 1) and ax.figure.axes == [ax]:
        _adopt(ax.figure, width, height)
    return _dressed(ax)


def panels(
    fig: FigureBase | None, count: int, across: int, width: float, height: float, **options: Any
) -> tuple[Any, list[Axes]]:
    """`count` panels, row by row, in the caller's empty figure or a new one."""
    if fig is None:
        fig = _new_figure(width, height)
    elif not isinstance(fig, FigureBase):
        raise TypeError(f"fig must be a matplotlib Figure or SubFigure, not {type(fig).__name__}")
    elif fig.axes:
        raise ValueError("fig holds panels already; pass an empty Figure or SubFigure")
    else:
        _adopt(fig, width, height)
    axes = list(fig.subplots(math.ceil(count / across), across, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return fig, [_dressed(ax) for ax in axes[:count]]


def grid(count: int, most_across: int) -> tuple[int, int]:
    """The fewest rows that hold `count` panels, and the fewest columns for those rows."""
    down = math.ceil(count / most_across)
    return down, math.ceil(count / down)


def room(ax: Axes) -> tuple[float, float]:
    """The inches that a panel shares with its labels, known before the layout has run."""
    outer, dpi = ax.figure.bbox, ax.figure.dpi
    if (cell := ax.get_subplotspec()) is None:
        return ax.bbox.width / dpi, ax.bbox.height / dpi
    down, across = cell.get_geometry()[:2]
    return (
        outer.width / dpi * len(cell.colspan) / across,
        outer.height / dpi * len(cell.rowspan) / down,
    )


def require(value: Any, kind: type, maker: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"this figure draws the result of {maker}, not {type(value).__name__}")


def _new_figure(width: float, height: float) -> Figure:
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def _adopt(fig: FigureBase, width: float, height: float) -> None:
    """Settle only what the caller left open."""
    if isinstance(fig, Figure):
        if fig.get_layout_engine() is None:
            fig.set_layout_engine("constrained")
        if list(fig.get_size_inches()) == list(mpl.rcParams["figure.figsize"]):
            fig.set_size_inches(width, height)


def _dressed(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_linewidth(0.6)
    ax.tick_params(which="both", labelsize=NORMAL, width=0.6)
    ax.tick_params(length=2.5, pad=2)
    for axis in ax.xaxis, ax.yaxis:
        axis.label.set_fontsize(LARGE)
        axis.get_offset_text().set_fontsize(SMALL)
    return ax
