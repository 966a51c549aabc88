"""Improve on the best start by a genetic search, after HG-means (Gribel and Vidal 2019).

The best solutions breed, a generation converges in one batch, and the best distinct ones breed
again. Each k has its own population and random stream, so a sweep finds what a single fit would.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..._core.rows import Rows
from ..common import Tally, have_agreed
from ..weighted_data import WeightedData
from .offspring import RECIPES, bred, perturbed
from .seeding import far_rows
from .starts import SAME_WSS, Start, by_optimum, converge, ranked

# Offspring are taken to the end on up to so many rows. Beyond, they run on the first sample alone.
MOST_ROWS = 250_000
# The search ends when offspring have clustered so many rows, of up to 32 columns, with no gain.
_ROWS = 1_500_000
# Or sooner, after so many offspring for each cluster, up to ten, and for each start.
_OFFSPRING_PER_CLUSTER, _OFFSPRING_PER_START = 48, 24
# Those come in about so many generations, and the whole search in at most so many times that.
_GENERATIONS, _MOST_PATIENCES = 6, 4
# Breeding compares every two centres.
_MOST_CLUSTERS = 1_000
# A large table has countless optima that differ in a few rows, and one is as good as another.
_LARGE_ROWS, _NEAR_WSS, _SAME_ROUGH_WSS = 25_000, 1e-5, 1e-4
# Fewer starts may well agree by chance.
_FEWEST_TO_AGREE = 10


def gains_by_extrapolation(weighted: WeightedData) -> bool:
    """Smaller tables rest within a few steps, and larger ones are searched on samples."""
    return _LARGE_ROWS <= weighted.data.total <= MOST_ROWS


class Effort(NamedTuple):
    """How long to search. A small table can afford many offspring, and many clusters need them."""

    bred: int  # offspring in each generation
    perturbed: int  # and copies of the best besides, which converge quickly
    patience: int  # the search ends after so many generations with no gain
    same: float  # a smaller share of the WSS is no gain

    @classmethod
    def of(cls, data: Rows, k: int, tolerance: float, nstart: int) -> "Effort":
        n, size = data.total, len(RECIPES) + 1
        affordable = 2 * size if tolerance else _ROWS * 32 // (n * max(data.p, 32))
        wanted = min(_OFFSPRING_PER_CLUSTER * min(k, 10), _OFFSPRING_PER_START * nstart)
        offspring = min(wanted, max(k, affordable))
        sets = max(1, round(offspring / _GENERATIONS / size))
        bred, patience = sets * len(RECIPES), max(1, round(offspring / (sets * size)))
        if tolerance or n >= _LARGE_ROWS:
            return cls(bred, sets, patience, _SAME_ROUGH_WSS if tolerance else _NEAR_WSS)
        # The more rows, the more optima there are that differ in a few of them.
        return cls(bred, min(max(sets, n // 300), 5 * sets), patience, SAME_WSS)

    @property
    def recurrences(self) -> int:
        """The search also ends once the best has recurred so often."""
        return max(12, self.bred)

    @property
    def settling(self) -> int:
        """A best value that has recurred less often is in doubt."""
        return min(10, max(2, self.bred * self.patience // 5))


class Recombination:
    def __init__(
        self, entropy: int, nstart: int, max_iter: int, advance: Callable[[int], object]
    ) -> None:
        self._entropy, self._nstart, self._max_iter = entropy, nstart, max_iter
        self._advance = advance
        self.tallies: defaultdict[int, Tally] = defaultdict(Tally)

    def improve(
        self,
        weighted: WeightedData,
        starts: Sequence[Start],
        tolerance: float = 0.0,
        others: Sequence[Start] = (),
    ) -> list[Start]:
        """The `starts`, of which the best for each k has moved to the best solution found.

        `tolerance` is as in `converge`. The `others` serve only as parents.
        """
        populations = []
        for k in sorted({start.k for start in starts}):
            own = ranked(starts, k)
            if k <= _MOST_CLUSTERS and own[0].steps_left:
                random = np.random.default_rng([self._entropy, k, self.tallies[k].n_offspring])
                effort = Effort.of(weighted.data, k, tolerance, self._nstart)
                populations.append(_Population([*own, *ranked(others, k)], effort, random))
        if searching := [each for each in populations if not each.done]:
            self._evolve(weighted, searching, tolerance)

        for each in populations:
            tally = self.tallies[each.k]
            tally.n_offspring += each.offspring
            if not tolerance:
                tally.n_recurred, tally.settled = each.recurred, each.settled
        improved = {each.founder: each.parents[0] for each in populations}
        return [replace(improved.get(start, start), number=start.number) for start in starts]

    def keep_falling(self, weighted: WeightedData, starts: Sequence[Start]) -> list[Start]:
        """The `starts`, with no k left worse than a smaller one. That is rare, and more centres
        for the smaller one's solution mend it."""
        starts, ks = list(starts), sorted({start.k for start in starts})
        for fewer, more in pairwise(ks):
            before, best = (ranked(starts, k)[0] for k in (fewer, more))
            if best.wss > before.wss and best.steps_left:
                uniforms = np.random.default_rng([self._entropy, more]).random(more - fewer)
                (rows,) = far_rows(weighted, [before.centers], [uniforms])
                grown = Start.at(best.number, np.vstack([before.centers, rows]), self._max_iter)
                starts.remove(best)
                starts += converge(weighted, [grown], self._advance, hartigan=True)
                self.tallies[more] = Tally(self.tallies[more].n_offspring + 1, 0, False)
        return starts

    def _evolve(
        self, weighted: WeightedData, populations: list["_Population"], tolerance: float
    ) -> None:
        data = weighted.data
        uniforms = [each.random.random(5 * each.effort.bred) for each in populations]
        centers = [each.parents[0].centers for each in populations]
        rows = dict(zip(populations, far_rows(weighted, centers, uniforms), strict=True))
        extrapolate = gains_by_extrapolation(weighted)
        while populations:
            # Ranks on other processors might round otherwise.
            new = data.from_first_rank([each.breed(rows[each], data.total) for each in populations])
            starts = [Start.at(i, c, self._max_iter) for own in new for i, c in enumerate(own)]
            ended = converge(
                weighted,
                starts,
                self._advance,
                tolerance=tolerance,
                hartigan=True,
                extrapolate=extrapolate,
            )
            for each in populations:
                each.admit([start for start in ended if start.k == each.k])
            populations = [each for each in populations if not each.done]


class _Population:
    """The best distinct solutions for one k, as `parents`, best first."""

    def __init__(self, founders: list[Start], effort: Effort, random: np.random.Generator) -> None:
        self.founder, self.k = founders[0], founders[0].k
        self.effort, self.random = effort, random
        self.offspring = self._generations = self._since_gain = 0
        self._returns: list[float] = []  # the WSS of those that were bred since the last gain
        # The others may have stopped short, so none of them can be the best.
        self.parents = [self.founder]
        self._select([each for each in founders if each.wss >= self.founder.wss])
        reached = sum(map(self._is_best, founders))
        enough = reached >= _FEWEST_TO_AGREE and have_agreed(reached, len(founders))
        # A single founder is what is left of starts that merged on their way.
        self._agreed = enough or len(founders) == 1 or self.k == 1 or not self.founder.wss

    @property
    def recurred(self) -> int:
        return self._recurred(_NEAR_WSS)

    @property
    def settled(self) -> bool:
        return self._agreed or self.recurred >= self.effort.settling

    @property
    def done(self) -> bool:
        effort, most = self.effort, _MOST_PATIENCES * self.effort.patience
        spent = self._since_gain >= effort.patience or self._generations >= most
        return self._agreed or spent or self._recurred(effort.same) >= effort.recurrences

    def breed(self, rows: HostArray, n: int) -> HostArray:
        offspring = bred(self.parents, rows, self.effort.bred, self.random)
        copies = perturbed(self.parents[0], rows, n, self.effort.perturbed, self.random)
        return np.concatenate([offspring, copies])

    def admit(self, offspring: list[Start]) -> None:
        before, self.offspring = self.parents[0], self.offspring + len(offspring)
        self._generations += 1
        converged = sorted((each for each in offspring if each.steps_left), key=lambda s: s.number)
        self._select(converged)
        if self._is_best(before):
            self._since_gain += 1
            self._returns += [each.wss for each in converged if each.number < self.effort.bred]
        else:
            self._since_gain, self._returns = 0, []

    def _recurred(self, within: float) -> int:
        return sum(wss <= self.parents[0].wss * (1 + within) for wss in self._returns)

    def _is_best(self, start: Start) -> bool:
        return start.wss <= self.parents[0].wss * (1 + self.effort.same)

    def _select(self, newcomers: list[Start]) -> None:
        optima = by_optimum([*self.parents, *newcomers])
        self.parents = [first for first, *_ in optima[: self.effort.bred * 3 // 5]]
