"""k-means with restarts, for one k or many at once: seed, iterate, keep the best."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._backend import memory
from .._backend.places import HostArray, to_host
from .._backend.progress import track
from . import hartigan
from .lloyd import Descent
from .plan import plan
from .problem import Overall, Problem

_log = logging.getLogger("xpcluster")

# Up to this many rows every start is converged and refined. Beyond, only the finalists are.
THOROUGH_ROWS = 20_000
_FINALISTS = 3
# The others stop once their centres' squared shifts add up to this share of the rows' variance.
_ROUGH_SHIFT = 1e-5
# Starts this close in WSS count as having found the same optimum.
_SAME_WHEN_CONVERGED = 1e-9
_SAME_WHEN_STOPPED = 1e-4


@dataclass(frozen=True, eq=False)
class Start:
    number: int
    centers: HostArray  # (k, p), in the data's dtype
    assigned_to: HostArray  # the centres that gave the labels: the same, once it has converged
    steps_left: int
    withinss: HostArray

    @property
    def k(self) -> int:
        return len(self.centers)

    @property
    def wss(self) -> float:
        # An exact sum, so that equal partitions tie however their clusters are numbered.
        return math.fsum(self.withinss)

    @property
    def rank(self) -> tuple[float, bool, int]:
        return self.wss, self.steps_left == 0, self.number


@dataclass(frozen=True, eq=False)
class Solution:
    best: Start
    start_wss: HostArray
    n_best: int


def search(
    problem: Problem,
    overall: Overall,
    seeds: HostArray,
    ks: Sequence[int],
    *,
    refine: bool,
    max_iter: int,
) -> list[Solution]:
    """The best of the starts for each k. Start ``s`` begins at ``seeds[s, :k]``."""
    nstart, data = len(seeds), problem.data
    starts = [
        Start(s, seeds[s, :k], seeds[s, :k], max_iter, np.full(k, np.inf))
        for k in ks
        for s in range(nstart)
    ]
    thorough = data.total <= THOROUGH_ROWS or nstart <= _FINALISTS
    with track("k-means", None, "passes") as advance:
        finalists = starts
        if not thorough:
            tolerance = _ROUGH_SHIFT * overall.squares / overall.weight / data.p
            starts = _descend(problem, starts, advance, lambda descent: descent.converge(tolerance))
            finalists = [one for k in ks for one in _ranked(starts, k)[:_FINALISTS]]
        unfinished = [one for one in finalists if one.steps_left]
        ended = _descend(problem, unfinished, advance, lambda descent: _finish(descent, refine))

    finalists = [*ended, *(one for one in finalists if not one.steps_left)]
    reached = {(one.k, one.number): one.wss for one in (*starts, *ended)}
    same = 1 + (_SAME_WHEN_CONVERGED if thorough else _SAME_WHEN_STOPPED)
    solutions = []
    for k in ks:
        best, start_wss = _ranked(finalists, k)[0], np.array([reached[k, s] for s in range(nstart)])
        solutions.append(Solution(best, start_wss, int(np.sum(start_wss <= best.wss * same))))
        _log.debug(
            "k-means, k = %d: start %d won, with %d of %d as good",
            k,
            best.number,
            solutions[-1].n_best,
            nstart,
        )
    return solutions


def _ranked(starts: list[Start], k: int) -> list[Start]:
    return sorted((one for one in starts if one.k == k), key=lambda one: one.rank)


def _finish(descent: Descent, refine: bool) -> None:
    descent.converge()
    # An outlier that passed through a cluster can leave its totals so wrong that counting again
    # moves rows. The refinement is then due once more.
    for _ in range(2):
        if refine:
            hartigan.refine(descent)
        before = to_host(descent.steps_left)
        descent.recount()
        descent.converge()
        if np.array_equal(before, to_host(descent.steps_left)):
            break


def _descend(
    problem: Problem,
    starts: list[Start],
    advance: Callable[[int], object],
    run: Callable[[Descent], None],
) -> list[Start]:
    """Each start as `run` leaves it."""
    if not starts:
        return []
    data, ended = problem.data, []
    fitted = plan(problem, max(start.k for start in starts), len(starts))
    for first, last in memory.spans(len(starts), fitted.starts):
        group = starts[first:last]
        ks = np.array([start.k for start in group])
        centers = np.zeros((len(group), ks.max(), data.p), data.dtype)
        for s, start in enumerate(group):
            centers[s, : start.k] = start.centers
        allowed = np.array([start.steps_left for start in group])
        descent = Descent(fitted, data.place.put(centers), ks, allowed, advance)
        run(descent)

        withinss = descent.problem.squares(descent.labels, problem.means(descent.totals))
        state = map(to_host, (descent.centers, descent.assigned_to, descent.steps_left, withinss))
        for start, centers, assigned_to, left, squares in zip(group, *state, strict=True):
            k = start.k
            ended.append(Start(start.number, centers[:k], assigned_to[:k], int(left), squares[:k]))
        del descent  # before the next group's state is made
    return ended
