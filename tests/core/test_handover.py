"""Results for PyTorch and JAX on a GPU, with a look-alike of their arrays on the stand-in."""

import sys
import types
from dataclasses import dataclass

import array_api_compat as compat
import pytest

import xpcluster as xc

X, _ = xc.datasets.simulate_exposures(61, 3, 2, rng=0)


@dataclass(frozen=True)
class Gpu:
    index: int

    def __str__(self):
        return f"cuda:{self.index}"


class Tensor:
    def __init__(self, array):
        self.dtype, self.shape, self.device = array.dtype, array.shape, Gpu(array.device.id)
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def detach(self):
        return self


@pytest.fixture
def tensor(standin, cupy, monkeypatch):
    """On the second GPU."""

    def from_dlpack(array):
        assert array.device.id == cupy.cuda.runtime.getDevice(), "it would await the wrong stream"
        assert (array.data.ptr % 16, array.flags.c_contiguous) == (0, True), "JAX would refuse it"
        return Tensor(array)

    def asarray(array, device, copy=None):
        with cupy.cuda.Device(device.index):
            return Tensor(cupy.asarray(array))

    library = types.ModuleType("array_api_compat.torch")
    vars(library).update(from_dlpack=from_dlpack, asarray=asarray)
    monkeypatch.setitem(sys.modules, library.__name__, library)
    answers = {"is_torch_array": True, "is_array_api_obj": True, "array_namespace": library}
    for name in (*answers, "device"):

        def ask(array, name=name, usual=getattr(compat, name)):  # noqa: B008
            return answers.get(name, array.device) if isinstance(array, Tensor) else usual(array)

        monkeypatch.setattr(compat, name, ask)
    return asarray(X, Gpu(1))


@pytest.mark.parametrize("device", [None, "cuda:0", "cpu"])
@pytest.mark.parametrize(
    "call",
    [
        xc.scale,
        lambda X, **on: xc.pca(X, **on).scores,
        lambda X, **on: xc.pam(X, 2, nstart=1, **on).labels,
        lambda X, **on: xc.mixture(X, 2, nstart=1, **on).probabilities,
        lambda X, **on: xc.choose_k(X, ks=[2, 3, 4], nstart=1, **on).labels(3),
    ],
    ids=["scale", "pca", "pam", "mixture", "choose_k"],
)
def test_results_reach_the_tensors_own_gpu(tensor, call, device):
    assert call(tensor, device=device).device == Gpu(1)


def test_a_large_result_does_not_pass_through_the_host(tensor, standin):
    with standin.measure() as used:
        xc.scale(tensor)
    assert used.bytes_to_host < X.nbytes / 4
