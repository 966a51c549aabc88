"""From the rows that were read to those that were clustered, and how the others differ."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.options import spell
from .._inputs.columns import as_frame
from .._table1.excerpt import with_notes
from .._table1.groups import find_groups
from .._table1.result import Table1
from .._table1.tabulate import Tabulation
from .assignment import by_reason, fewer_reasons
from .cohort import Cohort
from .plan import Plan
from .sources import Source
from .tables import StudyTables, table_options
from .timing import Dates

_WORDS = {"unmet": "not meeting {}", "unknown": "lacking a value to test {}", "absent": "not in {}"}
_INCLUDED, _EXCLUDED = "Included", "Excluded"


class FlowStep(NamedTuple):
    step: str
    excluded: int
    remaining: int


def earlier_exclusions(source: Source, printed: Mapping[str, str] = {}) -> dict[str, int]:
    """Those that come before the preparation, by reason. Conditions are as typed, or `printed`."""
    earlier = source.selection.excluded if source.selection else {}
    return {_WORDS[kind].format(printed.get(of, of)): n for (kind, of), n in earlier.items() if n}


def flow_of(source: Source, cohort: Cohort, printed: Mapping[str, str] = {}) -> list[FlowStep]:
    """A row counts under its first reason."""
    reasons = earlier_exclusions(source, printed)
    missing = fewer_reasons(by_reason(cohort.record.excluded_rows), 6)
    steps = [FlowStep("in any of the files" if source.join else "in the table", 0, source.total)]
    for why, rows in [*reasons.items(), *((f"with {why}", n) for why, n in missing.items())]:
        steps.append(FlowStep(why, rows, steps[-1].remaining - rows))
    return steps


def compare_excluded(
    source: Source,
    labels: HostArray,
    tables: StudyTables,
    dates: Dates | None,
    display: dict[str, str],
    plan: Plan,
) -> Table1 | str | None:
    """The eligible rows that were clustered against those that were not; or why that is not done.

    `labels` are those of every row. With nothing to compare, the result is None.
    """
    covariates, least = tables.covariate_columns, plan.min_cell
    eligible, kept = source.eligible, labels != 0
    lost = source.ranks.add(int(np.count_nonzero(eligible & ~kept)))
    if not lost or not (covariates or dates) or source.grid is not None:
        return None
    if source.frame is None or source.in_blocks:
        return "the table was read in blocks"
    if lost < least:
        return f"under {least} rows were excluded"
    frame = as_frame(source.frame).reset_index(drop=True)
    # Less the clusters' own table, this one would give back whatever that leaves out.
    if tables.hides_rows:
        return "that could show the values of a few rows"

    options = table_options(covariates, source.columns, display, plan)
    kinds = tables.covariate_is_categorical
    options = replace(
        options,
        columns=covariates,
        categorical=[name for name in covariates if kinds[name]],
        continuous=[name for name in covariates if not kinds[name]],
        na=plan.preparing.get("na"),
        real=plan.preparing.get("real"),
        smd=True,
        caption="Included and excluded rows",
    )
    if dates is not None and "Season" not in frame:
        frame["Season"] = dates.calendar_terms()["Season"]
        options = replace(options, columns=[*covariates, "Season"])
    rows = as_frame(frame[eligible])
    sides = pd.Categorical.from_codes((~kept[eligible]).astype(int), [_INCLUDED, _EXCLUDED])
    groups = find_groups(rows, pd.Series(sides, rows.index), None)
    try:
        tabulation = Tabulation(rows, options, weighted=False)
    except ValueError:  # the excluded rows have met no check so far, and are not quoted here
        return (
            "a covariate of the excluded rows holds a value that may be a missing code, or has no "
            f"label. See {spell('na')} and {spell('value_labels')}"
        )
    tabulation.add(rows, groups)
    table = tabulation.table(rows, groups, None)
    notes = ["Unweighted."] * (tables.weight is not None)
    notes += ["Rows that a condition left out are in neither column."] * (not eligible.all())
    return with_notes(table, notes)
