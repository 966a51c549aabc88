"""From a source to the rows that are clustered, with a record of all that was left out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._backend import memory
from .._backend.places import HostArray
from .._tables.characteristics import MOST_LEVELS, choose_variables
from .._tables.checks import Codes
from .._tables.columns import as_frame, bookkeeping, is_number, listed
from .._tables.preparation import prepare
from .._tables.recipe import Note, Prepared, Recipe
from .plan import Plan
from .sources import Source, block_rows, expand, one_column, split


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort:
    recipe: Recipe
    kept: HostArray  # for each input row, whether it is clustered
    excluded_rows: pd.Series  # how many, by reason
    excluded_columns: pd.Series  # the reason, by name
    notes: tuple[Note, ...]
    # Tables and figures show these rows: all that are clustered, or a sample of a file on disk.
    shown: Prepared
    covariates: pd.DataFrame  # of the rows shown, with the weights if there are any
    positions: HostArray | None = None  # of a sample, among the rows clustered

    @property
    def n(self) -> int:
        return len(self.kept) - int(self.excluded_rows.sum())

    @property
    def numeric(self) -> list[str]:
        return [variable.name for variable in self.recipe.variables if not variable.categorical]

    def of_shown(self, labels: HostArray) -> HostArray:
        return labels if self.positions is None else labels[self.positions]


def in_blocks(rows: Any, columns: list[str]) -> Iterator[tuple[slice, pd.DataFrame]]:
    """Clustered rows, from a frame or an array on disk, as frames of bounded size."""
    for span in memory.spans(len(rows), block_rows(len(columns))):
        part = slice(*span)
        yield (
            part,
            rows.iloc[part]
            if isinstance(rows, pd.DataFrame)
            else pd.DataFrame(rows[part], columns=columns),
        )


def gather(source: Source, plan: Plan) -> tuple[Cohort, pd.DataFrame]:
    """Prepare a table that is in memory. The rows to cluster are numbered as its rows, from 1."""
    assert source.frame is not None
    frame = source.frame if source.index.is_unique else source.frame.reset_index(drop=True)
    prepared, reasons = fit_recipe(frame, source.id, plan, {})
    cohort = Cohort(
        recipe=Recipe(prepared.variables, prepared.missing, prepared.codes),
        kept=prepared.kept,
        excluded_rows=prepared.excluded.rows.value_counts(),
        excluded_columns=reasons,
        notes=prepared.notes,
        shown=prepared,
        covariates=covariates_of(frame, prepared.kept, plan),
    )
    return cohort, prepared.data.set_axis(np.flatnonzero(prepared.kept) + 1)


def fit_recipe(
    frame: pd.DataFrame, id: str | None, plan: Plan, barred: Mapping[str, str]
) -> tuple[Prepared, pd.Series]:
    """The prepared frame, and why each other column is out. `barred` ones need naming exactly."""
    names, options = list(frame.columns), dict(plan.preparing)
    columns = None if plan.columns is None else split(plan.columns, names)
    roles = {name: why for name, why in barred.items() if name not in (columns or ())}
    roles |= dict.fromkeys(expand(options.get("exclude"), names, "exclude"), "left out on request")
    roles |= dict.fromkeys(expand(plan.covariates, names, "covariates"), "named as a covariate")
    if "weights" in plan.describing:
        roles[one_column(plan.describing["weights"], names, "weights")] = "the weight"
    roles |= {id: "the id"} if id is not None and (plan.id or id not in (columns or ())) else {}
    if both := [name for name in split(plan.covariates, names) if name in (columns or ())]:
        raise ValueError(
            f"Both `columns` and `covariates` name {listed(both)}. A variable is either clustered "
            "or a covariate, so leave it out of one."
        )

    categories = expand(options.get("categorical"), names, "categorical")
    if plan.mixed:
        categories += [name for name in names if _holds_categories(name, frame[name])]
        categories += [name for name in plan.declared("binary", "categorical") if name in names]
    options |= {"exclude": list(roles), "categorical": categories, "missing": plan.missing}
    log = plan.log if isinstance(plan.log, bool) else split(plan.log, names)
    scale: bool | list[str] = plan.scale
    if counts := plan.declared("count"):  # which must stay whole numbers
        others = [name for name in names if name not in counts]
        log, scale = (others if step is True else step for step in (log, scale))
    prepared = prepare(frame, columns=columns, log=log, scale=scale, **options)

    for variable in prepared.variables:
        if variable.categorical and not plan.mixed:
            raise ValueError(
                f"Column {variable.name!r} holds categories, which {plan.metric} distances cannot "
                "compare. Name it in covariates=, or use metric='gower' with a method such as ward."
            )
    reasons = prepared.excluded.columns
    return prepared, pd.Series({n: roles.get(n, why) for n, why in reasons.items()}, dtype=object)


def _holds_categories(name: str, column: pd.Series) -> bool:
    """Text whose values repeat. Names and free text would put people's words in the model."""
    if is_number(column) or bookkeeping(name, column):
        return False
    return bool(column.nunique() <= min(MOST_LEVELS, column.count() / 2))


def covariates_of(frame: pd.DataFrame, kept: HostArray, plan: Plan) -> pd.DataFrame:
    """The rows kept, with all that a table of covariates may read; checked before the long work."""
    if plan.covariates is None and "weights" not in plan.describing:
        return pd.DataFrame()
    rows, names = frame[kept], list(frame.columns)
    if plan.covariates is not None:
        choose_variables(
            as_frame(rows),
            None,
            columns=split(plan.covariates, names),
            categorical=split(plan.preparing.get("categorical"), names),
            continuous=split(plan.describing.get("continuous"), names),
            reserved=[],
            codes=Codes().extended(names, plan.preparing.get("na"), plan.preparing.get("real")),
        )
    return rows
