"""The table of each row's share in each cluster, which a mixture and fuzzy c-means both give."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._core import memory
from .._core.devices import HOST, Array, HostArray, device_of
from .._core.rows import Rows
from .._core.sources import LazyArray
from .._inputs.arrays import Data

# Gives each block's span, its shares, (k, rows), and one more array. It must pickle, as results do.
Shares: TypeAlias = Callable[[Rows], Iterable[tuple[slice, Array, Array]]]


def lazy_source(given: Data, clusters: int, what: str) -> Any:
    """The rows on disk from which to work out shares in so many clusters as they are read, or None
    if the shares are to be held. Those that can be neither are refused."""
    nbytes = 8 * given.n * clusters
    if given.on_disk and device_of(given.values) == HOST and not memory.fits(2 * nbytes, HOST):
        return given.values
    remedy = "Pass a table on disk, or use kmeans."
    memory.require_free(nbytes, given.output.assembly_device, f"The table of {what}", remedy)
    return None


class MembershipTable:
    """It is filled by the caller's own pass over the rows, unless it has a `lazy_source`."""

    def __init__(self, data: Data, k: int, dtype: np.dtype[Any], source: Any) -> None:
        self._output, self._home = data.output, data.output.assembly_device
        self._shape, self._dtype, self._source = (data.n, k), dtype, source
        if source is None:
            with self._home.activate():
                self._table = self._home.empty(self._shape, getattr(self._home.xp, dtype.name))

    def fill(self, span: slice, shares: Array) -> None:
        if self._source is None:
            with self._home.activate():
                self._table[span, :] = self._home.asarray(shares, self._table.dtype).T

    def result(self, shares: Shares) -> Any:
        k = self._shape[1]
        if self._source is None:
            return self._output.table(self._table, self._output.index, range(k))
        of_rows = partial(_worked_out, shares, k, self._dtype)
        named = replace(self._output, columns=range(k))
        return LazyArray(self._source, of_rows, self._shape, self._dtype, named)


def _worked_out(shares: Shares, k: int, dtype: np.dtype[Any], rows: HostArray) -> HostArray:
    table = np.empty((len(rows), k), dtype)
    for span, own, _ in shares(Rows.of(rows)):
        table[span] = own.T
    return table
