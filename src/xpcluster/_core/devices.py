"""Where an array lives, where work should run, and moves between the two."""

import importlib
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

from . import gpu, threads
from .options import OptionError
from .upload import upload

Array: TypeAlias = Any
HostArray: TypeAlias = NDArray[Any]

_NUMPY_TYPES = np.ndarray, np.generic
_CUPY, _JAX = "array_api_compat.cupy", "jax.numpy"
_ALIGNMENT = 16
# What "auto" assumes: a CPU thread's operations in a second, the bytes that reach a GPU in one, and
# the seconds that it takes to start CUDA and compile a method's kernels.
_THREAD_SPEED, _TRANSFER_SPEED, _STARTUP_SECONDS = 1e10, 1e10, 3.0


@dataclass(frozen=True)
class Device:
    """An array library and one of its devices. It holds names, so that results can pickle."""

    library: str
    id: Any = None

    @property
    def xp(self) -> Any:
        return sys.modules.get(self.library) or importlib.import_module(self.library)

    @property
    def is_cuda(self) -> bool:
        return self.library == _CUPY

    @property
    def native(self) -> "Device":
        """Where work on this device's arrays runs. PyTorch's and JAX's go to NumPy or CuPy."""
        if self.library not in ("array_api_compat.torch", _JAX):
            return self
        if not str(self.id).startswith("cuda"):
            return HOST
        return Device(_CUPY, self.id.local_hardware_id if self.library == _JAX else self.id.index)

    @property
    def name(self) -> str:
        if self == HOST:
            return "cpu"
        return f"cuda:{self.id}" if self.is_cuda else str(self.id)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.library == _JAX:  # its devices do not pickle
            return _jax_device, (self.id.platform, self.id.id)
        return Device, (self.library, self.id)

    def activate(self) -> AbstractContextManager[Any]:
        """Make this the current CUDA device, to which CuPy sends all work."""
        return gpu.activate(self.id) if self.is_cuda else nullcontext()

    def wait(self) -> None:
        """Let queued work finish, so that progress is true and Ctrl-C finds little in flight."""
        if self.is_cuda:
            import cupy

            cupy.cuda.get_current_stream().synchronize()

    def full(self, shape: tuple[int, ...], value: float, dtype: Any) -> Array:
        return self.xp.full(shape, value, dtype=dtype, device=self._creation_device)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self._creation_device)

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, device=self._creation_device)

    def asarray(self, array: Array, dtype: Any = None) -> Array:
        """`array` here, as `dtype` of this library. It is copied only if it has to be."""
        if type(array) is np.ndarray and self.library == HOST.library:  # the usual case
            return array if dtype is None else array.astype(dtype, copy=False)
        source = device_of(array)
        with self.activate():
            if source == self:
                moved = array
            elif self.is_cuda:
                moved = self.xp.asarray(array) if source.is_cuda else upload(to_host(array))
            elif self == HOST:
                moved = to_host(array)
            elif source.is_cuda and self.native.is_cuda:
                moved = self._take_over(self.native.asarray(array))
            else:
                moved = self.xp.asarray(to_host(array), device=self.id, copy=True)
            return moved if dtype is None or moved.dtype == dtype else self.xp.astype(moved, dtype)

    def _take_over(self, array: Array) -> Array:
        """A CuPy array on this GPU, as one of this library's."""
        # It waits for the current GPU's stream, and JAX takes only aligned, compact arrays.
        with self.native.activate():
            compact = array.flags.c_contiguous and array.data.ptr % _ALIGNMENT == 0
            return self.xp.from_dlpack(array if compact else array.copy())

    @property
    def _creation_device(self) -> Any:
        return None if self.is_cuda else self.id  # CuPy creates on the entered device


HOST = Device("numpy")


def device_of(array: Any) -> Device:
    """Where `array` lives. Lists, frames and the like live on the host."""
    if isinstance(array, _NUMPY_TYPES) or not compat.is_array_api_obj(array):
        return HOST
    if compat.is_dask_array(array):  # read like an array on disk
        return HOST
    if compat.is_cupy_array(array):
        return Device(_CUPY, array.device.id)
    return Device(compat.array_namespace(array).__name__, compat.device(array))


def to_host(array: Any) -> HostArray:
    if type(array) is np.ndarray:
        return array
    array = native(array)
    device = device_of(array)
    if device == HOST:
        return np.asarray(array)
    if device.is_cuda:
        with device.activate():
            return array.get()
    return np.from_dlpack(array, device="cpu")


def all_to_host(*arrays: Array) -> list[HostArray]:
    """Arrays of one device. From a GPU they come in one copy, for which the host waits once."""
    device = device_of(arrays[0])
    if not device.is_cuda:
        return [to_host(array) for array in arrays]
    import cupy

    # The widest types go first, so that each array begins on a multiple of its item size.
    order = sorted(range(len(arrays)), key=lambda i: -arrays[i].itemsize)
    with device.activate():
        flat = [each if each.flags.c_contiguous else each.copy() for each in arrays]
        packed = cupy.concatenate([flat[i].reshape(-1).view(np.uint8) for i in order]).get()
    ends = np.cumsum([arrays[i].nbytes for i in order])
    pieces = dict(zip(order, np.split(packed, ends[:-1]), strict=True))
    return [pieces[i].view(array.dtype).reshape(array.shape) for i, array in enumerate(arrays)]


def short_integer(xp: Any, count: int) -> Any:
    """The shortest signed type for numbers up to `count`, which is the quickest to sort or move."""
    return getattr(xp, np.min_scalar_type(-count - 1).name)


def native(array: Any) -> Any:
    """PyTorch and JAX arrays as NumPy or CuPy views, so that they reach the tuned kernels."""
    if compat.is_torch_array(array):
        array = array.detach()
    elif not compat.is_jax_array(array):
        return array
    if "bfloat16" in str(array.dtype):  # which NumPy lacks
        xp = compat.array_namespace(array)
        array = xp.astype(array, xp.float32)
    if (there := device_of(array).native).is_cuda:
        cupy = gpu.require("cuda", there.id)
        with there.activate():
            return cupy.from_dlpack(array)
    return np.from_dlpack(array, device="cpu")


def choose(device: str | None, home: Device, operations: float, moved: float = 0) -> Device:
    """Where `device=` asks for a job to run. It has about so many arithmetic operations, and so
    many bytes would be `moved` to a GPU and back."""
    if device is None:
        return home
    if device == "cpu":
        return HOST
    if device == "auto":
        saved = operations / (_THREAD_SPEED * threads.count()) - moved / _TRANSFER_SPEED
        worthwhile = not home.is_cuda and saved >= _STARTUP_SECONDS and not gpu.problem()
        return choose("cuda", home, operations) if worthwhile else home
    match = re.fullmatch(r"cuda(?::(\d+))?", device) if isinstance(device, str) else None
    if not match:
        raise OptionError("device", f'must be "cpu", "cuda", "cuda:N" or "auto", not {device!r}')
    number = int(match[1]) if match[1] else home.id if home.is_cuda else None
    runtime = gpu.require(device, number).cuda.runtime
    return Device(_CUPY, runtime.getDevice() if number is None else number)


def _jax_device(platform: str, number: int) -> Device:
    devices = importlib.import_module("jax").devices(platform)
    return Device(_JAX, next((one for one in devices if one.id == number), devices[0]))
