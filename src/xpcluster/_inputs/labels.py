"""Cluster labels of any kind, as codes 0..k-1."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import memory
from .._core.devices import HOST, Array, Device, HostArray, all_to_host, device_of, native, to_host
from .._core.lazy import cached_property
from .._core.ranks import ALONE, Ranks
from .._core.rows import Rows
from . import frames
from .grid import as_pandas, is_xarray
from .levels import declared_levels, in_order

NO_CLUSTER = -1, "-1"  # NumPy makes text of a -1 among names


@dataclass(frozen=True, eq=False)
class Labelling:
    """A row's code is the position of its label in `clusters`, or -1 if it is in no cluster."""

    clusters: HostArray  # the distinct labels on all ranks, `in_order`
    sizes: HostArray
    own_sizes: HostArray  # this rank's rows in no cluster, and then in each
    ranks: Ranks
    _numbers: Array  # one for each row: on the host, the caller's own array of whole numbers
    _keys: HostArray  # the number that stands for each cluster

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def device(self) -> Device:
        return device_of(self._numbers)

    @cached_property
    def codes(self) -> HostArray:
        return self.codes_at(slice(None))

    def codes_at(self, rows: slice | Array, device: Device = HOST) -> Array:
        """Some of `codes`, at `device`, without the memory for all."""
        home, xp = self.device, self.device.xp
        with home.activate():
            if isinstance(rows, slice):
                numbers = self._numbers[rows]
            else:
                numbers = xp.take(self._numbers, home.asarray(rows))
            if not np.array_equal(self._keys, np.arange(self.k)):
                found = xp.searchsorted(home.asarray(self._keys), xp.astype(numbers, xp.int64))
                numbers = xp.where(numbers == -1, -1, found)
            if home == HOST or numbers.dtype != xp.int32:  # the caller's own may be strided
                numbers = xp.astype(numbers, xp.int32)
            return device.asarray(numbers)

    def decode(self, codes: Array) -> Array:
        """Labels for codes. A code of -1 gives -1, or None among labels that are not numbers."""
        if self.clusters.dtype.kind not in "if":
            return np.array([*self.clusters.tolist(), None], object)[to_host(codes)]
        device = device_of(codes)
        with device.activate():
            return device.xp.take(device.asarray(np.append(-1, self.clusters)), codes + 1)


def check_labels(
    labels: Any,
    rows: Rows | int | None = None,
    index: Any = None,
    argument: str = "labels",
    order: list[Any] | None = None,
    counted: Counter[int] | None = None,
) -> Labelling:
    """Numbers, text or categories, one for each row. -1 or a missing value means in no cluster.

    A Series is lined up with `index`. A result with a `labels` field stands for its labels.
    Whole numbers may come already `counted`.
    """
    n, ranks = (rows.n, rows.ranks) if isinstance(rows, Rows) else (rows, ALONE)
    declared = order or order_of(labels)
    labels = as_pandas(frames.aligned(labels_of(labels), index, argument))
    if hasattr(type(labels), "cut") and not hasattr(labels, "dtype"):
        raise TypeError(f"{argument} is a tree; pass its cut(k)")
    if isinstance(labels, np.ma.MaskedArray):
        labels = np.where(np.ma.getmaskarray(labels), None, labels.data)  # type: ignore[call-overload]
    is_series = frames.is_pandas(labels) and labels.ndim == 1
    if is_series and labels.dtype.kind in "iu" and labels.hasnans:
        labels = labels.to_numpy(object, na_value=-1)  # floats would merge long numbers
    # NumPy would turn the -1 and NaN of a mixed list into text.
    values = np.array(labels, object) if isinstance(labels, list | tuple) else native(labels)
    device = device_of(values)
    stays = device != HOST and device.xp.isdtype(values.dtype, "signed integer")
    values = values if stays else to_host(values)
    if values.ndim != 1 or (n is not None and values.shape[0] != n):
        each = "row" if n is None else f"of the {n} rows"
        raise ValueError(f"{argument} needs one label for each {each}, not shape {values.shape}")
    if all(ranks.gather(stays or (_fits_int64(values) and declared is None) or not len(values))):
        clusters, numbers = None, values
    else:
        clusters, numbers = _numbered(to_host(values), declared, argument, ranks)

    own = counted or count_labels(numbers)
    counts = sum(ranks.gather(own), Counter[int]())
    del counts[-1]
    keys = np.array(sorted(counts), np.int64)
    sizes = np.array([counts[key] for key in keys.tolist()], np.int64)
    own_sizes = np.array([own[key] for key in (-1, *keys.tolist())], np.int64)
    if stays and clusters is None and np.array_equal(keys, np.arange(len(keys))):  # already codes
        with device.activate():
            numbers = device.xp.astype(numbers, device.xp.int32)
    return Labelling(keys if clusters is None else clusters, sizes, own_sizes, ranks, numbers, keys)


def labels_of(result: Any) -> Any:
    """A fit's labels. Anything else stands for itself, even a Series with a row named "labels"."""
    is_labels = frames.is_pandas(result) or is_xarray(result, "DataArray")
    return result if is_labels else getattr(result, "labels", result)


def order_of(labels: Any) -> list[Any] | None:
    """The order that labels declare for themselves, or that a result gives its `clusters`."""
    if labels_of(labels) is not labels and hasattr(labels, "clusters"):
        return to_host(labels.clusters).tolist()
    return declared_levels(labels_of(labels))


def count_labels(numbers: Array) -> Counter[int]:
    device, counts = device_of(numbers), Counter[int]()
    with device.activate():
        for first, last in memory.spans(numbers.shape[0], memory.block_rows(24, device)):
            present, sizes = all_to_host(*device.xp.unique_counts(numbers[first:last]))
            counts.update(dict(zip(present.tolist(), sizes.tolist(), strict=True)))
    return counts


def _fits_int64(values: HostArray, kinds: str = "iu") -> bool:
    kind = values.dtype.kind
    return kind in kinds and (kind == "i" or np.abs(values).max(initial=0).item() < 2**63)


def _numbered(
    values: HostArray, declared: list[Any] | None, argument: str, ranks: Ranks
) -> tuple[HostArray, HostArray]:
    """The distinct labels, in order, and each row's position among them."""
    import pandas as pd

    codes, seen = pd.factorize(values)
    everyones = pd.Series([label for part in ranks.gather(seen.tolist()) for label in part])
    known = everyones[~everyones.isin(NO_CLUSTER)].infer_objects().to_numpy()
    if (
        known.dtype.kind == "f"
        and (fractional := known[~np.isin(np.modf(known)[0], 0) | np.isinf(known)]).size
    ):
        raise ValueError(f"{argument} must name clusters, but holds the fraction {fractional[0]}")
    try:
        clusters = np.unique(known.astype(np.int64) if _fits_int64(known, "uf") else known)
    except TypeError:
        raise TypeError(f"{argument} mixes text and numbers; use one kind") from None
    # Ranks that each made categories of their own rows have declared no common order.
    first, *others = ranks.chain([declared] if len(values) else []) or [None]
    declared = first if all(other == first for other in others) else None
    position = {label: i for i, label in enumerate(in_order(clusters.tolist(), declared))}
    clusters = clusters[np.argsort([position[label] for label in clusters.tolist()])]
    return clusters, np.array([*(position.get(label, -1) for label in seen.tolist()), -1])[codes]
