"""Chunks of rows: the tasks of k-means, each of which has a partial sum of its own."""

from collections.abc import Callable

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..._core.memory import spans
from ..layout import chunk_rows
from .jit import inlined, read_only
from .simd import filled, store, width

# Rows that pass through every start before the next are read.
BLOCK = 4096
# Rows times centres times columns below which a second thread is not worth waking.
_TASK_OPERATIONS = 4e6
_UNWEIGHTED = np.empty(0)


def inputs(rows: HostArray, weights: HostArray | None) -> tuple[HostArray, HostArray]:
    return read_only(rows), read_only(_UNWEIGHTED if weights is None else weights)


def chunk_size(rows: HostArray, k: int) -> int:
    return chunk_rows(len(rows), k, least=4 * BLOCK, most_chunks=256)


def partials(rows: HostArray, k: int, shape: tuple[int, ...]) -> HostArray:
    """For each chunk in turn, zeros of `shape`, joined along the first axis."""
    return np.zeros((-(-len(rows) // chunk_size(rows, k)) * shape[0], *shape[1:]))


def merged(partials: HostArray, starts: int) -> HostArray:
    by_chunk = partials.reshape(-1, starts, *partials.shape[1:])
    # NumPy adds in order, except along the only axis that is longer than one.
    return by_chunk.sum(axis=0) if by_chunk[0].size > 1 else by_chunk.cumsum(axis=0)[-1]


def over_chunks(
    task: Callable[[int, int, HostArray], None],
    rows: HostArray,
    k: int,
    starts: HostArray,
    share: float = 1.0,
) -> None:
    """Run ``task(first, last, starts)`` on runs of whole chunks, dividing the starts when chunks
    are few. It is expected to measure that `share` of the rows.

    A task holds the GIL while it begins, so many short ones would keep the threads waiting.
    """
    operations, size = rows.size * k * len(starts), chunk_size(rows, k)
    chunks = -(-len(rows) // size)
    wanted = min(4 * threads.count(), share * operations / _TASK_OPERATIONS)
    wanted = max(1, int(wanted), int(operations / 4e9))
    groups = min(len(starts), max(1, wanted // chunks))
    runs = spans(len(rows), size * -(-chunks // wanted))
    threads.run(task, [(*run, starts[g::groups].copy()) for run in runs for g in range(groups)])


@inlined
def fill_weights(vector: HostArray, weights: HostArray, base: int, last: int) -> int:
    """The weights of a tile's rows, with 0 in spare lanes. Returns the lanes in use."""
    used = width(vector) if base + width(vector) < last else last - base
    store(vector, 0, filled(vector, 0))
    for lane in range(used):
        vector[0, lane] = weights[base + lane] if len(weights) else 1.0
    return used
