"""k-means: seed many starts, run Lloyd's iteration and Hartigan's transfers, improve the best."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.arguments import Seed, child_streams, one_of, whole_number, yes_or_no
from ..._core.devices import HostArray
from ..._core.progress import track_passes
from ..._core.ranks import together
from ..._core.types import Communicator, Table, Values
from ..._inputs.arrays import Data, check_array, check_range, check_weights
from ..center_rule import given_centers
from ..common import lasting_seed, warn_unconverged
from ..weighted_data import WeightedData, require_distinct
from . import wide
from .halving import SuccessiveHalving, schedules
from .recombination import MOST_ROWS, Recombination, gains_by_extrapolation
from .result import KMeansResult, Searched, summarize
from .seeding import SEEDINGS, seed
from .starts import Start, converge

DEFAULT_STARTS = 20
DEFAULT_MAX_ITER = 10_000


def kmeans(
    X: Table,
    k: int,
    *,
    nstart: int = DEFAULT_STARTS,
    init: str | Table = "k-means++",
    algorithm: str = "hartigan",
    max_iter: int = DEFAULT_MAX_ITER,
    recombine: bool = True,
    weights: Values | None = None,
    rng: Seed = None,
    device: str | None = None,
    comm: Communicator | None = None,
) -> KMeansResult:
    """Divide the rows into `k` clusters of least within-cluster sum of squares (WSS).

    Parameters
    ----------
    X
        Complete numeric rows: an array, a frame, a memory map, or an HDF5 or Zarr array.
        Standardize it first with `scale`.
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
    recombine
        Where the starts disagree, breed further ones from the best until the optimum recurs, so
        that the answer seldom depends on the seed. False keeps the best start, as R does. So do
        one start, given centres and ``algorithm="lloyd"``.
    weights
        A non-negative weight for each row. A row of weight 0 is labelled but moves no centre.
    rng
        A seed or a NumPy generator. The same seed gives the same bits on the same device.
    device
        None computes where the data is; ``"cpu"``, ``"cuda"``, ``"cuda:1"`` or ``"auto"`` move
        the work. Results come back in the form of `X` either way.
    comm
        An mpi4py communicator. Each rank passes its own rows and gets their labels; everything
        else in the result is shared.

    Returns
    -------
    KMeansResult
        The labels, centres and sums of squares of the best solution.

    References
    ----------
    Lloyd, S. P. (1982). IEEE Transactions on Information Theory, 28, 129-137.

    Hartigan, J. A. and Wong, M. A. (1979). Algorithm AS 136. Applied Statistics, 28, 100-108.

    Arthur, D. and Vassilvitskii, S. (2007). k-means++. ACM-SIAM Symposium on Discrete Algorithms.

    Gribel, D. and Vidal, T. (2019). HG-means. Pattern Recognition, 88, 569-583.

    Examples
    --------
    >>> import xpcluster as xc
    >>> fit = xc.kmeans([12, 0, 1, 10, 2, 11], 2, rng=1)
    >>> fit.labels, fit.tot_withinss
    (array([1, 0, 0, 1, 0, 1]), 4.0)
    """
    options: dict[str, Any] = {
        "nstart": nstart,
        "algorithm": algorithm,
        "max_iter": max_iter,
        "recombine": recombine,
    }
    with together(comm) as ranks:
        ks, data = [whole_number(k, "k")], check_array(X, stream=True, ranks=ranks)
        options["init"] = init if isinstance(init, str) else given_centers(init, data, k)
        ranks.agree(k=k, **options)
        rng = ranks.generator(rng)
        return kmeans_for_each(data, ks, **options, weights=weights, rng=rng, device=device)[0]


def kmeans_for_each(
    data: Data,
    ks: Sequence[int],
    *,
    nstart: int = DEFAULT_STARTS,
    init: str | HostArray = "k-means++",
    algorithm: str = "hartigan",
    max_iter: int = DEFAULT_MAX_ITER,
    recombine: bool = True,
    weights: Any = None,
    rng: Seed = None,
    device: str | None = None,
) -> list[KMeansResult]:
    """`kmeans` for several k, which share the seeding and every pass over the data."""
    options = checked_options(nstart, algorithm, max_iter, recombine)
    check_range(data.low, data.high, data.dtype, data.output)
    if isinstance(init, str):
        one_of(init, "init", SEEDINGS)
    weights = check_weights(weights, data)
    require_distinct(data, max(ks), weights)

    with data.on(device, 10 * data.n * data.p * sum(ks) * options.nstart, stream=True) as data:
        weighted = WeightedData(data, weights)
        if math.isinf(weighted.overall.squares * weighted.unit):
            raise ValueError("the weighted sum of squares would overflow. Scale the weights down.")
        searched = search(weighted, ks, init, options, rng)
        fits = [summarize(weighted, searched, k, options.max_iter) for k in ks]
    if not all(fit.converged for fit in fits):
        warn_unconverged("k-means", max_iter)
    return fits


class Options(NamedTuple):
    nstart: int
    hartigan: bool
    max_iter: int
    recombine: bool


def checked_options(
    nstart: int = DEFAULT_STARTS,
    algorithm: str = "hartigan",
    max_iter: int = DEFAULT_MAX_ITER,
    recombine: bool = True,
) -> Options:
    nstart, max_iter = whole_number(nstart, "nstart"), whole_number(max_iter, "max_iter")
    hartigan = one_of(algorithm, "algorithm", ("hartigan", "lloyd")) == "hartigan"
    recombine = yes_or_no(recombine, "recombine") and hartigan and nstart > 1
    return Options(nstart, hartigan, min(max_iter, 2**62), recombine)  # counted down in 64 bits


def start_streams(entropy: int, nstart: int) -> list[np.random.Generator]:
    """The stream that draws samples, then each start's."""
    return child_streams(entropy, 1 + nstart)


def search(
    weighted: WeightedData, ks: Sequence[int], init: str | HostArray, options: Options, rng: Seed
) -> Searched:
    """`init` is a way of seeding, or the centres of the only start."""
    with track_passes("k-means") as advance:
        if not isinstance(init, str):
            starts = [Start.at(0, init, options.max_iter)]
            return Searched(converge(weighted, starts, advance, hartigan=options.hartigan), [], {})
        narrow = wide.for_search(weighted) if options.recombine else weighted
        found = _from_seeds(narrow, ks, init, options, lasting_seed(rng), advance)
        if narrow is weighted:
            return found
        return found._replace(finished=wide.finished_in(weighted, narrow, found.finished, advance))


def _from_seeds(
    weighted: WeightedData,
    ks: Sequence[int],
    init: str,
    options: Options,
    entropy: int,
    advance: Callable[[int], object],
) -> Searched:
    nstart, hartigan, max_iter, recombine = options
    recombination = Recombination(entropy, nstart, max_iter, advance) if recombine else None
    kept, dropped, unsampled = [], [], []
    for schedule, own_ks in schedules(weighted, ks, nstart).items():
        sampling, *streams = start_streams(entropy, nstart)
        halving = SuccessiveHalving(weighted, own_ks, schedule, sampling)
        seeds = seed(halving.first_sample, init, streams, max(own_ks))
        starts = [Start.at(s, own[:k], max_iter) for k in own_ks for s, own in enumerate(seeds)]
        kept += halving.run(starts, advance, recombination)
        dropped += halving.dropped
        unsampled += halving.dropped if halving.first_sample is weighted else []
        del halving  # its samples would crowd the next ones, and the last passes
    extrapolate = recombine and gains_by_extrapolation(weighted)
    finished = converge(weighted, kept, advance, hartigan=hartigan, extrapolate=extrapolate)
    if recombination is None:
        return Searched(finished, dropped, {})
    if weighted.data.total <= MOST_ROWS:
        finished = recombination.improve(weighted, finished, others=unsampled)
    return Searched(recombination.keep_falling(weighted, finished), dropped, recombination.tallies)
