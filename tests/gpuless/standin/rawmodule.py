"""``cupy.RawModule``, routed to the emulator."""

import contextlib
import contextvars
import math

import numpy as np

from .. import emulator
from .array import ndarray, unwrap
from .machine import count

_skipped = contextvars.ContextVar("skipped", default=())


@contextlib.contextmanager
def skipping(*kernels):
    """Count the launches of these kernels, but do not run them. Their outputs stay as they are."""
    token = _skipped.set(kernels)
    try:
        yield
    finally:
        _skipped.reset(token)


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=None):
        if not isinstance(code, str) or not isinstance(options, tuple):
            raise TypeError("RawModule takes a str for code and a tuple for options")
        self.code = code
        self.options = options
        self.name_expressions = tuple(name_expressions or ())

    def get_function(self, name):
        unmangled = name.isidentifier() and 'extern "C"' in self.code
        if name not in self.name_expressions and not unmangled:
            raise emulator.KernelError(f'{name} is neither in name_expressions nor extern "C"')
        return RawKernel(self.code, name, options=self.options)


class RawKernel(emulator.Kernel):
    def __call__(self, grid, block, args, *, shared_mem=0, stream=None):
        for position, value in enumerate(args):
            if isinstance(value, np.ndarray):
                raise self._error(f"argument {position} is a host array")
        values = [unwrap(value) if isinstance(value, ndarray) else value for value in args]
        nbytes = sum(value.nbytes for value in args if isinstance(value, ndarray))
        warps = math.prod(grid) * -(-math.prod(block) // 32)
        count(launches=1, kernel=self.name, grid=(warps, nbytes))
        if self.name.partition("<")[0] not in _skipped.get():
            super().__call__(grid, block, values, shared_mem=shared_mem)
