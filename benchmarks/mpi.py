"""One rank against two, of one thread each. The ranks run this module."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import xpcluster as xc

from .harness import Job, Record, Simulated, Timed, median_time


def measure() -> Iterator[Record]:
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    for count in (1, 2) if mpiexec else ():
        command = [mpiexec, "-n", str(count), sys.executable, "-m", "mpi4py", "-m", __name__]
        printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
        yield from ({**record, "ranks": count} for record in json.loads(printed))


def _one_rank() -> None:
    from mpi4py import MPI

    comm, records = MPI.COMM_WORLD, []

    def share(n: int) -> Any:
        return np.array_split(Simulated(n)(), comm.size)[comm.rank]

    def slowest(job: Job) -> tuple[float, Any]:
        def together() -> Timed:
            comm.Barrier()
            began, output = MPI.Wtime(), job()
            return Timed(comm.allreduce(MPI.Wtime() - began, MPI.MAX), output)

        job()
        return median_time(together, patience=3)[::2]

    X, Y = share(2_000_000), share(60_000)
    labels = xc.kmeans(Y, 8, rng=1, comm=comm).labels
    for name, n, job in [
        ("k-means", 2_000_000, lambda: xc.kmeans(X, 8, rng=1, comm=comm).tot_withinss),
        ("silhouette", 60_000, lambda: xc.silhouette(Y, labels, comm=comm).mean),
    ]:
        seconds, value = slowest(job)
        records.append({"case": "MPI", "job": name, "n": n, "seconds": seconds, "quality": value})
    if comm.rank == 0:
        print(json.dumps(records))


if __name__ == "__main__":
    _one_rank()
