"""Reports of long work: to a terminal, a callback or a log, and a warning if it will take hours."""

import logging
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from .forks import hold_across_forks
from .options import spell
from .settings import current

LOGGER = logging.getLogger("xpcluster.progress")
_QUIET_SECONDS = 1.0
_FIRST_LINE, _LONGEST_SILENCE = 20.0, 60.0  # seconds; the wait for a line of the log doubles
_LONG_SECONDS = 600
# The pace is the best of so many spells of at least a second, since one may go to compiling.
_SPELLS = 3
_LAST_REFUSAL = 120  # seconds; work that has come further is not thrown away
_FORECAST_PASSES = 100
_tracking = ContextVar("xpcluster_tracking", default=False)


class LongRunWarning(RuntimeWarning):
    """A task is forecast to take over ten minutes."""


class TooLongError(RuntimeError):
    """A task is forecast to take longer than is allowed."""


@contextmanager
def track(
    name: str, total: int | None, unit: str = "rows", *, forecast: bool = False, faster: str = ""
) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the work done.

    A `total` that is only a `forecast` should be a low one, since it decides a refusal. It is
    raised whenever it is reached. `faster` is a sentence on a quicker way.
    """
    task = _Task(name, total, unit, forecast, faster)
    if _tracking.get():  # part of a larger task, which reports for it
        yield task.advance
        return
    _tracking.set(True)
    try:
        with ExitStack() as stack:
            task.report = _reporter(task, stack)
            yield task.advance
            if forecast or total is None:
                task.total = task.done
                task.report()
    finally:
        _tracking.set(False)  # a generator may be closed in another context, where a token fails


def track_passes(name: str) -> AbstractContextManager[Callable[[int], object]]:
    """For an iteration, which seldom converges in fewer passes than are forecast here."""
    return track(name, _FORECAST_PASSES, "passes", forecast=True)


class _Task:
    def __init__(
        self, name: str, total: int | None, unit: str, forecast: bool, faster: str
    ) -> None:
        self.name, self.total, self.unit, self.done = name, total, unit, 0
        self.report: Callable[[], object] = lambda: None
        self.began = time.monotonic()
        self._more = max(1, (total or 0) // 2) if forecast else 0
        self._faster, self._most_hours, self._warned = faster, current().max_hours, False
        self._mark, self._paces = (self.began, 0), deque[float](maxlen=_SPELLS)

    def advance(self, amount: int) -> None:
        self.done += amount
        if self._more and self.done >= (self.total or 0):
            self.total = self.done + self._more
        self.report()
        (since, before), now = self._mark, time.monotonic()
        if now - since >= 1 and self.done > before and self.total:
            self._mark = now, self.done
            self._paces.append((now - since) / (self.done - before))
            if len(self._paces) == _SPELLS:
                spent = now - self.began
                self._judge(spent, spent + min(self._paces) * (self.total - self.done))

    def _judge(self, spent: float, seconds: float) -> None:
        estimate = f"At this pace, {self.name} will take about {duration(seconds)}"
        if seconds > 3600 * self._most_hours and spent < _LAST_REFUSAL:
            limit = duration(3600 * self._most_hours)
            allow = f"To run it all the same, raise {spell('max_hours')}."
            raise TooLongError(
                _sentences(f"{estimate}, over the limit of {limit}.", self._faster, allow)
            )
        if seconds > _LONG_SECONDS and not self._warned:
            self._warned = True
            warnings.warn(_sentences(f"{estimate}.", self._faster), LongRunWarning, stacklevel=3)


def _sentences(*some: str) -> str:
    return " ".join(filter(None, some))


def duration(seconds: float) -> str:
    units = ("year", 31_557_600), ("day", 86_400), ("hour", 3600), ("minute", 60)
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("second", 1))
    return f"{(count := round(seconds / size)):,} {unit}{'s' * (count != 1)}"


def _reporter(task: _Task, stack: ExitStack) -> Callable[[], object]:
    progress, due = current().progress, _FIRST_LINE
    if progress is True and sys.stderr is not None:
        units = {"unit": f" {task.unit}", "unit_scale": (task.total or 0) > 10_000}
        options = {"leave": False, "disable": None, "delay": _QUIET_SECONDS, **units}
        bar = stack.enter_context(_bar_type()(desc=task.name, total=task.total, **options))

        def draw() -> None:
            bar.total = task.total
            bar.update(task.done - bar.n)

        if not bar.disable:
            return draw

    def report() -> None:
        nonlocal due
        if callable(progress):
            progress(task.name, task.done, task.total)
        if (spent := time.monotonic() - task.began) >= due:
            due = spent + min(spent, _LONGEST_SILENCE)
            of = "" if task.total is None else f" of {task.total:,}"
            LOGGER.info(f"{task.name}: {task.done:,}{of} {task.unit} after {duration(spent)}")

    return report


@cache
def _bar_type() -> Any:
    """tqdm without its lock between processes, which a forked child could keep for ever."""
    from tqdm.std import TqdmDefaultWriteLock, tqdm

    hold_across_forks(TqdmDefaultWriteLock.th_lock)
    return type("Bar", (tqdm,), {"_lock": TqdmDefaultWriteLock.th_lock})
