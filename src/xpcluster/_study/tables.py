"""The paper's two tables, and every table's files."""

import importlib.util
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._tables.columns import per_column
from .._tables.describe import table1
from .._tables.spreadsheet import write_csv
from .._tables.table import Table1
from .clustering import Clustering
from .cohort import Cohort
from .plan import Plan
from .sources import one_column, split

_FORMS = (".csv", ".html", ".md", ".tex", ".docx", "-unrounded.csv")
TABLE_FILES = (
    *(f"{name}{form}" for name in ("exposures", "covariates") for form in _FORMS),
    *("choice-of-k.csv", "stability.csv"),
)


def cluster_names(k: int, plan: Plan) -> dict[int, str]:
    """The user's names from low to high, or the numbers."""
    given = plan.describing.get("cluster_names")
    names = [str(number) for number in range(1, k + 1)] if given is None else split(given, [])
    if not len(names) == len(set(names)) == k:
        raise ValueError(
            f"cluster_names: there are {k} clusters, so give {k} different names, from low to high."
        )
    return dict(enumerate(names, 1))


def display_names(columns: list[str], plan: Plan) -> dict[str, str]:
    return {
        k: str(v) for k, v in per_column(plan.describing.get("names"), columns, "names").items()
    }


def rehearse(cohort: Cohort, plan: Plan) -> None:
    """Make a table of one column, so that a mistaken option is reported before the long work."""
    if plan.k is not None:
        cluster_names(plan.k, plan)
    if shared := _shared(cohort, plan):
        ones = pd.DataFrame({"exposure": np.ones(len(cohort.shown.data))})
        table1(ones, np.zeros(len(ones), int), continuous="exposure", **shared)


def _shared(cohort: Cohort, plan: Plan) -> dict[str, Any]:
    """The options of both tables."""
    asked = plan.describing
    shared: dict[str, Any] = {key: asked[key] for key in ("stats", "smd", "digits") if key in asked}
    if "weights" in asked:
        name = one_column(asked["weights"], list(cohort.covariates.columns), "weights")
        shared["weights"] = cohort.covariates[name].to_numpy()
    return shared


def describe(
    cohort: Cohort, found: Clustering, plan: Plan, display: dict[str, str]
) -> tuple[Table1, Table1 | None]:
    """The exposures by cluster in their original units, and the covariates if there are any."""
    labels, asked, others = cohort.of_shown(found.labels), plan.describing, cohort.covariates
    names, shared = cluster_names(found.k, plan), _shared(cohort, plan)
    # A sample, or weights of 0, may leave a cluster out of the tables.
    present = np.unique(labels[(labels > 0) & (pd.to_numeric(shared.get("weights", 1)) > 0)])
    shared["cluster_names"] = {number: names[number] for number in present.tolist()}

    def of(columns: Any) -> dict[str, str]:
        return {name: display[name] for name in columns if name in display}

    exposures = table1(
        cohort.shown,
        labels,
        names=of(cohort.recipe.columns),
        caption="Table 1. Exposures by cluster",
        **shared,
    )
    if plan.covariates is None:
        return _with_sample_note(exposures, cohort), None
    available = list(others.columns)
    covariates = table1(
        others,
        labels,
        columns=split(plan.covariates, available),
        categorical=split(plan.preparing.get("categorical"), available),
        continuous=split(asked.get("continuous"), available),
        names=of(available),
        tests=found.k > 1 and asked.get("tests", False),
        clustered=cohort.shown,
        na=plan.preparing.get("na"),
        real=plan.preparing.get("real"),
        caption="Table 2. Covariates by cluster",
        **shared,
    )
    return _with_sample_note(exposures, cohort), _with_sample_note(covariates, cohort)


def _with_sample_note(table: Table1, cohort: Cohort) -> Table1:
    if len(cohort.shown.data) == cohort.n:
        return table
    note = f"From a random sample of {len(cohort.shown.data):,} of the {cohort.n:,} rows clustered."
    return replace(table, grid=replace(table.grid, notes=(note, *table.notes)))


def write_tables(folder: Path, tables: dict[str, Table1 | None], found: Clustering) -> None:
    folder.mkdir()
    for name, table in tables.items():
        if table is None:
            continue
        table.to_csv(folder / f"{name}.csv")
        table.to_html(folder / f"{name}.html")
        table.to_markdown(folder / f"{name}.md")
        table.to_latex(folder / f"{name}.tex")
        write_csv(table.numbers, folder / f"{name}-unrounded.csv")
        if importlib.util.find_spec("docx"):
            table.to_docx(folder / f"{name}.docx")
    for name, result in (("choice-of-k", found.sweep), ("stability", found.stability)):
        if result is not None:
            write_csv(pd.DataFrame(result.table).reset_index(), folder / f"{name}.csv")
