"""The rows of a table, wherever they are: on the device, on the host, on disk or on other ranks.

Algorithms go through `parts` on the device, and `sum` or `gather` what they find in them. Rows that
are already there make a single part, so working in memory is the case of one part and one rank.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from . import memory, sources, threads
from .devices import HOST, Array, Device, HostArray, choose, device_of, to_host
from .ranks import ALONE, Ranks

_log = logging.getLogger("xpcluster")
# Parts that are in memory at once while streaming: one in use, one on its way, and the
# temporaries of decompressing, converting and scaling it.
_COPIES = 6
# Larger parts buy no speed.
_HOST_PART = 256 << 20
_GPU_PART = 2 << 30
# On the host a block's temporaries stay in the cache. A GPU needs far more to be kept busy.
_HOST_BLOCK, _GPU_BLOCK = 3 << 16, 1 << 25
_BLOCKS_PER_THREAD = 16
Item = TypeVar("Item")


class Part(NamedTuple):
    first: int
    last: int
    rows: Array
    weights: Array | None = None

    @property
    def span(self) -> slice:
        return slice(self.first, self.last)


@dataclass(frozen=True, eq=False)
class Rows:
    values: Any  # this rank's rows
    device: Device  # where work on them runs
    dtype: np.dtype[Any]  # float32 or float64
    on_disk: bool = False  # as the caller gave them
    ranks: Ranks = ALONE
    first: int = 0  # how many rows earlier ranks hold
    others: int = 0  # how many rows all other ranks hold

    @classmethod
    def of(cls, array: Array) -> "Rows":
        device = device_of(array)
        return Rows(array, device, np.dtype("f4" if array.dtype == device.xp.float32 else "f8"))

    @property
    def n(self) -> int:
        return int(self.values.shape[0])

    @property
    def p(self) -> int:
        return int(self.values.shape[1])

    @property
    def total(self) -> int:
        """Rows on all ranks."""
        return self.n + self.others

    @property
    def at_hand(self) -> bool:
        """Whether `values` is all the rows that there are, as kernels can take them."""
        return self.resident and self.ranks is ALONE

    @property
    def nbytes(self) -> int:
        return self.n * self.p * self.dtype.itemsize

    @property
    def real(self) -> Any:
        """`dtype` as the device's library spells it."""
        return getattr(self.device.xp, self.dtype.name)

    @property
    def resident(self) -> bool:
        """Whether `values` is an array that kernels can take as it is."""
        return (
            not isinstance(self.values, sources.LazyArray) and device_of(self.values) == self.device
        )

    @contextmanager
    def on(self, device: str | None, operations: float, *, stream: bool = False) -> Iterator[Self]:
        """These rows for work where `device=` asks, with that device current."""
        target = choose(device, self.device, operations, self.nbytes)
        with target.activate():
            yield self.at(target, stream=stream)

    def at(self, device: Device, *, stream: bool = False) -> Self:
        """Resident at `device`. With `stream`, they stay where they are if they would crowd it."""
        moved = replace(self, device=device)
        if moved.resident:
            return moved
        if stream and not memory.fits(3 * self.nbytes, device):
            _log.info("streaming %s of rows through %s", memory.in_words(self.nbytes), device.name)
            return moved
        remedy = "Use float32, or a method that streams, such as kmeans."
        memory.require_free(self.nbytes, device, "A copy of the data", remedy)
        if not isinstance(self.values, sources.LazyArray):
            return replace(moved, values=device.asarray(self.values))
        with device.activate():
            return replace(moved, values=moved.collect(lambda rows: rows, device))

    def part_rows(self, bytes_per_row: int = 0, room: int | None = None) -> int:
        """How many rows to take at a time, for work that needs so much memory for each."""
        if self.resident and room is None and memory.fits(self.n * bytes_per_row, self.device):
            return max(1, self.n)
        per_row = bytes_per_row + _COPIES * self.p * self.dtype.itemsize * (not self.resident)
        most = min(
            memory.budget(self.device) // 2, _GPU_PART if self.device.is_cuda else _HOST_PART
        )
        room = min(room or most, most)
        memory.require(per_row, self.device, "Work on a single row", "Allow more memory.")
        rows = max(1, room // per_row)
        # Whole chunks, so that none is decompressed twice.
        chunk = getattr(self.values, "chunk_rows", 1)
        return rows - rows % chunk if rows > chunk else rows

    def parts(self, step: int | None = None) -> Iterator[Part]:
        """This rank's rows, `step` at a time. Do not keep them."""
        spans = list(memory.spans(self.n, step or self.part_rows()))
        blocks: Iterator[Array]
        if self.resident or len(spans) < 2 or device_of(self.values) != HOST:
            blocks = (self.read(first, last) for first, last in spans)
        else:
            shape = spans[0][1], self.p
            blocks = sources.read_ahead(self._slice, spans, self.device, shape, self.dtype)
        for block, (first, last) in zip(blocks, spans, strict=True):
            yield Part(first, last, block)

    def block_rows(self, width: int = 0) -> int:
        """How many rows suit array API code that makes `width` float64 numbers of each."""
        width = width or self.p
        return min(self._usual_block(width), memory.block_rows(32 * width, self.device, self.n))

    def blocks(self, step: int | None = None) -> Iterator[Part]:
        """`parts` that are too small to be read one by one."""
        step = step or self.block_rows()
        for part in self.parts():
            for first, last in memory.spans(part.last - part.first, step):
                yield Part(part.first + first, part.first + last, part.rows[first:last, :])

    def map(self, function: Callable[[Part], Item], width: int) -> Iterator[Item]:
        """`function` of each block in order. Threads do not change the blocks, nor does memory
        unless it is too short for one."""
        step, wave = self._usual_block(width), 1
        scratch = 32 * width * min(self.n, step)
        # To ask the system for its free memory takes as long as a small block's work.
        shared = self.device == HOST and self.n > step
        if not memory.fits(scratch if self.resident else 2 * scratch, self.device):
            memory.require(64 * width, self.device, "Work on a single row", "Allow more memory.")
            step = max(1, min(step, memory.budget(self.device) // (64 * width)))
        elif shared and memory.fits(2 * scratch * threads.count(), HOST):
            wave = threads.count()
            if self.resident and memory.fits(_BLOCKS_PER_THREAD * wave * scratch, HOST):
                wave *= _BLOCKS_PER_THREAD
        blocks = self.blocks(step)
        while some := list(islice(blocks, wave)):
            with threads.serial_blas:
                found = threads.map(function, some)
            yield from found

    def sum(self, terms: Iterable[Array], shape: tuple[int, ...]) -> Array:
        """The float64 total of a term for each part, in order, over all ranks."""
        total = None
        for term in terms:
            total = term if total is None else total + term
        return self.ranks.sum(self.zeros(*shape) if total is None else total)

    def gather(self, items: Iterable[Item]) -> list[Item]:
        """Items for each part, in order, from all ranks."""
        return list(self.ranks.chain(items))

    def span(self, amount: Any) -> tuple[Any, Any]:
        """The sum of `amount` over the rows before this rank's, and over all."""
        return self.ranks.span(amount)

    def once(self, decide: Callable[[], Item]) -> Item:
        """One answer for all ranks, which rounding might otherwise lead apart."""
        return self.from_first_rank(None if self.ranks.rank else decide())  # type: ignore[return-value]

    def from_first_rank(self, answer: Item) -> Item:
        return self.ranks.gather(answer)[0]

    def read(self, first: int, last: int) -> Array:
        return self.device.asarray(self._slice(first, last))

    def collect(
        self, function: Callable[[Array], Array], device: Device, step: int | None = None
    ) -> Array:
        """`function` of each part, a value or a row for each row, joined on `device`."""
        out = None
        for part in self.parts(step) if self.n else [Part(0, 0, self._blank(1))]:
            piece = device.asarray(function(part.rows))
            if part.last - part.first == self.n:
                return piece if self.n else piece[:0, ...]
            with device.activate():
                if out is None:
                    out = device.empty((self.n, *piece.shape[1:]), piece.dtype)
                out[part.span, ...] = piece
        return out

    def take(self, positions: Array, step: int | None = None) -> Array:
        """This rank's rows at `positions`. From disk, no more than `step` are read at a time."""
        if not positions.shape[0]:
            return self._blank(0)
        if not isinstance(self.values, sources.LazyArray):
            home = device_of(self.values)
            with home.activate():
                return self.device.asarray(
                    home.xp.take(self.values, home.asarray(positions), axis=0)
                )
        positions = to_host(positions)
        taken = np.empty((len(positions), self.p), self.dtype)
        part = positions // (step or self.part_rows())
        for number in np.unique(part):
            wanted = positions[part == number]
            first, last = wanted.min(), wanted.max() + 1
            taken[part == number] = self.values[first:last][wanted - first]
        return self.device.asarray(taken)

    def subset(self, positions: Array) -> Self:
        """Each rank's rows at its own sorted `positions`: a copy if there is room for one."""
        first, total = self.ranks.span(count := positions.shape[0])
        chosen = replace(self, first=first, others=total - count, on_disk=False)
        if memory.fits(3 * count * self.p * self.dtype.itemsize, self.device):
            return replace(chosen, values=self.take(positions))
        on_host, step = replace(self, device=HOST), self.part_rows()

        def look_up(numbers: HostArray) -> HostArray:
            return on_host.take(numbers[:, 0].astype(np.int64), step)

        return replace(
            chosen,
            values=sources.LazyArray(to_host(positions), look_up, (count, self.p), self.dtype),
        )

    def take_anywhere(self, positions: HostArray) -> Array:
        """Rows by their position among those of all ranks. Every rank gets them all."""
        if self.ranks is ALONE:
            return self.take(positions)
        own = np.flatnonzero((positions >= self.first) & (positions < self.first + self.n))
        rows = self.ranks.concat(self.take(positions[own] - self.first))
        return self.device.xp.take(
            rows, self.device.asarray(np.argsort(self.ranks.concat(own))), axis=0
        )

    def batches(self, positions: Array, step: int) -> Iterator[tuple[Array, slice, slice]]:
        """The rows at every rank's `positions`, in batches that are the same on all. With each
        come this rank's share of the batch, and the same rows among its `positions`."""
        before, count = self.span(positions.shape[0])
        for begin, end in memory.spans(count, min(self.gather([step]))):
            first, last = np.clip([begin - before, end - before], 0, positions.shape[0]).tolist()
            share = slice(before + first - begin, before + last - begin)
            yield self.ranks.concat(self.take(positions[first:last])), share, slice(first, last)

    def zeros(self, *shape: int) -> Array:
        return self.device.full(shape, 0.0, self.device.xp.float64)

    def _usual_block(self, width: int) -> int:
        return max(64, (_GPU_BLOCK if self.device.is_cuda else _HOST_BLOCK) // max(8, width))

    def _slice(self, first: int, last: int) -> Array:
        return self.values[first:last, :]

    def _blank(self, rows: int) -> Array:
        return self.device.full((rows, self.p), 0.0, self.real)
