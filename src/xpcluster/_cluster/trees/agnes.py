"""Agglomerative nesting: join the two nearest clusters, again and again."""

from ..._core.arguments import Seed, one_of, whole_number
from ..._core.devices import HOST
from ..._core.options import OptionError
from ..._core.types import Distances, Table
from ..._distance.dissimilarity import check_space
from . import rounds, single
from .compressed import compressed_ward
from .from_rows import FromRows, needs_matrix
from .matrix import Matrix
from .tree import Tree, build_tree, require_rows
from .ward import Centroids

LINKAGES = ("single", "complete", "average", "weighted", "ward")


def agnes(
    X: Table | Distances,
    method: str = "average",
    *,
    metric: str | None = None,
    micro_clusters: int | None = None,
    rng: Seed = None,
    device: str | None = None,
) -> Tree:
    """Agglomerative hierarchical clustering, as R's `cluster::agnes`.

    Memory grows with the rows alone: all the distances are stored only where that is quicker and
    they fit. The exception is Ward on other than complete Euclidean data, which needs them.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    method
        single, complete, average, weighted or ward. Ward's heights are the root of twice the rise
        in the sum of squares, as in `agnes`, ``hclust(method="ward.D2")`` and SciPy.
    metric
        Any metric of `dist`; Euclidean by default.
    micro_clusters, rng
        For an **approximate** Ward tree of any number of rows, in memory or on disk: compress
        them into so many k-means clusters, which become the leaves.
    device
        As in `kmeans`. A GPU finds distances and neighbours, and the CPU assembles the tree.
        Average, complete and weighted linkage that store no matrix run on the CPU.

    Returns
    -------
    Tree
        Its `cut` gives the clusters.

    References
    ----------
    Kaufman, L. and Rousseeuw, P. J. (1990). Finding Groups in Data. Wiley.

    Examples
    --------
    >>> import xpcluster as xc
    >>> tree = xc.agnes([0, 2, 10], "ward")
    >>> tree.heights.round(6), tree.cut(2)
    (array([ 2.      , 10.392305]), array([0, 0, 1]))
    """
    one_of(method, "method", LINKAGES)
    space = check_space(X, metric, stream=micro_clusters is not None)
    require_rows(space)
    if micro_clusters is not None:
        count = whole_number(micro_clusters, "micro_clusters", least=2)
        if method != "ward" or not space.is_euclidean:
            raise OptionError("micro_clusters", "needs Ward's method and complete Euclidean data")
        with space.on(device, space.n * count, stream=True) as space:
            return compressed_ward(space, count, rng)
    if method in ("single", "ward"):
        stored = method == "ward" and not space.is_euclidean
    else:
        stored = needs_matrix(space)
    with space.on(device, space.n**2 * (0.5 if stored else 2), stored=stored) as space:
        if method == "single":
            return build_tree(space, method, *single.merges(space))
        clusters: rounds.Clusters
        if stored:
            clusters = Matrix.of(space, method)
        elif method == "ward":
            clusters = Centroids(space)
        else:
            clusters = FromRows(space := space.at(HOST), method)
        return build_tree(space, method, *rounds.merges(clusters, space.n, method))
