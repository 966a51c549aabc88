"""Compile the runtime and kernels with g++, into a cache keyed by content."""

import functools
import hashlib
import os
import platform
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
CACHE_VARIABLE = "XPCLUSTER_EMULATOR_CACHE"
DEFAULT_CACHE = HERE.parents[2] / ".pytest_cache" / "emulator"

COMMON_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-pipe", "-fvisibility=hidden", "-fno-exceptions")
KERNEL_FLAGS = (
    "-g1",
    "-gdwarf-4",  # Older addr2line misreads the file names of DWARF 5.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-plt",
    "-Werror=return-type",
    "-Werror=frame-larger-than=65536",  # A quarter of a fiber's stack.
    "-nostdlib",  # Leaves out the sanitizers' libraries, and all but shared memory from .bss.
    "-Wl,-z,defs",
)
CHECKED_FLAGS = (
    "-O1",
    "-fsanitize=thread,alignment,bounds-strict,signed-integer-overflow",
    "-fsanitize=integer-divide-by-zero,shift-exponent,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "--param=tsan-instrument-func-entry-exit=0",
)

COMMENT = re.compile(r"//.*")
DYNAMIC_SHARED = re.compile(
    r"extern\s+__shared__\s+(?:(?:__align__|alignas)\(\w+\)\s+)?([\w ]+?)\s+(\w+)\[\];"
)
KERNEL_MACRO = re.compile(r"(#define (\w+) (__global__ .*))")
BOUNDED_KERNEL_HEAD = re.compile(r"__launch_bounds__(\((?:[^()]|\([^()]*\))*\))[^{;]*\{")


class CompileError(Exception):
    """g++ refused the source. The message holds its log."""


def build_runtime():
    """Return the path of the scheduler and checker, which all kernels share."""
    return _build('#include "runtime.cpp"', ("-O2",))


def build_kernel(source, name_expression, *, checked, defines=()):
    """Return the path of a shared object that holds one instantiation."""
    text = (
        f'#include "device.h"\n#line 1 "kernel.cu"\n{_translate(source)}\n'
        f'#line 1 "name expression"\nEMU_EXPORT({name_expression})\n'
    )
    flags = (*KERNEL_FLAGS, *(CHECKED_FLAGS if checked else ["-O2"]), *_fma_flags(), *defines)
    return _build(text, flags, libraries=(build_runtime(), "-lm", "-lc", "-lgcc"))


def source_lines(library, offset):
    """List the "file:line" of an instruction, then those of the calls it was inlined into."""
    command = ["addr2line", "--inlines", "--basenames", "--exe", library, hex(offset)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.findall(r"^(?!device\.h)\S+:\d+", output, flags=re.MULTILINE)


def _translate(source):
    """Rewrite the two constructs that a macro cannot express, keeping line numbers."""
    source = COMMENT.sub("", source)
    for definition, name, head in KERNEL_MACRO.findall(source):
        source = re.sub(rf"\b{name}\b", head, source.replace(definition, ""))
    source = DYNAMIC_SHARED.sub(r"\1* const \2 = (\1*)emu_dynamic_shared;", source)
    return BOUNDED_KERNEL_HEAD.sub(r"\g<0> emu_launch_bounds\1;", source)


def _build(text, flags, libraries=()):
    import fcntl  # Not on Windows, where this module must still import.

    flags = (*COMMON_FLAGS, *flags)
    key = hashlib.sha256(repr((text, flags, _toolchain())).encode()).hexdigest()[:32]
    target = Path(os.environ.get(CACHE_VARIABLE, DEFAULT_CACHE)) / f"{key}.so"
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    # The lock makes other workers wait for this build; the rename hides a half-written file.
    with target.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            partial = target.with_suffix(".partial")
            command = ["g++", *flags, f"-I{HERE}", f"-Wl,-soname,{target.name}", "-o", partial]
            command += ["-xc++", "-", "-xnone", *libraries]
            result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
            if result.returncode:
                raise CompileError(result.stderr)
            partial.replace(target)
    return target


@functools.cache
def _toolchain():
    """Gather all that a build depends on besides its own source and flags."""
    version = subprocess.run(["g++", "--version"], capture_output=True, check=True).stdout
    files = sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp")])
    contents = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return version, platform.machine(), contents


@functools.cache
def _fma_flags():
    # Without the instruction, libm's fma gives the same answer slowly. aarch64 always has it.
    return ("-mfma",) if "fma" in Path("/proc/cpuinfo").read_text().split() else ()
