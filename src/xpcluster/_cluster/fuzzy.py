"""Fuzzy c-means (Bezdek 1981): memberships from centres, centres from memberships."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from .. import _kernels
from .._core import memory
from .._core.arguments import Seed, child_streams, number_above, whole_number
from .._core.devices import Array, HostArray, to_host
from .._core.notes import Note
from .._core.progress import track
from .._core.rows import Part
from .._core.types import Mirrored, Table
from .._inputs.arrays import Data, check_array, check_range
from .._kernels.metric import SQEUCLIDEAN
from .center_rule import CenterRule, given_centers
from .common import empty_clusters, lasting_seed, random_rows, warn_unconverged
from .kmeans.seeding import seed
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
        Each row's share in each cluster, (n, k). A row's shares add up to 1.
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

    memberships: Mirrored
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
) -> FuzzyResult:
    """Share each row among `k` clusters, by fuzzy c-means.

    Parameters
    ----------
    X
        Complete numeric rows. Standardize them first with `scale`.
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
    rng, device
        As in `kmeans`.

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
    options: dict[str, Any] = {"m": m, "nstart": nstart, "init": init, "max_iter": max_iter}
    return fuzzy_for_each(X, [whole_number(k, "k")], **options, tol=tol, rng=rng, device=device)[0]


def fuzzy_for_each(
    X: Any,
    ks: Sequence[int],
    *,
    m: float = 2.0,
    nstart: int = DEFAULT_STARTS,
    init: Any = None,
    tol: float = 1e-6,
    max_iter: int = DEFAULT_MAX_ITER,
    rng: Seed = None,
    device: str | None = None,
) -> list[FuzzyResult]:
    data, entropy = check_array(X), lasting_seed(rng)
    m, tol = number_above(m, "m", 1), number_above(tol, "tol", 0, or_equal=True)
    nstart, max_iter = whole_number(nstart, "nstart"), whole_number(max_iter, "max_iter")
    check_range(data.low, data.high, data.dtype, data.output)
    require_distinct(data, max(ks))
    given = None if init is None else given_centers(init, data, max(ks))
    memory.require_free(
        8 * data.n * sum(ks), data.output.assembly_device, "The table of memberships", "Use kmeans."
    )

    fits = []
    with (
        data.on(device, 200 * data.n * data.p * sum(ks)) as data,
        track("fuzzy c-means", None, "passes") as advance,
    ):
        overall = WeightedData(data).overall
        spread = (overall.squares / data.n) ** 0.5
        means = _CMeans(data, m, to_host(overall.mean), spread, advance)
        for k in ks:
            if given is None:
                start = _best_start(means, k, child_streams(entropy, 1 + nstart), max_iter)
            else:
                start = given - means.mean
            centers, _, n_iter, converged = means.iterate(start[None], tol, max_iter)
            fits.append(_result(means, centers[0], n_iter, converged))
    if not all(fit.converged for fit in fits):
        warn_unconverged("fuzzy c-means", max_iter)
    return fits


@dataclass(frozen=True, eq=False)
class _CMeans:
    """Centres come in stacks, (starts, k, p), and are measured from the mean, like the rows."""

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
            moving = moving[np.linalg.norm(after - before, axis=2).max(axis=1) > tol * self.spread]
            passes += 1
            self.advance(1)
        return centers, objectives, passes, not len(moving)

    def sums(self, centers: HostArray) -> HostArray:
        """Weighted by membership ** m, the sums of the rows, of 1, and of squared distances."""
        device, (starts, k, p) = self.data.device, centers.shape
        xp, memberships = device.xp, self.memberships_under(centers)

        def sums(block: Part) -> Array:
            _, rows, squares, u = memberships(block)
            weights = u**self.m
            moments = xp.reshape(xp.reshape(weights, (starts * k, -1)) @ rows, centers.shape)
            totals = xp.stack([xp.sum(weights, axis=2), xp.sum(weights * squares, axis=2)], axis=2)
            return xp.concat([moments, totals], axis=2)

        return to_host(self.data.sum(self.data.map(sums, 2 * starts * k + p), (starts, k, p + 2)))

    def memberships_under(
        self, centers: HostArray
    ) -> Callable[[Part], tuple[slice, Array, Array, Array]]:
        """A block's span, rows, squared distances, and memberships u, (starts, k, rows)."""
        device, xp = self.data.device, self.data.device.xp
        mean, points = device.asarray(self.mean), device.asarray(centers.reshape(-1, self.data.p))

        def memberships(block: Part) -> tuple[slice, Array, Array, Array]:
            rows = xp.astype(block.rows, xp.float64, copy=False) - mean
            squares = _kernels.at(device).distances(points, rows, SQEUCLIDEAN)
            squares = xp.reshape(squares, (*centers.shape[:2], -1))
            # Ratios to the nearest cannot overflow, and a row on a centre belongs wholly to it.
            apart = xp.maximum(squares, float(np.finfo(np.float64).tiny))
            u = (xp.min(apart, axis=1, keepdims=True) / apart) ** (1 / (self.m - 1))
            return block.span, rows, squares, u / xp.sum(u, axis=1, keepdims=True)

        return memberships


def _best_start(
    means: _CMeans, k: int, streams: list[np.random.Generator], max_iter: int
) -> HostArray:
    data = means.data
    rows = random_rows(data.n, max(_TRIAL_ROWS, 100 * k), streams[0])
    trial = replace(means, data=replace(data, values=data.take(rows)))
    seeds = seed(WeightedData(trial.data), "k-means++", streams[1:], k) - means.mean
    centers, objectives, _, _ = trial.iterate(seeds, _TRIAL_TOLERANCE, max_iter)
    return centers[np.argmin(objectives)]


def _result(means: _CMeans, centers: HostArray, n_iter: int, converged: bool) -> FuzzyResult:
    data, output, k = means.data, means.data.output, len(centers)
    centers = centers[rising_order(centers)]
    rule = CenterRule(centers + means.mean, output.columns)
    sizes, home, xp = np.zeros(k, np.int64), output.assembly_device, data.device.xp
    labels, sums = rule.labels(data, sizes), np.zeros(2)
    with home.activate():
        memberships = home.empty((data.n, k), getattr(home.xp, data.dtype.name))
    for span, _, squares, u in data.map(means.memberships_under(centers[None]), 4 * k + 2 * data.p):
        sums += to_host(xp.stack([xp.sum(u**means.m * squares), xp.sum(u * u)]))
        with home.activate():
            memberships[span, :] = home.asarray(u[0, ...], memberships.dtype).T
    objective, coefficient = float(sums[0]), float(sums[1]) / data.n

    notes = empty_clusters(sizes)
    remedy = f"Try an m nearer 1 than {means.m:g}, fewer columns, or another method."
    if collapsed := k > 1 and coefficient - 1 / k < _COLLAPSED * (1 - 1 / k):
        finding = f"collapsed to about 1/{k} (partition coefficient {coefficient:.3f})"
        message = f"The memberships have {finding}, so they say next to nothing. {remedy}"
        notes.append(Note("collapsed", message))
    elif (pdist(centers) < _COINCIDENT * means.spread).any():
        message = f"Some centres coincide, so there are fewer than {k} real clusters. {remedy}"
        notes.append(Note("coincident", message))
    return FuzzyResult(
        labels=labels,
        memberships=output.table(memberships, output.index, range(k)),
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
