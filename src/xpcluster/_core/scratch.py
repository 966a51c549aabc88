"""Scratch files. They have no name, so they go however the process ends."""

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from . import memory
from .devices import HostArray
from .options import spell
from .settings import current

_IN_MEMORY = ("tmpfs", "ramfs")
# The most that is mapped at once for writing, since mapped pages count as the process's memory.
_MAPPED_BYTES = 32 << 20


class ScratchError(RuntimeError):
    """A scratch file cannot be written."""


def folder() -> Path:
    return Path(current().scratch or tempfile.gettempdir()).resolve()


def room() -> int:
    """The bytes that are free. A folder that is really memory has no more than that."""
    free, home = shutil.disk_usage(folder()).free, folder()
    mounts = [m for m in psutil.disk_partitions(all=True) if home.is_relative_to(m.mountpoint)]
    mount = max(reversed(mounts), key=lambda m: len(m.mountpoint), default=None)
    is_memory = mount is not None and mount.fstype in _IN_MEMORY
    return min(free, *memory.free_by_pool().values()) if is_memory else free


class ScratchFile:
    def __init__(self) -> None:
        self.folder, self.size = folder(), 0
        with self._writing():
            self.file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, data: Any) -> int:
        """Write contiguous bytes at the end, and return where they begin."""
        rest, offset = memoryview(np.frombuffer(data, np.uint8).data), self.size
        with self._writing():
            self.file.seek(offset)
            while len(rest):
                self.size += (written := self.file.write(rest))
                rest = rest[written:]
        return offset

    def require_room(self, size: int) -> None:
        if size > (free := room()):
            raise self._refusal(
                f"{memory.in_words(size)} is needed, and {memory.in_words(free)} is free"
            )

    def reserve(self, size: int) -> None:
        """A write through a map to a full disk would kill the process, so the room is taken now."""
        self.require_room(size)
        with self._writing():
            self.file.truncate(size)
            if size and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(self.file.fileno(), 0, size)
        self.size = size

    def map(self, offset: int, shape: tuple[int, ...], dtype: Any, mode: Any = "r") -> HostArray:
        """Its pages leave the process's memory with the array."""
        if not math.prod(shape):
            return np.empty(shape, dtype)
        return np.asarray(np.memmap(self.file, dtype, mode, offset, shape))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._refusal(error.strerror) from None

    def _refusal(self, why: str | None) -> ScratchError:
        return ScratchError(
            f"Cannot write a scratch file in {self.folder}: {why}. Make room there, or name "
            f"another folder with {spell('scratch')}."
        )


class ScratchArray:
    """An array in a scratch file, indexed by slices. Only the part in use is mapped."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, file: ScratchFile | None = None) -> None:
        self.shape, self.dtype, self._file = shape, np.dtype(dtype), file or ScratchFile()
        if file is None:
            self._file.reserve(math.prod(shape) * self.dtype.itemsize)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[...],)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> HostArray:
        return self._file.map(0, self.shape, self.dtype)[key]

    def __setitem__(self, key: tuple[slice, ...], values: HostArray) -> None:
        start, row_bytes = key[0].start, math.prod(self.shape[1:]) * self.dtype.itemsize
        for first, last in memory.spans(len(values), max(1, _MAPPED_BYTES // row_bytes)):
            target = self._file.map(0, self.shape, self.dtype, "r+")
            target[(slice(start + first, start + last), *key[1:])] = values[first:last]

    def reshape(self, size: int) -> "ScratchArray":
        return ScratchArray((size,), self.dtype, self._file)
