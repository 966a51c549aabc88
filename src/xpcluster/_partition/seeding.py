"""Starting centres for k-means, as a (starts, k, p) stack on the device.

Each start draws from a host stream of its own, so every device starts alike.
"""

import math

import numpy as np

from .._backend.places import Array
from .._backend.progress import track
from .._kernels.layout import SEED_BLOCK
from .problem import Problem

# Candidates this close in potential are equally good, and rounding must not choose among them.
_SAME_POTENTIAL = 1 + 1e-6


def random_rows(problem: Problem, streams: list[np.random.Generator], k: int) -> Array:
    weights = problem.host_weights
    chances = None if weights is None else weights / weights.sum()
    picks = [stream.choice(problem.data.n, k, replace=False, p=chances) for stream in streams]
    return _rows(problem, problem.data.place.put(np.stack(picks)))


def plus_plus(problem: Problem, streams: list[np.random.Generator], k: int) -> Array:
    """Greedy k-means++: draw a few rows by squared distance from the centres so far, keep the best.

    The first j centres do not depend on k, so one seeding serves a whole range of k.
    """
    data, place = problem.data, problem.data.place
    xp = place.xp
    centers = [random_rows(problem, streams, 1)]
    trials = [2 + int(math.log(chosen + 1)) for chosen in range(1, k)]
    uniforms = place.put(np.stack([stream.random((sum(trials), 2)) for stream in streams]))
    closest = place.full((len(streams), data.n), math.inf, data.values.dtype)
    inputs = data.values, problem.weights, closest
    used = 0
    with track("k-means++", k - 1, "centres") as advance:
        for count in trials:
            blocks = problem.kernels.potentials(*inputs, centers[-1], keep=True)
            picks = _draw(problem, closest, blocks, uniforms[:, used : used + count, :])
            candidates = _rows(problem, picks)
            potential = xp.sum(problem.kernels.potentials(*inputs, candidates, keep=False), axis=2)
            good = potential <= xp.min(potential, axis=1, keepdims=True) * _SAME_POTENTIAL
            best = xp.argmax(xp.astype(good, xp.int8), axis=1, keepdims=True)
            centers.append(_rows(problem, xp.take_along_axis(picks, best, axis=1)))
            used += count
            advance(1)
    return xp.concat(centers, axis=1)


def _draw(problem: Problem, closest: Array, blocks: Array, uniforms: Array) -> Array:
    """Rows in proportion to weight times `closest`: first a block, then a row within it."""
    place, n = problem.data.place, problem.data.n
    xp = place.xp
    first = _pick(problem, blocks, uniforms[..., 0]) * SEED_BLOCK
    wanted = first[..., None] + place.arange(SEED_BLOCK)
    rows = xp.reshape(xp.minimum(wanted, n - 1), (closest.shape[0], -1))
    mass = xp.astype(xp.take_along_axis(closest, rows, axis=1), xp.float64)
    if problem.weights is not None:
        mass *= xp.reshape(xp.take(problem.weights, xp.reshape(rows, (-1,))), rows.shape)
    mass = xp.where(wanted < n, xp.reshape(mass, wanted.shape), 0.0)
    return xp.minimum(first + _pick(problem, mass, uniforms[..., 1]), n - 1)


def _pick(problem: Problem, mass: Array, uniforms: Array) -> Array:
    """A position along the last axis of `mass` for each uniform number."""
    xp = problem.data.place.xp
    running = xp.cumulative_sum(mass, axis=2)
    passed = running > uniforms[..., None] * running[..., -1:]
    return xp.astype(xp.argmax(xp.astype(passed, xp.int8), axis=2), xp.int64)


def _rows(problem: Problem, picks: Array) -> Array:
    xp = problem.data.place.xp
    rows = xp.take(problem.data.values, xp.reshape(picks, (-1,)), axis=0)
    return xp.reshape(rows, (*picks.shape, problem.data.p))
