"""The result of `agnes` and `diana`."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.arguments import whole_number
from ..._core.devices import HostArray
from ..._core.notebook import as_html
from ..._core.types import Distances, Mirrored, Table
from ..._distance.dissimilarity import Dissimilarity, check_space
from ..._distance.space import Space
from ..._inputs.output_format import OutputFormat
from ..._kernels.sequential.merges import leaf_order, linkage_matrix
from . import cophenetic, newick

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Nested clusters. Its own arrays are NumPy's, for SciPy's sake; its cuts mirror the input.

    Attributes
    ----------
    linkage
        SciPy's matrix: one row for each merge, with its two clusters, height and number of leaves.
    order
        The leaves from left to right, as in R and in SciPy's `dendrogram` of `linkage`.
    coefficient
        The agglomerative or divisive coefficient. NaN if all rows are equal, or if the tree stops
        short of single rows.
    leaves
        The leaf that holds each row. It is the row's own position, unless `diana` stopped at k or
        the leaves are micro-clusters.
    approximate
        Whether the rows were first compressed into micro-clusters.
    """

    linkage: HostArray
    order: HostArray
    coefficient: float
    leaves: HostArray
    method: str
    metric: str
    device: str
    approximate: bool
    _boundaries: HostArray = field(kw_only=True)  # the merge between each two neighbours in `order`
    _floor: float = field(kw_only=True)  # the height below which the tree was not built
    _output: OutputFormat = field(kw_only=True)

    @property
    def heights(self) -> HostArray:
        """The height of each merge, rising. (R's ``$height`` has them in leaf order.)"""
        return self.linkage[:, 2]

    @property
    def n(self) -> int:
        return len(self.leaves)

    @property
    def names(self) -> "pd.Index | None":
        """The row names as a pandas Index, or None."""
        return self._output.index

    def cut(
        self, k: int | Sequence[int] | None = None, *, h: float | Sequence[float] | None = None
    ) -> Mirrored:
        """Each row's cluster, numbered from 0 by first appearance, as R's `cutree` does from 1.

        `k` undoes the last k - 1 merges, and so gives exactly k clusters even where heights tie.
        `h` keeps the merges at or below that height. A list of either gives a column for each.
        """
        if (k is None) == (h is None):
            raise TypeError("give either k or h")
        asked: Any = h if k is None else k
        values = list(asked) if np.ndim(asked) else [asked]
        if not values:
            raise ValueError("there is nothing to cut at: the list is empty")
        cuts = [self.codes(self.count_at(value) if k is None else value) for value in values]
        if np.ndim(asked):
            return self._output.table(np.column_stack(cuts), self.names, values)
        return self._output.per_row(cuts[0], "cluster")

    def codes(self, k: int) -> HostArray:
        """`cut` into `k` clusters, always as a NumPy array."""
        count = len(self.order)
        if (k := whole_number(k, "k")) > count:
            limit = f"{count} rows" if count == self.n else f"a tree that stopped at {count}"
            raise ValueError(f"k = {k} is too many clusters for {limit}")
        begins = np.r_[True, self._boundaries >= count - k]
        first_leaves = np.minimum.reduceat(self.order, np.flatnonzero(begins))
        codes = np.empty(count, np.int64)
        codes[self.order] = np.argsort(np.argsort(first_leaves))[np.cumsum(begins) - 1]
        return codes[self.leaves]

    def count_at(self, h: float) -> int:
        """The number of clusters that a cut at height `h` gives."""
        if not isinstance(h, numbers.Real) or not h >= 0:
            raise ValueError(f"h must be a height of 0 or more, not {h!r}")
        if h < self._floor:
            raise ValueError(f"the tree stopped at height {self._floor:g}, and cannot be cut lower")
        return len(self.order) - int(np.searchsorted(self.heights, h, side="right"))

    def cophenetic_correlation(self, X: Table | Distances, *, device: str | None = None) -> float:
        """How well the heights at which rows join follow their distances, in O(n) memory.

        `X` is the data or `Dissimilarity` from which the tree was built; the tree keeps neither.
        """
        metric = None if isinstance(X, Dissimilarity) else self.metric
        if metric in ("precomputed", "minkowski", "gower"):
            raise TypeError(f"pass the Dissimilarity itself: {self.metric} distances have options")
        space = check_space(X, metric)
        index = space.output.index
        if space.n != self.n or not (
            index is None or self.names is None or index.equals(self.names)
        ):
            raise ValueError(f"X must hold the tree's {self.n} rows, in the same order")
        if len(self.order) < self.n:
            raise ValueError(
                "the cophenetic correlation needs a whole tree, with a leaf for each row"
            )
        with space.on(device, self.n**2 / 2, stored=True) as space:
            return cophenetic.correlation(space, self.order, self.heights[self._boundaries])

    def to_newick(self, names: Sequence[Any] | None = None) -> str:
        """The tree in Newick format. Leaves go by `names`, the row names or their numbers."""
        count = len(self.order)
        if names is None:
            names = range(count) if self.names is None or count < self.n else self.names
        if len(names) != count:
            raise ValueError(f"names needs one name for each of the {count} leaves")
        return newick.write(self.linkage, [str(name) for name in names])

    def _facts(self) -> list[str]:
        whole = len(self.order) == self.n
        end = f"coefficient={self.coefficient:.4f}" if whole else f"stopped at k={len(self.order)}"
        if self.approximate:
            end = f"APPROXIMATE, on {len(self.order)} micro-clusters"
        return [f"method={self.method!r}", f"metric={self.metric!r}", f"n={self.n}", end]

    def __repr__(self) -> str:
        return f"Tree({', '.join(self._facts())})"

    def _repr_html_(self) -> str:
        """With the last merges, each as the number of clusters that undoing it leaves."""
        import pandas as pd

        heights = self.heights[::-1][:9]
        index = pd.RangeIndex(2, 2 + len(heights), name="k")
        return as_html("Tree", self._facts(), pd.DataFrame({"cut below height": heights}, index))


def require_rows(space: Space) -> None:
    if space.n < 2:
        raise ValueError("a tree needs 2 or more rows")


def build_tree(
    space: Space,
    method: str,
    pairs: HostArray,
    heights: HostArray,
    leaves: HostArray | None = None,
    floor: float = 0.0,
    approximate: bool = False,
) -> Tree:
    linkage = linkage_matrix(pairs, heights)
    order, boundaries = leaf_order(linkage)
    coefficient = math.nan
    if leaves is None and heights[-1] > 0:
        # The mean over rows of one minus the height of its first merge over that of the last.
        rows_joining = (linkage[:, :2] < space.n).sum(axis=1)
        coefficient = 1 - float(np.sum(rows_joining * heights) / space.n / heights[-1])
    leaves = np.arange(space.n) if leaves is None else leaves
    about = method, space.name, space.device.name, approximate
    return Tree(
        linkage,
        order,
        coefficient,
        leaves,
        *about,
        _boundaries=boundaries,
        _floor=floor,
        _output=space.output,
    )
