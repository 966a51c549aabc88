"""From a source to the rows that are clustered, with a record of all that was done to them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.notes import Note
from .._core.options import spell
from .._core.prose import listed
from .._distance.metrics import ON_AMOUNTS
from .._inputs.columns import as_frame, as_list, match, matching, one_column, split
from .._inputs.kinds import CATEGORIES
from .._prepare.prepare import fit_recipe
from .._prepare.recipe import Prepared, Recipe
from .._prepare.record import ColumnRecord, LeftOut, Reason, Record
from .._prepare.selection import Steps
from .._read.codes import Codes
from .._read.record import MissingCode
from .plan import DESIGN, Plan
from .sources import Source


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort:
    recipe: Recipe
    record: Record
    kept: HostArray  # for each of this rank's input rows, whether it is clustered
    notes: tuple[Note, ...]
    covariate_codes: list[MissingCode]  # those that occur; the cells are not all counted
    # The rows in memory: all that are clustered, or a sample of a file on disk.
    shown: Prepared
    raw: pd.DataFrame  # the same rows as they were read, if covariates or weights need them
    sample_labels: HostArray | None = None  # theirs, if they were drawn from blocks

    @property
    def n(self) -> int:
        return self.record.kept

    @property
    def sampled(self) -> bool:
        return len(self.shown.data) < self.n

    @property
    def measurements(self) -> list[ColumnRecord]:
        return [column for column in self.record.columns.values() if not column.categorical]

    @property
    def numeric(self) -> list[str]:
        return [column.name for column in self.measurements]

    @property
    def parts(self) -> list[str]:
        """The columns of a composition."""
        return [column.name for column in self.measurements if column.part]

    @property
    def weights(self) -> HostArray | None:
        """Those of the rows, if they are clustered with them."""
        return None if self.shown.weights is None else self.shown.weights.to_numpy()

    def of_every_row(self, labels: HostArray) -> HostArray:
        """With 0 for the rows that are not clustered."""
        every = np.zeros(len(self.kept), np.int8)
        every[self.kept] = labels
        return every

    def of_shown(self, labels: HostArray) -> HostArray:
        return labels if self.sample_labels is None else self.sample_labels


def gather(source: Source, plan: Plan) -> tuple[Cohort, pd.DataFrame]:
    """Prepare a table that is in memory. The rows to cluster are numbered as its rows, from 1."""
    assert source.frame is not None
    frame = source.frame if source.frame.index.is_unique else source.frame.reset_index(drop=True)
    frame = frame if source.selection is None else frame[source.selected]
    prepared = fit_recipe(as_frame(frame), steps_of(plan, source, {}))
    require_comparable(prepared, plan)
    kept = source.selected.copy()
    kept[source.selected] = prepared.kept
    rows = prepared.data.set_axis(np.flatnonzero(kept) + 1)
    return replace(cohort_of(prepared, frame, source, plan), kept=kept), rows


def cohort_of(prepared: Prepared, frame: pd.DataFrame, source: Source, plan: Plan) -> Cohort:
    raw = frame[prepared.kept] if plan.reads_more else pd.DataFrame()
    names = list(frame.columns)
    covariates = match(plan.covariates, names, "covariates")
    return Cohort(
        recipe=Recipe(prepared.variables, prepared.missing, prepared.codes),
        record=replace(prepared._record, left_out=_with_unread(prepared._record, source, plan)),
        kept=prepared.kept,
        notes=prepared.notes,
        covariate_codes=declared_codes(names, plan).found_in(frame, covariates),
        shown=prepared,
        raw=raw,
    )


def _with_unread(record: Record, source: Source, plan: Plan) -> dict[str, LeftOut]:
    asked = matching(["*"] if plan.columns is None else plan.columns, source.unread)
    reasons = dict.fromkeys(source.unread, Reason.NOT_ASKED)
    reasons |= {name: source.unfit[name] for name in asked if name in source.unfit}
    reasons |= dict.fromkeys(
        matching(plan.preparing.get("exclude"), source.unread), Reason.EXCLUDED
    )
    return {**record.left_out, **{name: LeftOut(why) for name, why in reasons.items()}}


def steps_of(plan: Plan, source: Source, unfit: Mapping[str, Reason]) -> Steps:
    """The plan's preparation, for this source. `unfit` columns need naming exactly."""
    names, options = source.columns, dict(plan.preparing)
    columns = None if plan.columns is None else split(plan.columns, names)
    barred = {
        name: why
        for name, why in {**unfit, **source.unfit}.items()
        if name in names and name not in (columns or ())
    }
    barred |= dict.fromkeys(match(options.pop("exclude", None), names, "exclude"), Reason.EXCLUDED)
    barred |= dict.fromkeys(match(plan.covariates, names, "covariates"), Reason.COVARIATE)
    for option, name in (design := design_columns(names, plan)).items():
        barred.setdefault(name, Reason.WEIGHT if option == "weights" else Reason.DESIGN)
    if plan.weighted_clustering:
        options["weights"] = design["weights"]
    if isinstance(plan.date, str):
        barred.setdefault(one_column(plan.date, names, "date"), Reason.DATE)
    barred |= {id: Reason.ID for id in source.id_columns if plan.id or id not in (columns or ())}
    if both := [name for name in split(plan.covariates, names) if name in (columns or ())]:
        raise ValueError(
            f"Both {spell('columns')} and {spell('covariates')} name {listed(both)}. A variable "
            "is either clustered or a covariate, so leave it out of one."
        )

    asked = [n for n in match(columns or ["*"], names, "columns") if n not in barred]

    def declared(*kinds: str) -> list[str]:
        return [name for name, kind in zip(asked, plan.kinds(asked), strict=True) if kind in kinds]

    categorical = as_list(options.get("categorical")) + declared(*CATEGORIES)
    continuous = as_list(options.get("continuous")) + declared("continuous", "count")
    options |= {
        "categorical": categorical,
        "continuous": continuous + ["*"] * (plan.metric in ON_AMOUNTS),
        "missing": plan.missing,
    }
    return Steps(
        **options,
        columns=columns,
        log=plan.log,
        scale=plan.scale,
        barred=barred,
        counts=declared("count"),
        mixed=plan.mixed,
    )


def require_comparable(recipe: Recipe, plan: Plan) -> None:
    for variable in recipe.variables:
        if variable.categorical and not plan.mixed:
            raise ValueError(
                f"Column {variable.name!r} holds categories, which {plan.metric} distances cannot "
                f"compare. Name it in {spell('covariates')}, or use {spell('metric', 'gower')} "
                "with a method such as ward."
            )


def declared_codes(names: list[str], plan: Plan) -> Codes:
    return Codes().extended(names, plan.preparing.get("na"), plan.preparing.get("real"))


def design_columns(names: list[str], plan: Plan) -> dict[str, str]:
    """Those of the weights, strata and PSUs, by option."""
    asked = plan.describing
    return {
        option: one_column(asked[option], names, option) for option in DESIGN if option in asked
    }
