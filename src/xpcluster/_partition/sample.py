"""A small weighted sample that stands for many rows in sums of squares.

Half of a row's chance comes from its weight and half from its squared distance to the mean, so a
few far rows among millions are all but sure to be in it (Bachem, Lucic and Krause 2018).
"""

from dataclasses import replace

import numpy as np

from .._backend.gate import admit
from .._backend.places import to_host
from .._backend.ranks import ALONE
from .._kernels.metric import SQEUCLIDEAN
from .problem import Overall, Problem


def importance_sample(problem: Problem, overall: Overall, size: int, seed: int) -> Problem:
    """About `size` rows, in memory on every rank. With one seed, smaller samples lie in larger."""
    data, place, xp = problem.data, problem.data.place, problem.data.place.xp
    mean = xp.astype(overall.mean, data.real)[None, :]
    # One number for each row, by its position, whichever part or rank holds it.
    random = np.random.Generator(np.random.PCG64(seed).advance(data.first))
    rows, weights = [place.empty((0, data.p), data.real)], [np.empty(0)]
    for part in problem.parts():
        far = to_host(problem.kernels.distances(mean, part.rows, SQEUCLIDEAN))[0].astype(np.float64)
        weight = 1.0 if part.weights is None else to_host(part.weights)
        chance = size / 2 * weight * (1 / overall.weight + far / (overall.squares or 1.0))
        picks = np.flatnonzero(random.random(len(far)) < chance)
        rows.append(xp.take(part.rows, place.put(picks), axis=0))
        weights.append(np.broadcast_to(weight, far.shape)[picks] / np.minimum(chance[picks], 1))
    values, stands_for = (
        data.ranks.concat(xp.concat(rows)),
        data.ranks.concat(np.concatenate(weights)),
    )
    sample = replace(data, values=values, on_disk=False, ranks=ALONE, first=0, others=0)
    return Problem(sample, admit(stands_for))
