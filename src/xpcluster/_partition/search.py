"""k-means with restarts, for one k or many at once: seed, iterate, keep the best."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._backend import memory
from .._backend.places import Array, HostArray, to_host
from .._backend.progress import track
from . import hartigan
from .lloyd import Descent
from .problem import Problem

# Up to this many rows every start is converged and refined. Beyond, only the finalists are.
THOROUGH_ROWS = 20_000
_FINALISTS = 3
# The others stop once their centres' squared shifts add up to this share of the rows' variance.
_ROUGH_SHIFT = 1e-5
# Starts this close in WSS count as having found the same optimum.
_SAME_WHEN_CONVERGED = 1e-9
_SAME_WHEN_STOPPED = 1e-4
# Starts run side by side while their state is within this many times the data, or this size.
_STATE_RATIO = 4
_SMALL_STATE = 128 << 20


@dataclass(frozen=True, eq=False)
class Start:
    number: int
    centers: HostArray  # (k, p), in the data's dtype
    steps_left: int
    withinss: HostArray | None = None

    @property
    def k(self) -> int:
        return len(self.centers)

    @property
    def wss(self) -> float:
        # An exact sum, so that equal partitions tie however their clusters are numbered.
        return math.inf if self.withinss is None else math.fsum(self.withinss)


@dataclass(frozen=True, eq=False)
class Solution:
    best: Start
    labels: Array
    start_wss: HostArray
    n_best: int


def seed(
    problem: Problem,
    method: Callable[[Problem, list[np.random.Generator], int], Array],
    streams: list[np.random.Generator],
    k: int,
) -> HostArray:
    groups = memory.spans(len(streams), _starts_at_once(problem, k))
    return np.concatenate([to_host(method(problem, streams[a:b], k)) for a, b in groups])


def search(
    problem: Problem, seeds: HostArray, ks: Sequence[int], *, refine: bool, max_iter: int
) -> list[Solution]:
    """The best of the starts for each k. Start ``s`` begins at ``seeds[s, :k]``."""
    nstart = len(seeds)
    starts = [Start(s, seeds[s, :k], max_iter) for k in ks for s in range(nstart)]
    reached = {k: np.empty(nstart) for k in ks}
    winners: dict[int, tuple[Start, Array]] = {}
    thorough = problem.data.n <= THOROUGH_ROWS or nstart <= _FINALISTS
    xp = problem.data.place.xp

    with track("k-means", None, "passes") as advance:
        if not thorough:
            weight = problem.data.n if problem.host_weights is None else problem.host_weights.sum()
            tolerance = _ROUGH_SHIFT * problem.total_squares() / weight / problem.data.p
            starts = [start for start, _ in _descend(problem, starts, advance, tolerance, False)]
            for start in starts:
                reached[start.k][start.number] = start.wss
            starts = [start for k in ks for start in _finalists([s for s in starts if s.k == k])]
        for start, labels in _descend(problem, starts, advance, 0.0, refine):
            reached[start.k][start.number] = start.wss
            if start.k not in winners or _rank(start) < _rank(winners[start.k][0]):
                winners[start.k] = start, xp.asarray(labels, copy=True)

    same = 1 + (_SAME_WHEN_CONVERGED if thorough else _SAME_WHEN_STOPPED)
    return [
        Solution(*winners[k], reached[k], int(np.sum(reached[k] <= winners[k][0].wss * same)))
        for k in ks
    ]


def _rank(start: Start) -> tuple[float, bool, int]:
    return start.wss, start.steps_left == 0, start.number


def _finalists(starts: list[Start]) -> list[Start]:
    # One that ran out of steps makes one more, to get its labels back.
    best = sorted(starts, key=_rank)[:_FINALISTS]
    return [replace(start, steps_left=max(1, start.steps_left)) for start in best]


def _descend(
    problem: Problem,
    starts: list[Start],
    advance: Callable[[int], object],
    tolerance: float,
    refine: bool,
) -> Iterator[tuple[Start, Array]]:
    """Each start as it ends, with its labels."""
    place = problem.data.place
    at_once = _starts_at_once(problem, max(start.k for start in starts))
    for first, last in memory.spans(len(starts), at_once):
        group = starts[first:last]
        ks = np.array([start.k for start in group])
        centers = np.zeros((len(group), ks.max(), problem.data.p), problem.data.host_dtype)
        for s, start in enumerate(group):
            centers[s, : start.k] = start.centers
        allowed = np.array([start.steps_left for start in group])
        descent = Descent(problem, place.put(centers), ks, allowed, advance)

        descent.converge(tolerance)
        if not tolerance:
            if refine:
                hartigan.refine(descent)
            descent.recount()
            descent.converge()

        totals = problem.totals(descent.labels, int(ks.max()))
        withinss = to_host(problem.squares(descent.labels, problem.means(totals)))
        ended = to_host(descent.centers)
        for s, (k, left) in enumerate(zip(ks, to_host(descent.steps_left).tolist(), strict=True)):
            end = Start(group[s].number, ended[s, :k], left, withinss[s, :k])
            yield end, descent.labels[s, :]


def _starts_at_once(problem: Problem, k: int) -> int:
    data = problem.data
    # Labels, margins and flags; then partial sums and a few copies of the centres.
    per_start = data.n * (6 + data.host_dtype.itemsize)
    per_start += (data.p + 2) * 8 * (min(data.n // 64, 4096 * k) + 8 * k)
    memory.require(
        per_start, data.place, "One k-means start", "Allow more memory, or use fewer rows."
    )
    room = max(_STATE_RATIO * data.nbytes, _SMALL_STATE)
    if not memory.fits(room, data.place):
        room = memory.budget(data.place) * 3 // 4
    return max(1, room // per_start)
