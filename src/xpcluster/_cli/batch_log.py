"""Progress and warnings on standard error as they come, where a batch job's log gets them too."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._core.progress import LOGGER


@contextmanager
def reporting(*, progress: bool) -> Iterator[None]:
    handler, level, said = logging.StreamHandler(), LOGGER.level, set[str]()
    handler.setFormatter(logging.Formatter("xpcluster: %(message)s"))

    def show(message: Any, *where: Any, **more: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            print(f"xpcluster: warning: {message}", file=sys.stderr, flush=True)

    if progress:
        LOGGER.addHandler(handler)
        LOGGER.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", RuntimeWarning)
            warnings.showwarning = show
            yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
