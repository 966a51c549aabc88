"""The assignment step of Lloyd's iteration: every row to its nearest centre, in one pass."""

from ..._core.devices import Array
from ..._core.rows import Part
from ..._kernels import CenterAssignment, LloydState
from .memory_plan import MemoryPlan


class Assignments:
    """Rows whose labels are remembered give the change in their totals. The others give it all."""

    def __init__(self, plan: MemoryPlan, state: LloydState) -> None:
        self._plan, self._weighted, self._state = plan, plan.weighted, state
        self._xp, (starts, k, p) = plan.weighted.data.device.xp, state.centers.shape
        self._remembered: dict[int, CenterAssignment] = {}
        self._running = plan.weighted.data.zeros(starts, k, p + 2)
        self._passing: Array = 0.0

    @property
    def costly(self) -> bool:
        """Whether a pass costs far more than a look at the state."""
        data = self._weighted.data
        return self._plan.remembered < data.n == data.total

    def labels(self, part: Part, ks: Array) -> Array:
        if part.first in self._remembered:
            return self._remembered[part.first].labels
        fresh, unused = self._of(part), self._xp.zeros_like(self._running)
        fresh.step(part.rows, part.weights, self._state.assigned_to, ks, unused)
        return fresh.labels

    def totals(self, centers: Array, ks: Array) -> Array:
        xp, passing = self._xp, None
        for part in self._weighted.parts():
            running = self._running
            if part.last > self._plan.remembered:
                running = passing = xp.zeros_like(running) if passing is None else passing
            self._of(part).step(part.rows, part.weights, centers, ks, running)
        if passing is not None:
            self._passing = xp.where(ks[:, None, None] > 0, passing, self._passing)
        own = [self._running] if passing is None else [self._running, self._passing]
        return self._weighted.data.sum(own, self._running.shape)

    def iterate(self, earlier: Array | None, tolerance: float) -> Array:
        """Assign, and move the centres to the means. Returns the totals."""
        weighted, state = self._weighted, self._state
        if (part := weighted.only_part) and part.last <= self._plan.remembered:
            totals = self._running
            self._of(part).iterate(part.rows, part.weights, state, totals, earlier, tolerance)
        else:
            totals = self.totals(state.centers, state.active)
            weighted.kernels.recenter(state, totals, weighted.anchor, earlier, tolerance)
        return totals

    def clear(self, empty: Array) -> None:
        """Drop what rounding has left in the totals of empty clusters."""
        self._running = self._xp.where(empty[..., None], 0.0, self._running)

    def _of(self, part: Part) -> CenterAssignment:
        weighted, starts = self._weighted, self._running.shape[0]
        found = self._remembered.get(part.first)
        found = found or weighted.kernels.assignment(part.rows, weighted.anchor, starts)
        if part.last <= self._plan.remembered:
            self._remembered[part.first] = found
        return found
