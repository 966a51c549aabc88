"""Estimators for scikit-learn's pipelines and searches. They only wrap the plain functions."""

from typing import Any, Self

import numpy as np

try:
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "xpcluster.sklearn needs scikit-learn. In the xpcluster source folder, run "
        'pip install ".[sklearn]"'
    ) from error

from ._cluster.kmeans.kmeans import DEFAULT_MAX_ITER, DEFAULT_STARTS, kmeans
from ._cluster.trees.agnes import agnes
from ._cluster.trees.diana import diana
from ._cluster.trees.tree import Tree
from ._core.arguments import whole_number
from ._core.devices import HostArray, to_host
from ._core.types import Mirrored, Table
from ._distance.dissimilarity import Dissimilarity, cdist, dist
from ._inputs.arrays import check_array, check_weights

__all__ = ["Agnes", "Diana", "KMeans"]
_FLOATS = [np.float64, np.float32]


def _validated(estimator: Any, X: Any, **options: Any) -> HostArray:
    if np.ma.is_masked(X):  # scikit-learn would drop the mask, and keep what it hides
        check_array(X)
    return validate_data(estimator, X, dtype=_FLOATS, **options)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`xpcluster.kmeans`, under scikit-learn's names. ``result_`` is the function's own result."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = DEFAULT_STARTS,
        max_iter: int = DEFAULT_MAX_ITER,
        algorithm: str = "hartigan",
        recombine: bool = True,
        random_state: Any = None,
        device: str | None = None,
    ) -> None:
        self.recombine = recombine
        self.n_clusters, self.init, self.n_init, self.max_iter = n_clusters, init, n_init, max_iter
        self.algorithm, self.random_state, self.device = algorithm, random_state, device

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        X = _validated(self, X, ensure_min_samples=whole_number(self.n_clusters, "n_clusters"))
        rng = self.random_state
        if not isinstance(rng, int | np.integer | np.random.Generator):
            rng = check_random_state(rng).randint(2**31)
        self.result_ = fit = kmeans(
            X,
            self.n_clusters,
            nstart=DEFAULT_STARTS if self.n_init == "auto" else whole_number(self.n_init, "n_init"),
            init=self.init,
            algorithm=self.algorithm,
            max_iter=self.max_iter,
            recombine=self.recombine,
            weights=sample_weight,
            rng=rng,
            device=self.device,
        )
        self.labels_, self.cluster_centers_ = fit.labels, fit.centers
        self.inertia_, self.n_iter_ = fit.tot_withinss, fit.n_iter
        self._n_features_out = self.n_clusters
        return self

    def predict(self, X: Table) -> Mirrored:
        X = self._checked(X)
        return self.result_.predict(X, device=self.device)

    def transform(self, X: Table) -> Mirrored:
        """The distance from each row to each centre."""
        return cdist(self._checked(X), self.cluster_centers_, device=self.device)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centre."""
        X = self._checked(X)
        weights = check_weights(sample_weight, check_array(X, maybe_distances=False))
        assert self.result_._rule is not None
        squares = self.result_._rule.assign(X, device=self.device)[1] ** 2
        return -float(np.sum(squares * (1 if weights is None else to_host(weights.values)[:, 0])))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any) -> HostArray:
        check_is_fitted(self)
        return _validated(self, X, reset=False)


class _TreeEstimator(ClusterMixin, BaseEstimator):
    n_clusters: int
    metric: str

    def fit(self, X: Any, y: None = None) -> Self:
        X = _validated(self, X, ensure_min_samples=2)
        k, stored = whole_number(self.n_clusters, "n_clusters"), self.metric == "precomputed"
        self.tree_ = self._build(Dissimilarity.from_square(X) if stored else dist(X, self.metric))
        self.labels_ = self.tree_.cut(k)
        self.children_ = self.tree_.linkage[:, :2].astype(np.intp)
        self.distances_ = self.tree_.heights
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def _build(self, distances: Dissimilarity) -> Tree:
        raise NotImplementedError


class Agnes(_TreeEstimator):
    """`xpcluster.agnes`, cut at `n_clusters`. `metric` may be "precomputed"."""

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        linkage: str = "average",
        metric: str = "euclidean",
        device: str | None = None,
    ) -> None:
        self.n_clusters, self.linkage = n_clusters, linkage
        self.metric, self.device = metric, device

    def _build(self, distances: Dissimilarity) -> Tree:
        return agnes(distances, self.linkage, device=self.device)


class Diana(_TreeEstimator):
    """`xpcluster.diana`, cut at `n_clusters`. `metric` may be "precomputed"."""

    def __init__(
        self, n_clusters: int = 2, *, metric: str = "euclidean", device: str | None = None
    ) -> None:
        self.n_clusters, self.metric, self.device = n_clusters, metric, device

    def _build(self, distances: Dissimilarity) -> Tree:
        return diana(distances, device=self.device)
