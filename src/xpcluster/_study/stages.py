"""Naming each stage of a long study as it begins."""

import logging

from .._core.progress import LOGGER
from .sources import Source

_ANNOUNCED_CELLS = 250_000  # a smaller study ends before anyone wonders


def announce(source: Source, stage: str) -> None:
    large = source.total * len(source.columns) >= _ANNOUNCED_CELLS
    LOGGER.log(logging.INFO if large else logging.DEBUG, stage)
