"""Numbering clusters from low to high."""

from dataclasses import replace

import numpy as np

from .._core.devices import Array, HostArray, to_host
from .._distance.metrics import ON_COORDINATES
from .._distance.space import Space
from .._inputs.arrays import Data
from .._inputs.labels import Labelling, check_labels
from .weighted_data import WeightedData


def rising_order(centers: HostArray) -> HostArray:
    """Clusters by the mean of their centre. Equal means fall back on the columns in turn, so that
    the order does not depend on the seed."""
    return np.lexsort((*centers.T[::-1], centers.mean(axis=1, dtype=np.float64)))


def cluster_means(data: Data, labelling: Labelling) -> HostArray:
    """(k, p), with NaN where a cluster has no value."""

    def means(rows: Data) -> HostArray:
        weighted = WeightedData(rows)
        totals = weighted.totals(weighted.labeller([labelling]), (1, labelling.k))
        return to_host(weighted.means(totals))[0]

    if not data.has_missing:
        return means(data)
    xp, seen, zero = data.device.xp, data.values == data.values, np.zeros(data.p)
    filled, share = (
        means(replace(data, values=values, low=zero, high=zero))
        for values in (xp.where(seen, data.values, 0.0), xp.astype(seen, data.values.dtype))
    )
    return filled / np.where(share > 0, share, np.nan)


def low_to_high(means: HostArray, sizes: HostArray) -> HostArray:
    """Each cluster's rank. One with no value in a column is taken to be ordinary there."""
    weights = np.where(np.isnan(means), 0, sizes[:, None])
    ordinary = np.nansum(means * (weights / np.maximum(weights.sum(axis=0), 1)), axis=0)
    return np.argsort(rising_order(np.where(np.isnan(means), ordinary, means)))


def numbers_in(space: Space, codes: Array) -> HostArray:
    """Each code's number: from low to high or, where rows are not coordinates, as they appear."""
    labelling = check_labels(codes)
    if labelling.k and space.name in ON_COORDINATES and not space.metric.has_missing:
        return low_to_high(cluster_means(space.data, labelling), labelling.sizes)
    codes = labelling.codes
    return np.argsort(np.argsort(np.unique(codes[codes >= 0], return_index=True)[1]))
