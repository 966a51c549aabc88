"""Everything that a study did and found. All its sentences are written from this."""

from dataclasses import dataclass

import pandas as pd

from .._core.devices import HostArray
from .._core.lazy import cached_property
from .._core.prose import counted, in_prose
from .._distance.metrics import TITLES
from .._prepare.statements import MOST_NAMED
from .._table1.excerpt import excerpt, with_notes
from .._table1.result import Table1
from .._validation.choose_k import ChooseKResult
from .clustering import Clustering, sweep_beside
from .cohort import Cohort
from .featured import Featured
from .flow import FlowStep, flow_of
from .maps import ClusterMap
from .model import Model
from .patterns import Patterns
from .plan import Plan
from .profiles import Profiles
from .sensitivity import Sensitivity
from .sources import Source
from .tables import StudyTables
from .timing import Dates, LostPeriod, lost_periods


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
    families: dict[str, str]  # of the columns clustered, in the order to show
    dates: Dates | None
    date_cautions: list[str]
    seasons: Table1 | None
    excluded: Table1 | str | None  # against the included, or why they were not compared
    sensitivity: Sensitivity | None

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
        if self.featured is None and not self.families:
            return table
        if self.featured is None:
            return excerpt(table, list(self.families), self.families)
        categories = table.comparisons.index.difference(self.cohort.numeric, sort=False)
        also = " So are all categorical variables." * bool(len(categories))
        note = f"{self.featured.note}{also} exposures.csv has every variable."
        names = self.by_family([*self.featured.names, *categories])
        return with_notes(excerpt(table, names, self.families), [note])

    @property
    def every_label(self) -> HostArray:
        return self.cohort.of_every_row(self.found.labels)

    @property
    def flow(self) -> list[FlowStep]:
        return flow_of(self.source, self.cohort)

    @cached_property
    def beside(self) -> tuple[ChooseKResult, int] | None:
        """Only the folder shows it, so only a study that is saved pays for it."""
        return sweep_beside(self.cohort, self.found, self.plan)

    @property
    def shown_sweep(self) -> ChooseKResult | None:
        return self.found.sweep if self.beside is None else self.beside[0]

    @property
    def observed(self) -> HostArray:
        """The eligible rows, but for those that only a file of covariates has, such as weather."""
        eligible, join = self.source.eligible, self.source.join
        return eligible if join is None else eligible & join.has_any(self.cohort.recipe.columns)

    @property
    def lost_periods(self) -> list[LostPeriod]:
        dates = self.dates
        return [] if dates is None else lost_periods(dates, self.observed, self.cohort.kept)

    @property
    def printed_conditions(self) -> dict[str, str]:
        return {each.text: f'"{each.in_print(self.display)}"' for each in self.plan.where}

    def by_family(self, names: list[str]) -> list[str]:
        return [name for name in self.families if name in names] if self.families else names

    def named(self, columns: list[str], most: int = MOST_NAMED) -> str:
        return in_prose((self.display.get(name, name) for name in columns), most)


def clusters_in_prose(sizes: pd.Series) -> str:
    each = (f"{number} ({counted(size, 'row')})" for number, size in sizes.items())
    return f"cluster{'s' * (len(sizes) > 1)} {in_prose(each, 6)}"
