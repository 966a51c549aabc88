"""k-means: its arguments, and its result."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _kernels
from .._backend.arguments import Seed, child_streams, one_of, whole_number
from .._backend.gate import Data, admit, admit_weights, check_range
from .._backend.places import HostArray, to_host
from .._kernels.metric import SQEUCLIDEAN
from . import seeding
from .problem import Problem, distinct_rows, rising_order
from .search import Solution, search, seed

DEFAULT_STARTS = 20
DEFAULT_MAX_ITER = 10_000
_SEEDINGS = {"k-means++": seeding.plus_plus, "random": seeding.random_rows}


class ConvergenceWarning(RuntimeWarning):
    """A fit reached `max_iter` before it converged."""


@dataclass(frozen=True, eq=False, repr=False)
class KMeansResult:
    """The best start of `kmeans`. Clusters are numbered from 0, by rising mean of the centre.

    Attributes
    ----------
    labels, centers, sizes, withinss
        Each row's cluster; each cluster's mean, number of rows and sum of squares.
    tot_withinss, betweenss, totss
        Sums of squares, as in R; weighted if the rows are.
    n_iter, converged
        The best start's passes over the data, and whether it ended before `max_iter`.
    start_withinss, n_best
        What each start reached, and how many reached the best value. If only one did, ask for
        more starts.
    device
        Where the work ran.
    """

    labels: Any
    centers: Any
    sizes: Any
    withinss: Any
    tot_withinss: float
    betweenss: float
    totss: float
    n_iter: int
    converged: bool
    start_withinss: Any
    n_best: int
    device: str
    # The centres in the order of the fit, which settles ties, and the label of each.
    _fitted: HostArray = field(kw_only=True)
    _numbers: HostArray = field(kw_only=True)
    _columns: Sequence[Any] | None = field(kw_only=True)

    def predict(self, X: Any, *, device: str | None = None) -> Any:
        """The cluster whose centre is nearest each row. A frame's columns are matched by name."""
        data = admit(X, columns=self._columns, maybe_distances=False)
        k, p = self._fitted.shape
        if data.p != p:
            raise ValueError(f"X has {data.p} columns, and the fit has {p}")
        dtype = np.result_type(data.host_dtype, self._fitted)
        _check_range_with(data, self._fitted, dtype)
        with data.on(device, data.n * p * k) as data:
            place = data.place
            centers = place.put(self._fitted.astype(dtype))
            rows = place.put(data.values, centers.dtype)
            nearest, _ = _kernels.at(place).nearest(rows, centers, SQEUCLIDEAN)
            return data.origin.per_row(place.xp.take(place.put(self._numbers), nearest), "cluster")

    def __repr__(self) -> str:
        sizes = np.array2string(to_host(self.sizes), separator=", ", threshold=12)
        state = "" if self.converged else ", NOT converged"
        return (
            f"KMeansResult(k={len(self._fitted)}, sizes={sizes}, "
            f"tot_withinss={self.tot_withinss:.7g}, reached by {self.n_best} of "
            f"{self.start_withinss.shape[0]} starts{state}, device={self.device!r})"
        )


def kmeans(
    X: Any,
    k: int,
    *,
    nstart: int = DEFAULT_STARTS,
    init: Any = "k-means++",
    algorithm: str = "hartigan",
    max_iter: int = DEFAULT_MAX_ITER,
    weights: Any = None,
    rng: Seed = None,
    device: str | None = None,
) -> KMeansResult:
    """Divide the rows into `k` clusters of least within-cluster sum of squares (WSS).

    Parameters
    ----------
    X
        Complete numeric rows: an array or a frame. Standardize it first with `scale`.
    k
        The number of clusters.
    nstart
        How many starts to try. Given centres make one start.
    init
        ``"k-means++"``, ``"random"`` (rows, as in R), or `k` centres.
    algorithm
        ``"hartigan"`` goes on until no single row can move and lower the WSS, like R's default.
        ``"lloyd"`` stops once every row is nearest its own centre.
    max_iter
        The most passes a start may take. Reaching it gives a `ConvergenceWarning`.
    weights
        A non-negative weight for each row. A row of weight 0 is labelled but moves no centre.
    rng
        A seed or a NumPy generator. The same seed gives the same bits on the same device.
    device
        None computes where the data is; ``"cpu"``, ``"cuda"``, ``"cuda:1"`` or ``"auto"`` move
        the work. Results come back in the form of `X` either way.

    Examples
    --------
    >>> import xpcluster as xc
    >>> fit = xc.kmeans([12, 0, 1, 10, 2, 11], 2, rng=1)
    >>> fit.labels, fit.tot_withinss
    (array([1, 0, 0, 1, 0, 1]), 4.0)
    """
    k = whole_number(k, "k")
    options = {"nstart": nstart, "init": init, "algorithm": algorithm, "max_iter": max_iter}
    return kmeans_for_each(X, [k], **options, weights=weights, rng=rng, device=device)[0]


def kmeans_for_each(
    X: Any,
    ks: Sequence[int],
    *,
    nstart: int = DEFAULT_STARTS,
    init: Any = "k-means++",
    algorithm: str = "hartigan",
    max_iter: int = DEFAULT_MAX_ITER,
    weights: Any = None,
    rng: Seed = None,
    device: str | None = None,
) -> list[KMeansResult]:
    """`kmeans` for several k, which share the seeding and every pass over the data."""
    nstart, max_iter = whole_number(nstart, "nstart"), whole_number(max_iter, "max_iter")
    refine = one_of(algorithm, "algorithm", ("hartigan", "lloyd")) == "hartigan"
    data = admit(X)
    check_range(data.low, data.high, data.host_dtype, data.origin)
    with data.on(device, 10 * data.n * data.p * sum(ks) * nstart) as data:
        weights, unit = _in_unit_range(admit_weights(weights, data), data)
        problem = Problem(data, weights)
        if (distinct := distinct_rows(data.values, max(ks), problem.host_weights)) < max(ks):
            rows = f"{distinct} distinct row{'s' * (distinct > 1)}"
            qualifier = "" if weights is None else " of positive weight"
            raise ValueError(f"k = {max(ks)} is too many clusters: X has only {rows}{qualifier}")
        if isinstance(init, str):
            method = _SEEDINGS[one_of(init, "init", _SEEDINGS)]
            seeds = seed(problem, method, child_streams(rng, nstart), max(ks))
        else:
            seeds = _given_centers(init, data, max(ks))[None]
        totss = problem.total_squares() * unit
        solutions = search(problem, seeds, ks, refine=refine, max_iter=max_iter)
        fits = [_result(problem, solution, totss, unit, max_iter) for solution in solutions]
    if not all(fit.converged for fit in fits):
        message = f"k-means stopped at max_iter={max_iter} before it converged; raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return fits


def _in_unit_range(weights: Any, data: Data) -> tuple[Any, float]:
    """The weights over a power of two, which changes no digit, and that power."""
    if weights is None:
        return None, 1.0
    unit = math.ldexp(1.0, math.frexp(float(data.place.xp.max(weights)))[1] - 1)
    return weights / unit, unit


def _given_centers(init: Any, data: Data, k: int) -> HostArray:
    given = admit(init, argument="init", columns=data.origin.columns, maybe_distances=False)
    if (given.n, given.p) != (k, data.p):
        raise ValueError(f"init must be {k} centres of {data.p} columns, not {given.n} x {given.p}")
    centers = to_host(given.values)
    _check_range_with(data, centers, data.host_dtype)
    return centers.astype(data.host_dtype)


def _check_range_with(data: Data, centers: HostArray, dtype: np.dtype[Any]) -> None:
    low, high = (
        np.minimum(data.low, centers.min(axis=0)),
        np.maximum(data.high, centers.max(axis=0)),
    )
    check_range(low, high, dtype, data.origin)


def _result(
    problem: Problem, solution: Solution, totss: float, unit: float, max_iter: int
) -> KMeansResult:
    data, origin, place = problem.data, problem.data.origin, problem.data.place
    best = solution.best
    assert best.withinss is not None
    order = rising_order(best.centers)
    numbers, clusters = np.argsort(order), range(best.k)
    counts = Problem(data).totals(solution.labels[None, :], best.k)[0, :, -1]
    return KMeansResult(
        labels=origin.per_row(place.xp.take(place.put(numbers), solution.labels), "cluster"),
        centers=origin.table(best.centers[order], clusters, origin.columns, "cluster"),
        sizes=origin.vector(to_host(counts).astype(np.int64)[order], "size", clusters, "cluster"),
        withinss=origin.vector(best.withinss[order] * unit, "withinss", clusters, "cluster"),
        tot_withinss=best.wss * unit,
        betweenss=max(0.0, totss - best.wss * unit),
        totss=totss,
        n_iter=min(max_iter, max_iter - best.steps_left + 1),
        converged=best.steps_left > 0,
        start_withinss=origin.array(solution.start_wss * unit),
        n_best=solution.n_best,
        device=place.name,
        _fitted=best.centers.copy(),
        _numbers=numbers,
        _columns=origin.columns,
    )
