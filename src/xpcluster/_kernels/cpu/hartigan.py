"""Hartigan's test, and Hartigan and Wong's quick-transfer stage."""

from functools import partial

import numpy as np

from ..._core.devices import HostArray
from ..layout import rounding_slack
from ..tolerances import LEAST_GAIN, MOST_SWEEPS
from .chunks import fill_weights, inputs, over_chunks
from .jit import compiled, inlined, read_only
from .means import move_row
from .simd import filled, load, minimum, store, where, width
from .tiles import fill, index_dtype, new_tile, next_squares, turn, vectors


def transfer_candidates(
    rows: HostArray,
    weights: HostArray | None,
    labels: HostArray,
    centers: HostArray,
    ks: HostArray,
    inverse_sizes: HostArray,
    lenience: float,
) -> HostArray:
    p = rows.shape[1]
    slack = rounding_slack(p, np.finfo(rows.dtype).eps)
    out = np.full(labels.shape, -1, np.int32)

    def task(first: int, last: int, chosen: HostArray) -> None:
        scratch = new_tile(rows), vectors(1, rows.dtype), vectors(1, index_dtype(rows))
        work = (
            read_only(centers.reshape(-1, p)),
            ks,
            inverse_sizes,
            slack,
            lenience,
            first,
            last,
            chosen,
        )
        find_targets(*inputs(rows, weights), labels, *work, *scratch, out)

    over_chunks(task, rows, centers.shape[1], np.flatnonzero(ks > 1))
    return out


@compiled
def find_targets(
    rows: HostArray,
    weights: HostArray,
    labels: HostArray,
    centers: HostArray,
    ks: HostArray,
    inverse_sizes: HostArray,
    slack: float,
    lenience: float,
    first: int,
    last: int,
    starts: HostArray,
    tile: HostArray,
    weight: HostArray,
    own: HostArray,
    out: HostArray,
) -> None:
    k = inverse_sizes.shape[1]
    for base in range(first, last, width(tile)):
        fill(tile, rows, base)
        used = fill_weights(weight, weights, base, last)
        for s in starts:
            for lane in range(used):
                own[0, lane] = labels[s, base + lane]
            stay = own_share = ahead = filled(tile, 0)
            cost, target = filled(tile, np.inf), filled(own, 0)
            for c in range(ks[s]):
                found, ahead = next_squares(
                    tile, centers, turn(s * k, s * k + c, s * k + ks[s]), ahead
                )
                share, is_own = load(weight, 0) * inverse_sizes[s, c], load(own, 0) == c
                stay, own_share = where(is_own, found, stay), where(is_own, share, own_share)
                joining = where(is_own, np.inf, found / (1 + share))
                cost, target = minimum(joining, cost), where(joining < cost, c, target)
            store(own, 0, where(stay > cost * (1 - slack - own_share * lenience), target, -1))
            for lane in range(used):
                out[s, base + lane] = own[0, lane]


@inlined
def _reciprocal(value: float) -> float:
    """Apart from fast math, which would turn each product with it back into a division."""
    return 1 / value


@partial(compiled, fastmath={"reassoc", "contract"})
def sweep(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    targets: HostArray,
    labels: HostArray,
    totals: HostArray,
    starts: HostArray,
    checked: HostArray,
    changed: HostArray,
) -> None:
    """Move rows to their targets and back, in row order, for as long as any gains. A row is checked
    again only if one of its two clusters has changed, which the count of moves tells."""
    p, moves = rows.shape[1], 1
    for s in starts:
        for c in range(totals.shape[1]):
            changed[c] = moves = moves + 1
        for _ in range(MOST_SWEEPS):
            earlier = moves
            for i in range(len(rows)):
                own, target = labels[s, i], targets[s, i]
                if target < 0 or (checked[i] >= changed[own] and checked[i] >= changed[target]):
                    continue
                weight = weights[i] if len(weights) else 1.0
                left, joined = totals[s, own, p], totals[s, target, p]
                if weight > 0 and totals[s, own, p + 1] > 1 and left > weight and joined > 0:
                    own_scale, target_scale = _reciprocal(left), _reciprocal(joined)
                    stay = leave = 0.0
                    for j in range(p):
                        x = rows[i, j] - anchor[j]
                        a = x - totals[s, own, j] * own_scale
                        b = x - totals[s, target, j] * target_scale
                        stay, leave = stay + a * a, leave + b * b
                    saved = stay * left * (1 - LEAST_GAIN) / (left - weight)
                    if leave * joined / (joined + weight) < saved:
                        labels[s, i], targets[s, i] = target, own
                        move_row(
                            totals, s, np.int64(own), np.int64(target), rows, weights, anchor, i
                        )
                        changed[own] = changed[target] = moves = moves + 1
                checked[i] = moves
            if moves == earlier:
                break
