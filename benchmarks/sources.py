"""Whole studies of large files, and the time that it takes to read long text."""

import gzip
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import xpcluster as xc
from xpcluster._read.long_text import open_long_text

from .harness import Record, in_turns

_CSV_ROWS, _CSV_MEMORY = (60_000, 600_000, 6_000_000), 100_000_000
_MONTHS, _GRID_SIDES = 100, (100, 316, 1000)


def measure() -> Iterator[Record]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _study(_grid(folder, 30), "1MB")  # compiles
        for side in _GRID_SIDES:
            size = {"case": "grid, 10 NetCDF files", "n": _MONTHS * side**2}
            yield size | _study(_grid(folder, side), "1GB")
        cohort = _cohort()
        for n in _CSV_ROWS:
            cohort[:n].to_csv(path := folder / "cohort.csv", index=False)
            yield {"case": "CSV", "n": n} | _study(path, "100MB", "--covariates", "age,sex")


def reading() -> Iterator[Record]:
    with tempfile.TemporaryDirectory() as folder:
        (cohort := _cohort()).to_csv(path := Path(folder, "cohort.csv"), index=False)
        yield _reading("plain", path)
        with (
            path.open("rb") as plain,
            gzip.open(packed := Path(folder, "a.csv.gz"), "wb", 1) as file,
        ):
            shutil.copyfileobj(plain, file)
        yield _reading("gzip", packed)
        cohort.assign(id="P" + cohort["id"].astype(str)).to_csv(path, index=False, quoting=2)
        yield _reading("quoted, with ids of text", path)


def _cohort() -> pd.DataFrame:
    cohort = xc.datasets.simulate_exposures(_CSV_ROWS[-1], 8, cohort=True, rng=0)
    return cohort.drop(columns=["profile", "smoker", "bmi", "systolic_bp"]).round(4)


def _grid(folder: Path, side: int) -> Path:
    shutil.rmtree(home := folder / "grid", ignore_errors=True)
    home.mkdir()
    for part, months in enumerate(np.arange(_MONTHS).reshape(10, -1)):
        grid = xc.datasets.simulate_grid(len(months), side, side, rng=part)
        times = (np.datetime64("2000-01") + months).astype("M8[ns]")
        grid.assign_coords(time=times).to_netcdf(home / f"{part}.nc")
    return home


def _study(path: Path, memory: str, *options: str) -> Record:
    """Its peak counts all resident memory, the pages of mapped files too."""
    command = [sys.executable, "-m", "xpcluster", "analyze", str(path), "--log", *options]
    command += ["--memory", memory, "--out", str(path.parent / "results"), "--overwrite"]
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return {"memory": memory, "seconds": time.perf_counter() - began, "peak_bytes": peak}


def _reading(name: str, path: Path) -> Record:
    def ours() -> object:
        table = open_long_text(path, {}, _CSV_MEMORY)
        return table.stored(table.columns)

    times = in_turns({"seconds": ours, "pandas": lambda: pd.read_csv(path)})
    return {"case": name, "bytes": path.stat().st_size, **times}
