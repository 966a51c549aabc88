"""The stages of a large study on standard error, where a batch job's log gets them too."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def printing_stages() -> Iterator[None]:
    from .._study.stages import LOGGER

    handler, level = logging.StreamHandler(), LOGGER.level
    handler.setFormatter(logging.Formatter("xpcluster: %(message)s"))
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
