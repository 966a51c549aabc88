"""What k-means reports of its best solution."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from ..._core.types import Mirrored
from ..center_rule import CenterRule
from ..common import Tally
from ..numbering import rising_order
from ..result import Fit
from ..weighted_data import WeightedData
from .starts import SAME_WSS, Start, ranked

_log = logging.getLogger("xpcluster")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KMeansResult(Fit):
    """The best solution of `kmeans`. Clusters are numbered from 0, by rising mean of the centre.

    Attributes
    ----------
    labels, centers, sizes, withinss
        Each row's cluster; each cluster's mean, number of rows and sum of squares.
    tot_withinss, betweenss, totss
        Sums of squares, as in R; weighted if the rows are.
    n_iter, converged
        Its passes over all the rows, and whether it ended before `max_iter`.
    start_withinss, n_best, n_finished
        What each start reached, how many are known to have reached the best value, and how many
        were taken to the end. Above 5,000 rows that is three at most: the others stop once they
        are behind or beside a better one. A gain from recombination counts for the best start.
    n_offspring, n_recurred
        How many further starts recombination bred, and how many of them came back to within 0.001%
        of the best value after it was found. They have good parents, so are not independent.
    settled
        Whether the starts agreed, or ten offspring came back (fewer, of a brief search). Another
        seed then seldom does better, though that is no proof. None if the starts were not
        recombined on all the rows.
    device, notes
        Where the work ran, and what a reader must be told, as in every fit.
    """

    centers: Mirrored
    withinss: Mirrored
    tot_withinss: float
    betweenss: float
    totss: float
    n_iter: int
    start_withinss: Mirrored
    n_best: int
    n_finished: int
    n_offspring: int = 0
    n_recurred: int = 0
    settled: bool | None = None

    def _facts(self) -> list[str]:
        starts = self.start_withinss.shape[0]
        bound = "at least " * (max(self.n_best, self.n_finished) < starts)
        reached = f"reached by {bound}{self.n_best} of {starts} starts"
        if self.n_offspring:
            reached = f"best of {starts} starts and {self.n_offspring} offspring"
            reached += f", {self.n_recurred} of which came back to it" * bool(self.n_recurred)
        doubt = ["not settled"] * (self.settled is False)
        return [f"tot_withinss={self.tot_withinss:.7g}", reached, *doubt]


class Searched(NamedTuple):
    finished: list[Start]
    dropped: list[Start]  # by successive halving
    tallies: Mapping[int, Tally]  # by k, if the starts were recombined


def summarize(weighted: WeightedData, searched: Searched, k: int, max_iter: int) -> KMeansResult:
    finished, dropped = ranked(searched.finished, k), ranked(searched.dropped, k)
    data, output, unit, best = weighted.data, weighted.data.output, weighted.unit, finished[0]
    starts = sorted([*finished, *dropped], key=lambda start: start.number)
    start_wss = np.array([start.wss for start in starts])
    # A start that stopped short may have been bound for another optimum, however near it was.
    n_best = int(np.count_nonzero(start_wss <= best.wss * (1 + SAME_WSS)))
    _log.debug(
        "k = %d: start %d won; %d of %d did as well", best.k, best.number, n_best, len(starts)
    )

    order, clusters, totss = rising_order(best.centers), range(best.k), weighted.overall.squares
    numbers, counts = np.argsort(order), np.zeros(best.k, np.int64)
    labels = CenterRule(best.assigned_to, numbers=numbers).labels(data, counts)
    return KMeansResult(
        labels=labels,
        centers=output.table(best.centers[order], clusters, output.columns, "cluster"),
        sizes=output.vector(data.span(counts)[1][order], "size", clusters, "cluster"),
        withinss=output.vector(best.withinss[order] * unit, "withinss", clusters, "cluster"),
        tot_withinss=best.wss * unit,
        betweenss=max(0.0, totss - best.wss) * unit,
        totss=totss * unit,
        n_iter=min(max_iter, max_iter - best.steps_left + 1),
        converged=best.steps_left > 0,
        start_withinss=output.array(start_wss * unit),
        n_best=n_best,
        n_finished=len(finished),
        **asdict(searched.tallies[k]) if k in searched.tallies else {},
        device=data.device.name,
        _rule=CenterRule(best.centers.copy(), output.columns, numbers),
    )
