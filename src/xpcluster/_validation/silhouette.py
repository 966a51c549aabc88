"""Silhouette widths: s = (b - a) / max(a, b), in memory proportional to the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backend.arguments import Seed, whole_number
from .._backend.labels import Labelling, admit_labels
from .._backend.places import Array, HostArray, Place, to_host
from .._backend.progress import track
from .._distance.dissimilarity import admit_space
from .._distance.space import Space
from .._kernels.layout import LONGEST_RUN


@dataclass(frozen=True, eq=False, repr=False)
class SilhouetteResult:
    """What `silhouette` found.

    Attributes
    ----------
    widths, neighbors, labels
        Each row's width, the nearest other cluster, and its own. A row in no cluster has NaN
        and -1. When sampled, these cover the sampled rows only.
    mean, standard_error
        The mean width, and its sampling error, which is None when every row was scored.
    clusters, sizes, cluster_means
        The labels in order, and each cluster's full size and mean width.
    rows
        Positions of the sampled rows, or None.
    n_excluded
        How many rows were in no cluster, and so left out.
    """

    widths: Any
    neighbors: Any
    labels: Any
    mean: float
    standard_error: float | None
    clusters: Any
    sizes: Any
    cluster_means: Any
    rows: Any
    n_excluded: int
    metric: str
    device: str

    def __repr__(self) -> str:
        parts = [f"mean={self.mean:.4f}"]
        if self.standard_error is not None:
            parts += [f"standard_error={self.standard_error:.2g}", f"sampled={self.rows.shape[0]}"]
        means = np.array2string(
            to_host(self.cluster_means), precision=3, separator=", ", threshold=12
        )
        parts.append(f"cluster_means={means}")
        if self.n_excluded:
            parts.append(f"n_excluded={self.n_excluded}")
        return f"SilhouetteResult({', '.join(parts)})"


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: str | None = None,
    sample: int | None = None,
    rng: Seed = None,
    device: str | None = None,
) -> SilhouetteResult:
    """How much nearer each row is to its own cluster than to the next, from -1 to 1.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    labels
        Numbers or text, one for each row. Rows labelled -1, or with a gap, are left out. A Series
        is lined up with a frame by index.
    metric
        Any metric of `dist`; Euclidean by default.
    sample
        Score only so many random rows, each against all rows. Their widths are exact, and the
        mean is unbiased and comes with a standard error.
    rng, device
        As in `kmeans`.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.silhouette([0, 2, 9], ["low", "low", "high"]).widths.round(3)
    array([0.778, 0.714, 0.   ])
    """
    space = admit_space(X, metric)
    labelling = admit_labels(labels, space.n, space.origin.index)
    if labelling.k < 2:
        raise ValueError(f"the silhouette needs 2 or more clusters, and labels has {labelling.k}")
    sample = None if sample is None else whole_number(sample, "sample", least=2)
    with space.on(device, space.n * min(space.n, sample or space.n)) as space:
        return silhouettes(space, [labelling], sample, rng)[0]


def usual_sample(n: int) -> int:
    """How many rows to score when the silhouette is only one part of a larger job."""
    return n if n <= 50_000 else 5_000


def silhouettes(
    space: Space, labellings: Sequence[Labelling], sample: int | None, rng: Seed
) -> list[SilhouetteResult]:
    """Score labellings that leave out the same rows, in one pass over the distances."""
    place, xp = space.place, space.place.xp
    clustered = np.flatnonzero(labellings[0].codes >= 0)
    scored = clustered
    if sample is not None and sample < len(clustered):
        scored = np.sort(np.random.default_rng(rng).choice(clustered, sample, replace=False))

    # Sorted by all the labellings at once, rows fall into runs that agree in every one.
    offsets = np.cumsum([0, *(labelling.k for labelling in labellings)]).tolist()
    codes = np.stack([labelling.codes[clustered] for labelling in labellings])
    order = np.lexsort(codes)
    ends = _run_ends(codes[:, order])
    targets = np.ascontiguousarray(codes[:, order[ends - 1]].T + offsets[:-1], np.int32)
    points, runs = space.take(clustered[order]), (place.put(ends), place.put(targets))

    sizes = [place.put(labelling.sizes, xp.float64) for labelling in labellings]
    owns = [place.put(labelling.codes[scored], xp.int64) for labelling in labellings]
    found: list[list[tuple[Array, Array]]] = [[] for _ in labellings]
    bytes_per_row = 32 * offsets[-1] + space.itemsize * space.rows.shape[1]
    with track("silhouette", len(scored)) as advance:
        for first, last in space.slices(len(scored), len(clustered), bytes_per_row):
            queries = space.take(scored[first:last])
            sums = space.kernels.cluster_sums(queries, points, space.metric, *runs, offsets[-1])
            for i, parts in enumerate(found):
                own_sums = sums[offsets[i] : offsets[i + 1], :]
                parts.append(_widths(place, own_sums, sizes[i], owns[i][first:last]))
            advance(last - first)

    results = []
    for labelling, parts in zip(labellings, found, strict=True):
        widths, neighbors = (to_host(xp.concat(side)) for side in zip(*parts, strict=True))
        results.append(_result(space, labelling, scored, len(clustered), widths, neighbors))
    return results


def _widths(place: Place, sums: Array, sizes: Array, own: Array) -> tuple[Array, Array]:
    """Widths and neighbouring clusters, from summed distances to each cluster, (k, rows)."""
    xp = place.xp
    companions = xp.take(sizes, own) - 1
    a = xp.take_along_axis(sums, own[None, :], axis=0)[0, :] / xp.maximum(companions, 1.0)
    others = xp.where(place.arange(sizes.shape[0])[:, None] == own, xp.inf, sums / sizes[:, None])
    b = xp.min(others, axis=0)
    # As in R, the width is 0 for a row alone in its cluster, and where a and b are both 0.
    defined = (companions > 0) & (a != b)
    widths = xp.where(defined, (b - a) / xp.where(defined, xp.maximum(a, b), 1.0), 0.0)
    return widths, xp.argmin(others, axis=0)


def _run_ends(sorted_codes: HostArray) -> HostArray:
    n = sorted_codes.shape[1]
    last = np.ones(n, bool)
    last[:-1] = (sorted_codes[:, 1:] != sorted_codes[:, :-1]).any(axis=0)
    last[LONGEST_RUN - 1 :: LONGEST_RUN] = True
    return np.flatnonzero(last) + 1


def _result(
    space: Space,
    labelling: Labelling,
    scored: HostArray,
    population: int,
    widths: HostArray,
    neighbors: HostArray,
) -> SilhouetteResult:
    origin, codes, clusters = space.origin, labelling.codes[scored], labelling.clusters
    counts = np.bincount(codes, minlength=labelling.k)
    means = np.bincount(codes, widths, labelling.k) / np.where(counts > 0, counts, np.nan)
    mean, error, rows = float(widths.mean()), None, None
    if len(scored) < population:
        variance = widths.var(ddof=1) / len(scored) * (1 - len(scored) / population)
        origin, error, rows = origin.of_rows(scored), math.sqrt(variance), origin.array(scored)
    elif population < space.n:
        codes = labelling.codes
        position = np.where(codes >= 0, np.cumsum(codes >= 0) - 1, -1)
        widths, neighbors = np.append(widths, np.nan)[position], np.append(neighbors, -1)[position]
    return SilhouetteResult(
        widths=origin.per_row(widths, "width"),
        neighbors=origin.per_row(labelling.decode(neighbors), "neighbor"),
        labels=origin.per_row(labelling.decode(codes), "cluster"),
        mean=mean,
        standard_error=error,
        clusters=origin.array(clusters),
        sizes=origin.vector(labelling.sizes, "size", clusters, "cluster"),
        cluster_means=origin.vector(means, "width", clusters, "cluster"),
        rows=rows,
        n_excluded=space.n - population,
        metric=space.name,
        device=space.place.name,
    )
