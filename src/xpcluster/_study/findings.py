"""Everything that a study did and found. All its sentences are written from this."""

from dataclasses import dataclass

import pandas as pd

from .._core.prose import in_prose
from .._distance.metrics import TITLES
from .._inputs.columns import counted
from .._prepare.statements import MOST_NAMED
from .clustering import Clustering
from .cohort import Cohort
from .model import Model
from .patterns import Patterns
from .plan import Plan
from .profiles import Profiles
from .sources import Source
from .tables import StudyTables


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    source: Source
    plan: Plan
    cohort: Cohort
    found: Clustering
    profiles: Profiles
    patterns: Patterns
    tables: StudyTables
    model: Model
    display: dict[str, str]  # names for columns

    @property
    def names(self) -> dict[int, str]:
        """The user's name for each cluster, or its number."""
        numbers = range(1, self.found.k + 1)
        given = self.plan.cluster_names(self.found.k) or map(str, numbers)
        return dict(zip(numbers, given, strict=True))

    @property
    def distances(self) -> str:
        metric = self.found.metric
        power = f" (power {self.plan.power or 2:g})" if metric == "minkowski" else ""
        return f"{TITLES.get(metric, metric.capitalize())} distances{power}"

    def named(self, columns: list[str], most: int = MOST_NAMED) -> str:
        return in_prose((self.display.get(name, name) for name in columns), most)


def clusters_in_prose(sizes: pd.Series) -> str:
    each = (f"{number} ({counted(size, 'row')})" for number, size in sizes.items())
    return f"cluster{'s' * (len(sizes) > 1)} {in_prose(each, 6)}"
