"""Hartigan's refinement, in batches.

Lloyd stops when each row is nearest its own centre. A row may still lower the sum of squares by
moving, because both centres then shift. R's default finds such moves, and so better optima.

The device finds the few rows that come near to gaining, and the cluster that each would join. The
host then sweeps over those alone, as in Hartigan and Wong's quick-transfer stage, so that one pass
over the data pays for many moves.
"""

from collections.abc import Iterator

import numpy as np

from ..._core.devices import Array, HostArray, all_to_host, short_integer
from ..._kernels.sequential.hartigan import quick_transfer
from ..._kernels.tolerances import LENIENCE
from .lloyd import BatchedLloyd
from .small_tables import MOST_ROWS


def transfer_rows(lloyd: BatchedLloyd) -> None:
    """Alternate single moves with Lloyd's steps until no start has a move left."""
    data = lloyd.weighted.data
    device, xp, ks = data.device, data.device.xp, lloyd.host_ks
    unsettled = ks > 1
    tried: list[set[bytes]] = [set() for _ in ks]
    while unsettled.any():
        active = xp.where(device.asarray(unsettled) & (lloyd.state.steps_left > 0), lloyd.ks, 0)
        starts = np.flatnonzero(unsettled)
        if not (pieces := data.gather(_watched(lloyd, active, device.asarray(starts)))):
            break
        (own_totals, *_), *fields = zip(*pieces, strict=True)
        positions, rows, weights, targets, before = map(np.concatenate, fields, (0, 0, 0, 1, 1))
        own_totals, after, totals = own_totals.copy(), before.copy(), np.zeros(lloyd.totals.shape)
        quick_transfer(rows, weights, data.anchor, targets, after, own_totals)
        totals[starts] = own_totals

        # Centres rounded to float32 can undo a move of next to no gain: do not insist.
        for s, old, new in zip(starts, before, after, strict=True):
            made = b"".join(each[old != new].tobytes() for each in (positions, old, new))
            unsettled[s] = bool(made) and made not in tried[s]
            tried[s].add(made)
        unsettled, totals = data.from_first_rank((unsettled, totals))
        if unsettled.any():
            lloyd.move_to_means(device.asarray(totals), device.asarray(unsettled))
            # In a large table a move can set off a long slide, which Lloyd follows more cheaply.
            (lloyd.converge if data.total > MOST_ROWS else lloyd.step)()
    state = lloyd.state
    lloyd.move(state.centers, xp.any(state.centers != state.assigned_to, axis=(1, 2)))
    lloyd.settle()


def _watched(lloyd: BatchedLloyd, ks: Array, starts: Array) -> Iterator[tuple[HostArray, ...]]:
    """By part: the totals of the `starts`; the watched rows' positions, values and weights; and
    their targets and labels in those starts."""
    weighted, data, xp = lloyd.weighted, lloyd.weighted.data, lloyd.weighted.data.device.xp
    sizes, totals_there = lloyd.totals[..., -2], xp.take(lloyd.totals, starts, axis=0)
    inverse_sizes = 1 / xp.where(sizes > 0, sizes, 1.0)
    for part in weighted.parts():
        labels = lloyd.labels(part, ks)
        targets = weighted.kernels.transfer_candidates(
            part.rows, part.weights, labels, lloyd.state.centers, ks, inverse_sizes, LENIENCE
        )
        picks = xp.nonzero(xp.max(targets, axis=0) >= 0)[0]
        if count := picks.shape[0]:
            fields = [
                xp.astype(picks, short_integer(xp, part.last - part.first)),
                xp.take(part.rows, picks, axis=0),
            ]
            both = xp.stack([xp.take(each, picks, axis=1) for each in (targets, labels)])
            fields += [xp.astype(xp.take(both, starts, axis=1), short_integer(xp, sizes.shape[1]))]
            fields += [] if part.weights is None else [xp.take(part.weights, picks)]
            totals, positions, rows, both, *own = all_to_host(totals_there, *fields)
            weights = own[0] if own else np.ones(count)
            positions = positions.astype(np.int64) + data.first + part.first
            yield totals, positions, rows, weights, *both.astype(np.int32)
