from importlib.util import find_spec
from types import SimpleNamespace

import pytest

import xpcluster as xc
from tests.hpc.mpi import mpiexec
from xpcluster._core.ranks import Ranks


def launch(ranks, device, folder):
    assert mpiexec(ranks, "-m", "tests.hpc.ranks", device, folder).count("passed") == ranks


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_on_cpus(ranks, tmp_path):
    launch(ranks, "cpu", tmp_path)


def test_whole_studies(tmp_path):
    for library in ("pyarrow", "xarray", "netCDF4"):
        if not find_spec(library):
            pytest.skip(f"needs {library}")
    assert mpiexec(3, "-m", "tests.hpc.study_ranks", tmp_path).count("passed") == 3


def test_the_ranks_of_a_machine_take_its_gpus_in_turn(monkeypatch):
    def device(rank, asked, gpus):
        monkeypatch.setattr("xpcluster._core.gpu.count", lambda: gpus)
        ranks = Ranks(SimpleNamespace(Get_rank=lambda: rank))
        monkeypatch.setattr(ranks, "gather", lambda _: ["a", "b", "a", "b", "a"])
        return ranks.own_device(asked)

    assert [device(rank, "cuda", 2)[-1] for rank in range(5)] == list("00110")
    assert [device(2, *each) for each in [("cuda:0", 2), ("cuda", 1), (None, 2)]] == [
        "cuda:0",
        "cuda",
        None,
    ]


def test_on_gpus(cupy, request, tmp_path):
    launch(2, request.config.getoption("--cupy"), tmp_path)


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="mpi4py communicator"):
        xc.scale([1, 2], comm="world")
    null = type("Comm", (), {"allgather": None, "__bool__": lambda self: False})()  # as in mpi4py
    with pytest.raises(ValueError, match="COMM_NULL"):
        xc.scale([1, 2], comm=null)
