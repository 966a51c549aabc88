"""How functions are compiled with Numba, and cached between processes."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numba.extending import overload, register_jitable

from ..._core.devices import HostArray
from ..._core.forks import hold_across_forks
from .code_cache import CodeCache
from .numba_internals import (
    LEAN_OPTIONS,
    CalleeCompiler,
    KernelCompiler,
    global_compiler_lock,
    set_cache,
)

Function: TypeAlias = Callable[..., Any]

# No fastmath: it would discard NaN checks and let equal distances differ between kernels.
_OPTIONS = {"error_model": "numpy", **LEAN_OPTIONS}
_INLINED = {"forceinline": True, "fastmath": False, "pipeline_class": CalleeCompiler, **_OPTIONS}

hold_across_forks(global_compiler_lock)


def compiled(function: Function, **options: Any) -> Function:
    """A function that Python calls. It releases the GIL."""
    # Numba's cache misses edits to callees in other files, unless they change the name.
    function.__qualname__ += f"_{_digest()}"
    options |= {"nogil": True, "pipeline_class": KernelCompiler, **_OPTIONS}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError, OSError):  # no folder is writable: compile in each process
        set_cache(dispatcher, CodeCache(function))
    return dispatcher


def inlined(function: Function) -> Function:
    """A function that only compiled code calls."""
    return register_jitable(**_INLINED)(function)


def callee(dispatcher: Any) -> Function:
    """A `compiled` function for compiled callers, which then need not compile it alone first."""
    options = {"fastmath": dispatcher.targetoptions.get("fastmath", False), **_OPTIONS}
    return register_jitable(pipeline_class=CalleeCompiler, **options)(dispatcher.py_func)


def method(name: str) -> Function:
    """A function for compiled code that calls the method `name` of its first argument, a named
    tuple. The choice is made by type, so it costs nothing when the code runs."""

    def call(self: Any, *args: Any) -> Any:
        return getattr(self, name)(*args)

    @overload(call, strict=False, jit_options=_INLINED)
    def _choose(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, name)

    return call


def read_only(array: HostArray) -> HostArray:
    """Numba compiles apart for read-only arrays, so every input is passed as one."""
    view = array.view()
    view.flags.writeable = False
    return view


@cache
def _digest() -> str:
    kernels = Path(__file__).parents[1]
    patterns = "cpu/*.py", "sequential/*.py", "kd_tree.py", "layout.py", "tolerances.py"
    sources = sorted(path for pattern in patterns for path in kernels.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
