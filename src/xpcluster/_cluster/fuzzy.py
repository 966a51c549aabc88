"""Fuzzy c-means (Bezdek 1981): memberships from centres, centres from memberships."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import scipy

from .. import _kernels
from .._core.arguments import Seed, child_streams, number_above, whole_number
from .._core.devices import Array, Device, HostArray, to_host
from .._core.notes import Note
from .._core.progress import track_passes
from .._core.ranks import together
from .._core.rows import Part, Rows
from .._core.sources import LazyArray
from .._core.types import Communicator, Mirrored, Table
from .._inputs.arrays import Data, check_array, check_range
from .._kernels.metric import SQEUCLIDEAN
from .center_rule import CenterRule, given_centers
from .common import empty_clusters, lasting_seed, shared_sample, warn_unconverged
from .kmeans.seeding import seed
from .memberships import MembershipTable, lazy_source
from .numbering import rising_order
from .result import Fit
from .weighted_data import WeightedData, require_distinct

DEFAULT_STARTS = 10
DEFAULT_MAX_ITER = 10_000
# Starts are compared on at most so many rows, and to this tolerance. The best then goes on.
_TRIAL_ROWS = 10_000
_TRIAL_TOLERANCE = 1e-4
# Memberships have collapsed if the partition coefficient is only so far from 1/k towards 1.
_COLLAPSED = 0.05
# Centres coincide if they are so near, in units of the rows' typical distance from their mean.
_COINCIDENT = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FuzzyResult(Fit):
    """The best start of `fuzzy`. Clusters are numbered from 0, by rising mean of the centre.

    Attributes
    ----------
    memberships
        Each row's share in each cluster, (n, k). A row's shares add up to 1. For a table on disk
        it is a `LazyArray` if it would take more than half the memory.
    labels, sizes, centers
        The cluster of each row's largest share; each cluster's number of such rows, and centre.
    objective
        The sum over rows and clusters of membership ** `m` times squared distance.
    partition_coefficient
        The mean of a row's squared memberships, added up: 1 if crisp, 1/k if all are equal.
    collapsed
        Whether the memberships are all close to 1/k, so that they say next to nothing.
    n_iter, converged
        Passes over all the rows, and whether they ended before `max_iter`.
    notes
        What a reader must be told, in sentences.
    """

    memberships: Mirrored | LazyArray
    centers: Mirrored
    objective: float
    partition_coefficient: float
    collapsed: bool
    m: float
    n_iter: int

    def _facts(self) -> list[str]:
        return [f"m={self.m:g}", f"partition_coefficient={self.partition_coefficient:.3f}"]


def fuzzy(
    X: Table,
    k: int,
    *,
    m: float = 2.0,
    nstart: int = DEFAULT_STARTS,
    init: Table | None = None,
    tol: float = 1e-6,
    max_iter: int = DEFAULT_MAX_ITER,
    rng: Seed = None,
    device: str | None = None,
    comm: Communicator | None = None,
) -> FuzzyResult:
    """Share each row among `k` clusters, by fuzzy c-means.

    Parameters
    ----------
    X
        Complete numeric rows: an array, a frame, a memory map, or an HDF5 or Zarr array.
        Standardize them first with `scale`.
    k
        The number of clusters.
    m
        The fuzziness, above 1. Near 1 this is k-means. With many columns the usual 2 draws all the
        centres together, and the result says so; try 1.2.
    nstart, init
        How many starts to try, or `k` centres for a single start. Above 10,000 rows, starts are
        compared on a random sample and the best goes on to all the rows.
    tol, max_iter
        Stop once no centre moves by more than `tol` times the rows' root mean square distance
        from their mean, or with a `ConvergenceWarning` after `max_iter` passes.
    rng, device, comm
        As in `kmeans`. Each rank gets its own rows' memberships.

    Returns
    -------
    FuzzyResult
        The memberships and centres of the best start.

    References
    ----------
    Bezdek, J. C. (1981). Pattern Recognition with Fuzzy Objective Function Algorithms. Plenum.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.fuzzy([0, 1, 5, 9, 10], 2, rng=1).memberships[2].round(2)
    array([0.5, 0.5])
    """
    options: dict[str, Any] = {"m": m, "nstart": nstart, "tol": tol, "max_iter": max_iter}
    with together(comm) as ranks:
        ks, data = [whole_number(k, "k")], check_array(X, stream=True, ranks=ranks)
        options["init"] = None if init is None else given_centers(init, data, k)
        ranks.agree(k=k, **options)
        return fuzzy_for_each(data, ks, **options, rng=ranks.generator(rng), device=device)[0]


def fuzzy_for_each(
    data: Data,
    ks: Sequence[int],
    *,
    m: float = 2.0,
    nstart: int = DEFAULT_STARTS,
    init: HostArray | None = None,
    tol: float = 1e-6,
    max_iter: int = DEFAULT_MAX_ITER,
    rng: Seed = None,
    device: str | None = None,
) -> list[FuzzyResult]:
    entropy = lasting_seed(rng)
    m, tol = number_above(m, "m", 1), number_above(tol, "tol", 0, or_equal=True)
    nstart, max_iter = whole_number(nstart, "nstart"), whole_number(max_iter, "max_iter")
    check_range(data.low, data.high, data.dtype, data.output)
    require_distinct(data, max(ks))
    source = lazy_source(data, sum(ks), "memberships")

    fits = []
    with (
        data.on(device, 200 * data.n * data.p * sum(ks), stream=True) as data,
        track_passes("fuzzy c-means") as advance,
    ):
        overall = WeightedData(data).overall
        spread = (overall.squares / data.total) ** 0.5
        means = _CMeans(data, m, to_host(overall.mean), spread, advance)
        for k in ks:
            if init is None:
                start = _best_start(means, k, child_streams(entropy, 1 + nstart), max_iter)
            else:
                start = init - means.mean
            centers, _, n_iter, converged = means.iterate(start[None], tol, max_iter)
            fits.append(_result(means, centers[0], source, n_iter, converged))
    if not all(fit.converged for fit in fits):
        warn_unconverged("fuzzy c-means", max_iter)
    return fits


@dataclass(frozen=True, eq=False)
class _CMeans:
    """Centres come in batches, (starts, k, p), and are measured from the mean, like the rows."""

    data: Data
    m: float
    mean: HostArray
    spread: float
    advance: Callable[[int], object]

    def iterate(
        self, centers: HostArray, tol: float, max_iter: int
    ) -> tuple[HostArray, HostArray, int, bool]:
        """Each start's centres and objective, the passes taken, and whether all converged."""
        centers, objectives = centers.astype(np.float64), np.empty(len(centers))
        moving, passes = np.arange(len(centers)), 0
        while len(moving) and passes < max_iter:
            before = centers[moving]
            sums = self.sums(before)
            weights = sums[..., -2:-1]
            after = np.divide(sums[..., :-2], weights, out=before.copy(), where=weights > 0)
            centers[moving], objectives[moving] = after, sums[..., -1].sum(axis=1)
            shifts = np.linalg.norm(after - before, axis=2).max(axis=1)
            moving = self.data.from_first_rank(moving[shifts > tol * self.spread])
            passes += 1
            self.advance(1)
        return centers, objectives, passes, not len(moving)

    def sums(self, centers: HostArray) -> HostArray:
        """Weighted by membership ** m, the sums of the rows, of 1, and of squared distances."""
        xp, (starts, k, p) = self.data.device.xp, centers.shape
        memberships = _memberships(self.data.device, centers, self.mean, self.m)

        def sums(block: Part) -> Array:
            _, rows, squares, u = memberships(block)
            weights = u**self.m
            moments = xp.reshape(xp.reshape(weights, (starts * k, -1)) @ rows, centers.shape)
            totals = xp.stack([xp.sum(weights, axis=2), xp.sum(weights * squares, axis=2)], axis=2)
            return xp.concat([moments, totals], axis=2)

        return to_host(self.data.sum(self.data.map(sums, 2 * starts * k + p), (starts, k, p + 2)))


def _memberships(
    device: Device, centers: HostArray, origin: HostArray, m: float
) -> Callable[[Part], tuple[slice, Array, Array, Array]]:
    """A block's span, rows, squared distances, and memberships u, (starts, k, rows)."""
    xp = device.xp
    mean, points = device.asarray(origin), device.asarray(centers.reshape(-1, len(origin)))

    def memberships(block: Part) -> tuple[slice, Array, Array, Array]:
        rows = xp.astype(block.rows, xp.float64, copy=False) - mean
        squares = _kernels.at(device).distances(points, rows, SQEUCLIDEAN)
        squares = xp.reshape(squares, (*centers.shape[:2], -1))
        # Ratios to the nearest cannot overflow, and a row on a centre belongs wholly to it.
        apart = xp.maximum(squares, float(np.finfo(np.float64).tiny))
        u = (xp.min(apart, axis=1, keepdims=True) / apart) ** (1 / (m - 1))
        return block.span, rows, squares, u / xp.sum(u, axis=1, keepdims=True)

    return memberships


def _of_one_start(
    centers: HostArray, origin: HostArray, m: float, rows: Rows
) -> Iterator[tuple[slice, Array, Array]]:
    """Each block's span, and its memberships and squared distances, (k, rows)."""
    memberships = _memberships(rows.device, centers[None], origin, m)
    for span, _, squares, u in rows.map(memberships, 4 * len(centers) + 2 * rows.p):
        yield span, u[0, ...], squares[0, ...]


def _best_start(
    means: _CMeans, k: int, streams: list[np.random.Generator], max_iter: int
) -> HostArray:
    trial = replace(means, data=shared_sample(means.data, max(_TRIAL_ROWS, 100 * k), streams[0]))
    seeds = seed(WeightedData(trial.data), "k-means++", streams[1:], k) - means.mean
    centers, objectives, _, _ = trial.iterate(seeds, _TRIAL_TOLERANCE, max_iter)
    return means.data.from_first_rank(centers[np.argmin(objectives)])


def _result(
    means: _CMeans, centers: HostArray, source: Any, n_iter: int, converged: bool
) -> FuzzyResult:
    data, output, k, xp = means.data, means.data.output, len(centers), means.data.device.xp
    centers = centers[rising_order(centers)]
    rule = CenterRule(centers + means.mean, output.columns)
    labels = rule.labels(data, own_sizes := np.zeros(k, np.int64))
    sizes = data.span(own_sizes)[1]
    blocks = partial(_of_one_start, centers, means.mean, means.m)
    table = MembershipTable(data, k, data.dtype, source)

    def sums(span: slice, u: Array, squares: Array) -> Array:
        table.fill(span, u)
        return xp.stack([xp.sum(u**means.m * squares), xp.sum(u * u)])

    objective, crispness = to_host(data.sum(starmap(sums, blocks(data)), (2,))).tolist()
    coefficient = crispness / data.total

    notes = empty_clusters(sizes)
    remedy = f"Try an m nearer 1 than {means.m:g}, fewer columns, or another method."
    if collapsed := k > 1 and coefficient - 1 / k < _COLLAPSED * (1 - 1 / k):
        finding = f"collapsed to about 1/{k} (partition coefficient {coefficient:.3f})"
        message = f"The memberships have {finding}, so they say next to nothing. {remedy}"
        notes.append(Note("collapsed", message))
    elif (scipy.spatial.distance.pdist(centers) < _COINCIDENT * means.spread).any():
        message = f"Some centres coincide, so there are fewer than {k} real clusters. {remedy}"
        notes.append(Note("coincident", message))
    return FuzzyResult(
        labels=labels,
        memberships=table.result(blocks),
        centers=output.table(rule.centers.astype(data.dtype), range(k), output.columns, "cluster"),
        sizes=output.vector(sizes, "size", range(k), "cluster"),
        objective=objective,
        partition_coefficient=coefficient,
        collapsed=collapsed,
        m=means.m,
        n_iter=n_iter,
        converged=converged,
        notes=tuple(notes),
        device=data.device.name,
        _rule=rule,
    )
