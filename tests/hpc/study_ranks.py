"""A program for mpiexec: studies and assignments on all ranks give those of one process."""

import contextlib
import io
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort
from xpcluster._cli import main

COMM, HOME, N = MPI.COMM_WORLD, Path(sys.argv[1]), 4000
OPTIONS = {"log": True, "zeros": "half-minimum", "k": 2, "nstart": 2, "bootstraps": 0}
TABLE = cohort(N)[["id", *EXPOSURES, "age", "sex"]].assign(w=np.arange(N) % 5)
TABLE.loc[3::70, "lead"], TABLE.loc[4::90, "arsenic"] = np.nan, 0
GRID = xc.datasets.simulate_grid(5, 12, 16, rng=0)
no_figures = mock.patch("xpcluster._study.figures._planned", return_value=[])


def write_files():
    TABLE.to_csv(HOME / "a.csv", index=False)
    TABLE.assign(part=np.arange(N) // 900).to_parquet(HOME / "parts", partition_cols=["part"])
    for name, times in ("a", slice(2)), ("b", slice(2, 5)):
        GRID.isel(time=times).to_netcdf(HOME / f"{name}.nc")
    TABLE.assign(lead=TABLE["lead"].astype(object).mask(TABLE.index == N - 9, "oops")).to_csv(
        HOME / "bad.csv"
    )


def assert_same_study(study, one, folder):
    assert study.sizes.equals(one.sizes)
    assert study.wss == pytest.approx(one.wss, rel=1e-10)
    assert study.cautions == one.cautions
    assert study.model.far == pytest.approx(one.model.far)
    every = np.concatenate(COMM.allgather(np.asarray(study.labels)))
    np.testing.assert_array_equal(every, one.labels)
    for ours, theirs in (study.exposures, one.exposures), (study.covariates, one.covariates):
        if theirs is not None:
            exact = ~theirs.numbers["statistic"].isin(["q1", "median", "q3"])
            pd.testing.assert_frame_equal(ours.numbers[exact], theirs.numbers[exact], rtol=1e-9)
    with no_figures:
        study.save(HOME / folder)
        one.save(HOME / f"{folder}-{COMM.rank}")
    (ours,), (theirs,) = ((HOME / n).glob("labels.*") for n in (folder, f"{folder}-{COMM.rank}"))
    assert ours.read_bytes() == theirs.read_bytes()


def files_are_shared_out():
    described = {"columns": EXPOSURES, "covariates": "age,sex", "weights": "w"}
    for number, (data, memory, options) in enumerate(
        [
            ("a.csv", None, described | {"k": range(1, 4), "bootstraps": 3}),
            (
                "a.csv",
                "1 MB",
                described | {"missing": "median", "where": "id > 1500 & sex = 'male'"},
            ),
            ("parts", "1 MB", described | {"method": "fuzzy"}),
            ("parts", None, {"columns": EXPOSURES, "method": "mixture", "missing": "drop"}),
            ("*.nc", None, {"k": 3, "weights": "area"}),
        ]
    ):
        one = xc.analyze(HOME / data, **OPTIONS | options)
        with xc.config(memory=memory):
            study = xc.analyze(HOME / data, comm=COMM, **OPTIONS | options)
            assignment = study.model.assign(HOME / data, comm=COMM)
        assert_same_study(study, one, f"study{number}")
        assert repr(assignment) == repr(one.model.assign(HOME / data))
        if one.stability is not None:
            pd.testing.assert_frame_equal(study.stability.table, one.stability.table)
            pd.testing.assert_frame_equal(study.sweep.table, one.sweep.table)
    np.testing.assert_array_equal(study._findings.map.usual, one._findings.map.usual)
    pd.testing.assert_frame_equal(study._findings.shares, one._findings.shares)


def tables_are_each_ranks_own():
    ends = [0, 0, *np.linspace(0, 1, COMM.size)[1:]][
        COMM.rank : COMM.rank + 2
    ]  # the first is empty
    rows, times = (slice(*(round(n * end) for end in ends)) for n in (N, 5))
    options = OPTIONS | {"columns": EXPOSURES}
    assert_same_study(
        xc.analyze(TABLE[rows], comm=COMM, **options), xc.analyze(TABLE, **options), "rows"
    )
    study = xc.analyze(GRID.isel(time=times), comm=COMM, **OPTIONS)
    assert_same_study(study, xc.analyze(GRID, **OPTIONS), "times")
    with pytest.raises(ValueError, match="psu needs all the rows in one process"):
        xc.analyze(TABLE[rows], comm=COMM, weights="w", psu="id", **options)
    with pytest.raises(ValueError, match="given the same rows"):
        xc.analyze(TABLE, comm=COMM, **options)
    with pytest.raises(ValueError, match="split along its first dimension"):
        xc.analyze(GRID.isel(lat=[COMM.rank]), comm=COMM, **OPTIONS)
    twice = TABLE.assign(id=TABLE["id"] % (N - 2))[rows]
    assert "in 4 rows" in xc.analyze(twice, id="id", comm=COMM, **options).cautions[0]


def command(line):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(HOME), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        return main(line.split()), out.getvalue(), err.getvalue()


def commands_write_once_and_fail_together():
    line = "analyze {} --columns lead,cadmium --log --k 2 --bootstraps 0 --out cli --overwrite"
    status, out, _ = command(line.format("a.csv") + " --mpi")
    assert (status, bool(out)) == (0, COMM.rank == 0)
    assert command("assign cli parts --out assigned.csv --mpi")[0] == 0
    before = {path: path.read_bytes() for path in (HOME / "cli").rglob("*") if path.is_file()}
    assert (
        pd.read_csv(HOME / "assigned.csv").iloc[:, :2].equals(pd.read_csv(HOME / "cli/labels.csv"))
    )

    def on_last_rank(target, error):
        is_last = COMM.rank == COMM.size - 1
        return mock.patch(target, side_effect=error) if is_last else contextlib.nullcontext()

    nothing = contextlib.nullcontext
    for data, flags, fault, message in (
        ("a.csv", "", nothing(), "Give --mpi"),
        ("a.csv", "--mpi --method ward", nothing(), "all the rows in one process"),
        ("bad.csv", "--mpi --memory 1MB", nothing(), "row 3993 is 'oops'"),
        ("parts", "--mpi", on_last_rank("shutil.disk_usage", OSError("gone")), "gone"),
        ("parts", "--mpi", on_last_rank("xpcluster._study.labels.write_csv", OSError("no")), "no"),
    ):
        with fault, no_figures:
            status, _, err = command(f"{line.format(data)} {flags}")
        assert (status, err.count("\n")) == (2, 1), err
        assert message in err
    COMM.barrier()
    assert before == {
        path: path.read_bytes() for path in (HOME / "cli").rglob("*") if path.is_file()
    }


if __name__ == "__main__":
    if COMM.rank == 0:
        write_files()
    COMM.barrier()
    commands_write_once_and_fail_together()  # first, to show that the communicator is still usable
    files_are_shared_out()
    tables_are_each_ranks_own()
    print(f"rank {COMM.rank} passed")
