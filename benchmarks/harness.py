"""Time contenders one at a time, each in a process of its own, and watch their memory."""

import importlib.util
import multiprocessing
import statistics
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import psutil

import xpcluster as xc

OURS = "xpcluster"
Record: TypeAlias = dict[str, Any]
Job: TypeAlias = Callable[[], Any]
# Runs repeat so many times, unless they have already taken so long.
Key = TypeVar("Key")
_MOST_RUNS, _ENOUGH_SECONDS = 7, 4.0
_FEWEST_RUNS, _TOO_MANY_SECONDS = 3, 8.0


class Simulated(NamedTuple):
    n: int
    p: int = 16
    dtype: str = "float64"
    seed: int = 0

    def __call__(self) -> Any:
        return xc.datasets.simulate_exposures(self.n, self.p, dtype=self.dtype, rng=self.seed)[0]


class Contender(NamedTuple):
    """``prepare(X, **options)`` gives the job that is timed."""

    name: str
    prepare: Callable[..., Job]
    needs: str | None = None  # a module


class Timed(NamedTuple):
    """What a job returns if it keeps its own time, so as to leave out starting a program."""

    seconds: float
    output: Any


@dataclass(frozen=True)
class Case:
    name: str
    data: Callable[[], Any]
    contenders: list[Contender]
    # A figure by which to compare the jobs' outputs, worked out by neither side.
    quality: Callable[[Any, Any], float]
    options: dict[str, Any] = field(default_factory=dict)
    warm_up_rows: int = 1000  # enough to reach all the code that must be compiled

    @property
    def record(self) -> Record:
        shape = self.data._asdict() if isinstance(self.data, Simulated) else {}
        return {"case": self.name, **shape, **self.options}


def run(cases: Iterable[Case], *, fresh: bool = True, patience: float = 1.0) -> Iterator[Record]:
    """With `fresh`, no process serves twice, so that no freed memory can hide a peak. `patience`
    scales the time that is spent on repeats."""
    workers: dict[str, _Worker] = {}
    folder = tempfile.TemporaryDirectory()
    try:
        for case in cases:
            results, ready = {}, _simulated_once(case, Path(folder.name))
            for contender in case.contenders:
                if contender.needs and not importlib.util.find_spec(contender.needs):
                    results[contender.name] = {"absent": f"{contender.needs} is not installed"}
                    continue
                if contender.name not in workers:
                    workers[contender.name] = _Worker()
                result = workers[contender.name].measure(ready, contender, patience)
                results[contender.name] = result
                if fresh or "absent" in result:
                    workers.pop(contender.name).close()
                if contender.name.startswith(OURS) and "absent" in result:
                    raise RuntimeError(f"{case.name}: {result['absent']}")
            yield {**case.record, "results": results}
    finally:
        for worker in workers.values():
            worker.close()
        folder.cleanup()


def _simulated_once(case: Case, folder: Path) -> Case:
    """Workers load the rows, which is far quicker than each simulating them."""
    if not isinstance(case.data, Simulated):
        return case
    if not (path := folder / f"{'-'.join(map(str, case.data))}.npy").exists():
        for earlier in folder.iterdir():
            earlier.unlink()
        np.save(path, case.data())
    return replace(case, data=partial(np.load, path))


def median_time(job: Job, patience: float = 1.0) -> tuple[float, int, Any]:
    """The median of a few runs, their number, and the last one's output."""
    times: list[float] = []
    while len(times) < _MOST_RUNS and sum(times) < patience * (
        _TOO_MANY_SECONDS if len(times) < _FEWEST_RUNS else _ENOUGH_SECONDS
    ):
        output = None  # or it would count towards the next run's memory
        began = time.perf_counter()
        output = job()
        seconds, output = output if isinstance(output, Timed) else (0.0, output)
        times.append(seconds or time.perf_counter() - began)
    return statistics.median(times), len(times), output


def in_turns(jobs: Mapping[Key, Job], turns: int = 5) -> dict[Key, float]:
    """Each one's median time. They alternate, after a turn to warm up, since the machine drifts."""

    def seconds(job: Job) -> float:
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    _, *times = ([seconds(job) for job in jobs.values()] for _ in range(1 + turns))
    return dict(zip(jobs, map(statistics.median, zip(*times, strict=True)), strict=True))


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def measure(self, case: Case, contender: Contender, patience: float) -> Record:
        self._pipe.send((case, contender, patience))
        try:
            if not isinstance(before := self._pipe.recv(), int):
                return before
            peak, process = before, psutil.Process(self._process.pid)
            while not self._pipe.poll(0.01):
                with suppress(psutil.Error):
                    peak = max(peak, _private_bytes(process))
            if isinstance(timing := self._pipe.recv(), dict) and "absent" in timing:
                return timing
            return {**timing, "extra_bytes": peak - before, "peak_bytes": peak, **self._pipe.recv()}
        except EOFError:
            return {"absent": "its process was killed"}

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection) -> None:
    while True:
        case, contender, patience = pipe.recv()
        try:
            X = case.data()
            # Imports and compiles, which take no longer for many rows than for few.
            contender.prepare(X[: case.warm_up_rows], **case.options)()
            job = contender.prepare(X, **case.options)
            pipe.send(_private_bytes(psutil.Process()))
            seconds, runs, output = median_time(job, patience)
            pipe.send({"seconds": seconds, "runs": runs})
            pipe.send({"quality": float(case.quality(np.asarray(X), output))})
            del X, job, output
        except Exception:
            pipe.send({"absent": traceback.format_exc().strip().splitlines()[-1]})


def _private_bytes(process: psutil.Process) -> int:
    """Resident memory, less the pages of mapped files."""
    used = process.memory_info()
    return used.rss - getattr(used, "shared", 0)
