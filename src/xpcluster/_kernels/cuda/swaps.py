"""Launches of swaps.cu."""

import cupy

from ..._core import memory
from ..._core.devices import Array, device_of
from ..metric import Metric
from .launch import merged
from .pairs import Scan, side_by_side

_SHORTEST_SHARE = 256
# Candidates come a few hundred at a time, so it is the points that must fill the GPU.
_MOST_SWAP_SHARES = 512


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
    # The shares fix the order of the sums, so they follow from the points alone.
    parts = max(1, min(_MOST_SWAP_SHARES, len(points) // _SHORTEST_SHARE))
    step, sums = memory.block_rows(8 * (k + 1) * parts, device_of(points), len(queries)), []
    for first, last in memory.spans(len(queries), step):
        partials = cupy.zeros((parts, k + 1, last - first))
        scan = Scan(queries[first:last], points, metric)
        scan.run("swap_costs", parts, ends, len(ends), owners, k, near, second, partials)
        sums.append(merged(partials))
    return side_by_side(sums)
