"""The table of clustering methods, from which sweeps, stability and studies take all they know."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._core.arguments import Seed, one_of
from .._core.devices import HostArray
from .._core.options import OptionTypeError, spell
from .._distance.dissimilarity import Dissimilarity, check_space
from .center_rule import CenterRule
from .dbscan import DBSCANResult, dbscan
from .fuzzy import fuzzy_for_each
from .kmeans.kmeans import kmeans_for_each
from .kmeans.many_tables import label_tables
from .mixture.fit import mixture_for_each
from .mixture.rule import MixtureRule
from .pam.pam import pam_for_each
from .result import Fit, Rule
from .trees.agnes import agnes
from .trees.cut import Cut
from .trees.diana import diana


class Option(NamedTuple):
    type: type  # on the command line
    meaning: str
    phrase: str | None = None  # in a methods paragraph, with {} for the value


@dataclass(frozen=True)
class Method:
    name: str
    title: str  # as a methods paragraph would name it
    fit: Callable[..., Sequence[Fit]]  # fit(X, ks, rng=, **options) gives one for each k
    options: Mapping[str, Option] = field(default_factory=dict)
    criteria: tuple[str, ...] = ("wss", "silhouette")  # by which a study chooses k
    # Options that a sweep leaves to the data unless they are given. Each fit has them as fields.
    tuned: tuple[str, ...] = ()
    # The option that improves on the best start. Resamples and references do without, by default.
    improving: str | None = None
    takes_k: bool = True  # if not, `ks` is [None]
    takes_distances: bool = True
    takes_mixed: bool = False  # categorical columns and missing values, as they are
    takes_weights: bool = False  # whether `fit` takes weights=, one for each row
    streams: bool = False  # whether the rows may stay on disk, or be spread over ranks
    # A quicker way to label many small tables than a fit of each; see `label_tables`.
    label_tables: Callable[..., list[list[HostArray] | None]] | None = None
    rule: type[Rule] | None = None  # that a study saves, if not the nearest cluster centre


def _linkage(name: str, title: str) -> Method:
    def fit(X: Any, ks: Sequence[int], *, rng: Seed) -> list[Cut]:
        tree = agnes(X, name)
        return [Cut.of(tree, k) for k in ks]

    return Method(name, f"agglomerative hierarchical clustering with {title}", fit)


# Up to here a whole divisive tree costs little more than its first splits, and can be drawn.
_WHOLE_DIANA_ROWS = 10_000


def _diana(X: Any, ks: Sequence[int], *, rng: Seed) -> list[Cut]:
    rows = Dissimilarity(check_space(X, None))
    tree = diana(rows, k=None if rows.n <= _WHOLE_DIANA_ROWS else max(2, *ks))
    return [Cut.of(tree, k) for k in ks]


def _dbscan(X: Any, ks: Sequence[None], *, rng: Seed, **options: Any) -> list[DBSCANResult]:
    if "eps" not in options:
        raise ValueError(
            "dbscan needs eps, the radius of a neighbourhood. xc.plot.k_distance helps to find it."
        )
    return [dbscan(X, **options)]


_STARTS = {"nstart": Option(int, "how many starts to try", "{:,} starts")}
_PASSES = {"max_iter": Option(int, "the most passes a start may take", "at most {:,} iterations")}
_TOLERANCE = {"tol": Option(float, "the change in a pass below which a fit has converged")}

METHODS = {
    method.name: method
    for method in (
        Method(
            "kmeans",
            "k-means",
            kmeans_for_each,
            options={
                **_STARTS,
                "init": Option(str, "k-means++ or random", "{} seeding"),
                "algorithm": Option(str, "hartigan or lloyd"),
                **_PASSES,
                "recombine": Option(bool, "breed further starts from the best, as by default"),
            },
            improving="recombine",
            takes_distances=False,
            takes_weights=True,
            streams=True,
            label_tables=label_tables,
        ),
        _linkage("single", "single linkage"),
        _linkage("complete", "complete linkage"),
        _linkage("average", "average linkage"),
        _linkage("weighted", "weighted average linkage"),
        _linkage("ward", "Ward's linkage"),
        Method("diana", "divisive hierarchical clustering (DIANA)", _diana),
        Method(
            "pam",
            "partitioning around medoids (PAM)",
            pam_for_each,
            options={
                **_STARTS,
                "search_rows": Option(int, "how many random rows a start searches"),
            },
        ),
        Method(
            "mixture",
            "a finite mixture model",
            mixture_for_each,
            options={
                "covariance": Option(str, "diagonal, full, or auto to let BIC choose"),
                "kinds": Option(str, "what some columns hold, as visits=count,site=categorical"),
                "select": Option(
                    bool, "find the columns that separate the clusters", "with variable selection"
                ),
                **_STARTS,
                "split_merge": Option(bool, "split and merge clusters, as by default"),
                **_TOLERANCE,
                **_PASSES,
            },
            improving="split_merge",
            criteria=("bic", "silhouette"),
            tuned=("covariance",),
            takes_distances=False,
            takes_mixed=True,
            streams=True,
            rule=MixtureRule,
        ),
        Method(
            "fuzzy",
            "fuzzy c-means",
            fuzzy_for_each,
            options={
                "m": Option(float, "the fuzziness, above 1"),
                **_STARTS,
                **_TOLERANCE,
                **_PASSES,
            },
            takes_distances=False,
            streams=True,
            rule=CenterRule,
        ),
        Method(
            "dbscan",
            "density-based clustering (DBSCAN)",
            _dbscan,
            options={
                "eps": Option(float, "the radius of a neighbourhood"),
                "min_samples": Option(int, "the least rows in a core row's neighbourhood"),
            },
            criteria=(),
            takes_k=False,
        ),
    )
}


def method_named(name: str, options: dict[str, Any]) -> Method:
    method = METHODS[one_of(name, "method", METHODS)]
    if unknown := [option for option in options if option not in method.options]:
        known = ", ".join(map(spell, method.options)) or "none"
        raise OptionTypeError(
            unknown[0], f"is not an option of {name} here; its options are: {known}"
        )
    if not isinstance(options.get("init", ""), str):
        raise TypeError("given centres suit one fit only; init must name a way of seeding here")
    return method
