"""Lloyd's iteration for a stack of starts that share each pass over the data."""

from collections.abc import Callable

import numpy as np

from .._backend.places import Array, HostArray, to_host
from .._kernels.metric import SQEUCLIDEAN
from .problem import Problem

# Reading the state makes the host wait for a GPU, so it is not done at every step.
_STEPS_PER_CHECK = 4


class Descent:
    """Start ``s`` has ``ks[s]`` clusters, and is unaffected by the others in the stack."""

    def __init__(
        self,
        problem: Problem,
        centers: Array,
        ks: HostArray,
        steps_allowed: HostArray,
        advance: Callable[[int], object],
    ) -> None:
        data, place = problem.data, problem.data.place
        starts, k, p = centers.shape
        self.problem, self.centers = problem, centers
        self.ks = place.put(ks, place.xp.int32)
        self.steps_left = place.put(steps_allowed, place.xp.int64)  # steps that move a centre
        self.totals = place.full((starts, k, p + 2), 0.0, place.xp.float64)
        self._xp, self._advance = place.xp, advance
        self._assignment = problem.kernels.assignment(
            data.values, problem.weights, problem.anchor, starts
        )
        self._in_use = place.arange(k) < self.ks[:, None]
        self._moving = self.steps_left > 0

    @property
    def labels(self) -> Array:
        return self._assignment.labels

    def converge(self, tolerance: float = 0.0) -> None:
        """Iterate until no start's centres move, or their squared shifts add up to `tolerance`."""
        xp = self._xp
        while True:
            earlier = self.centers
            for step in range(1, _STEPS_PER_CHECK + 1):
                self._step(tolerance, earlier if step == _STEPS_PER_CHECK else None)
            needy = xp.any(self._empty(), axis=1) & (self.steps_left > 0)
            moving, has_empty = to_host(xp.stack([self._moving, needy]))
            self._advance(_STEPS_PER_CHECK)
            if has_empty.any():
                self._refill(has_empty)
            elif not moving.any():
                return

    def move(self, centers: Array, starts: Array) -> None:
        """Give the marked starts new centres, from which they resume."""
        starts = starts & (self.steps_left > 0)
        self.centers = self._xp.where(starts[:, None, None], centers, self.centers)
        self._moving = self._moving | starts

    def recount(self) -> None:
        """Replace the running totals, in which rounding builds up, by fresh ones."""
        self.totals = self.problem.totals(self.labels, self.centers.shape[1])
        means = self._means()
        self.move(means, self._xp.any(means != self.centers, axis=(1, 2)))

    def _step(self, tolerance: float, earlier: Array | None) -> None:
        xp = self._xp
        self.totals += self._assignment.step(self.centers, xp.where(self._moving, self.ks, 0))
        means = self._means()
        moved = self._moving & xp.any(means != self.centers, axis=(1, 2))
        if earlier is not None:  # rounding can pass a row to and fro for ever
            moved &= xp.any(means != earlier, axis=(1, 2))
        self.steps_left = self.steps_left - xp.astype(moved, xp.int64)
        self._moving = moved & (self.steps_left > 0)
        if tolerance:
            shifts = xp.astype(means - self.centers, xp.float64)
            self._moving &= xp.sum(shifts * shifts, axis=(1, 2)) > tolerance
        self.centers = xp.where(moved[:, None, None], means, self.centers)

    def _means(self) -> Array:
        means = self._xp.astype(self.problem.means(self.totals), self.centers.dtype, copy=False)
        return self._xp.where(self.totals[..., -1:] > 0, means, self.centers)

    def _empty(self) -> Array:
        return self._in_use & (self.totals[..., -1] == 0)

    def _refill(self, starts: HostArray) -> None:
        """Put the centres of empty clusters on the rows that lie farthest from any centre."""
        problem, xp = self.problem, self._xp
        rows, place = problem.data.values, problem.data.place
        empty, ks = self._empty(), to_host(self.ks).tolist()
        turn = xp.maximum(xp.cumulative_sum(xp.astype(empty, xp.int64), axis=1) - 1, 0)
        refilled = xp.asarray(self.centers, copy=True)
        for s in np.flatnonzero(starts).tolist():
            _, far = problem.kernels.nearest(rows, self.centers[s, : ks[s], :], SQEUCLIDEAN)
            if problem.weights is not None:
                far = xp.where(problem.weights > 0, far, 0.0)
            farthest = xp.take(rows, xp.take(xp.argsort(-far, stable=True), turn[s, :]), axis=0)
            refilled[s, ...] = xp.where(empty[s, :][:, None], farthest, refilled[s, ...])
        self.totals = xp.where(empty[..., None], 0.0, self.totals)
        self.move(refilled, place.put(starts))
        # This counts as a step, or rows too close to tell apart would be tried for ever.
        self.steps_left = self.steps_left - place.put(starts.astype(np.int64))
