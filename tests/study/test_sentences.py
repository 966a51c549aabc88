"""What a study says is true of what it did."""

import re

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick, report_of


def speciation(n=300):
    """Four species that are measured, and three that are mostly a filled-in limit."""
    random = np.random.default_rng(0)
    mass = random.lognormal(2.5, 0.6, n)
    frame = pd.DataFrame({name: mass * random.lognormal(-2, 0.3, n) for name in "ABCD"})
    for name in ("selenium", "arsenic", "barium"):
        frame[name] = np.where(random.random(n) < 0.9, 0.002, random.uniform(0.004, 0.006, n))
    return frame.assign(mass=mass).round(5)


def test_fill_values_are_judged_before_the_division(tmp_path):
    study = xc.analyze(
        speciation(), divide_by="mass", covariates="mass", log=True, k=2, bootstraps=0
    )
    assert "One value fills most rows of 'selenium', 'arsenic', 'barium', as" in study.cautions[0]
    assert study.exposures.notes == ("Values were divided by mass.",)
    page = report_of(study, tmp_path)
    assert page.count("largely through fill values") == 2
    assert not re.search("(?i)(high|low) in (selenium|arsenic|barium)", page)
    assert "original units" not in page
    assert "the values that were clustered were prepared with mass" in page


def test_a_cluster_of_identical_rows_is_no_profile(tmp_path):
    frame = cohort(200, p=8, separation=0.0)
    names = list(frame.columns[1:9])
    frame.loc[:38, names] = (frame[names].median() / 30).round(4).to_numpy()
    study = quick(frame, columns=names)
    assert study.cautions[0].startswith("Cluster 1 is 39 identical rows: they agree in every")
    assert "Cluster 1 is wholly made of identical rows" in repr(study)
    assert "Identical rows, which look filled in" in report_of(study, tmp_path)

    name, value = re.search(r"na=\{'(\w+)': \[(.*)\]\}", study.cautions[0]).groups()
    again = quick(frame, columns=names, na={name: float(value)})
    assert again.labels.isna().sum() == 39
    assert again.cautions == ()


def test_rows_alike_by_chance_or_by_non_detection_are_not_called_filled_in():
    random = np.random.default_rng(0)
    coarse = pd.DataFrame(random.normal(20, 1.5, (3000, 2)).round(), columns=["a", "b"])
    assert not any("identical" in c for c in quick(coarse, columns="a,b", nstart=1).cautions)
    frame = cohort()
    frame.loc[:39, EXPOSURES] = 0.001
    (said,) = (c for c in quick(frame, limits=0.002).cautions if "identical" in c)
    assert said.startswith("Cluster 1 is 40 identical rows: each of their values is a non-detect")


def test_every_share_is_labelled_weighted_or_unweighted(tmp_path):
    frame = cohort()
    frame["wt"] = np.where(quick(frame).labels == 1, 3.5, 1.0)
    study = quick(frame, weights="wt")
    page = report_of(study, tmp_path)
    assert "Rows Unweighted share Weighted share" in page
    for number, size in study.sizes.items():
        weighted = frame["wt"][study.labels == number].sum() / frame["wt"].sum()
        assert f"Cluster {number} {size} {size / 120:.1%} {weighted:.1%}" in page
        assert f"{number}: {weighted:.1%}" in repr(study)


def test_the_methods_tell_only_of_steps_that_changed_something():
    frame = cohort()
    frame.loc[3, "age"] = -9
    options = {"na": [-999, -9, "lost"], "limits": 1e-9, "substitute": "half", "missing": "median"}
    study = quick(frame, covariates="age", **options)
    assert "We read -9 as missing in age." in study.methods
    for absent in ("999", "lost", "limit", "median", "excluded", "divided"):
        assert absent not in study.methods
    assert study.exposures.notes == ()


def test_a_surveys_own_substitutes_are_not_claimed():
    frame = cohort().rename(columns={"mercury": "LBXTHG"})
    low = frame["LBXTHG"] < 0.28
    frame = frame.assign(LBXTHG=frame["LBXTHG"].mask(low, 0.2), LBDTHGLC=low * 1)
    study = quick(frame, columns="lead,LBXTHG", limits={"lead": 0.5})
    ours = (
        f"(n = {(frame['lead'] < 0.5).sum()}) were replaced by the limit divided by the square root"
    )
    theirs = (
        f"(n = {low.sum()}) kept the substitutes that the data already held: {low.sum()} in LBXTHG."
    )
    for text in (study.methods, " ".join(study.exposures.notes)):
        assert ours in text
        assert theirs in text


def test_codes_for_sex_and_race_are_listed_and_not_clustered():
    frame = cohort()[EXPOSURES].assign(male=[0, 1] * 60, race=[1, 2, 3, 4] * 30)
    study = quick(frame, columns=None)
    assert study.columns == EXPOSURES
    assert "male and race (taken for codes of categories)" in repr(study)
    mixed = quick(frame, columns=None, method="ward", metric="gower")
    assert [v.name for v in mixed.model.recipe.variables if v.categorical] == ["male", "race"]
    assert (
        len(quick(frame, columns=None, log=False, method="ward", metric="braycurtis").columns) == 6
    )


@pytest.mark.parametrize("detected", [1.0, 0.4])
def test_one_skewed_or_censored_cloud_gives_no_evidence_of_groups(detected):
    random = np.random.default_rng(0)
    values = np.exp(random.normal(size=(300, 1)) * 0.6 + random.normal(size=(300, 4)) * 0.8)
    frame = pd.DataFrame(values, columns=EXPOSURES)
    options = {"limits": np.quantile(values, 0.6)} if detected < 1 else {"log": False}
    study = quick(frame, bootstraps=5, nstart=3, **options)
    assert "There is no evidence of distinct groups" in repr(study)
    assert f"p = {study.stability.p_value:.2g}" in repr(study)


@pytest.mark.parametrize("na", [9999999, {"smokes": 9999999}])
def test_a_code_behind_a_value_label_is_read_as_missing(tmp_path, na):
    frame = cohort(120)[EXPOSURES].assign(smokes=[1, 2, 2, 9999999] * 30)
    labels = {"smokes": {1: "yes", 2: "no", 9999999: "Refused"}}
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, value_labels=labels)
    study = quick(path, covariates="smokes", na=na)
    assert 'We read 9999999 ("Refused") as missing in smokes.' in study.methods
    assert "Refused" not in study.covariates.to_markdown()

    mixed = quick(path, columns=[*EXPOSURES, "smokes"], method="mixture", na=na)
    assert mixed.model.assign(path).labels.equals(mixed.labels)


def test_names_may_come_by_number_and_scaling_by_column():
    frame = cohort()
    study = quick(frame, cluster_names={2: "high", 1: "low"}, scale="lead")
    assert study.named_labels.cat.categories.tolist() == ["low", "high"]
    assert "Values of lead were standardized" in study.methods
    data = xc.prepare(frame, columns=EXPOSURES, log=True, scale="lead").data
    assert study.wss == pytest.approx(xc.wss(data, study.labels))


def test_assign_counts_what_it_imputed_and_sees_no_shift_in_it():
    frame = cohort(600)
    found = quick(frame, missing="median").model.assign(frame.assign(mercury=np.nan))
    assert any("missing for 'mercury' in 100% of the rows" in each for each in found.cautions)
    assert not any("Unlike the study's rows" in each for each in found.cautions)


def test_the_studys_own_rows_have_not_shifted_however_many_were_imputed():
    frame = cohort(2000)
    frame.loc[300:, "mercury"] = np.nan
    found = quick(frame, missing="median", log=False, nstart=2).model.assign(frame)
    assert not any("Unlike the study's rows" in each for each in found.cautions)


@pytest.mark.parametrize("code", [99, 99.0, "99"])
def test_a_number_is_a_code_among_text_too(tmp_path, code):
    frame = cohort().assign(site=["North", "South", "East", "99"] * 30)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert xc.read_table(path, na={"site": code})["site"].count() == 90
    for data in (frame, path):
        study = quick(data, covariates="site", na={"site": code})
        assert set(study.covariates.numbers["level"].dropna()) == {"North", "South", "East"}
        assert "as missing in site" in study.methods
