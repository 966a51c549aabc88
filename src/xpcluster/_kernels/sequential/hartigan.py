"""Hartigan and Wong's quick-transfer stage."""

from functools import partial

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..cpu.hartigan import sweep
from ..cpu.jit import read_only

# Watched rows times columns that repay waking a thread.
_TASK_OPERATIONS = 1e5


def quick_transfer(
    rows: HostArray,
    weights: HostArray,
    anchor: HostArray,
    targets: HostArray,
    labels: HostArray,
    totals: HostArray,
) -> None:
    """For each start, make every move that gains, in `labels` and `totals`."""
    starts = np.arange(len(labels))
    groups = min(len(starts), 1 + int(len(starts) * rows.size / _TASK_OPERATIONS))
    work = partial(sweep, read_only(rows), read_only(weights), anchor, targets, labels, totals)
    stamps = np.zeros((groups, 2, max(len(rows), totals.shape[1])), np.int64)
    threads.run(work, [(starts[g::groups].copy(), *stamps[g]) for g in range(groups)])
