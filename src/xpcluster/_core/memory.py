"""The memory budget: how large a block may be, and refusals ahead of large allocations."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from . import cgroups
from .devices import HOST, Device
from .options import spell
from .settings import current

# On the host, jobs this small are taken to fit.
_SURELY_FREE = 16 << 20
# Larger scratch blocks buy no speed.
_HOST_BLOCK = 16 << 20
_GPU_BLOCK = 1 << 30


def budget(device: Device) -> int:
    """Bytes that may still be allocated at `device`."""
    free = _free(device)
    return min(free, current().memory or free)


def fits(nbytes: int, device: Device) -> bool:
    if nbytes > (current().memory or nbytes):
        return False
    return nbytes <= _surely_free(device) or nbytes <= _free(device)


def require(nbytes: int, device: Device, what: str, remedy: str) -> None:
    """Refuse working memory that is over the budget."""
    limit = current().memory
    if limit is not None and nbytes > limit:
        raise _refusal(nbytes, what, f"{spell('memory')} allows {in_words(limit)}", remedy)
    require_free(nbytes, device, what, remedy)


def require_free(nbytes: int, device: Device, what: str, remedy: str) -> None:
    """Refuse an input or a result, which the budget does not cover, if there is no room for it."""
    if nbytes > _surely_free(device) and nbytes > (free := _free(device)):
        raise _refusal(nbytes, what, f"{in_words(free)} is free on {device.name}", remedy)


def require_floats(nbytes: int, argument: str) -> None:
    """Refuse to convert an input if there is no room for the copy."""
    remedy = "Pass floats in C order, which need no copy, or a memory map, which is read in blocks."
    require_free(nbytes, HOST, f"A copy of {argument} as rows of floats", remedy)


def block_bytes(device: Device) -> int:
    return _GPU_BLOCK if device.is_cuda else _HOST_BLOCK


def block_rows(bytes_per_row: int, device: Device, rows: int | None = None) -> int:
    """How many rows of scratch work to take at a time, of `rows` if that is known; at least one."""
    block = block_bytes(device)
    block = block if rows is None else min(block, rows * bytes_per_row)
    if not fits(2 * block if device.is_cuda else block, device):
        block = min(block, budget(device) // 2)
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


def free_by_pool() -> dict[Path | None, int]:
    """The bytes left in each control group that limits this process, and (None) on the machine."""
    free: dict[Path | None, int] = {None: psutil.virtual_memory().available}
    for group, limit in cgroups.memory_limits().items():
        free[group] = limit - (cgroups.memory_used(group) or held_on_host())
    return free


def held_on_host() -> int:
    """This process's memory, without the pages of mapped files, which the kernel can drop."""
    used = psutil.Process().memory_info()
    return used.rss - getattr(used, "shared", 0)


def _refusal(nbytes: int, what: str, limit: str, remedy: str) -> MemoryError:
    return MemoryError(f"{what} needs {in_words(nbytes)} ({nbytes:,} bytes), and {limit}. {remedy}")


def _surely_free(device: Device) -> int:
    """What is known to be free without the cost of asking the system."""
    if not device.is_cuda:
        return _SURELY_FREE
    import cupy

    with device.activate():
        pool = cupy.get_default_memory_pool()
        return 0 if pool.get_limit() else pool.free_bytes()


def _free(device: Device) -> int:
    return _free_on_gpu(device) if device.is_cuda else _free_on_host()


def _free_on_gpu(target: Device) -> int:
    import cupy

    with target.activate() as device:
        pool = cupy.get_default_memory_pool()
        free = device.mem_info[0] + pool.free_bytes()
        limit = pool.get_limit()
        return min(free, limit - pool.used_bytes()) if limit else free


def _free_on_host() -> int:
    process = psutil.Process()
    limits = list(free_by_pool().values())
    if (ceiling := current().memory_ceiling) is not None:
        limits.append(ceiling - held_on_host())
    if hasattr(process, "rlimit"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return max(0, min(limits))
