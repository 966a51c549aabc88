"""From a study's clusters to the model that it saves."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray, to_host
from .._core.rounding import significant
from .._distance.moments import Moments
from .._inputs.columns import as_list
from .._prepare.fitting import half_minimum, observed_median
from .._prepare.imputation import Normal, fit_normal
from .._prepare.recipe import Recipe
from .._prepare.transform import logged, unscaled
from .._prepare.variable import Variable
from .centers import NearestCenter
from .clustering import Clustering
from .cohort import Cohort
from .large import clustered_blocks, replayed
from .model import Model
from .plan import Plan
from .profiles import Profiles, mean_and_above
from .sources import Source

FAR_QUANTILE = 0.99
_QUANTILE_ROWS = 1_000_000
_TRYING = "trying the model"


def fit_model(
    rows: Any, cohort: Cohort, found: Clustering, profiles: Profiles, plan: Plan, source: Source
) -> Model:
    """The model of a study, tried on all the study's own rows."""
    blocks = Source.of(rows, cohort.recipe.columns).tracked(_TRYING)
    if profiles.hides_rows and any(v.zero or v.normal for v in cohort.recipe.variables):
        if source.in_blocks:
            cohort = _with_rounded_zeros(cohort)
            blocks = _prepared_again(source, cohort, plan, rows.first)
        else:
            cohort, profiles = _prepared_from_described_rows(cohort, profiles, found.labels)
            rows = cohort.shown.data.set_axis(rows.index)
            blocks = Source.of(rows, cohort.recipe.columns).tracked(_TRYING)
    recipe = _without_withheld_rows(cohort, profiles) if profiles.hides_rows else cohort.recipe

    def in_model_units(frame: pd.DataFrame) -> pd.DataFrame:
        pairs = zip(cohort.recipe.variables, recipe.variables, strict=True)
        changed = {
            old.name: (frame[old.name] * old.scale + (old.center - new.center)) / new.scale
            for old, new in pairs
            if old != new
        }
        return frame.assign(**changed) if changed else frame

    rule: Any = None
    numbers = np.array(profiles.clusters, int)
    # A method's own parameters have a part for every cluster.
    if plan.method.rule is not None and not profiles.hides_rows:
        rule, numbers = found.fit._rule, found.numbers
    elif plan.method.takes_k and len(numbers):
        labels = cohort.of_shown(found.labels)
        described = np.isin(labels, numbers)
        shown = in_model_units(profiles.without_sparse(cohort.shown.data, labels)[described])
        centers = in_model_units(profiles.means.fillna(profiles.mean))
        rule = NearestCenter.of(shown, labels[described], centers, found.metric, plan.power)

    far = agreement = None
    if rule is not None:
        step, scores, returned = 1 + cohort.n // _QUANTILE_ROWS, [np.empty(0)], 0
        for part, block in blocks:
            own, score = map(to_host, rule.assign(in_model_units(block), device=plan.device))
            returned += int(np.count_nonzero(numbers[own] == found.labels[part]))
            some = slice(-block.index[0] % step, None, step)  # whatever the blocks
            scores.append(score[some][np.isin(found.labels[part][some], numbers)])
        far = float(
            np.quantile(source.ranks.concat(np.concatenate(scores)), FAR_QUANTILE, method="higher")
        )
        far += 1e-9 * abs(far)  # so that rounding elsewhere does not flag the row that set it
        agreement = source.ranks.add(returned) / cohort.n

    ends = in_model_units(profiles.unweighted.fillna(0.0))
    k, names = max(found.k, len(numbers)), plan.cluster_names(found.k)
    return Model(
        method=plan.method.name,
        recipe=recipe,
        numbers=tuple(numbers.tolist()),
        sizes=tuple(found.sizes.reindex(range(1, k + 1), fill_value=0).tolist()),
        names=names and (*names, *(f"cluster {at + 1}" for at in range(found.k, k))),
        means=tuple(ends.iloc[0].tolist()),
        sds=tuple((ends.iloc[1] - ends.iloc[0]).tolist()),
        rule=rule,
        far=far,
        agreement=agreement,
        id=source.id,
        conditions=tuple(c.text for c in plan.where if not {*c.columns} & {*source.id_columns}),
        nondetects=tuple(map(str, as_list(plan.reading.get("nondetects")))),
    )


def _with_rounded_zeros(cohort: Cohort) -> Cohort:
    """A minimum may be a withheld row's own value. To one digit, it tells little."""
    variables = tuple(
        replace(v, zero=float(significant(v.zero, 1))) if v.zero else v
        for v in cohort.recipe.variables
    )
    return replace(cohort, recipe=replace(cohort.recipe, variables=variables))


def _prepared_again(
    source: Source, cohort: Cohort, plan: Plan, first: int
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """As `Source.blocks` gives the prepared rows, of which earlier ranks hold `first`."""
    for part, block in clustered_blocks(_TRYING, source, cohort, plan):
        rows = replayed(cohort.recipe, block).data
        yield part, rows.set_axis(pd.RangeIndex(part.start, part.stop) + first)


def _prepared_from_described_rows(
    cohort: Cohort, profiles: Profiles, labels: HostArray
) -> tuple[Cohort, Profiles]:
    """A minimum may be a withheld row's own value, and a covariance gives rows up by subtraction.

    So both are fitted again without those rows.
    """
    shown, names = cohort.shown, cohort.numeric
    weights = np.ones(len(labels)) if shown.weights is None else shown.weights.to_numpy()
    used = np.isin(labels, profiles.clusters) & (weights > 0)
    labels, weights = labels[used], weights[used]
    described = profiles.without_sparse(shown.original.loc[used, names], labels)
    numeric = [
        replace(v, zero=_described_zero(v.zero, described[v.name])) if v.zero else v
        for v in cohort.recipe.variables
        if not v.categorical
    ]
    if cohort.recipe.missing == "regression":
        numeric = _with_described_normals(numeric, logged(numeric, described), weights)
    if (rule := cohort.recipe.missing) in ("median", "mean"):  # which follow from the minimum
        pairs = zip(numeric, unscaled(numeric, described).T, strict=True)
        numeric = [_with_described_fill(v, own, weights, rule) for v, own in pairs]
    refitted = {v.name: v for v in numeric}
    variables = tuple(refitted.get(v.name, v) for v in cohort.recipe.variables)
    recipe = replace(cohort.recipe, variables=variables)
    data = recipe._transformed(shown.original)

    values = profiles.without_sparse(data.loc[used, names], labels).to_numpy()
    overall, means = [Moments.of(column, weights) for column in values.T], profiles.means.copy()
    for cluster in profiles.clusters:
        own = labels == cluster
        means.loc[cluster, names] = [Moments.of(each, weights[own]).mean for each in values[own].T]
    mean, sd = (
        pd.Series([getattr(each, key) for each in overall], names) for key in ("mean", "sd")
    )
    unweighted = mean_and_above(dict(zip(names, map(Moments.of, values.T), strict=True)))
    return (
        replace(cohort, recipe=recipe, shown=replace(shown, data=data)),
        replace(profiles, means=means, mean=mean, sd=sd, unweighted=unweighted),
    )


def _described_zero(zero: float, column: pd.Series) -> float:
    return own if (own := half_minimum(column)) > 0 else float(significant(zero, 1))


def _with_described_fill(
    variable: Variable, values: HostArray, weights: HostArray, rule: str
) -> Variable:
    assert variable.fill is not None
    fill = Moments.of(values, weights).mean if rule == "mean" else observed_median(values, weights)
    return replace(variable, fill=float(significant(variable.fill, 1)) if np.isnan(fill) else fill)


def _with_described_normals(
    numeric: list[Variable], values: HostArray, weights: HostArray
) -> list[Variable]:
    """A column that does not vary in these rows predicts nothing, and is not predicted."""
    varies = np.array([Moments.of(column).spread > 0 for column in values.T])
    names = [v.name for v, kept in zip(numeric, varies, strict=True) if kept]
    normals = fit_normal(values[:, varies], weights, names) if names else []
    fitted, refitted = dict(zip(names, normals, strict=True)), []
    for j, variable in enumerate(numeric):
        assert variable.normal is not None
        correlations = np.zeros(j)
        if normal := fitted.get(variable.name):
            mean, sd, correlations[varies[:j]] = normal.mean, normal.sd, normal.correlations
        else:
            mean, sd = Moments.of(values[:, j]).mean, 1.0
            mean = float(significant(variable.normal.mean, 1)) if np.isnan(mean) else mean
        refitted.append(replace(variable, normal=Normal(mean, sd, tuple(correlations.tolist()))))
    return refitted


def _without_withheld_rows(cohort: Cohort, profiles: Profiles) -> Recipe:
    """The mean of all rows, less those of the clusters described, would give the others back.

    So the centre is that of the clusters described. The scale sets the clusters' boundaries and
    must stay, but to two digits it tells little of any row.
    """
    variables = []
    for variable in cohort.recipe.variables:
        if not variable.categorical:
            mean = float(profiles.mean[variable.name]) * variable.scale + variable.center
            mean = float(significant(variable.center, 1)) if np.isnan(mean) else mean
            if cohort.record.missing == "mean":
                variable = replace(variable, fill=mean)
            if cohort.record.columns[variable.name].standardized:
                scale = float(significant(variable.scale, 2))
                variable = replace(variable, center=mean, scale=scale)
        variables.append(variable)
    return replace(cohort.recipe, variables=tuple(variables))
