import subprocess
import sys
from pathlib import Path

from tests.gpuless import require


def test_the_standin_in_a_process_of_its_own():
    require("standin")
    cases = Path(__file__).with_name("standin_cases.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        cases,
    ]
    result = subprocess.run(command, cwd=cases.parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
