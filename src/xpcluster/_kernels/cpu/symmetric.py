"""`cluster_sums` of the points themselves, in which each distance serves both of its rows.

Rows go in blocks, and blocks meet as in a round-robin tournament. No two tasks of a round share a
block, and the rounds have a fixed order, so the sums do not depend on the threads.
"""

from collections.abc import Callable

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..layout import LONGEST_RUN
from ..metric import Metric
from .jit import compiled, read_only
from .metrics import MetricParameters, parameters, scan
from .simd import FOLDS, add_to, drain, filled, fold_into, load, where, width
from .tiles import fill, lane_count, new_tile, turn, vectors

_BLOCK = 4 * LONGEST_RUN
# Pairs times columns in one task: the least that repays a thread, and the most for Ctrl-C.
_SMALLEST_TASK, _LARGEST_TASK = 5e6, 1e9


def suits(n: int, runs: int) -> bool:
    """A tile holds one run's rows, so short runs would leave it nearly empty."""
    return n >= 4 * _BLOCK and 32 * runs < n


def cluster_sums(
    points: HostArray,
    metric: Metric,
    ends: HostArray,
    targets: HostArray,
    k: int,
    advance: Callable[[int], object],
) -> HostArray:
    """Some run must end at each multiple of `LONGEST_RUN`."""
    (n, p), lanes, points = points.shape, lane_count(points), read_only(points)
    blocks = -(-n // _BLOCK)
    sums = np.zeros((blocks, k, _BLOCK + lanes))
    edges = np.r_[0, ends]
    first_runs = np.searchsorted(edges, np.minimum(np.arange(blocks + 1) * _BLOCK, n))
    continues = np.r_[(targets[1:] == targets[:-1]).all(axis=1), False]
    runs = edges, first_runs, continues, targets, np.arange(lanes, dtype=points.dtype)

    def task(pairs: HostArray) -> None:
        scratch = new_tile(points), vectors(_BLOCK // FOLDS, points.dtype)
        _block_sums(parameters(metric, points.dtype), *scratch, points, *runs, pairs, sums)

    own, work = np.arange(blocks), blocks * _BLOCK**2 * (p + 4) / 2
    count = 1 + int(max(min(threads.count() - 1, work / _SMALLEST_TASK), work / _LARGEST_TASK))
    for total in range(blocks):
        pairs = np.column_stack([own, (total - own) % blocks])
        pairs = pairs[pairs[:, 0] <= pairs[:, 1]]
        threads.run(task, [(pairs[t::count].copy(),) for t in range(count)])
        advance(n * (n * (total + 1) // blocks - n * total // blocks))
    return sums[:, :, :_BLOCK].transpose(1, 0, 2).reshape(k, -1)[:, :n]


@compiled
def _block_sums(
    metric: MetricParameters,
    tile: HostArray,
    columns: HostArray,  # for each point of the second block, its sum over some tiles of the first
    points: HostArray,
    edges: HostArray,
    first_runs: HostArray,
    continues: HostArray,
    targets: HostArray,
    lane_numbers: HostArray,
    pairs: HostArray,
    sums: HostArray,
) -> None:
    lanes, (_, k, stride) = width(tile), sums.shape
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        begin = a * _BLOCK
        for own in range(first_runs[a], first_runs[a + 1]):
            end = edges[own + 1]
            if continues[own] and own + 1 < first_runs[a + 1]:
                continue
            for base in range(begin, end, lanes):
                fill(tile, points, base)
                for run in range(first_runs[b], first_runs[b + 1]):
                    total = ahead = filled(tile, 0)
                    first, last = edges[run], edges[run + 1]
                    for i in range(first, last):
                        found, ahead = scan(metric, tile, points, turn(first, i, last), ahead)
                        if base + lanes > end:
                            found = where(load(lane_numbers, 0) < end - base, found, 0)
                        total += found
                        fold_into(columns, i - b * _BLOCK, found)
                    for target in targets[run]:
                        add_to(sums, (a * k + target) * stride + base - a * _BLOCK, total)
            for i in range(edges[first_runs[b + 1]] - b * _BLOCK):
                column = drain(columns, i)
                for labelling in range(targets.shape[1] if a != b else 0):
                    sums[b, np.uint64(targets[own, labelling]), i] += column
            begin = end
