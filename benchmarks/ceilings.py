"""Each kernel's time, beside the least that the machine's measured limits would allow."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import xpcluster as xc
from xpcluster import _kernels
from xpcluster._core import threads
from xpcluster._core.devices import HOST, Device, choose
from xpcluster._kernels.layout import LONGEST_RUN
from xpcluster._kernels.metric import SQEUCLIDEAN, Formula, Metric

from .harness import Job, Record, Simulated, median_time

_EUCLIDEAN = Metric(Formula.EUCLIDEAN)
_P, _K, _STARTS = 16, 8, 20


def measure(device: str, rows: int, pair_rows: int, matrix: int) -> Iterator[Record]:
    """The limits are a product of two square matrices, and a read of `rows` rows."""
    target = choose(device, HOST, 0)

    def seconds(job: Job) -> float:
        job()
        return median_time(lambda: (job(), target.wait()))[0]

    simulated = Simulated(rows, _P)()
    for dtype in ("float32", "float64"):
        X = target.asarray(simulated.astype(dtype, copy=False))
        square = target.asarray(np.random.default_rng(0).random((matrix, matrix)).astype(dtype))
        arithmetic = matrix**3 / seconds(lambda square=square: square @ square)
        memory = X.nbytes / seconds(lambda X=X: _read(X, target))
        yield {"case": "ceiling", "dtype": dtype, "multiply_adds": arithmetic, "bytes": memory}
        for name, job, pairs, nbytes in _jobs(X, pair_rows, target):
            floors = {"arithmetic": pairs * _P / arithmetic, "memory": nbytes / memory}
            bound, taken = max(floors, key=floors.__getitem__), seconds(job)
            found = {"seconds": taken, "bound": bound, "share": floors[bound] / taken}
            yield {"case": name, "dtype": dtype, **found}


def _read(X: Any, target: Device) -> None:
    if target.is_cuda:
        X.max()
    else:
        threads.run(np.max, [(part,) for part in np.array_split(X, threads.count())])


def _jobs(X: Any, m: int, target: Device) -> Iterator[tuple[str, Job, int, int]]:
    """A name, the job, the pairs that it measures, and the bytes that it must read or write."""
    kernels, n, some = _kernels.at(target), len(X), X[:m]
    yield "nearest neighbour", lambda: kernels.nearest(some, some, SQEUCLIDEAN), m * m, 0

    ends = np.r_[np.arange(LONGEST_RUN, m, LONGEST_RUN), m]
    runs = (
        target.asarray(ends),
        target.asarray((np.arange(len(ends)) % _K).astype(np.int32)[:, None]),
    )
    yield "cluster sums", lambda: kernels.cluster_sums(some, some, _EUCLIDEAN, *runs, _K), m * m, 0

    few = some[: max(1, m // 100)]
    pairs = len(few) * m
    yield "distances", lambda: kernels.distances(few, some, _EUCLIDEAN), pairs, pairs * X.itemsize

    for starts in (1, _STARTS):
        stacks = _successive_centers(X[: min(n, 20_000)], starts, target)
        work, label = (n * _K * starts, X.nbytes), f"{starts} start{'s' * (starts > 1)}"
        first_pass = partial(_Lloyd, X, stacks, starts, target)
        yield f"first Lloyd pass, {label}", first_pass, *work
        yield f"tenth Lloyd pass, {label}", first_pass().next_pass, *work


class _Lloyd:
    """Passes as k-means makes them, new centres included, but each from the next of `stacks`."""

    def __init__(self, X: Any, stacks: Iterator[Any], starts: int, target: Device) -> None:
        self._X, self._stacks, put = X, stacks, target.asarray
        centers, status = np.zeros((starts, _K, _P), X.dtype), np.full((2, starts), _K, np.int32)
        given = centers, centers.copy(), status, np.full(starts, 2**62)
        self._state = _kernels.LloydState(*map(put, given))
        self._totals = put(np.zeros((starts, _K, _P + 2)))
        self._assignment = _kernels.at(target).assignment(X, put(np.zeros(_P)), starts)
        self.next_pass()

    def next_pass(self) -> None:
        self._state.centers[...] = next(self._stacks)
        self._assignment.iterate(self._X, None, self._state, self._totals, None, 0.0)


def _successive_centers(X: Any, starts: int, target: Device) -> Iterator[Any]:
    """The ninth and tenth centres of Lloyd's iteration, in turn."""
    rows, stacks = HOST.asarray(X), []
    centers = rows[: starts * _K].reshape(starts, _K, _P).copy()
    for _ in range(10):
        for own in centers:
            labels = xc.cdist(rows, own).argmin(axis=1)
            for c in np.unique(labels):
                own[c] = rows[labels == c].mean(axis=0)
        stacks.append(target.asarray(centers.copy()))
    return itertools.cycle(stacks[-2:])
