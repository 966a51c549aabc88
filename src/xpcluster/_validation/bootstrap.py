"""The bootstrap Jaccard similarity of each cluster (Hennig 2007), as in R's `fpc::clusterboot`."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from .._core.devices import HostArray
from .agreement import cross_counts
from .bound_method import BoundMethod
from .refits import Refit, labelled


def bootstrap_jaccard(
    bound: BoundMethod,
    codes: HostArray,
    bootstraps: int,
    random: np.random.Generator,
    advance: Callable[[int], object],
    weights: HostArray | None = None,
) -> HostArray:
    """Each cluster's mean similarity to its best match. A resample that lacks it counts 0.

    `weights` are positive, and say how much each row stands for in a stratified sample or a survey.
    """
    bound, k, takes_k = bound.narrowed(), int(codes.max()) + 1, bound.method.takes_k
    total, drawn = np.zeros(k), deque[HostArray]()

    def resamples() -> Iterator[Refit]:
        for _ in range(bootstraps):
            rows = random.integers(bound.n, size=bound.n)
            drawn.append(rows := np.flatnonzero(np.bincount(rows)) if takes_k else np.sort(rows))
            subset = bound.subset(rows)
            # A resample may have lost the only copies of some rows.
            ks = [subset.distinct_rows(k) if takes_k else None]
            yield Refit(subset, ks, random, None if weights is None else weights[rows])

    for refit, (again,) in labelled(resamples()):
        own = codes[drawn.popleft()]
        counts = cross_counts(own + 1, again.codes + 1, k + 1, again.k + 1, refit.weights)
        union = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
        total += (counts / np.where(union > 0, union, 1))[1:, 1:].max(axis=1, initial=0)
        advance(1)
    return total / bootstraps
