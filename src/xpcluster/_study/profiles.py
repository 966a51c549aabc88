"""The clusters that are large enough to describe, and how each differs from them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._distance.moments import Moments
from ..plot._correlations import MOST_CORRELATED, pearson
from .clustering import Clustering
from .cohort import Cohort
from .sources import Source, block_rows


@dataclass(frozen=True, eq=False)
class Profiles:
    """Of all rows of the clusters described, in the numeric columns as they were clustered."""

    means: pd.DataFrame  # a row for each such cluster
    mean: pd.Series
    sd: pd.Series
    withheld: pd.Series  # the sizes of the other clusters
    sparse: pd.DataFrame  # like `means`: whether there are too few measured values to describe
    hides_rows: bool  # whether the mean of all rows, less these means, would show a few rows
    correlations: HostArray | None  # of all rows, if only a sample of them is in memory

    @property
    def clusters(self) -> list[int]:
        return self.means.index.tolist()

    @property
    def shifts(self) -> pd.DataFrame:
        """Each cluster's mean, in standard deviations from the overall mean."""
        return (self.means - self.mean) / self.sd.where(self.sd > 0, np.inf)

    def without_sparse(self, rows: pd.DataFrame, labels: HostArray) -> pd.DataFrame:
        masked = {
            name: rows[name].mask(np.isin(labels, clusters.index[clusters]))
            for name, clusters in self.sparse.items()
            if clusters.any()
        }
        return rows.assign(**masked) if masked else rows


def find_profiles(
    rows: Any, cohort: Cohort, found: Clustering, measured: pd.DataFrame, min_cell: int
) -> Profiles:
    small = found.sizes < min_cell
    sparse = ((measured > 0) & (measured < min_cell))[~small]
    overall = dict.fromkeys(cohort.numeric, Moments())
    for part, block in Source.of(rows, cohort.recipe.columns).blocks():
        described = np.isin(found.labels[part], found.sizes.index[~small])
        for name in overall:
            values = block[name].to_numpy()
            hidden = np.isin(found.labels[part], sparse.index[sparse[name]])
            overall[name] += Moments.of(values[described & ~hidden])
    correlated = cohort.sampled and len(overall) <= MOST_CORRELATED
    return Profiles(
        found.means[~small].mask(sparse),
        pd.Series({name: each.mean for name, each in overall.items()}, dtype=float),
        pd.Series({name: each.sd for name, each in overall.items()}, dtype=float),
        found.sizes[small],
        sparse,
        bool(small.any() or sparse.any(axis=None) or 0 < found.noise < min_cell),
        pearson(rows, block_rows(len(overall))) if correlated else None,
    )
