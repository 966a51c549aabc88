"""Whether clusters survive resampling, and whether they would also in data that has none."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._backend.arguments import Seed, child_streams, generator, whole_number
from .._backend.labels import Labelling, admit_labels
from .._backend.places import HostArray, to_host
from .._backend.progress import track
from .agreement import cross_counts, low_to_high
from .pca import Axes, principal_axes
from .silhouette import silhouettes, usual_sample
from .subject import Subject, admit_subject

# Metrics whose rows are the user's own numbers, to which a Gaussian can be fitted.
_ON_COORDINATES = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
# When rows are sampled, a reference is clustered at up to this many times the sample's size.
_REFERENCE_GROWTH = 3


@dataclass(frozen=True, eq=False, repr=False)
class StabilityResult:
    """What `stability` found.

    Attributes
    ----------
    table
        A frame with a row for each cluster: ``size``, ``jaccard``, ``silhouette``, and
        ``reference_jaccard`` and ``reference_silhouette`` for the reference cluster of the same
        rank in mean exposure. These are NaN if no reference has as many clusters.
    jaccard
        Each cluster's mean Jaccard similarity to its best match after resampling.
    silhouette
        The mean silhouette width.
    reference_jaccard, reference_silhouette
        For each reference data set, its mean Jaccard similarity and its mean width. They are empty
        if the data has no coordinates.
    notes
        How the figures compare, and what was sampled, in sentences.
    """

    table: Any
    jaccard: Any
    silhouette: float
    reference_jaccard: HostArray
    reference_silhouette: HostArray
    bootstraps: int
    notes: tuple[str, ...]
    method: str

    def __repr__(self) -> str:
        head = f"StabilityResult(method={self.method!r}, bootstraps={self.bootstraps})"
        return "\n".join([head, self.table.to_string(float_format="{:.3f}".format), *self.notes])


def stability(
    X: Any,
    k: int | None = None,
    method: str = "kmeans",
    *,
    labels: Any = None,
    metric: str | None = None,
    bootstraps: int = 100,
    references: int = 5,
    sample: int = 5_000,
    rng: Seed = None,
    device: str | None = None,
    **options: Any,
) -> StabilityResult:
    """Bootstrap Jaccard similarity of each cluster (Hennig 2007), beside a no-cluster reference.

    Cutting a single elongated cloud gives stable clusters and a fair silhouette too. So the same
    is done to Gaussian data of the same covariance, and only an excess over that is evidence.

    Parameters
    ----------
    X, k, method, metric, rng, device, **options
        As in `choose_k`, for one k. DBSCAN takes no k, but ``eps=``.
    labels
        The clusters to assess, if the method has found them already. They imply `k`.
    bootstraps
        Resamples of the data. A row drawn twice is used once, as in R's `fpc::clusterboot`. For
        DBSCAN it is used twice, since thinner data would have other clusters at the same eps.
    references
        Gaussian data sets, among which as many resamples again are shared.
    sample
        Above so many rows, resampling works within a random sample of this size. For the same
        reason, DBSCAN always takes all the rows.
    """
    subject = admit_subject(X, method, metric, options)
    bootstraps = whole_number(bootstraps, "bootstraps")
    references = whole_number(references, "references", least=0)
    sample = whole_number(sample, "sample", least=10)
    base = None if labels is None else admit_labels(labels, subject.n, subject.space.origin.index)
    if subject.method.takes_k:
        k = _checked_k(k, base, min(subject.n, sample))
    elif k is not None:
        raise ValueError(f"{method} finds its own number of clusters; leave out k")
    else:
        sample = subject.n
    random, notes = generator(rng), subject.notes

    with subject.on(device, 2 * bootstraps * min(subject.n, sample) ** 2) as subject:
        base = base or subject.labellings([k], random)[0]
        if not base.k:
            raise ValueError("no row is in a cluster, so there is nothing to assess")
        if subject.space.metric.gaps or subject.space.name not in _ON_COORDINATES:
            references = 0
            notes.append("There is no reference, which needs complete numeric coordinates.")
        own, *streams = child_streams(random, 1 + references)
        each = -(-bootstraps // max(1, references))
        with track("stability", bootstraps + references * each, "resamples") as advance:
            plan = _Plan(k, sample, advance)
            jaccard, widths, mean_width = plan.assess(subject, base, bootstraps, own)
            axes = principal_axes(subject.space.data) if references else None
            found = [
                plan.assess_reference(subject, axes, each, stream) for stream in streams if axes
            ]
        columns = {"size": base.sizes, "jaccard": jaccard, "silhouette": widths}
        if found:
            rank = low_to_high(subject.space.data, base)
            alike = [one[:2] for one in found if len(one[0]) == base.k]
            # With few resamples, one reference may never have drawn a cluster.
            means = np.ma.masked_invalid(alike or np.full((1, 2, base.k), np.nan)).mean(axis=0)
            means = means.filled(np.nan)
            columns["reference_jaccard"], columns["reference_silhouette"] = means[:, rank]

    if undivided := sum(len(one[0]) < 2 for one in found):
        notes.append(
            f"In {undivided} of {references} data sets with no clusters, {method} rightly found "
            "fewer than two. Those are left out of the reference."
        )
        found = [one for one in found if len(one[0]) > 1]
    reference_jaccard = np.array([np.nanmean(one[0]) for one in found])
    reference_widths = np.array([one[2] for one in found])
    if found:
        notes.append(_beside("Jaccard similarity", float(np.nanmean(jaccard)), reference_jaccard))
        notes.append(_beside("silhouette width", mean_width, reference_widths))
    if subject.n > sample:
        notes.append(f"Resamples were drawn from {sample:,} random rows of the {subject.n:,}.")
    return StabilityResult(
        table=pd.DataFrame(columns, index=pd.Index(base.clusters, name="cluster")),
        jaccard=subject.space.origin.vector(jaccard, "jaccard", base.clusters, "cluster"),
        silhouette=mean_width,
        reference_jaccard=reference_jaccard,
        reference_silhouette=reference_widths,
        bootstraps=bootstraps,
        notes=tuple(notes),
        method=method,
    )


def _checked_k(k: int | None, base: Labelling | None, rows: int) -> int:
    k = base.k if k is None and base is not None else whole_number(k, "k", least=2)
    if base is not None and (base.k != k or k < 2):
        raise ValueError(f"labels must hold k = {max(k, 2)} clusters, and holds {base.k}")
    if 2 * k > rows:
        raise ValueError(f"{rows} rows are too few to resample {k} clusters; {2 * k} are needed")
    return k


@dataclass(frozen=True)
class _Plan:
    k: int | None
    sample: int
    advance: Any

    def assess(
        self, subject: Subject, base: Labelling, bootstraps: int, random: np.random.Generator
    ) -> tuple[HostArray, HostArray, float]:
        """Each cluster's Jaccard similarity and silhouette width, and the mean width."""
        widths, mean = np.full(base.k, np.nan), np.nan
        if base.k > 1:
            (scored,) = silhouettes(subject.space, [base], usual_sample(subject.n), random)
            widths, mean = to_host(scored.cluster_means), scored.mean
        pool = np.sort(random.choice(subject.n, min(subject.n, self.sample), replace=False))
        codes = base.codes_at(pool)
        if len(pool) < subject.n:
            subject = subject.subset(pool)
        total, present = np.zeros((2, base.k))
        for _ in range(bootstraps):
            rows = random.integers(len(pool), size=len(pool))
            rows = np.unique(rows) if self.k else np.sort(rows)
            drawn = subject.subset(rows)
            # A resample may have lost the only copies of some rows.
            (again,) = drawn.labellings([self.k and drawn.distinct_rows(self.k)], random)
            counts = cross_counts(codes[rows] + 1, again.codes + 1, base.k + 1, again.k + 1)
            union = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
            total += (counts / np.maximum(union, 1))[1:, 1:].max(axis=1, initial=0)
            present += counts[1:].any(axis=1)
            self.advance(1)
        jaccard = total / np.where(present > 0, present, np.nan)
        return jaccard, widths, mean

    def assess_reference(
        self, subject: Subject, axes: Axes, bootstraps: int, random: np.random.Generator
    ) -> tuple[HostArray, HostArray, float]:
        """The same for one Gaussian data set, with its clusters from low to high."""
        shape = min(subject.n, _REFERENCE_GROWTH * self.sample), len(axes.sdev)
        reference = subject.with_rows(random.normal(0, axes.sdev, shape) @ axes.rotation.T)
        (base,) = reference.labellings([self.k], random)
        if base.k < 2:
            self.advance(bootstraps)
            return np.empty(0), np.empty(0), np.nan
        jaccard, widths, mean = self.assess(reference, base, bootstraps, random)
        order = np.argsort(low_to_high(reference.space.data, base))
        return jaccard[order], widths[order], mean


def _beside(measure: str, value: float, reference: HostArray) -> str:
    low, high = f"{reference.min():.2f}", f"{reference.max():.2f}"
    span = low if low == high else f"{low} to {high}"
    return f"The mean {measure} is {value:.2f}, against {span} in data with no clusters."
