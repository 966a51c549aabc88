"""A mixture's starts: seed many, drop the poorer ones, and keep the best."""

import math
from dataclasses import replace

import numpy as np

from ... import _kernels
from ..._core import memory
from ..._core.devices import HOST, HostArray, to_host
from ..._core.rows import Rows
from ..._inputs.arrays import check_array
from ..._kernels.metric import SQEUCLIDEAN
from ..common import random_rows
from ..kmeans.seeding import seed
from ..weighted_data import WeightedData
from .em import EM
from .model import MixtureModel, Parameters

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
_SEED_BLEND = 0.02
# Numbers in the parameters of the starts that run together.
_STACK_NUMBERS = 1 << 20


def best_start(em: EM, k: int, streams: list[np.random.Generator], max_iter: int) -> Parameters:
    """The likeliest of the starts whose clusters all have rows enough to be estimated."""
    rows = random_rows(em.rows.n, max(TRIAL_ROWS, _ROWS_PER_MEAN * k * em.rows.p), streams[0])
    trial, sampled = replace(em, rows=Rows.of(em.rows.take(rows))), len(rows) < em.rows.n
    if em.penalty is not None and sampled:
        trial = replace(trial, penalty=math.log(len(rows)) / 2)
    labels, runs = _seeded_labels(trial, k, streams[1:]), []
    for first, last in memory.spans(len(labels), max(1, _STACK_NUMBERS // (k * em.model.width))):
        seeded = trial.from_labels(labels[first:last], k, _SEED_BLEND)
        run = trial.run(seeded, _TRIAL_TOLERANCE, min(max_iter, _FIRST_STEPS), select=False)
        kept = max(math.ceil((last - first) / _ONE_IN), 0 if sampled else _LEAST_SURVIVORS)
        ahead = run.parameters.of_starts(_ranking(em, run.parameters, run.scores)[:kept])
        runs.append(trial.run(ahead, _TRIAL_TOLERANCE, max_iter))
    ended = Parameters(*map(np.concatenate, zip(*(run.parameters for run in runs), strict=True)))
    scores = np.concatenate([run.scores for run in runs])
    order = _ranking(em, ended, scores)
    if sampled and len(rivals := _rivals(order, scores, len(rows))) > 1:
        run = em.run(ended.of_starts(rivals), _SAME_MAXIMUM, min(max_iter, _FIRST_STEPS))
        ended, order = run.parameters, _ranking(em, run.parameters, run.scores)
    return ended.of_starts(order[:1])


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
    return np.lexsort((-scores.round(6), is_degenerate(starts, em.model, em.rows.n)))


def _rivals(order: HostArray, scores: HostArray, rows: int) -> HostArray:
    """A start for each maximum that may be behind only by the luck of a sample of so many rows."""
    distinct = np.r_[True, np.abs(np.diff(scores[order])) > _SAME_MAXIMUM * rows]
    return order[distinct & (scores[order] > scores[order[0]] - 2 * math.sqrt(rows))]


def _seeded_labels(em: EM, k: int, streams: list[np.random.Generator]) -> HostArray:
    """Each row's nearest k-means++ seed, for each start. Found on the host, for all devices."""
    model, rows = em.model, to_host(em.rows.values)
    blocks = memory.spans(em.rows.n, max(1, _STACK_NUMBERS // model.width))
    points = np.concatenate([model.locations(model.features(rows[a:b])) for a, b in blocks])
    seeds = seed(WeightedData(check_array(points, maybe_distances=False)), "k-means++", streams, k)
    return np.stack([_kernels.at(HOST).nearest(points, each, SQEUCLIDEAN)[0] for each in seeds])
