"""What a reader should know before trusting the clusters, each with its remedy."""

from collections.abc import Iterator

from .._cluster.kmeans.result import KMeansResult
from .._cluster.result import Fit
from .._core.options import spell
from .._core.prose import counted, in_prose, listed, share
from .._core.rounding import fixed_beside
from .._prepare.record import Reason
from .._validation.separation import is_small
from .._validation.stability import STABLE
from .findings import Findings, clusters_in_prose
from .ids import id_cautions
from .patterns import IdenticalRows
from .timing import rows_are_days

_MANY_EXCLUDED = 1 / 3
_MANY_STARTS = 1000
DOUBTFUL = 0.6  # Hennig's guide to the mean Jaccard similarity


def jaccard_in_print(value: float) -> str:
    return fixed_beside(value, 2, (DOUBTFUL, STABLE))


def cautions(findings: Findings) -> tuple[str, ...]:
    source = findings.source
    return (
        *id_cautions(source.id, source.id_record),
        *_about_data(findings),
        *(caution for each in source.widenings for caution in each.cautions),
        *_about_composition(findings),
        *_about_time(findings),
        *_about_patterns(findings),
        *_about_clusters(findings),
    )


def _about_data(findings: Findings) -> Iterator[str]:
    record = findings.cohort.record
    # A grid's mask, such as the sea, is no loss.
    masked = 0 if findings.source.grid is None else record.empty_rows
    rows = record.rows - masked
    for note in findings.cohort.notes:
        if note.kind != "substituted" and not (note.kind == "gaps" and 2 * masked > record.rows):
            yield note
    if (lost := rows - record.kept) > _MANY_EXCLUDED * rows:
        rule = "regression" if len(findings.cohort.numeric) > 1 else "median"
        imputing = f", or compare with {spell('missing', rule)}" * (record.missing == "drop")
        remedy = f"Leave the columns with most of them out with {spell('exclude')}{imputing}."
        if record.divisors:  # which can be neither left out nor imputed
            remedy = "The exclusions name the columns that have them."
        yield (
            f"{share(lost, rows)} of the rows{' with any value' * bool(masked)} were excluded for "
            f"missing values, and may differ from the rest. {remedy}"
        )
    cells = record.kept * len(record.columns)
    imputed = sum(column.missing for column in record.columns.values()) * (record.missing != "keep")
    if imputed > _MANY_EXCLUDED * cells:
        yield (
            f"{share(imputed, cells)} of the values were imputed, and may shape the clusters. "
            f"Compare with {spell('missing', 'drop')}."
        )
    source = findings.source
    steps = source.selection.excluded if source.selection else {}
    for (kind, condition), rows in steps.items():
        if kind == "unknown" and rows > _MANY_EXCLUDED * (rows + source.total_selected):
            yield (
                f"{counted(rows, 'row')} lack a value to test {condition}, and were left out. To "
                "keep them, add 'or NAME is missing'."
            )
    for (kind, file), absent in steps.items():
        if kind == "absent" and absent > _MANY_EXCLUDED * (eligible := int(source.eligible.sum())):
            remedy = " If it holds a subsample of the survey, use that subsample's weights."
            yield (
                f"{share(absent, eligible)} of the eligible rows are not in {file}, and may differ "
                f"from the rest.{remedy * (findings.tables.weight is not None)}"
            )
    chosen = {Reason.NOT_ASKED, Reason.COVARIATE, Reason.EXCLUDED}
    if findings.plan.columns is None and not chosen & {w.reason for w in record.left_out.values()}:
        yield (
            "No columns were named, so all that look like measurements were taken. If any is an "
            f"outcome or a covariate, name the exposures in {spell('columns')} or the others in "
            f"{spell('covariates')}."
        )


def _about_composition(findings: Findings) -> Iterator[str]:
    if findings.cohort.parts and findings.plan.describing.get("cluster_names") is not None:
        yield (
            "A composition has no low and high, so the clusters are numbered, and named, by "
            "falling size. Check each name against its profile."
        )


def _about_time(findings: Findings) -> Iterator[str]:
    yield from findings.date_cautions
    dates, tested = findings.dates, findings.plan.describing.get("tests")
    if tested and dates is not None and rows_are_days(dates, findings.source):
        yield (
            "The covariates' tests treat the rows as independent, which days in a series seldom "
            "are, so their p-values may be too small."
        )
    if periods := findings.lost_periods:
        each = (f"{period} ({counted(period.rows, 'row')})" for period in periods)
        yield (
            f"The exclusions removed every row of {in_prose(each, 8)}, so the clusters say nothing "
            f"of that time. If a few columns are the cause, leave them out with {spell('exclude')}."
        )


def _about_patterns(findings: Findings) -> Iterator[str]:
    patterns, columns = findings.patterns, findings.cohort.record.columns
    if filled := patterns.mostly_filled:
        harm = "The few other rows may decide the clusters."
        if divisors := [columns[name].divide_by for name in filled if columns[name].divide_by]:
            harm = (
                f"Divided by {in_prose(dict.fromkeys(divisors))}, that value varies from row to "
                "row, and may make clusters of its own."
            )
        yield (
            f"One value fills most rows of {listed(filled, 30)}, as a filled-in detection limit "
            f"does. {harm} Consider leaving such columns out with {spell('exclude')}."
        )
    for rows in patterns.identical:
        yield _about_identical(rows, findings)
    if twins := [f"{a!r} with {b!r}" for a, b in patterns.twins]:
        yield (
            f"Nearly the same measurement counts twice: {in_prose(twins, 5)}. Leave one of each "
            f"pair out with {spell('exclude')}."
        )


def _about_identical(identical: IdenticalRows, findings: Findings) -> str:
    cohort = findings.cohort
    sample = " of those sampled" * cohort.sampled
    finding = f"{identical.rows:,} rows{sample} are identical"
    if identical.cluster is not None:
        size = identical.cluster_rows
        finding = f"Cluster {identical.cluster} is {size:,} identical rows{sample}"
        if not identical.fills:
            part = f"{identical.in_cluster:,} of the {size:,} rows{' sampled' * cohort.sampled}"
            finding = f"In cluster {identical.cluster}, {part} are identical"
    if identical.undetected:
        return f"{finding}: each of their values is a non-detect, or its column's least."
    before = " before the division" * bool(cohort.record.divisors)
    name, value, holding = identical.marker
    others = f"they and {counted(holding - identical.rows, 'other row')}{sample}"
    return (
        f"{finding}: they agree in every clustered measurement{before}, far beyond chance. They "
        "look filled in or copied, and are then no exposure profile. To read as missing the value "
        f"that {others if holding > identical.rows else 'they'} hold in one column, say "
        f"{spell('na', {name: [value]})}."
    )


def _about_clusters(findings: Findings) -> Iterator[str]:
    found, cohort, plan = findings.found, findings.cohort, findings.plan
    yield from found.fit.notes
    if not found.fit.converged:
        yield (
            "The fit stopped before it converged, so its clusters may be wrong. Raise "
            f"{spell('max_iter')}."
        )
    if found.sweep is not None and 2 < found.sweep.k == found.sweep.table.index[-1]:
        yield (
            f"k = {found.sweep.k} is the most that was tried, so more clusters may score better. "
            f"Widen the range of {spell('k')}."
        )
    sizes = found.sizes
    if len(outliers := sizes[is_small(sizes.to_numpy(), cohort.n)]):
        skewed = any(note.kind == "skew" for note in cohort.notes)
        yield (
            f"Tiny {clusters_in_prose(outliers)}: perhaps outliers rather than a profile. Find "
            f"the rows in {findings.source.labels_file} and check them. Then "
            f"{'take logs, or ' * skewed}run again without them, or with another "
            f"{spell('method')}."
        )
    if len(withheld := findings.profiles.withheld):
        yield (
            f"The statistics of {clusters_in_prose(withheld)} would show individual rows, so the "
            "tables give only the count, and the profiles, box plots and model leave the rows "
            f"out. If they are not people, lower {spell('min_cell')}."
        )
    if cohort.n <= 100_000:
        yield from _about_search(found.fit)
    if found.stability is not None and len(
        weak := sizes[found.stability.table["jaccard"] < DOUBTFUL]
    ):
        fewer = plan.method.takes_k and found.k > 2
        remedy = f"fewer clusters with {spell('k')}" if fewer else "other options or another method"
        yield (
            f"Resampling does not recover {clusters_in_prose(weak)}: the Jaccard similarity is "
            f"under {DOUBTFUL}. Try {remedy}."
        )


def _about_search(fit: Fit) -> Iterator[str]:
    reseed = f"See whether another {spell('rng')} gives much the same clusters."
    if (settled := getattr(fit, "settled", None)) is False:
        yield f"The best solution seldom recurred, so a better one may exist. {reseed}"
    if settled is None and isinstance(fit, KMeansResult) and fit.n_best == 1 < fit.n_finished:
        starts = len(fit.start_withinss)
        ended = f"{starts} starts"
        if fit.n_finished < starts:
            ended = f"the {fit.n_finished} starts that were run to the end"
        remedy = reseed if starts >= _MANY_STARTS else f"Try {spell('nstart', 10 * starts)}."
        yield f"Only one of {ended} reached the best solution, so a better one may exist. {remedy}"
