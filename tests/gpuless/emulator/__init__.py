"""Run CUDA source on the CPU, each thread a fiber, with every load and store checked.

>>> Kernel(source, "scale<float>")((blocks,), (256,), (x, np.int64(x.size)))  # doctest: +SKIP

The rules are CUDA's as written, which is stricter than what hardware tolerates. Only
``__syncthreads`` and ``__syncwarp`` order memory: shuffles and votes do not. Every thread of a
block must reach a barrier, and every lane of a mask its warp function, so none may return first.

It cannot show speed, flush-to-zero, the multiply-adds that NVRTC fuses of its own accord, or a
stray access that happens to land inside another argument.
"""

from .build import CompileError
from .kernel import Kernel, KernelError, unchecked

__all__ = ["CompileError", "Kernel", "KernelError", "unchecked"]
