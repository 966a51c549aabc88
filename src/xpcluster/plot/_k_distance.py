"""The k-distance plot, from which DBSCAN's radius is read."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._cluster.common import random_rows
from .._cluster.dbscan import DEFAULT_MIN_SAMPLES, core_distances
from .._core.arguments import Seed, number_above, whole_number
from .._core.types import Distances, Table
from .._distance.dissimilarity import check_space
from ._canvas import DASHED, INK, NORMAL, panel
from ._text import note


def k_distance(
    X: Table | Distances,
    *,
    min_samples: int = DEFAULT_MIN_SAMPLES,
    eps: float | None = None,
    metric: str | None = None,
    sample: int = 2_000,
    rng: Seed = 0,
    device: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The radius at which each row becomes a core row of `dbscan`, in rising order.

    A good `eps` is at the knee, where the curve turns up into the rows that are noise.

    Parameters
    ----------
    X, min_samples, metric, device
        As in `dbscan`.
    eps
        A radius to mark, with the share of rows that it makes core rows.
    sample, rng
        Above so many rows, a random sample is drawn, each measured against all the rows.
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
    >>> ax = xc.plot.k_distance(X, eps=2)
    """
    space, min_samples = check_space(X, metric), whole_number(min_samples, "min_samples")
    eps = None if eps is None else number_above(eps, "eps", 0)
    if min_samples > space.n:
        raise ValueError(f"min_samples = {min_samples} is more than the {space.n} rows")
    rows = random_rows(space.n, whole_number(sample, "sample"), np.random.default_rng(rng))
    with space.on(device, len(rows) * space.n) as space:
        radii = np.sort(core_distances(space, rows, min_samples))

    ax = panel(ax, 3.5, 2.9)
    shares = np.arange(1, len(rows) + 1) / len(rows)
    ax.plot(shares, radii, color=INK, linewidth=1, clip_on=False, gid="radii")
    if eps is not None:
        ax.axhline(eps, zorder=1, gid="eps", **DASHED)
        share = float(np.mean(radii <= eps))
        core = f"{share:.0%}"
        if 0 < share < 1:
            core = {"0%": "under 1%", "100%": "over 99%"}.get(core, core)
        text = f"eps = {eps:g}: {core}{' of the sample' * (len(rows) < space.n)} are core rows"
        above = (0, eps), (4, 3), ("axes fraction", "data"), "offset points"
        ax.annotate(text, *above, fontsize=NORMAL, va="bottom", gid="share")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.1 * max(radii[-1], eps or 0) or 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set_xlabel("Rows, from dense to sparse")
    ax.set_ylabel(f"Radius that holds {min_samples:,} row{'s' * (min_samples > 1)}")
    sampled = f"{len(rows):,} random rows, each measured against all {space.n:,}."
    note(ax, [sampled * (len(rows) < space.n)], share=0.8)
    return ax
