"""One split of `diana`: the most estranged row leaves, and others follow it one by one.

Each row that leaves must be measured against all that stay. One row at a time, that would wait for
memory. So the likeliest next few are measured together, and kept until they leave.
"""

from typing import NamedTuple

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..cpu.jit import compiled, inlined, read_only
from ..cpu.metrics import MetricParameters, parameters, scan
from ..cpu.simd import PATCH_ROWS, add_to, bits, filled, load, lowest_bit, store, width
from ..cpu.tiles import gather, lane_count, turn, vectors
from ..metric import Metric

# Work between returns to Python, where Ctrl-C is heard.
_SLICE_OPERATIONS = 1e9
_MOST_AHEAD, _MOST_KEPT = 16, 128


class _Staying(NamedTuple):
    """Scratch for the rows of one cluster that had not left when it was last packed."""

    members: HostArray  # their positions among the members
    picks: HostArray  # and among the rows
    tiles: HostArray
    totals: HostArray  # minus infinity for a row that has left since, and in the padding
    away: HostArray  # summed distances to those that have left
    slot_of: HostArray  # where its distances are kept, or -1
    row_in: HostArray  # by slot, or -1
    likeliest: HostArray  # the rows to measure ahead, by falling advantage, and then their slots
    advantages: HostArray
    points: HostArray
    distances: HostArray


def splinter_groups(
    rows: HostArray,
    members: HostArray,
    metric: Metric,
    pair_operations: float,
    bounds: HostArray,
    totals: HostArray,
) -> HostArray:
    """Which members leave their cluster. `totals` are summed distances within each cluster."""
    rows, lanes, sizes = read_only(rows), lane_count(rows), np.diff(bounds)
    gone, away = np.zeros(len(members), bool), np.zeros(len(members))
    finished = np.maximum.reduceat(totals, bounds[:-1]) == 0
    # A smaller advantage is rounding, and must not settle a tie differently on another device.
    rounding = 16 * float(np.finfo(rows.dtype).eps)
    pairs = int(_SLICE_OPERATIONS / pair_operations)

    def task(clusters: HostArray) -> None:
        tiles, p = -(-int(sizes[clusters].max()) // lanes), rows.shape[1]
        staying = _Staying(
            np.empty(tiles * lanes, np.int64),
            np.zeros(tiles * lanes + PATCH_ROWS, np.int64),
            vectors(tiles * p, rows.dtype).reshape(tiles, p, lanes),
            np.empty(tiles * lanes),
            np.zeros(tiles * lanes),
            np.empty(tiles * lanes, np.int64),
            np.empty(slots := min(_MOST_KEPT, 1 + tiles * lanes // 16), np.int64),
            np.empty(_MOST_AHEAD, np.int64),
            np.empty(_MOST_AHEAD),
            np.empty((_MOST_AHEAD, p), rows.dtype),
            np.empty((slots, tiles * lanes), rows.dtype),
        )
        inputs = rows, members, bounds, totals, clusters, pairs, rounding
        _grow(parameters(metric, rows.dtype), staying, *inputs, gone, away, finished)

    while len(unfinished := np.flatnonzero(~finished)):
        parts = min(len(unfinished), 4 * threads.count(), 1 + len(members) // 1000)
        threads.run(task, [(unfinished[part::parts].copy(),) for part in range(parts)])
    return gone


@compiled
def _grow(
    metric: MetricParameters,
    staying: _Staying,
    rows: HostArray,
    members: HostArray,
    bounds: HostArray,
    totals: HostArray,
    clusters: HostArray,
    pairs: int,
    rounding: float,
    gone: HostArray,
    away: HostArray,
    finished: HostArray,
) -> None:
    for c in clusters:
        size = bounds[c + 1] - bounds[c]
        while not finished[c]:
            count = packed = _pack(staying, rows, members, bounds[c], size, totals, gone, away)
            while 4 * count >= 3 * packed:
                shares = 1 / (count - 1), 1 / (size - count) if count < size else 0.0
                mover = _most_estranged(staying, packed, shares, rounding) if count > 1 else -1
                if mover < 0:
                    finished[c] = True
                    break
                if staying.slot_of[mover] < 0:
                    wanted = min(1 + (size - count) // 4, _MOST_AHEAD)
                    _measure_ahead(metric, staying, rows, packed, shares, mover, wanted)
                slot = staying.slot_of[mover]
                for base in range(0, packed, width(rows)):
                    add_to(staying.away, base, load(staying.distances[slot], base))
                gone[staying.members[mover]], staying.totals[mover] = True, -np.inf
                count, pairs, staying.row_in[slot] = count - 1, pairs - packed, -1
                if pairs <= 0:
                    break
            for i in range(packed):
                away[staying.members[i]] = staying.away[i]
            if pairs <= 0:
                return


@inlined
def _pack(
    staying: _Staying,
    rows: HostArray,
    members: HostArray,
    begin: int,
    size: int,
    totals: HostArray,
    gone: HostArray,
    away: HostArray,
) -> int:
    count, lanes = 0, width(rows)
    for i in range(begin, begin + size):
        if not gone[i]:
            staying.members[count], staying.picks[count] = i, members[i]
            staying.totals[count], staying.away[count] = totals[i], away[i]
            staying.slot_of[count] = -1
            count += 1
    for slot in range(len(staying.row_in)):
        staying.row_in[slot] = -1
    for i in range(count, count + -count % lanes):
        staying.totals[i] = -np.inf
    for base in range(0, count, lanes):
        gather(staying.tiles[base // lanes], rows, staying.picks, base, min(lanes, count - base))
    return count


@inlined
def _most_estranged(
    staying: _Staying, count: int, shares: tuple[float, float], rounding: float
) -> int:
    """The first row whose mean distance to the rest most exceeds that to the splinter, or -1."""
    (per_rest, per_splinter), mover, advantage = shares, -1, 0.0
    for base in range(0, count, width(staying.away)):
        aways = load(staying.away, base)
        rests = (load(staying.totals, base) - aways) * per_rest
        promising = bits(rests - aways * per_splinter > advantage)
        while promising:
            i = base + lowest_bit(promising)
            promising &= promising - 1
            rest, away = (staying.totals[i] - staying.away[i]) * per_rest, staying.away[i]
            if rest * (1 - rounding) - away * per_splinter > advantage:
                mover, advantage = i, rest - away * per_splinter
    return mover


@inlined
def _measure_ahead(
    metric: MetricParameters,
    staying: _Staying,
    rows: HostArray,
    count: int,
    shares: tuple[float, float],
    mover: int,
    wanted: int,
) -> None:
    """The mover, and up to `wanted` rows in all, against those that stay."""
    row_in, free = staying.row_in, 0
    for row in row_in:
        free += row < 0
    for slot in range(len(row_in) if 2 * free < min(wanted, len(row_in)) else 0):
        if row_in[slot] >= 0:  # those that are kept were poor guesses
            staying.slot_of[row_in[slot]], row_in[slot], free = -1, -1, free + 1
    wanted = min(wanted, free)
    likeliest, advantages, ready, least = staying.likeliest, staying.advantages, 1, 0.0
    likeliest[0], advantages[0] = mover, np.inf
    for i in range(count if wanted > 1 else 0):
        advantage = (staying.totals[i] - staying.away[i]) * shares[0] - staying.away[i] * shares[1]
        if advantage > least and i != mover and staying.slot_of[i] < 0:
            at = ready = min(ready + 1, wanted)
            while advantages[at - 2] < advantage:
                likeliest[at - 1], advantages[at - 1] = likeliest[at - 2], advantages[at - 2]
                at -= 1
            likeliest[at - 1], advantages[at - 1] = i, advantage
            least = advantages[ready - 1] if ready == wanted else 0.0
    slot = 0
    for at in range(ready):
        while row_in[slot] >= 0:
            slot += 1
        row, likeliest[at] = likeliest[at], slot
        row_in[slot], staying.slot_of[row] = row, slot
        for j in range(rows.shape[1]):
            staying.points[at, j] = rows[staying.picks[row], j]
    for base in range(0, count, width(rows)):
        tile, ahead = staying.tiles[base // width(rows)], filled(rows, 0)
        for at in range(ready):
            found, ahead = scan(metric, tile, staying.points, turn(0, at, ready), ahead)
            store(staying.distances[likeliest[at]], base, found)
