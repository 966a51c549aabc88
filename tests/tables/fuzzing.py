"""Shared by the tests that damage files. XPCLUSTER_FUZZ=100 makes them 100 times longer."""

import os
import traceback
from pathlib import Path

import xpcluster

ROUNDS = int(os.environ.get("XPCLUSTER_FUZZ", "1"))


def raised_on_purpose(error):
    """Whether the error began at one of the package's own raise statements."""
    last = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
    ours = Path(last.filename).is_relative_to(Path(xpcluster.__file__).parent)
    return ours and last.line.startswith("raise ")
