"""A study in a few lines, and each cluster in a few words."""

import numpy as np
import pandas as pd

from .._core.prose import counted, in_prose, share
from .assignment import by_reason, exclusion_lines
from .cautions import jaccard_in_print
from .findings import Findings
from .flow import earlier_exclusions
from .verdict import verdict

_NOTABLE = 0.5  # standard deviations from the overall mean


def summary_lines(findings: Findings) -> list[str]:
    found, plan, record = findings.found, findings.plan, findings.cohort.record
    left_out = [
        f"{in_prose(names, 8)} ({why})" for why, names in left_out_by_reason(findings).items()
    ]
    sizes = [f"{findings.names[number]}: {size:,}" for number, size in found.sizes.items()]
    sizes += [f"noise: {found.noise:,}"] * (found.noise > 0)
    why = "as given" if plan.k == found.k else "as the method found"
    why = f"by {found.sweep.reason}" if found.sweep and found.sweep.k == found.k else why
    metric = f", {findings.distances}" * (found.metric != "euclidean")
    method = "approximate " * bool(plan.micro_clusters) + plan.method.title
    method = "weighted " * (findings.cohort.weights is not None) + method
    method += metric * plan.method.takes_distances
    wss = f"{found.wss:.3f}" if found.wss >= 1 else f"{found.wss:.4g}"
    columns = in_prose(record.columns, 8) if findings.featured else ", ".join(record.columns)
    lines = [
        f"Columns     {columns}",
        *(f"{'' if at else 'Left out':12}{line}" for at, line in enumerate(left_out)),
        f"Rows        {record.kept:,} of {findings.source.total:,} clustered",
        *(
            f"Excluded    {counted(n, 'row')} {why}"
            for why, n in earlier_exclusions(findings.source).items()
        ),
        *exclusion_lines(by_reason(record.excluded_rows)),
        f"Method      {method}, seed {plan.seed}",
        f"Clusters    k = {found.k}, {why}",
        f"Sizes       {'; '.join(sizes)}",
    ]
    if findings.tables.weight is not None:
        totals, names = findings.tables.weight_totals, findings.names
        each = (f"{name}: {share(totals[n], sum(totals.values()))}" for n, name in names.items())
        lines.append(f"Shares      {'; '.join(each)} (weighted)")
    lines.append(
        f"WSS         {wss}{metric}{' (weighted)' * (findings.cohort.weights is not None)}"
    )
    if (widths := found.silhouette) is not None:
        error = widths.standard_error
        sampled = "" if error is None else f" (sampled; standard error {error:.2g})"
        lines.append(f"Silhouette  {widths.mean:.3f}{sampled}")
    if found.stability is not None:
        jaccard = found.stability.table["jaccard"].items()
        each = (f"{findings.names[n]}: {jaccard_in_print(j)}" for n, j in jaccard)
        lines.append(f"Jaccard     {'; '.join(each)}")
    if findings.sensitivity is not None and len(done := findings.sensitivity.done):
        most = done.loc[done["share_changed"].idxmax()]
        changed = share(most["share_changed"], 1)
        lines.append(f"Sensitivity at most {changed} of rows change cluster ({most['analysis']})")
    return [*lines, f"Reading     {verdict(findings)}"]


def left_out_by_reason(findings: Findings) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, why in findings.cohort.record.left_out.items():
        groups.setdefault(str(why), []).append(name)
    return groups


def profile_in_words(findings: Findings, cluster: int) -> str:
    """Where a cluster's mean stands out, the most marked first."""
    if cluster not in findings.profiles.clusters:
        return "Too few rows to describe"
    for rows in findings.patterns.identical:
        if rows.cluster == cluster and not rows.undetected:
            which = "Identical" if rows.fills else "Largely identical"
            return f"{which} rows, which look filled in or copied"
    shifts = findings.profiles.shifts.loc[cluster]
    notable = shifts[shifts.abs() >= _NOTABLE].sort_values(key=abs, ascending=False, kind="stable")
    filled = _made_of_fill_values(findings, cluster, notable)
    parts = []
    for word, side in (("high", notable > 0), ("low", notable < 0)):
        if names := [name for name in notable.index[side] if name not in filled]:
            every = len(names) == len(shifts) > 2
            word = "relatively " * bool({*names} & {*findings.cohort.parts}) + word
            parts.append(f"{word} in {'every exposure' if every else findings.named(names, 4)}")
    if filled:
        parts.append(f"stands out in {findings.named(filled, 4)} largely through fill values")
    text = "; ".join(parts) or ("near the overall mean" if len(shifts) else "")
    return text[:1].upper() + text[1:]


def _made_of_fill_values(findings: Findings, cluster: int, shifts: pd.Series) -> list[str]:
    """The columns in which cells that were not measured make most of the cluster's shift.

    Once divided, it is enough that they are most of its cells. Undivided non-detects that make a
    cluster low tell the truth.
    """
    cohort, mean = findings.cohort, findings.profiles.mean
    members = cohort.of_shown(findings.found.labels) == cluster
    found = []
    for name, shift in shifts.items():
        unmeasured = findings.patterns.unmeasured[name].to_numpy()[members]
        divided = cohort.record.columns[name].divide_by is not None
        if unmeasured.any() and (shift > 0 or divided):
            pulls = (cohort.shown.data[name].to_numpy()[members] - mean[name]) * np.sign(shift)
            pull = np.nansum(pulls[unmeasured])
            if pull > np.nansum(pulls) / 2 or (divided and pull > 0 and unmeasured.mean() > 0.5):
                found.append(name)
    return found
