"""The search for medoids: BUILD, and swaps priced as in FasterPAM (Schubert and Rousseeuw 2021).

One pass over a candidate's distances prices its swap with every medoid. Distances are computed as
they are needed, which for most metrics is quicker than reading them from a matrix.
"""

import math
from collections import deque
from itertools import accumulate, pairwise

import numpy as np

from ..._core import memory
from ..._core.devices import Array, HostArray, short_integer, to_host
from ..._core.lazy import cached_property
from ..._distance.space import Space
from ..._kernels.layout import run_lasts

# An eager search makes the best swap among so many candidates before it looks at more.
EAGER_CANDIDATES = 256
_RUN = 32
_SLICES_AHEAD = 1e-3


class Medoids:
    """A set of medoids, and on the device each row's distance to each."""

    def __init__(self, space: Space, rows: HostArray, distances: Array | None = None) -> None:
        self.space, self.rows, xp = space, rows, space.device.xp
        self._distances = _distances_from(space, rows) if distances is None else distances
        self._near = xp.min(self._distances, axis=0)
        self.total = float(xp.sum(self._near, dtype=xp.float64))

    def swapped(self, slot: int, row: int) -> "Medoids":
        rows, distances = self.rows.copy(), self.space.device.xp.asarray(self._distances, copy=True)
        rows[slot] = row
        distances[slot : slot + 1, :] = _distances_from(self.space, np.array([row]))
        return Medoids(self.space, rows, distances)

    def costs(self, candidates: HostArray) -> HostArray:
        """`Kernels.swap_costs` for these rows."""
        space, parts = self.space, []
        points, *about = self._by_cluster
        for first, last in space.slices(len(candidates), space.n, 16 * len(self.rows)):
            queries = space.take(candidates[first:last])
            parts.append(to_host(space.kernels.swap_costs(queries, points, space.metric, *about)))
        return np.concatenate(parts, axis=1)

    @cached_property
    def _by_cluster(self) -> tuple[Array, ...]:
        device, k = self.space.device, len(self.rows)
        xp, short = device.xp, short_integer(device.xp, k)
        slots = xp.astype(device.arange(k), short)[:, None]
        # NumPy's argmin down the columns takes several times as long as this.
        owner = k - xp.max(xp.astype(self._distances == self._near, short) * (k - slots), axis=0)
        second = xp.min(xp.where(slots == owner, xp.inf, self._distances), axis=0)
        order = xp.argsort(owner, stable=True)
        owner, near, second = (xp.take(each, order) for each in (owner, self._near, second))
        lasts = run_lasts([owner])
        runs = lasts + 1, xp.astype(xp.take(owner, lasts), xp.int32)
        return xp.take(self.space.rows, order, axis=0), *runs, k, near, second


def build(space: Space, k: int) -> HostArray:
    """Add the row that lowers the total most, k times. As in R, ties go to the last."""
    everyone = np.arange(space.n)
    # The first is the best replacement for any single medoid.
    change, rows = Medoids(space, everyone[:1]).costs(everyone).sum(axis=0), everyone[:0]
    while True:
        change[rows] = np.inf
        rows = np.append(rows, np.flatnonzero(_equal_to_least(change))[-1])
        if len(rows) == k:
            return rows
        change = Medoids(space, rows).costs(everyone)[-1]


def plus_plus(space: Space, k: int, random: np.random.Generator) -> HostArray:
    """k-medoids++: random rows, each drawn in proportion to its distance from those before it."""
    rows, near = [int(random.integers(space.n))], np.full(space.n, np.inf)
    while len(rows) < k:
        near = np.minimum(near, to_host(_distances_from(space, np.array(rows[-1:])))[0])
        chance = near.copy() if near.any() else np.ones(space.n)
        chance[rows] = 0
        rows.append(int(random.choice(space.n, p=chance / chance.sum())))
    return np.array(rows)


def shuffled(n: int, random: np.random.Generator) -> HostArray:
    """All rows in random order, but in runs, whose stored distances lie side by side."""
    return np.argsort(random.permutation(n)[np.arange(n) // min(_RUN, 1 + n // 100)], kind="stable")


def improve(space: Space, rows: HostArray, candidates: HostArray, step: int) -> Medoids:
    """Go round the candidates, making the best swap among each `step`, until none helps.

    With all of them in one step, this is the classic SWAP.
    """
    medoids = Medoids(space, rows)
    groups = [candidates[first:last] for first, last in memory.spans(len(candidates), step)]
    # A GPU prices many groups in the time of one, though a swap makes the later prices stale.
    pairs = space.kernels.slice_operations() * _SLICES_AHEAD / space.pair_operations
    ahead, priced = max(1, int(pairs / (step * space.n))), deque[HostArray]()
    turn = idle = 0
    while idle < len(groups) and medoids.total > 0:
        if not priced:
            coming = [
                groups[(turn + i) % len(groups)]
                for i in range(min(ahead, 4 + 2 * idle, len(groups) - idle))
            ]
            prices = medoids.costs(np.concatenate(coming))
            edges = accumulate(map(len, coming), initial=0)
            priced.extend(prices[:, first:last] for first, last in pairwise(edges))
        group, turn, idle = groups[turn % len(groups)], turn + 1, idle + 1
        costs, slots = priced.popleft(), np.argsort(medoids.rows)
        change = (costs[slots] + costs[-1]).T
        change[(group[:, None] == medoids.rows).any(axis=1)] = np.inf
        if change.min() < 0:
            candidate, slot = np.argwhere(_equal_to_least(change))[0]
            swapped = medoids.swapped(slots[slot], group[candidate])
            if is_lower(swapped.total, medoids.total):  # or else the gain was rounding
                medoids, idle = swapped, 0
                priced.clear()
    return medoids


def is_lower(total: float, other: float) -> bool:
    return total < other and not math.isclose(total, other, rel_tol=1e-13)


def _equal_to_least(values: HostArray) -> HostArray:
    """Rounding, which differs between devices, must not choose among equals."""
    return values <= values.min() + 1e-12 * abs(values.min())


def _distances_from(space: Space, rows: HostArray) -> Array:
    return space.kernels.distances(space.take(rows), space.rows, space.metric)
