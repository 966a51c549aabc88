"""Choose k, cluster, number from low to high, and judge the result. Any method of the table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._cluster.common import random_rows
from .._cluster.kmeans.result import KMeansResult
from .._cluster.numbering import cluster_means, low_to_high
from .._cluster.result import Fit
from .._cluster.trees.agnes import agnes
from .._cluster.trees.cut import Cut
from .._cluster.trees.tree import Tree
from .._core.devices import HostArray, to_host
from .._core.options import spell
from .._core.ranks import ALONE
from .._core.rows import Rows
from .._distance.dissimilarity import Dissimilarity, dist
from .._inputs.arrays import check_array
from .._inputs.labels import Labelling, check_labels
from .._inputs.sampling import sample_by_cluster
from .._validation.bound_method import bind_method
from .._validation.choose_k import DEFAULT_KS, ChooseKResult, choose_k
from .._validation.silhouette import SilhouetteResult, silhouette, usual_sample
from .._validation.squares import wss
from .._validation.stability import StabilityResult, stability
from ..plot._groups import MOST_CLUSTERS
from .cohort import Cohort
from .plan import Plan
from .radius import radius_advice

# Rows, and the starts that so few can afford, for a method that does not improve on its best.
_STARTS = ((2_000, 200), (10_000, 100))
# An approximate tree has its k and its stability from exact trees of so many rows.
_EXACT_TREE_ROWS = 10_000
_ROWS_PER_CLUSTER = 20
# More rows than these tell no more about k or stability, and a sweep holds labels for each.
_JUDGED_ROWS = 1_000_000
_BESIDE_ROWS, _BESIDE_CELLS = 10_000, 200_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustering:
    labels: HostArray  # of this rank's rows: from 1, low to high; -1 for noise
    numbers: HostArray  # the number of each of the method's own labels
    sizes: pd.Series
    means: pd.DataFrame  # of the numeric columns, as they were clustered; NaN for no value
    fit: Fit
    options: dict[str, Any]  # as the method got them
    metric: str  # in which the clusters were scored
    sweep: ChooseKResult | None
    wss: float
    silhouette: SilhouetteResult | None
    stability: StabilityResult | None
    distances: Dissimilarity | None  # unless they are plainly Euclidean
    notes: tuple[str, ...]
    noise: int  # rows in no cluster

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def tree(self) -> Tree | None:
        return self.fit.tree if isinstance(self.fit, Cut) else None


def cluster(rows: Any, cohort: Cohort, plan: Plan) -> Clustering:
    method, options = plan.method, _with_starts(plan, cohort.n)
    X, metric = _as_taken(rows, plan)
    bound = bind_method(X, method.name, metric, options).with_weights(cohort.weights)
    run: dict[str, Any] = {"rng": plan.seed, "device": plan.device}
    notes: list[str] = []
    if "eps" in method.options and "eps" not in options:
        advice = radius_advice(bound.space, options, plan.seed)
        raise ValueError(
            f"{method.name} needs {spell('eps')}, {method.options['eps'].meaning}. {advice}"
        )

    some: Any = slice(None)
    tree = None
    if plan.micro_clusters is not None:
        tree = agnes(rows, method.name, micro_clusters=plan.micro_clusters, **run)
    if tree is not None and cohort.n > _EXACT_TREE_ROWS:
        # Cuts are nested, so a sample that has each cluster of the finest has each of any other.
        finest = tree.codes(min(plan.k or max(plan.ks or DEFAULT_KS), len(tree.order)))
        some, _ = sample_by_cluster(finest, _EXACT_TREE_ROWS, plan.seed, at_least=_ROWS_PER_CLUSTER)
        X = rows.iloc[some] if isinstance(rows, pd.DataFrame) else rows.take(some)
        notes.append(
            f"Any choice of k, and the stability, rest on exact trees of {len(some):,} random rows."
        )

    k, sweep, source, weights = plan.k, None, bound.space.source, cohort.weights
    too_many = method.streams and bound.mixed is None and cohort.n > _JUDGED_ROWS
    if k is None and method.takes_k:
        if too_many:
            drawn = random_rows(cohort.n, _JUDGED_ROWS, np.random.default_rng(plan.seed))
            own_rows = drawn[(drawn >= source.first) & (drawn < source.first + source.n)]
            X = _subset(rows, some := own_rows - source.first)
            notes.append(
                f"The choice of k rests on {_JUDGED_ROWS:,} random rows. All rows were then "
                "clustered at that k."
            )
        ks: dict[str, Any] = {} if plan.ks is None else {"ks": plan.ks}
        criteria = plan.criteria or method.criteria
        ks |= {} if weights is None else {"weights": weights[some]}
        sweep = choose_k(X, method.name, **ks, criteria=criteria, metric=metric, **run, **options)
        if not sweep.best:
            raise ValueError(
                f"No criterion can choose a number of clusters here. Give {spell('k')}."
            )
        k = sweep.k
    fit: Fit
    if tree is not None and k is not None:
        fit = Cut.of(tree, k)
    elif sweep is not None and not too_many:
        fit = sweep.fit(sweep.k)
    else:
        bound = bound if sweep is None else replace(bound, options=sweep.options)
        with bound.on(plan.device, cohort.n * usual_sample(cohort.n)) as placed:
            (fit,) = placed.fits([k], plan.seed)

    own = check_labels(to_host(fit.labels), source)
    if not 0 < own.k <= MOST_CLUSTERS:
        advice = "Change the method's options."
        if "eps" in options:
            advice = radius_advice(bound.space, options, plan.seed)
        raise ValueError(
            f"{method.name} found {own.k:,} clusters, and a study needs from 1 to "
            f"{MOST_CLUSTERS}. {advice}"
        )
    numbers, sizes, means = _numbered(rows, cohort, own, k or 0)
    labels = np.append(numbers, -1).astype(np.int8)[to_host(fit.labels)]
    space = Dissimilarity(bound.space)
    within = wss(space, labels, device=plan.device)
    if within == 0 == wss(space, np.zeros_like(labels), device=plan.device):
        raise ValueError(
            f"All rows are alike in {plan.metric} distances, so any clusters would be arbitrary. "
            f"Choose another {spell('metric')}."
        )
    if weights is not None and isinstance(fit, KMeansResult):
        within = fit.tot_withinss
    widths = resampled = None
    if len(sizes) > 1:
        widths = silhouette(space, labels, weights=weights, sample=usual_sample(cohort.n), **run)
        widths = _of_all_ranks(widths, source)
    if len(sizes) > 1 and plan.bootstraps:
        if too_many:
            strata = check_labels(labels, source)
            some, _ = sample_by_cluster(strata, _JUDGED_ROWS, plan.seed, at_least=_ROWS_PER_CLUSTER)
            X = _subset(rows, some)
        try:
            # Resamples get the starts that the user asked for, or else the method's default.
            resampling = {"bootstraps": plan.bootstraps, "metric": metric, **run, **plan.fitting}
            resampling |= {} if weights is None else {"weights": weights[some]}
            resampled = stability(X, sweep, method.name, labels=labels[some], **resampling)
        except ValueError as error:  # too few rows, above all: the clusters are still a result
            if source.ranks.failed:
                raise
            notes.append(f"Stability could not be assessed: {str(error).rstrip('.')}.")
    if resampled is not None and widths is not None:
        # One silhouette, and the sizes of all rows, everywhere in the study.
        shared = {"size": sizes, "silhouette": to_host(widths.cluster_means)}
        table = resampled.table.reindex(sizes.index).assign(**shared)
        resampled = replace(resampled, table=table, silhouette=widths.mean)
    return Clustering(
        labels=labels,
        numbers=numbers,
        sizes=sizes,
        means=means,
        fit=fit,
        options=options if sweep is None else sweep.options,
        metric=bound.space.name,
        sweep=sweep,
        wss=within,
        silhouette=widths,
        stability=resampled,
        distances=None if bound.space.is_euclidean else space,
        notes=tuple(notes),
        noise=cohort.n - int(sizes.sum()),
    )


def sweep_beside(cohort: Cohort, found: Clustering, plan: Plan) -> tuple[ChooseKResult, int] | None:
    """Other k than the one that was given, and how many rows they were tried on.

    It decides nothing, so it takes few rows, and does not improve on the best start.
    """
    if plan.k is None:
        return None
    rows, weights = cohort.shown.data, cohort.weights
    most = _BESIDE_ROWS if plan.method.label_tables else _BESIDE_ROWS // 5
    if len(rows) > (most := max(_BESIDE_ROWS // 20, min(most, _BESIDE_CELLS // rows.shape[1]))):
        labels = cohort.of_shown(found.labels)
        some, _ = sample_by_cluster(labels, most, plan.seed, at_least=1)
        rows, weights = rows.iloc[some], None if weights is None else weights[some]
    X, metric = _as_taken(rows, plan)
    last = max(DEFAULT_KS[-1], plan.k + 2)
    ks = range(last - len(DEFAULT_KS) + 1, min(last + 1, len(rows)))
    tuned = {name: getattr(found.fit, name) for name in plan.method.tuned}
    quick = {plan.method.improving: False} if plan.method.improving else {}
    run: dict[str, Any] = {
        "rng": plan.seed,
        "device": plan.device,
        **quick,
        **plan.fitting,
        **tuned,
    }
    try:
        criteria = plan.method.criteria
        sweep = choose_k(
            X, plan.method.name, ks, criteria=criteria, metric=metric, weights=weights, **run
        )
    except (ValueError, MemoryError):  # such as too few rows: the clusters are still a result
        return None
    return sweep, len(rows)


def _as_taken(rows: Any, plan: Plan) -> tuple[Any, str | None]:
    """The rows or their distances, and any metric that is still to be applied."""
    if not plan.method.takes_distances:
        return rows, None
    if plan.missing == "keep" or plan.power is not None:
        return dist(rows, plan.metric, p=plan.power), None
    return rows, plan.metric  # some distances would not give the references their columns back


def _subset(rows: Any, positions: HostArray) -> Any:
    if isinstance(rows, pd.DataFrame):
        return rows.iloc[positions]
    return replace(rows.subset(positions), on_disk=True)  # which keeps its labels short


def _of_all_ranks(widths: SilhouetteResult, source: Rows) -> SilhouetteResult:
    """Few rows are scored, and the figure needs them all."""
    if source.ranks is ALONE:
        return widths
    own = {name: getattr(widths, name) for name in ("widths", "neighbors", "labels", "weights")}
    own["rows"] = None if widths.rows is None else np.asarray(widths.rows) + source.first
    every: dict[str, Any] = {k: v if v is None else source.ranks.concat(v) for k, v in own.items()}
    return replace(widths, **every)


def _with_starts(plan: Plan, n: int) -> dict[str, Any]:
    starts = next((starts for rows, starts in _STARTS if n <= rows), None)
    improves = plan.method.improving and plan.fitting.get(plan.method.improving, True)
    improves = improves and plan.fitting.get("algorithm") != "lloyd"
    more = {"nstart": starts} if starts and "nstart" in plan.method.options and not improves else {}
    return more | plan.fitting


def _numbered(
    rows: Any, cohort: Cohort, found: Labelling, k: int
) -> tuple[HostArray, pd.Series, pd.DataFrame]:
    """The number, from 1 by rising mean or falling size, of each old label; the sizes and means."""
    order, means = np.argsort(-found.sizes, kind="stable"), np.empty((found.k, 0))
    if cohort.numeric:
        numeric = rows[cohort.numeric] if isinstance(rows, pd.DataFrame) else rows
        data = check_array(numeric, allow_missing=True, maybe_distances=False, stream=True)
        means, totals = cluster_means(data, found), found.sizes
        if (weights := cohort.weights) is not None:
            totals = np.bincount(found.codes, weights := weights / weights.mean())
            sums = [np.bincount(found.codes, weights * column) for column in numeric.to_numpy().T]
            means = np.column_stack(sums) / totals[:, None]
        if not cohort.parts:  # shares and log-ratios add up to the same in every row
            order = np.argsort(low_to_high(means, totals))

    # A component that won no row may still win a new one, so it is numbered too, last.
    ranked = found.clusters[order]
    empty = np.setdiff1d(np.arange(max(k, ranked.max() + 1)), ranked)
    numbers = np.argsort(np.r_[ranked, empty]) + 1
    index = pd.RangeIndex(1, found.k + 1, name="cluster")
    return (
        numbers,
        pd.Series(found.sizes[order], index, name="size"),
        pd.DataFrame(means[order], index, cohort.numeric),
    )
