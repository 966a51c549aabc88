"""Assemble the ``cupy`` package, and put it in place of the real one."""

import sys
import types
from importlib.machinery import ModuleSpec

import numpy as np

from . import array, machine, operations
from .rawmodule import RawModule

CUDA_VERSION = 13000
# NumPy's versions of these would let data onto or off a device uncounted.
UNMODELLED = {
    *("asarray_chkfinite", "frombuffer", "fromfile", "fromiter", "fromstring", "genfromtxt"),
    *("load", "loadtxt", "save", "savetxt", "savez", "savez_compressed"),
}


def install():
    """Make ``import cupy`` give the stand-in for the rest of this process, and return it."""
    if "cupy" in sys.modules:
        if getattr(sys.modules["cupy"], "ndarray", None) is array.ndarray:
            return sys.modules["cupy"]
        raise RuntimeError("install the stand-in before anything imports cupy")
    import cupy as real

    for name in [name for name in sys.modules if name.partition(".")[0] == "cupy"]:
        del sys.modules[name]
    operations.add_methods(real.ndarray)
    pool = machine.MemoryPool()
    members = _mirror(real, np) | {
        "ndarray": array.ndarray,
        "array": array.array,
        "asarray": array.asarray,
        "asanyarray": array.asarray,
        "asnumpy": array.asnumpy,
        "from_dlpack": array.from_dlpack,
        "RawModule": RawModule,
        "is_available": lambda: True,
        "get_default_memory_pool": lambda: pool,
        "linalg": _module("cupy.linalg", **_mirror(real.linalg, np.linalg)),
        "fft": _module("cupy.fft", **_mirror(real.fft, np.fft)),
        "cuda": _cuda(real.cuda),
    }
    return _module("cupy", __version__=real.__version__, **members)


def _cuda(real):
    runtime = _module(
        "cupy.cuda.runtime",
        CUDARuntimeError=real.runtime.CUDARuntimeError,
        getDeviceCount=lambda: machine.DEVICE_COUNT,
        getDevice=machine.current_device_id,
        memGetInfo=lambda: machine.Device().use().mem_info,
        getDeviceProperties=machine.device_properties,
        driverGetVersion=lambda: CUDA_VERSION,
        runtimeGetVersion=lambda: CUDA_VERSION,
        deviceSynchronize=lambda: machine.count(syncs=1),
    )
    return _module(
        "cupy.cuda",
        Device=machine.Device,
        Stream=machine.Stream,
        alloc_pinned_memory=machine.PinnedMemory,
        get_current_stream=machine.current_stream,
        is_available=lambda: True,
        runtime=runtime,
        device=_module("cupy.cuda.device", Device=machine.Device),
        memory=_module("cupy.cuda.memory", OutOfMemoryError=real.memory.OutOfMemoryError),
        driver=_module(
            "cupy.cuda.driver",
            CUDADriverError=real.driver.CUDADriverError,
            ctxGetCurrent=machine.current_context,
        ),
        compiler=_module("cupy.cuda.compiler", CompileException=real.compiler.CompileException),
    )


def _mirror(real, numpy_module):
    """Stand in for each public name that both modules have."""
    members = {}
    names = set(vars(real)) & set(vars(numpy_module)) - UNMODELLED - operations.LEFT_OUT
    for name in sorted(name for name in names if not name.startswith("_")):
        theirs, ours = getattr(real, name), getattr(numpy_module, name)
        if theirs is ours:  # Data types, constants and the like.
            members[name] = ours
        elif isinstance(ours, np.ufunc) and type(theirs).__name__ == "ufunc":
            members[name] = operations.ufunc(ours)
        elif callable(theirs) and not isinstance(theirs, type):
            members[name] = operations.function(name, theirs, ours)
    return members


def _module(name, /, **members):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    return module
