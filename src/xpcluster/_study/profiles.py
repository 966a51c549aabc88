"""The clusters that are large enough to describe, and how each differs from them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._distance.moments import Moments
from .clustering import Clustering
from .cohort import Cohort
from .sources import Source


@dataclass(frozen=True, eq=False)
class Profiles:
    """Of all rows of the clusters described, in the numeric columns as they were clustered.

    They are weighted if the clustering was.
    """

    means: pd.DataFrame  # a row for each such cluster
    mean: pd.Series
    sd: pd.Series
    withheld: pd.Series  # the sizes of the other clusters
    sparse: pd.DataFrame  # like `means`: whether there are too few measured values to describe
    hides_rows: bool  # whether the mean of all rows, less these means, would show a few rows
    counts: pd.DataFrame  # like `means`: the values in each, or their weight
    unweighted: pd.DataFrame  # the mean, and one SD above it, to which a new cohort is compared

    @property
    def clusters(self) -> list[int]:
        return self.means.index.tolist()

    @property
    def shifts(self) -> pd.DataFrame:
        """Each cluster's mean, in standard deviations from the overall mean."""
        return (self.means - self.mean) / self.sd.where(self.sd > 0, np.inf)

    @property
    def between(self) -> pd.Series:
        """The share of each variable's sum of squares that lies between the clusters."""
        counts = self.counts.where(self.means.notna(), 0)
        return (counts * self.shifts**2).sum() / (counts.sum() - 1).clip(lower=1)

    def without_sparse(self, rows: pd.DataFrame, labels: HostArray) -> pd.DataFrame:
        masked = {
            name: rows[name].mask(np.isin(labels, self.sparse.index[self.sparse[name]]))
            for name in self.sparse.columns[self.sparse.any()]
            if name in rows
        }
        return rows.assign(**masked) if masked else rows


def find_profiles(
    rows: Any, cohort: Cohort, found: Clustering, measured: pd.DataFrame, min_cell: int
) -> Profiles:
    weights = cohort.weights
    small = found.sizes < min_cell
    sparse = ((measured > 0) & (measured < min_cell))[~small]
    overall, clusters = dict.fromkeys(cohort.numeric, Moments()), sparse.index.to_numpy()
    weighted = dict(overall)
    for part, block in (source := Source.of(rows, cohort.recipe.columns)).tracked("profiles"):
        labels = found.labels[part]
        for name, hidden in zip(overall, sparse.to_numpy(bool).T, strict=True):
            described = np.isin(np.arange(found.k + 2), clusters[~hidden])[labels]  # -1 is last
            overall[name] += Moments.of(block[name].to_numpy()[described])
            if weights is not None:
                counted = described & (weights[part] > 0)
                weighted[name] += Moments.of(
                    block[name].to_numpy()[counted], weights[part][counted]
                )
    everyones = source.ranks.gather(overall)
    overall = {name: sum((own[name] for own in everyones), Moments()) for name in overall}
    counts = measured[~small]
    if cohort.record.missing != "keep":  # imputed values were clustered too
        counts = (0 * counts).add(found.sizes[~small], axis=0)
    if weights is not None:
        totals = pd.Series(weights / weights.mean()).groupby(found.labels).sum()
        counts = (0 * counts).add(totals[~small], axis=0)
    own = overall if weights is None else weighted
    return Profiles(
        found.means[~small].mask(sparse),
        pd.Series({name: each.mean for name, each in own.items()}, dtype=float),
        pd.Series({name: each.sd for name, each in own.items()}, dtype=float),
        found.sizes[small],
        sparse,
        bool(small.any() or sparse.any(axis=None) or 0 < found.noise < min_cell),
        counts,
        mean_and_above(overall),
    )


def mean_and_above(moments: dict[str, Moments]) -> pd.DataFrame:
    ends = {name: (each.mean, each.mean + each.sd) for name, each in moments.items()}
    return pd.DataFrame(ends, [0, 1])
