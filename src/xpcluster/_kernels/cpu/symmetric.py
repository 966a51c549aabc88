"""`cluster_sums` of the points themselves, in which each distance serves both of its rows.

Rows go in blocks. A task takes one block against a strip of later ones, and has sums of its own.
Those are added up in a fixed order, so the result does not depend on the threads.
"""

from collections.abc import Callable

import numpy as np

from ..._core import memory, threads
from ..._core.devices import HOST, HostArray
from ..layout import LONGEST_RUN
from ..metric import Metric
from .jit import compiled, read_only
from .metrics import MetricParameters, begin_tile, scan
from .products import for_sums
from .simd import FOLDS, add_to, drain, filled, fold_into, load, where, width
from .tiles import lane_count, new_tile, turn, vectors

_BLOCK = 4 * LONGEST_RUN
# Pairs times columns: the least that repays threads, and the most in one task, for Ctrl-C.
_FEWEST_FOR_THREADS, _LARGEST_TASK = 2e7, 1e9
_LONGEST_STRIP = 16  # blocks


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
    edges = np.r_[0, ends]
    first_runs = np.searchsorted(edges, np.minimum(np.arange(blocks + 1) * _BLOCK, n))
    continues = np.r_[(targets[1:] == targets[:-1]).all(axis=1), False]
    runs = edges, first_runs, continues, targets, np.arange(lanes, dtype=points.dtype)

    length = int(
        np.clip(min(blocks // 3, _LARGEST_TASK / (_BLOCK**2 * (p + 4))), 1, _LONGEST_STRIP)
    )
    strips = [
        (a, b, min(b + length, blocks)) for a in range(blocks) for b in range(a, blocks, length)
    ]

    formula = for_sums(metric, points, points)

    def task(strip: tuple[int, int, int]) -> HostArray:
        own = np.zeros((1 + strip[2] - strip[1], k, _BLOCK + lanes))
        scratch = new_tile(points), vectors(_BLOCK // FOLDS, points.dtype)
        _strip_sums(formula(), *scratch, points, *runs, *strip, own)
        return own[:, :, :_BLOCK]

    sums, met, meetings = np.zeros((blocks, k, _BLOCK)), 0, blocks * (blocks + 1) // 2
    held = (
        1
        if n * n * (p + 4) < _FEWEST_FOR_THREADS
        else memory.budget(HOST) // (32 * k * _BLOCK * length)
    )
    for (a, first, last), own in zip(strips, threads.in_order(task, strips, held), strict=True):
        sums[a] += own[0]
        sums[first:last] += own[1:]
        before, met = met, met + last - first
        advance(n * n * met // meetings - n * n * before // meetings)
    return sums.transpose(1, 0, 2).reshape(k, -1)[:, :n]


@compiled
def _strip_sums(
    metric: MetricParameters,
    tile: HostArray,
    columns: HostArray,  # for each point of the second block, its sum over some tiles of the first
    points: HostArray,
    edges: HostArray,
    first_runs: HostArray,
    continues: HostArray,
    targets: HostArray,
    lane_numbers: HostArray,
    a: int,
    strip_first: int,
    strip_last: int,
    sums: HostArray,  # for block a, and then for each of the strip
) -> None:
    lanes, stride = width(tile), sums.shape[2]
    for b in range(strip_first, strip_last):
        begin = a * _BLOCK
        for own in range(first_runs[a], first_runs[a + 1]):
            end = edges[own + 1]
            if continues[own] and own + 1 < first_runs[a + 1]:
                continue
            for base in range(begin, end, lanes):
                begin_tile(metric, tile, points, base)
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
                        add_to(sums, target * stride + base - a * _BLOCK, total)
            for i in range(edges[first_runs[b + 1]] - b * _BLOCK):
                column = drain(columns, i)
                for labelling in range(targets.shape[1] if a != b else 0):
                    sums[1 + b - strip_first, np.uint64(targets[own, labelling]), i] += column
            begin = end
