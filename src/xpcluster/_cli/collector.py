"""Less garbage collection, in a process that is the command's own."""

import atexit
import gc

_ALLOCATIONS = 1_000_000  # between collections; Python's own is 700 or 2,000


def collect_seldom() -> None:
    """Imports and figures make a million objects that stay in use, and each full collection visits
    them all. So do those at exit, though the system is about to take the memory back."""
    gc.set_threshold(_ALLOCATIONS)
    atexit.register(gc.freeze)
