"""One sweep over k, judged by several criteria."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._cluster.result import Fit
from .._cluster.trees.cut import Cut
from .._cluster.trees.tree import Tree
from .._core.arguments import Seed, child_streams, one_of, whole_number
from .._core.devices import HostArray
from .._core.notebook import as_html
from .._core.notes import Note
from .._core.options import OptionError, OptionTypeError
from .._core.ranks import together
from .._core.types import Communicator, Distances, Mirrored, Table, Values
from .._distance.row_weights import count_weighted, weight_unit, weighted_rows, weights_at
from .._inputs.labels import Labelling, check_labels
from .bound_method import BoundMethod, bind_method
from .criteria import CRITERIA
from .gap import first_within_error, gap_statistic
from .silhouette import silhouettes, usual_sample
from .squares import calinski_harabasz, davies_bouldin, within_squares

_NEED_COORDINATES = ("gap", "davies_bouldin")
DEFAULT_KS = range(1, 11)
GAP_ROWS = 5_000


@dataclass(frozen=True, eq=False, repr=False)
class ChooseKResult:
    """What `choose_k` found.

    Attributes
    ----------
    table
        A frame indexed by k: a column for each criterion, standard errors where there are any
        (``silhouette_se``, ``gap_se``), and the size of the ``smallest`` cluster.
    best
        The k that each criterion prefers. A criterion that cannot say is absent.
    notes
        What was sampled, how a mixed table was scored, and where the criteria disagree.
    options
        The method's options that give the fit at `k`, such as the covariance that BIC chose.
    silhouette_rows, gap_rows
        The size of the random sample that each of these criteria took, or None if it took none.
    weights
        The rows' weights, or None.
    """

    table: pd.DataFrame
    best: dict[str, int]
    notes: tuple[Note, ...]
    method: str
    metric: str
    device: str
    options: dict[str, Any]
    silhouette_rows: int | None
    gap_rows: int | None
    weights: Mirrored | None = None
    _fits: dict[int, Any] = field(kw_only=True)

    @property
    def k(self) -> int:
        """One suggestion: BIC's or the silhouette's, or failing those the next criterion's."""
        return self.best[self.criterion]

    @property
    def reason(self) -> str:
        """Why `k` is suggested."""
        return CRITERIA[self.criterion]

    @property
    def tree(self) -> Tree | None:
        """The `Tree` that was cut, or None if the method builds none."""
        fit = next(iter(self._fits.values()))
        return fit.tree if isinstance(fit, Cut) else None

    def fit(self, k: int) -> Fit:
        """The method's own result at `k`."""
        if k not in self._fits:
            raise ValueError(f"k = {k} was not tried; the sweep covers {list(self._fits)}")
        return self._fits[k]

    def labels(self, k: int) -> Mirrored:
        return self.fit(k).labels

    @property
    def criterion(self) -> str:
        """The criterion that suggests `k`."""
        if not self.best:
            raise ValueError("no criterion can choose among these k; try a wider range")
        return next(criterion for criterion in CRITERIA if criterion in self.best)

    def _remarks(self) -> list[str]:
        best = ", ".join(f"{criterion} {k}" for criterion, k in self.best.items())
        about_fit = self.fit(self.k).notes if self.best else ()
        return [f"best k: {best or 'none'}", *self.notes, *about_fit]

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4g}".format, na_rep="")
        head = f"ChooseKResult(method={self.method!r}, metric={self.metric!r})"
        return "\n".join([head, table, *self._remarks()])

    def _repr_html_(self) -> str:
        return as_html("ChooseKResult", [self.method, self.metric], self.table, self._remarks())


def choose_k(
    X: Table | Distances,
    method: str = "kmeans",
    ks: Iterable[int] = DEFAULT_KS,
    *,
    criteria: Iterable[str] | None = None,
    metric: str | None = None,
    weights: Values | None = None,
    sample: int | None = None,
    references: int = 50,
    rng: Seed = None,
    device: str | None = None,
    comm: Communicator | None = None,
    **options: Any,
) -> ChooseKResult:
    """Cluster at each k, and score every result in the space that was clustered.

    One tree serves all cuts, k-means shares its passes among all k, and all silhouettes come from
    one pass over the distances.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity` for a method that needs only distances.
    method
        kmeans, single, complete, average, weighted, ward, diana, pam, mixture or fuzzy.
    ks
        The numbers of clusters to try. The default stops early on a very small table.
    criteria
        Any of wss, silhouette, gap, calinski_harabasz, davies_bouldin and, for a mixture, bic. By
        default wss and silhouette, or bic and silhouette. Only gap and bic can answer 1.
    metric
        Any metric of `dist`; Euclidean by default. A mixture of a table with categories or gaps is
        scored by Gower's distance.
    weights
        A non-negative weight for each row, for k-means. The fits and all criteria are weighted.
    sample
        How many rows the silhouette scores: by default all up to 50,000, and 5,000 beyond.
    references
        How many data sets without clusters the gap statistic draws. Above 5,000 rows it works on
        a sample of that size.
    rng, device, comm
        As in `kmeans`. With the same seed and the default seeding, ``labels(k)`` are those of the
        method called alone, with the same options, unless a smaller k would then fit better.
    **options
        For the method, such as ``nstart=100``. Unless a mixture is given its `covariance`, BIC
        chooses that too.

    Returns
    -------
    ChooseKResult
        Each criterion at each k, a suggestion, and the fits.

    References
    ----------
    Tibshirani, R., Walther, G. and Hastie, T. (2001). Journal of the Royal Statistical Society B,
    63, 411-423.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, _ = xc.datasets.simulate_exposures(200, 6, 3, separation=3, rng=0)
    >>> xc.choose_k(X, rng=0).k
    3
    """
    with together(comm) as ranks:
        bound = bind_method(X, method, metric, options, ranks).with_weights(weights)
        asked = _checked_criteria(criteria, bound)
        tried = _checked_ks(ks, bound)
        sample = (
            usual_sample(bound.n) if sample is None else whole_number(sample, "sample", least=2)
        )
        references = whole_number(references, "references", least=2)
        ranks.agree(ks=tried, criteria=asked, sample=sample, references=references, **options)
        with bound.on(device, bound.n * (sample + 200 * sum(tried))) as bound:
            return sweep_over(bound, tried, asked, sample, references, ranks.generator(rng))


def sweep_over(
    bound: BoundMethod,
    tried: list[int],
    asked: list[str],
    sample: int,
    references: int,
    random: np.random.Generator,
) -> ChooseKResult:
    """`choose_k`, once its arguments are checked and the rows are on their device."""
    bound = replace(bound, options=dict.fromkeys(bound.method.tuned, "auto") | bound.options)
    fits = bound.fits(tried, random)
    sweep = _Sweep(bound, tried, [bound.labelling(fit) for fit in fits])
    sampling, *streams = child_streams(random, 1 + references * ("gap" in asked))
    for criterion in asked:
        if criterion == "silhouette":
            sweep.add_silhouette(sample, sampling)
        elif criterion == "bic":
            sweep.add_bic(fits)
        elif criterion == "gap":
            sweep.add_gap(streams)
        else:
            sweep.add_squares(criterion)

    table = pd.DataFrame(sweep.columns, index=pd.Index(tried, name="k"))
    table["smallest"] = np.where(sweep.filled, [each.sizes.min() for each in sweep.labellings], 0)
    if passed := sweep.listed(~sweep.filled):
        sweep.notes.append(
            Note(
                "empty",
                f"At k = {passed} a cluster has no row, so criteria that judge the labels pass "
                "over it.",
            )
        )
    weights = None
    if bound.weights is not None:
        stated = weights_at(bound.weights, slice(0, bound.weights.n)) * weight_unit(bound.weights)
        weights = bound.space.output.per_row(stated, "weight")
        sweep.notes.insert(
            0, Note("weighted", "The fits and criteria are weighted; counts of rows are not.")
        )
    notes = (*(bound.notes if asked != ["bic"] else ()), *sweep.notes, *_disagreement(sweep.best))
    found = ChooseKResult(
        table=table,
        best=sweep.best,
        notes=notes,
        method=bound.method.name,
        metric=bound.space.name,
        device=bound.space.device.name,
        options=bound.options,
        silhouette_rows=sweep.sampled.get("silhouette"),
        gap_rows=sweep.sampled.get("gap"),
        weights=weights,
        _fits=dict(zip(tried, fits, strict=True)),
    )
    tuned = bound.method.tuned if found.best else ()
    settled = {name: getattr(found.fit(found.k), name) for name in tuned}
    return replace(found, options=found.options | settled)


@dataclass
class _Sweep:
    bound: BoundMethod
    ks: list[int]
    labellings: list[Labelling]
    columns: dict[str, HostArray] = field(default_factory=dict)
    best: dict[str, int] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    sampled: dict[str, int] = field(default_factory=dict)  # rows, by criterion

    @property
    def filled(self) -> HostArray:
        """Whether each k has that many clusters. Soft ones may be the likeliest for no row."""
        return np.equal(self.ks, [labelling.k for labelling in self.labellings])

    def listed(self, which: HostArray) -> str:
        return ", ".join(map(str, np.compress(which, self.ks)))

    def add_squares(self, criterion: str) -> None:
        space, weights = self.bound.space, self.bound.weights
        if criterion == "wss":
            values = within_squares(space, self.labellings, weights)
            self._add(criterion, values, _bend(self.ks, values))
        elif criterion == "calinski_harabasz":
            values = calinski_harabasz(space, self.labellings, weights)
            self._add(criterion, values, values)
        else:
            values = davies_bouldin(space, self.labellings, weights)
            self._add(criterion, values, -values)

    def add_bic(self, fits: Sequence[Any]) -> None:
        values, small, identified = np.array([[f.bic, f.degenerate, f.identified] for f in fits]).T
        faults = {
            "a cluster has too few rows to be estimated": small > 0,
            "the model is not identified": identified == 0,
        }
        self._add("bic", values, np.where(np.any([*faults.values()], axis=0), np.nan, -values))
        for fault, where in faults.items():
            if passed := self.listed(where):
                self.notes.append(
                    Note("passed_over", f"BIC passes over k = {passed}, where {fault}.")
                )
        if fits[0].covariance_bic:
            self.notes.append(
                Note("covariance", f"BIC also chose {fits[0].covariance} covariance.")
            )

    def add_silhouette(self, sample: int, rng: Seed) -> None:
        divided = [i for i, labelling in enumerate(self.labellings) if labelling.k > 1]
        means, errors = np.full((2, len(self.ks)), np.nan)
        if divided:
            scored = [self.labellings[i] for i in divided]
            found = silhouettes(self.bound.space, scored, sample, rng, self.bound.weights)
            means[divided] = [each.mean for each in found]
            errors[divided] = [each.standard_error for each in found]
        self._add("silhouette", means, means)
        if not np.isnan(errors).all():
            self.columns["silhouette_se"] = errors
            rows = self.sampled["silhouette"] = self.bound.space.source.span(
                found[0].widths.shape[0]
            )[1]
            self.notes.append(
                Note(
                    "sampled_silhouette",
                    f"The silhouette is estimated from {rows:,} random rows, each scored against "
                    f"all {self.bound.n:,} (standard error at most {np.nanmax(errors):.2g}).",
                )
            )

    def add_gap(self, streams: list[np.random.Generator]) -> None:
        source, weights = self.bound.space.source, self.bound.weights
        # Rows of weight 0 are not in the sample: they must not stretch the references' box.
        counted = None if weights is None else weighted_rows(weights)
        before, n = source.span(source.n if counted is None else len(counted))
        rows = min(n, max(GAP_ROWS, 10 * self.ks[-1]))
        drawn = np.sort(streams[0].choice(n, rows, replace=False))

        def everyones(own: HostArray) -> HostArray:
            return np.concatenate(source.gather([own]))

        mine: slice | HostArray = slice(None)
        theirs = None
        if weights is not None and counted is not None:
            mine = counted[drawn[(before <= drawn) & (drawn < before + len(counted))] - before]
            drawn, theirs = everyones(source.first + mine), everyones(weights_at(weights, mine))
        bound = self.bound.subset(drawn)
        if rows < n:
            labellings = bound.with_weights(theirs).labellings(self.ks, streams[0])
            self.sampled["gap"] = rows
            self.notes.append(
                Note("sampled_gap", f"The gap statistic is that of {rows:,} random rows.")
            )
        else:
            labellings = [check_labels(everyones(each.codes[mine])) for each in self.labellings]
        gap, error = gap_statistic(bound, self.ks, labellings, streams, theirs)
        self.columns |= {"gap": gap, "gap_se": error}
        if (filled := self.filled).any():
            ks = np.compress(filled, self.ks).tolist()
            self.best["gap"] = first_within_error(ks, gap[filled], error[filled])

    def _add(self, criterion: str, values: HostArray, merit: HostArray) -> None:
        self.columns[criterion] = values
        merit = merit if criterion == "bic" else np.where(self.filled, merit, np.nan)
        if not np.isnan(merit).all():
            self.best[criterion] = self.ks[int(np.nanargmax(merit))]


def _bend(ks: Sequence[int], squares: HostArray) -> HostArray:
    """How far the curve lies below the chord between its ends. The elbow is the lowest point."""
    depth = np.interp(ks, [ks[0], ks[-1]], squares[[0, -1]]) - squares
    return np.where(depth > 1e-12 * squares[0], depth, np.nan)


def _checked_criteria(criteria: Iterable[str] | None, bound: BoundMethod) -> list[str]:
    method = bound.method
    if not method.takes_k:
        raise ValueError(
            f"{method.name} finds its own number of clusters, so there is no k to choose. Call "
            f"xc.{method.name}, and judge the result with xc.silhouette and xc.stability."
        )
    criteria = method.criteria if criteria is None else criteria
    several = isinstance(criteria, Iterable) and not isinstance(criteria, str)
    asked = list(dict.fromkeys(criteria)) if several else [str(criteria)]
    for criterion in asked or [""]:
        one_of(criterion, "criteria", CRITERIA)
        if criterion in _NEED_COORDINATES and not bound.space.is_euclidean:
            raise ValueError(f"{criterion} needs complete Euclidean data; use silhouette or wss")
        if criterion == "bic" and criterion not in method.criteria:
            raise ValueError(f"bic needs a likelihood, which {method.name} lacks; use mixture")
    return asked


def _checked_ks(ks: Iterable[int], bound: BoundMethod) -> list[int]:
    if ks is DEFAULT_KS:
        n = bound.n if bound.weights is None else count_weighted(bound.weights)
        return list(range(1, max(1, min(bound.distinct_rows(ks[-1]), n - 1)) + 1))
    if not isinstance(ks, Iterable):
        raise OptionTypeError(
            "ks", f"must list the numbers of clusters to try, as range(1, 11); got {ks!r}"
        )
    tried = set()
    for k in ks:
        if whole_number(k, "ks") > bound.n:
            raise ValueError(f"k = {k} is too many clusters for {bound.n} rows")
        tried.add(int(k))
    if not tried:
        raise OptionError("ks", "is empty; give the numbers of clusters to try, as range(1, 11)")
    return sorted(tried)


def _disagreement(best: dict[str, int]) -> list[Note]:
    notes = []
    if len(set(best.values())) > 1:
        votes = "; ".join(f"{CRITERIA[name]} suggests {k}" for name, k in best.items())
        notes.append(Note("disagreement", f"The criteria disagree: {votes}."))
    if best.get("gap") == 1:
        notes.append(
            Note(
                "undivided",
                "The gap statistic finds no clusters. The other criteria cannot answer 1.",
            )
        )
    if best.get("bic") == 1:
        notes.append(
            Note("undivided", "BIC finds no clusters: a single one describes the data best.")
        )
    return notes
