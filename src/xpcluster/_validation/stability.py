"""Whether clusters survive resampling, and whether data that has none would give as good ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .._cluster.methods import METHODS
from .._cluster.numbering import cluster_means, low_to_high
from .._core.arguments import Seed, child_streams, generator, whole_number
from .._core.devices import HostArray, to_host
from .._core.notebook import as_html
from .._core.notes import Note
from .._core.options import OptionError
from .._core.progress import track
from .._core.types import Distances, Labels, Mirrored, Table, Values
from .._distance.row_weights import count_weighted, weighted_rows, weights_at
from .._inputs.arrays import Data, check_array
from .._inputs.labels import Labelling, check_labels
from .._inputs.sampling import sample_by_cluster
from .bootstrap import bootstrap_jaccard
from .bound_method import BoundMethod, bind_method
from .choose_k import ChooseKResult
from .copula import Copula
from .criteria import CRITERIA
from .refits import Refit, labelled
from .separation import TEST_ROWS, SeparationTest, could_be_group, is_small, separation_test
from .silhouette import rows_per_cluster, silhouettes, usual_sample

Untested: TypeAlias = Literal[
    "not_asked", "distances", "one_column", "one_group", "rare_clusters", "uneven_weights"
]

STABLE = 0.75  # Hennig's guide to the mean Jaccard similarity
# So many references are resampled too, each once for every so many resamples of the data.
_RESAMPLED_REFERENCES, _ONE_IN = 5, 10
# Below so many rows, a small part of the table would leave the test with hardly any power.
_FEWEST_THINNED = 100
_WHY_UNTESTED = {
    "distances": "There is no reference, which needs the columns behind the distances.",
    "one_column": "There is no reference: one with the same values in one column is the data.",
    "one_group": "Outliers aside, the rows are not divided, so there are no groups to test.",
    "rare_clusters": "There is no reference: the test needs two clusters with 1% of the rows each.",
    "uneven_weights": "There is no reference: drawing by these weights leaves too few rows.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StabilityResult:
    """What `stability` found.

    Attributes
    ----------
    table
        A frame with a row for each cluster: ``size``, ``jaccard``, ``silhouette`` and, if there is
        a test, ``reference_jaccard`` and ``reference_silhouette``. Those are of the cluster of the
        same rank in mean exposure, in five references cut into as many clusters, or else NaN.
    jaccard
        Each cluster's mean Jaccard similarity to its best match after resampling.
    silhouette
        The mean silhouette width.
    p_value, distinct
        From `test`. If the rows are not divided, outliers aside, they are 1 and False. Where there
        can be no test they are None.
    test, untested
        The `SeparationTest`, or else why there is none: "not_asked", "distances", "one_column",
        "one_group", "rare_clusters" or "uneven_weights".
    small_clusters
        The labels of the clusters that were too small to count as groups in the test.
    reference_jaccard, reference_silhouette
        The mean Jaccard similarity of each reference that was resampled, and the test's widths.
    bootstraps, rows, resampled_rows
        The number of resamples, of rows, and of rows that the resamples were drawn from. If those
        are fewer, they are a random sample stratified by cluster. Rows of weight 0 are not counted.
    weighted
        Whether the rows had weights. If those differ, no reference is resampled.
    """

    table: pd.DataFrame
    jaccard: Mirrored
    silhouette: float
    p_value: float | None
    distinct: bool | None
    test: SeparationTest | None
    untested: Untested | None
    small_clusters: tuple[Any, ...]
    reference_jaccard: HostArray
    reference_silhouette: HostArray
    bootstraps: int
    rows: int
    resampled_rows: int
    method: str
    weighted: bool = False
    _about_metric: tuple[Note, ...]

    @property
    def stable(self) -> pd.Series:
        """A Series: whether each cluster has two rows and a Jaccard similarity of 0.75 or more."""
        return ((self.table["jaccard"] >= STABLE) & (self.table["size"] > 1)).rename("stable")

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the test found, and what was sampled, in sentences."""
        return (*_comparisons(self), *remarks(self))

    def __repr__(self) -> str:
        head = (
            f"StabilityResult(method={self.method!r}, bootstraps={self.bootstraps}, "
            f"distinct={self.distinct})"
        )
        return "\n".join([head, self.table.to_string(float_format="{:.3f}".format), *self.notes])

    def _repr_html_(self) -> str:
        facts = self.method, f"{self.bootstraps} resamples"
        return as_html("StabilityResult", facts, self.table, self.notes)


def stability(
    X: Table | Distances,
    k: int | ChooseKResult | None = None,
    method: str | None = None,
    *,
    labels: Labels | None = None,
    metric: str | None = None,
    weights: Values | None = None,
    bootstraps: int = 100,
    references: int = 39,
    sample: int = 5_000,
    rng: Seed = None,
    device: str | None = None,
    **options: Any,
) -> StabilityResult:
    """Bootstrap Jaccard similarity of each cluster (Hennig 2007), and a test for distinct groups.

    Cutting a single elongated or skewed cloud gives stable clusters and a fair silhouette too. So
    the silhouette is tested against references that have each column's own values and the same
    correlations, but no clusters.

    Parameters
    ----------
    X, method, metric, rng, device, **options
        As in `choose_k`; k-means by default. DBSCAN takes no k, but ``eps=``.
    k
        The number of clusters or, if the data chose it, the result of `choose_k`. Each reference
        then chooses too. The result brings its method, metric, weights and options, other
        than `nstart`, `recombine` and `split_merge`. Resamples use those two only if they are set
        here.
    labels
        The clusters to assess, if the method has found them already. They imply `k`.
    weights
        A non-negative weight for each row, for k-means. The fits, similarities and widths are
        weighted. The test keeps each row with a chance in proportion to its weight, so that it has
        a sample of the population that needs no weights.
    bootstraps
        Resamples of the data. A row drawn twice is used once, as in R's `fpc::clusterboot`. For
        DBSCAN it is used twice, since thinner data would have other clusters at the same eps.
    references
        Data sets with no clusters. A verdict needs 19, and 0 leaves out the test.
    sample
        Above so many rows, resampling works within a random sample of this size, which includes
        every cluster. The test takes 1,000 of those. DBSCAN always takes all the rows.

    Returns
    -------
    StabilityResult
        Each cluster's Jaccard similarity, and the test's verdict.

    References
    ----------
    Hennig, C. (2007). Computational Statistics and Data Analysis, 52, 258-271.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, k=3, separation=3, rng=0)
    >>> found = xc.stability(X, xc.choose_k(X, "ward"), bootstraps=20, rng=0)
    >>> found.distinct, found.p_value
    (True, 0.025)
    """
    sweep = criterion = None
    if isinstance(k, ChooseKResult):
        sweep, criterion, k = k, k.criterion, None
        method, metric, options = _as_in_sweep(sweep, method, metric, options)
        if labels is None and sweep.k == 1:
            raise ValueError("choose_k suggests a single cluster, so there is nothing to assess")
        labels = sweep.labels(sweep.k) if labels is None else labels
    bound = bind_method(X, "kmeans" if method is None else method, metric, options)
    bound = bound.with_weights(weights) if sweep is None else _weighted_as(sweep, bound, weights)
    n = bound.n if bound.weights is None else count_weighted(bound.weights)
    bootstraps = whole_number(bootstraps, "bootstraps")
    references = whole_number(references, "references", least=0)
    sample = whole_number(sample, "sample", least=10)
    base = (
        None
        if labels is None
        else check_labels(labels, bound.space.source, bound.space.output.index)
    )
    if bound.method.takes_k:
        k = _checked_k(k, base, min(n, sample))
    elif k is not None:
        raise ValueError(f"{method} finds its own number of clusters; leave out k")
    else:
        sample = bound.n
    random = generator(rng)

    with bound.on(device, 2 * bootstraps * min(bound.n, sample) ** 2) as bound:
        base = base or bound.labellings([k], random)[0]
        if not base.k:
            raise ValueError("no row is in a cluster, so there is nothing to assess")
        own, matching, *streams = child_streams(random, 3 + references)
        widths, mean_width = _widths(bound, base, own)
        rows, codes, stands_for = _to_resample(bound, base, sample, own)
        pool = bound.subset(rows)
        untested: Untested | None = None if references else "not_asked"
        alike, alike_codes, small = pool, codes, is_small(base.sizes, bound.n)
        resampled, each = min(references, _RESAMPLED_REFERENCES), -(-bootstraps // _ONE_IN)
        if references and bound.weights is not None and bound.weights.low < bound.weights.high:
            # Unweighted references of fewer rows say nothing of a weighted Jaccard similarity.
            resampled = 0
            if thinned := _thinned(base, bound.weights, sample, own):
                kept, small = thinned
                alike, alike_codes = bound.subset(kept), base.codes_at(kept)
            else:
                untested = "uneven_weights"
        groups, group_codes = _without(small, alike, alike_codes)
        untested = untested or _why_untested(alike, groups, base.sizes, small)

        steps = bootstraps + (0 if untested else references + resampled * each)
        with track("stability", steps, "fits") as advance:
            jaccard = bootstrap_jaccard(pool, codes, bootstraps, own, advance, stands_for)
            columns = {"size": base.sizes, "jaccard": jaccard, "silhouette": widths}
            test, reference_jaccard = None, np.empty(0)
            if not untested:
                tested, ks = _to_test(groups, group_codes, small, sweep, own)
                copula = tested.copula(streams[0])
                test = separation_test(tested, copula, ks, criterion, streams, advance)
                by_cluster = np.full((2, base.k), np.nan)
                if resampled:
                    copula = copula if tested.n == groups.n else groups.copula(matching)
                    by_cluster[:, ~small], reference_jaccard = _resampled_references(
                        groups, copula, group_codes, resampled, each, matching, advance
                    )
                columns["reference_jaccard"], columns["reference_silhouette"] = by_cluster

    p_value, distinct = (1.0, False) if untested == "one_group" else (None, None)
    return StabilityResult(
        table=pd.DataFrame(columns, index=pd.Index(base.clusters, name="cluster")),
        jaccard=bound.space.output.vector(jaccard, "jaccard", base.clusters, "cluster"),
        silhouette=mean_width,
        p_value=test.p_value if test else p_value,
        distinct=test.distinct if test else distinct,
        test=test,
        untested=untested,
        small_clusters=tuple(base.clusters[small].tolist()),
        reference_jaccard=reference_jaccard,
        reference_silhouette=test.reference_silhouette if test else np.empty(0),
        bootstraps=bootstraps,
        rows=n,
        resampled_rows=len(rows),
        method=bound.method.name,
        weighted=bound.weights is not None,
        _about_metric=tuple(bound.notes),
    )


def _as_in_sweep(
    sweep: ChooseKResult, method: str | None, metric: str | None, options: dict[str, Any]
) -> tuple[str, str, dict[str, Any]]:
    for name, given, used in (("method", method, sweep.method), ("metric", metric, sweep.metric)):
        if given not in (None, used):
            raise ValueError(f"{name}={given!r} was given, but k was chosen with {used}")
    effort = "nstart", METHODS[sweep.method].improving
    inherited = {name: value for name, value in sweep.options.items() if name not in effort}
    return sweep.method, sweep.metric, inherited | options


def _weighted_as(sweep: ChooseKResult, bound: BoundMethod, weights: Any) -> BoundMethod:
    inherited = bound.with_weights(sweep.weights)
    if (given := bound.with_weights(weights).weights) is not None:
        used, every = inherited.weights, slice(0, bound.n)
        if used is None or not np.array_equal(weights_at(given, every), weights_at(used, every)):
            raise OptionError(
                "weights", "are not those with which k was chosen. Give them to choose_k."
            )
    return inherited


def _to_resample(
    bound: BoundMethod, base: Labelling, sample: int, rng: Seed
) -> tuple[HostArray, HostArray, HostArray | None]:
    """The rows that resamples are drawn from, their codes, and how much each stands for, if that
    differs."""
    floor, source = rows_per_cluster(sample, base), bound.space.source
    if bound.weights is None:
        rows, stands_for = sample_by_cluster(base, sample, rng, at_least=floor)
    else:
        counted = weighted_rows(bound.weights)
        strata = check_labels(base.codes_at(counted), replace(source, values=counted[:, None]))
        rows, stands_for = sample_by_cluster(strata, sample, rng, at_least=floor)
        rows, stands_for = counted[rows], stands_for * weights_at(bound.weights, counted[rows])
    everyones = source.gather([(source.first + rows, base.codes_at(rows), stands_for)])
    rows, codes, stands_for = map(np.concatenate, zip(*everyones, strict=True))
    return rows, codes, None if bound.weights is None and len(rows) == bound.n else stands_for


def _thinned(
    base: Labelling, weights: Data, most: int, random: np.random.Generator
) -> tuple[HostArray, HostArray] | None:
    """Rows that are an equal-probability sample of the population, and which clusters are small
    in it. None if it is too small to test, or has lost the groups that the table has.

    Drawing by weight with replacement would repeat rows, and repeats pass for clusters.
    """
    own = weights_at(weights, slice(0, weights.n))
    kept = np.flatnonzero(random.random(len(own)) * own.max() < own)
    if len(kept) < min(_FEWEST_THINNED, np.count_nonzero(own) / 2):
        return None
    before, small = (
        is_small(np.bincount(base.codes[rows] + 1, minlength=base.k + 1)[1:], len(rows))
        for rows in (np.flatnonzero(own), kept)
    )
    if np.count_nonzero(~small) < 2 <= np.count_nonzero(~before):
        return None
    return kept[sample_by_cluster(base.codes[kept], most, random, at_least=1)[0]], small


def _checked_k(k: int | None, base: Labelling | None, rows: int) -> int:
    k = base.k if k is None and base is not None else whole_number(k, "k", least=2)
    if base is not None and (base.k != k or k < 2):
        raise ValueError(f"labels must hold k = {max(k, 2)} clusters, and holds {base.k}")
    if 2 * k > rows:
        raise ValueError(f"{rows} rows are too few to resample {k} clusters; {2 * k} are needed")
    return k


def _widths(bound: BoundMethod, labelling: Labelling, rng: Seed) -> tuple[HostArray, float]:
    """Each cluster's mean silhouette width, and the mean of all rows."""
    if labelling.k < 2:
        return np.full(labelling.k, np.nan), np.nan
    (scored,) = silhouettes(bound.space, [labelling], usual_sample(bound.n), rng, bound.weights)
    return to_host(scored.cluster_means), scored.mean


def _without(
    small: HostArray, pool: BoundMethod, codes: HostArray
) -> tuple[BoundMethod, HostArray]:
    """The rows of the other clusters, and their codes among those.

    A reference would deal an outlier's values out to several rows, and spend its clusters on them.
    A method with no k to spend keeps its rows, since its clusters depend on their density.
    """
    codes = np.append(np.where(small, -1, np.cumsum(~small) - 1), -1)[codes]
    if not pool.method.takes_k or small.all():
        return pool, codes
    return pool.subset(np.flatnonzero(codes >= 0)), codes[codes >= 0]


def _why_untested(
    pool: BoundMethod, groups: BoundMethod, sizes: HostArray, small: HostArray
) -> Untested | None:
    if not pool.has_columns:
        return "distances"
    if np.count_nonzero(~small) < 2:
        return "rare_clusters" if could_be_group(sizes[small]).any() else "one_group"
    values = groups.columns()
    varying = np.fmin.reduce(values) < np.fmax.reduce(values)
    return "one_column" if varying.sum() < 2 else None


def _to_test(
    groups: BoundMethod, codes: HostArray, small: HostArray, sweep: ChooseKResult | None, rng: Seed
) -> tuple[BoundMethod, list[int]]:
    """The rows to test, and the numbers of clusters to try on them."""
    if not groups.method.takes_k:
        return groups, []
    rows, _ = sample_by_cluster(codes, TEST_ROWS, rng, at_least=1)
    # The data needed its small clusters to reach its groups, so a reference may have as many.
    ks = range(np.count_nonzero(~small), len(small) + 1) if sweep is None else sweep.table.index
    return groups.subset(rows), list(map(int, ks))


def _resampled_references(
    groups: BoundMethod,
    copula: Copula,
    codes: HostArray,
    count: int,
    bootstraps: int,
    random: np.random.Generator,
    advance: Callable[[int], object],
) -> tuple[HostArray, HostArray]:
    """The Jaccard similarity and width of each group's counterpart, (2, groups), in references cut
    into as many clusters; and each reference's mean Jaccard similarity."""
    base, means, alike = check_labels(codes), [], []
    references = [groups.reference(copula.donors(random)) for _ in range(count)]
    refits = [
        Refit(each, [each.distinct_rows(base.k) if groups.method.takes_k else None], random)
        for each in references
    ]
    for (reference, *_), (found,) in labelled(refits):
        if found.k < 2:
            advance(bootstraps)
            continue
        jaccard = bootstrap_jaccard(reference, found.codes, bootstraps, random, advance)
        means.append(jaccard.mean())
        if found.k == base.k:
            widths = _widths(reference, found, random)[0]
            alike.append(np.array([jaccard, widths])[:, np.argsort(_ranks(reference, found))])
    by_rank = np.mean(alike, axis=0) if alike else np.full((2, base.k), np.nan)
    return by_rank[:, _ranks(groups, base)], np.array(means)


def _ranks(bound: BoundMethod, labelling: Labelling) -> HostArray:
    data = check_array(bound.columns(), allow_missing=True, maybe_distances=False)
    return low_to_high(cluster_means(data, labelling), labelling.sizes)


def _comparisons(result: StabilityResult) -> Iterator[Note]:
    if len(result.reference_jaccard):
        own = result.table["jaccard"].drop(list(result.small_clusters)).mean()
        yield _beside("Jaccard similarity", own, result.reference_jaccard)
    if result.test and result.test.divided and len(result.reference_silhouette):
        yield _beside("silhouette width", result.test.silhouette, result.reference_silhouette)


def remarks(result: StabilityResult) -> Iterator[Note]:
    """The notes that a figure of the result does not draw."""
    yield from result._about_metric
    if result.weighted:
        yield Note(
            "weighted",
            "The fits, and each cluster's similarity and width, are weighted; counts are not.",
        )
    if result.untested in _WHY_UNTESTED:
        yield Note("untested", _WHY_UNTESTED[result.untested])
    if test := result.test:
        verdict = {
            True: "The clusters are better separated than in data with no clusters",
            False: "The test does not show distinct groups",
            None: "The references are too few for a verdict",
        }[test.distinct]
        margin = f", margin {test.margin:z.3f}" * test.divided
        yield (
            Note(
                "verdict",
                f"{verdict} (p = {test.p_value:.2g}{margin}, from {test.references} "
                f"reference{'s' * (test.references > 1)} of {test.rows:,} rows).",
            )
        )
        if result.weighted:
            yield Note(
                "thinned",
                "The test's rows were drawn with chances in proportion to their weights, and then "
                "counted alike.",
            )
        if not test.divided:
            yield Note(
                "undivided",
                "Clustered afresh for the test, the data gave one group and any outliers.",
            )
        if test.criterion:
            yield Note(
                "chosen_k", f"Each reference chose its own k, by {CRITERIA[test.criterion]}."
            )
        if undivided := test.references - len(test.reference_silhouette):
            yield Note(
                "undivided_references",
                f"In {undivided} of the references, {result.method} found no two groups.",
            )
        if small := ", ".join(map(str, result.small_clusters)):
            yield Note(
                "small_clusters", f"Clusters too small to count as groups in the test: {small}."
            )
    if result.resampled_rows < result.rows:
        yield (
            Note(
                "sampled",
                f"Resamples were drawn from {result.resampled_rows:,} random rows of the "
                f"{result.rows:,}, with some of every cluster.",
            )
        )


def _beside(measure: str, value: float, reference: HostArray) -> Note:
    low, high = f"{reference.min():.2f}", f"{reference.max():.2f}"
    span = low if low == high else f"{low} to {high}"
    return Note(
        "comparison", f"The mean {measure} is {value:.2f}, against {span} in data with no clusters."
    )
