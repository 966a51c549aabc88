"""The methods paragraph, made from what really ran."""

import importlib.metadata
import inspect
import platform
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import __version__
from .._cluster.kmeans.result import KMeansResult
from .._cluster.methods import Method
from .._core.prose import counted, in_prose, share
from .._table1.survey import RAO_SCOTT, WALD
from .centers import NearestCenter
from .clustering import Clustering
from .data_methods import on_preparation, on_screening
from .findings import Findings, clusters_in_prose
from .plan import Plan
from .references import Citations
from .row_methods import on_assembly, on_rows
from .sensitivity import OUTLYING
from .verdict import how_judged

_ALGORITHMS = {
    "lloyd": "Lloyd's algorithm",
    "hartigan": "Lloyd's algorithm, then Hartigan's transfers",
}
_OFFSPRING = {
    "recombine": ("bred from the best solutions", "Gribel and Vidal, 2019"),
    "split_merge": ("from splitting and merging clusters", "Ueda and others, 2000"),
}
_CHOICES = {
    "log": "the log",
    "composition": "the form of the composition",
    "substitution": "the substitute for non-detects",
    "imputation": "the handling of missing values",
    "scaling": "the scaling",
    "outliers": f"excluding observations over {OUTLYING} standard deviations from any mean",
    "weights": "the weights",
    "method": "the method",
    "k": "the number of clusters",
    "seed": "the random seed",
}
_ONLY_IF_GIVEN = ("tol", "max_iter")  # a fit that converged does not depend on them


class Methods(NamedTuple):
    paragraphs: list[str]
    references: tuple[str, ...]


def write_methods(findings: Findings) -> Methods:
    cite = Citations()
    paragraphs = (
        [
            *on_assembly(findings),
            *on_rows(findings),
            *on_screening(findings),
            *on_preparation(findings),
        ],
        [
            *_clustering(findings, cite),
            *how_judged(findings, cite),
            *_independence(findings),
            *_sensitivity(findings, cite),
        ],
        [*_weighting(findings, cite), *_describing(findings), *_software(findings)],
    )
    return Methods([" ".join(each) for each in paragraphs], cite.references)


def _settings(found: Clustering, plan: Plan) -> dict[str, Any]:
    """The method's options as it ran with them, its defaults included."""
    declared, usual = inspect.signature(plan.method.fit).parameters, {}
    for name in plan.method.options:
        value = declared[name].default if name in declared else getattr(found.fit, name, None)
        if value and value is not inspect.Parameter.empty and name not in _ONLY_IF_GIVEN:
            usual[name] = value
    settings = {
        name: value for name, value in (usual | found.options).items() if value is not False
    }
    if not getattr(found.fit, "n_offspring", 0):
        settings.pop(plan.method.improving or "", None)
    return settings


def _in_words(name: str, value: Any, fit: Any, method: Method, cite: Citations) -> str:
    if name == "nstart" and value == 1:
        return "one start"
    if name == "nstart" and isinstance(fit, KMeansResult):
        if fit.n_finished == value:
            return f"{'' if fit.n_offspring else 'the best of '}{value:,} starts"
        best = (
            "most promising was" if fit.n_finished == 1 else f"{fit.n_finished} most promising were"
        )
        return f"{value:,} starts, of which the {best} run to the end"
    if name == method.improving:
        how, source = _OFFSPRING[name]
        return f"{fit.n_offspring:,} further starts {how}, after {cite(source)}"
    if name == "algorithm":
        after = f", after {cite('Hartigan and Wong, 1979')}" if value == "hartigan" else ""
        return _ALGORITHMS[value] + after
    if name == "covariance":
        return f"{fit.covariance} covariance{', chosen by BIC' * bool(fit.covariance_bic)}"
    return (method.options[name].phrase or name.replace("_", " ") + " = {}").format(value)


def _clustering(findings: Findings, cite: Citations) -> Iterator[str]:
    cohort, found, plan = findings.cohort, findings.found, findings.plan
    settings = [
        _in_words(*each, found.fit, plan.method, cite) for each in _settings(found, plan).items()
    ]
    sources = [cite.of_method(plan.method.name)]
    sources += [cite("Gower, 1971")] if plan.metric == "gower" else []
    on = f" on {findings.distances}" if plan.method.takes_distances else ""
    how = f", with these settings: {'; '.join(settings)}" if settings else ""
    yield f"We used {plan.method.title}{on} ({'; '.join(sources)}){how}."
    yield from (note.message for note in found.fit.notes if note.kind == "point_masses")
    if not found.fit.converged:
        yield "The fit did not converge."
    if found.tree is not None and found.tree.approximate:
        yield (
            f"The tree is approximate: the observations were first compressed by k-means into "
            f"{len(found.tree.order):,} micro-clusters."
        )
    if (sweep := found.sweep) is not None:
        ks = list(sweep.table[sweep.criterion].dropna().index)  # one cluster has no silhouette
        tried = f"{ks[0]} to {ks[-1]}" if ks[-1] - ks[0] + 1 == len(ks) > 1 else in_prose(ks)
        gap = f" ({cite('Tibshirani and others, 2001')})" if sweep.criterion == "gap" else ""
        yield f"Among k = {tried} we chose {counted(sweep.k, 'cluster')}, by {sweep.reason}{gap}."
        for criterion, rows in (("silhouette", sweep.silhouette_rows), ("gap", sweep.gap_rows)):
            if rows is not None and criterion == sweep.criterion:
                yield f"That was estimated from a random sample of {rows:,} observations."
    elif plan.k is not None:
        yield f"The number of clusters was set to {plan.k}."
    yield from found.notes
    if found.k != (plan.k if sweep is None else sweep.k):
        yield f"The observations fell into {counted(found.k, 'cluster')}."
    if found.noise:
        noise = f"{counted(found.noise, 'observation')} ({share(found.noise, cohort.n)})"
        yield f"{noise} {'was' if found.noise == 1 else 'were'} in no cluster."
    if cohort.numeric and not cohort.parts:
        mean = "mean" if cohort.weights is None else "weighted mean"
        yield f"Clusters are numbered from low to high by the {mean} of their values as clustered."
    else:
        yield "Clusters are numbered by falling size."


def _independence(findings: Findings) -> Iterator[str]:
    if findings.found.stability is None:
        return
    on_grid = findings.source.grid is not None
    ignored = ["autocorrelation"] * (on_grid or findings.dates is not None)
    ignored += ["the survey's design"] * bool(findings.tables.design)
    if ignored:
        yield (
            f"Resampling treated the {'cells' if on_grid else 'observations'} as independent, with "
            f"no allowance for {' or '.join(ignored)}."
        )


def _sensitivity(findings: Findings, cite: Citations) -> Iterator[str]:
    if findings.sensitivity is None or not len(done := findings.sensitivity.done):
        return
    choices = in_prose(_CHOICES[choice] for choice in done["choice"].unique())
    yield (
        f"In sensitivity analyses we changed one choice at a time ({choices}), and compared the "
        "clusters with the study's among the observations in both, by the adjusted Rand index "
        f"({cite('Hubert and Arabie, 1985')}) and by the unweighted share that changed cluster "
        "once the clusters were paired for the greatest overlap."
    )


def _weighting(findings: Findings, cite: Citations) -> Iterator[str]:
    tables = findings.tables
    if tables.weight is None:
        return
    weight = findings.named([tables.weight])
    timed = " and the shares over time" * (findings.shares is not None)
    if findings.cohort.weights is None:
        yield (
            f"The tables by cluster{timed} are weighted by {weight}; the clustering and the "
            f"{'other ' * bool(timed)}figures are not."
        )
    else:
        yield (
            f"The clustering, its validation, the profiles, the box plots and the tables by "
            f"cluster{timed} are weighted by {weight}."
        )
    if not tables.design:
        return
    units = {"strata": "strata", "psu": "primary sampling units"}
    design = in_prose(f"{units[option]} ({name})" for option, name in tables.design.items())
    outside = ", with the observations that were not clustered kept in the design"
    yield (
        f"Standard errors of the clusters' shares allow for the survey's {design} by Taylor "
        f"linearization{outside * (findings.cohort.n < findings.source.total)} "
        f"({cite('Lumley, 2004')}), and treat the clusters as known."
    )
    done = (
        set() if tables.covariates is None else set(tables.covariates.comparisons.get("test", ()))
    )
    tests = ["means by design-based Wald tests"] * (WALD in done)
    if RAO_SCOTT in done:
        tests.append(f"categories by corrected chi-squared tests ({cite('Rao and Scott, 1984')})")
    if tests:
        yield f"Among the covariates, we compared {' and '.join(tests)}."


def _describing(findings: Findings) -> Iterator[str]:
    cohort = findings.cohort
    if len(withheld := findings.profiles.withheld):
        yield f"For {clusters_in_prose(withheld)}, the tables give only the count."
    if (featured := findings.featured) is not None:
        shown = "The profiles, box plots, correlations and typeset table of exposures"
        yield f"{shown} are limited to {featured.in_words}."
        if featured.shares is not None:
            yield (
                "That share is of the values as clustered. Variables so selected differ between "
                "the clusters by construction."
            )
    if cohort.sampled:
        yield (
            "All observations were clustered and counted. Medians, quartiles, box plots and the "
            f"scatter plot describe a random sample of {len(cohort.shown.data):,}, stratified by "
            "cluster."
        )


def _software(findings: Findings) -> Iterator[str]:
    device = (findings.found.silhouette or findings.found.fit).device
    spread = f" in each of {ranks} MPI ranks" if (ranks := findings.source.ranks.size) > 1 else ""
    libraries = (f"{name} {importlib.metadata.version(name)}" for name in ("NumPy", "pandas"))
    yield (
        f"Analyses ran in xpcluster {__version__} (Python {platform.python_version()}, "
        f"{', '.join(libraries)}) on "
        f"{'a GPU' if device.startswith('cuda') else 'the CPU'}{spread}, with random seed "
        f"{findings.plan.seed}."
    )


def assignment_paragraph(findings: Findings) -> str:
    """How `assign` places new rows, and how well that rule fits these clusters."""
    model, found, withheld = findings.model, findings.found, findings.profiles.withheld
    if model.agreement is None:
        why = (
            f"{model.method} has no rule for that" if model.numbers else "all are too small to save"
        )
        return f"These clusters cannot take new rows: {why}."
    rule = "the cluster that the fitted model gives it"
    if isinstance(model.rule, NearestCenter):
        rule = f"the cluster whose centre is nearest, in {findings.distances}"
    tree = "A tree cannot place new rows itself. " * (found.tree is not None)
    closed = f" The model leaves out {clusters_in_prose(withheld)}." if len(withheld) else ""
    return (
        f"{tree}A new row is prepared with the values frozen in model.json and joins {rule}."
        f"{closed} That rule returns {share(model.agreement, 1)} of this study's rows to their own "
        "cluster. A row is flagged as far if it fits the saved clusters worse than 99% of their "
        "own rows do."
    )
