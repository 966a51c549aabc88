"""Partitioning around medoids: its arguments, its restarts and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core import memory
from ..._core.arguments import Seed, child_streams, whole_number
from ..._core.devices import HostArray, to_host
from ..._core.notes import Note
from ..._core.options import spell
from ..._core.progress import track
from ..._core.types import Distances, Mirrored, Table
from ..._distance.dissimilarity import check_space
from ..._distance.space import Space
from ..._distance.stored import stored_space
from ..center_rule import CenterRule
from ..common import lasting_seed, random_rows
from ..numbering import numbers_in
from ..result import Fit, sizes_of
from ..weighted_data import require_distinct
from .swaps import EAGER_CANDIDATES, build, improve, is_lower, plus_plus, shuffled

DEFAULT_STARTS = 5
# Up to here, the first start is R's.
CLASSIC_ROWS = 5_000
# Time grows as the square of the rows. Beyond this, a matrix of them would take 20 GB.
EXACT_ROWS = 50_000
DEFAULT_SAMPLE = 20_000
# Operations for a pair, above which looking a distance up beats computing it again.
_COSTLY = 300


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PAMResult(Fit):
    """The best start of `pam`.

    Attributes
    ----------
    labels, sizes
        Each row's cluster, and each cluster's number of rows.
    medoids
        The position of each cluster's medoid among the rows, from 0.
    objective
        The mean distance of all rows to their medoids, as in R.
    start_objectives, n_best
        What each start reached, and how many reached the best value.
    search_rows
        How many rows each start searched, or None if it searched them all.
    notes
        What a reader must be told, in sentences.
    """

    medoids: Mirrored
    objective: float
    start_objectives: Mirrored
    n_best: int
    search_rows: int | None
    metric: str

    def _facts(self) -> list[str]:
        reached = f"reached by {self.n_best} of {self.start_objectives.shape[0]} starts"
        return [f"objective={self.objective:.7g}", reached]


def pam(
    X: Table | Distances,
    k: int,
    *,
    metric: str | None = None,
    nstart: int = DEFAULT_STARTS,
    search_rows: int | None = None,
    rng: Seed = None,
    device: str | None = None,
) -> PAMResult:
    """Choose `k` rows, the medoids, so that the mean distance to the nearest of them is least.

    It needs no matrix of distances. Clusters are numbered from low to high where the rows are
    coordinates, and otherwise by first appearance.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    k
        The number of clusters.
    metric
        Any metric of `dist`; Euclidean by default.
    nstart
        How many starts to try. Up to 5,000 rows the first is BUILD and SWAP, as in R.
    search_rows
        Let each start search only so many random rows, as CLARA does; all rows are still labelled
        and scored. By default all are searched up to 50,000, and 20,000 beyond. The result says so.
    rng, device
        As in `kmeans`.

    Returns
    -------
    PAMResult
        The labels and medoids of the best start.

    References
    ----------
    Kaufman, L. and Rousseeuw, P. J. (1990). Finding Groups in Data. Wiley.

    Schubert, E. and Rousseeuw, P. J. (2021). Fast and eager k-medoids clustering. arXiv:2008.05171.

    Examples
    --------
    >>> import xpcluster as xc
    >>> fit = xc.pam([12, 0, 1, 10, 2, 11], 2, rng=1)
    >>> fit.labels, fit.medoids
    (array([1, 0, 0, 1, 0, 1]), array([2, 5]))
    """
    options: dict[str, Any] = {"nstart": nstart, "search_rows": search_rows, "rng": rng}
    return pam_for_each(X, [whole_number(k, "k")], metric=metric, device=device, **options)[0]


def pam_for_each(
    X: Any,
    ks: Sequence[int],
    *,
    metric: str | None = None,
    nstart: int = DEFAULT_STARTS,
    search_rows: int | None = None,
    rng: Seed = None,
    device: str | None = None,
) -> list[PAMResult]:
    space, nstart, seed = check_space(X, metric), whole_number(nstart, "nstart"), lasting_seed(rng)
    require_distinct(space.source, max(ks))
    if search_rows is None:
        search_rows = space.n if space.n <= EXACT_ROWS else max(DEFAULT_SAMPLE, max(ks))
    size = min(space.n, whole_number(search_rows, "search_rows", least=max(ks)))

    with (
        space.on(device, 3 * size**2 * nstart * len(ks)) as space,
        track("PAM", nstart * len(ks), "starts") as advance,
    ):
        needed = (4 * max(ks) + 8) * size * space.itemsize
        memory.require(needed, space.device, "PAM", f"Lower {spell('search_rows')}.")
        searched, fits = _stored_if_costly(space) if size == space.n else space, []
        for k in ks:
            found = []
            for start, random in enumerate(child_streams(seed, nstart)):
                found.append(_start(searched, k, size, random, classic=start == 0))
                advance(1)
            fits.append(_result(space, found, size))
        return fits


def _stored_if_costly(space: Space) -> Space:
    """The same distances, to the bit, from a matrix if that is quicker and there is room."""
    nbytes = 2 * space.n**2 * space.itemsize
    if space.pair_operations < _COSTLY or space.n < 2 or not memory.fits(nbytes, space.device):
        return space
    return stored_space(space.condensed(space.device), space.n, space.output)


def _start(
    space: Space, k: int, size: int, random: np.random.Generator, *, classic: bool
) -> tuple[HostArray, float]:
    """Medoids, and the total distance of all rows to them."""
    rows = random_rows(space.n, size, random)
    part = space if size == space.n else space.with_rows(space.take(rows))
    if classic and size <= CLASSIC_ROWS:
        found = improve(part, build(part, k), np.arange(size), size)
    else:
        found = improve(part, plus_plus(part, k, random), shuffled(size, random), EAGER_CANDIDATES)
    medoids = np.sort(rows[found.rows])
    xp = space.device.xp
    distances = space.nearest(space.take(medoids), lambda _, d: d, space.device)
    return medoids, float(xp.sum(distances, dtype=xp.float64))


def _result(space: Space, found: list[tuple[HostArray, float]], size: int) -> PAMResult:
    output, totals = space.output, np.array([total for _, total in found])
    best = [start for start in found if not is_lower(totals.min(), start[1])]
    medoids, total = best[0]
    k, points = len(medoids), space.take(medoids)
    codes = space.nearest(points, lambda position, _: position, space.device)
    for code, row in enumerate(medoids.tolist()):  # different rows can be at distance 0
        codes[row] = code
    numbers = numbers_in(space, codes)
    labels = space.device.xp.take(space.device.asarray(numbers), codes)
    sampled = Note(
        "sampled",
        f"This is sampled PAM: each start sought its medoids among {size:,} random rows of the "
        f"{space.n:,}, and was scored on all of them.",
    )
    return PAMResult(
        labels=output.per_row(labels, "cluster"),
        sizes=sizes_of(labels, k, output),
        medoids=output.vector(medoids[np.argsort(numbers)], "medoid", range(k), "cluster"),
        objective=total / space.n,
        start_objectives=output.array(totals / space.n),
        n_best=len(best),
        search_rows=size if size < space.n else None,
        notes=(sampled,) if size < space.n else (),
        metric=space.name,
        device=space.device.name,
        _rule=_rule(space, to_host(points), numbers),
    )


def _rule(space: Space, medoids: HostArray, numbers: HostArray) -> CenterRule | None:
    if space.name in ("gower", "precomputed"):  # a new row cannot be put in their terms
        return None
    power = space.metric.power if space.name == "minkowski" else None
    how = space.name, power, space.metric.has_missing
    return CenterRule(medoids, space.output.columns, numbers, *how)
