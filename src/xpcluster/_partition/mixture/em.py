"""EM for a stack of starts, which share every pass over the rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._backend import memory
from ..._backend.gate import admit
from ..._backend.places import HOST, Array, HostArray, to_host
from ..._backend.rows import Rows
from ..._kernels.metric import SQEUCLIDEAN
from ..blocks import each_block, summed
from ..common import random_rows
from ..problem import Problem
from ..seeding import seed
from .model import Model, Parameters

# Starts are compared on a sample of so many rows, or of so many for each mean if that is more.
TRIAL_ROWS = 5_000
_ROWS_PER_MEAN = 40
_TRIAL_TOLERANCE = 1e-5
# Steps taken before columns are selected and, on a sample, before the worst starts are dropped.
_FIRST_STEPS = 10
_SURVIVORS = 0.25
# A seeded cluster begins with this share of the whole table, so that nothing is ruled out.
_SEED_BLEND = 0.02
# Numbers in the parameters of the starts that run together.
_STACK_NUMBERS = 1 << 20
# Far smaller probabilities would be subnormal, and slow.
_LEAST_LOG = -300.0


class Run(NamedTuple):
    """Where a stack of starts ended."""

    parameters: Parameters
    scores: HostArray  # the log-likelihood in standard units, less any penalty for selection
    evidence: HostArray  # (starts, columns); infinite without selection
    history: list[float]  # the first start's score at every step
    converged: bool


@dataclass(frozen=True, eq=False)
class EM:
    model: Model
    rows: Rows
    advance: Callable[[int], object] = lambda _: None
    penalty: float | None = None  # for each free parameter, if columns are selected

    def run(self, parameters: Parameters, tol: float, max_iter: int) -> Run:
        model, (starts, k) = self.model, parameters.proportions.shape
        parameters = Parameters(*(field.copy() for field in parameters))
        free = np.array([column.free_parameters for column in model.columns])
        penalties = (k - 1) * free * (self.penalty or 0.0)
        scores, evidence = np.full(starts, -np.inf), np.full((starts, len(free)), np.inf)
        moving, history = np.arange(starts), []
        for step in range(max_iter + 1):
            before = parameters.of_starts(moving)
            likelihood, sums = self.expect(before)
            found = likelihood - (penalties * (evidence[moving] > 0)).sum(axis=1)
            going = np.abs(found - scores[moving]) > tol * self.rows.n
            scores[moving], moving = found, moving[going]
            history.append(float(scores[0]))
            self.advance(1)
            if step == max_iter or not len(moving):
                break
            sums, before = sums[going], before.of_starts(going)
            if self.penalty is None:
                after = model.maximize(sums, before)
            else:
                after, evidence[moving] = model.select(sums, before, penalties)
            for field, values in zip(parameters, after, strict=True):
                field[moving] = values
        return Run(parameters, scores, evidence, history, not len(moving))

    def expect(self, parameters: Parameters) -> tuple[HostArray, HostArray]:
        """The E-step: each start's log-likelihood, and each cluster's summed features."""
        place, (starts, k), width = self.rows.place, parameters.proportions.shape, self.model.width
        xp, posterior = place.xp, self._posterior(parameters)

        def block(first: int, last: int) -> Array:
            features, shares, densities = posterior(first, last)
            sums = xp.reshape(shares, (starts * k, -1)) @ features.T
            return xp.concat([xp.sum(densities, axis=1), xp.reshape(sums, (-1,))])

        total = summed(block, self.rows.n, width + starts * k, place)
        return total[:starts], total[starts:].reshape(starts, k, width)

    def posteriors(self, parameters: Parameters) -> Iterator[tuple[slice, HostArray, HostArray]]:
        """For one start: blocks of rows, their memberships, (k, rows), and their log densities."""
        posterior, k = self._posterior(parameters), parameters.proportions.shape[1]

        def block(first: int, last: int) -> list[HostArray]:
            return [to_host(each)[0] for each in posterior(first, last)[1:]]

        for first, last, (shares, densities) in each_block(
            block, self.rows.n, self.model.width + k, self.rows.place
        ):
            yield slice(first, last), shares, densities

    def sums_by_label(self, labels: HostArray, k: int) -> HostArray:
        """Summed features under each labelling, (labellings, k, width). -1 is left out."""
        place, xp, width = self.rows.place, self.rows.place.xp, self.model.width

        def block(first: int, last: int) -> Array:
            own = place.put(np.ascontiguousarray(labels[:, None, first:last]))
            member = xp.astype(own == place.arange(k)[:, None], xp.float64)
            return xp.reshape(member, (-1, last - first)) @ self._features(first, last).T

        return summed(block, self.rows.n, width + len(labels) * k, place).reshape(-1, k, width)

    @cached_property
    def totals(self) -> HostArray:
        return self.sums_by_label(np.broadcast_to(0, (1, self.rows.n)), 1)[0, 0]

    def from_labels(self, labels: HostArray, k: int, blend: float = 1e-14) -> Parameters:
        sums = self.sums_by_label(labels, k) + blend / k * self.totals
        return self.model.maximize(sums, None)

    def _posterior(self, parameters: Parameters) -> Callable[[int, int], tuple[Array, ...]]:
        place, shape = self.rows.place, (*parameters.proportions.shape, -1)
        xp, weights = (
            place.xp,
            place.put(self.model.weights(parameters).reshape(-1, self.model.width)),
        )

        def posterior(first: int, last: int) -> tuple[Array, ...]:
            features = self._features(first, last)
            logs = xp.reshape(weights @ features, shape)
            peak = xp.max(logs, axis=1, keepdims=True)
            logs -= peak
            shares = xp.exp(xp.maximum(logs, _LEAST_LOG))
            total = xp.sum(shares, axis=1, keepdims=True)
            shares /= total
            return features, shares, (peak + xp.log(total))[:, 0, :]

        return posterior

    def _features(self, first: int, last: int) -> Array:
        return self._featurer(self.rows.values[first:last, :])

    @cached_property
    def _featurer(self) -> Callable[[Array], Array]:
        return self.model.featurer(self.rows.place)


def best_start(em: EM, k: int, streams: list[np.random.Generator], max_iter: int) -> Parameters:
    """The likeliest of the starts whose clusters all have rows enough to be estimated."""
    n, model = em.rows.n, em.model
    rows = random_rows(n, max(TRIAL_ROWS, _ROWS_PER_MEAN * k * em.rows.p), streams[0])
    trial = replace(em, rows=Rows.of(em.rows.take(rows)))
    if em.penalty is not None and len(rows) < n:
        trial = replace(trial, penalty=math.log(len(rows)) / 2)
    labels, runs = _seeded_labels(trial, k, streams[1:]), []
    for first, last in memory.spans(len(labels), max(1, _STACK_NUMBERS // (k * model.width))):
        seeded = trial.from_labels(labels[first:last], k, _SEED_BLEND)
        run = replace(trial, penalty=None).run(
            seeded, _TRIAL_TOLERANCE, min(max_iter, _FIRST_STEPS)
        )
        kept = math.ceil((last - first) * (_SURVIVORS if len(rows) < n else 1))
        ahead = run.parameters.of_starts(_ranking(run, model, n)[:kept])
        runs.append(trial.run(ahead, _TRIAL_TOLERANCE, max_iter))
    joined = runs[0]._replace(
        parameters=Parameters(
            *map(np.concatenate, zip(*(run.parameters for run in runs), strict=True))
        ),
        scores=np.concatenate([run.scores for run in runs]),
    )
    return joined.parameters.of_starts(_ranking(joined, model, n)[:1])


def is_degenerate(parameters: Parameters, model: Model, n: int) -> HostArray:
    """Whether each start has a cluster so small that its likelihood could be made as high as the
    floors allow."""
    c, k = len(model.continuous), parameters.proportions.shape[1]
    needed = 0.5 if not c else c + 1.5 if model.full else 2.5
    return (parameters.proportions.min(axis=1) * n < needed) & (k > 1)


def _ranking(run: Run, model: Model, n: int) -> HostArray:
    # Rounded, so that the last bits, which differ between devices, do not choose among equals.
    return np.lexsort((-run.scores.round(6), is_degenerate(run.parameters, model, n)))


def _seeded_labels(em: EM, k: int, streams: list[np.random.Generator]) -> HostArray:
    """Each row's nearest k-means++ seed, for each start. Found on the host, for all devices."""
    featurer, rows = em.model.featurer(HOST), to_host(em.rows.values)
    blocks = memory.spans(em.rows.n, max(1, _STACK_NUMBERS // em.model.width))
    points = np.concatenate([em.model.locations(featurer(rows[a:b])) for a, b in blocks])
    seeds = seed(Problem(admit(points, maybe_distances=False)), "k-means++", streams, k)
    return np.stack([_kernels.at(HOST).nearest(points, each, SQEUCLIDEAN)[0] for each in seeds])
