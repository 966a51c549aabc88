"""A Monte Carlo test of whether clusters are better separated than those of data that has none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, starmap

import numpy as np

from .._core import memory, threads
from .._core.devices import HostArray
from .._inputs.labels import Labelling, check_labels
from .bound_method import BoundMethod
from .choose_k import sweep_over
from .copula import Copula
from .refits import Refit, labelled
from .silhouette import silhouettes

TEST_ROWS = 1_000
# One-sided. The references are fitted to the data, so the true rate is somewhat higher.
_SIGNIFICANCE, _FEWEST_REFERENCES = 0.025, 19
# In mean silhouette width. No reference fits exactly, and enough rows would detect any misfit.
LEAST_MARGIN = 0.035
# A cluster is small below so many rows, or below this share of them.
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.01
# The data and the references are clustered alike, so a cheaper search favours neither.
_STARTS, _GAP_REFERENCES = 3, 10
_MOST_AT_ONCE = 4  # references in the making


@dataclass(frozen=True, eq=False, kw_only=True)
class SeparationTest:
    """The data's mean silhouette width among those of references with no clusters.

    Attributes
    ----------
    silhouette, k
        The width and the number of clusters, when the data is treated exactly as each reference
        is. Rows in small clusters or in none count 0, and so does data that is not divided.
    divided
        Whether that treatment found two groups in the data, outliers aside.
    reference_silhouette
        The width of each reference that the method divided.
    references, rows
        How many references were drawn, and the rows of the data and of each reference.
    ks, criterion
        The numbers of clusters that were tried, and the criterion of `choose_k` by which the data
        and each reference chose among them. That is None if k was given.
    p_value
        (1 + the references that were at least as well separated) / (1 + `references`).
    level
        The significance level: 0.025, or the least `p_value` that fewer than 39 references allow.
    margin
        `silhouette` less the mean of `reference_silhouette`, or less 0 if that is empty.
    distinct
        Whether `p_value` is at most `level` and `margin` at least 0.035. None with fewer than 19
        references.
    """

    silhouette: float
    k: int
    divided: bool
    reference_silhouette: HostArray
    references: int
    rows: int
    ks: tuple[int, ...]
    criterion: str | None
    p_value: float
    level: float
    margin: float
    distinct: bool | None


def is_small(sizes: HostArray, n: int) -> HostArray:
    """Which clusters are outliers rather than groups. In a small table a few rows are a group."""
    few = sizes < max(_FEWEST_ROWS, _LEAST_SHARE * n)
    return (few & (5 * sizes * len(sizes) < sizes.sum())) | (sizes < 2)


def could_be_group(sizes: HostArray) -> HostArray:
    """Which clusters would not be small if the test's sample held all their rows."""
    return sizes >= _LEAST_SHARE * TEST_ROWS


def separation_test(
    bound: BoundMethod,
    copula: Copula,
    ks: Sequence[int],
    criterion: str | None,
    streams: Sequence[np.random.Generator],
    advance: Callable[[int], object],
) -> SeparationTest:
    """The first stream is the data's, and each other gives one reference."""
    if "nstart" in bound.method.options:
        starts = min(_STARTS, bound.options.get("nstart", _STARTS))
        bound = replace(bound, options=bound.options | {"nstart": starts})
    own, *streams = streams
    tables = chain([bound.narrowed()], _references(bound, copula, streams))
    refits = (
        Refit(table, _possible(table, ks), random)
        for table, random in zip(tables, [own, *streams], strict=True)
    )
    separations = starmap(_separation, _clustered(refits, criterion))
    (observed, k), widths = next(separations), np.empty(len(streams))
    for i, (width, _) in enumerate(separations):
        widths[i] = width
        advance(1)

    divided, is_divided = widths[~np.isnan(widths)], not np.isnan(observed)
    observed = observed if is_divided else 0.0
    # Discrete data gives exact ties, which rounding must not break.
    as_high = int(np.count_nonzero(np.nan_to_num(widths) >= observed - 1e-6))
    p_value = (1 + as_high) / (1 + len(widths))
    margin = observed - (float(divided.mean()) if len(divided) else 0.0)
    level = max(_SIGNIFICANCE, 1 / (1 + len(widths)))
    distinct = p_value <= level and margin >= LEAST_MARGIN
    return SeparationTest(
        silhouette=observed,
        k=k,
        divided=is_divided,
        reference_silhouette=divided,
        references=len(widths),
        rows=bound.n,
        ks=tuple(ks),
        criterion=criterion,
        p_value=p_value,
        level=level,
        margin=margin,
        distinct=distinct if len(widths) >= _FEWEST_REFERENCES else None,
    )


def _references(
    bound: BoundMethod, copula: Copula, streams: Sequence[np.random.Generator]
) -> Iterator[BoundMethod]:
    def reference(random: np.random.Generator) -> BoundMethod:
        return bound.reference(copula.donors(random)).narrowed()

    # A mixed table is dealt out by pandas, which threads may not share.
    at_once = 1 if bound.mixed is not None else min(threads.count(), _MOST_AT_ONCE)
    for first, last in memory.spans(len(streams), at_once):
        yield from threads.map(reference, streams[first:last])


def _possible(bound: BoundMethod, ks: Sequence[int]) -> Sequence[int | None]:
    if not ks:
        return [None]
    most = min(bound.distinct_rows(max(ks)), bound.n - 1)
    return sorted({max(1, min(k, most)) for k in ks})


def _clustered(
    refits: Iterable[Refit], criterion: str | None
) -> Iterator[tuple[Refit, list[Labelling]]]:
    """Each table with the clustering that `criterion` chooses, or else with all of them."""
    # The plain silhouette would choose a k that only splits off an outlier of this sample.
    if criterion is None or criterion == "silhouette":
        yield from labelled(refits)
        return
    for refit in refits:
        ks = [k for k in refit.ks if k]
        sweep = sweep_over(refit.bound, ks, [criterion], TEST_ROWS, _GAP_REFERENCES, refit.random)
        yield refit, [refit.bound.labelling(sweep.fit(sweep.best.get(criterion, ks[0])))]


def _separation(refit: Refit, labellings: Sequence[Labelling]) -> tuple[float, int]:
    """The width of the best separated clustering, and its k."""
    widths = _widths_of_groups(refit.bound, labellings, refit.random)
    best = int(np.argmax(np.nan_to_num(widths, nan=-1)))
    return float(widths[best]), labellings[best].k


def _widths_of_groups(
    bound: BoundMethod, labellings: Sequence[Labelling], random: np.random.Generator
) -> HostArray:
    """NaN without two groups. Splitting off an outlier would otherwise give the highest width."""
    widths, alike = np.full(len(labellings), np.nan), defaultdict[bytes, dict[int, Labelling]](dict)
    for i, labelling in enumerate(labellings):
        kept = np.append(~is_small(labelling.sizes, bound.n), False)
        if kept.sum() >= 2:
            rows = kept[labelling.codes]
            alike[rows.tobytes()][i] = check_labels(np.where(rows, labelling.codes, -1))
    # Those that leave out the same rows share a pass over the distances.
    for groups in alike.values():
        for i, found in zip(
            groups, silhouettes(bound.space, [*groups.values()], TEST_ROWS, random), strict=True
        ):
            widths[i] = found.mean * int(groups[i].sizes.sum()) / bound.n
    return widths
