"""Tables that are read a block at a time: memory maps, HDF5 and Zarr arrays, and views of them."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from . import memory, scratch, threads
from .chunks import chunk_edges, tiles
from .devices import HOST, Array, Device, HostArray
from .packing import unpacker
from .progress import track
from .types import Mirrored
from .upload import upload_into


@dataclass(frozen=True, eq=False, repr=False)
class LazyArray:
    """Rows that are worked out from other rows as they are read, and take no memory themselves.

    Index it for a NumPy array of some rows, or pass it on to any function of this package.
    """

    _source: Any
    _function: Callable[[HostArray], HostArray]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    _output: Any = None  # the form of its results, if the rows or columns have names
    ndim: ClassVar[int] = 2

    @property
    def chunk_rows(self) -> int:
        """How many rows the source stores together."""
        chunks = getattr(self._source, "chunks", None)
        if isinstance(chunks, tuple) and isinstance(chunks[0], int):
            return chunks[0]
        return getattr(self._source, "chunk_rows", 1)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> HostArray:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        if isinstance(rows, int | np.integer):
            row = range(len(self))[rows]
            return self[row : row + 1][(0, *columns)]
        return self._function(read(self._source, rows))[(slice(None), *columns)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        remedy = "Index it for a part at a time."
        memory.require_free(
            len(self) * self.shape[1] * self.dtype.itemsize, HOST, "This array", remedy
        )
        return np.asarray(self[:], dtype)

    def load(self) -> Mirrored:
        """All the rows, in memory: on their grid if they came from one, and else as an array."""
        rows: Any = np.asarray(self)
        output = self._output
        return rows if output is None else output.table(rows, output.index, output.columns)

    def __repr__(self) -> str:
        return f"LazyArray(shape={self.shape}, dtype={self.dtype})"


def is_on_disk(table: Any) -> bool:
    if isinstance(table, np.ndarray):
        return getattr(table, "filename", None) is not None
    return isinstance(table, LazyArray) or all(
        hasattr(table, a) for a in ("chunks", "shape", "dtype")
    )


def as_rows(table: Any) -> Any:
    """A table on disk as kernels can take it: mapped directly if its layout allows, else lazily.

    One that is stored in chunks is slow to read, so it is copied: to memory if there is room, or
    else to a scratch file, unless that would take half of the disk.
    """
    dtype, shape = float_type(table.dtype), (table.shape[0], math.prod(table.shape[1:]))
    if isinstance(table, LazyArray):
        return table
    if (
        type(table) is np.memmap
        and table.dtype == dtype
        and table.flags.c_contiguous
        and table.flags.aligned
    ):
        return np.asarray(table).reshape(shape)
    if chunk_edges(table) is not None:
        nbytes = math.prod(shape) * dtype.itemsize
        if memory.fits(3 * nbytes, HOST):
            return _copied(table, np.empty(shape, dtype))
        if 2 * nbytes <= scratch.room():
            return from_scratch(_copied(table, scratch.ScratchArray(shape, dtype)))
    return LazyArray(table, unpacker(table), shape, dtype)


def from_scratch(rows: scratch.ScratchArray) -> LazyArray:
    n, p = rows.shape
    return LazyArray(rows, np.asarray, (n, p), rows.dtype)


def _copied(table: Any, copy: Any) -> Any:
    unpack = unpacker(table)
    with track("reading", math.prod(table.shape), "values") as advance:
        for tile in tiles(table):
            copy[tile] = values = unpack(read(table, tile))
            advance(values.size)
    return copy


def read(table: Any, rows: Any) -> HostArray:
    """Some rows as a contiguous float matrix, with NaN where they are masked."""
    block = table[rows]
    if isinstance(block, np.ma.MaskedArray):
        block = np.where(np.ma.getmaskarray(block), np.nan, block.data)
    block = np.require(np.asarray(block), float_type(table.dtype), ["C_CONTIGUOUS", "ALIGNED"])
    return block[:, None] if block.ndim == 1 else block


def float_type(dtype: Any) -> np.dtype[Any]:
    """float32 stays float32; any other real type becomes float64."""
    return np.dtype("f4" if np.dtype(dtype).str[1:] == "f4" else "f8")


def read_ahead(
    load: Callable[[int, int], HostArray],
    spans: Iterable[tuple[int, int]],
    device: Device,
    shape: tuple[int, int],
    dtype: np.dtype[Any],
) -> Iterator[Array]:
    """Each span's rows at `device`. The next is read, and uploaded, while the caller computes.

    On a GPU two buffers of `shape` take turns, so a block is valid until the next is asked for.
    """
    if device.is_cuda:
        import cupy

        buffers = [cupy.empty(shape, dtype) for _ in range(2)]
        stream, workers = cupy.cuda.Stream(non_blocking=True), threads.count()

    def fetch(number: int, first: int, last: int) -> Array:
        block = load(first, last)
        if not device.is_cuda:
            return device.asarray(block)
        with device.activate():
            upload_into(target := buffers[number % 2][: last - first], block, stream, workers)
        return target

    with ThreadPoolExecutor(1, "xpcluster-reader") as reader:
        ready: Future[Array] | None = None
        for number, span in enumerate(spans):
            device.wait()  # kernels may still be reading the buffer that is about to be filled
            coming = reader.submit(fetch, number, *span)
            if ready is not None:
                yield ready.result()
            ready = coming
        if ready is not None:
            yield ready.result()
