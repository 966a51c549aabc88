"""Successive halving (Jamieson and Talwalkar 2016): drop the poorer starts before they cost much.

On a small table every start is kept. On a large one all run on a small weighted sample, and the
better half goes on to each larger sample and then to all the rows. At most three are kept.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._core.devices import HOST
from ..._kernels.metric import SQEUCLIDEAN
from ..weighted_data import WeightedData, distinct_rows
from . import sample
from .recombination import MOST_ROWS, Recombination
from .starts import Start, converge, measured, ranked

THOROUGH_ROWS = 5_000
# Samples have these sizes. The first that a k uses has so many rows for each cluster, and more
# above 16 columns, since a noisier one would send on the wrong starts.
SAMPLE_SIZES = (12_500, 50_000, 200_000, 800_000, 3_200_000)
ROWS_PER_CLUSTER = 1_250
# Fewer centres than this, over all starts, converge in less time than drawing samples takes.
_FEWEST_CENTERS = 6
_SHARE_THAT_GOES_ON = 0.55
_SURVIVORS = 3
# A round ends when the centres' squared shifts add up to this share of a column's variance.
_FIRST_SHIFT, _LATER_SHIFT, _ONLY_SHIFT = 1e-3, 1e-4, 1e-5
# Starts have merged when their centres lie within this share of the mean square within clusters.
_MERGED = 1e-3


class Schedule(NamedTuple):
    sizes: tuple[int, ...]  # of the samples
    clusters: int  # for so many of which they are drawn


def schedules(weighted: WeightedData, ks: Sequence[int], nstart: int) -> dict[Schedule, list[int]]:
    """The values of k that share their samples. A schedule does not depend on the other values."""
    n, sharing = weighted.data.total, defaultdict(list)
    for k in ks:
        least = ROWS_PER_CLUSTER * k * max(1, weighted.data.p / 16)
        worthwhile = k * nstart >= _FEWEST_CENTERS
        sizes = [size for size in SAMPLE_SIZES if least <= size <= n / 2 and worthwhile]
        sizes[1:] = [size for size in sizes[1:] if size <= n / (4 if size < 500_000 else 16)]
        clusters = 10 << ((k - 1) // 10).bit_length() if sizes else 0
        sharing[Schedule(tuple(sizes), clusters)].append(k)
    return sharing


class SuccessiveHalving:
    def __init__(
        self, weighted: WeightedData, ks: list[int], schedule: Schedule, random: np.random.Generator
    ) -> None:
        self._weighted, self._ks, self._sizes = weighted, ks, schedule.sizes
        self.first_sample = weighted  # in which to seed
        self.dropped: list[Start] = []
        if self._sizes:
            samples = sample.draw(weighted, self._sizes[-1], schedule.clusters, random)
            first = samples.of_size(self._sizes[0])
            if distinct_rows(first.data, max(ks)) < max(ks):
                self._sizes = ()
            else:
                self._samples, self.first_sample = samples, first

    def run(
        self,
        starts: list[Start],
        advance: Callable[[int], object],
        recombination: Recombination | None,
    ) -> list[Start]:
        """The starts to take to the end. The others are left in `dropped`."""
        weighted, room, max_iter = self._weighted, len(starts) / len(self._ks), starts[0].steps_left
        if not self._sizes and (weighted.data.total <= THOROUGH_ROWS or room <= _SURVIVORS):
            return starts
        overall = weighted.overall
        variance = overall.squares / overall.weight / weighted.data.p
        for at, size in enumerate(self._sizes):
            rows = self._samples.of_size(size) if at else self.first_sample
            shift = _LATER_SHIFT if at else _FIRST_SHIFT
            starts = converge(rows, starts, advance, tolerance=shift * variance)
            if recombination and not at:
                starts = recombination.improve(rows, starts, shift * variance)
            room *= _SHARE_THAT_GOES_ON
            starts = [replace(start, steps_left=max_iter) for start in starts]
            starts = self._best(starts, room, overall.weight / rows.unit)
        if self._sizes:  # those that were dropped get a last chance, judged on all the rows
            everyone, self.dropped = starts + self.dropped, []
            starts = self._best(measured(weighted, everyone), room, overall.weight)
        shift = _LATER_SHIFT if self._sizes else _ONLY_SHIFT
        starts = converge(weighted, starts, advance, tolerance=shift * variance)
        if recombination and not self._sizes and weighted.data.total > MOST_ROWS:
            starts = recombination.improve(weighted, starts, shift * variance)
        return self._best(starts, 0, overall.weight)

    def _best(self, starts: list[Start], room: float, weight: float) -> list[Start]:
        """For each k, the best few that have not merged with a better one."""
        chosen = []
        for k in self._ks:
            kept: list[Start] = []
            for start in ranked(starts, k):
                fits = len(kept) < max(_SURVIVORS, round(room))
                fits = fits and not (kept and _apart(start, kept) <= _MERGED * start.wss / weight)
                (kept if fits else self.dropped).append(start)
            chosen += kept
        return chosen


def _apart(start: Start, others: list[Start]) -> float:
    """The squared Hausdorff distance from its centres to those of the nearest of the `others`."""
    centers = np.concatenate([other.centers for other in others])
    squared = _kernels.at(HOST).distances(centers, start.centers, SQEUCLIDEAN)
    squared = squared.reshape(len(others), start.k, start.k)
    return float(np.maximum(squared.min(axis=1), squared.min(axis=2)).max(axis=1).min())
