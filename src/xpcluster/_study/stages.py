"""Saying which stage a study has reached. The command prints it, and a program may log it."""

import logging

from .sources import Source

LOGGER = logging.getLogger("xpcluster.stages")
_LARGE = 250_000  # cells; a smaller study ends before anyone wonders


def announce(source: Source, stage: str) -> None:
    large = source.n * len(source.columns) >= _LARGE
    LOGGER.log(logging.INFO if large else logging.DEBUG, stage)
