"""Quartiles, with or without weights."""

import numpy as np

from .._core.devices import HostArray

_QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}


def quartiles(values: HostArray, weights: HostArray | None) -> dict[str, float]:
    """R's default. With weights they invert the distribution, at the midpoint where it is flat.

    No value may be missing, and no weight 0.
    """
    levels = np.array(list(_QUARTILES.values()))
    if not len(values):
        found = np.full(len(levels), np.nan)
    elif weights is None:
        found = np.quantile(values, levels)
    else:
        order = np.argsort(values)
        values, reached = values[order], np.cumsum(weights[order]) / weights.sum()
        lower, upper = (
            values[np.minimum(np.searchsorted(reached, levels + slack), len(values) - 1)]
            for slack in (-1e-12, 1e-12)
        )
        found = lower + (upper - lower) / 2
    return dict(zip(_QUARTILES, found.tolist(), strict=True))
