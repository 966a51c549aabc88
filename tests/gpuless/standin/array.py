"""The device array, and the ways in and out of it."""

import operator
import types

import numpy as np

from .machine import Allocation, Device, Refused, count, current_device_id, is_pinned

DLPACK_CPU, DLPACK_CUDA = 1, 2


class Flags:
    """CuPy's flags are fewer than NumPy's: there is no ``writeable``."""

    def __init__(self, flags):
        self.c_contiguous = flags.c_contiguous
        self.f_contiguous = flags.f_contiguous
        self.owndata = flags.owndata

    def __getitem__(self, name):
        return vars(self)[name.lower()]


class ndarray:
    """An array on one device. `operations.add_methods` gives it CuPy's methods and operators."""

    __module__ = "cupy"
    __slots__ = ("__weakref__", "_allocation", "_values")
    __array_ufunc__ = None
    __hash__ = None

    dtype, ndim, size, itemsize, nbytes, strides = (
        property(operator.attrgetter(f"_values.{name}"))
        for name in ("dtype", "ndim", "size", "itemsize", "nbytes", "strides")
    )
    T = property(lambda self: wrap(self._values.T))
    mT = property(lambda self: wrap(self._values.mT))
    real = property(lambda self: wrap(self._values.real))
    device = property(lambda self: Device(self._allocation.device_id))
    flags = property(lambda self: Flags(self._values.flags))

    @property
    def shape(self):
        return self._values.shape

    @shape.setter
    def shape(self, shape):
        self._values = self._values.reshape(shape, copy=False)

    @property
    def data(self):
        ptr = self._values.ctypes.data if self._allocation.buffer.size else 0
        return types.SimpleNamespace(ptr=ptr, device=self.device, device_id=self.device.id)

    def get(self, stream=None, order="C", out=None, blocking=True):
        count(syncs=1, bytes_to_host=self.nbytes)
        if out is None:
            return self._values.copy(order=order)
        self._check_twin(out)
        if not (out.flags.c_contiguous or out.flags.f_contiguous):
            raise RuntimeError("`out` cannot be specified when copying to non-contiguous ndarray")
        out[...] = self._values
        return out

    def set(self, arr, stream=None):
        self._check_twin(arr)
        if not (self.flags.c_contiguous or self.flags.f_contiguous):
            raise RuntimeError("Cannot set to non-contiguous array")
        count(bytes_to_device=self.nbytes, pinned_to_device=self.nbytes * is_pinned(arr))
        unwrap(self)[...] = arr

    def _check_twin(self, host):
        if not isinstance(host, np.ndarray) or host.dtype != self.dtype:
            raise TypeError(f"expected a numpy.ndarray of {self.dtype}")
        if host.shape != self.shape:
            raise ValueError(f"Shape mismatch: {host.shape} and {self.shape}")

    def __getitem__(self, key):
        key, advanced = _index(key)
        if advanced:
            return wrap(unwrap(self)[key])
        return wrap(self._values[key])  # A view needs no kernel, so any device may be current.

    def __setitem__(self, key, value):
        if isinstance(value, list | tuple):
            raise TypeError("a list cannot be assigned to a device array")
        (key, advanced), target, value = _index(key), unwrap(self), unwrap(value)
        if not advanced or np.ndim(value) == 0:
            target[key] = value
            return
        target[key] = value = value.astype(self.dtype)
        stored = target[key]
        if np.any((stored != value) & ((stored == stored) | (value == value))):
            raise Refused("assignment with duplicate indices has no defined winner on a GPU")

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def tobytes(self, order="C"):
        return self.get().tobytes(order)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __repr__(self):
        return repr(self.get())

    def __str__(self):
        return str(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def __reduce__(self):
        return array, (self.get(),)  # As in CuPy, it comes back on whichever device is current.

    def __deepcopy__(self, memo=None):
        with self.device:
            return array(self)

    __copy__ = __deepcopy__

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_function__(self, function, *details):
        raise TypeError(f"numpy.{function.__name__} was called on a device array")

    @property
    def __cuda_array_interface__(self):
        return {**self._values.__array_interface__, "data": (self.data.ptr, False), "stream": 1}

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device.id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (DLPACK_CPU, 0) and copy is not False:
            return self.get().__dlpack__(max_version=max_version)
        return types.SimpleNamespace(exported=self)  # No capsule, so NumPy cannot open it.


def wrap(result):
    """Turn the arrays and scalars in a result of NumPy's into device arrays."""
    if isinstance(result, np.ndarray | np.generic):
        values = np.asarray(result)
        if values.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {values.dtype}")
        wrapped = object.__new__(ndarray)
        wrapped._values, wrapped._allocation = values, Allocation.of(values)
        return wrapped
    if isinstance(result, tuple | list):
        items = [wrap(item) for item in result]
        return result._make(items) if hasattr(result, "_make") else type(result)(items)
    return result


def unwrap(operand):
    """Turn the device arrays in an operand into NumPy's, refusing what is anywhere else."""
    if isinstance(operand, ndarray):
        if operand._allocation.device_id != current_device_id():
            raise ValueError(
                f"The device where the array resides ({operand.device.id}) is different from "
                f"the current device ({current_device_id()})."
            )
        return operand._values
    if type(operand) in (tuple, list):
        return type(operand)(unwrap(item) for item in operand)
    if hasattr(operand, "__array__") and not isinstance(operand, np.generic | type):
        raise TypeError(f"Unsupported type {type(operand)}: a host array in a device operation")
    return operand


def _index(key):
    """Return NumPy's form of an index, and whether it has arrays in it."""
    parts = unwrap(key if isinstance(key, tuple) else (key,))
    arrays = [np.asarray(part) for part in parts if isinstance(part, np.ndarray | list)]
    if arrays:
        count(operations=1, syncs=sum(part.dtype == bool for part in arrays))
    if not any(part is Ellipsis for part in parts):
        parts += (Ellipsis,)  # One element is then a view, as in CuPy, not a copy.
    return parts, bool(arrays)


def array(obj, dtype=None, copy=True, order="K", subok=False, ndmin=0, *, blocking=False):
    order = order or "K"
    if isinstance(obj, ndarray):
        if obj.device.id != current_device_id():
            if copy is False:
                raise ValueError("Unable to avoid copy: the array is on another device")
            copy = True
        values = np.array(obj._values, dtype, copy=copy, order=order, ndmin=ndmin)
        return obj if values is obj._values else wrap(values)
    if copy is False:
        raise ValueError("Unable to avoid copy: the data are on the host")
    on_device = isinstance(obj, list | tuple) and obj and isinstance(obj[0], ndarray)
    values = np.array(unwrap(obj) if on_device else obj, dtype, order=order, ndmin=ndmin)
    uploaded = wrap(values.astype(values.dtype.newbyteorder("="), copy=False))
    count(bytes_to_device=0 if on_device else values.nbytes)
    return uploaded


def asarray(a, dtype=None, order=None, *, copy=None, blocking=False):
    return array(a, dtype, copy, order)


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return a.get(order=order, out=out) if isinstance(a, ndarray) else np.asarray(a, order=order)


def from_dlpack(array, *, device=None, copy=None):
    if array.__dlpack_device__()[0] != DLPACK_CUDA:
        raise TypeError("CPU arrays cannot be directly imported to CuPy")
    values = array.__dlpack__().exported._values
    with Device(array.__dlpack_device__()[1]):
        return wrap(values.copy(order="K") if copy else values.view())
