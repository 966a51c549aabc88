"""All that needs a real GPU, from a bare source tree: ``python -m tests.on_gpu``.

It needs CuPy, the package's dependencies and the `test` group, but no network and no nox. Any
arguments go to the benchmarks, such as ``--publish``.
"""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]


def steps(sanitizer):
    pytest = [sys.executable, "-m", "pytest", "-q", "--cupy=real"]
    yield "tests", [*pytest, *["-n", "4"] * bool(find_spec("xdist"))]
    for tool in ("memcheck", "racecheck") if sanitizer else ():
        yield tool, [sanitizer, "--tool", tool, "--error-exitcode", "1", *pytest, "tests/kernels"]
    yield "benchmarks", [sys.executable, "-m", "benchmarks", "gpu", *sys.argv[1:]]


def main():
    paths = [str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    sanitizer = shutil.which("compute-sanitizer")
    for name, command in steps(sanitizer):
        print(f"== {name}", flush=True)
        if subprocess.run(command, cwd=ROOT, env=environment).returncode:
            sys.exit(f"{name} failed")
    if not sanitizer:
        print(
            "compute-sanitizer, which comes with the CUDA toolkit, is not on PATH and did not run"
        )


if __name__ == "__main__":
    main()
