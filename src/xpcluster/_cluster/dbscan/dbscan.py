"""DBSCAN (Ester and others 1996): find the core rows, join them, and attach the border.

No neighbourhood is ever listed, so memory does not grow with their size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..._core import memory
from ..._core.arguments import number_above, whole_number
from ..._core.devices import HOST, HostArray, to_host
from ..._core.notes import Note
from ..._core.progress import track
from ..._core.types import Distances, Mirrored, Table
from ..._distance.dissimilarity import check_space
from ..._distance.space import Space
from ..numbering import numbers_in
from ..result import Fit, sizes_of
from .kdtree import TreeSearch
from .scan import ScanSearch

DEFAULT_MIN_SAMPLES = 5


class Search(Protocol):
    """Questions about neighbours: rows at most eps apart. Rows are given by sorted position."""

    def core(self) -> HostArray:
        """Whether each row has enough neighbours, counting itself."""

    def links(self, rows: HostArray, groups: HostArray) -> Iterator[tuple[HostArray, HostArray]]:
        """Pairs of neighbours among `rows`, from different groups. Every row that has such a
        neighbour is in at least one."""

    def nearest(self, rows: HostArray, cores: HostArray) -> HostArray:
        """The nearest neighbour of each row among `cores`, or -1. Ties go to the first."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DBSCANResult(Fit):
    """What `dbscan` found.

    Attributes
    ----------
    labels, sizes
        Each row's cluster, or -1 for noise, and each cluster's number of rows.
    core
        Whether each row is a core row.
    n_noise
        How many rows are in no cluster.
    notes
        What a reader must be told, in sentences.
    """

    core: Mirrored
    n_noise: int
    eps: float
    min_samples: int
    metric: str

    def _facts(self) -> list[str]:
        return [f"eps={self.eps:g}", f"min_samples={self.min_samples}"]


def dbscan(
    X: Table | Distances,
    eps: float,
    *,
    min_samples: int = DEFAULT_MIN_SAMPLES,
    metric: str | None = None,
    device: str | None = None,
) -> DBSCANResult:
    """Clusters of any shape, as dense regions with noise between them.

    A row with `min_samples` rows within `eps` is a core row, and core rows within `eps` of each
    other share a cluster. Any other row joins its nearest core row within `eps`, or is noise.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    eps
        The radius of a neighbourhood, inclusive. `plot.k_distance` helps to choose it.
    min_samples
        The least number of rows in a core row's neighbourhood, counting itself.
    metric
        Any metric of `dist`; Euclidean by default.
    device
        As in `kmeans`.

    Returns
    -------
    DBSCANResult
        The labels, with -1 for noise, and the core rows.

    References
    ----------
    Ester, M., Kriegel, H.-P., Sander, J. and Xu, X. (1996). Proceedings of KDD-96.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.dbscan([12, 0, 1, 10, 2, 11, 50], 1.5, min_samples=3).labels
    array([ 1,  0,  0,  1,  0,  1, -1])
    """
    eps, min_samples = number_above(eps, "eps", 0), whole_number(min_samples, "min_samples")
    space = check_space(X, metric)
    with space.on(device, space.n**2) as space, track("DBSCAN", None) as advance:
        way = TreeSearch if TreeSearch.suits(space, min_samples) else ScanSearch
        search: Search = way(space, eps, min_samples, advance)
        core = search.core()
        cores, others = np.flatnonzero(core), np.flatnonzero(~core)
        codes = np.full(space.n, -1)
        codes[cores] = np.unique(_joined(search, cores, space.n)[cores], return_inverse=True)[1]
        if len(cores) and len(others):
            nearest = search.nearest(others, cores)
            codes[others] = np.where(nearest >= 0, codes[nearest], -1)
        k = int(codes.max()) + 1
        labels = np.append(numbers_in(space, codes), -1)[codes]

    noise = int(np.count_nonzero(labels < 0))
    notes = [
        Note(
            "noise",
            f"{noise:,} of the {space.n:,} rows ({noise / space.n:.1%}) are noise, in no cluster.",
        )
    ]
    if k < 2:
        found = "one cluster only" if k else "no cluster"
        notes.append(
            Note(
                "undivided",
                f"There is {found} at eps = {eps:g}. A k-distance plot helps to choose eps.",
            )
        )
    return DBSCANResult(
        labels=space.output.per_row(labels, "cluster"),
        sizes=sizes_of(labels, k, space.output),
        core=space.output.per_row(core, "core"),
        n_noise=noise,
        eps=eps,
        min_samples=min_samples,
        notes=tuple(notes),
        metric=space.name,
        device=space.device.name,
    )


def _joined(search: Search, rows: HostArray, n: int) -> HostArray:
    """A group for each of the n rows, shared by those of `rows` that a chain of neighbours joins.

    Each round at least halves the groups that can still grow. A row with no neighbour outside its
    group will never have one, and takes no further part.
    """
    groups = np.arange(n, dtype=np.int32)
    while len(rows) and np.ptp(groups[rows]):
        linked = np.zeros(n, bool)
        for a, b in search.links(rows, groups):
            graph = coo_array((np.ones(len(a), bool), (groups[a], groups[b])), shape=(n, n))
            groups = connected_components(graph, directed=False)[1][groups]
            linked[a] = linked[b] = True
        rows = np.flatnonzero(linked)
    return groups


def core_distances(space: Space, rows: HostArray, min_samples: int) -> HostArray:
    """The least eps at which each of `rows` is a core row."""
    found = []
    with track("k-distances", len(rows)) as advance:
        step = memory.block_rows(2 * space.n * space.itemsize, HOST)
        for first, last in memory.spans(len(rows), step):
            block = space.kernels.distances(space.take(rows[first:last]), space.rows, space.metric)
            found.append(np.partition(to_host(block), min_samples - 1)[:, min_samples - 1].copy())
            advance(last - first)
    return np.concatenate(found)
