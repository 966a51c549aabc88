"""The paper's tables by cluster."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.options import OptionError, literal
from .._inputs.columns import as_frame, match, per_column
from .._prepare.recipe import Prepared
from .._prepare.selection import require_effect
from .._table1.excerpt import with_notes
from .._table1.groups import Groups, find_groups
from .._table1.options import USUAL_STATISTICS, TableOptions
from .._table1.result import Table1
from .._table1.tabulate import Tabulation, require_detected_to_show
from .clustering import Clustering
from .cohort import Cohort, design_columns
from .large import clustered_blocks, errors_about_sample, replayed
from .plan import DESIGN, Plan
from .sources import Source
from .survey import complete_design, design_in
from .timing import Dates


@dataclass(frozen=True)
class StudyTables:
    exposures: Table1
    covariates: Table1 | None
    weight: str | None  # the column of weights
    design: dict[str, str]  # those of any strata and PSUs, by option
    weight_totals: dict[int, float]  # by label, if there are weights
    measured: pd.DataFrame  # how many values each cluster has in each numeric column
    covariate_is_categorical: dict[str, bool]
    hides_rows: bool  # whether the last table leaves out a few rows, or their values

    @property
    def covariate_columns(self) -> list[str]:
        return list(self.covariate_is_categorical)


def begin_tables(
    source: Source, cohort: Cohort, plan: Plan, display: dict[str, str]
) -> list[Tabulation]:
    """The table of exposures, then any of covariates, as yet without rows.

    This comes before the long work, so that a mistaken option or value is reported at once.
    """
    if plan.k is not None:
        plan.cluster_names(plan.k)
    with errors_about_sample(len(cohort.shown.data), cohort.n):
        begun = _tabulations(source.columns, cohort, plan, display)
    _groups(cohort.shown, cohort.raw, np.ones(len(cohort.shown.data), np.int8), plan)
    require_detected_to_show(plan.describing.get("stats", ()), begun)
    used = {*cohort.recipe.inputs, *(name for table in begun for name in table.records)}
    asked, columns = plan.describing, source.columns
    if not used & {*match(list(asked.get("names", ())), columns, "names")}:
        require_effect("names", asked.get("names"), columns, used, "the columns used")
    shown = [name for table in begun for name in table.records]
    for option in ("value_labels", "stats"):
        if isinstance(asked.get(option), Mapping):
            require_effect(option, list(asked[option]), columns, shown, "the tables' variables")
    if plan.has_design:
        complete_design(begun, source, cohort.kept, plan)
    return begun


def finish_tables(
    begun: list[Tabulation],
    source: Source,
    cohort: Cohort,
    found: Clustering,
    display: dict[str, str],
    plan: Plan,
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
    titles = _titles(begun[0], found, plan)
    exposures, *covariates = (
        with_notes(table.table(rows, groups, titles), _on_labelled_values(table, source, display))
        for table, rows in zip(begun, (cohort.shown, as_frame(cohort.raw)), strict=False)
    )
    design = design_columns(source.columns, plan)
    return StudyTables(
        exposures,
        covariates[0] if covariates else None,
        design.pop("weights", None),
        design,
        dict(enumerate(totals.tolist(), -1)),
        measured,
        {name: each.categorical for table in begun[1:] for name, each in table.records.items()},
        begun[-1].hides_rows,
    )


def _every_row(
    source: Source, cohort: Cohort, labels: HostArray, plan: Plan
) -> Iterator[tuple[HostArray, Prepared, pd.DataFrame]]:
    if not cohort.sampled:
        yield cohort.of_shown(labels), cohort.shown, cohort.raw
        return
    for part, raw in clustered_blocks("describing", source, cohort, plan):
        yield labels[part], replayed(cohort.recipe, raw), raw


def _tabulations(
    columns: list[str], cohort: Cohort, plan: Plan, display: dict[str, str]
) -> list[Tabulation]:
    kind: dict[str, Any] = {"weighted": "weights" in plan.describing, "design": plan.has_design}
    record, raw = cohort.record, as_frame(cohort.raw)
    options = table_options(record.columns, columns, display, plan)
    if amounts := [name for name in options.value_labels or () if name in cohort.numeric]:
        raise OptionError("value_labels", f": {amounts[0]!r} is clustered as a measurement.")
    options = replace(
        options,
        names={
            name: display[name] for name in (*record.columns, *record.divisors) if name in display
        },
        caption="Table 1. Exposures by cluster",
    )
    tables = [Tabulation(cohort.shown, options, **kind)]
    if plan.covariates is not None:
        covariates = match(plan.covariates, columns, "covariates")
        categorical, continuous = (
            [name for name in match(plan.preparing.get(key), columns, key) if name in covariates]
            for key in ("categorical", "continuous")
        )
        options = replace(
            table_options(covariates, columns, display, plan),
            columns=plan.covariates,
            categorical=categorical,
            continuous=continuous,
            tests=plan.describing.get("tests", False),
            clustered=cohort.shown,
            na=plan.preparing.get("na"),
            real=plan.preparing.get("real"),
            caption="Table 2. Covariates by cluster",
        )
        tables.append(Tabulation(raw, options, **kind))
    return tables


def table_options(
    variables: Collection[str], columns: list[str], display: dict[str, str], plan: Plan
) -> TableOptions:
    """What the plan says of these variables, among all the source's `columns`."""
    asked = plan.describing
    by_column = TableOptions(stats=asked.get("stats", USUAL_STATISTICS)).statistics(columns)
    labels = per_column(asked.get("value_labels"), columns, "value_labels")
    return TableOptions(
        names={name: display[name] for name in variables if name in display},
        value_labels={name: labels[name] for name in variables if name in labels},
        stats={name: by_column[name] for name in variables},
        min_cell=plan.min_cell,
        **{key: asked[key] for key in ("smd", "digits") if key in asked},
    )


def seasons_table(
    dates: Dates, source: Source, cohort: Cohort, found: Clustering, plan: Plan
) -> Table1:
    terms = dates.calendar_terms()[cohort.kept]
    weights = design_in(cohort.raw, source.columns, plan).get("weights")
    groups = find_groups(terms, found.labels, None if weights is None else weights.to_numpy())
    options = replace(
        table_options([], source.columns, {}, plan), caption="Season and weekday by cluster"
    )
    tabulation = Tabulation(terms, options, weighted=weights is not None)
    tabulation.add(terms, groups)
    return tabulation.table(terms, groups, _titles(tabulation, found, plan))


def _titles(table: Tabulation, found: Clustering, plan: Plan) -> dict[int, str]:
    """Weights of 0 may leave a cluster out of the tables."""
    names = dict(enumerate(plan.cluster_names(found.k) or (), 1))
    return {label: names[label] for label in table.labels if label in names}


def _groups(prepared: Prepared, raw: pd.DataFrame, labels: HostArray, plan: Plan) -> Groups:
    design = design_in(raw, list(raw.columns), plan) if "weights" in plan.describing else {}
    columns = (design[option].array if option in design else None for option in DESIGN)
    return find_groups(prepared.original, labels, *columns)


def _on_labelled_values(
    table: Tabulation, source: Source, display: dict[str, str]
) -> Iterator[str]:
    """Such as 80 for "80 or older", which the statistics take as it stands."""
    for each in dict.fromkeys(replace(v, cells=0) for v in source.read_record.labelled_values):
        if each.column in table.records:
            name = display.get(each.column, each.column)
            yield f'In {name}, the file labels {literal(each.value)} as "{each.label}".'
