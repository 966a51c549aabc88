"""k-means of small tables. A task takes one start all the way, through the same compiled steps."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from .. import Converged, Tables
from ..layout import rounding_slack
from ..tolerances import LENIENCE, MOST_PASSES, MOST_ROUNDS, SAME_POTENTIAL
from . import hartigan as transfers
from . import means
from .chunks import BLOCK, inputs
from .jit import callee, compiled, inlined
from .simd import PATCH_ROWS, filled, lane_sum, load, minimum, store, width
from .tiles import all_tiles, index_dtype, lane_count, new_tile, squared_distances, vectors

# Rows times centres times columns times starts that repay waking a thread.
_TASK_OPERATIONS = 2e5
_TASKS_PER_THREAD = 4
# The stages of a start. Rounding builds up in running totals, so the last means come from a
# recount, and a check sees that they move no row.
_LLOYD, _TRANSFERS, _SETTLING, _RECOUNT, _CHECK, _DONE = range(6)

assign_rows, move_centers, add_squares = map(
    callee, (means.assign_rows, means.move_centers, means.add_squares)
)
find_targets, sweep = map(callee, (transfers.find_targets, transfers.sweep))


def suits(n: int, p: int, k: int) -> bool:
    # Threads can share a start only from the second chunk of rows on.
    return n <= 4 * BLOCK and n * p * k <= 1e7


def scratch_bytes(n: int, p: int) -> int:
    return (n + 64) * max(36, 8 * p + 24) + 8 * BLOCK


def plus_plus(tables: Tables, trials: HostArray, uniforms: HostArray) -> HostArray:
    seeds = np.empty((len(uniforms), len(trials)), np.int64)

    def task(starts: HostArray) -> None:
        first, last = tables.spans[starts[0]]
        rows = _table(tables, first, last)[0]
        tiles = all_tiles(rows)
        weights, closest = (vectors(len(tiles), rows.dtype).ravel() for _ in range(2))
        weights[: len(rows)] = 1 if tables.weights is None else tables.weights[first:last]
        scratch = closest, np.empty(len(rows)), np.empty(trials.max(), np.int64)
        _plus_plus(
            rows, tiles, weights, trials, uniforms, starts, *scratch, np.empty(trials.max()), seeds
        )

    threads.run(task, _tasks(tables, np.full(len(seeds), len(trials))))
    return seeds + tables.spans[:, :1]


def converge(
    tables: Tables,
    centers: HostArray,
    ks: HostArray,
    steps: HostArray,
    tolerance: float,
    hartigan: bool,
) -> Converged:
    (count, k, p), dtype = centers.shape, centers.dtype
    (withinss, sizes), ks = np.zeros((2, count, k)), ks.astype(np.int64)
    labels = np.empty((count, tables.most_rows), np.int32)
    found = Converged(
        centers.copy(), centers.copy(), steps.astype(np.int64), withinss, sizes, labels
    )
    options = tolerance, hartigan, rounding_slack(p, np.finfo(dtype).eps)

    def task(starts: HostArray) -> None:
        first, last = tables.spans[starts[0]]
        rows, weights = _table(tables, first, last)
        work = _Scratch.of(rows, k)
        _converge_each(rows, weights, tables.anchor, starts, ks, *options, *found, work)

    threads.run(task, _tasks(tables, ks))
    return found


class _Scratch(NamedTuple):
    """In the shapes that the steps take for a batch of one start."""

    labels: HostArray
    due: HostArray
    drift: HostArray
    totals: HostArray
    status: HostArray
    start: HostArray  # the number of that start
    targets: HostArray  # these are for Hartigan's transfers
    inverse_sizes: HostArray
    moved_labels: HostArray
    moved_totals: HostArray
    stamps: HostArray
    means: HostArray  # and these for the sums of squares
    squares: HostArray
    tile: HostArray
    picks: HostArray
    reals: HostArray
    integers: HostArray

    @classmethod
    def of(cls, rows: HostArray, k: int) -> "_Scratch":
        n, p = rows.shape
        return cls(
            labels=np.empty((1, n), np.int32),
            due=np.full((1, n + -n % lane_count(rows)), np.inf, rows.dtype),
            drift=np.zeros(1),
            totals=np.zeros((1, k, p + 2)),
            status=np.zeros((2, 1), np.int32),
            start=np.zeros(1, np.int64),
            targets=np.empty((1, n), np.int32),
            inverse_sizes=np.zeros((1, k)),
            moved_labels=np.empty((1, n), np.int32),
            moved_totals=np.zeros((1, k, p + 2)),
            stamps=np.zeros((2, max(n, k)), np.int64),
            means=np.zeros((1, k, p)),
            squares=np.zeros((1, k, p)),
            tile=new_tile(rows),
            picks=np.zeros(BLOCK + PATCH_ROWS, np.uint64),
            reals=vectors(1, rows.dtype),
            integers=vectors(1, index_dtype(rows)),
        )


def _table(tables: Tables, first: int, last: int) -> tuple[HostArray, HostArray]:
    weights = None if tables.weights is None else tables.weights[first:last]
    return inputs(tables.rows[first:last], weights)


def _tasks(tables: Tables, ks: HostArray) -> list[tuple[HostArray]]:
    """Groups of starts that have the same rows, and so can share their scratch space."""
    spans, clusters, tasks = tables.spans.tolist(), ks.tolist(), []
    most = _TASKS_PER_THREAD * threads.count() / len(ks) if len(ks) > 1 else 0
    for (first, last), same in groupby(range(len(ks)), spans.__getitem__):
        starts = list(same)
        operations = (last - first) * tables.rows.shape[1] * sum(clusters[s] for s in starts)
        groups = min(len(starts), 1 + int(min(operations / _TASK_OPERATIONS, most * len(starts))))
        tasks += [(np.array(starts[g::groups], np.int64),) for g in range(groups)]
    return tasks


@inlined
def _potential(
    rows: HostArray, tiles: HostArray, weights: HostArray, closest: HostArray, row: int, keep: bool
) -> float:
    """With `row` as one more centre. With `keep`, `closest` is lowered."""
    lanes, total, run = width(tiles), 0.0, filled(tiles, 0)
    for t in range(len(tiles)):
        lowered = minimum(squared_distances(tiles[t], rows, row), load(closest, t * lanes))
        if keep:
            store(closest, t * lanes, lowered)
        run += lowered * load(weights, t * lanes)
        if t % 4 == 3 or t + 1 == len(tiles):
            total, run = total + lane_sum(run), filled(tiles, 0)
    return total


@compiled
def _plus_plus(
    rows: HostArray,
    tiles: HostArray,
    weights: HostArray,
    trials: HostArray,
    uniforms: HostArray,
    starts: HostArray,
    closest: HostArray,
    running: HostArray,
    candidates: HostArray,
    potentials: HostArray,
    seeds: HostArray,
) -> None:
    for s in starts:
        for i in range(len(closest)):
            closest[i] = np.inf if i < len(rows) else 0
        used = 0
        for c in range(len(trials)):
            mass = 0.0
            for i in range(len(rows)):
                running[i] = mass = mass + np.float64(weights[i]) * (closest[i] if c else 1.0)
            least = np.inf
            for t in range(trials[c]):
                ahead, low, high = uniforms[s, used + t] * mass, 0, len(rows) - 1
                while low < high:
                    middle = (low + high) // 2
                    if running[middle] > ahead or running[middle] == mass:
                        high = middle
                    else:
                        low = middle + 1
                candidates[t] = low
                potentials[t] = _potential(rows, tiles, weights, closest, low, False)
                least = potentials[t] if potentials[t] < least else least
            best, used = 0, used + trials[c]
            while potentials[best] > least * SAME_POTENTIAL:
                best += 1
            seeds[s, c] = candidates[best]
            _potential(rows, tiles, weights, closest, candidates[best], True)


@inlined
def _drift(centers: HostArray, assigned_to: HostArray, k: int) -> float:
    """At worst the nearest centre recedes and another approaches."""
    most = second = 0.0
    for c in range(k):
        squares = 0.0
        for j in range(centers.shape[2]):
            shift = np.float64(centers[0, c, j] - assigned_to[0, c, j])
            squares += shift * shift
        if squares > second:
            most, second = (squares, most) if squares > most else (most, squares)
    return math.sqrt(most) + math.sqrt(second)


@inlined
def _move_to_means(centers: HostArray, totals: HostArray, anchor: HostArray, k: int) -> None:
    p = len(anchor)
    for c in range(k):
        for j in range(p):
            centers[0, c, j] = anchor[j] + totals[0, c, j] / totals[0, c, p]


@inlined
def _transfer(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    points: HostArray,
    k: int,
    slack: float,
    work: _Scratch,
) -> bool:
    """Whether any row gains by a move. The totals that would follow are in `moved_totals`."""
    (n, p), zero, work.status[0, 0] = rows.shape, np.int64(0), k
    for c in range(k):
        work.inverse_sizes[0, c] = 1 / work.totals[0, c, p]
        for j in range(p + 2):
            work.moved_totals[0, c, j] = work.totals[0, c, j]
    test = points, work.status[0], work.inverse_sizes, slack, LENIENCE, zero, n, work.start
    find_targets(
        rows, weights, work.labels, *test, work.tile, work.reals, work.integers, work.targets
    )
    for i in range(n):
        work.moved_labels[0, i], work.stamps[0, i] = work.labels[0, i], 0
    moves = work.targets, work.moved_labels, work.moved_totals
    sweep(rows, weights, anchor, *moves, work.start, work.stamps[0], work.stamps[1])
    moved = False
    for i in range(n):
        moved = moved or work.moved_labels[0, i] != work.labels[0, i]
    return moved


@compiled
def _converge_each(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    starts: HostArray,
    ks: HostArray,
    tolerance: float,
    hartigan: bool,
    slack: float,
    centers: HostArray,
    assigned_to: HostArray,
    steps_left: HostArray,
    withinss: HostArray,
    sizes: HostArray,
    labels: HostArray,
    work: _Scratch,
) -> None:
    (n, p), options = rows.shape, (tolerance, hartigan, slack)
    for s in starts:
        state = centers[s], centers[s : s + 1], assigned_to[s : s + 1], steps_left[s : s + 1]
        _converge(rows, weights, anchor, ks[s], *options, *state, withinss[s], work)
        for c in range(ks[s]):
            sizes[s, c] = work.totals[0, c, p]
        for i in range(n):
            labels[s, i] = work.labels[0, i]


@inlined
def _converge(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    k: int,
    tolerance: float,
    hartigan: bool,
    slack: float,
    points: HostArray,
    centers: HostArray,
    assigned_to: HostArray,
    steps_left: HostArray,
    withinss: HostArray,
    work: _Scratch,
) -> None:
    """`points` is `centers` as a table."""
    (n, p), stage, status, totals = rows.shape, _LLOYD, work.status, work.totals
    zero = np.int64(0)  # a literal would have the steps compiled once more
    rounds = 0
    for passes in range(MOST_PASSES):
        if passes == 0 or stage == _RECOUNT:
            work.drift[0] = 0
            for i in range(n):
                work.labels[0, i], work.due[0, i] = -1, -1
            for c in range(k):
                for j in range(p + 2):
                    totals[0, c, j] = 0
        else:
            work.drift[0] += _drift(centers, assigned_to, k) * (1 + slack)
        status[0, 0], before = k, steps_left[0]
        margins = work.drift, slack, work.labels, work.due
        scratch = work.tile, work.picks, work.reals, work.integers
        arguments = rows, weights, anchor, points, status[0], zero, n, n, work.start
        assign_rows(*arguments, *margins, *scratch, totals)
        state = centers, assigned_to, status, steps_left
        move_centers(*state, totals, anchor, assigned_to, tolerance)
        moved = steps_left[0] < before
        if status[1, 0] or not steps_left[0] or (moved and stage == _CHECK):
            break

        if stage >= _RECOUNT:  # which are no steps
            stage, steps_left[0] = _CHECK if moved else _DONE, before
        if stage == _LLOYD and not status[0, 0]:
            stage = _DONE if tolerance else _TRANSFERS if hartigan and k > 1 else _SETTLING
        if stage == _TRANSFERS:
            rounds += 1
            if rounds > MOST_ROUNDS:
                break
            if _transfer(rows, weights, anchor, points, k, slack, work):
                _move_to_means(centers, work.moved_totals, anchor, k)
            else:
                stage = _SETTLING
        if stage == _SETTLING and not moved:
            stage = _RECOUNT
        if stage == _DONE:
            _move_to_means(work.means, totals, anchor, k)
            add_squares(
                rows, weights, work.labels, work.means, zero, n, n, work.start, work.squares
            )
            for c in range(k):
                for j in range(p):
                    withinss[c] += work.squares[0, c, j]
                    work.squares[0, c, j] = 0
            return
    steps_left[0] = -1
