"""Hartigan's refinement, in batches.

Lloyd stops when each row is nearest its own centre. A row may still lower the sum of squares by
moving, because both centres then shift. R's default finds such moves, and so better optima.
"""

from functools import partial

import numpy as np

from .._backend import threads
from .._backend.places import HostArray, to_host
from .._kernels.cpu.jit import compiled
from .lloyd import Descent

# A smaller gain is rounding.
_GAIN = 1 - 1e-12


def refine(descent: Descent) -> None:
    """Alternate single moves with Lloyd's steps until no start has a move left."""
    problem, place = descent.problem, descent.problem.data.place
    xp, rows = place.xp, problem.data.values
    ks = to_host(descent.ks)
    unsettled = ks > 1
    tried: list[set[bytes]] = [set() for _ in ks]
    while unsettled.any():
        # The device finds the few rows that might gain; the host checks them, in row order.
        active = xp.where(place.put(unsettled) & (descent.steps_left > 0), descent.ks, 0)
        sizes = descent.totals[..., -2]
        inverse_sizes = 1 / xp.where(sizes > 0, sizes, 1.0)
        flags = problem.kernels.movable(
            rows, problem.weights, descent.labels, descent.centers, active, inverse_sizes
        )
        picks = xp.nonzero(xp.any(flags, axis=0))[0]
        if picks.shape[0] == 0:
            return
        positions = to_host(picks)
        offsets = to_host(xp.take(rows, picks, axis=0)) - problem.data.anchor
        weights = (
            np.ones(len(positions))
            if problem.weights is None
            else to_host(xp.take(problem.weights, picks))
        )
        flagged, before = (
            np.ascontiguousarray(to_host(xp.take(a, picks, axis=1)))
            for a in (flags, descent.labels)
        )
        after, totals = before.copy(), to_host(descent.totals).copy()
        starts = np.flatnonzero(flagged.any(axis=1))
        tasks = [(offsets, weights, flagged[s], after[s], totals[s, : ks[s]]) for s in starts]
        threads.run(_move_rows, tasks)

        unsettled[:] = False
        for s in starts:
            moved = after[s] != before[s]
            moves = (
                positions[moved].tobytes() + before[s, moved].tobytes() + after[s, moved].tobytes()
            )
            # Centres rounded to float32 can undo a move of next to no gain: do not insist.
            unsettled[s] = moved.any() and moves not in tried[s]
            tried[s].add(moves)
        if unsettled.any():
            centers = xp.astype(problem.means(place.put(totals)), rows.dtype)
            descent.move(
                xp.where(sizes[..., None] > 0, centers, descent.centers), place.put(unsettled)
            )
            descent.converge()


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
