"""Sizes that no peer reaches: trees with no matrix, tables on disk, and several MPI ranks."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import xpcluster as xc

from . import contenders, quality
from .harness import OURS, Case, Contender, Job, Record, Simulated, Timed, median_time, run

_DISK_ROWS = 10**6, 10**7, 10**8
_PASSES = 10


def measure() -> Iterator[Record]:
    exact = Simulated(300_000), contenders.trees(), quality.total_height, {"method": "ward"}
    yield from run([Case("exact Ward", *exact)])
    yield from _agreement()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        np.save(path, Simulated(_DISK_ROWS[-1], dtype="float32")())
        passes = [Contender(OURS, _passes_from_disk)]
        fit = [Contender(OURS, _fit_from_disk)]
        cases = [
            *(
                Case(
                    f"{_PASSES} Lloyd passes from disk",
                    _OnDisk(path, n),
                    passes,
                    quality.wss,
                    {"passes": _PASSES},
                )
                for n in _DISK_ROWS
            ),
            Case("k-means from disk, 20 starts", _OnDisk(path, _DISK_ROWS[-1]), fit, quality.wss),
        ]
        for case, record in zip(cases, run(cases), strict=True):
            yield {**record, "n": case.data.n}
    yield from _ranks()


class _OnDisk(NamedTuple):
    path: Path
    n: int

    def __call__(self) -> Any:
        return np.load(self.path, mmap_mode="r")[: self.n]


def _passes_from_disk(X: Any, passes: int) -> Job:
    warnings.simplefilter("ignore", xc.ConvergenceWarning)
    options = {"init": np.array(X[:8]), "algorithm": "lloyd", "max_iter": passes}
    return xc.config(memory="1.5 GB")(lambda: xc.kmeans(X, 8, **options).centers)


def _fit_from_disk(X: Any) -> Job:
    return xc.config(memory="1.5 GB")(lambda: xc.kmeans(X, 8, rng=1).centers)


def _agreement(n: int = 50_000, k: int = 6) -> Iterator[Record]:
    """A tree of 99% of the rows shows how far the exact tree can be trusted itself."""
    X, profile = xc.datasets.simulate_exposures(n, rng=0)
    exact, kept = xc.agnes(X, "ward").cut(k), np.arange(n) % 100 > 0
    trees = {"exact": (X, None), "exact, without 1% of the rows": (X[kept], None)}
    trees |= {f"{count:,} micro-clusters": (X, count) for count in (500, 2_000)}
    for name, (rows, count) in trees.items():
        labels = xc.agnes(rows, "ward", micro_clusters=count, rng=1).cut(k)
        own = kept if len(rows) < n else slice(None)
        yield {
            "case": "agreement",
            "tree": name,
            "n": n,
            "k": k,
            "with_exact": xc.compare(labels, exact[own]).adjusted_rand,
            "with_truth": xc.compare(labels, profile[own]).adjusted_rand,
            "mean_square": xc.wss(rows, labels) / len(rows),
        }


def _ranks() -> Iterator[Record]:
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
        return median_time(together)[::2]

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
