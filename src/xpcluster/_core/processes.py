"""Work that holds the GIL, shared among forked copies of this process.

Only the command line does so. A library must not fork the program that it is a guest in.
"""

import os
import pickle
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from . import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed = False


def allow_forks() -> None:
    global _allowed
    _allowed = True


def count() -> int:
    # macOS's libraries, CUDA and MPI do not survive a fork. To wait needs SIGCHLD.
    is_safe = sys.platform == "linux" and not {"cupy", "mpi4py.MPI"} & sys.modules.keys()
    if not (_allowed and is_safe) or signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        return 1
    return threads.count()


def as_completed(
    function: Callable[[Item], Result], items: Sequence[Item], processes: int
) -> Iterator[tuple[Item, Result]]:
    """For up to 256 items. What a child fails to deliver is done here, where its error shows."""
    left = dict(enumerate(items))
    with ExitStack() as stack:
        queue, inlet = os.pipe()
        stack.callback(os.close, queue)
        os.write(inlet, bytes(left))
        os.close(inlet)

        def drain() -> Iterator[tuple[int, Result]]:
            return ((at, function(items[at])) for (at,) in iter(partial(os.read, queue, 1), b""))

        children = []
        with suppress(OSError):  # no more processes are allowed
            for _ in range(min(processes, len(items)) - 1):
                children.append(stack.enter_context(_forked(lambda: list(drain()))))
        for deliver in drain, *children:
            for at, result in deliver():
                yield left.pop(at), result
    for item in left.values():
        yield item, function(item)


@contextmanager
def _forked(job: Callable[[], list[Any]]) -> Iterator[Callable[[], list[Any]]]:
    """Gives a function that waits for the job's result, which is empty if it failed."""
    with tempfile.TemporaryFile() as file, warnings.catch_warnings():
        # Python warns of any other thread. Ours are idle, and `forks` sees to their locks.
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        if not (child := os.fork()):
            try:
                pickle.dump(job(), file)
                file.flush()
                os._exit(0)
            finally:
                os._exit(1)

        def result() -> list[Any]:
            # It is not reaped yet, so that its number cannot pass to another process.
            ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
            file.seek(0)
            return [] if ended is None or ended.si_status else pickle.load(file)

        try:
            yield result
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
