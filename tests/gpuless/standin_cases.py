"""Tests of the stand-in. They replace ``cupy`` for good, so test_standin.py runs them apart."""

import operator
import pickle
from pathlib import Path

import array_api_compat as compat
import numpy as np
import pytest

from tests.gpuless import standin
from tests.gpuless.emulator import KernelError
from tests.gpuless.standin import Refused

cupy = standin.install()
xp = compat.array_namespace(cupy.zeros(1))
HOST = np.array([3.0, 1.0, 2.0, 1.0])


def on_other_device():
    with cupy.cuda.Device(1):
        return cupy.asarray(HOST)


def test_array_api_compat_takes_it_for_cupy():
    assert compat.is_cupy_array(xp.ones(2))
    assert xp.__name__ == "array_api_compat.cupy"
    assert compat.device(on_other_device()) == cupy.cuda.Device(1)
    assert xp.asarray(HOST, device=cupy.cuda.Device(1)).device.id == 1
    assert compat.to_device(on_other_device(), cupy.cuda.Device(0)).device.id == 0
    assert len(xp.__array_namespace_info__().devices()) == 2


@pytest.mark.parametrize(
    "compute",
    [
        lambda xp, x: np.float64(2) * x - x**2 / 3,
        lambda xp, x: xp.sum(x, axis=0, keepdims=True),
        lambda xp, x: xp.astype(x, xp.float32).mean(),
        lambda xp, x: xp.clip(x, 1.5, 2.5),
        lambda xp, x: xp.where(x > 1, x, 0.0)[x != 2],
        lambda xp, x: xp.take(x, xp.argsort(x, descending=True)),
        lambda xp, x: xp.cumulative_sum(x, include_initial=True),
        lambda xp, x: xp.unique_counts(x).counts,
        lambda xp, x: xp.searchsorted(xp.sort(x), x),
        lambda xp, x: xp.concat([x, xp.arange(2.0), xp.full(2, 7.0)]),
        lambda xp, x: xp.reshape(x, (2, 2), copy=False).T @ xp.eye(2),
        lambda xp, x: xp.matmul(x[:, None], x[None, :]),
        lambda xp, x: xp.linalg.eigh(xp.reshape(x, (2, 2))).eigenvalues,
        lambda xp, x: xp.linalg.vector_norm(x) + xp.vecdot(x, x) + xp.std(x, correction=1),
        lambda xp, x: xp.stack(xp.broadcast_arrays(x, x[0])) * xp.finfo(x).eps,
    ],
)
def test_answers_are_numpys_and_stay_on_the_device(compute):
    result = compute(xp, xp.asarray(HOST))
    expected = compute(compat.array_namespace(HOST), HOST)
    np.testing.assert_array_equal(result.get(), expected, strict=True)


MISTAKES = {
    "implicit conversion": (TypeError, lambda x: np.asarray(x)),
    "NumPy function": (TypeError, lambda x: np.mean(x)),
    "NumPy ufunc": (TypeError, lambda x: np.sqrt(x)),
    "host operand": (TypeError, lambda x: x + HOST),
    "host operand first": (TypeError, lambda x: HOST + x),
    "host array in a list": (TypeError, lambda x: xp.concat([x, HOST])),
    "host index": (TypeError, lambda x: x[np.array([0])]),
    "host value": (TypeError, lambda x: operator.setitem(x, ..., HOST)),
    "list operand": (TypeError, lambda x: xp.maximum(x, [1, 2, 3, 4])),
    "list reduced": (TypeError, lambda x: xp.sum([1, 2])),
    "host DLPack": (TypeError, lambda x: cupy.from_dlpack(HOST)),
    "device scalar as an int": (TypeError, lambda x: range(x.argmax())),
    "device scalar in a slice": (TypeError, lambda x: x[: x.argmax()]),
    "device scalar as a size": (TypeError, lambda x: xp.zeros((x.argmax(), 2))),
    "keyword that CuPy lacks": (TypeError, lambda x: xp.sum(x, initial=0)),
    "keyword that its method lacks": (TypeError, lambda x: x.max(initial=0)),
    "keyword that its ufunc lacks": (TypeError, lambda x: xp.add(x, x, where=x > 1)),
    "set with another dtype": (TypeError, lambda x: x.set(HOST.astype(np.float32))),
    "function that CuPy lacks": (AttributeError, lambda x: cupy.insert),
    "method that CuPy lacks": (AttributeError, lambda x: x.__array_namespace__),
    "flag that CuPy lacks": (AttributeError, lambda x: x.flags.writeable),
    "text": (ValueError, lambda x: cupy.asarray(["a"])),
    "two devices": (ValueError, lambda x: x + on_other_device()),
    "device not entered": (ValueError, lambda x: xp.sum(on_other_device())),
    "no such device": (cupy.cuda.runtime.CUDARuntimeError, lambda x: cupy.cuda.Device(2).use()),
    "index out of range": (IndexError, lambda x: x[xp.asarray([4])]),
    "weighted bincount": (Refused, lambda x: cupy.bincount(x.argsort(), x)),
    "flat cumsum": (Refused, lambda x: x.cumsum()),
    "add.at": (Refused, lambda x: cupy.add.at(x, x.argsort(), 1.0)),
    "duplicate indices": (Refused, lambda x: operator.setitem(x, xp.asarray([0, 0]), x[:2])),
    "singular matrix": (Refused, lambda x: cupy.linalg.inv(xp.zeros((2, 2)))),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused(name):
    error, mistake = MISTAKES[name]
    x = cupy.asarray(HOST)
    with pytest.raises(error):
        mistake(x)


def test_what_repeats_on_a_gpu_is_allowed():
    x, labels = cupy.asarray(HOST), cupy.asarray([1, 1, 0, 1])
    assert cupy.cumsum(cupy.bincount(labels)).tolist() == [1, 4]
    x[xp.asarray([0, 0, 1])] = xp.asarray([5.0, 5.0, xp.nan])
    np.testing.assert_array_equal(x.get(), [5, np.nan, 2, 1])


def test_empty_is_poisoned():
    assert np.isnan(xp.empty(3).get()).all()
    assert (xp.empty_like(xp.zeros(3, dtype=xp.int32)).get() > 10**9).all()


def test_views_share_memory_and_transfers_do_not():
    host = HOST.copy()
    x = cupy.asarray(host)
    first, fetched = x[0], x.get()
    x += 1
    assert (float(first), fetched[0], host[0]) == (4, 3, 3)
    assert cupy.asarray(x) is x
    assert cupy.ascontiguousarray(x) is x
    assert cupy.from_dlpack(x[1:]).data.ptr == x.data.ptr + 8
    assert on_other_device()[1:].reshape(1, 3).T.device.id == 1


def test_an_array_unpickles_onto_the_current_device():
    copy = pickle.loads(pickle.dumps(on_other_device()))
    assert (copy.device.id, copy.tolist()) == (0, HOST.tolist())


def test_measure_counts_transfers_syncs_and_memory():
    with standin.measure() as usage:
        x = cupy.asarray(np.ones(1024))
        x[:24].set(np.zeros(24))
        total = float((x * 2).sum())
        with standin.measure() as inner:
            x[x > 1]
    assert total == 2000
    assert (usage.bytes_to_device, usage.largest_upload, usage.bytes_to_host) == (8384, 8192, 8)
    assert (usage.syncs, inner.syncs) == (2, 1)
    assert (usage.live_bytes, usage.peak_bytes, inner.peak_bytes) == (8192, 2 * 8192 + 512, 1024)


def test_memory_runs_out_and_the_pool_keeps_what_is_freed():
    device, pool = cupy.cuda.Device(), cupy.get_default_memory_pool()
    with standin.memory_limit(10_240):
        view = cupy.empty(1024)[:1]
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            cupy.empty(1024)
        del view
        assert (device.mem_info[0], pool.free_bytes()) == (2048, 8192)
        cupy.empty(1024)
    cupy.empty(10_000)


def test_a_raw_module_runs_on_the_emulator():
    code = Path(__file__).with_name("samples.cu").read_text()
    module = cupy.RawModule(code=code, options=(), name_expressions=["sum_quads<none>"])
    no_weights, out = cupy.empty(0, np.float32), cupy.empty(1, np.float32)

    def launch(x):
        module.get_function("sum_quads<none>")((1,), (32,), (x, no_weights, out, np.int32(1)))

    with standin.measure() as usage:
        launch(cupy.asarray(HOST, np.float32))
    assert (out.item(), usage.launches, usage.kernels) == (7, 1, {"sum_quads<none>": 1})
    with pytest.raises(KernelError, match="host array"):
        launch(HOST.astype(np.float32))
    with pytest.raises(ValueError, match="current device"):
        launch(on_other_device())
    with pytest.raises(KernelError, match="name_expressions"):
        module.get_function("sum_tiles<none>")
