"""The rows of a table, wherever they are: on the device, on the host, on disk or on other ranks.

Algorithms see them as parts on the device. Rows that are already there make a single part, which
is the array itself, so working in memory is the case of one part and one rank.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from . import memory, sources
from .devices import HOST, Array, Device, HostArray, choose, device_of, to_host
from .ranks import ALONE, Ranks

_log = logging.getLogger("xpcluster")
# Parts that are in memory at once while streaming: one in use, one on its way, and the
# temporaries of decompressing, converting and scaling it.
_COPIES = 6
# Larger parts buy no speed.
_HOST_PART = 256 << 20
_GPU_PART = 2 << 30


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

    def parts(self, step: int | None = None) -> Iterator[tuple[int, int, Array]]:
        """(first, last, rows) for each part of this rank's rows. Do not keep the rows."""
        spans = list(memory.spans(self.n, step or self.part_rows()))
        blocks: Iterator[Array]
        if self.resident or len(spans) < 2 or device_of(self.values) != HOST:
            blocks = (self.read(first, last) for first, last in spans)
        else:
            shape = spans[0][1], self.p
            blocks = sources.read_ahead(self._slice, spans, self.device, shape, self.dtype)
        for block, (first, last) in zip(blocks, spans, strict=True):
            yield first, last, block

    def blocks(self, least: int = 1) -> Iterator[tuple[int, int, Array]]:
        """Parts small enough for the float64 temporaries of array API code."""
        elements = 1 << 24 if self.device.is_cuda else 1 << 15
        step = max(least, min(elements // self.p, memory.block_rows(32 * self.p, self.device)))
        for offset, _, part in self.parts():
            for first, last in memory.spans(part.shape[0], step):
                yield offset + first, offset + last, part[first:last, :]

    def read(self, first: int, last: int) -> Array:
        return self.device.asarray(self._slice(first, last))

    def collect(
        self, function: Callable[[Array], Array], device: Device, step: int | None = None
    ) -> Array:
        """`function` of each part, a value or a row for each row, joined on `device`."""
        out = None
        for first, last, part in self.parts(step) if self.n else [(0, 0, self._blank(1))]:
            piece = device.asarray(function(part))
            if last - first == self.n:
                return piece if self.n else piece[:0, ...]
            with device.activate():
                if out is None:
                    out = device.empty((self.n, *piece.shape[1:]), piece.dtype)
                out[first:last, ...] = piece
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
            taken[part == number] = self.values[wanted.min() : wanted.max() + 1][
                wanted - wanted.min()
            ]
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

    def _slice(self, first: int, last: int) -> Array:
        return self.values[first:last, :]

    def _blank(self, rows: int) -> Array:
        return self.device.full((rows, self.p), 0.0, self.real)
