"""Files that do not fit the memory budget give what they give in memory."""

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick

N, SMALL = 8000, "2 MB"


@pytest.fixture(scope="module")
def frame():
    frame = cohort(N)[["id", *EXPOSURES, "age"]]
    frame.loc[5::50, "lead"] = np.nan
    return frame


def saved(frame, path):
    if path.suffix == ".npy":
        np.save(path, frame.to_records(index=False))
    else:
        pytest.importorskip("pyarrow")
        frame.to_parquet(path)
    return path


@pytest.mark.parametrize(("name", "missing"), [("a.npy", "drop"), ("a.parquet", "mean")])
def test_blocks_give_the_study_of_the_whole(frame, tmp_path, name, missing):
    path, options = saved(frame, tmp_path / name), {"covariates": "age", "nstart": 2}
    whole = quick(frame, missing=missing, **options)
    with xc.config(memory=SMALL):
        study = quick(path, columns=None, missing=missing, **options)
        assignment = study.model.assign(path)
        assignment.save(tmp_path / "assigned.csv")

    assert "describe a random sample" in study.methods
    assert "random sample" in study.exposures.notes[0]
    assert study.columns == EXPOSURES
    assert study.labels.equals(whole.labels)
    assert study.excluded_rows.to_dict() == whole.excluded_rows.to_dict()
    assert study.wss == pytest.approx(whole.wss, rel=1e-10)
    written = pd.read_csv(tmp_path / "assigned.csv", dtype="Int64")
    assert written["id"].tolist() == frame["id"].tolist()
    assert written["cluster"].equals(whole.labels)


def test_one_code_among_all_the_rows_stops_the_run(frame, tmp_path):
    coded = frame.assign(cadmium=frame["cadmium"].mask(frame.index == N - 2, -999))
    path = saved(coded, tmp_path / "a.npy")
    with xc.config(memory=SMALL):
        with pytest.raises(ValueError, match="'cadmium' holds -999"):
            quick(path, out=tmp_path / "out")
        assert pd.isna(quick(path, na=-999, nstart=1).labels[N - 2])
    assert list(tmp_path.iterdir()) == [path]


def test_a_method_that_needs_every_row_in_memory_names_the_alternatives(frame, tmp_path):
    path = saved(frame, tmp_path / "a.npy")
    with xc.config(memory=SMALL), pytest.raises(MemoryError, match="micro_clusters"):
        quick(path, method="average")


def test_an_approximate_tree_says_that_it_is(frame):
    study = quick(frame.head(600), method="ward", micro_clusters=40)
    assert "approximate" in study.methods
    assert "approximate" in repr(study)
    assert (study.labels == quick(frame.head(600), method="ward").labels).mean() > 0.98
