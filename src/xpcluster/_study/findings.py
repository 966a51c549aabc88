"""Everything that a study did and found. All its sentences are written from this."""

from dataclasses import dataclass

import pandas as pd

from .._core.devices import HostArray
from .._core.prose import counted, in_prose
from .._distance.metrics import TITLES
from .._prepare.statements import MOST_NAMED
from .._table1.excerpt import excerpt
from .._table1.result import Table1
from .clustering import Clustering
from .cohort import Cohort
from .featured import Featured
from .maps import ClusterMap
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
    featured: Featured | None
    correlations: HostArray | None  # of all rows, if only a sample of them is in memory
    patterns: Patterns
    map: ClusterMap | None  # of a grid
    shares: pd.DataFrame | None  # over a grid's time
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

    @property
    def typeset_exposures(self) -> Table1:
        """The table of exposures for a reader: of a wide one, the featured and any categories."""
        table = self.tables.exposures
        if self.featured is None:
            return table
        categories = table.comparisons.index.difference(self.cohort.numeric, sort=False)
        also = " So are all categorical variables." * bool(len(categories))
        note = f"{self.featured.note}{also} exposures.csv has every variable."
        return excerpt(table, [*self.featured.names, *categories], note)

    def named(self, columns: list[str], most: int = MOST_NAMED) -> str:
        return in_prose((self.display.get(name, name) for name in columns), most)


def clusters_in_prose(sizes: pd.Series) -> str:
    each = (f"{number} ({counted(size, 'row')})" for number, size in sizes.items())
    return f"cluster{'s' * (len(sizes) > 1)} {in_prose(each, 6)}"
