"""Each cluster's one name, colour and marker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from .._core.devices import HostArray
from .._core.options import OptionError
from .._core.types import Labels
from .._inputs.labels import Labelling, check_labels
from .._inputs.levels import by_cluster
from .._inputs.sampling import sample_by_cluster
from ._text import shown

ByCluster: TypeAlias = Mapping[Any, Any] | Sequence[Any] | None

MOST_CLUSTERS = 60
_LEAST_POINTS = 5  # of each cluster in a sample
# Six of Okabe and Ito's colours, then two of Tol's. Their yellow is too pale for points.
_HUES = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255"
# Further clusters take tints and shades. There are 7 markers to 8 hues, so that pairs differ.
_TINTS = 0.0, 0.45, -0.4, 0.2
_MARKERS = "o^sDvPX"
_BULK = {"^": 1.2, "v": 1.2, "s": 0.88, "D": 0.88, "P": 1.15, "X": 1.15}


@dataclass(frozen=True, eq=False)
class ClusterStyles:
    codes: HostArray
    names: list[str]
    colors: list[str]
    sizes: HostArray
    weights: HostArray | None = None  # one for each of `codes`
    weightless: int = 0  # rows whose code is -1 only because their weight is 0

    @property
    def k(self) -> int:
        return len(self.names)

    @property
    def n_excluded(self) -> int:
        return int(np.sum(self.codes < 0)) - self.weightless

    @property
    def totals(self) -> HostArray:
        """Each cluster's weight, or else its size."""
        if self.weights is None:
            return self.sizes
        return np.bincount(self.codes + 1, self.weights, self.k + 1)[1:]

    @property
    def captions(self) -> list[str]:
        return [f"{name} (n = {size:,})" for name, size in zip(self.names, self.sizes, strict=True)]

    @property
    def exclusion(self) -> str:
        weightless = left_out(self.weightless, "with a weight of 0")
        return f"{left_out(self.n_excluded)} {weightless}".strip()

    def weighted(self, weights: HostArray | None) -> "ClusterStyles":
        """Rows of weight 0 leave their clusters, as they do in `table1`."""
        if weights is None:
            return self
        codes = np.where(weights > 0, self.codes, -1)
        sizes = np.bincount(codes + 1, minlength=self.k + 1)[1:]
        if not sizes.any():
            raise OptionError("weights", "are 0 in all clusters, so there is nothing to draw")
        weightless = int(self.sizes.sum() - sizes.sum())
        return replace(self, codes=codes, sizes=sizes, weights=weights, weightless=weightless)

    def members(self) -> list[HostArray]:
        """The rows of each cluster."""
        return [np.flatnonzero(self.codes == code) for code in range(self.k)]


def palette(labels: Labels) -> dict[Any, str]:
    """The colour that every figure gives each cluster, by label.

    Colours follow the order of the labels, so 0..k-1 and 1..k look alike. Pass the result as
    ``colors=`` to keep them in a figure of some clusters only.

    Parameters
    ----------
    labels
        Each row's cluster, or a result that has `labels`.

    Returns
    -------
    dict
        A colour in hexadecimal for each label.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.plot.palette([1, 1, 2])
    {1: '#0072b2', 2: '#d55e00'}
    """
    return {label: _color(i) for i, label in enumerate(check_labels(labels).clusters.tolist())}


def check_groups(
    labels: Any, n: int, index: Any, names: ByCluster, colors: ByCluster
) -> ClusterStyles:
    labelling = check_labels(labels, n, index)
    return _groups(labelling, labelling.clusters.tolist(), names, colors)


def dressed(clusters: Any, sizes: HostArray, names: ByCluster, colors: ByCluster) -> ClusterStyles:
    """The clusters that a result lists, each once. They keep the result's order."""
    listing = check_labels(clusters)
    labels = listing.decode(listing.codes).tolist()
    return replace(_groups(listing, labels, names, colors), codes=np.arange(listing.k), sizes=sizes)


def _groups(
    labelling: Labelling, labels: list[Any], names: ByCluster, colors: ByCluster
) -> ClusterStyles:
    require_drawable(labelling)
    usual = [_color(i) for i in range(labelling.k)]
    return ClusterStyles(
        labelling.codes,
        [shown(name) for name in by_cluster(names, labels, labels, "cluster_names")],
        [to_hex(color) for color in by_cluster(colors, labels, usual, "colors")],
        labelling.sizes,
    )


def require_drawable(labelling: Labelling) -> None:
    if labelling.k == 0:
        raise ValueError("labels puts no row in a cluster, so there is nothing to draw")
    if labelling.k > MOST_CLUSTERS:
        raise ValueError(
            f"{labelling.k:,} clusters are too many to tell apart in a figure; the most is "
            f"{MOST_CLUSTERS}. Use fewer, or label those that do not matter -1."
        )


def marker(code: int, size: float) -> dict[str, Any]:
    """A cluster's shape, with about the area of a circle of this size."""
    shape = _MARKERS[code % len(_MARKERS)]
    return {"marker": shape, "markersize": size * _BULK.get(shape, 1)}


def tinted(color: str, amount: float) -> str:
    """Mixed with so much white, or with black if `amount` is negative."""
    red, green, blue = (1 - abs(amount)) * np.array(to_rgb(color)) + max(amount, 0)
    return to_hex((red, green, blue))


def left_out(count: int, why: str = "in no cluster") -> str:
    if count == 1:
        return f"1 row {why} is left out."
    return f"{count:,} rows {why} are left out." if count else ""


def thinned(codes: HostArray, most: int, *others: HostArray) -> HostArray:
    """About `most` rows, drawn at random within each cluster. The same rows each time.

    Rows are added for any cluster of the `others`, which label the same rows, that has too few.
    """
    rows = sample_by_cluster(codes, most, 0, at_least=_LEAST_POINTS)[0]
    for other in others:
        spare = sample_by_cluster(other, 0, 0, at_least=_LEAST_POINTS)[0]
        drawn = np.bincount(other[rows] + 1, minlength=other.max() + 2)
        rows = np.union1d(rows, spare[drawn[other[spare] + 1] < _LEAST_POINTS])
    return rows


def _color(position: int) -> str:
    lap, hue = divmod(position, len(_HUES))
    return tinted(_HUES[hue], _TINTS[lap % len(_TINTS)])
