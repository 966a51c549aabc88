"""How functions are compiled with Numba, and cached between processes."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from ..._backend.places import HostArray

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would discard NaN checks and let equal distances differ between kernels.
# Compiled code allocates nothing, so it can do without Numba's reference counts.
OPTIONS = {"error_model": "numpy", "_nrt": False}

_SOURCES = sorted([*Path(__file__).parent.glob("*.py"), Path(__file__).parent.with_name("layout.py")])
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:10]


def compiled(function: Function, **options: Any) -> Function:
    """A function that Python calls. It releases the GIL."""
    # Numba's cache misses edits to callees in other files, unless they change the name.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    return cast("Function", dispatcher)


def inlined(function: Function) -> Function:
    """A function that only compiled code calls."""
    return cast("Function", register_jitable(forceinline=True, **OPTIONS)(function))


def read_only(array: HostArray) -> HostArray:
    """Numba compiles apart for read-only arrays, so every input is passed as one."""
    view = array.view()
    view.flags.writeable = False
    return view
