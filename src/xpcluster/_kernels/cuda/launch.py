"""The one place where kernels are launched. CuPy checks no argument, so this does."""

from functools import cache
from typing import Any

import cupy
import numpy as np

from ..._core.devices import Array
from .. import cuda_source as source

_DTYPES = {"double": "float64", "i64": "int64", "int": "int32", "bool": "bool"}
# Enough to occupy the largest GPUs. Results do not depend on it.
_WARPS_WANTED = 16_384
_MOST_SHARES = 4096
_NULL = np.uint64(0)


def launch(
    kernel: str,
    arguments: tuple[Any, ...],
    *,
    warps: int,
    shares: int = 1,
    dtype: str | None = None,
    rows: source.Scanner | None = None,
    block: str = "THREADS",
) -> None:
    """Run on the current device and stream. None stands for a null pointer.

    `block` names the source's constant for the threads in a block.
    """
    device, checked = cupy.cuda.runtime.getDevice(), []
    for value, (name, wanted, pointer) in zip(arguments, _parameters(kernel, dtype), strict=True):
        if not pointer:
            checked.append(wanted.type(value))
        elif value is None:
            checked.append(_NULL)
        elif value.dtype == wanted and value.flags.c_contiguous and value.data.device_id == device:
            checked.append(value)
        else:
            raise TypeError(f"{name} of {kernel} must be contiguous {wanted} on cuda:{device}")
    function = _function(source.instantiation(kernel, dtype, rows), device)
    threads = source.constant(block)
    function((-(-warps * source.WARP // threads), shares), (threads,), tuple(checked))


def warps_for(threads: int) -> int:
    return -(-threads // source.WARP)


def shares(warps: int, most: int) -> int:
    """Into how many parts to divide each warp's work, so that few rows still fill the GPU."""
    return max(1, min(most, _MOST_SHARES, _WARPS_WANTED // warps))


def padded(points: Array, columns: int) -> Array:
    """Contiguous, on a 16-byte boundary, with zeros up to `columns`."""
    if points.shape[-1] == columns and points.flags.c_contiguous and points.data.ptr % 16 == 0:
        return points
    wider = cupy.zeros((*points.shape[:-1], columns), points.dtype)
    wider[..., : points.shape[-1]] = points
    return wider


def merged(partials: Array) -> Array:
    """The sum over the first axis. CuPy's own would change its order with the other axes."""
    if len(partials) == 1:
        return partials[0]
    return _merge(partials, cupy.empty(partials.shape[1:], cupy.float64), drain=False)


def drain(partials: Array, running: Array) -> None:
    """Add that sum to `running`, and zero the partials."""
    _merge(partials, running, drain=True)


def _merge(partials: Array, out: Array, *, drain: bool) -> Array:
    few = len(partials) <= source.constant("FEW_PARTIALS")
    warps = warps_for(out.size) if few else out.size
    launch("merge", (partials, len(partials), out.size, drain, out), warps=warps)
    return out


@cache
def _parameters(kernel: str, dtype: str | None) -> list[tuple[str, np.dtype[Any], bool]]:
    return [
        (name, np.dtype(dtype if c_type == "T" else _DTYPES[c_type]), pointer)
        for name, c_type, pointer in source.parameters(kernel)
    ]


@cache
def _function(name: str, device: int) -> Any:
    module = cupy.RawModule(code=source.text(), options=("--std=c++17",), name_expressions=[name])
    return module.get_function(name)
