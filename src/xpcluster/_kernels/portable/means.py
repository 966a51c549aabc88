"""The steps of k-means, one start at a time."""

import numpy as np

from ..._core.devices import Array, device_of, to_host
from ..._core.memory import block_rows, spans
from .. import LloydState
from ..layout import SEED_BLOCK, rounding_slack
from ..metric import SQEUCLIDEAN
from .pairs import distances, nearest

# Elements in one (rows, clusters) or (rows, columns) temporary.
_BLOCK = 1 << 17


class assignment:
    def __init__(self, rows: Array, anchor: Array, starts: int) -> None:
        device = device_of(rows)
        self._anchor = anchor
        self.labels = device.full((starts, rows.shape[0]), -1, device.xp.int32)

    def step(
        self, rows: Array, weights: Array | None, centers: Array, ks: Array, running: Array
    ) -> None:
        xp = device_of(centers).xp
        before = self.labels
        self.labels = xp.stack(
            [
                xp.astype(nearest(rows, centers[s, :k, :], SQEUCLIDEAN)[0], xp.int32)
                if k
                else before[s, :]
                for s, k in enumerate(to_host(ks).tolist())
            ]
        )
        moved = self.labels != before
        joined, left = (
            totals(rows, weights, self._anchor, xp.where(moved, side, -1), centers.shape[1])
            for side in (self.labels, before)
        )
        running += joined - left

    def iterate(
        self,
        rows: Array,
        weights: Array | None,
        state: LloydState,
        totals: Array,
        earlier: Array | None,
        tolerance: float,
    ) -> None:
        self.step(rows, weights, state.centers, state.active, totals)
        recenter(state, totals, self._anchor, earlier, tolerance)


def recenter(
    state: LloydState, totals: Array, anchor: Array, earlier: Array | None, tolerance: float
) -> None:
    xp, centers = device_of(totals).xp, state.centers
    active, filled = state.active > 0, (totals[..., -1:] > 0) & (totals[..., -2:-1] > 0)
    means = anchor + totals[..., :-2] / xp.where(filled, totals[..., -2:-1], 1.0)
    means = xp.where(filled, xp.astype(means, centers.dtype), centers)
    moved = active & xp.any(means != centers, axis=(1, 2))
    if earlier is not None:
        moved &= xp.any(means != earlier, axis=(1, 2))
    shift = xp.sum(xp.astype(means - centers, xp.float64) ** 2, axis=(1, 2))
    state.steps_left[...] -= xp.astype(moved, xp.int64)
    in_use = device_of(totals).arange(centers.shape[1]) < state.active[:, None]
    needy = xp.any(in_use & (totals[..., -1] == 0), axis=1) & (state.steps_left > 0)
    state.status[1, :] = xp.where(active, xp.astype(needy, xp.int32), state.status[1, :])
    state.status[0, :] = xp.where(
        moved & (state.steps_left > 0) & (shift >= tolerance), state.active, 0
    )
    state.assigned_to[...] = xp.where(active[:, None, None], centers, state.assigned_to)
    centers[...] = xp.where(moved[:, None, None], means, centers)


def totals(rows: Array, weights: Array | None, anchor: Array, labels: Array, k: int) -> Array:
    device = device_of(rows)
    xp = device.xp
    n, p = rows.shape
    result = device.full((labels.shape[0], k, p + 2), 0.0, xp.float64)
    for first, last in spans(n, max(1, _BLOCK // max(k, p))):
        weight = _weights(rows, weights, first, last)[:, None]
        sums = weight * (xp.astype(rows[first:last, :], xp.float64) - anchor)
        terms = xp.concat([sums, weight, xp.astype(weight > 0, xp.float64)], axis=1)
        result += xp.stack([_members(own, k) @ terms for own in xp.unstack(labels[:, first:last])])
    return result


def squares(rows: Array, weights: Array | None, labels: Array, means: Array) -> Array:
    device = device_of(rows)
    xp = device.xp
    starts, k, p = means.shape
    result = device.full((starts, k), 0.0, xp.float64)
    for first, last in spans(rows.shape[0], max(1, _BLOCK // max(k, p))):
        block = xp.astype(rows[first:last, :], xp.float64)
        weight = _weights(rows, weights, first, last)
        for s in range(starts):
            own = labels[s, first:last]
            diff = block - xp.take(means[s, ...], xp.maximum(own, 0), axis=0)
            result[s, :] += _members(own, k) @ (weight * xp.sum(diff * diff, axis=1))
    return result


def transfer_candidates(
    rows: Array,
    weights: Array | None,
    labels: Array,
    centers: Array,
    ks: Array,
    inverse_sizes: Array,
    lenience: float,
) -> Array:
    device = device_of(rows)
    xp = device.xp
    slack = rounding_slack(rows.shape[1], xp.finfo(rows.dtype).eps)
    result = device.full(labels.shape, -1, xp.int32)
    for s, k in enumerate(to_host(ks).tolist()):
        for first, last in spans(rows.shape[0], max(1, _BLOCK // k)) if k > 1 else ():
            block = distances(centers[s, :k, :], rows[first:last, :], SQEUCLIDEAN)
            share = inverse_sizes[s, :k][:, None] * _weights(rows, weights, first, last)
            own = _members(labels[s, first:last], k) > 0
            costs = xp.where(own, xp.inf, block / (1 + share))
            near = own & (block > xp.min(costs, axis=0) * (1 - slack - lenience * share))
            target = xp.astype(xp.argmin(costs, axis=0), xp.int32)
            result[s, first:last] = xp.where(xp.any(near, axis=0), target, -1)
    return result


def potentials(
    rows: Array, weights: Array | None, closest: Array, candidates: Array, *, keep: bool
) -> Array:
    device = device_of(rows)
    xp = device.xp
    n, trials = rows.shape[0], candidates.shape[1]
    weight = _weights(rows, weights, 0, n)
    padding = device.full((trials, -n % SEED_BLOCK), 0.0, xp.float64)
    result = []
    for s in range(candidates.shape[0]):
        found = []
        for squared in xp.unstack(distances(candidates[s, ...], rows, SQEUCLIDEAN)):
            found.append(xp.minimum(squared, closest[s, :]))
            if keep:
                closest[s, :] = found[-1]
        lowered = xp.stack(found)
        terms = xp.concat([xp.astype(lowered, xp.float64) * weight, padding], axis=1)
        result.append(xp.sum(xp.reshape(terms, (trials, -1, SEED_BLOCK)), axis=2))
    return xp.stack(result)


def _members(labels: Array, k: int) -> Array:
    """1.0 where a row is in a cluster, (k, rows)."""
    device = device_of(labels)
    return device.xp.astype(device.arange(k)[:, None] == labels, device.xp.float64)


def _weights(rows: Array, weights: Array | None, first: int, last: int) -> Array:
    device = device_of(rows)
    if weights is None:
        return device.full((last - first,), 1.0, device.xp.float64)
    return weights[first:last]


def locate(weights: Array | None, closest: Array, blocks: Array, ahead: Array) -> Array:
    device, (starts, draws) = device_of(closest), ahead.shape
    step = block_rows(40 * starts * (SEED_BLOCK + blocks.shape[2]), device, draws)
    some = [_locate(weights, closest, blocks, ahead[:, a:b]) for a, b in spans(draws, step)]
    return device.xp.concat(some, axis=1)


def _locate(weights: Array | None, closest: Array, blocks: Array, ahead: Array) -> Array:
    device = device_of(closest)
    xp, (starts, n) = device.xp, closest.shape
    block, within = _passing(blocks, ahead)
    wanted = block[..., None] * SEED_BLOCK + device.arange(SEED_BLOCK)
    safe = xp.reshape(xp.minimum(wanted, n - 1), (starts, -1))
    shares = xp.astype(xp.take_along_axis(closest, safe, axis=1), xp.float64)
    if weights is not None:
        shares *= xp.reshape(xp.take(weights, xp.reshape(safe, (-1,))), safe.shape)
    shares = xp.where(wanted < n, xp.reshape(shares, wanted.shape), 0.0)
    return block * SEED_BLOCK + _passing(shares, within)[0]


def _passing(mass: Array, ahead: Array) -> tuple[Array, Array]:
    """The position along the last axis of `mass` that lies so far `ahead`, and how far into it."""
    xp = device_of(mass).xp
    running = xp.cumulative_sum(mass, axis=2)
    passed = (running > ahead[..., None]) | (running == running[..., -1:])
    position = xp.argmax(xp.astype(passed, xp.int8), axis=2)
    return position, xp.maximum(ahead - xp.max(xp.where(passed, 0.0, running), axis=2), 0.0)


def uniforms(bits: np.random.PCG64, rows: Array) -> Array:
    return device_of(rows).asarray(np.random.Generator(bits).random(rows.shape[0]))
