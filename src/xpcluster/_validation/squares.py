"""Sums of squares for any labels, and the indices that are built on centroids."""

from collections.abc import Sequence

import numpy as np
import scipy

from .._cluster.weighted_data import WeightedData, sums_by_label
from .._core import memory
from .._core.devices import HOST, Array, HostArray, to_host
from .._core.progress import track
from .._core.rows import Part
from .._core.types import Distances, Labels, Table
from .._distance.dissimilarity import check_space
from .._distance.row_weights import count_weighted, weight_unit, weights_at
from .._distance.space import Space
from .._inputs.arrays import Data
from .._inputs.labels import Labelling, check_labels


def wss(
    X: Table | Distances, labels: Labels, *, metric: str | None = None, device: str | None = None
) -> float:
    """The total within-cluster sum of squares. Rows labelled -1 are left out.

    From distances it is, for each cluster, the sum of squared distances over its pairs divided by
    its size. For Euclidean distances that is the same number.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    labels
        Each row's cluster, or a result that has `labels`.
    metric, device
        As in `silhouette`.

    Returns
    -------
    float
        The sum over all clusters.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.wss([0, 1, 2, 10, 12], [0, 0, 0, 1, 1])
    4.0
    """
    space = check_space(X, metric, stream=metric in (None, "euclidean"))
    labelling = check_labels(labels, space.source, space.output.index)
    if labelling.k == 0:
        raise ValueError("labels puts no row in a cluster")
    pairs = space.n if space.is_euclidean else space.n**2 / labelling.k
    with space.on(device, pairs, stream=space.is_euclidean) as space:
        return float(within_squares(space, [labelling])[0])


def within_squares(
    space: Space, labellings: Sequence[Labelling], weights: Data | None = None
) -> HostArray:
    """Each labelling's total. With coordinates, they share two passes over the rows."""
    if not space.is_euclidean:
        assert weights is None, "only methods on coordinates take weights"
        return np.array([_from_distances(space, labelling).sum() for labelling in labellings])
    weighted = WeightedData(space.data, weights, space.data.part_rows(32 + 8 * len(labellings)))
    labeller, shape = (
        weighted.labeller(labellings),
        (len(labellings), max(each.k for each in labellings)),
    )
    squares = weighted.squares(labeller, weighted.means(weighted.totals(labeller, shape)))
    return weighted.unit * np.array(
        [own[: each.k].sum() for own, each in zip(to_host(squares), labellings, strict=True)]
    )


def _from_distances(space: Space, labelling: Labelling) -> HostArray:
    """The sum of squares of each cluster."""
    space.check_squares(space.source.dtype)
    sizes = labelling.sizes
    members = np.argsort(labelling.codes, kind="stable")[space.n - sizes.sum() :]
    bounds = np.cumsum([0, *sizes])
    with track("sums of squares", int(sizes @ sizes), "pairs") as advance:
        squared = space.within_cluster_stats(members, bounds, advance)[1]
    squares = np.add.reduceat(squared, bounds[:-1]) / (2 * sizes)
    if not np.isfinite(squares).all():
        raise ValueError(f"the squares of these {space.name} distances overflow. Change the units.")
    return squares


def calinski_harabasz(
    space: Space, labellings: Sequence[Labelling], weights: Data | None = None
) -> HostArray:
    """The ratio of between-cluster to within-cluster mean squares."""
    if space.is_euclidean:
        total = WeightedData(space.data, weights).overall.squares * weight_unit(weights)
    else:
        total = within_squares(space, [check_labels(np.zeros(space.n, np.int32))])[0]
    within = within_squares(space, labellings, weights)
    n = space.source.total if weights is None else count_weighted(weights)
    k = np.array([each.k for each in labellings])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(k > 1, (total - within) / (k - 1) / (within / (n - k)), np.nan)


def davies_bouldin(
    space: Space, labellings: Sequence[Labelling], weights: Data | None = None
) -> HostArray:
    """The mean, over clusters, of the worst ratio of two clusters' scatter to their separation."""
    indices, weighted = np.full(len(labellings), np.nan), WeightedData(space.data, weights)
    for i, labelling in enumerate(labellings):
        if labelling.k > 1:
            memory.require_free(24 * labelling.k**2, HOST, "Davies-Bouldin", "Try a smaller k.")
            totals = weighted.totals(weighted.labeller([labelling]), (1, labelling.k))
            means = to_host(weighted.means(totals))[0]
            scatter = _mean_radii(space.data, weights, labelling, means)
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = (scatter[:, None] + scatter) / scipy.spatial.distance.cdist(means, means)
            np.fill_diagonal(ratios, 0)
            indices[i] = ratios.max(axis=1).mean()
    return indices


def _mean_radii(
    data: Data, weights: Data | None, labelling: Labelling, means: HostArray
) -> HostArray:
    xp, centers = data.device.xp, data.device.asarray(means)

    def sums(block: Part) -> Array:
        codes = labelling.codes_at(block.span, data.device)
        diffs = xp.astype(block.rows, xp.float64) - xp.take(centers, codes, axis=0)
        own = None if weights is None else weights_at(weights, block.span, data.device)
        return sums_by_label(xp.sqrt(xp.sum(diffs * diffs, axis=1)), own, codes, labelling.k)

    radii, sizes = to_host(data.sum(map(sums, data.blocks()), (labelling.k, 2))).T
    return radii / sizes
