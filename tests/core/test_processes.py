"""Forked workers, in a process of their own."""

import subprocess
import sys

import pytest

from xpcluster._core import processes

PROGRAM = """
import os, time
import pytest
from xpcluster._core.processes import as_completed

parent = os.getpid()

def job(item):
    time.sleep(0.05)
    return item * item, os.getpid()

found = dict(as_completed(job, range(12), 3))
assert {item: square for item, (square, _) in found.items()} == {n: n * n for n in range(12)}
assert len({pid for _, pid in found.values()}) > 1

def fails_in_a_child(item):
    return job(item) if os.getpid() == parent else 1 / 0

assert dict(as_completed(fails_in_a_child, range(6), 3)) == {n: (n * n, parent) for n in range(6)}

def fails_here(item):
    return 1 / 0 if os.getpid() == parent else time.sleep(1000)

with pytest.raises(ZeroDivisionError):
    list(as_completed(fails_here, range(6), 3))
with pytest.raises(ChildProcessError):
    os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="nothing is forked here")
def test_children_share_the_work_and_neither_lose_any_nor_outlive_it():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, timeout=100)


def test_a_program_that_calls_the_library_is_never_forked():
    assert processes.count() == 1
