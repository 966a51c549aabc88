"""All that the kernels use of Numba beyond its public API.

Any release may change these, so pyproject.toml admits only the versions that the tests have run on.
"""

import gc
from typing import Any

from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

__all__ = [
    "LEAN_OPTIONS",
    "CalleeCompiler",
    "FunctionCache",
    "KernelCompiler",
    "cgutils",
    "cpu_features",
    "dumps",
    "global_compiler_lock",
    "set_cache",
]

# Compiled code allocates nothing, so it can do without Numba's reference counts.
LEAN_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}


class _CalleeLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Callers link a copy, and optimize it as part of themselves. So this one needs no code.
        self._shared_module = self._final_module.clone()
        linkages = {"linkonce_odr": self._shared_module, "available_externally": self._final_module}
        for linkage, module in linkages.items():
            for function in module.functions:
                if not function.is_declaration and function.linkage.name != "internal":
                    function.linkage = linkage


class KernelCompiler(Compiler):
    """Compiling makes a million objects that stay in use, and a collection visits them all."""

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class CalleeCompiler(Compiler):
    """For a function that only compiled code calls. Numba would optimize it and make machine code
    for it alone, and again for each function on the way up."""

    def __init__(self, typing: Any, target: Any, _: None, *rest: Any) -> None:
        super().__init__(typing, target, _CalleeLibrary(target.codegen(), "callee"), *rest)


def cpu_features() -> str:
    """Those that Numba compiles for, as in "+avx2,-avx512f"."""
    return cpu_target.target_context.codegen().magic_tuple()[2]


def set_cache(dispatcher: Any, cache: FunctionCache) -> None:
    dispatcher._cache = cache
