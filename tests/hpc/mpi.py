import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


def mpiexec(ranks, *program):
    """What a Python program prints on so many ranks, all of which must succeed."""
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if not (launcher and find_spec("mpi4py")):
        pytest.skip("needs mpi4py and mpiexec")
    done = subprocess.run(
        [launcher, "-n", str(ranks), sys.executable, "-W", "error", "-m", "mpi4py", *program],
        capture_output=True,
        text=True,
        timeout=600,  # only to turn a hang into a failure
        cwd=Path(__file__).parents[2],
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
