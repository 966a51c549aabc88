"""Hartigan's refinement, in batches.

Lloyd stops when each row is nearest its own centre. A row may still lower the sum of squares by
moving, because both centres then shift. R's default finds such moves, and so better optima.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._backend import threads
from .._backend.places import Array, HostArray, to_host
from .._kernels.cpu.jit import compiled
from .lloyd import Descent

# A smaller gain is rounding.
_GAIN = 1 - 1e-12


def refine(descent: Descent) -> None:
    """Alternate single moves with Lloyd's steps until no start has a move left."""
    problem, place = descent.problem, descent.problem.data.place
    xp, ks = place.xp, to_host(descent.ks)
    unsettled = ks > 1
    tried: list[set[bytes]] = [set() for _ in ks]
    while unsettled.any():
        # The device finds the few rows that might gain; the host checks them, in row order.
        active = xp.where(place.put(unsettled) & (descent.stack.steps_left > 0), descent.ks, 0)
        totals, moves = to_host(descent.totals).copy(), [b""] * len(ks)
        for positions, rows, weights, flags, before in problem.data.ranks.chain(
            _candidates(descent, active)
        ):
            starts, after = np.flatnonzero(flags.any(axis=1)), before.copy()
            tasks = [(rows, weights, flags[s], after[s], totals[s, : ks[s]]) for s in starts]
            threads.run(_move_rows, tasks)
            for s in starts:
                moves[s] += np.stack([positions, before[s], after[s]])[
                    :, after[s] != before[s]
                ].tobytes()

        # Centres rounded to float32 can undo a move of next to no gain: do not insist.
        unsettled = np.array(
            [bool(made) and made not in seen for made, seen in zip(moves, tried, strict=True)]
        )
        for made, seen in zip(moves, tried, strict=True):
            seen.add(made)
        unsettled, totals = problem.data.ranks.gather((unsettled, totals))[0]
        if unsettled.any():
            descent.move_to_means(place.put(totals), place.put(unsettled))
            descent.converge()


def _candidates(descent: Descent, ks: Array) -> Iterator[tuple[HostArray, ...]]:
    """By part, the rows that some start flags: positions, rows, weights, flags and labels."""
    problem, data, xp = descent.problem, descent.problem.data, descent.problem.data.place.xp
    sizes = descent.totals[..., -2]
    inverse_sizes = 1 / xp.where(sizes > 0, sizes, 1.0)
    for part in problem.parts():
        labels = descent.labels(part, ks)
        flags = problem.kernels.movable(
            part.rows, part.weights, labels, descent.stack.centers, ks, inverse_sizes
        )
        picks = xp.nonzero(xp.any(flags, axis=0))[0]
        if count := picks.shape[0]:
            yield (
                to_host(picks) + data.first + part.first,
                to_host(xp.take(part.rows, picks, axis=0)) - data.anchor,
                np.ones(count) if part.weights is None else to_host(xp.take(part.weights, picks)),
                *(
                    np.ascontiguousarray(to_host(xp.take(a, picks, axis=1)))
                    for a in (flags, labels)
                ),
            )


@partial(compiled, fastmath={"reassoc"})
def _move_rows(
    rows: HostArray, weights: HostArray, flagged: HostArray, labels: HostArray, totals: HostArray
) -> None:
    p = rows.shape[1]
    for i in range(len(rows)):
        own, weight = labels[i], weights[i]
        if not flagged[i] or weight == 0 or totals[own, p + 1] < 2 or totals[own, p] <= weight:
            continue
        best, least = own, np.inf
        for c in range(len(totals)):
            size = totals[c, p]
            scale, distance = 1 / size, 0.0
            for j in range(p):
                gap = rows[i, j] - totals[c, j] * scale
                distance += gap * gap
            cost = distance * size * (_GAIN / (size - weight) if c == own else 1 / (size + weight))
            if cost < least or (cost == least and c == own):
                best, least = c, cost
        if best != own:
            labels[i] = best
            for j in range(p + 2):
                amount = weight * rows[i, j] if j < p else weight if j == p else 1.0
                totals[own, j] -= amount
                totals[best, j] += amount
