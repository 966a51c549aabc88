import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import xpcluster as xc


def launch(ranks, device, folder):
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if not (mpiexec and find_spec("mpi4py")):
        pytest.skip("needs mpi4py and mpiexec")
    program = [
        sys.executable,
        "-W",
        "error",
        "-m",
        "mpi4py",
        "-m",
        "tests.hpc.ranks",
        device,
        folder,
    ]
    # The limit only turns a hang into a failure.
    done = subprocess.run(
        [mpiexec, "-n", str(ranks), *program],
        capture_output=True,
        text=True,
        timeout=600,
        cwd=Path(__file__).parents[2],
    )
    assert (done.returncode, done.stdout.count("passed")) == (0, ranks), done.stderr


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_on_cpus(ranks, tmp_path):
    launch(ranks, "cpu", tmp_path)


def test_on_gpus(cupy, request, tmp_path):
    launch(2, request.config.getoption("--cupy"), tmp_path)


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="mpi4py communicator"):
        xc.scale([1, 2], comm="world")
