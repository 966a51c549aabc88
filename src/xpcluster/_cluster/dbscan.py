"""DBSCAN (Ester and others 1996): find the core rows, join them, and attach the border.

No neighbourhood is ever listed, so memory does not grow with their size.
"""

from dataclasses import dataclass

import numpy as np

from .._core.arguments import number_above, whole_number
from .._core.devices import HostArray
from .._core.notes import Note
from .._core.progress import track
from .._core.types import Distances, Mirrored, Table
from .._distance.dissimilarity import check_space
from .._distance.neighbors import NeighborSearch
from .._distance.space import Space
from .._kernels.sequential.merges import union_pairs
from .numbering import numbers_in
from .result import Fit, sizes_of

DEFAULT_MIN_SAMPLES = 5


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
    with (
        space.on(device, space.n**2) as space,
        track("DBSCAN", 2 * space.n, "searches", forecast=True) as advance,
    ):
        search, everyone = NeighborSearch(space, advance), np.ones(space.n, bool)
        rows, _, counted = search.within(everyone, np.arange(space.n), eps, max(1, min_samples - 1))
        counts, codes = np.empty(space.n, np.int64), np.full(space.n, -1)
        counts[rows] = counted
        if (core := counts >= min_samples - 1).any():
            cores = search
            if not core.all():
                cores = NeighborSearch(space.with_rows(space.take(np.flatnonzero(core))), advance)
            codes[core] = np.unique(_components(cores, eps), return_inverse=True)[1]
            border, nearest, _ = search.nearest(~core & (counts > 0), core * 1, radius=eps)
            codes[border] = np.where(nearest >= 0, codes[nearest], -1)
        k = int(codes.max()) + 1
        labels = np.append(numbers_in(space, codes), -1)[codes]

    noise = int(np.count_nonzero(labels < 0))
    share = f"{noise:,} of the {space.n:,} rows ({noise / space.n:.1%})"
    notes = [Note("noise", f"{share} are noise, in no cluster.")]
    if k < 2:
        clusters = "one cluster only" if k else "no cluster"
        advice = "A k-distance plot helps to choose eps."
        notes.append(Note("undivided", f"There is {clusters} at eps = {eps:g}. {advice}"))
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


def _components(search: NeighborSearch, eps: float) -> HostArray:
    """For each row, the lowest that a chain of neighbours joins to it.

    Each round at least halves the groups that can still grow. The largest need not look, since the
    others find it, and a row that has no neighbour outside its group never will.
    """
    groups, hopeful = np.arange(search.n), np.ones(search.n, bool)
    while (looking := hopeful & (groups != np.bincount(groups).argmax())).any():
        rows, found, _ = search.within(looking, groups, eps, 1)
        hopeful[rows] = linked = found >= 0
        union_pairs(groups, rows[linked].astype(np.int64), found[linked].astype(np.int64))
    return groups


def core_distances(space: Space, rows: HostArray, min_samples: int) -> HostArray:
    """The least eps at which each of `rows` is a core row."""
    radii, wanted = np.zeros(space.n), np.isin(np.arange(space.n), rows)
    if min_samples > 1:
        with track("k-distances", len(rows)) as advance:
            asked, found = NeighborSearch(space, advance).kth_distances(wanted, min_samples - 1)
        radii[asked] = found
    return radii[rows]
