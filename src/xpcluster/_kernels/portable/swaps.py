"""What each swap would cost PAM."""

import numpy as np

from ..._core.devices import Array, device_of, to_host
from ..metric import Metric
from .pairs import _blocks


def swap_costs(
    queries: Array,
    points: Array,
    metric: Metric,
    ends: Array,
    owners: Array,
    k: int,
    near: Array,
    second: Array,
) -> Array:
    xp = device_of(queries).xp
    bounds = np.r_[0, to_host(ends)][np.searchsorted(to_host(owners), np.arange(k + 1))].tolist()
    parts = []
    for _, block in _blocks(queries, points, metric):
        kept = xp.minimum(block, near)
        losses = xp.astype(xp.minimum(block, second) - kept, xp.float64)
        sums = [xp.sum(losses[:, bounds[c] : bounds[c + 1]], axis=1) for c in range(k)]
        parts.append(xp.stack([*sums, xp.sum(xp.astype(kept - near, xp.float64), axis=1)]))
    return xp.concat(parts, axis=1)
