"""The methods paragraph, made from what really ran."""

import importlib.metadata
import inspect
import platform
from collections.abc import Iterator
from typing import Any

from .. import __version__
from .._tables.characteristics import SUBSTITUTE_WORDS
from .._tables.columns import counted, nhanes_flag
from .centers import TINY, NearestCenter
from .clustering import Clustering
from .cohort import Cohort
from .model import Model
from .plan import Plan
from .wording import in_prose, share

_DISTANCES = {
    "sqeuclidean": "squared Euclidean",
    "braycurtis": "Bray-Curtis",
    "cosine": "cosine",
    "correlation": "Pearson correlation",
    "spearman": "Spearman correlation",
}
_OPTIONS = {
    "nstart": "the best of {:,} starts",
    "max_iter": "at most {:,} iterations",
    "init": "{} seeding",
    "covariance": "{} covariance",
    "select": "with variable selection",
}
_ONLY_IF_GIVEN = ("tol", "max_iter")  # a fit that converged does not depend on them


def methods_paragraph(cohort: Cohort, found: Clustering, plan: Plan, names: dict[str, str]) -> str:
    parts = (
        _data(cohort, plan, names),
        _clustering(cohort, found, plan),
        _validation(cohort, found, plan),
        _software(found, plan),
    )
    return " ".join(sentence for part in parts for sentence in part)


def distance_name(found: Clustering, plan: Plan) -> str:
    name = _DISTANCES.get(found.metric, found.metric.capitalize())
    power = f" (power {plan.power or 2:g})" if found.metric == "minkowski" else ""
    return f"{name} distances{power}"


def _data(cohort: Cohort, plan: Plan, display: dict[str, str]) -> Iterator[str]:
    recipe, total, numeric = cohort.recipe, len(cohort.kept), cohort.numeric
    sampled = len(cohort.shown.data) < cohort.n

    def named(columns: list[str]) -> str:
        return in_prose((display.get(name, name) for name in columns), 30)

    def subject(columns: list[str]) -> str:
        return "Values" if len(columns) == len(recipe.columns) else f"Values of {named(columns)}"

    yield (
        f"We clustered {cohort.n:,} observations on {counted(len(recipe.columns), 'variable')} "
        f"({named(recipe.columns)})."
    )
    if lost := total - cohort.n:
        yield f"We excluded {lost:,} of the {total:,} ({share(lost, total)}) for missing values."
    for name, why in cohort.excluded_columns.items():
        if "detected" in why or why.startswith(("constant", "empty")):
            yield f"We left out {display.get(name, name)} ({why})."
    codes = {f"{c:g}" if isinstance(c, float) else c for cs in recipe.codes.na.values() for c in cs}
    if codes:
        yield f"We read {in_prose(sorted(codes))} as missing."
    yield from _nondetects(cohort, sampled)
    for divisor in dict.fromkeys(v.divide_by for v in recipe.variables if v.divide_by):
        divided = [v.name for v in recipe.variables if v.divide_by == divisor]
        yield f"{subject(divided)} were divided by {display.get(divisor, divisor)}."
    if logged := [v.name for v in recipe.variables if v.log]:
        yield f"{subject(logged)} were natural-log transformed."
    if gaps := int(cohort.shown.original.isna().to_numpy().sum()):
        values = "Missing values" if sampled else f"Missing values ({gaps:,})"
        of = "a random sample" if sampled and recipe.missing == "median" else "the observed values"
        if recipe.missing == "keep":
            yield f"{values} were not imputed: the observed values of each observation were used."
        else:
            yield f"{values} were replaced by the variable's {recipe.missing} in {of}."
    if numeric and plan.scale:
        each = "Each variable" if numeric == recipe.columns else "Each numeric variable"
        each += " but the counts" * bool(plan.declared("count"))
        yield f"{each} was standardized to mean 0 and standard deviation 1."
    elif numeric:
        yield "The variables were not standardized."


def _nondetects(cohort: Cohort, sampled: bool) -> Iterator[str]:
    counts = cohort.shown.nondetects.sum()
    found = [v for v in cohort.recipe.variables if counts[v.name]]
    # NHANES flags mark values that are substitutes already.
    theirs = [
        v for v in found if v.limit is None and nhanes_flag(v.name) in cohort.excluded_columns
    ]
    ours = [v for v in found if v not in theirs]
    for variables, treatment in (
        (ours, f"replaced by {SUBSTITUTE_WORDS[ours[0].substitute]}" if ours else ""),
        (theirs, "kept as the data provider had substituted them"),
    ):
        if variables:
            count = "" if sampled else f" ({sum(counts[v.name] for v in variables):,})"
            yield f"Values below the detection limit{count} were {treatment}."


def _settings(found: Clustering, plan: Plan) -> dict[str, Any]:
    """The method's options as it ran with them, its defaults included."""
    declared, usual = inspect.signature(plan.method.fit).parameters, {}
    for name in plan.method.options:
        value = declared[name].default if name in declared else getattr(found.fit, name, None)
        if value and value is not inspect.Parameter.empty and name not in _ONLY_IF_GIVEN:
            usual[name] = value
    return {name: value for name, value in (usual | found.options).items() if value is not False}


def _clustering(cohort: Cohort, found: Clustering, plan: Plan) -> Iterator[str]:
    settings = [
        _OPTIONS.get(name, name.replace("_", " ") + " = {}").format(value)
        for name, value in _settings(found, plan).items()
    ]
    how = f" ({'; '.join(settings)})" if settings else ""
    on = f" on {distance_name(found, plan)}" if plan.method.takes_distances else ""
    yield f"We used {plan.method.title}{on}{how}."
    if not getattr(found.fit, "converged", True):
        yield "The fit did not converge."
    if plan.micro_clusters is not None:
        yield (
            f"The tree is approximate: the observations were first compressed by k-means into "
            f"{len(found.fit.tree.order):,} micro-clusters."
        )
    if (sweep := found.sweep) is not None:
        ks = list(sweep.table.index)
        tried = f"{ks[0]} to {ks[-1]}" if ks[-1] - ks[0] + 1 == len(ks) else in_prose(ks)
        yield f"Among k = {tried} we chose {counted(sweep.k, 'cluster')}, by {sweep.reason}."
        yield from (note for note in sweep.notes if " random " in note)
    elif plan.k is not None:
        yield f"The number of clusters was set to {plan.k}."
    if found.k != (plan.k if sweep is None else sweep.k):
        yield f"The observations fell into {counted(found.k, 'cluster')}."
    if found.noise:
        yield f"{found.noise:,} observations ({share(found.noise, cohort.n)}) were in no cluster."
    order = "from low to high mean exposure" if cohort.numeric else "by falling size"
    yield f"Clusters are numbered {order}."
    if "weights" in plan.describing:
        yield f"The tables are weighted by {plan.describing['weights']}; the clustering was not."


def _validation(cohort: Cohort, found: Clustering, plan: Plan) -> Iterator[str]:
    if (widths := found.silhouette) is not None:
        yield f"Separation was measured in {distance_name(found, plan)} by the silhouette width" + (
            "."
            if widths.standard_error is None
            else f" of {len(widths.rows):,} random observations, each against all the others "
            f"(standard error {widths.standard_error:.2g})."
        )
    if (steadiness := found.stability) is not None:
        yield (
            "Stability was measured by each cluster's mean Jaccard similarity over "
            f"{counted(steadiness.bootstraps, 'bootstrap resample')} (Hennig, 2007)."
        )
        if references := len(steadiness.reference_silhouette):
            yield (
                f"Both were compared with those of {references} simulated Gaussian data sets with "
                "the same covariance and no clusters."
            )
        yield from (note for note in steadiness.notes if " random " in note)
    yield from found.notes
    if (shown := len(cohort.shown.data)) < cohort.n:
        yield (
            f"All observations were clustered, and the tables and figures describe a random sample "
            f"of {shown:,}."
        )


def _software(found: Clustering, plan: Plan) -> Iterator[str]:
    device = getattr(found.silhouette, "device", "cpu")
    libraries = (f"{name} {importlib.metadata.version(name)}" for name in ("NumPy", "pandas"))
    yield (
        f"Analyses ran in xpcluster {__version__} (Python {platform.python_version()}, "
        f"{', '.join(libraries)}) on {'a GPU' if device.startswith('cuda') else 'the CPU'}, with "
        f"random seed {plan.seed}."
    )


def assignment_paragraph(model: Model, found: Clustering, plan: Plan) -> str:
    """How `assign` places new rows, and how well that rule fits these clusters."""
    if model.agreement is None:
        return f"These clusters cannot take new rows: {plan.method.name} has no rule for that."
    rule, rounded = "the cluster that the fitted model gives it", ""
    if isinstance(model.rule, NearestCenter):
        rule = f"the cluster whose centre (mean) is nearest, in {distance_name(found, plan)}"
        if (found.sizes < TINY).any():
            rounded = f" The centre of a cluster of under {TINY} rows is saved rounded."
    tree = "A tree cannot place new rows itself. " * hasattr(found.fit, "tree")
    return (
        f"{tree}A new row is prepared with this study's frozen values and joins {rule}. That rule "
        f"returns {share(model.agreement, 1)} of this study's rows to their own cluster.{rounded} "
        "A row is flagged as far if it lies further from every cluster than 99% of this study's "
        "rows do."
    )
