"""How the exposures go together."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._core.arguments import one_of
from .._core.devices import HostArray
from .._core.types import Table
from .._inputs.arrays import Data, check_array
from ._canvas import PAGE, panel
from ._heat import BELOW, BESIDE, heat_map
from ._text import note, widest
from ._variables import check_variables

MOST_CORRELATED = 2_000


def correlations(
    X: Table, *, method: str = "pearson", reorder: bool = False, ax: Axes | None = None
) -> Axes:
    """A heat map of the correlations among the columns.

    Parameters
    ----------
    X
        Numeric rows. A pair of columns uses the rows that both have. A cell is grey where the
        correlation is undefined, as for a constant column.
    method
        pearson or spearman.
    reorder
        Whether to put correlated columns together, by average linkage on 1 - r.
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
    >>> ax = xc.plot.correlations(X, reorder=True)
    """
    one_of(method, "method", ("pearson", "spearman"))
    variables = check_variables(X)
    if not 2 <= (p := len(variables.names)) <= MOST_CORRELATED:
        raise ValueError(f"correlations needs 2 to {MOST_CORRELATED:,} columns, and X has {p:,}")
    has_missing = bool(np.isnan(variables.values).any())
    frame = pd.DataFrame(variables.values, copy=False)
    if has_missing:
        r = frame.corr(method).to_numpy()
    else:
        values = frame.rank().to_numpy() if method == "spearman" else variables.values
        r = pearson(check_array(values, maybe_distances=False))
    order = np.arange(p)
    if reorder:
        from scipy.cluster import hierarchy  # slow to import, and a study never reorders

        apart = 1 - np.nan_to_num(r[np.triu_indices(p, 1)])
        order = hierarchy.leaves_list(hierarchy.linkage(np.maximum(apart, 0), "average"))
    names = [variables.names[j] for j in order]
    return draw_correlations(r[np.ix_(order, order)], names, method, ax, pairwise=has_missing)


def draw_correlations(
    r: HostArray, names: list[str], method: str, ax: Axes | None, *, pairwise: bool = False
) -> Axes:
    p, margin = len(names), widest(names)
    side = min(max(2.0, 0.36 * p), max(4.0, PAGE - BESIDE - margin))
    ax = panel(ax, side + BESIDE + margin, side + BELOW + margin * (margin > side / p) - 0.3)
    named = heat_map(ax, r, names, names, 1, f"{method.capitalize()} correlation")
    remarks = f"Only some of the {p:,} variables are named.", "Each pair uses its complete rows."
    note(ax, [remarks[0] * (not named), remarks[1] * pairwise])
    return ax


def pearson(data: Data, columns: list[int] | None = None) -> HostArray:
    """Of complete rows on the host, from columns that are centred and of about unit range."""
    some: Any = slice(None) if columns is None else columns
    reach = (data.high - data.low)[some]
    unit, p = np.where(reach > 0, reach, np.nan), len(reach)
    sums = (block.rows[:, some].sum(axis=0, dtype=np.float64) for block in data.blocks())
    center = data.sum(sums, (p,)) / data.total
    centered = ((block.rows[:, some] - center) / unit for block in data.blocks())
    products = data.sum((each.T @ each for each in centered), (p, p))
    norms = np.sqrt(np.diag(products))
    return np.clip(products / np.outer(norms, norms), -1, 1)
