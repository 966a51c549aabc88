"""The search for medoids: BUILD, and swaps priced as in FasterPAM (Schubert and Rousseeuw 2021).

One pass over a candidate's distances prices its swap with every medoid. Distances are computed as
they are needed, which for most metrics is quicker than reading them from a matrix.
"""

import math
from collections import deque
from itertools import accumulate, pairwise

import numpy as np

from ..._core import memory
from ..._core.devices import Array, HostArray, to_host
from ..._core.lazy import cached_property
from ..._distance.space import Space
from ..._kernels.layout import LONGEST_RUN

# An eager search makes the best swap among so many candidates before it looks at more.
EAGER_CANDIDATES = 256
_RUN = 32
_SLICES_AHEAD = 1e-3


class Medoids:
    """A set of medoids, and each row's distance to the nearest."""

    def __init__(self, space: Space, rows: HostArray, distances: HostArray | None = None) -> None:
        self.space, self.rows = space, rows
        self._distances = _distances_from(space, rows) if distances is None else distances
        self.near = self._distances.min(axis=0)
        self.total = float(self.near.sum(dtype=np.float64))

    def swapped(self, slot: int, row: int) -> "Medoids":
        rows, distances = self.rows.copy(), self._distances.copy()
        rows[slot], distances[slot] = row, _distances_from(self.space, np.array([row]))[0]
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
        k, put = len(self.rows), self.space.device.asarray
        owner = np.zeros(self.space.n, np.min_scalar_type(k))
        least, second = self._distances[0], np.full_like(self.near, np.inf)
        for slot, distances in enumerate(self._distances[1:], 1):
            np.putmask(owner, distances < least, slot)
            second = np.minimum(second, np.maximum(least, distances))
            least = np.minimum(least, distances)
        order = np.argsort(owner, kind="stable")
        owner = owner[order]
        closes = np.r_[owner[1:] != owner[:-1], True]
        closes[LONGEST_RUN - 1 :: LONGEST_RUN] = True
        runs = put(np.flatnonzero(closes) + 1), put(owner[closes].astype(np.int32))
        return self.space.take(order), *runs, k, put(self.near[order]), put(second[order])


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
        near = np.minimum(near, _distances_from(space, np.array(rows[-1:]))[0])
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


def _distances_from(space: Space, rows: HostArray) -> HostArray:
    return to_host(space.kernels.distances(space.take(rows), space.rows, space.metric))
