"""The memory budget: how large a block may be, and refusals ahead of large allocations."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from .places import HOST, Place
from .settings import current

# Jobs this small are taken to fit, which spares them the cost of asking the system.
_SURELY_FREE = 16 << 20
# Larger scratch blocks buy no speed.
_HOST_BLOCK = 16 << 20
_GPU_BLOCK = 1 << 30


def budget(place: Place) -> int:
    """Bytes that may still be allocated at `place`."""
    free = _free(place)
    return min(free, current().memory or free)


def fits(nbytes: int, place: Place) -> bool:
    if nbytes <= min(_SURELY_FREE, current().memory or _SURELY_FREE) and not place.is_cuda:
        return True
    return nbytes <= budget(place)


def require(nbytes: int, place: Place, what: str, remedy: str) -> None:
    """Refuse working memory that is over the budget."""
    limit = current().memory
    if limit is not None and nbytes > limit:
        raise _refusal(nbytes, what, f"config(memory=) allows {in_words(limit)}", remedy)
    require_free(nbytes, place, what, remedy)


def require_free(nbytes: int, place: Place, what: str, remedy: str) -> None:
    """Refuse an input or a result, which the budget does not cover, if there is no room for it."""
    if (nbytes > _SURELY_FREE or place.is_cuda) and nbytes > (free := _free(place)):
        raise _refusal(nbytes, what, f"{in_words(free)} is free on {place.name}", remedy)


def require_floats(nbytes: int, argument: str) -> None:
    """Refuse to convert an input if there is no room for the copy."""
    remedy = "Pass floats in C order, which need no copy, or a memory map, which is read in blocks."
    require_free(nbytes, HOST, f"A copy of {argument} as rows of floats", remedy)


def block_rows(bytes_per_row: int, place: Place) -> int:
    """How many rows of scratch work to take at a time; at least one."""
    block = _GPU_BLOCK if place.is_cuda else _HOST_BLOCK
    if not fits(2 * block if place.is_cuda else block, place):
        block = budget(place) // 2
    return max(1, block // max(1, bytes_per_row))


def spans(count: int, step: int) -> Iterator[tuple[int, int]]:
    """(first, last) of consecutive blocks. The array API allows no slice past the end."""
    return ((first, min(first + step, count)) for first in range(0, count, step))


def in_words(nbytes: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.0f} PB"


def _refusal(nbytes: int, what: str, limit: str, remedy: str) -> MemoryError:
    return MemoryError(f"{what} needs {in_words(nbytes)} ({nbytes:,} bytes), and {limit}. {remedy}")


def _free(place: Place) -> int:
    return _free_on_gpu(place) if place.is_cuda else _free_on_host()


def _free_on_gpu(place: Place) -> int:
    import cupy

    with place.entered() as device:
        pool = cupy.get_default_memory_pool()
        free = device.mem_info[0] + pool.free_bytes()
        limit = pool.get_limit()
        return min(free, limit - pool.used_bytes()) if limit else free


def _free_on_host() -> int:
    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available, *(cap - used.rss for cap in _cgroup_limits())]
    if hasattr(process, "rlimit"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - used.vms)
    return max(0, min(limits))


@cache
def _cgroup_limits() -> list[int]:
    """Caps set by Slurm or a container, which the machine's free memory does not show."""
    files: list[Path] = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in ("", "memory"):
                name = "memory.limit_in_bytes" if controller else "memory.max"
                group = Path(path.lstrip("/"))
                root = Path("/sys/fs/cgroup", controller)
                files += [root / level / name for level in (group, *group.parents)]
    limits = []
    for file in files:
        with suppress(OSError, ValueError):  # absent at this level, or "max"
            limits.append(int(file.read_text()))
    return limits
