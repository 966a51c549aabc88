"""Ctrl-C and `kill` unwind the program, so that it removes what it has half written."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_received: list[int] = []


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.signal = number


def check() -> None:
    """Raise `Stopped` if a signal came: a library may have turned it into an error of its own."""
    if _received:
        raise Stopped(_received[0])


@contextmanager
def stoppable() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, frame: object) -> None:
        _received.append(number)
        check()

    def unraisable(event: Any) -> None:
        # Python drops an exception raised in a finalizer or in one of the compiler's callbacks.
        if isinstance(event.exc_value, Stopped):
            again = threading.Timer(0.05, signal.raise_signal, [event.exc_value.signal])
            again.daemon = True
            again.start()
        else:
            hook(event)

    _received.clear()
    # Under nohup, or in the background, a signal is ignored on purpose.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, stop) for number in heeded}
    hook, sys.unraisablehook = sys.unraisablehook, unraisable
    try:
        yield
    except Exception:
        check()
        raise
    finally:
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
