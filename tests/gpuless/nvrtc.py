"""Compile a kernel as CuPy would, with no driver, and read what ptxas says about it."""

import re
from dataclasses import dataclass, field

CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")


class CompileError(Exception):
    """NVRTC refused the source. The message holds its log."""


@dataclass(frozen=True)
class Report:
    """What one kernel, with the functions that it calls, takes from the GPU."""

    registers: int
    spill_bytes: int  # Stores plus loads.
    stack_bytes: int  # The largest frame. Above 0, something lives in slow local memory.
    shared_bytes: int  # Static shared memory.
    log: str = field(repr=False)
    symbol: str = field(repr=False)
    cubin: bytes = field(repr=False)


def compile_kernel(source, name_expression, arch, *, options=()):
    """Compile one instantiation to a cubin.

    Parameters
    ----------
    source : str
        CUDA C++ source.
    name_expression : str
        The kernel, such as ``"lloyd_step<float, 16>"``.
    arch : str
        A real architecture, such as ``"sm_80"``.
    options : tuple of str
        Compiler options to add to CuPy's.

    Returns
    -------
    Report
    """
    from cuda.bindings import nvrtc

    name = name_expression.encode()
    flags = [*CUPY_OPTIONS, f"-arch={arch}", "--ptxas-options=-v", *options]
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    try:
        _checked(nvrtc.nvrtcAddNameExpression(program, name))
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
        (log_size,) = _checked(nvrtc.nvrtcGetProgramLogSize(program))
        buffer = bytearray(log_size)
        _checked(nvrtc.nvrtcGetProgramLog(program, buffer))
        log = buffer.decode().rstrip("\0")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(f"{name_expression} does not compile for {arch}:\n{log}")
        (symbol,) = _checked(nvrtc.nvrtcGetLoweredName(program, name))
        cubin = bytearray(*_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return _read_log(log, symbol.decode(), bytes(cubin))


def _checked(result):
    status, *values = result
    if status != 0:
        raise RuntimeError(f"NVRTC failed with {status!r}")
    return values


def _read_log(log, symbol, cubin):
    # Kernels that are not templates are always compiled, so the log may describe several.
    sections = log.split("Compiling entry function ")
    (section,) = (text for text in sections if text.startswith(f"'{symbol}'"))

    def numbers(unit):
        return [int(number) for number in re.findall(rf"(\d+) {unit}", section)]

    return Report(
        registers=max(numbers("registers")),
        spill_bytes=sum(numbers("bytes spill")),
        stack_bytes=max(numbers("bytes stack frame")),
        shared_bytes=sum(numbers("bytes smem")),
        log=log,
        symbol=symbol,
        cubin=cubin,
    )
