"""Reports of long work, to a terminal or a callback, as `config(progress=)` asks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .settings import current

_QUIET_SECONDS = 1.0


@contextmanager
def track(task: str, total: int | None, unit: str = "rows") -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the work done."""
    progress = current().progress
    if progress is True:
        from tqdm import tqdm

        with tqdm(
            desc=task, total=total, unit=f" {unit}", leave=False, disable=None, delay=_QUIET_SECONDS
        ) as bar:
            yield bar.update
        return

    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        if callable(progress):
            progress(task, done, total)

    yield advance
