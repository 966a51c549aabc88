"""One split of `diana`: the most estranged row leaves, and others follow it one by one."""

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..cpu.jit import compiled, read_only
from ..cpu.metrics import MetricParameters, measure, parameters
from ..cpu.simd import add_to, width
from ..cpu.tiles import all_tiles, lane_count
from ..metric import Metric

# Work between returns to Python, where Ctrl-C is heard.
_SLICE_OPERATIONS = 1e9


def splinter_groups(
    rows: HostArray, metric: Metric, pair_operations: float, bounds: HostArray, totals: HostArray
) -> tuple[HostArray, HostArray]:
    """Which rows leave their cluster, and each row's summed distance to those. `totals` are its
    summed distances within the cluster."""
    rows = read_only(rows)
    tiles, lanes = all_tiles(rows), lane_count(rows)
    gone = np.zeros(len(rows), bool)
    # Clusters share tiles, so each gets vectors of its own for its distances to the splinter.
    offsets = lanes * np.arange(len(bounds) - 1)
    to_splinter = np.zeros(len(rows) + lanes * len(bounds))
    counts = np.zeros(len(bounds) - 1, np.int64)
    finished = np.maximum.reduceat(totals, bounds[:-1]) == 0
    # A smaller advantage is rounding, and must not settle a tie differently on another device.
    rounding = 16 * float(np.finfo(rows.dtype).eps)
    pairs = int(_SLICE_OPERATIONS / pair_operations)

    def task(clusters: HostArray) -> None:
        formula = parameters(metric, rows.dtype)
        state = offsets, to_splinter, gone, counts, finished
        _grow(formula, tiles, rows, bounds, totals, clusters, pairs, rounding, *state)

    while len(unfinished := np.flatnonzero(~finished)):
        parts = min(len(unfinished), 4 * threads.count(), 1 + len(rows) // 1000)
        threads.run(task, [(unfinished[part::parts].copy(),) for part in range(parts)])
    return gone, to_splinter[np.arange(len(rows)) + np.repeat(offsets, np.diff(bounds))]


@compiled
def _grow(
    metric: MetricParameters,
    tiles: HostArray,
    rows: HostArray,
    bounds: HostArray,
    totals: HostArray,
    clusters: HostArray,
    pairs: int,
    rounding: float,
    offsets: HostArray,
    to_splinter: HostArray,
    gone: HostArray,
    counts: HostArray,
    finished: HostArray,
) -> None:
    lanes = width(tiles)
    for c in clusters:
        begin, end = bounds[c], bounds[c + 1]
        while not finished[c]:
            staying = end - begin - counts[c]
            per_rest = 1 / (staying - 1)
            per_splinter = 1 / counts[c] if counts[c] else 0.0
            mover, advantage = -1, 0.0
            for i in range(begin, end if staying > 1 else begin):
                away = to_splinter[offsets[c] + i]
                rest = (totals[i] - away) * per_rest
                if rest * (1 - rounding) - away * per_splinter > advantage and not gone[i]:
                    mover, advantage = i, rest - away * per_splinter
            if mover < 0:
                finished[c] = True
                break
            gone[mover] = True
            counts[c] += 1
            for base in range(begin - begin % lanes, end, lanes):
                add_to(
                    to_splinter,
                    offsets[c] + base,
                    measure(metric, tiles[base // lanes], rows, mover),
                )
            pairs -= end - begin
            if pairs <= 0:
                return
