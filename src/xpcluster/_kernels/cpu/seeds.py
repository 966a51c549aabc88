"""The steps of k-means++."""

import numpy as np

from ..._core.devices import HostArray
from ..layout import SEED_BLOCK
from .chunks import fill_weights, inputs, over_chunks
from .jit import compiled, read_only
from .simd import filled, lane_sum, load, minimum, store, width
from .tiles import fill, new_tile, next_squares, turn, vectors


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

    def task(first: int, last: int, chosen: HostArray) -> None:
        scratch = new_tile(rows), vectors(1, rows.dtype), vectors(1, rows.dtype)
        sums = vectors(len(chosen) * trials, rows.dtype)
        work = read_only(candidates.reshape(-1, p)), keep, first, last, chosen
        _potentials(*inputs(rows, weights), closest, *work, *scratch, sums, out)

    over_chunks(task, rows, trials, np.arange(starts))
    return out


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
    tile: HostArray,
    weight: HostArray,
    tail: HostArray,
    sums: HostArray,
    out: HostArray,
) -> None:
    trials = out.shape[1]
    for base in range(first, last, width(tile)):
        fill(tile, rows, base)
        used = fill_weights(weight, weights, base, last)
        for slot in range(len(starts)):
            s = starts[slot]
            if used == width(tile):
                before = lowered = load(closest, s * len(rows) + base)
            else:
                for lane in range(used):
                    tail[0, lane] = closest[s, base + lane]
                before = lowered = load(tail, 0)
            ahead, own = before, s * trials
            for t in range(trials):
                found, ahead = next_squares(
                    tile, candidates, turn(own, own + t, own + trials), ahead
                )
                lowered = minimum(found, before)
                if keep:
                    before = lowered
                at = (slot * trials + t) * width(tile)
                total = load(sums, at) + lowered * load(weight, 0)
                if (base + used) % SEED_BLOCK == 0 or base + used == last:
                    out[s, t, base // SEED_BLOCK] = lane_sum(total)
                    total = filled(tile, 0)
                store(sums, at, total)
            if keep and used == width(tile):
                store(closest, s * len(rows) + base, lowered)
            elif keep:
                store(tail, 0, lowered)
                for lane in range(used):
                    closest[s, base + lane] = tail[0, lane]
