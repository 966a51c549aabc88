"""A study of a survey equals the library's calls, which are held to R's."""

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick, report_of

DESIGN = {"weights": "wt", "strata": "stratum", "psu": "psu"}
ADULTS = {"where": "age >= 40", "covariates": "bmi,sex", "tests": True, **DESIGN}


def survey(n=300):
    """One PSU has nobody of 40 or more, and another no lead."""
    frame = cohort(n, separation=1.0)
    row = frame.index
    frame = frame.assign(wt=1 + row % 7 * frame["lead"], stratum=row % 5, psu=row // 5 % 3)
    frame.loc[(frame["stratum"] == 1) & (frame["psu"] == 0), "age"] = 18
    frame.loc[(frame["stratum"] == 2) & (frame["psu"] == 1), "lead"] = np.nan
    return frame


def test_rows_that_are_not_clustered_stay_in_the_design():
    frame = survey()
    study = quick(frame, **ADULTS)
    assert study.labels.equals(quick(frame, where="age >= 40").labels)
    table = xc.table1(frame, study.labels, columns="bmi,sex", tests=True, clustered=[], **DESIGN)
    pd.testing.assert_frame_equal(study.covariates.comparisons, table.comparisons, rtol=1e-12)
    for own in (study.exposures, study.covariates):
        np.testing.assert_allclose(own.shares, table.shares, rtol=1e-12)
        assert "from 15 PSUs in 5 strata" in " ".join(own.notes)
    assert "not clustered kept in the design" in study.methods
    assert "the clustering and the figures are not" in study.methods


def test_blocks_give_the_same_selection_and_design(tmp_path):
    frame = survey(6000)
    frame.to_parquet(path := tmp_path / "a.parquet")
    options = {"nstart": 2, "limits": {"cadmium": 0.2}, **ADULTS}
    whole = quick(frame, **options)
    with xc.config(memory="1MB"):
        study = quick(path, **options)
        for option in ("sensitivity", "weighted_clustering", "save_rows"):
            with pytest.raises(ValueError, match=f"{option} needs all the rows in one process"):
                quick(path, **options, **{option: True})
    assert "describe a random sample" in study.methods
    assert study.methods.partition(" All observations")[0] in whole.methods
    assert study.labels.equals(whole.labels)
    assert study.flow.equals(whole.flow)
    np.testing.assert_allclose(study.exposures.shares, whole.exposures.shares, rtol=1e-9)
    pd.testing.assert_frame_equal(study.covariates.comparisons, whole.covariates.comparisons)
    with pytest.raises(ValueError, match="read in blocks"):
        _ = study.prepared


def test_weighted_clusters_are_those_of_the_library(tmp_path):
    frame = survey()
    study = quick(frame, weights="wt", weighted_clustering=True, k=range(2, 4), bootstraps=3)
    prepared = xc.prepare(frame, columns=EXPOSURES, log=True, weights="wt")
    fit = xc.kmeans(prepared.data, study.k, weights=prepared.weights, rng=1)
    assert (study.labels.dropna() == fit.labels + 1).all()
    assert not study.labels.equals(quick(frame, weights="wt", k=study.k).labels)
    assert study.wss == pytest.approx(fit.tot_withinss)
    widths = xc.silhouette(prepared.data, fit, weights=prepared.weights)
    assert study.silhouette.mean == pytest.approx(widths.mean)
    assert study.stability.weighted
    assert study.model.assign(frame).labels.equals(study.labels)
    np.testing.assert_allclose(study._findings.profiles.shifts, fit.centers, atol=1e-9)
    np.testing.assert_allclose(study.model.means, prepared.data.mean(), atol=1e-9)
    assert "deviations used to standardize were weighted by wt" in report_of(study, tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (DESIGN | {"psu": "lonely"}, "Stratum 4 has only one PSU"),
        ({"psu": "psu"}, "psu needs `weights` too"),
        ({"weighted_clustering": True}, "weighted_clustering needs `weights` too"),
        ({"weights": "wt", "weighted_clustering": True, "method": "ward"}, "cannot weigh"),
    ],
)
def test_a_faulty_design_is_refused_before_the_clustering(options, message, monkeypatch):
    monkeypatch.setattr("xpcluster._study.study.cluster", None)
    frame = survey()
    with pytest.raises(ValueError, match=message):
        quick(frame.assign(lonely=frame["psu"].mask(frame["stratum"] == 4, 0)), **options)
