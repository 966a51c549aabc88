"""Whole commands, from starting Python to its exit."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import xpcluster as xc

from .harness import Record, median_time

_FIRST_CALL = """import numpy, xpcluster as xc
X = numpy.random.default_rng(0).normal(size=(1000, {p}))
xc.silhouette(X, xc.kmeans(X, {k}, rng=1).labels)"""


def measure() -> Iterator[Record]:
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "compiled")
        caches = {"NUMBA_CACHE_DIR": str(compiled), "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}

        def python(*arguments: str) -> None:
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

        def once(name: str, *arguments: str) -> Record:
            began = time.perf_counter()
            python(*arguments)
            return {"case": name, "seconds": time.perf_counter() - began}

        def often(name: str, *arguments: str) -> Record:
            return {"case": name, "seconds": median_time(lambda: python(*arguments))[0]}

        def uncompiled(name: str, *arguments: str) -> Record:
            def job() -> None:
                shutil.rmtree(compiled)
                python(*arguments)

            return {"case": name, "seconds": median_time(job, patience=3)[0]}

        demo = "-m", "xpcluster", "demo", "--overwrite"
        python(*demo)  # writes the bytecode, as pip does when it installs
        small = "k-means and silhouette of 1,000 rows"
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
