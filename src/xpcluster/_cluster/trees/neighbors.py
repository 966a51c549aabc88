"""Nearest neighbours among clusters, searched on the device for bookkeeping on the host."""

from collections.abc import Callable

import numpy as np

from ..._core.devices import HostArray, all_to_host
from ..._distance.space import Space


def search(
    space: Space,
    wanted: HostArray,
    ids: HostArray,
    sizes: HostArray | None,
    advance: Callable[[int], object],
) -> tuple[HostArray, HostArray]:
    """For each `wanted` row, the nearest of another id and its distance; Ward's with `sizes`."""
    device, xp = space.device, space.device.xp
    all_ids = device.asarray(ids.astype(np.int32))
    all_sizes = None if sizes is None else device.asarray(sizes, space.rows.dtype)
    positions, distances = np.empty(len(wanted), np.int64), np.empty(len(wanted))
    for first, last in space.slices(len(wanted), space.n):
        picks = device.asarray(wanted[first:last])
        found = space.kernels.nearest(
            xp.take(space.rows, picks, axis=0),
            space.rows,
            space.metric,
            (xp.take(all_ids, picks), all_ids),
            None if all_sizes is None else (xp.take(all_sizes, picks), all_sizes),
        )
        positions[first:last], distances[first:last] = all_to_host(*found)
        advance(last - first)
    return positions, distances
