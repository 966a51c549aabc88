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
from ..._core.progress import track
from ..._core.types import Kinds, Labels, Table
from ..._inputs.arrays import Data
from ..._inputs.labels import check_labels
from ..common import lasting_seed, warn_unconverged
from ..weighted_data import require_distinct
from .columns import Column, describe
from .em import EM
from .fitter import Fitter
from .model import MixtureModel
from .result import MixtureResult, summarize
from .rule import missing_measurement, model_for, values_per_row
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
) -> MixtureResult:
    """Fit a mixture of `k` clusters by EM: Gaussian, or a latent class model for mixed columns.

    Missing values are left out of the likelihood, not imputed. A pile of equal values at either end
    of a column, as at a detection limit, is taken as censored.

    Parameters
    ----------
    X
        An array or a frame. It may have missing values, and a frame may have text and categories.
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
    rng, device
        As in `kmeans`.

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
    model: dict[str, Any] = {"covariance": covariance, "kinds": kinds, "select": select}
    search: dict[str, Any] = {"nstart": nstart, "init": init, "split_merge": split_merge}
    search |= {"tol": tol, "max_iter": max_iter}
    return mixture_for_each(X, [whole_number(k, "k")], **model, **search, rng=rng, device=device)[0]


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
) -> list[MixtureResult]:
    full = one_of(covariance, "covariance", ("diagonal", "full", "auto")) == "full"
    nstart, max_iter = whole_number(nstart, "nstart"), whole_number(max_iter, "max_iter")
    tol, seed = number_above(tol, "tol", 0, or_equal=True), lasting_seed(rng)
    if yes_or_no(select, "select") and full:
        raise OptionError(
            "select", f"judges each column alone, so it needs {spell('covariance', 'diagonal')}"
        )
    data, columns = describe(X, kinds, device)
    require_distinct(data, max(ks))
    given = None if init is None else _given_labels(init, data, max(ks))
    memory.require_free(
        8 * data.n * sum(ks),
        data.output.assembly_device,
        "The table of probabilities",
        "Use kmeans.",
    )

    split_merge = yes_or_no(split_merge, "split_merge") and nstart > 1
    fitter = Fitter(seed, nstart, tol, max_iter, split_merge)

    def fit(em: EM, ks: Sequence[int]) -> list[MixtureResult]:
        numbers = max(ks, default=0) * data.p ** (1 + em.model.full)
        remedy = "Use fewer columns, or diagonal covariance."
        memory.require(128 * numbers, HOST, "The mixture", remedy)
        if given is not None:
            return [
                summarize(data, em, em.run(em.from_labels(given, k), tol, max_iter), n) for k in ks
            ]
        runs = fitter.runs(em, ks)
        return [replace(summarize(data, em, run, n), **asdict(tally)) for run, tally in runs]

    operations = 100 * data.n * sum(ks) * data.p ** (1 + (covariance != "diagonal"))
    with (
        data.on(device, operations) as data,
        track("mixture", None, "steps") as advance,
        threads.serial_blas,
    ):
        n = int(data.device.xp.count_nonzero(values_per_row(data, data.device)))
        em = EM(model_for(data, columns, full), data, advance, math.log(n) / 2 if select else None)
        fits = fit(em, ks)
        if covariance == "auto" and _measurements(columns) > 1:
            if why := _against_full(data, em):
                note = Note("only_diagonal", _ONLY_DIAGONAL.format(why))
                fits = [replace(each, notes=(*each.notes, note)) for each in fits]
            else:
                em = EM(model_for(data, columns, True), data, advance)
                possible = [k for k in ks if k * rows_needed(em.model) <= n]
                full_fits = fit(em, possible)
                rivals = [_like_full(each, data, em, n, tol, max_iter) for each in fits]
                bics = {"diagonal": _least_bic(rivals), "full": _least_bic(full_fits)}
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


def _like_full(
    diagonal: MixtureResult, data: Data, em: EM, n: int, tol: float, max_iter: int
) -> MixtureResult:
    """The diagonal fit with point masses filled in as in `em`, which lowers any likelihood."""
    if not em.model.point_masses or diagonal.degenerate:
        return diagonal
    em = replace(
        em,
        model=MixtureModel(
            em.model.columns, full=True, has_missing=data.has_missing, uncorrelated=True
        ),
    )
    start = em.from_labels(to_host(diagonal.labels)[None], diagonal.proportions.shape[0])
    return summarize(data, em, em.run(start, tol, max_iter), n)


def _given_labels(init: Any, data: Data, k: int) -> HostArray:
    labelling = check_labels(init, data.n, data.output.index, "init")
    if labelling.k != k:
        raise OptionError("init", f"must hold k = {k} clusters, and holds {labelling.k}")
    return labelling.codes.astype(np.int64)[None, :]
