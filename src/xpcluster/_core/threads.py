"""The thread pool on which CPU kernels run.

Kernels are serial and release the GIL. Numba's own parallel layers are not used, because they
kill forked children or abort when two threads call in at once.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from . import cgroups
from .forks import hold_across_forks
from .settings import current

Item = TypeVar("Item")
Result = TypeVar("Result")


def count() -> int:
    if (chosen := current().threads) is not None:
        return chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, *(math.ceil(quota) for quota in cgroups.cpu_limits().values())]
    # OpenMP allows a list, with one entry per level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdigit() and int(limit) > 0:
        limits.append(int(limit))
    return min(limits)


def run(function: Callable[..., object], tasks: Iterable[tuple[Any, ...]]) -> None:
    """Call ``function(*task)`` for each task, in any order and on any thread.

    Tasks write to separate outputs, so results cannot depend on the number of threads. After an
    error or Ctrl-C no further task begins.
    """
    queue = deque(tasks)
    if len(queue) == 1:
        function(*queue[0])
        return

    def drain() -> None:
        try:
            while True:
                try:
                    task = queue.popleft()
                except IndexError:
                    return
                function(*task)
        finally:
            queue.clear()

    others = range(min(count(), len(queue)) - 1)
    workers = [_pool().submit(copy_context().run, drain) for _ in others]  # with our settings
    try:
        drain()
    finally:
        started = [worker for worker in workers if not worker.cancel()]
        wait(started)
    for worker in started:
        worker.result()


def map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    found: dict[int, Result] = {}
    run(lambda at, item: found.setdefault(at, function(item)), enumerate(items))
    return [found[at] for at in range(len(items))]


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], most: int
) -> Iterator[Result]:
    """`map`, for items or results of which only so many can be held at once. No thread waits for
    another, as it would at the end of each `map` of a few."""
    if (workers := min(count(), most)) < 2:
        yield from (function(item) for item in items)
        return
    pool, waiting = ThreadPoolExecutor(workers, "xpcluster"), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(copy_context().run, function, item))
            if len(waiting) >= min(2 * workers, most):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _SerialBlas:
    """While any thread is inside this block, BLAS has one thread.

    On small and narrow matrices its own threads cost more than they give, and their number changes
    the last bits. The setting belongs to the process, so the last to leave puts it back.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._inside: list[int] = []  # a thread's id, for each time that it has entered
        hold_across_forks(self._lock)

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits = _blas().limit(limits=1)
            self._inside.append(threading.get_ident())

    def __exit__(self, *error: object) -> None:
        self._leave(threading.get_ident())

    def forget_other_threads(self) -> None:
        for thread in [each for each in self._inside if each != threading.get_ident()]:
            self._leave(thread)

    def _leave(self, thread: int) -> None:
        with self._lock:
            self._inside.remove(thread)
            if not self._inside:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start only when needed, so the ceiling costs nothing.
    return ThreadPoolExecutor(1024, thread_name_prefix="xpcluster")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
    os.register_at_fork(after_in_child=serial_blas.forget_other_threads)
