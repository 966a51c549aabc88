"""From a study's clusters to the model that it saves."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import to_host
from .._inputs.columns import as_list
from .._prepare.recipe import Recipe
from .._table1.rounding import significant
from .centers import NearestCenter
from .clustering import Clustering
from .cohort import Cohort
from .model import Model
from .plan import Plan
from .profiles import Profiles
from .sources import Source

FAR_QUANTILE = 0.99
_QUANTILE_ROWS = 1_000_000


def fit_model(
    rows: Any, cohort: Cohort, found: Clustering, profiles: Profiles, plan: Plan, id: str | None
) -> Model:
    """The model of a study, tried on all the study's own rows."""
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
        source = Source.of(rows, cohort.recipe.columns)
        for part, block in source.tracked("trying the model"):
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
        id=id,
        nondetects=tuple(map(str, as_list(plan.reading.get("nondetects")))),
    )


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
