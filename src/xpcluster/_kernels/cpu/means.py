"""The steps of k-means. A task takes a chunk of rows through many starts while it is in cache."""

from collections.abc import Callable

import numpy as np

from ..._backend import threads
from ..._backend.memory import spans
from ..._backend.places import HostArray
from .. import Stack
from ..layout import SEED_BLOCK, chunk_rows, rounding_slack
from .jit import compiled, inlined, read_only
from .lanes import (
    SQUARE,
    bits,
    filled,
    lane_sum,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    sqrt,
    store,
    where,
    width,
)
from .panels import fill, gather, index_dtype, lane_count, new_panel, squared_distances, vectors

# Rows that pass through every start before the next are read.
_BLOCK = 4096
# Rows times centres times columns below which a second thread is not worth waking.
_TASK_OPERATIONS = 4e6
_UNWEIGHTED = np.empty(0)


class assignment:
    """Lloyd's assignment with one margin per row, after Hamerly (2010).

    A row's margin is how much farther its second centre is than its first. It cannot change
    cluster until the centres have drifted by that much, so until then it is not looked at.
    """

    def __init__(self, rows: HostArray, anchor: HostArray, starts: int) -> None:
        n = len(rows)
        self._anchor = anchor
        self.labels = np.full((starts, n), -1, np.int32)
        # The drift at which each row falls due. Spare lanes never do.
        self._due = np.full((starts, n + -n % lane_count(rows)), np.inf, rows.dtype)
        self._due[:, :n] = -1
        self._drift = np.zeros(starts)
        self._previous: HostArray | None = None
        # Covers the rounding of a distance, so that skipping a row never changes its label.
        self._slack = rounding_slack(rows.shape[1], np.finfo(rows.dtype).eps)

    def step(
        self, rows: HostArray, weights: HostArray | None, centers: HostArray, ks: HostArray
    ) -> HostArray:
        if self._previous is not None:
            shifts = centers - self._previous
            lengths = np.sqrt(np.einsum("skp,skp->sk", shifts, shifts), dtype=np.float64)
            # At worst the nearest centre recedes and another approaches.
            self._drift += np.sort(lengths, axis=1)[:, -2:].sum(axis=1) * (1 + self._slack)
        self._previous = centers.copy()
        starts, k, p = centers.shape
        state = self._drift, self._slack, self.labels, self._due
        change = _partials(rows, k, (starts, k, p + 2))

        def task(chunk: int, first: int, last: int, chosen: HostArray) -> None:
            picks = np.zeros(_BLOCK + SQUARE, np.int64)
            scratch = new_panel(rows), picks, vectors(1, rows.dtype), vectors(1, index_dtype(rows))
            work = centers.reshape(-1, p), ks, first, last, chosen
            _assign(*_inputs(rows, weights), self._anchor, *work, *state, *scratch, change[chunk])

        _over_chunks(task, rows, k, np.flatnonzero(ks))
        return _merged(change)


def recenter(
    stack: Stack, totals: HostArray, anchor: HostArray, earlier: HostArray | None, tolerance: float
) -> None:
    _recenter(*stack, totals, anchor, stack.assigned_to if earlier is None else earlier, tolerance)


def totals(
    rows: HostArray, weights: HostArray | None, anchor: HostArray, labels: HostArray, k: int
) -> HostArray:
    out = _partials(rows, k, (len(labels), k, rows.shape[1] + 2))

    def task(chunk: int, first: int, last: int, chosen: HostArray) -> None:
        _totals(*_inputs(rows, weights), anchor, labels, first, last, chosen, out[chunk])

    _over_chunks(task, rows, k, np.arange(len(labels)))
    return _merged(out)


def squares(
    rows: HostArray, weights: HostArray | None, labels: HostArray, means: HostArray
) -> HostArray:
    out = _partials(rows, means.shape[1], means.shape)

    def task(chunk: int, first: int, last: int, chosen: HostArray) -> None:
        _squares(*_inputs(rows, weights), labels, means, first, last, chosen, out[chunk])

    _over_chunks(task, rows, means.shape[1], np.arange(len(labels)))
    return _merged(out).sum(axis=2)


def movable(
    rows: HostArray,
    weights: HostArray | None,
    labels: HostArray,
    centers: HostArray,
    ks: HostArray,
    inverse_sizes: HostArray,
) -> HostArray:
    p = rows.shape[1]
    slack = rounding_slack(p, np.finfo(rows.dtype).eps)
    out = np.zeros(labels.shape, bool)

    def task(_: int, first: int, last: int, chosen: HostArray) -> None:
        scratch = new_panel(rows), vectors(1, rows.dtype), vectors(1, index_dtype(rows))
        work = centers.reshape(-1, p), ks, inverse_sizes, slack, first, last, chosen
        _movable(*_inputs(rows, weights), labels, *work, *scratch, out)

    _over_chunks(task, rows, centers.shape[1], np.flatnonzero(ks > 1))
    return out


def potentials(
    rows: HostArray,
    weights: HostArray | None,
    closest: HostArray,
    candidates: HostArray,
    *,
    keep: bool,
) -> HostArray:
    starts, trials, p = candidates.shape
    out = np.zeros((starts, trials, -(-len(rows) // SEED_BLOCK)))

    def task(_: int, first: int, last: int, chosen: HostArray) -> None:
        scratch = new_panel(rows), vectors(1, rows.dtype), vectors(1, rows.dtype)
        sums = vectors(len(chosen) * trials, rows.dtype)
        work = candidates.reshape(-1, p), keep, first, last, chosen
        _potentials(*_inputs(rows, weights), closest, *work, *scratch, sums, out)

    _over_chunks(task, rows, trials, np.arange(starts))
    return out


def _inputs(rows: HostArray, weights: HostArray | None) -> tuple[HostArray, HostArray]:
    return read_only(rows), read_only(_UNWEIGHTED if weights is None else weights)


def _chunk_rows(rows: HostArray, k: int) -> int:
    return chunk_rows(len(rows), k, least=4 * _BLOCK, most_chunks=256)


def _partials(rows: HostArray, k: int, shape: tuple[int, ...]) -> HostArray:
    return np.zeros((-(-len(rows) // _chunk_rows(rows, k)), *shape))


def _merged(partials: HostArray) -> HostArray:
    # NumPy's own sum would change its order with the shape.
    total = partials[0]
    for partial in partials[1:]:
        total += partial
    return total


def _over_chunks(
    task: Callable[[int, int, int, HostArray], None], rows: HostArray, k: int, starts: HostArray
) -> None:
    """Run ``task(chunk, first, last, starts)``, dividing the starts when chunks are few."""
    chunks = list(spans(len(rows), _chunk_rows(rows, k)))
    operations = rows.size * k * len(starts)
    wanted = max(min(4 * threads.count(), operations / _TASK_OPERATIONS), operations / 4e9)
    groups = min(len(starts), max(1, int(wanted / len(chunks))))
    tasks = [
        (c, *chunk, starts[g::groups].copy())
        for c, chunk in enumerate(chunks)
        for g in range(groups)
    ]
    threads.run(task, tasks)


@inlined
def _add_row(
    out: HostArray,
    s: int,
    c: int,
    sign: float,
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    i: int,
) -> None:
    p = rows.shape[1]
    weight = sign * weights[i] if len(weights) else sign
    for j in range(p):
        out[s, c, j] += weight * (rows[i, j] - anchor[j])
    out[s, c, p] += weight
    out[s, c, p + 1] += sign if weight else 0.0


@compiled
def _assign(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    centers: HostArray,
    ks: HostArray,
    first: int,
    last: int,
    starts: HostArray,
    drift: HostArray,
    slack: float,
    labels: HostArray,
    due: HostArray,
    panel: HostArray,
    picks: HostArray,
    next_due: HostArray,
    winners: HostArray,
    change: HostArray,
) -> None:
    k, p = change.shape[1], rows.shape[1]
    for begin in range(first, last, _BLOCK):
        end = begin + _BLOCK if begin + _BLOCK < last else last
        for s in starts:
            count = 0
            for base in range(begin, end, width(panel)):
                word = bits(load(due, s * due.shape[1] + base) <= drift[s] * (1 + slack))
                while word:
                    i = picks[count] = base + lowest_bit(word)
                    prefetch(labels, s * len(rows) + i)
                    prefetch(rows, i * p)
                    prefetch(rows, i * p + p - 1)
                    count += 1
                    word &= word - 1
            for base in range(0, count, width(panel)):
                used = width(panel) if base + width(panel) < count else count - base
                gather(panel, rows, picks, base, used)
                best = second = filled(panel, np.inf)
                winner = filled(winners, 0)
                for c in range(ks[s]):
                    found = squared_distances(panel, centers, s * k + c)
                    winner = where(found < best, c, winner)
                    second = minimum(maximum(found, best), second)
                    best = minimum(found, best)
                margin = (sqrt(second) + drift[s]) * (1 - slack) - sqrt(best) * (1 + slack)
                store(next_due, 0, margin)
                store(winners, 0, winner)
                for lane in range(used):
                    i, new = picks[base + lane], winners[0, lane]
                    due[s, i] = next_due[0, lane]
                    old = labels[s, i]
                    if new != old:
                        labels[s, i] = new
                        _add_row(change, s, np.int64(new), 1.0, rows, weights, anchor, i)
                        if old >= 0:
                            _add_row(change, s, np.int64(old), -1.0, rows, weights, anchor, i)


@compiled
def _recenter(
    centers: HostArray,
    assigned_to: HostArray,
    active: HostArray,
    steps_left: HostArray,
    totals: HostArray,
    anchor: HostArray,
    earlier: HostArray,
    tolerance: float,
) -> None:
    starts, k, p = centers.shape
    for s in range(starts):
        if not active[s]:
            continue
        moved, novel, shift = False, False, 0.0
        for c in range(k):
            for j in range(p):
                old = assigned_to[s, c, j] = centers[s, c, j]
                if totals[s, c, p + 1] > 0 and totals[s, c, p] > 0:
                    centers[s, c, j] = anchor[j] + totals[s, c, j] / totals[s, c, p]
                new = centers[s, c, j]
                moved, novel = moved or new != old, novel or new != earlier[s, c, j]
                shift += np.float64(new - old) * np.float64(new - old)
        steps_left[s] -= moved and novel
        if not (moved and novel and steps_left[s] > 0 and shift >= tolerance):
            active[s] = 0
        for c in range(0 if novel else k):
            for j in range(p):
                centers[s, c, j] = assigned_to[s, c, j]


@compiled
def _totals(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    labels: HostArray,
    first: int,
    last: int,
    starts: HostArray,
    out: HostArray,
) -> None:
    for s in starts:
        for i in range(first, last):
            if labels[s, i] >= 0:
                _add_row(out, s, np.int64(labels[s, i]), 1.0, rows, weights, anchor, i)


@compiled
def _squares(
    rows: HostArray,
    weights: HostArray,
    labels: HostArray,
    means: HostArray,
    first: int,
    last: int,
    starts: HostArray,
    out: HostArray,
) -> None:
    for s in starts:
        for i in range(first, last):
            c = labels[s, i]
            if c >= 0:
                weight = weights[i] if len(weights) else 1.0
                for j in range(rows.shape[1]):
                    gap = rows[i, j] - means[s, c, j]
                    out[s, c, j] += weight * gap * gap


@compiled
def _movable(
    rows: HostArray,
    weights: HostArray,
    labels: HostArray,
    centers: HostArray,
    ks: HostArray,
    inverse_sizes: HostArray,
    slack: float,
    first: int,
    last: int,
    starts: HostArray,
    panel: HostArray,
    weight: HostArray,
    own: HostArray,
    out: HostArray,
) -> None:
    for base in range(first, last, width(panel)):
        fill(panel, rows, base)
        used = _fill_weights(weight, weights, base, last)
        for s in starts:
            for lane in range(used):
                own[0, lane] = labels[s, base + lane]
            stay = own_share = filled(panel, 0)
            cost = filled(panel, np.inf)
            for c in range(ks[s]):
                found = squared_distances(panel, centers, s * inverse_sizes.shape[1] + c)
                share, is_own = load(weight, 0) * inverse_sizes[s, c], load(own, 0) == c
                stay, own_share = where(is_own, found, stay), where(is_own, share, own_share)
                cost = where(is_own, cost, minimum(found / (1 + share), cost))
            word = bits(stay > cost * (1 - slack - own_share))
            while word and lowest_bit(word) < used:
                out[s, base + lowest_bit(word)] = True
                word &= word - 1


@compiled
def _potentials(
    rows: HostArray,
    weights: HostArray,
    closest: HostArray,
    candidates: HostArray,
    keep: bool,
    first: int,
    last: int,
    starts: HostArray,
    panel: HostArray,
    weight: HostArray,
    tail: HostArray,
    sums: HostArray,
    out: HostArray,
) -> None:
    trials = out.shape[1]
    for base in range(first, last, width(panel)):
        fill(panel, rows, base)
        used = _fill_weights(weight, weights, base, last)
        for slot in range(len(starts)):
            s = starts[slot]
            if used == width(panel):
                before = lowered = load(closest, s * len(rows) + base)
            else:
                for lane in range(used):
                    tail[0, lane] = closest[s, base + lane]
                before = lowered = load(tail, 0)
            for t in range(trials):
                lowered = minimum(squared_distances(panel, candidates, s * trials + t), before)
                if keep:
                    before = lowered
                at = (slot * trials + t) * width(panel)
                total = load(sums, at) + lowered * load(weight, 0)
                if (base + used) % SEED_BLOCK == 0 or base + used == last:
                    out[s, t, base // SEED_BLOCK] = lane_sum(total)
                    total = filled(panel, 0)
                store(sums, at, total)
            if keep and used == width(panel):
                store(closest, s * len(rows) + base, lowered)
            elif keep:
                store(tail, 0, lowered)
                for lane in range(used):
                    closest[s, base + lane] = tail[0, lane]


@inlined
def _fill_weights(vector: HostArray, weights: HostArray, base: int, last: int) -> int:
    """The weights of a panel's rows, with 0 in spare lanes. Returns the lanes in use."""
    used = width(vector) if base + width(vector) < last else last - base
    store(vector, 0, filled(vector, 0))
    for lane in range(used):
        vector[0, lane] = weights[base + lane] if len(weights) else 1.0
    return used
