"""Settings that hold for a block of code, in one thread or task only."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TypeAlias

from .arguments import whole_number
from .options import OptionError, OptionTypeError

Progress: TypeAlias = bool | Callable[[str, int, int | None], object]


@dataclass(frozen=True)
class Settings:
    threads: int | None = None
    memory: int | None = None
    progress: Progress = False
    scratch: Path | None = None
    max_hours: float = 24.0
    # The most memory that this process may come to hold, where other ranks share the rest.
    memory_ceiling: int | None = None


_settings: ContextVar[Settings] = ContextVar("xpcluster_settings", default=Settings())  # noqa: B039


def current() -> Settings:
    return _settings.get()


@contextmanager
def config(
    *,
    threads: int | None = None,
    memory: int | float | str | None = None,
    progress: Progress | None = None,
    scratch: str | os.PathLike[str] | None = None,
    max_hours: float | None = None,
) -> Iterator[None]:
    """Change settings inside a ``with`` block.

    No result depends on them, except by rounding once `memory` is so short that the rows are taken
    in parts.

    Parameters
    ----------
    threads
        CPU threads. By default, the cores this process may run on, capped by ``OMP_NUM_THREADS``
        and by any CPU quota of its container.
    memory
        Working memory allowed on the device that computes, beyond the input and the result:
        bytes, or text such as ``"2 GB"``. By default, what is free.
    progress
        ``True`` draws a bar for long work when standard error is a terminal. A function is
        called as ``progress(task, done, total)``. Where the work cannot be counted beforehand,
        ``total`` is a forecast, which may change. It is None only while a lazy frame of unknown
        length is read.
    scratch
        The folder for a copy of rows that are slow to read and too many for `memory`. By default,
        the system's temporary folder, or for a study the disk of its results.
    max_hours
        A task that is forecast to take longer is refused in its first seconds. The default is 24,
        and ``math.inf`` allows any.

    Returns
    -------
    context manager
        The settings hold inside its block, in this thread or task only.

    Examples
    --------
    >>> import xpcluster as xc
    >>> with xc.config(threads=1, memory="1 GB"):
    ...     fit = xc.kmeans([0, 1, 10, 11], 2, rng=0)
    """
    settings = current()
    if threads is not None:
        settings = replace(settings, threads=whole_number(threads, "threads"))
    if memory is not None:
        settings = replace(settings, memory=_parse_bytes(memory))
    if progress is not None:
        if not isinstance(progress, bool) and not callable(progress):
            raise OptionTypeError(
                "progress", f"must be True, False or a function, not {progress!r}"
            )
        settings = replace(settings, progress=progress)
    if scratch is not None:
        if not (folder := Path(scratch).expanduser()).is_dir():
            raise OptionError("scratch", f": there is no folder {str(scratch)!r}.")
        settings = replace(settings, scratch=folder.absolute())
    if max_hours is not None:
        if isinstance(max_hours, bool) or not (isinstance(max_hours, Real) and max_hours > 0):
            raise OptionError("max_hours", f"must be a number above 0, not {max_hours!r}")
        settings = replace(settings, max_hours=float(max_hours))
    with applied(settings):
        yield


@contextmanager
def applied(settings: Settings) -> Iterator[None]:
    token = _settings.set(settings)
    try:
        yield
    finally:
        _settings.reset(token)


def _parse_bytes(size: int | float | str) -> int:
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    if match:
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix) + 1 if prefix else 0
        if count := int(float(number) * (1024 if binary else 1000) ** power):
            return count
    raise OptionError(
        "memory", f'must be a positive number of bytes or text like "2 GB", not {size!r}'
    )
