import shlex
from typing import NamedTuple

import pytest

from tests.study.cohorts import cohort
from xpcluster._cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, in a folder that holds only cohort.csv."""
    monkeypatch.chdir(tmp_path)
    cohort().to_csv("cohort.csv", index=False)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run
