"""The paper's two tables, and every table's files."""

import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._inputs.columns import as_frame, match, per_column
from .._prepare.recipe import Prepared
from .._prepare.selection import require_effect
from .._read.cells import blank_codes
from .._table1.groups import Groups, find_groups
from .._table1.options import TableOptions
from .._table1.result import Table1
from .._table1.spreadsheet import write_csv
from .._table1.tabulate import Tabulation, require_detected_to_show
from .clustering import Clustering
from .cohort import Cohort, declared_codes
from .featured import Featured
from .large import clustered_blocks, errors_about_sample, replayed
from .plan import Plan
from .sources import Source, one_column

_FORMS = (".csv", ".html", ".md", ".tex", ".docx", "-unrounded.csv")
TABLE_FILES = (
    *(f"{name}{form}" for name in ("exposures", "covariates") for form in _FORMS),
    *("choice-of-k.csv", "stability.csv", "ranking.csv", "shares-over-time.csv"),
)


@dataclass(frozen=True)
class StudyTables:
    exposures: Table1
    covariates: Table1 | None
    weight: str | None  # the column of weights
    weight_totals: dict[int, float]  # by label, if there are weights
    measured: pd.DataFrame  # how many values each cluster has in each numeric column

    @property
    def covariate_columns(self) -> list[str]:
        return [] if self.covariates is None else list(self.covariates.comparisons.index)


def display_names(columns: list[str], plan: Plan) -> dict[str, str]:
    given = per_column(plan.describing.get("names"), columns, "names")
    return {name: str(text) for name, text in given.items()}


def begin_tables(cohort: Cohort, plan: Plan, display: dict[str, str]) -> list[Tabulation]:
    """The table of exposures, then any of covariates, as yet without rows.

    This comes before the long work, so that a mistaken option or value is reported at once.
    """
    if plan.k is not None:
        plan.cluster_names(plan.k)
    with errors_about_sample(len(cohort.shown.data), cohort.n):
        begun = _tabulations(cohort, plan, display)
    _groups(cohort.shown, cohort.raw, np.ones(len(cohort.shown.data), np.int8), plan)
    require_detected_to_show(plan.describing.get("stats", ()), begun)
    used = {*cohort.recipe.inputs, *(name for table in begun for name in table.records)}
    if display and not used & display.keys():
        names = [*cohort.record.columns, *cohort.record.left_out]
        require_effect("names", plan.describing["names"], names, used, "the columns used")
    return begun


def finish_tables(
    begun: list[Tabulation], source: Source, cohort: Cohort, found: Clustering, plan: Plan
) -> StudyTables:
    totals, measured = np.zeros(found.k + 2), pd.DataFrame(0, found.sizes.index, cohort.numeric)
    for labels, prepared, raw in _every_row(source, cohort, found.labels, plan):
        groups = _groups(prepared, raw, labels, plan)
        for table, rows in zip(begun, (prepared, as_frame(raw)), strict=False):
            table.add(rows, groups)
        counts = prepared.original[cohort.numeric].groupby(labels).count()
        measured += counts.reindex(measured.index, fill_value=0)
        if groups.weights is not None:
            weights = np.nan_to_num(groups.weights)
            totals += np.bincount(labels + 1, weights, len(totals))

    if cohort.sampled:
        totals, measured = source.ranks.add(totals), source.ranks.add(measured)
        for table in begun:
            table.join(source.ranks)
        groups = _groups(cohort.shown, cohort.raw, cohort.of_shown(found.labels), plan)
    # Weights of 0 may leave a cluster out of the tables.
    names = dict(enumerate(plan.cluster_names(found.k) or (), 1))
    titles = {label: names[label] for label in begun[0].labels if label in names}
    exposures, *covariates = (
        table.table(rows, groups, titles)
        for table, rows in zip(begun, (cohort.shown, as_frame(cohort.raw)), strict=False)
    )
    return StudyTables(
        exposures,
        covariates[0] if covariates else None,
        weight_column(source.columns, plan),
        dict(enumerate(totals.tolist(), -1)),
        measured,
    )


def _every_row(
    source: Source, cohort: Cohort, labels: HostArray, plan: Plan
) -> Iterator[tuple[HostArray, Prepared, pd.DataFrame]]:
    if not cohort.sampled:
        yield cohort.of_shown(labels), cohort.shown, cohort.raw
        return
    for part, raw in clustered_blocks("describing", source, cohort, plan):
        yield labels[part], replayed(cohort.recipe, raw), raw


def _tabulations(cohort: Cohort, plan: Plan, display: dict[str, str]) -> list[Tabulation]:
    asked, raw, weighted = plan.describing, as_frame(cohort.raw), "weights" in plan.describing
    shared: dict[str, Any] = {key: asked[key] for key in ("stats", "smd", "digits") if key in asked}
    shared["min_cell"] = plan.min_cell

    def names_of(columns: Any) -> dict[str, str]:
        return {name: display[name] for name in columns if name in display}

    options = TableOptions(
        names=names_of([*cohort.record.columns, *cohort.record.divisors]),
        caption="Table 1. Exposures by cluster",
        **shared,
    )
    tables = [Tabulation(cohort.shown, options, weighted=weighted)]
    if plan.covariates is not None:
        available = list(raw.columns)
        covariates = match(plan.covariates, available, "covariates")
        kinds = {
            key: [n for n in match(plan.preparing.get(key), available, key) if n in covariates]
            for key in ("categorical", "continuous")
        }
        options = TableOptions(
            columns=plan.covariates,
            categorical=kinds["categorical"],
            continuous=kinds["continuous"],
            names=names_of(available),
            tests=asked.get("tests", False),
            clustered=cohort.shown,
            na=plan.preparing.get("na"),
            real=plan.preparing.get("real"),
            caption="Table 2. Covariates by cluster",
            **shared,
        )
        tables.append(Tabulation(raw, options, weighted=weighted))
    return tables


def weight_column(columns: list[str], plan: Plan) -> str | None:
    pattern = plan.describing.get("weights")
    return None if pattern is None else one_column(pattern, columns, "weights")


def weights_in(raw: pd.DataFrame, columns: list[str], plan: Plan) -> HostArray:
    """`columns` are all that the source has."""
    name = one_column(plan.describing["weights"], columns, "weights")
    codes = declared_codes(columns, plan).na.get(name, ())
    # A weight of 0 means something of its own, whatever 0 means in other columns.
    return blank_codes(raw[name], [code for code in codes if code != 0]).to_numpy()


def _groups(prepared: Prepared, raw: pd.DataFrame, labels: HostArray, plan: Plan) -> Groups:
    weights = weights_in(raw, list(raw.columns), plan) if "weights" in plan.describing else None
    return find_groups(prepared.original, labels, weights)


def write_tables(
    folder: Path, tables: StudyTables, typeset: Table1, featured: Featured | None, found: Clustering
) -> None:
    """`typeset` is what a reader gets of the exposures. The CSV files are always complete."""
    folder.mkdir()
    both = {"exposures": (tables.exposures, typeset), "covariates": (tables.covariates,) * 2}
    for name, (whole, table) in both.items():
        if whole is None or table is None:
            continue
        whole.to_csv(folder / f"{name}.csv")
        write_csv(whole.numbers, folder / f"{name}-unrounded.csv")
        table.to_html(folder / f"{name}.html")
        table.to_markdown(folder / f"{name}.md")
        table.to_latex(folder / f"{name}.tex")
        if importlib.util.find_spec("docx"):
            table.to_docx(folder / f"{name}.docx")
    if featured is not None and featured.shares is not None:
        ranking = featured.shares.rename_axis("variable").reset_index(name="share_between_clusters")
        write_csv(ranking, folder / "ranking.csv")
    for name, result in (("choice-of-k", found.sweep), ("stability", found.stability)):
        if result is not None:
            write_csv(pd.DataFrame(result.table).reset_index(), folder / f"{name}.csv")
