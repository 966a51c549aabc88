"""Which starts one worker takes all the way, with no turn of the host between their steps."""

import numpy as np

from ... import _kernels
from ..._core import memory, threads
from ..._core.devices import Device
from ..._kernels import SmallTableKernels, Tables
from ..weighted_data import WeightedData

MOST_ROWS = 1 << 16


def kernels_for(device: Device, n: int, p: int, k: int) -> SmallTableKernels | None:
    """None if passes over all the rows are the quicker way, or the only one."""
    kernels = _kernels.for_small_tables(device)
    if kernels is None or n > MOST_ROWS or not kernels.suits(n, p, k):
        return None
    needed = _start_bytes(n, p, k) + kernels.scratch_bytes(n, p)
    return kernels if memory.fits(needed, device) else None


def kernels_at_hand(weighted: WeightedData, k: int) -> SmallTableKernels | None:
    """The same, for rows that may come in parts."""
    data = weighted.data
    return kernels_for(data.device, data.n, data.p, k) if weighted.only_part else None


def as_tables(weighted: WeightedData, starts: int) -> Tables:
    (part,) = weighted.parts()
    return Tables(part.rows, part.weights, weighted.anchor, np.tile([0, part.last], (starts, 1)))


def starts_at_once(kernels: SmallTableKernels, device: Device, n: int, p: int, k: int) -> int:
    scratch = kernels.scratch_bytes(n, p)
    every_thread = not scratch or memory.fits(2 * threads.count() * scratch, device)
    return memory.block_rows(_start_bytes(n, p, k) + (0 if every_thread else scratch), device)


def _start_bytes(n: int, p: int, k: int) -> int:
    """A label, a margin and a target for each row; then centres, and partial totals."""
    return 16 * n + 112 * k * (p + 2)
