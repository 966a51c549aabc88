"""Comparing two clusterings, and numbering one from low to high exposure."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._cluster.numbering import cluster_means, low_to_high
from .._core import memory
from .._core.devices import HOST, HostArray
from .._core.types import Labels, Mirrored, Table
from .._inputs import frames
from .._inputs.arrays import check_array
from .._inputs.grid import as_pandas
from .._inputs.labels import check_labels, labels_of


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    table
        A frame of counts, with the first clustering's labels down and the second's across.
    adjusted_rand
        1 for the same partition under any names, and about 0 for unrelated ones.
    n_excluded
        How many rows were left out, being in no cluster on either side.
    """

    table: pd.DataFrame
    adjusted_rand: float
    n_excluded: int

    def __repr__(self) -> str:
        excluded = f", n_excluded={self.n_excluded}" * bool(self.n_excluded)
        return f"Comparison(adjusted_rand={self.adjusted_rand:.4f}{excluded})\n{self.table}"


def compare(labels_a: Labels, labels_b: Labels) -> Comparison:
    """The cross-table and adjusted Rand index of two clusterings. Series line up by index.

    Parameters
    ----------
    labels_a, labels_b
        Numbers or text for the same rows, or results that have `labels`.

    Returns
    -------
    Comparison
        The cross-table and the index.

    References
    ----------
    Hubert, L. and Arabie, P. (1985). Comparing partitions. Journal of Classification, 2, 193-218.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.compare([0, 0, 1, 1], ["high", "high", "low", "low"]).adjusted_rand
    1.0
    """
    labels_a, labels_b = as_pandas(labels_of(labels_a)), as_pandas(labels_of(labels_b))
    series = frames.is_pandas(labels_a) and frames.is_pandas(labels_b)
    if series and labels_a.index.is_unique and labels_b.index.is_unique:
        labels_a, labels_b = labels_a.align(labels_b)  # a row that one side lacks is left out
    a = check_labels(labels_a, argument="labels_a")
    index = labels_a.index if frames.is_pandas(labels_a) else None
    b = check_labels(labels_b, len(a.codes), index, "labels_b")
    both = (a.codes >= 0) & (b.codes >= 0)
    if not both.any():
        raise ValueError("no row is in a cluster in both labels_a and labels_b")
    memory.require_free(8 * a.k * b.k, HOST, "The cross-table", "Are these labels, and not ids?")
    counts = cross_counts(a.codes[both], b.codes[both], a.k, b.k)

    # Python's integers, since products of pair counts pass 2**63 at 80,000 rows.
    joint, down, across, every = (
        sum(count * (count - 1) // 2 for count in np.ravel(side[side > 1]).tolist())
        for side in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum(keepdims=True))
    )
    room = every * (down + across) - 2 * down * across
    rand = 2 * (every * joint - down * across) / room if room else 1.0
    table = pd.DataFrame(counts, pd.Index(a.clusters, name="a"), pd.Index(b.clusters, name="b"))
    return Comparison(table, rand, int((~both).sum()))


def order_clusters(X: Table, labels: Labels, *, device: str | None = None) -> Mirrored:
    """The same clusters, numbered from 0 by rising mean over the columns, as `kmeans` does.

    Standardize `X` first, or its largest column decides. Missing values are skipped, and -1 stays
    -1.

    Parameters
    ----------
    X
        Numeric rows.
    labels
        Each row's cluster, or a result that has `labels`.
    device
        As in `kmeans`.

    Returns
    -------
    array or Series
        Each row's new number.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.order_clusters([9, 8, 1, 5], ["a", "a", "b", "c"])
    array([2, 2, 0, 1])
    """
    data = check_array(X, allow_missing=True)
    labelling = check_labels(labels, data.n, data.output.index)
    if labelling.k == 0:
        raise ValueError("labels puts no row in a cluster")
    with data.on(device, data.n * data.p) as data:
        numbers = np.append(low_to_high(cluster_means(data, labelling), labelling.sizes), -1)
    return data.output.per_row(numbers[labelling.codes], "cluster")


def cross_counts(
    a: HostArray, b: HostArray, rows: int, columns: int, weights: HostArray | None = None
) -> HostArray:
    cells = a.astype(np.int64) * columns + b
    return np.bincount(cells, weights, minlength=rows * columns).reshape(rows, -1)
