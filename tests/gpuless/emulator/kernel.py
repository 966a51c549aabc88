"""Check a launch, which CuPy does not, and hand it to the runtime."""

import contextlib
import contextvars
import ctypes
import functools
import math
import re
import struct

import numpy as np

from . import build

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_ARGUMENTS = 64  # As in memory.h.
DEFAULT_SHARED_BYTES = 48 * 1024
MAX_SHARED_BYTES = 227 * 1024  # As in runtime.cpp.

ARGUMENT = struct.Struct("=8sQQ")  # emu::Argument
NULL_POINTER = ARGUMENT.pack(b"", 0, 0)

_checked = contextvars.ContextVar("checked", default=True)


class KernelError(AssertionError):
    """A fault in a kernel or its launch. The code under test has no reason to catch this type."""


@contextlib.contextmanager
def unchecked():
    """Run kernels at -O2 with no memory or overflow checks, for larger inputs.

    Launches, barriers and warp masks are still checked. Each kernel is compiled a second time.
    """
    token = _checked.set(False)
    try:
        yield
    finally:
        _checked.reset(token)


class Kernel:
    """One instantiation, called like a ``cupy.RawKernel`` but on NumPy arrays.

    It is compiled at its first launch. Of `options`, only ``-D`` definitions have an effect.
    """

    def __init__(self, source, name_expression, *, options=()):
        self.name = name_expression
        self.max_dynamic_shared_size_bytes = None
        self._source = source
        self._defines = tuple(option for option in options if option.startswith("-D"))

    def __call__(self, grid, block, args, *, shared_mem=0):
        library = _load(self._source, self.name, self._defines, _checked.get())
        shape = struct.pack("=6I", *self._shape(grid, block))
        self._check_shared(library.static_shared_bytes, shared_mem)
        if len(args) != len(library.parameters) or len(args) > MAX_ARGUMENTS:
            raise self._error(f"{len(args)} arguments for {len(library.parameters)} parameters")
        packed = b"".join(
            self._pack(position, value, *library.parameters[position])
            for position, value in enumerate(args)
        )
        fault = _Fault()
        _runtime().emu_launch(
            ctypes.byref(library.module),
            shape,
            packed,
            len(args),
            int(shared_mem),
            ctypes.byref(fault),
        )
        if fault.message:
            lines = ", inlined at ".join(build.source_lines(library.path, fault.site))
            raise self._error(f"{fault.message.decode()}, at {lines}")

    def _shape(self, grid, block):
        if not (isinstance(grid, tuple) and isinstance(block, tuple)):
            raise self._error("the grid and the block must be tuples")
        shape = []
        for name, sizes, limits in (("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)):
            # CuPy would turn a size of 0 into 1 and run a block that nobody asked for.
            fits = all(1 <= size <= limit for size, limit in zip(sizes, limits, strict=False))
            if not fits or not 1 <= len(sizes) <= 3:
                raise self._error(f"{name} {sizes} is not between (1, 1, 1) and {limits}")
            shape += (*sizes, 1, 1)[:3]
        if math.prod(block) > MAX_THREADS:
            raise self._error(f"block {block} has more than {MAX_THREADS} threads")
        return shape

    def _check_shared(self, static, dynamic):
        allowed = self.max_dynamic_shared_size_bytes
        if allowed is None:
            allowed = DEFAULT_SHARED_BYTES - static
        fits = static <= DEFAULT_SHARED_BYTES and static + allowed <= MAX_SHARED_BYTES
        if not (fits and 0 <= dynamic <= allowed):
            raise self._error(f"too much shared memory: {static} static, {dynamic} dynamic bytes")

    def _pack(self, position, value, passing, dtype):
        if passing == "v":
            if not isinstance(value, np.generic) or value.dtype != dtype:
                raise self._mismatch(position, value, f"a NumPy {dtype} scalar")
            return ARGUMENT.pack(value.tobytes(), 0, 0)
        if value is None:
            raise self._error(
                f"argument {position} is None, which not every CuPy passes as a null pointer: "
                "give 0 or a zero-size array"
            )
        if _is_null(value):
            return NULL_POINTER
        if not isinstance(value, np.ndarray) or value.dtype != dtype:
            raise self._mismatch(position, value, f"an array of {dtype}")
        if value.size == 0 and np.size(value if value.base is None else value.base) == 0:
            return NULL_POINTER  # CuPy allocates nothing. An empty slice, though, has an address.
        if not value.flags.c_contiguous:
            raise self._error(f"argument {position} is not C-contiguous")
        if passing == "w" and not value.flags.writeable:
            raise self._error(f"argument {position} is read-only, but its pointer is not const")
        return ARGUMENT.pack(struct.pack("=Q", value.ctypes.data), value.nbytes, passing == "w")

    def _mismatch(self, position, value, wanted):
        given = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else repr(value)
        return self._error(f"argument {position} must be {wanted}, not {given}")

    def _error(self, message):
        return KernelError(f"{self.name}: {message}")


def _is_null(value):
    """Tell whether CuPy would pass `value` as eight zero bytes."""
    return type(value) in (int, np.int64, np.uint64) and value == 0


class _Module(ctypes.Structure):
    _fields_ = (
        ("run", ctypes.c_void_p),
        ("signature", ctypes.c_char_p),
        ("start", ctypes.c_void_p),
        ("shared_start", ctypes.c_void_p),
        ("shared_end", ctypes.c_void_p),
    )


class _Fault(ctypes.Structure):
    _fields_ = (("site", ctypes.c_uint64), ("message", ctypes.c_char * 256))


class _Library:
    def __init__(self, path):
        _runtime()  # Loaded first, so that the kernel finds it by name.
        self.path = path
        self.module = _Module.in_dll(ctypes.CDLL(path), "emu_module")
        # Rounded down, or the linker's padding would push exactly 48 KB over the limit.
        self.static_shared_bytes = (self.module.shared_end - self.module.shared_start) // 128 * 128
        spellings = re.findall("(.)(..)", self.module.signature.decode())
        self.parameters = [(passing, np.dtype(code)) for passing, code in spellings]


@functools.cache
def _load(source, name_expression, defines, checked):
    return _Library(build.build_kernel(source, name_expression, checked=checked, defines=defines))


@functools.cache
def _runtime():
    # PyDLL holds the GIL during a call, and the runtime can only do one launch at a time.
    return ctypes.PyDLL(build.build_runtime())
