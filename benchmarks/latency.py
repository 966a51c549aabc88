"""Whole commands, from starting Python to its exit."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import xpcluster as xc

from .harness import Record, in_turns, median_time

_FIRST_CALL = """import numpy, xpcluster as xc
xc.kmeans(numpy.random.default_rng(0).normal(size=(1000, {p})), {k}, rng=1)"""


def _python(folder: str, *arguments: str, **variables: str) -> float:
    """The seconds that it takes, with compiled code and bytecode kept in the `folder`."""
    caches = {"NUMBA_CACHE_DIR": f"{folder}/compiled", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    environment = os.environ | caches | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    began, command = time.perf_counter(), [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def studies(tables: Iterable[tuple[str, str]], before: Path | None) -> Iterator[Record]:
    """Default studies of logged columns, in turns with those of the source `before`."""
    with tempfile.TemporaryDirectory() as folder:
        _metabolites().to_csv(wide := Path(folder, "wide.csv"), index=False, float_format="%.5g")
        runs = {}
        for path, columns in (*tables, (wide, "*")):
            options = "--columns", columns, "--log", "--overwrite"
            command = partial(
                _python, folder, "-m", "xpcluster", "analyze", str(Path(path).resolve()), *options
            )
            runs[Path(path).name, "seconds"] = partial(command, "--out", "now")
            if before and path != wide:  # which took it minutes
                source = str(before.resolve())
                runs[Path(path).name, "before"] = partial(
                    command, "--out", "then", PYTHONPATH=source
                )
        times = in_turns(runs)
        for file in dict.fromkeys(file for file, _ in times):
            yield {"case": file} | {which: times[own, which] for own, which in times if own == file}


def _metabolites(n: int = 500, p: int = 2_000) -> pd.DataFrame:
    """Log-normal, correlated in blocks of 20, with three groups that differ in a tenth of them."""
    random = np.random.default_rng(0)
    logs = 0.6 * random.normal(size=(n, p // 20)).repeat(20, 1) + 0.8 * random.normal(size=(n, p))
    logs[:, ::10] += random.normal(0, 0.8, (3, p // 10))[random.integers(3, size=n)]
    return pd.DataFrame(np.exp(logs)).add_prefix("m")


def measure() -> Iterator[Record]:
    with tempfile.TemporaryDirectory() as folder:
        compiled, python = Path(folder, "compiled"), partial(_python, folder)

        def once(name: str, *arguments: str) -> Record:
            return {"case": name, "seconds": python(*arguments)}

        def often(name: str, *arguments: str) -> Record:
            return {"case": name, "seconds": median_time(lambda: python(*arguments))[0]}

        def uncompiled(name: str, *arguments: str) -> Record:
            def job() -> None:
                shutil.rmtree(compiled)
                python(*arguments)

            return {"case": name, "seconds": median_time(job, patience=3)[0]}

        demo = "-m", "xpcluster", "demo", "--overwrite"
        python(*demo)  # writes the bytecode, as pip does when it installs
        small = "k-means of 1,000 rows"
        yield often("`import xpcluster`", "-c", "import xpcluster")
        yield uncompiled(f"{small}, nothing compiled yet", "-c", _FIRST_CALL.format(p=16, k=3))
        yield often("the same, in a later process", "-c", _FIRST_CALL.format(p=16, k=3))
        yield once("the same, with a new p and k", "-c", _FIRST_CALL.format(p=37, k=11))

        yield uncompiled("`xpcluster demo`, nothing compiled yet", *demo)
        yield often("`xpcluster demo`, later", *demo)

        cohort = xc.datasets.simulate_exposures(1_000_000, cohort=True, rng=0)
        cohort.drop(columns="profile").to_csv(
            Path(folder, "cohort.csv"), index=False, float_format="%.5g"
        )
        covariates = "--covariates", "age,sex,smoker,bmi,systolic_bp"
        analyze = "-m", "xpcluster", "analyze", "cohort.csv", "--id", "id", "--log", *covariates
        yield once("`xpcluster analyze`, a CSV of a million rows", *analyze, "--out", "study")
