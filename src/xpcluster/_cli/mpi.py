"""The ranks that a command runs on."""

import os
from typing import Any

from .._core.extras import import_extra

# What Open MPI, and MPICH and its kin, tell each process that they start.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


def communicator(mpi: bool | None) -> Any:
    """For --mpi, --no-mpi, or neither."""
    if mpi:
        return import_extra("mpi4py.MPI", "--mpi", "mpi").COMM_WORLD
    size = next(filter(None, map(os.environ.get, _SIZES)), "1")
    if mpi is None and size != "1":
        raise ValueError(
            f"This is one of {size} MPI ranks, each of which would do the whole job. Give --mpi to "
            "share it out, or --no-mpi if each has a job of its own."
        )
    return None
