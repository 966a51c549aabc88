"""All that needs a real GPU, from a bare source tree: ``python -m tests.on_gpu [STEP ...]``.

It needs CuPy, the package's dependencies and the `test` group, but no network and no nox. Each
step saves its output, and the next runs even if it fails.
"""

import argparse
import os
import subprocess
import sys
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
MOST_SECONDS = 480
# Each holds a CUDA context, of about half a gigabyte.
_WORKERS = min(12, os.cpu_count())


def commands(out):
    pytest = [sys.executable, "-m", "pytest", "-q", "--cupy=real", "--tb=short"]
    pytest += ["-p", "no:benchmark"]  # that plugin warns under xdist, and warnings are errors
    parallel = [*pytest, *["-n", str(_WORKERS)] * bool(find_spec("xdist"))]
    check = "tests/hpc/test_gpu_agrees.py"
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--target-processes=all"]
    return {
        "check": [*parallel, check],
        "benchmarks": [sys.executable, "-m", "benchmarks", "gpu", "--out", str(out)],
        "tests": [*parallel, f"--ignore={check}", "--continue-on-collection-errors"],
        # CuPy's pool hands out parts of large allocations, within which an overrun goes unseen.
        "memcheck": [*sanitizer, "--tool=memcheck", *parallel, "--no-pool", "tests/kernels"],
    }


def run(command, log):
    """Whether `command` passed in time. Its output is shown, and saved in `log`."""
    paths = [str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTHONUNBUFFERED": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or JAX takes most of the GPU's memory
    }
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with log.open("w", encoding="utf-8", buffering=1) as saved:
        try:
            process = psutil.Popen(command, cwd=ROOT, env=environment, **streams)
        except FileNotFoundError:
            for stream in (sys.stdout, saved):
                print(f"{command[0]} is not on PATH", file=stream)
            return False
        timer = threading.Timer(MOST_SECONDS, _kill, [process])
        timer.start()
        with process:
            for line in process.stdout:
                for stream in (sys.stdout, saved):
                    print(line, end="", file=stream, flush=True)
            timer.cancel()
            return process.wait() == 0


def _kill(process):
    for one in (*process.children(recursive=True), process):
        one.kill()


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.on_gpu", description=__doc__)
    names = list(commands(Path()))
    parser.add_argument("steps", nargs="*", help=f"of {', '.join(names)}; all if none")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "on_gpu")
    options = parser.parse_args(arguments)
    if unknown := set(options.steps) - set(names):
        parser.error(f"no such step: {', '.join(unknown)}")
    out, failed = options.out.resolve(), []
    out.mkdir(parents=True, exist_ok=True)
    for name in options.steps or names:
        began = time.monotonic()
        passed = run(commands(out)[name], out / f"{name}.log")
        print(f"== {name} {'passed' if passed else 'FAILED'} in {time.monotonic() - began:.0f} s")
        failed += [name] * (not passed)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
