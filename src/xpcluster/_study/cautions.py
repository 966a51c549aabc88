"""What a reader should know before trusting the clusters, each with its remedy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._tables.columns import counted, is_number, listed
from .centers import TINY
from .clustering import Clustering
from .cohort import Cohort
from .plan import Plan
from .sources import Source
from .wording import in_prose, share

_MANY_EXCLUDED = 1 / 3
_OUTLIER_SHARE = 0.01
_TWINS = 0.995  # a correlation
_SCREENED_ROWS = 20_000
# Hennig's guide to the mean Jaccard similarity.
STABLE, DOUBTFUL = 0.75, 0.6


def about_data(source: Source, cohort: Cohort, plan: Plan) -> Iterator[str]:
    if source.frame is not None and source.id is not None:
        ids = source.frame[source.id]
        if ambiguous := int((ids.duplicated(keep=False) | ids.isna()).sum()):
            yield (
                f"The id {source.id!r} is repeated or empty in {counted(ambiguous, 'row')}. Each "
                "row was clustered by itself, so join labels.csv to the table by position."
            )
    yield from (note.message for note in cohort.notes if note.kind != "substituted")
    lost = len(cohort.kept) - cohort.n
    if lost > _MANY_EXCLUDED * len(cohort.kept):
        yield (
            f"{share(lost, len(cohort.kept))} of the rows were excluded for gaps, and may differ "
            "from the rest. Leave the columns with most gaps out of `columns` (--columns), or "
            "compare with missing='median'."
        )
    if plan.columns is None and plan.covariates is None:
        yield (
            "No columns were named, so every measurement was clustered. If any is an outcome or a "
            "covariate, name the exposures in `columns` (--columns) or the others in covariates=."
        )
    step = 1 + len(cohort.shown.data) // _SCREENED_ROWS
    rows = cohort.shown.original.iloc[::step][cohort.numeric]
    if len(rows) < 30:  # too few to tell a pattern from chance
        return
    if piled := [
        name
        for name, column in rows.items()
        if is_number(column) and len(counts := column.value_counts()) > 7
        if counts.iloc[0] > column.count() / 2 and not cohort.shown.nondetects[name].any()
    ]:
        yield (
            f"One value fills most rows of {listed(piled)}, as a filled-in detection limit does. "
            "The few other rows may decide the clusters. Consider exclude=."
        )
    values = cohort.shown.data.iloc[::step][cohort.numeric]
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = np.atleast_2d(np.corrcoef(values.fillna(values.mean()), rowvar=False))
    pairs = np.argwhere(np.triu(np.abs(alike) > _TWINS, 1))
    if len(pairs):
        twins = (f"{values.columns[a]!r} with {values.columns[b]!r}" for a, b in pairs)
        yield (
            f"Nearly the same measurement counts twice: {in_prose(twins, 5)}. Leave one of each "
            "pair out with exclude=."
        )


def about_clusters(found: Clustering, cohort: Cohort, plan: Plan) -> Iterator[str]:
    yield from getattr(found.fit, "notes", ())
    if not getattr(found.fit, "converged", True):
        yield "The fit stopped before it converged, so its clusters may be wrong. Raise max_iter=."
    if found.sweep is not None and 2 < found.sweep.k == found.sweep.table.index[-1]:
        yield (
            f"k = {found.sweep.k} is the most that was tried, so more clusters may score better. "
            "Widen the range of `k` (--k)."
        )
    # In a small table, a few rows are a fair share and no outliers.
    sizes, fair = found.sizes, cohort.n / found.k
    outliers = sizes[(sizes < max(TINY, _OUTLIER_SHARE * cohort.n)) & (sizes < fair / 5)]
    if len(outliers):
        logged = any(variable.log for variable in cohort.recipe.variables)
        yield (
            f"Tiny {_clusters(outliers)}: more likely outliers than a profile. Find the rows in "
            f"labels.csv and check them. Then {'' if logged else 'try log=True (--log), or '}run "
            "again without them, or with another `method` (--method)."
        )
    if len(tiny := sizes[sizes < TINY]):
        yield (
            f"The tables and figures all but show the individual rows of {_clusters(tiny)}. "
            "Take care in sharing them, and the model, if the rows are people."
        )
    if found.noise > cohort.n / 2:
        yield f"{share(found.noise, cohort.n)} of the rows are noise. Change the method's options."
    starts = len(getattr(found.fit, "start_withinss", ()))
    if starts > 1 and getattr(found.fit, "n_best", 0) == 1 and cohort.n <= 100_000:
        yield (
            f"Only one of {starts} starts reached the best solution, so a better one may exist. "
            f"Try nstart={10 * starts}."
        )
    if found.stability is not None:
        jaccard = found.stability.table["jaccard"]
        if len(weak := sizes[jaccard < DOUBTFUL]):
            fewer = plan.method.takes_k and found.k > 2
            remedy = "fewer clusters with `k` (--k)" if fewer else "other options or another method"
            yield (
                f"Resampling does not recover {_clusters(weak)}: the Jaccard similarity is under "
                f"{DOUBTFUL}. Try {remedy}."
            )


def verdict(found: Clustering) -> str:
    """One or two sentences on whether the clusters are more than slices of a continuum."""
    if found.silhouette is None:
        return "Only one cluster was found, so these data give no evidence of distinct profiles."
    width, steadiness = found.silhouette.mean, found.stability
    if steadiness is None or not len(steadiness.reference_silhouette):
        return (
            f"The mean silhouette width is {width:.2f}. There is no no-cluster reference to set it "
            "beside, so it does not show by itself that the groups are distinct."
        )
    reference = steadiness.reference_silhouette
    excess = width - reference.mean()
    figures = f"mean silhouette width {width:.2f} against {reference.mean():.2f}"
    if width <= reference.max() or excess < 0.02:
        reading = (
            f"The clusters are little or no better separated than those cut from data with no "
            f"clusters ({figures}). Read them as divisions of a continuum, not as distinct groups."
        )
    elif excess < 0.1:
        reading = (
            f"The clusters are only somewhat better separated than those cut from data with no "
            f"clusters ({figures}). They may be largely divisions of a continuum."
        )
    else:
        reading = (
            f"The clusters are better separated than those cut from Gaussian data with no clusters "
            f"({figures}). Skew and outliers can cause that too, so look at the figures."
        )
    steady = int((steadiness.table["jaccard"] >= STABLE).sum())
    some = f"{steady} of the {found.k} clusters {'is' if steady == 1 else 'are'}"
    some = {0: "No cluster is", found.k: "Every cluster is"}.get(steady, some)
    return f"{reading} {some} stable under resampling."


def _clusters(sizes: pd.Series) -> str:
    each = (f"{number} ({counted(size, 'row')})" for number, size in sizes.items())
    return f"cluster{'s' * (len(sizes) > 1)} {in_prose(each, 6)}"
