"""The gap statistic of Tibshirani, Walther and Hastie (2001).

It is in the paper's own form: sums of squared distances, against uniform data in a box along the
principal components. In R that is ``clusGap(d.power = 2, spaceH0 = "scaledPCA")``.

With weights, the references' rows have the data's own. Their sums of squares then estimate those of
a uniform population, as the data's estimate its population's, and with as little precision.
"""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from .._core.devices import HostArray
from .._core.progress import track
from .._inputs.arrays import Data
from .._inputs.labels import Labelling
from .._pca import principal_axes
from .bound_method import BoundMethod
from .refits import Refit, labelled
from .squares import within_squares


def gap_statistic(
    bound: BoundMethod,
    ks: Sequence[int],
    labellings: Sequence[Labelling],
    streams: list[np.random.Generator],
    weights: HostArray | None = None,
) -> tuple[HostArray, HostArray]:
    """The gap at each k and its standard error, from one reference data set for each stream."""
    bound = bound.with_weights(weights)
    axes = principal_axes(bound.space.data, bound.weights)
    scores = (bound.columns() - axes.center) @ axes.rotation
    low, high = scores.min(axis=0), scores.max(axis=0)
    # Turning the box back would change no Euclidean distance.
    boxes = (bound.with_rows(stream.uniform(low, high, scores.shape)) for stream in streams)
    logs = []
    with track("gap statistic", len(streams), "references") as advance:
        for refit, found in labelled(map(Refit, boxes, repeat(ks), streams, repeat(weights))):
            logs.append(_log_squares(refit.bound, found, bound.weights))
            advance(1)
    with np.errstate(invalid="ignore"):  # where every row is its own cluster
        gap = np.mean(logs, axis=0) - _log_squares(bound, labellings, bound.weights)
        return gap, np.std(logs, axis=0, ddof=1) * np.sqrt(1 + 1 / len(streams))


def first_within_error(ks: Sequence[int], gap: HostArray, error: HostArray) -> int:
    """The paper's rule: the first k whose gap is within one standard error of the next one's."""
    enough = np.flatnonzero(~(gap[:-1] < gap[1:] - error[1:]))
    return ks[enough[0] if len(enough) else -1]


def _log_squares(
    bound: BoundMethod, labellings: Sequence[Labelling], weights: Data | None
) -> HostArray:
    with np.errstate(divide="ignore"):
        return np.log(within_squares(bound.space, labellings, weights))
