"""Run benchmark suites, print their ratios, and keep each one's figures as JSON."""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import threadpoolctl

import xpcluster as xc
from xpcluster._core import gpu as gpus
from xpcluster._core import threads
from xpcluster._kernels.cpu import simd

from . import (
    capacity,
    ceilings,
    costs,
    gpu,
    hazards,
    latency,
    methods,
    mpi,
    optima,
    page,
    sources,
    targets,
)
from .harness import Case, Record, run
from .records import heading

SUITES = (
    *("headline", "avx2", "methods", "shapes", "hazards", "files", "kernels", "trees"),
    *("optima", "studies", "capacity", "streaming", "sources", "reading"),
    *("mpi", "latency", "gpu", "costs"),
)
_PACKAGES = (
    *("numpy", "numba", "scipy", "scikit-learn", "scikit-learn-intelex", "faiss-cpu"),
    *("fastcluster", "quitefastmst", "kmedoids", "bkmeans", "mpi4py", "pandas"),
)
# These keep every library to AVX2, on a processor that has more. They are read at import.
_AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+64bit,+cx16,+ssse3,+sse4.2,+popcnt,+lzcnt,+bmi,+bmi2,+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; headline if none")
    add("--only", metavar="REGEX", default="", help="the cases whose printed heading matches")
    add("--table", nargs=2, action="append", metavar=("FILE", "COLUMNS"), help="a real table")
    add("--points", nargs=2, action="append", metavar=("FILE", "K"), help="a public set")
    add("--before", type=Path, metavar="SRC", help="an earlier `src` folder, for `studies`")
    add("--na", type=float, nargs="*", default=[], help="missing-value codes in those files")
    add("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    add("--json", action="store_true", help="print each record as a line of JSON")
    add("--publish", action="store_true", help="replace the manual's figures and chart")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if "files" in options.suites and not options.table:
        parser.error("the files suite needs --table")
    if "gpu" in options.suites and (reason := gpus.problem()):
        parser.error(reason)
    if {"gpu", "costs"} <= set(options.suites):
        parser.error("costs replaces CuPy with a stand-in, so gpu needs a run of its own")
    if options.publish and options.only:
        parser.error("--publish takes whole suites")
    if "avx2" in options.suites and not _AVX2.items() <= os.environ.items():
        if len(options.suites) > 1:
            parser.error("avx2 restricts every library, so it needs a run of its own")
        again = [sys.executable, "-m", "benchmarks", *sys.argv[1:]]
        sys.exit(subprocess.call(again, env=os.environ | _AVX2))

    folder = page.RESULTS if options.publish else options.out
    folder.mkdir(parents=True, exist_ok=True)
    for suite in options.suites or ["headline"]:
        records = []
        for record in _records(suite, options):
            print(json.dumps(record) if options.json else page.in_brief(record), flush=True)
            records.append(record)
        lines = ",\n".join(json.dumps(_rounded(record)) for record in records)
        text = f'{{"machine": {json.dumps(_machine(suite))},\n"records": [\n{lines}\n]}}\n'
        (folder / f"{suite}.json").write_text(text)
    if options.publish:
        page.publish()


def _records(suite: str, options: argparse.Namespace) -> Iterator[Record]:
    def chosen(cases: Iterable[Case]) -> Iterator[Case]:
        return (case for case in cases if re.search(options.only, heading(case.record)))

    match suite:
        case "headline":
            yield from run(chosen(targets.headline()))
        case "avx2":
            yield from ceilings.measure("cpu", rows=4_000_000, pair_rows=30_000, matrix=3000)
            yield from run(chosen(targets.on_pairs()))
        case "trees":
            yield from run(chosen(capacity.trees()), patience=0.25)
        case "hazards":
            yield from hazards.measure()
        case "methods":
            yield from run(chosen(methods.cases()))
        case "shapes":
            yield from run(chosen(targets.shapes()), fresh=False, patience=0.25)
        case "files":
            for path, columns in options.table:
                table = targets.Table(path, columns, options.na)
                about = {"file": Path(path).name, **dict(zip("np", table().shape, strict=True))}
                records = run(chosen(targets.on_table(table)), fresh=False, patience=0.25)
                yield from (record | about for record in records)
        case "optima":
            tables = [targets.Table(*each, options.na) for each in options.table or ()]
            yield from optima.measure(tables, options.points or ())
        case "studies":
            yield from latency.studies(options.table or (), options.before)
        case "kernels":
            yield from ceilings.measure("cpu", rows=4_000_000, pair_rows=30_000, matrix=3000)
        case "capacity":
            yield from capacity.measure()
        case "streaming":
            yield from capacity.streaming()
        case "sources":
            yield from sources.measure()
        case "reading":
            yield from sources.reading()
        case "mpi":
            yield from mpi.measure()
        case "latency":
            yield from latency.measure()
        case "costs":
            yield from costs.measure(options.only)
        case "gpu":
            yield from ceilings.measure("cuda", rows=10**7, pair_rows=200_000, matrix=8192)
            yield from run(chosen(gpu.cases(10**7, 10**6, 10**5)), fresh=False, patience=0.25)


def _rounded(value: object, key: str = "") -> object:
    if isinstance(value, dict):
        return {name: _rounded(item, name) for name, item in value.items()}
    return (
        float(f"{value:.{12 if key == 'quality' else 4}g}") if isinstance(value, float) else value
    )


def _machine(suite: str) -> Record:
    processor, versions = platform.processor(), {"xpcluster": xc.__version__}
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    for name in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    with suppress(OSError):
        command = ["Rscript", "-e", "cat(format(getRversion()))"]
        versions["R"] = subprocess.check_output(command, text=True)
    x86 = platform.machine() in ("x86_64", "AMD64")
    blas = {pool.get("architecture") for pool in threadpoolctl.threadpool_info()} - {None}
    return {
        "processor": processor,
        "threads": threads.count(),
        "instructions": "AVX-512" if simd.BYTES == 256 else "AVX2" if x86 else "NEON",
        "blas_kernels": sorted(blas),
        "gpus": gpus.describe() if suite == "gpu" else [],
        "versions": {"Python": platform.python_version(), **versions},
    }


if __name__ == "__main__":
    main()
