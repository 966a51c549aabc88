"""The criteria of a sweep over k."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import EngFormatter, MaxNLocator

from .._core.arguments import one_of
from .._validation.choose_k import ChooseKResult
from .._validation.criteria import CRITERIA, SCORES
from ._canvas import DASHED, INK, NORMAL, PAGE, grid, panel, panels, require
from ._text import note, verbatim


def criterion(sweep: ChooseKResult, name: str, *, ax: Axes | None = None) -> Axes:
    """One column of a sweep's table against k, with its standard errors and the k it suggests.

    Parameters
    ----------
    sweep
        The result of `choose_k`.
    name
        A column of its table, such as ``"davies_bouldin"`` or ``"smallest"``.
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
    >>> sweep = xc.choose_k(X, ks=range(1, 6), criteria=["davies_bouldin"], rng=0)
    >>> ax = xc.plot.criterion(sweep, "davies_bouldin")
    """
    require(sweep, ChooseKResult, "xc.choose_k")
    if name in CRITERIA and name not in sweep.table:
        raise ValueError(f"the sweep has no {name}; call xc.choose_k with criteria=[{name!r}]")
    one_of(name, "name", list(sweep.table.columns))
    ax = panel(ax, 3.5, 2.9)
    _draw(ax, sweep, name)
    note(ax, _remarks(sweep, [name]), share=0.8)
    return ax


def elbow(sweep: ChooseKResult, *, ax: Axes | None = None) -> Axes:
    """The within-cluster sum of squares against k, with its elbow marked.

    Parameters
    ----------
    sweep, ax
        As in `criterion`.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> sweep = xc.choose_k(X, ks=range(1, 6), criteria=["wss"], rng=0)
    >>> ax = xc.plot.elbow(sweep)
    """
    return criterion(sweep, "wss", ax=ax)


def silhouette_curve(sweep: ChooseKResult, *, ax: Axes | None = None) -> Axes:
    """The mean silhouette width against k, with its peak marked.

    Parameters
    ----------
    sweep, ax
        As in `criterion`.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> sweep = xc.choose_k(X, ks=range(1, 6), criteria=["silhouette"], rng=0)
    >>> ax = xc.plot.silhouette_curve(sweep)
    """
    return criterion(sweep, "silhouette", ax=ax)


def gap(sweep: ChooseKResult, *, ax: Axes | None = None) -> Axes:
    """The gap statistic against k, with the k that it suggests marked.

    Parameters
    ----------
    sweep, ax
        As in `criterion`.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> sweep = xc.choose_k(X, ks=range(1, 6), criteria=["gap"], rng=0)
    >>> ax = xc.plot.gap(sweep)
    """
    return criterion(sweep, "gap", ax=ax)


def criteria(sweep: ChooseKResult, *, fig: FigureBase | None = None) -> FigureBase:
    """Every criterion of a sweep side by side, each with the k that it suggests.

    Parameters
    ----------
    sweep
        The result of `choose_k`.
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
    >>> fig = xc.plot.criteria(xc.choose_k(X, rng=0))
    """
    require(sweep, ChooseKResult, "xc.choose_k")
    names = [name for name in sweep.table if name != "smallest" and not name.endswith("_se")]
    down, across = grid(len(names), 3)
    fig, axes = panels(fig, len(names), across, min(PAGE, 3.5 * across), 2.45 * down + 0.3)
    for ax, name in zip(axes, names, strict=True):
        _draw(ax, sweep, name)
    note(fig, _remarks(sweep, names))
    return fig


def _draw(ax: Axes, sweep: ChooseKResult, name: str) -> None:
    ks, values = sweep.table.index.to_numpy(), sweep.table[name].to_numpy(np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    ax.plot(ks, values, "o-", color=INK, linewidth=1, markersize=3, gid="criterion")
    if (errors := sweep.table.get(f"{name}_se")) is not None:
        ax.errorbar(ks, values, errors.to_numpy(), fmt="none", ecolor=INK, elinewidth=0.7)
    margin = max(0.5, 0.03 * (ks[-1] - ks[0]))
    ax.set_xlim(ks[0] - margin, ks[-1] + margin)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.14 * (high - low))  # headroom for the suggestion
    style: dict[str, Any] = {"fontsize": NORMAL, "va": "top", "gid": "suggestion"}
    if (best := sweep.best.get(name)) is not None:
        ax.axvline(best, zorder=1, gid="best", **DASHED)
        ax.plot(best, values[ks == best], "o", color=INK, markersize=7, markerfacecolor="none")
        shift, side = (3, "left") if best <= (ks[0] + ks[-1]) / 2 else (-3, "right")
        top = (best, 1), (shift, -1), ("data", "axes fraction"), "offset points"
        ax.annotate(f"k = {best}", *top, ha=side, **style)
    elif name != "smallest":
        ax.text(0.98, 0.99, "no k suggested", transform=ax.transAxes, ha="right", **style)
    if ks[-1] - ks[0] <= 9:
        ax.set_xticks(ks)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if max(-low, high) >= 1e5:
        ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlabel("Number of clusters, k")
    title = SCORES[name].title if name in SCORES else name.replace("_", " ")
    ax.set_ylabel(title, **verbatim(name))


def _remarks(sweep: ChooseKResult, names: list[str]) -> list[str]:
    """The sweep's own words on its weights, and on what it sampled for these criteria."""
    kinds = ["weighted", *(f"sampled_{name}" for name in names)]
    sampled = [each for each in sweep.notes if each.kind in kinds]
    errors = any(f"{name}_se" in sweep.table for name in names)
    return ["Bars are \N{PLUS-MINUS SIGN}1 standard error." * errors, *sampled]
