"""Labels go on to the next step: a join, or a regression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import xpcluster as xc
from tests.study.cohorts import cohort, quick, report_of


@pytest.mark.parametrize("options", [{}, {"method": "dbscan", "k": None, "eps": 1.1}])
@pytest.mark.parametrize("missing", [0, 3])
def test_a_regression_takes_the_lowest_cluster_as_its_reference(options, missing):
    frame = cohort(separation=6.0)
    frame.loc[: missing - 1, "lead"] = np.nan
    frame.loc[50, "cadmium"] *= 300  # noise, to DBSCAN
    study = quick(frame, cluster_names="low,high", **options)
    assert (study.labels == -1).any() == bool(options)
    lowest = frame["age"][study.labels == 1].mean()
    for labels in (study.labels, study.named_labels):
        fit = smf.ols("age ~ C(cluster)", frame.assign(cluster=labels)).fit()
        assert (fit.nobs, fit.params["Intercept"]) == (120 - missing, pytest.approx(lowest))


def test_cluster_names_reach_the_labels_and_a_new_cohort(tmp_path):
    frame = cohort()
    frame.loc[4, "lead"] = np.nan
    study = quick(frame, cluster_names="low,high")
    report_of(study, tmp_path)
    found = xc.Model.load(tmp_path / "report").assign(frame)
    found.save(tmp_path / "new.csv")
    expected = study.labels.map({1: "low", 2: "high"}).fillna("").tolist()
    for path in (tmp_path / "report/labels.csv", tmp_path / "new.csv"):
        assert pd.read_csv(path)["cluster_name"].fillna("").tolist() == expected
    assert found.named_labels.equals(study.named_labels)


def test_ids_join_back_and_the_run_says_if_one_had_to_be_escaped(tmp_path):
    frame = cohort().assign(id=[f"-{at / 4:.2f}_130.5" for at in range(120)])
    study = quick(frame)
    report_of(study, tmp_path)
    assert len(frame.merge(pd.read_csv(tmp_path / "report/labels.csv"), on="id")) == 120
    assert study.cautions == ()

    frame.loc[7, "id"] = '=HYPERLINK("x")'
    for result in (quick(frame), study.model.assign(frame)):
        assert "could run the id 'id' as a formula in 1 row" in result.cautions[0]
