"""What each swap would cost PAM."""

import numpy as np

from ..._core.devices import HostArray
from ..metric import Metric
from .jit import compiled, read_only
from .metrics import MetricParameters, scan
from .pairs import over_tiles
from .simd import add_to, filled, minimum, width
from .tiles import fill, lane_count, turn


def swap_costs(
    queries: HostArray,
    points: HostArray,
    metric: Metric,
    ends: HostArray,
    owners: HostArray,
    k: int,
    near: HostArray,
    second: HostArray,
) -> HostArray:
    lanes = lane_count(queries)
    sums = np.zeros((-(-len(queries) // lanes), k + 1, lanes))
    inputs = map(read_only, (ends, owners, near, second))
    over_tiles(_swap_costs, queries, points, metric, *inputs, sums)
    return sums.transpose(1, 0, 2).reshape(k + 1, -1)[:, : len(queries)]


@compiled
def _swap_costs(
    metric: MetricParameters,
    tile: HostArray,
    queries: HostArray,
    first: int,
    last: int,
    points: HostArray,
    ends: HostArray,
    owners: HostArray,
    near: HostArray,
    second: HostArray,
    sums: HostArray,
) -> None:
    k = sums.shape[1] - 1
    for base in range(first, last, width(tile)):
        fill(tile, queries, base)
        begin = 0
        for run in range(len(ends)):
            loss = gain = ahead = filled(tile, 0)
            for i in range(begin, ends[run]):
                found, ahead = scan(metric, tile, points, turn(begin, i, ends[run]), ahead)
                kept = minimum(found, near[i])
                loss += minimum(found, second[i]) - kept
                gain += kept - near[i]
            add_to(sums, base * (k + 1) + owners[run] * width(tile), loss)
            add_to(sums, base * (k + 1) + k * width(tile), gain)
            begin = ends[run]
