"""Layers that test CUDA code on a machine with no GPU.

``nvrtc``
    Compiles a kernel for a real architecture and reports its registers and spills.
``emulator``
    Runs the same source on the CPU, checking every load and store.
``standin``
    A strict NumPy-backed ``cupy`` whose kernels run on the emulator.

Importing these modules imports neither CuPy nor cuda-bindings.
"""

import platform
import shutil
import sys
from importlib.util import find_spec

import pytest


def missing(layer):
    """Say why `layer` ("nvrtc", "emulator" or "standin") cannot run here, or return None."""
    if layer not in ("nvrtc", "emulator", "standin"):
        raise ValueError(f"unknown layer {layer!r}")
    if sys.platform != "linux":
        return f"the {layer} layer needs Linux"
    if layer == "nvrtc":
        return _missing_nvrtc()
    if platform.machine() not in ("x86_64", "aarch64"):
        return "the emulator needs an x86_64 or aarch64 processor"
    if shutil.which("g++") is None:
        return "the emulator needs g++ (11 or later)"
    if layer == "standin" and find_spec("cupy") is None:
        return "the stand-in needs CuPy: install the 'gpuless' dependency group"
    return None


def require(layer):
    """Skip the test if `layer` cannot run here."""
    if reason := missing(layer):
        pytest.skip(reason, allow_module_level=True)


def _missing_nvrtc():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # The library itself is loaded on first use.
    except (ImportError, RuntimeError):
        return "NVRTC or cuda-bindings is missing: install the 'gpuless' dependency group"
    return None
