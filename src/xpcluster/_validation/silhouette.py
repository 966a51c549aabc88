"""Silhouette widths: s = (b - a) / max(a, b), in memory proportional to the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._cluster.weighted_data import sums_by_label
from .._core import memory
from .._core.arguments import Seed, whole_number
from .._core.devices import (
    HOST,
    Array,
    Device,
    HostArray,
    all_to_host,
    device_of,
    short_integer,
    to_host,
)
from .._core.notebook import as_html
from .._core.options import OptionError
from .._core.progress import track
from .._core.ranks import together
from .._core.rows import Rows
from .._core.types import Communicator, Distances, Labels, Mirrored, Table, Values
from .._distance.dissimilarity import check_space
from .._distance.row_weights import weights_at
from .._distance.space import Space
from .._inputs.arrays import Data, check_weights
from .._inputs.labels import Labelling, check_labels
from .._inputs.sampling import sample_by_cluster
from .cluster_sums import ClusterSums

_ROWS_PER_CLUSTER = 20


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
    rows, weights
        Positions of the sampled rows, and how many rows each stands for; or None.
    n_excluded
        How many rows were in no cluster, and so left out.
    weighted
        Whether the distances and widths were averaged with row weights. `sizes` never are.
    """

    widths: Mirrored
    neighbors: Mirrored
    labels: Mirrored
    mean: float
    standard_error: float | None
    clusters: Mirrored
    sizes: Mirrored
    cluster_means: Mirrored
    rows: Mirrored | None
    weights: Mirrored | None
    n_excluded: int
    metric: str
    device: str
    weighted: bool = False

    def _facts(self, *by_cluster: str) -> list[str]:
        facts = [f"mean={self.mean:.4f}", *["weighted=True"] * self.weighted]
        if self.standard_error is not None:
            facts += [
                f"standard_error={self.standard_error:.2g}",
                f"sampled={self.widths.shape[0]}",
            ]
        return [*facts, *by_cluster, *[f"n_excluded={self.n_excluded}"] * bool(self.n_excluded)]

    def __repr__(self) -> str:
        means = np.array2string(
            to_host(self.cluster_means), precision=3, separator=", ", threshold=12
        )
        return f"SilhouetteResult({', '.join(self._facts(f'cluster_means={means}'))})"

    def _repr_html_(self) -> str:
        import pandas as pd

        columns = {"size": to_host(self.sizes), "mean width": to_host(self.cluster_means)}
        table = pd.DataFrame(columns, pd.Index(to_host(self.clusters), name="cluster"))
        return as_html("SilhouetteResult", self._facts(), table)


def silhouette(
    X: Table | Distances,
    labels: Labels,
    *,
    metric: str | None = None,
    weights: Values | None = None,
    sample: int | None = None,
    rng: Seed = None,
    device: str | None = None,
    comm: Communicator | None = None,
) -> SilhouetteResult:
    """How much nearer each row is to its own cluster than to the next, from -1 to 1.

    Parameters
    ----------
    X
        Rows of data, or a `Dissimilarity`.
    labels
        Numbers or text, one for each row. Rows labelled -1, or with a missing value, are left out.
        A Series is lined up with a frame by index.
    metric
        Any metric of `dist`; Euclidean by default.
    weights
        A non-negative weight for each row, in any unit. A row's mean distances to the other rows
        are then weighted, and so are the means of the widths. A row of weight 0 has a width, but
        counts for nothing.
    sample
        Score only so many random rows, each against all rows. Every cluster gives some, and
        two at least. Their widths are exact, and the mean is unbiased and has a standard error.
        With `weights` it is a ratio, and so only nearly unbiased.
    rng, device, comm
        As in `kmeans`. With `comm`, what is given for each row covers this rank's rows.

    Returns
    -------
    SilhouetteResult
        Each row's width, and the means.

    References
    ----------
    Rousseeuw, P. J. (1987). Journal of Computational and Applied Mathematics, 20, 53-65.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.silhouette([0, 2, 9], ["low", "low", "high"]).widths.round(3)
    array([0.778, 0.714, 0.   ])
    """
    with together(comm) as ranks:
        sample = None if sample is None else whole_number(sample, "sample", least=2)
        ranks.agree(metric=metric, sample=sample)
        space = check_space(X, metric, stream=True, ranks=ranks)
        labelling = check_labels(labels, space.source, space.output.index)
        if labelling.k < 2:
            raise ValueError(
                f"the silhouette needs 2 or more clusters, and labels has {labelling.k}"
            )
        checked, total = check_weights(weights, space.source, space.output), space.source.total
        with space.on(device, space.n * min(total, sample or total), stream=True) as space:
            return silhouettes(space, [labelling], sample, ranks.generator(rng), checked)[0]


def usual_sample(n: int) -> int:
    """How many rows to score when the silhouette is only one part of a larger job."""
    return n if n <= 50_000 else 5_000


def rows_per_cluster(sample: int, labelling: Labelling) -> int:
    """The least that a cluster gives to a sample. Two rows are needed for a variance."""
    return max(2, min(_ROWS_PER_CLUSTER, sample // (2 * labelling.k)))


def silhouettes(
    space: Space,
    labellings: Sequence[Labelling],
    sample: int | None,
    rng: Seed,
    weights: Data | None = None,
) -> list[SilhouetteResult]:
    """Score labellings that leave out the same rows, in one pass over the distances.

    A sample is stratified by the last of them.
    """
    device, source = space.device, space.source
    totals = np.concatenate([_cluster_weights(source, each, weights) for each in labellings])
    drawn = _draw(source, labellings[-1], sample, rng)
    # A sample is summed up on the host, and all the rows where their results are wanted.
    home = HOST if drawn else space.output.assembly_device
    with home.activate():
        scored = drawn.rows if drawn else _in_a_cluster(labellings[-1], home)
        shape = len(labellings), scored.shape[0]
        types = home.xp.float64, home.xp.int32, home.xp.int32
        found = [home.empty(shape, dtype) for dtype in types]
        row_weights = None if weights is None else weights_at(weights, scored, home)
    sums_to = ClusterSums(space, labellings, weights)

    faster = "sample=5000 estimates the mean, with its standard error." * (not drawn)
    pairs = source.span(shape[1])[1] * space.n
    with track("silhouette", pairs, "pairs", faster=faster) as advance:
        every = None if drawn else sums_to.of_all(advance)
        for queries, share, own in source.batches(scored, sums_to.batch_rows):
            sums = sums_to(queries, advance) if every is None else every[:, own]
            if own.start == own.stop:
                continue
            codes = [labelling.codes_at(scored[own], device) for labelling in labellings]
            theirs = None if row_weights is None else device.asarray(row_weights[own])
            stacks = _scores(sums[:, share], labellings, device.xp.stack(codes), totals, theirs)
            stacks = all_to_host(*stacks) if home == HOST else stacks
            with home.activate():
                for out, stack in zip(found, stacks, strict=True):
                    out[:, own] = home.asarray(stack, out.dtype)
    with home.activate():
        return [
            _result(
                space,
                labelling,
                scored,
                drawn,
                row_weights,
                found[2][-1, :],
                *(field[i, :] for field in found),
            )
            for i, labelling in enumerate(labellings)
        ]


def _cluster_weights(source: Rows, labelling: Labelling, weights: Data | None) -> HostArray:
    if weights is None:
        return labelling.sizes.astype(np.float64)
    device, k = source.device, labelling.k
    spans = (slice(*span) for span in memory.spans(source.n, memory.block_rows(64, device)))
    each = (
        sums_by_label(weights_at(weights, span, device), None, labelling.codes_at(span, device), k)
        for span in spans
    )
    totals = to_host(source.sum(each, (k, 2)))[:, 0]
    if not totals.all():
        raise OptionError(
            "weights",
            f"are 0 in all of cluster {labelling.clusters[np.argmin(totals)]}, so there is no mean "
            "distance to it. Label its rows -1.",
        )
    return totals


def _draw(source: Rows, strata: Labelling, sample: int | None, rng: Seed) -> "_Sample | None":
    """None if every row is to be scored."""
    if sample is None or sample >= strata.sizes.sum():
        return None
    floor = rows_per_cluster(sample, strata)
    rows, weights = sample_by_cluster(strata, sample, rng, at_least=floor, noise=False)
    is_sample = source.span(len(rows))[1] < strata.sizes.sum()
    return _Sample(rows, weights, strata, source) if is_sample else None


def _scores(
    sums: Array,
    labellings: Sequence[Labelling],
    codes: Array,
    totals: HostArray,
    weights: Array | None,
) -> list[Array]:
    """Widths and neighbouring clusters, from `ClusterSums`. Like the `codes`, which come last,
    they are (labellings, rows). `totals` are the clusters' weights, and `weights` the rows'."""
    device, ks = device_of(sums), np.array([labelling.k for labelling in labellings])
    xp = device.xp
    sizes = device.asarray(totals)
    # Each labelling's rows of `sums`. One with fewer clusters repeats its last.
    slots = (ks.cumsum() - ks)[:, None] + np.minimum(np.arange(ks.max()), ks[:, None] - 1)
    slots = device.asarray(slots)
    own = codes + slots[:, :1]
    companions = xp.reshape(xp.take(sizes, xp.reshape(own, (-1,))), own.shape)
    companions -= 1 if weights is None else weights
    accompanied = companions > 0
    a = xp.take_along_axis(sums, own, axis=0) / xp.where(accompanied, companions, 1.0)
    means = xp.take(sums / sizes[:, None], xp.reshape(slots, (-1,)), axis=0)
    others = xp.reshape(means, (*slots.shape, -1))
    others = xp.where(slots[..., None] == own[:, None, :], xp.inf, others)
    b = xp.min(others, axis=1)
    # As in R, the width is 0 for a row alone in its cluster, and where a and b are both 0.
    defined = accompanied & (a != b)
    widths = xp.where(defined, (b - a) / xp.where(defined, xp.maximum(a, b), 1.0), 0.0)
    short = short_integer(xp, ks.max())
    return [widths, xp.astype(xp.argmin(others, axis=1), short), xp.astype(codes, short)]


def _in_a_cluster(labelling: Labelling, device: Device) -> Array:
    if labelling.own_sizes[0]:
        return device.xp.nonzero(labelling.codes_at(slice(None), device) >= 0)[0]
    return device.arange(int(labelling.own_sizes.sum()))


@dataclass(frozen=True, eq=False)
class _Sample:
    rows: HostArray
    weights: HostArray
    strata: Labelling
    source: Rows

    def standard_error(self, values: HostArray, codes: HostArray) -> float:
        """Of the weighted mean. `codes` are the rows' strata."""
        sizes, k = self.strata.sizes, self.strata.k
        sums, counts = _sums(values, None, codes, k, self.source)
        squares = _sums((values - (sums / counts)[codes]) ** 2, None, codes, k, self.source)[0]
        variances = squares / np.maximum(counts - 1, 1) / counts * (1 - counts / sizes)
        return math.sqrt((sizes / sizes.sum()) ** 2 @ variances)


def _sums(values: Array, weights: Array | None, codes: Array, k: int, source: Rows) -> HostArray:
    """Each cluster's weighted sum and weight, (2, k)."""
    own = [sums_by_label(values, weights, codes, k)] if codes.shape[0] else []
    return to_host(source.sum(own, (k, 2))).T


def _result(
    space: Space,
    labelling: Labelling,
    scored: Array,
    sample: _Sample | None,
    row_weights: Array | None,
    strata: Array,
    widths: Array,
    neighbors: Array,
    codes: Array,
) -> SilhouetteResult:
    output, clusters, xp = space.output, labelling.clusters, device_of(widths).xp
    population = int(labelling.sizes.sum())
    weights: Any = None if sample is None else sample.weights
    both = weights
    if row_weights is not None:
        both = row_weights if weights is None else weights * row_weights
    sums, counts = _sums(widths, both, codes, labelling.k, space.source)
    if not (total := population if row_weights is None else counts.sum()):
        raise OptionError("sample", "holds only rows of weight 0. Take more rows.")
    mean, means = float(sums.sum() / total), sums / np.where(counts > 0, counts, np.nan)
    error = rows = None
    if sample is not None:
        # A weighted mean is a ratio, whose error is to first order that of the mean of these.
        terms = (
            widths if row_weights is None else (widths - mean) * row_weights * population / total
        )
        error = sample.standard_error(terms, strata)
        output, rows, weights = output.of_rows(scored), output.array(scored), output.array(weights)
    elif scored.shape[0] < space.n:
        device = device_of(widths)
        codes = labelling.codes_at(slice(None), device)
        position = xp.where(codes >= 0, xp.cumulative_sum(xp.astype(codes >= 0, xp.int64)), 0)
        widths, neighbors = (
            xp.take(xp.concat([device.full((1,), blank, values.dtype), values]), position)
            for values, blank in ((widths, math.nan), (neighbors, -1))
        )
    return SilhouetteResult(
        widths=output.per_row(widths, "width"),
        neighbors=output.per_row(labelling.decode(neighbors), "neighbor"),
        labels=output.per_row(labelling.decode(codes), "cluster"),
        mean=mean,
        standard_error=error,
        clusters=output.array(clusters),
        sizes=output.vector(labelling.sizes, "size", clusters, "cluster"),
        cluster_means=output.vector(means, "width", clusters, "cluster"),
        rows=rows,
        weights=weights,
        n_excluded=space.source.total - population,
        metric=space.name,
        device=space.device.name,
        weighted=row_weights is not None,
    )
