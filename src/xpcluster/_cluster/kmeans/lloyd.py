"""Lloyd's iteration for a batch of starts that share each pass over the data.

A step assigns each row to its nearest centre, and moves each centre to the mean of its rows. Both
halves are in `Assignments.iterate`. Here are the rule for stopping, and the care of empty clusters.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from ..._core.devices import Array, HostArray, to_host
from ..._core.rows import Part
from ..._kernels import LloydState
from ..._kernels.metric import SQEUCLIDEAN
from .assignments import Assignments
from .memory_plan import MemoryPlan

# Reading the state makes the host wait for a GPU, so it is done after this many steps, and then
# more seldom. At most a third of a long run then comes after the last start has converged.
_FEWEST_STEPS, _MOST_STEPS = 8, 32
_RUNS_TO_CYCLE_CHECK = 5
# Where two runs of steps agree in direction by this cosine, centres go so many such runs ahead.
_SAME_WAY, _RUNS_AHEAD, _MOST_EXTRAPOLATIONS = 0.7, 3.0, 40


class BatchedLloyd:
    """Start ``s`` has ``ks[s]`` clusters, and is unaffected by the others in the batch."""

    def __init__(
        self,
        plan: MemoryPlan,
        centers: HostArray,
        ks: HostArray,
        steps_allowed: HostArray,
        advance: Callable[[int], object],
    ) -> None:
        self.weighted, device = plan.weighted, plan.weighted.data.device
        starts, k, p = centers.shape
        self._plan, self._xp, self._advance = plan, device.xp, advance
        self.host_ks, self.ks = ks, device.asarray(ks.astype(np.int32))
        given = centers, centers, np.array([ks, 0 * ks], np.int32), steps_allowed.astype(np.int64)
        self.state = LloydState(*(device.asarray(each.copy()) for each in given))
        self.totals = self.weighted.data.zeros(starts, k, p + 2)
        self._assignments = Assignments(plan, self.state)

    def labels(self, part: Part, ks: Array | None = None) -> Array:
        """The part's labels under every start, or at least those with ``ks[s] > 0``."""
        return self._assignments.labels(part, self.ks if ks is None else ks)

    def converge(self, tolerance: float = 0.0) -> None:
        """Iterate until no start's centres move, or their squared shifts add up to `tolerance`."""
        taken = 0
        for run in itertools.count(1):
            steps = _steps_to_next_check(taken)
            if not self._run(steps, tolerance, may_cycle=run % _RUNS_TO_CYCLE_CHECK == 0):
                return
            taken += steps

    def converge_with_extrapolation(self) -> None:
        """`converge`, for starts that need not follow the textbook's path.

        In a large table centres may slide one way for hundreds of steps, and are then sent ahead.
        """
        xp, state, earlier = self._xp, self.state, None
        for _ in range(_MOST_EXTRAPOLATIONS):
            before = xp.asarray(state.centers, copy=True)
            if not self._run(_FEWEST_STEPS, 0.0):
                return
            shift = xp.astype(state.centers - before, xp.float64)
            length = xp.sqrt(xp.sum(shift * shift, axis=(1, 2), keepdims=True))
            direction = shift / xp.where(length > 0, length, 1.0)
            if earlier is not None:
                slides = xp.sum(direction * earlier, axis=(1, 2)) > _SAME_WAY
                ahead = state.centers + xp.astype(_RUNS_AHEAD * shift, before.dtype)
                self.move(ahead, slides & (state.active > 0))
            earlier = direction
        self.converge()

    def settle(self) -> None:
        """`converge`, for starts that are all but sure to rest after one step."""
        if self._run(1, 0.0):
            self.converge()

    def step(self) -> None:
        """One step, after which the centres are the means of the labels."""
        while self._run(1, math.inf):
            pass

    def _run(self, steps: int, tolerance: float, *, may_cycle: bool = False) -> bool:
        """Take so many steps, refill any empty clusters, and say whether a start still moves."""
        xp, state, data = self._xp, self.state, self.weighted.data
        # Rounding can pass a row to and fro for ever, so centres that recur have converged.
        earlier = xp.asarray(state.centers, copy=True) if may_cycle else None
        for step in range(1, steps + 1):
            if not self._assignments.costly or xp.any(state.active > 0):
                self.totals = self._assignments.iterate(
                    earlier if step == steps else None, tolerance
                )
                self._advance(1)
        moving, has_empty = data.once(lambda: to_host(state.status) > 0)
        if has_empty.any():
            self._refill(has_empty)
        return bool(moving.any() or has_empty.any())

    def move(self, centers: Array, starts: Array) -> None:
        """Give the marked starts new centres, from which they resume."""
        xp, state = self._xp, self.state
        starts = starts & (state.steps_left > 0)
        state.centers[...] = xp.where(starts[:, None, None], centers, state.centers)
        state.status[0, :] = xp.where(starts, self.ks, state.active)

    def move_to_means(self, totals: Array, starts: Array) -> None:
        xp, centers = self._xp, self.state.centers
        means = xp.where(
            totals[..., -1:] > 0, xp.astype(self.weighted.means(totals), centers.dtype), centers
        )
        self.move(means, starts & xp.any(means != centers, axis=(1, 2)))

    def recount(self) -> None:
        """Replace the running totals, in which rounding builds up, by fresh ones."""
        self._assignments = Assignments(self._plan, self.state)
        self.totals = self._assignments.totals(self.state.assigned_to, self.ks)
        self._advance(1)
        self.move_to_means(self.totals, self.ks > 0)

    def _refill(self, starts: HostArray) -> None:
        """Put the centres of empty clusters on the rows that lie farthest from any centre."""
        data, needy, ks = self.weighted.data, np.flatnonzero(starts).tolist(), self.host_ks.tolist()
        in_use = data.device.arange(self.totals.shape[1]) < self.ks[:, None]
        empty = in_use & (self.totals[..., -1] == 0)
        vacant, centers = to_host(empty), to_host(self.state.centers).copy()
        count = int(vacant[needy].sum(axis=1).max())
        found = [self._farthest(part, needy, ks, count) for part in self.weighted.parts()]
        far, positions = (np.hstack(side) for side in zip(*data.gather(found), strict=True))
        picks = np.take_along_axis(positions, np.argsort(-far, kind="stable")[:, :count], axis=1)
        rows = to_host(data.take_anywhere(picks.ravel())).reshape(len(needy), count, -1)
        for s, own in zip(needy, rows, strict=True):
            centers[s, vacant[s]] = own[: vacant[s].sum()]
        self._assignments.clear(empty)
        self.move(data.device.asarray(centers), data.device.asarray(starts))
        # This counts as a step, or rows too close to tell apart would be tried for ever.
        self.state.steps_left[...] -= data.device.asarray(starts.astype(np.int64))
        self.state.status[0, :] = self._xp.where(self.state.steps_left > 0, self.state.active, 0)
        self.state.status[1, :] = 0

    def _farthest(
        self, part: Part, starts: list[int], ks: list[int], count: int
    ) -> tuple[HostArray, HostArray]:
        """For each start, the greatest distances in the part, and the positions of those rows."""
        xp, distances, positions = self._xp, [], []
        for s in starts:
            far = self.weighted.kernels.nearest(
                part.rows, self.state.centers[s, : ks[s], :], SQEUCLIDEAN
            )[1]
            far = far if part.weights is None else xp.where(part.weights > 0, far, -1.0)
            positions.append(xp.argsort(-far, stable=True)[: min(count, far.shape[0])])
            distances.append(xp.take(far, positions[-1]))
        offset = self.weighted.data.first + part.first
        return to_host(xp.stack(distances)), to_host(xp.stack(positions)) + offset


def _steps_to_next_check(taken: int) -> int:
    return min(_MOST_STEPS, _FEWEST_STEPS * max(1, taken // (2 * _FEWEST_STEPS)))
