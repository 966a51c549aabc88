"""Going through a stored array by its own chunks, so that each is decompressed or computed once."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import memory
from .devices import HOST, HostArray

# Copies of a tile that are in memory at once: as it is stored, converted, and masked.
_COPIES = 6
_LARGEST_TILE = 16 << 20  # larger ones buy no speed


def chunk_edges(array: Any) -> list[HostArray] | None:
    """For each axis of an HDF5, Zarr, Dask or xarray array, where its chunks begin and end."""
    chunks = getattr(array, "chunks", None)
    if chunks is None and (stored := getattr(array, "encoding", {}).get("preferred_chunks")):
        chunks = [stored.get(dim, 1) for dim in array.dims]
    if not isinstance(chunks, Sequence):
        return None
    return [
        np.cumsum([0, *own]) if isinstance(own, Sequence) else np.r_[0 : size : own or 1, size]
        for own, size in zip(chunks, array.shape, strict=True)
    ]


def tiles(array: Any, region: Sequence[slice] | None = None) -> Iterator[tuple[slice, ...]]:
    """Cover a `region` with boxes of whole chunks, as long in the last axes as memory allows."""
    region = region or [slice(0, size) for size in array.shape]
    if any(own.start >= own.stop for own in region):
        return iter(())
    stored = chunk_edges(array)
    largest = [int(np.diff(edges).max()) for edges in stored] if stored else [1] * len(region)
    spare = min(_LARGEST_TILE, memory.budget(HOST) // _COPIES) // (8 * math.prod(largest))
    axes = []
    for axis, own in reversed(list(enumerate(region))):
        step = max(1, spare)
        if stored is None:
            edges, count = np.r_[own.start : own.stop : step, own.stop], own.stop - own.start
        else:
            edges = np.unique(stored[axis].clip(own.start, own.stop))
            edges, count = np.r_[edges[:-1:step], own.stop], len(edges) - 1
        axes.append([slice(*ends) for ends in itertools.pairwise(edges.tolist())])
        spare //= count
    return itertools.product(*reversed(axes))
