"""Whether a GPU works here and, if none does, why not and what to install."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from .options import OptionError, spell

_INSTALL = (
    'In the xpcluster source folder, run pip install ".[cuda13]" (".[cuda12]" if nvidia-smi '
    "shows CUDA 12), or load your site's CuPy."
)
# A GPU that is busy may come free, so only success is remembered.
_working: set[int] = set()


def problem(number: int | None = None) -> str | None:
    """Why this GPU, or else the current one, cannot be used, with the remedy; None if it can."""
    if reason := _without_driver():
        return reason
    import cupy

    cuda = cupy.cuda
    number = cuda.runtime.getDevice() if number is None else number
    if number in _working:
        return None
    try:
        with activate(number):
            cuda.runtime.memGetInfo()  # which needs a context
            cupy.RawModule(code='extern "C" __global__ void probe() {}').get_function("probe")
    except (cuda.runtime.CUDARuntimeError, cuda.driver.CUDADriverError) as error:
        return (
            f"cuda:{number} cannot be used now ({error}). Check in nvidia-smi whether its memory "
            "is full, or another process has it in exclusive mode."
        )
    except Exception as error:  # a missing CUDA library surfaces under many exception types
        return f"CuPy cannot compile for the GPU ({error}). {_INSTALL}"
    _working.add(number)
    return None


def require(device: str, number: int | None = None) -> Any:
    """CuPy, or an error that says how to get a working one."""
    if not (reason := _without_driver()):
        import cupy

        if (number or 0) >= count():
            raise OptionError(
                "device", f"{device!r} does not exist: the last GPU is cuda:{count() - 1}"
            )
        if not (reason := problem(number)):
            return cupy
    raise RuntimeError(f"{spell('device', device)} needs a GPU. {reason}")


def count() -> int:
    """How many GPUs this process sees. It starts no context."""
    if _without_driver():
        return 0
    import cupy

    return cupy.cuda.runtime.getDeviceCount()


def activate(number: int) -> AbstractContextManager[Any]:
    """Make this GPU current for a block of code. In a thread that has used none, it stays so:
    going back to GPU 0 would start a context there, which costs memory or fails."""
    import cupy

    device = cupy.cuda.Device(number)
    if not cupy.cuda.driver.ctxGetCurrent():
        device.use()
    return device


@cache
def _without_driver() -> str | None:
    try:
        import cupy
    except ImportError as error:
        state = "is not installed" if error.name == "cupy" else f"does not import ({error})"
        return f"CuPy {state}. {_INSTALL}"
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return (
            f"CuPy finds no NVIDIA GPU with a suitable driver ({error}). Check that nvidia-smi "
            "works and shows a CUDA version at least as new as CuPy's; on a cluster, ask for a "
            "GPU node."
        )
    return None


def describe() -> list[str]:
    """One line for each GPU."""
    runtime = require("cuda").cuda.runtime
    cards = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
    return [
        f"cuda:{i} {card['name'].decode()}, {card['totalGlobalMem'] / 1e9:.0f} GB"
        for i, card in enumerate(cards)
    ]
