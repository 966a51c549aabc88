"""The result of a study."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from .._cluster.result import Fit
from .._core.notebook import as_html
from .._core.ranks import joined
from .._core.types import Mirrored
from .._prepare.recipe import Prepared
from .._table1.result import Table1
from .._validation.choose_k import ChooseKResult
from .._validation.silhouette import SilhouetteResult
from .._validation.stability import StabilityResult
from .assignment import by_reason
from .findings import Findings
from .flow import earlier_exclusions
from .folder import FILES, write_each_label, write_folder
from .labels import NOISE, as_categories, named, numbered
from .model import Model
from .output import File, staged_folder
from .overview import profile_in_words, summary_lines
from .rows import analysed_rows
from .verdict import verdict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """What `analyze` found. Clusters are numbered from 1, low to high, as in its files.

    A composition has no low and high, so its clusters are numbered by falling size.

    Attributes
    ----------
    labels, named_labels
        For each input row, under its index: the cluster's number or its name, which are NaN if the
        row was excluded. The names are categories from low to high. So are DBSCAN's numbers, with
        -1 for noise last, so that a regression always takes the lowest cluster as its reference.
        A grid's are DataArrays on that grid. With `comm` they are of this rank's rows.
    k, sizes, wss
        The number of clusters, the rows in each, and the within-cluster sum of squares.
    columns, excluded_columns, excluded_rows
        What was clustered; why each other column was not; and how many rows were not, by reason.
    sweep, silhouette, stability
        The results of `choose_k`, `silhouette` and `stability`, or None where they did not run.
        The sweep's own labels are the method's, from 0, and of a random million rows at most.
    flow, sensitivity
        The frames in tables/flow.csv and tables/sensitivity.csv. The second is None unasked.
    rows
        The rows that were clustered: the id, `cluster`, `cluster_name`, the exposures after any
        substitution and division, the covariates, and any design and date.
    prepared, fit
        What `prepare` and the method gave, to draw figures from. The fit's own labels count from 0
        and may be in another order, so use `labels`. A table that was read in blocks has no
        `prepared` and no `rows`.
    exposures, covariates, seasons
        The tables, as `table1` gives them. The last two are None without covariates or dates.
    cautions, methods, references
        What to look at before trusting the clusters, the methods paragraph, and what that cites.
    model
        What places a new cohort in these clusters.
    """

    exposures: Table1
    covariates: Table1 | None
    cautions: tuple[str, ...]
    methods: str
    references: tuple[str, ...]
    model: Model
    command: str
    _findings: Findings

    @property
    def labels(self) -> Mirrored:
        every, source = self._findings.every_label, self._findings.source
        if self._findings.plan.method.takes_k or source.grid is not None:
            return numbered(every, source)
        return source.per_row(as_categories(every, range(1, self.k + 1), NOISE), "cluster")

    @property
    def named_labels(self) -> Mirrored:
        findings = self._findings
        return named(self._findings.every_label, findings.source, list(findings.names.values()))

    @property
    def k(self) -> int:
        return self._findings.found.k

    @property
    def sizes(self) -> pd.Series:
        return self._findings.found.sizes.copy()

    @property
    def wss(self) -> float:
        return self._findings.found.wss

    @property
    def columns(self) -> list[str]:
        return self._findings.cohort.recipe.columns

    @property
    def excluded_columns(self) -> pd.Series:
        left_out = self._findings.cohort.record.left_out
        return pd.Series({name: str(why) for name, why in left_out.items()}, dtype=object)

    @property
    def excluded_rows(self) -> pd.Series:
        missing = self._findings.cohort.record.excluded_rows
        earlier = pd.Series(earlier_exclusions(self._findings.source), dtype=np.int64)
        return pd.concat([earlier, by_reason(missing)]) if len(earlier) else by_reason(missing)

    @property
    def sweep(self) -> ChooseKResult | None:
        return self._findings.found.sweep

    @property
    def silhouette(self) -> SilhouetteResult | None:
        return self._findings.found.silhouette

    @property
    def stability(self) -> StabilityResult | None:
        return self._findings.found.stability

    @property
    def sensitivity(self) -> pd.DataFrame | None:
        found = self._findings.sensitivity
        return None if found is None else found.table.copy()

    @property
    def flow(self) -> pd.DataFrame:
        return pd.DataFrame(self._findings.flow)

    @property
    def seasons(self) -> Table1 | None:
        return self._findings.seasons

    @property
    def rows(self) -> pd.DataFrame:
        return analysed_rows(self._findings)

    @property
    def prepared(self) -> Prepared:
        cohort = self._findings.cohort
        self._findings.source.whole_frame()
        return replace(cohort.shown, kept=cohort.kept.copy())

    @property
    def fit(self) -> Fit:
        return self._findings.found.fit

    def save(self, out: File, *, overwrite: bool = False) -> None:
        """Write the labels, report, model, settings, tables and figures in the folder `out`.

        An earlier result there is an error, unless `overwrite`. Other files, and those edited
        since, are never replaced: one that is in the way is an error. A grid's labels are in
        labels.nc. A study that had `comm` is saved by all its ranks together.
        """
        source = self._findings.source
        with joined(source.ranks):
            if source.ranks.rank:
                write_each_label(Path(out), self._findings)
                return
            with staged_folder(out, FILES, overwrite=overwrite, keep=source.files) as folder:
                self._write(folder)

    def _write(self, folder: Path) -> None:
        write_folder(folder, self._findings, cautions=self.cautions, command=self.command)

    def __repr__(self) -> str:
        advice = (f"Caution     {each}" for each in self.cautions)
        return "\n".join([*summary_lines(self._findings), *advice])

    def _repr_html_(self) -> str:
        findings = self._findings
        rows = {
            name: (self.sizes[n], profile_in_words(findings, n))
            for n, name in findings.names.items()
        }
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="cluster"), ["size", "profile"])
        facts = (
            findings.plan.method.title,
            f"{findings.cohort.n:,} of {findings.source.total:,} rows",
        )
        return as_html("Study", facts, table, [verdict(findings), *self.cautions])
