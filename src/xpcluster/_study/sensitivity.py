"""The study again under other choices, one at a time, and who then changes cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from .._cluster.methods import METHODS
from .._core.devices import HostArray
from .._core.progress import track
from .._prepare.statements import SUBSTITUTE_WORDS
from .._prepare.variable import SUBSTITUTES
from .._validation.agreement import compare
from ..plot._groups import MOST_CLUSTERS
from .clustering import Clustering, cluster
from .cohort import Cohort, gather
from .plan import Plan
from .sources import RowSelection, Source

OUTLYING = 3  # standard deviations from the mean, in any variable as it is clustered
_IMPUTATIONS = {
    "drop": "Complete rows only",
    "median": "Missing values as medians",
    "regression": "Missing values by regression",
}
_COMPOSITIONS = {"shares": "Parts as shares", "clr": "Parts as log-ratios"}
_NUMBERS = ("k", "rows", "rows_compared", "changed")


class Variant(NamedTuple):
    choice: str
    analysis: str
    plan: Plan | str  # or why there is none
    rows: HostArray | None = None  # of the source, if not the study's own


@dataclass(frozen=True, eq=False)
class Sensitivity:
    table: pd.DataFrame  # a row for each variant
    k: int  # the study's

    @property
    def done(self) -> pd.DataFrame:
        return self.table[self.table["adjusted_rand"].notna()]

    @property
    def leaving(self) -> pd.DataFrame:
        """For each variant that was done, the share of its rows that left each cluster."""
        done = self.done.set_index("analysis")
        counts = done[[f"left_cluster_{number + 1}" for number in range(self.k)]]
        return counts.div(done["rows_compared"], axis=0).astype(float)


def find_sensitivity(source: Source, cohort: Cohort, found: Clustering, plan: Plan) -> Sensitivity:
    own, lines = cohort.of_every_row(found.labels), []
    k = found.k if plan.method.takes_k else None
    # The covariance that BIC chose is part of the study, as its k is.
    tuned = {name: found.options[name] for name in plan.method.tuned if name in found.options}
    same = replace(plan, k=k, ks=None, criteria=None, bootstraps=0, fitting=plan.fitting | tuned)
    variants = [*_preparations(source, cohort, same), *_clusterings(cohort, same)]
    with track("sensitivity", len(variants), "studies") as advance:
        for choice, analysis, other, rows in variants:
            line: dict[str, Any] = {"choice": choice, "analysis": analysis}
            try:
                if isinstance(other, str):
                    raise ValueError(other)
                line |= _outcome(source, other, rows, own, found.k)
            except (ValueError, MemoryError) as error:
                line["not_run"] = _reason(error, other)
            lines.append(line)
            advance(1)
    leaving = [f"left_cluster_{number + 1}" for number in range(found.k)]
    columns = ["choice", "analysis", *_NUMBERS, "share_changed", "adjusted_rand", *leaving]
    table = pd.DataFrame(lines, columns=[*columns, "not_run"])
    return Sensitivity(table.astype(dict.fromkeys([*_NUMBERS, *leaving], "Int64")), found.k)


def _reason(error: Exception, plan: Plan | str) -> str:
    """A refusal may quote a row's value, and this goes into the report."""
    if isinstance(plan, str):
        return plan
    if isinstance(error, MemoryError):
        return "It needs more memory."
    return "The data do not allow it. Run it as a study of its own to see why."


def _outcome(
    source: Source, plan: Plan, rows: HostArray | None, own: HostArray, k: int
) -> dict[str, Any]:
    if rows is not None:
        source = replace(source, selection=RowSelection(rows, rows, {}))
    cohort, prepared = gather(source, plan)
    found = cluster(prepared, cohort, plan)
    labels = cohort.of_every_row(found.labels)
    both = (own > 0) & (labels > 0)
    agreement = compare(own[both], labels[both])
    counts = agreement.table.reindex(range(1, k + 1), fill_value=0).to_numpy()
    # Numbers may swap, so each cluster is paired with the one that keeps the most rows in all.
    matched = scipy.optimize.linear_sum_assignment(counts, maximize=True)
    left = counts.sum(axis=1)
    left[matched[0]] -= counts[matched]
    return {
        "k": found.k,
        "rows": cohort.n,
        "rows_compared": int(both.sum()),
        "changed": int(left.sum()),
        "share_changed": left.sum() / both.sum(),
        "adjusted_rand": agreement.adjusted_rand,
        **{f"left_cluster_{at + 1}": count for at, count in enumerate(left.tolist())},
    }


def _preparations(source: Source, cohort: Cohort, plan: Plan) -> Iterator[Variant]:
    """Only the choices that could make a difference to these rows."""
    record, columns = cohort.record, cohort.measurements

    def preparing(**options: Any) -> Plan:
        return replace(plan, preparing=plan.preparing | options)

    # Rules for zeros and negatives go with a log or a composition.
    parts = {column.part for column in columns} - {None}
    positive = not (cohort.shown.original[cohort.numeric] <= 0).any(axis=None)
    if any(column.logged for column in columns):
        bare = plan if parts else preparing(zeros="keep", negatives="keep")
        yield Variant("log", "No log", replace(bare, log=False))
    elif any(column.part is None for column in columns):
        logged = replace(plan, log=True) if positive or parts else "Some values are 0 or less."
        yield Variant("log", "Log", logged)
    for rule, words in _COMPOSITIONS.items() if parts else ():
        if rule not in parts:
            yield Variant("composition", words, preparing(composition=rule))

    if {*cohort.numeric} & {name for each in source.widenings for name in each.repeats.substituted}:
        why = "Non-detects were substituted before the repeats were combined. Run a study for each."
        yield Variant("substitution", "Other substitutes for non-detects", why)
    elif used := {column.substitute for column in columns if column.substituted}:
        for rule, fraction in SUBSTITUTES.items():
            if fraction not in used:
                words = f"Non-detects as {SUBSTITUTE_WORDS[fraction]}"
                yield Variant("substitution", words, preparing(substitute=rule))
    elif any(column.prefilled for column in columns):
        why = "The data held substitutes already, and their limits were not given."
        yield Variant("substitution", "Other substitutes for non-detects", why)

    partial = record.rows - record.kept - record.empty_rows
    if any(column.missing for column in record.columns.values()) or (
        partial and record.missing == "drop"
    ):
        unfit = {"median": all(column.part for column in columns), "regression": len(columns) < 2}
        for rule, words in _IMPUTATIONS.items():
            if rule != record.missing and not unfit.get(rule):
                yield Variant("imputation", words, preparing(missing=rule))

    if scaled_by := {column.scaled_by for column in columns if column.standardized}:
        rule, words = ("robust", "median and IQR") if "sd" in scaled_by else ("sd", "mean and SD")
        yield Variant("scaling", f"Scaled by {words}", preparing(scaling=rule))

    values = cohort.shown.data[cohort.numeric]
    outlying = ((values - values.mean()).abs() > OUTLYING * values.std()).any(axis=1).to_numpy()
    if outlying.any():
        rows = source.selected.copy()
        rows[np.flatnonzero(cohort.kept)[outlying]] = False
        yield Variant("outliers", f"Without rows beyond {OUTLYING} SD", plan, rows)


def _clusterings(cohort: Cohort, plan: Plan) -> Iterator[Variant]:
    method, weighted = plan.method, plan.weighted_clustering
    if "weights" in plan.describing:
        other: Plan | str = replace(plan, weighted_clustering=not weighted)
        other = other if method.takes_weights else f"{method.name} cannot weigh its rows."
        yield Variant("weights", f"{'Unweighted' if weighted else 'Weighted'} clustering", other)

    if plan.k is not None:
        yield _another_method(cohort, plan)
        for k in (plan.k - 1, plan.k + 1):
            if 2 <= k <= MOST_CLUSTERS:
                yield Variant("k", f"k = {k}", replace(plan, k=k))
    if "nstart" in method.options:
        yield Variant("seed", "Another seed", replace(plan, seed=plan.seed + 1))


def _another_method(cohort: Cohort, plan: Plan) -> Variant:
    """On the same values: k-means if they allow it, and otherwise a tree or medoids."""
    record, own, metric = cohort.record, plan.method.name, plan.metric
    columns = record.columns.values()
    categories = [column.name for column in columns if column.categorical]
    incomplete = record.missing == "keep" and any(column.missing for column in columns)
    if plan.method.takes_mixed and (categories or incomplete):
        metric = "gower"
    name = "pam" if own == "ward" else "ward"
    if own != "kmeans" and metric == "euclidean" and not incomplete:
        name = "kmeans"
    missing = "drop" if record.missing == "keep" and not incomplete else record.missing
    other = replace(
        plan,
        method=METHODS[name],
        metric=metric,
        fitting={},
        micro_clusters=None,
        weighted_clustering=False,
        preparing=plan.preparing | {"missing": missing},
    )
    if plan.named_kinds:  # which also said what is logged, scaled and a category
        other = replace(
            other,
            log=[column.name for column in columns if column.logged],
            scale=[column.name for column in columns if column.standardized],
            preparing=other.preparing | {"categorical": categories, "continuous": cohort.numeric},
        )
    title = {"kmeans": "k-means", "ward": "Ward's method", "pam": "PAM"}[name]
    title += " on Gower's distance" * (metric != plan.metric)
    return Variant("method", title + ", unweighted" * plan.weighted_clustering, other)
