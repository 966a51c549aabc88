import pytest

import xpcluster as xc
from tests.hpc.mpi import mpiexec


def launch(ranks, device, folder):
    assert mpiexec(ranks, "-m", "tests.hpc.ranks", device, folder).count("passed") == ranks


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_on_cpus(ranks, tmp_path):
    launch(ranks, "cpu", tmp_path)


def test_on_gpus(cupy, request, tmp_path):
    launch(2, request.config.getoption("--cupy"), tmp_path)


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="mpi4py communicator"):
        xc.scale([1, 2], comm="world")
    null = type("Comm", (), {"allgather": None, "__bool__": lambda self: False})()  # as in mpi4py
    with pytest.raises(ValueError, match="COMM_NULL"):
        xc.scale([1, 2], comm=null)
