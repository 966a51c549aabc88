"""Whether the clusters are more than slices of a continuum, and how that was judged."""

from collections.abc import Iterator

from .._core.prose import counted, in_prose
from .._core.rounding import fixed
from .._validation.separation import LEAST_MARGIN
from .._validation.stability import StabilityResult
from .findings import Findings
from .references import Citations

_NO_TEST: dict[str | None, str] = {
    "distances": "the test for distinct groups needs the columns behind the distances",
    "one_column": "the test for distinct groups needs two columns",
    "rare_clusters": "the test for distinct groups needs two clusters with 1% of the rows each",
    "uneven_weights": "the weights are too uneven for the test for distinct groups",
}
_MANY_COLUMNS = 100


def verdict(findings: Findings) -> str:
    found = findings.found
    if found.silhouette is None:
        return "Only one cluster was found, so these data give no evidence of distinct profiles."
    columns = len(findings.cohort.record.columns)
    sentences = [_separation(found.silhouette.mean, found.stability, found.noise, columns)]
    sets = [each for each in findings.patterns.identical if each.cluster]
    alike, wholly = sorted({each.cluster or 0 for each in sets}), all(each.fills for each in sets)
    if found.stability is not None:
        sentences.append(_stability(found.stability))
    if alike:
        which = f"Cluster {alike[0]} is" if len(alike) == 1 else f"Clusters {in_prose(alike)} are"
        sentences.append(
            f"{which} {'wholly' if wholly else 'largely'} made of identical rows, which stand "
            "apart and stay together whether or not there are exposure profiles."
        )
    return " ".join(sentences)


def _separation(width: float, result: StabilityResult | None, noise: int, columns: int) -> str:
    if result is not None and result.untested == "one_group":
        apart = "noise and any outlying rows" if noise else "a few outlying rows"
        return (
            f"Apart from {apart}, all are in one cluster, so these data give no "
            "evidence of distinct groups."
        )
    if result is None or (test := result.test) is None:
        untested = None if result is None else result.untested
        why = _NO_TEST.get(untested, "no test for distinct groups was run")
        return (
            f"The mean silhouette width is {fixed(width, 2)}. That alone does not show that the "
            f"groups are distinct, and {why}."
        )
    continuum = "The clusters may be no more than divisions of a continuum."
    if not test.divided:
        return (
            f"There is no evidence of distinct groups: clustered afresh for the test, "
            f"{test.rows:,} rows formed one group, outliers aside. {continuum}"
        )
    figures = f"p = {test.p_value:.2g}"
    if len(test.reference_silhouette):
        # The test has its own sample and its own fit, so its width may differ from the study's.
        figures = (
            f"silhouette width in the test {fixed(test.silhouette, 3)} against "
            f"{fixed(test.reference_silhouette.mean(), 3)}; {figures}"
        )
    reference = "data with the same distributions and correlations but no clusters"
    if test.distinct:
        return f"The clusters are better separated than those cut from {reference} ({figures})."
    if test.p_value <= test.level:
        if columns >= _MANY_COLUMNS and test.silhouette < 2 * LEAST_MARGIN:
            continuum = (
                f"But {columns:,} columns make all widths small, so groups that differ in few of "
                "them fall short of it too."
            )
        return (
            f"The groups cannot be called distinct: the separation exceeds that in {reference} "
            f"({figures}), but by less than the required margin of {LEAST_MARGIN}. {continuum}"
        )
    return (
        "There is no evidence of distinct groups: the separation does not significantly exceed "
        f"that in {reference} ({figures}, where {test.level:.2g} was required). {continuum}"
    )


def _stability(result: StabilityResult) -> str:
    stable, k = int(result.stable.sum()), len(result.stable)
    some = f"{stable} of the {k} clusters {'is' if stable == 1 else 'are'}"
    some = {0: "No cluster is", k: "Every cluster is"}.get(stable, some)
    return f"{some} stable under resampling."


def how_judged(findings: Findings, cite: Citations) -> Iterator[str]:
    """The sentences of the methods paragraph on separation and stability."""
    found = findings.found
    if (widths := found.silhouette) is not None:
        sampled = ""
        if widths.rows is not None:
            sampled = (
                f" of {len(widths.rows):,} random observations, stratified by cluster, each "
                f"against all the others (standard error {widths.standard_error:.2g})"
            )
        yield (
            f"Separation was measured in {findings.distances} by the silhouette width "
            f"({cite('Rousseeuw, 1987')}){sampled}."
        )
    if (result := found.stability) is None:
        return
    within = ""
    if result.resampled_rows < findings.cohort.n:
        within = f" of {result.resampled_rows:,} random observations, stratified by cluster"
    yield (
        "Stability was measured by each cluster's mean Jaccard similarity over "
        f"{counted(result.bootstraps, 'bootstrap resample')}{within} ({cite('Hennig, 2007')})."
    )
    if (test := result.test) is None:
        return
    yield (
        "In a Monte Carlo test for distinct groups, we compared the mean silhouette width of "
        f"{test.rows:,} observations with those of {test.references} reference data sets of the "
        "same size, which had each variable's own values and the same correlations but no "
        "clusters (a Gaussian copula, whose first principal component could be skewed)."
    )
    if result.weighted:
        yield "For that test, observations were drawn with chances in proportion to their weights."
    if test.criterion is not None:
        yield "The data and each reference chose their number of clusters by the same criterion."
    if small := list(result.small_clusters):
        which = f"Cluster {small[0]} was" if len(small) == 1 else f"Clusters {in_prose(small)} were"
        yield f"{which} too small to count as a group in the test."
    yield (
        f"We called groups distinct if the one-sided p was at most {test.level:.2g} and the width "
        f"exceeded the references' mean by at least {LEAST_MARGIN}."
    )
