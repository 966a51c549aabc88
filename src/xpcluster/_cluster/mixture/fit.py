"""Model-based clustering: its arguments, and the course of a fit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..._core import memory, threads
from ..._core.arguments import Seed, number_above, one_of, whole_number, yes_or_no
from ..._core.devices import HOST, HostArray, to_host
from ..._core.notes import Note
from ..._core.options import OptionError, spell
from ..._core.progress import track_passes
from ..._core.ranks import ALONE, Ranks, together
from ..._core.types import Communicator, Kinds, Labels, Table
from ..._inputs.arrays import Data
from ..._inputs.labels import check_labels
from ..common import label_type, lasting_seed, warn_unconverged
from ..memberships import lazy_source
from ..weighted_data import require_distinct
from .columns import Column, describe
from .em import EM, Run
from .fitter import Fitter
from .model import MixtureModel
from .result import MixtureResult, summarize
from .rule import Census, missing_measurement, model_for
from .starts import rows_needed

DEFAULT_STARTS = 20
DEFAULT_MAX_ITER = 5_000
DEFAULT_TOLERANCE = 1e-6
_MOST_COLUMNS_FOR_AUTO = 40
_ONLY_DIAGONAL = (
    "Full covariance was not tried, since it {}. With diagonal covariance, BIC explains correlated "
    "columns by adding clusters."
)


def mixture(
    X: Table,
    k: int,
    *,
    covariance: str = "diagonal",
    kinds: Kinds | None = None,
    select: bool = False,
    nstart: int = DEFAULT_STARTS,
    init: Labels | None = None,
    split_merge: bool = True,
    tol: float = DEFAULT_TOLERANCE,
    max_iter: int = DEFAULT_MAX_ITER,
    rng: Seed = None,
    device: str | None = None,
    comm: Communicator | None = None,
) -> MixtureResult:
    """Fit a mixture of `k` clusters by EM: Gaussian, or a latent class model for mixed columns.

    Missing values are left out of the likelihood, not imputed. A point mass of equal values at
    either end of a column, as at a detection limit, is taken as censored.

    Parameters
    ----------
    X
        An array, a frame, a memory map, or an HDF5 or Zarr array. It may have missing values, and a
        frame may have text and categories.
    k
        The number of clusters.
    covariance
        ``"diagonal"`` takes the columns to be independent within a cluster. ``"full"`` lets the
        continuous ones be correlated, and needs them to be complete. ``"auto"`` fits both where it
        can, and keeps the one of lower BIC.
    kinds
        As in `dist`. Counts are Poisson, and whatever is not continuous is categorical. By
        default text, categories, booleans and two-valued columns are categorical, and the rest
        continuous.
    select
        Whether to find the columns that separate the clusters, by BIC. The others are then modelled
        alike in all clusters.
    nstart, init
        How many starts to try, or each row's cluster for a single start. Above about 5,000 rows,
        starts are compared on a random sample, and those that come close on all the rows.
    split_merge
        Where the starts disagree, go on from the best by merging two clusters and splitting
        another, for as long as that raises the likelihood. One start does without.
    tol, max_iter
        Stop once a step gains at most `tol` of log-likelihood for each row, or with a
        `ConvergenceWarning` after `max_iter` steps.
    rng, device, comm
        As in `kmeans`. Each rank gives `init` for its own rows, and gets their probabilities.

    Returns
    -------
    MixtureResult
        The probabilities, parameters and BIC of the best solution.

    References
    ----------
    Fraley, C. and Raftery, A. E. (2002). Journal of the American Statistical Association, 97,
    611-631.

    Ueda, N., Nakano, R., Ghahramani, Z. and Hinton, G. E. (2000). Neural Computation, 12,
    2109-2128.

    Examples
    --------
    >>> import xpcluster as xc
    >>> fit = xc.mixture([12, 0, 1, 10, 2, 11], 2, rng=1)
    >>> fit.labels, fit.predict([3, 9])
    (array([1, 0, 0, 1, 0, 1]), array([0, 1]))
    """
    options: dict[str, Any] = {"covariance": covariance, "kinds": kinds, "select": select}
    options |= {"nstart": nstart, "split_merge": split_merge, "tol": tol, "max_iter": max_iter}
    with together(comm) as ranks:
        ks = [whole_number(k, "k")]
        ranks.agree(k=k, **options, **{"whether init is given": init is not None})
        options |= {"init": init, "rng": ranks.generator(rng), "device": device}
        return mixture_for_each(X, ks, **options, ranks=ranks)[0]


def mixture_for_each(
    X: Any,
    ks: Sequence[int],
    *,
    covariance: str = "diagonal",
    kinds: Any = None,
    select: bool = False,
    nstart: int = DEFAULT_STARTS,
    init: Any = None,
    split_merge: bool = True,
    tol: float = DEFAULT_TOLERANCE,
    max_iter: int = DEFAULT_MAX_ITER,
    rng: Seed = None,
    device: str | None = None,
    ranks: Ranks = ALONE,
) -> list[MixtureResult]:
    full = one_of(covariance, "covariance", ("diagonal", "full", "auto")) == "full"
    nstart, max_iter = whole_number(nstart, "nstart"), whole_number(max_iter, "max_iter")
    tol, seed = number_above(tol, "tol", 0, or_equal=True), lasting_seed(rng)
    if yes_or_no(select, "select") and full:
        raise OptionError(
            "select", f"judges each column alone, so it needs {spell('covariance', 'diagonal')}"
        )
    data, columns = describe(X, kinds, device, ranks)
    require_distinct(data, max(ks))
    given = None if init is None else _given_labels(init, data, max(ks))
    source = lazy_source(data, sum(ks), "probabilities")

    split_merge = yes_or_no(split_merge, "split_merge") and nstart > 1
    fitter = Fitter(seed, nstart, tol, max_iter, split_merge)

    def result(em: EM, run: Run) -> MixtureResult:
        return summarize(data, em, run, census, source)

    def fit(em: EM, ks: Sequence[int]) -> list[MixtureResult]:
        numbers = max(ks, default=0) * data.p ** (1 + em.model.full)
        remedy = "Use fewer columns, or diagonal covariance."
        memory.require(128 * numbers, HOST, "The mixture", remedy)
        if given is not None:
            return [result(em, em.run(em.from_labels(given, k), tol, max_iter)) for k in ks]
        return [replace(result(em, run), **asdict(tally)) for run, tally in fitter.runs(em, ks)]

    def like_full(diagonal: MixtureResult, full: EM) -> MixtureResult:
        """That fit with point masses filled in as in `full`, which lowers any likelihood."""
        if not full.model.point_masses or diagonal.degenerate:
            return diagonal
        model = MixtureModel(columns, full=True, has_missing=data.has_missing, uncorrelated=True)
        em = replace(full, model=model)
        start = em.from_labels(to_host(diagonal.labels)[None], diagonal.proportions.shape[0])
        return result(em, em.run(start, tol, max_iter))

    operations = 100 * data.n * sum(ks) * data.p ** (1 + (covariance != "diagonal"))
    with (
        data.on(device, operations, stream=True) as data,
        track_passes("mixture") as advance,
        threads.serial_blas,
    ):
        census = Census.of(data, columns)
        penalty = math.log(census.n) / 2 if select else None
        em = EM(model_for(data, columns, full), data, advance, penalty)
        fits = fit(em, ks)
        if covariance == "auto" and _measurements(columns) > 1:
            if why := _against_full(data, em):
                note = Note("only_diagonal", _ONLY_DIAGONAL.format(why))
                fits = [replace(each, notes=(*each.notes, note)) for each in fits]
            else:
                em = EM(model_for(data, columns, True), data, advance)
                possible = [k for k in ks if k * rows_needed(em.model) <= census.n]
                full_fits = fit(em, possible)
                diagonal_fits = (like_full(each, em) for each in fits)
                bics = {"diagonal": _least_bic(diagonal_fits), "full": _least_bic(full_fits)}
                if bics["full"] < bics["diagonal"]:
                    fits = full_fits + fit(em, ks[len(possible) :])
                if possible:
                    fits = [replace(each, covariance_bic=bics) for each in fits]
    if not all(fit.converged for fit in fits):
        warn_unconverged("EM", max_iter)
    return fits


def _measurements(columns: Sequence[Column]) -> int:
    return sum(column.kind == "continuous" and not column.constant for column in columns)


def _against_full(data: Data, em: EM) -> str | None:
    if em.penalty is not None:
        return "cannot select columns"
    if missing_measurement(data, em.model):
        return "needs complete continuous columns"
    if len(em.model.continuous) > _MOST_COLUMNS_FOR_AUTO:
        return f"is slow above {_MOST_COLUMNS_FOR_AUTO} columns"
    return None


def _least_bic(fits: Iterable[MixtureResult]) -> float:
    return min((fit.bic for fit in fits if not fit.degenerate), default=math.inf)


def _given_labels(init: Any, data: Data, k: int) -> HostArray:
    labelling = check_labels(init, data, data.output.index, "init")
    if labelling.k != k:
        raise OptionError("init", f"must hold k = {k} clusters, and holds {labelling.k}")
    labels = np.empty((1, data.n), label_type(data, k))
    for first, last in memory.spans(data.n, memory.block_rows(32, HOST, data.n)):
        labels[0, first:last] = labelling.codes_at(slice(first, last))
    return labels
