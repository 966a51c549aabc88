"""The few variables of a wide table that its figures and typeset table show."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._core.devices import HostArray
from ..plot._correlations import pearson
from .cohort import Cohort
from .profiles import Profiles

WIDE = 50  # numeric variables; up to so many, a heat map has room to name them all
_FEATURED = 24  # a page of box plots


@dataclass(frozen=True, eq=False)
class Featured:
    names: list[str]
    of: int
    shares: pd.Series | None  # of every variable, falling; None without two clusters to compare

    @property
    def in_words(self) -> str:
        if self.shares is None:
            return f"the first {len(self.names)} of the {self.of:,} numeric variables"
        return (
            f"the {len(self.names)} of the {self.of:,} numeric variables with the largest share of "
            "their variance between clusters, selected after clustering"
        )

    @property
    def note(self) -> str:
        return f"Shown are {self.in_words}."


def find_featured(profiles: Profiles) -> Featured | None:
    """None if all variables can be shown."""
    if len(names := profiles.mean.index) <= WIDE:
        return None
    if len(profiles.clusters) < 2:
        return Featured(list(names[:_FEATURED]), len(names), None)
    shares = profiles.between.sort_values(ascending=False, kind="stable")
    return Featured(list(shares.index[:_FEATURED]), len(names), shares)


def correlations_on_disk(rows: Any, cohort: Cohort, featured: Featured | None) -> HostArray | None:
    """Among the variables shown, of all rows, if only a sample of those is in memory."""
    if not cohort.sampled:
        return None
    columns = None if featured is None else list(map(cohort.numeric.index, featured.names))
    return pearson(rows, columns)
