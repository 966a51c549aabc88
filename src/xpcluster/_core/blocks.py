"""Passes of array API code over fixed blocks of rows, on as many threads as there are."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from . import memory, threads
from .devices import HOST, Array, Device, HostArray, to_host

T = TypeVar("T")
# On the host a block's temporaries stay in the cache. A GPU needs far more to be kept busy.
_HOST_ELEMENTS = 3 << 16
_GPU_ELEMENTS = 1 << 25
_BLOCKS_PER_THREAD = 16


def each_block(
    function: Callable[[int, int], T], n: int, width: int, device: Device
) -> Iterator[tuple[int, int, T]]:
    """(first, last, ``function(first, last)``) in order, for work on `width` numbers a row.

    Blocks follow from the shape alone, so neither threads nor memory can change a sum.
    """
    step = block_size(width, device)
    spans, scratch = list(memory.spans(n, step)), 32 * width * min(n, step)
    memory.require(scratch, device, "Work on a block of rows", "Allow more memory.")
    wave = 1
    if device == HOST and memory.fits(2 * scratch * threads.count(), device):
        wave = _BLOCKS_PER_THREAD * threads.count()
    found: dict[int, T] = {}

    def task(first: int, last: int) -> None:
        found[first] = function(first, last)

    for begin, end in memory.spans(len(spans), wave):
        with threads.serial_blas:
            threads.run(task, spans[begin:end])
        for first, last in spans[begin:end]:
            yield first, last, found.pop(first)


def block_size(width: int, device: Device) -> int:
    return max(64, (_GPU_ELEMENTS if device.is_cuda else _HOST_ELEMENTS) // max(8, width))


def summed(function: Callable[[int, int], Array], n: int, width: int, device: Device) -> HostArray:
    return to_host(sum(part for _, _, part in each_block(function, n, width, device)))
