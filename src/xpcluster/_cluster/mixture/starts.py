"""A mixture's starts: seed many, drop the poorer ones, and improve on the best."""

import math
from dataclasses import replace

import numpy as np

from ... import _kernels
from ..._core import memory
from ..._core.devices import HOST, HostArray, to_host
from ..._core.rows import Rows
from ..._inputs.arrays import check_array
from ..._kernels.metric import SQEUCLIDEAN
from ..common import Tally, have_agreed, shared_sample
from ..kmeans.seeding import seed
from ..weighted_data import WeightedData
from .em import EM, Run
from .model import MixtureModel, Parameters
from .split_merge import moved

# Starts are compared on a sample of so many rows, or of so many for each mean if that is more.
TRIAL_ROWS = 5_000
_ROWS_PER_MEAN = 40
_TRIAL_TOLERANCE = 1e-5
# Steps taken before columns are selected and the poorer starts are dropped.
_FIRST_STEPS = 10
# One start in so many goes on. Of a table that needs no sample, so many do at least.
_ONE_IN, _LEAST_SURVIVORS = 4, 20
# Starts whose scores differ by less than this for each row are taken to be at one maximum.
_SAME_MAXIMUM = 2e-4
# A seeded cluster begins with this share of the whole table, so that nothing is ruled out.
_SEED_BLEND, _MOVE_BLEND = 0.02, 0.002
# Moves are made so many at a time, until so many such rounds have found nothing better.
_OFFSPRING, _PATIENCE = 16, 3
# A best value that has recurred less often is in doubt.
_SETTLING_RECURRENCES = 5
# Numbers in the parameters of the starts that run together.
_BATCH_NUMBERS = 1 << 20


class Search:
    """For the likeliest solution whose clusters all have rows enough to be estimated."""

    def __init__(self, em: EM, k: int, random: np.random.Generator, max_iter: int) -> None:
        self._em, self._k, self._random, self._max_iter = em, k, random, max_iter
        rows = shared_sample(em.rows, max(TRIAL_ROWS, _ROWS_PER_MEAN * k * em.rows.p), random)
        trial, self._sampled = replace(em, rows=rows), rows.n < em.rows.total
        if em.penalty is not None and self._sampled:
            trial = replace(trial, penalty=math.log(rows.n) / 2)
        # Starts are made on the host, so that they are the same for all devices.
        self._trial, self._host = trial, replace(trial, rows=Rows.of(to_host(trial.rows.values)))
        self._points = em.model.locations(self._host.rows)
        self._runs: list[Run] = []
        self.tally = Tally()

    def seed(self, streams: list[np.random.Generator]) -> None:
        """A start for each stream, in which each row joins its nearest k-means++ seed."""
        points, nearest = self._points, _kernels.at(HOST).nearest
        weighted = WeightedData(check_array(points, maybe_distances=False))
        seeds = seed(weighted, "k-means++", streams, self._k)
        labels = np.stack([nearest(points, each, SQEUCLIDEAN)[0] for each in seeds])
        self._try(labels, _SEED_BLEND, 0 if self._sampled else _LEAST_SURVIVORS)

    def grow(self, fewer: Parameters) -> None:
        """Starts from a solution with fewer clusters."""
        self._move(self._memberships(fewer))

    def split_and_merge(self) -> None:
        """Move on from the best solution, for as long as that finds a better one."""
        ended, scores = self._ranked()
        same, tally = _SAME_MAXIMUM * self._trial.rows.n, self.tally
        agreed = have_agreed(int(np.sum(np.abs(scores - scores[0]) <= same)), len(scores))
        # On a sample the next maximum is often better by luck alone.
        patience, idle = 0 if agreed else 1 if self._sampled else _PATIENCE, 0
        before = None
        while idle < patience and tally.n_offspring < 4 * patience * _OFFSPRING:
            if scores[0] != before:
                memberships = self._memberships(ended.of_starts([0]))
            before, found = scores[0], self._move(memberships)
            ended, scores = self._ranked()
            if abs(scores[0] - before) > same:
                idle = tally.n_recurred = 0
            else:
                idle += 1
                tally.n_recurred += int(np.sum(np.abs(found - scores[0]) <= same))
        tally.settled = agreed or tally.n_recurred >= _SETTLING_RECURRENCES
        if self._sampled:
            tally.n_recurred, tally.settled = 0, None

    def best(self) -> Parameters:
        ended, scores, self.tally = self._em.rows.from_first_rank((*self._ranked(), self.tally))
        if self._sampled and len(close := _close_maxima(scores, self._trial.rows.n)) > 1:
            steps = min(self._max_iter, _FIRST_STEPS)
            run = self._em.run(ended.of_starts(close), _SAME_MAXIMUM, steps)
            return run.parameters.of_starts(_ranking(self._em, run.parameters, run.scores)[:1])
        return ended.of_starts([0])

    def _memberships(self, parent: Parameters) -> HostArray:
        return np.hstack([own for _, own, _ in self._host.posteriors(parent)])

    def _move(self, memberships: HostArray) -> HostArray:
        self.tally.n_offspring += _OFFSPRING
        labels = moved(memberships, self._points, self._k, _OFFSPRING, self._random)
        return self._try(labels, _MOVE_BLEND, 0)

    def _try(self, labels: HostArray, blend: float, least: int) -> HostArray:
        """Take each labelling a few steps, and the better ones to the end. Returns their scores."""
        trial, k, runs = self._trial, self._k, []
        for a, b in memory.spans(len(labels), max(1, _BATCH_NUMBERS // (k * trial.model.width))):
            steps = min(self._max_iter, _FIRST_STEPS)
            run = trial.run(
                trial.from_labels(labels[a:b], k, blend), _TRIAL_TOLERANCE, steps, select=False
            )
            order = _ranking(self._em, run.parameters, run.scores)
            ahead = run.parameters.of_starts(order[: max(math.ceil((b - a) / _ONE_IN), least)])
            runs.append(trial.run(ahead, _TRIAL_TOLERANCE, self._max_iter))
        self._runs += runs
        return np.concatenate([run.scores for run in runs])

    def _ranked(self) -> tuple[Parameters, HostArray]:
        """All that were taken to the end, and their scores, best first."""
        fields = zip(*(run.parameters for run in self._runs), strict=True)
        ended = Parameters(*map(np.concatenate, fields))
        scores = np.concatenate([run.scores for run in self._runs])
        order = _ranking(self._em, ended, scores)
        return ended.of_starts(order), scores[order]


def is_degenerate(parameters: Parameters, model: MixtureModel, n: int) -> HostArray:
    """Whether each start has a cluster so small that its likelihood could be made as high as the
    floors allow."""
    k = parameters.proportions.shape[1]
    return (parameters.proportions.min(axis=1) * n < rows_needed(model)) & (k > 1)


def rows_needed(model: MixtureModel) -> float:
    """By each cluster, for its variances to be estimated."""
    c = len(model.continuous)
    return 0.5 if not c else c + 1.5 if model.full else 2.5


def _ranking(em: EM, starts: Parameters, scores: HostArray) -> HostArray:
    # Rounded, so that the last bits, which differ between devices, do not choose among equals.
    return np.lexsort((-scores.round(6), is_degenerate(starts, em.model, em.rows.total)))


def _close_maxima(scores: HostArray, rows: int) -> HostArray:
    """A start for each maximum that may be behind only by the luck of a sample of so many rows."""
    distinct = np.r_[True, np.abs(np.diff(scores)) > _SAME_MAXIMUM * rows]
    return np.flatnonzero(distinct & (scores > scores[0] - 2 * math.sqrt(rows)))
