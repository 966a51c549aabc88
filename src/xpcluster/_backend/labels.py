"""Cluster labels of any kind, as codes 0..k-1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import frames
from .places import HostArray, to_host


@dataclass(frozen=True, eq=False)
class Labelling:
    codes: HostArray  # int32 positions in `clusters`; -1 for a row in no cluster
    clusters: HostArray  # the distinct labels, sorted

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def sizes(self) -> HostArray:
        return np.bincount(self.codes + 1, minlength=self.k + 1)[1:]

    def decode(self, codes: HostArray) -> HostArray:
        """Labels for codes. A code of -1 gives -1, or None among labels that are not numbers."""
        if self.clusters.dtype.kind in "if":
            return np.append(self.clusters, -1)[codes]
        return np.array([*self.clusters.tolist(), None], object)[codes]


def admit_labels(
    labels: Any, n: int | None = None, index: Any = None, argument: str = "labels"
) -> Labelling:
    """Numbers, text or categories, one for each row. -1 or a gap means in no cluster.

    A Series is lined up with `index`. A result with a `labels` field stands for its labels.
    """
    labels = frames.aligned(getattr(labels, "labels", labels), index, argument)
    if isinstance(labels, np.ma.MaskedArray):
        labels = np.where(np.ma.getmaskarray(labels), None, labels.data)  # type: ignore[call-overload]
    # NumPy would turn the -1 and NaN of a mixed list into text.
    values = np.array(labels, object) if isinstance(labels, list | tuple) else to_host(labels)
    if values.ndim != 1 or (n is not None and len(values) != n):
        rows = "row" if n is None else f"of the {n} rows"
        raise ValueError(f"{argument} needs one label for each {rows}, not shape {values.shape}")
    if values.dtype.kind in "iu":
        clustered = values != -1
    else:
        import pandas as pd

        series = pd.Series(values)
        clustered = ~(series.isna() | series.isin([-1])).to_numpy()
    known = values[clustered]
    if known.dtype == object:
        import pandas as pd

        known = pd.Series(known).infer_objects().to_numpy()
    if known.dtype.kind == "f" and (fractional := known[known % 1 != 0]).size:
        raise ValueError(f"{argument} must name clusters, but holds the fraction {fractional[0]}")
    try:
        clusters, inverse = np.unique(known, return_inverse=True)
    except TypeError:
        raise TypeError(f"{argument} mixes text and numbers; use one kind") from None
    codes = np.full(len(values), -1, np.int32)
    codes[clustered] = inverse
    return Labelling(codes, clusters.astype(np.int64) if clusters.dtype.kind in "uf" else clusters)
