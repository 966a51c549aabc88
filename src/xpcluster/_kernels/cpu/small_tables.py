"""k-means of small tables. A task takes one start all the way, through the same compiled steps."""

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from .. import Converged, Tables
from ..layout import rounding_slack
from ..tolerances import LENIENCE, MOST_PASSES, SAME_POTENTIAL
from .chunks import BLOCK, inputs
from .hartigan import find_rivals, sweep
from .jit import compiled, inlined
from .means import add_squares, assign_rows, move_centers
from .simd import SQUARE, filled, lane_sum, load, minimum, store, width
from .tiles import all_tiles, index_dtype, lane_count, new_tile, squared_distances, vectors

# Rows times centres times columns times starts that repay waking a thread.
_TASK_OPERATIONS = 2e5
# The stages of a start.
_LLOYD, _TRANSFERS, _SETTLING, _RECOUNT, _CHECK = range(5)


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
    labels = np.empty((count, tables.most_rows), np.int32)
    found = Converged(
        centers.copy(), centers.copy(), steps.astype(np.int64), np.zeros((count, k)), labels
    )
    options = tolerance, hartigan, rounding_slack(p, np.finfo(dtype).eps)

    def task(starts: HostArray) -> None:
        first, last = tables.spans[starts[0]]
        rows, weights = _table(tables, first, last)
        n, lanes = len(rows), lane_count(rows)
        scratch = (
            *(np.empty((1, n), np.int32) for _ in range(3)),
            np.full((1, n + -n % lanes), np.inf, dtype),
            *(np.zeros((1, k, p + 2)) for _ in range(2)),
            *(np.zeros((1, k, p)) for _ in range(2)),
            *(np.zeros(max(n, k), np.int64) for _ in range(2)),
            np.zeros((1, k)),
            np.zeros((2, 1), np.int32),
            np.zeros(1, np.int64),
            np.zeros(1),
            *(new_tile(rows), np.zeros(BLOCK + SQUARE, np.uint64)),
            *(vectors(1, dtype), vectors(1, index_dtype(rows))),
        )
        for s in starts.tolist():
            own = (
                found.centers[s : s + 1],
                found.assigned_to[s : s + 1],
                found.steps_left[s : s + 1],
            )
            flat = found.centers[s].view()
            flat.flags.writeable = False
            _converge(
                rows,
                weights,
                tables.anchor,
                ks[s],
                *options,
                flat,
                *own,
                found.withinss[s],
                *scratch,
            )
            labels[s, :n] = scratch[0]

    threads.run(task, _tasks(tables, ks))
    return found


def _table(tables: Tables, first: int, last: int) -> tuple[HostArray, HostArray]:
    weights = None if tables.weights is None else tables.weights[first:last]
    return inputs(tables.rows[first:last], weights)


def _tasks(tables: Tables, ks: HostArray) -> list[tuple[HostArray]]:
    """Groups of starts that have the same rows, and so can share their scratch space."""
    edges = np.flatnonzero(np.diff(tables.spans, axis=0).any(axis=1)) + 1
    tasks = []
    for starts in np.split(np.arange(len(ks)), edges):
        first, last = tables.spans[starts[0]]
        operations = (last - first) * tables.rows.shape[1] * ks[starts].sum()
        wanted = min(operations / _TASK_OPERATIONS, 8 * threads.count() * len(starts) / len(ks))
        groups = min(len(starts), 1 + int(wanted))
        tasks += [(starts[g::groups].copy(),) for g in range(groups)]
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
            squares += np.float64(centers[0, c, j] - assigned_to[0, c, j]) ** 2
        if squares > second:
            most, second = (squares, most) if squares > most else (most, squares)
    return np.sqrt(most) + np.sqrt(second)


@compiled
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
    labels: HostArray,
    moved_labels: HostArray,
    rivals: HostArray,
    due: HostArray,
    totals: HostArray,
    moved_totals: HostArray,
    means: HostArray,
    squares: HostArray,
    checked: HostArray,
    changed: HostArray,
    inverse_sizes: HostArray,
    status: HostArray,
    start: HostArray,
    drift: HostArray,
    tile: HostArray,
    picks: HostArray,
    reals: HostArray,
    integers: HostArray,
) -> None:
    """Arrays are those of a stack of one start. `points` is `centers`, as a table."""
    (n, p), ks, stage = rows.shape, status[0], _LLOYD
    zero = np.int64(0)  # a literal would have the steps compiled once more
    for passes in range(MOST_PASSES):
        if passes == 0 or stage == _RECOUNT:
            for i in range(n):
                labels[0, i], due[0, i] = -1, -1
            for c in range(k):
                for j in range(p + 2):
                    totals[0, c, j] = 0
            drift[0] = 0
        else:
            drift[0] += _drift(centers, assigned_to, k) * (1 + slack)
        ks[0], before = k, steps_left[0]
        state = drift, slack, labels, due, tile, picks, reals, integers, totals
        assign_rows(rows, weights, anchor, points, ks, zero, n, start, *state)
        move_centers(
            centers, assigned_to, status, steps_left, totals, anchor, assigned_to, tolerance
        )
        if status[1, 0] or not steps_left[0]:
            break
        moved = steps_left[0] < before
        if stage == _RECOUNT:  # which is no step
            stage, steps_left[0] = _CHECK, before
        elif stage == _CHECK and moved:
            break
        elif stage == _LLOYD and not ks[0] and not tolerance:
            stage = _TRANSFERS if hartigan and k > 1 else _SETTLING

        if stage == _TRANSFERS:
            ks[0] = k
            for c in range(k):
                inverse_sizes[0, c] = 1 / totals[0, c, p]
                for j in range(p + 2):
                    moved_totals[0, c, j] = totals[0, c, j]
            test = points, ks, inverse_sizes, slack, LENIENCE, zero, n, start
            find_rivals(rows, weights, labels, *test, tile, reals, integers, rivals)
            for i in range(n):
                moved_labels[0, i], checked[i] = labels[0, i], 0
            sweep(
                rows, weights, anchor, rivals, moved_labels, moved_totals, start, checked, changed
            )
            stage = _SETTLING
            for i in range(n):
                stage = _TRANSFERS if moved_labels[0, i] != labels[0, i] else stage
            for c in range(k if stage == _TRANSFERS else 0):
                for j in range(p):
                    centers[0, c, j] = anchor[j] + moved_totals[0, c, j] / moved_totals[0, c, p]

        if stage == _SETTLING and not moved:
            stage = _RECOUNT
        elif (stage == _LLOYD and not ks[0]) or (stage == _CHECK and not moved):
            for c in range(k):
                for j in range(p):
                    means[0, c, j] = anchor[j] + totals[0, c, j] / totals[0, c, p]
                    squares[0, c, j] = 0
            add_squares(rows, weights, labels, means, zero, n, start, squares)
            for c in range(k):
                for j in range(p):
                    withinss[c] += squares[0, c, j]
            return
    steps_left[0] = -1
