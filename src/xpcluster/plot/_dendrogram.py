"""Trees. The cost follows the merges drawn, and nothing recurses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch

from .._cluster.trees.tree import Tree
from .._core.arguments import whole_number
from .._core.devices import HostArray
from .._core.types import Labels
from ._canvas import DASHED, FAINT, INK, MUTED, PAGE, SMALL, panel, require, room
from ._groups import ByCluster, ClusterStyles, check_groups
from ._scatter import key_names
from ._text import legend, legend_width, lines_fit, name_ticks, note, shown, widest

_WHOLE, _TRUNCATED, _MOST_LEAVES = 150, 30, 20_000
_MIXED = -1


def dendrogram(
    tree: Tree,
    labels: Labels | None = None,
    *,
    k: int | None = None,
    h: float | None = None,
    cluster_names: ByCluster = None,
    colors: ByCluster = None,
    leaves: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A tree, coloured by cluster, with row names where they fit.

    A branch has a cluster's colour if all its rows are in that cluster. The band under the leaves
    shows each leaf's rows by cluster.

    Parameters
    ----------
    tree
        The result of `agnes` or `diana`.
    labels, k, h
        At most one: any labels of the tree's rows, or where to cut, as in `Tree.cut`.
    cluster_names, colors, ax
        As in `clusters`.
    leaves
        Draw only the top of the tree, down to so many branches, each with its number of rows.
        By default a tree of more than 150 leaves is drawn to 30.

    Returns
    -------
    Axes
        The one drawn in.

    Examples
    --------
    >>> import xpcluster as xc
    >>> ax = xc.plot.dendrogram(xc.agnes(xc.datasets.seven_points()), k=2)
    """
    require(tree, Tree, "xc.agnes or xc.diana")
    groups = _groups(tree, labels, k, h, cluster_names, colors)
    count = _leaf_count(tree, leaves, groups)
    children, heights = _top_merges(tree, count)
    counts = _leaf_counts(tree, count, groups)
    if count < tree.n:
        names = [f"{size:,}" for size in counts.sum(axis=1)]
    else:
        rows = tree.order if tree.names is None else tree.names[tree.order]
        names = list(map(shown, rows)) if count <= 10 * _WHOLE else []

    beside = 0.75 + (legend_width(key_names(groups)) if groups else 0)
    width = min(max(2.6, 0.15 * count), max(PAGE - beside, 4.6))
    ax = panel(ax, width + beside, 3.4 + widest(names[:_WHOLE], SMALL))

    # Leaves come first among the nodes, then merges, each after both its children.
    x, y = np.r_[np.arange(count), np.zeros(count - 1)], np.r_[np.zeros(count), heights]
    own = np.where((counts > 0).sum(axis=1) == 1, counts.argmax(axis=1) - 1, _MIXED)
    own = np.r_[own, np.full(count - 1, _MIXED)]
    segments, owners = [], []
    for node, (left, right) in enumerate(children, count):
        x[node] = (x[left] + x[right]) / 2
        own[node] = own[left] if own[left] == own[right] else _MIXED
        segments += [[(x[child], y[child]), (x[child], y[node])] for child in (left, right)]
        segments += [[(x[left], y[node]), (x[right], y[node])]]
        owners += [own[left], own[right], own[node]]
    inks = np.array([*groups.colors, MUTED] if groups else [INK])[owners].tolist()
    weight = np.interp(count, [50, 500], [1.1, 0.4])
    lines = LineCollection(segments, colors=inks, linewidths=weight, capstyle="projecting")
    ax.add_collection(lines).set_gid("branches")

    top, depth = float(heights[-1]) or 1.0, 0.0
    if groups:
        depth = 0.045 * top
        _band(ax, counts, [FAINT, *groups.colors], depth)
        swatches = [*groups.colors, *[FAINT] * bool(groups.n_excluded)]
        legend(ax, [Patch(color=color) for color in swatches], key_names(groups))
        h = _cut_height(heights, own, groups) if h is None else h
    if h is not None and np.isfinite(h):
        ax.axhline(h, gid="cut", **DASHED)
        top = max(top, h)
    ax.set(xlim=(-0.8, count - 0.2), ylim=(-depth, 1.04 * top), xticks=[], ylabel="Height")
    ax.spines["bottom"].set_visible(False)
    ax.spines["left"].set_bounds(0, 1.04 * top)
    ax.tick_params(axis="x", length=0)
    pitch = (room(ax)[0] - beside) / (count + 0.6)
    named = bool(names) and lines_fit(pitch)
    if named:
        name_ticks(ax.xaxis, range(count), names, pitch)
    if count < tree.n:
        ax.set_xlabel("Rows in each branch" if named else "")
    elif not named:
        ax.set_xlabel(f"{tree.n:,} rows")
    cropped = f"The top {count:,} branches of a tree of {tree.n:,} rows."
    note(ax, [cropped * (count < tree.n), "The tree is approximate." * tree.approximate])
    return ax


def _groups(
    tree: Tree, labels: Any, k: int | None, h: float | None, names: ByCluster, colors: ByCluster
) -> ClusterStyles | None:
    given = sum(each is not None for each in (labels, k, h))
    if given > 1:
        raise TypeError("give only one of labels, k and h")
    if not given:
        return None
    if isinstance(labels, int):
        raise TypeError(f"labels needs one label for each row; to cut the tree, pass k={labels}")
    if h is not None:
        k = tree.count_at(h)
    return check_groups(labels if k is None else tree.codes(k), tree.n, tree.names, names, colors)


def _leaf_count(tree: Tree, leaves: int | None, groups: ClusterStyles | None) -> int:
    every = len(tree.order)
    if leaves is None:
        return every if every <= _WHOLE else max(_TRUNCATED, groups.k if groups else 0)
    count = min(every, whole_number(leaves, "leaves", least=2))
    if count > _MOST_LEAVES:
        raise ValueError(f"leaves = {leaves:,} is too many to draw; the most is {_MOST_LEAVES:,}")
    return count


def _top_merges(tree: Tree, count: int) -> tuple[list[list[int]], HostArray]:
    """The last merges, with the branches below them renumbered from left to right."""
    top = tree.linkage[len(tree.order) - count :]
    first = 2 * len(tree.order) - count  # the node that the lowest of these merges makes
    pairs = top[:, :2].astype(np.int64).tolist()
    place: dict[int, int] = {}
    waiting = [first + count - 2]
    while waiting:
        if (node := waiting.pop()) < first:
            place[node] = len(place)
        else:
            waiting += reversed(pairs[node - first])
    return [[place.get(node, node - first + count) for node in pair] for pair in pairs], top[:, 2]


def _leaf_counts(tree: Tree, count: int, groups: ClusterStyles | None) -> HostArray:
    """For each branch from left to right, its rows in no cluster, and then in each cluster."""
    branch_of_row = tree.codes(count)
    branch_of_leaf = np.empty(len(tree.order), np.int64)
    branch_of_leaf[tree.leaves] = branch_of_row
    in_order = branch_of_leaf[tree.order]
    columns, codes = (groups.k + 1, groups.codes + 1) if groups else (1, 0)
    counts = np.bincount(branch_of_row * columns + codes, minlength=count * columns)
    return counts.reshape(count, columns)[in_order[np.r_[True, np.diff(in_order) != 0]]]


def _band(ax: Axes, counts: HostArray, colors: list[str], depth: float) -> None:
    shares = counts / counts.sum(axis=1, keepdims=True)
    leaf, column = np.nonzero(counts)
    right = leaf - 0.5 + shares.cumsum(axis=1)[leaf, column]
    left, upper = right - shares[leaf, column], -0.3 * depth
    # Neighbours of one colour make one box, which leaves no seams.
    starts = np.flatnonzero(np.r_[True, np.diff(column) != 0])
    spans = zip(left[starts], np.r_[left[starts[1:]], right[-1]], strict=True)
    boxes = [[(a, upper), (b, upper), (b, -depth), (a, -depth)] for a, b in spans]
    fills = [colors[j] for j in column[starts]]
    ax.add_collection(PolyCollection(boxes, facecolors=fills, linewidths=0, gid="band"))


def _cut_height(heights: HostArray, own: HostArray, groups: ClusterStyles) -> float | None:
    """A height that cuts the tree into these clusters, if there is one."""
    above = groups.k - 1
    if not 0 < above <= len(heights) or (own[:-above] == _MIXED).any():
        return None
    if above == len(heights) and len(groups.codes) > groups.k:
        return None  # the merges below are not drawn, and may be just as high
    low, high = np.r_[0, heights][-above - 1], heights[-above]
    return float(low + high) / 2 if low < high else None
