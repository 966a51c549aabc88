"""Files that do not fit the memory budget give what they give in memory."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick
from xpcluster._study.figures import _planned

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
    assert written["cluster"].equals(whole.labels.astype("Int64"))


@pytest.mark.parametrize("more", [{"tests": True}, {"weights": "wt"}])
def test_a_cluster_of_ten_is_described_from_all_its_rows(frame, tmp_path, more):
    random = np.random.default_rng(0)
    frame = frame.assign(sex=random.integers(1, 3, N), wt=random.integers(0, 9, N) + 0.0)
    frame.loc[700:709, EXPOSURES] *= 1e6
    frame.loc[N - 1, "sex"] = 3
    options = {
        "k": 3,
        "nstart": 5,
        "covariates": "age,sex",
        "smd": True,
        "limits": {"mercury": 0.3},
    }
    options |= {"stats": ["median_range", "geometric", "detected"], "min_detected": 0.5, **more}
    whole = quick(frame, **options)
    with xc.config(memory=SMALL):
        study = quick(saved(frame, tmp_path / "a.npy"), **options)

    assert study.sizes[3] == 9  # one lacks lead
    for ours, theirs in ((study.exposures, whole.exposures), (study.covariates, whole.covariates)):
        assert ours.sizes.equals(theirs.sizes)
        assert ours.notes[1:] == theirs.notes
        pd.testing.assert_frame_equal(ours.comparisons, theirs.comparisons, rtol=1e-9)
        sampled = theirs.numbers.eval("statistic in ['q1', 'median', 'q3'] and cluster != '3'")
        pd.testing.assert_frame_equal(ours.numbers[~sampled], theirs.numbers[~sampled], rtol=1e-9)
        pd.testing.assert_frame_equal(ours.numbers[sampled], theirs.numbers[sampled], rtol=0.15)
    assert study.methods.partition(" All observations")[0] in whole.methods


def test_the_detection_screen_counts_all_rows(frame, tmp_path):
    limit = frame["mercury"].quantile(0.3003)
    with xc.config(memory=SMALL):
        options = {"limits": {"mercury": limit}, "min_detected": 0.7, "nstart": 1}
        study = quick(saved(frame, tmp_path / "a.npy"), **options)
    detected = 100 * (frame["mercury"] >= limit).mean()
    assert study.excluded_columns["mercury"] == f"{detected:.2f}% detected, under the 70% required"


def test_an_identifier_that_repeats_only_in_later_blocks_is_not_the_id(frame, tmp_path):
    sites = frame.drop(columns="id").assign(site_id=np.arange(N) % (N - 2))
    path = saved(sites, tmp_path / "a.npy")
    with xc.config(memory=SMALL):
        assert quick(path, nstart=1).model.id is None
        assert "repeated or empty in 4 rows" in quick(path, id="site_id", nstart=1).cautions[0]


def test_a_code_for_all_columns_is_queried_however_rare(frame, tmp_path):
    ages = frame.assign(age=np.r_[np.resize([20, 30, 41, 80], N - 1), 77])
    with xc.config(memory=SMALL), pytest.raises(ValueError, match="in 'age' it is like the other"):
        quick(saved(ages, tmp_path / "a.npy"), covariates="age", na=77)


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
    exact = quick(frame.head(600), method="ward")
    assert (study.labels.dropna() == exact.labels.dropna()).mean() > 0.98


def test_profiles_and_correlations_are_of_all_rows(frame, tmp_path):
    frame = frame.dropna().reset_index(drop=True)
    frame.loc[700:709, EXPOSURES] *= 1e6  # a sample has all of these, so far more than their share
    with xc.config(memory=SMALL):
        study = quick(saved(frame, tmp_path / "a.npy"), k=3, nstart=5)
    logs = np.log(frame[EXPOSURES])
    means = ((logs - logs.mean()) / logs.std()).groupby(study.labels).mean()
    drawings = {name: draw for name, _, _, draw in _planned(study._findings)}
    for name, expected in ("profiles", means.T), ("correlations", logs.corr()):
        (image,) = drawings[name](Figure()).images
        np.testing.assert_allclose(image.get_array(), expected, atol=1e-9)


@pytest.mark.parametrize("values", [1, 5])
def test_too_few_values_to_describe_are_judged_from_all_rows(frame, tmp_path, monkeypatch, values):
    monkeypatch.setattr("xpcluster._study.large._SAMPLE_ROWS", 1000)
    frame = frame.dropna().reset_index(drop=True)
    frame.loc[:3999, EXPOSURES] *= 1e6
    frame.loc[values:3999, "arsenic"] = np.nan
    whole = quick(frame, missing="mean", nstart=2)
    with xc.config(memory=SMALL):
        study = quick(saved(frame, tmp_path / "a.npy"), missing="mean", nstart=2)
    assert study._findings.profiles.sparse.to_numpy().sum() == (values < 5)
    np.testing.assert_allclose(study.model.means, whole.model.means, atol=1e-9)
    assert type(study.model.rule) is type(whole.model.rule)


def test_blocks_give_the_composition_of_the_whole(frame, tmp_path):
    signed = frame.assign(lead=frame["lead"].mask(frame.index % 97 == 0, -0.001))
    path = saved(signed, tmp_path / "a.npy")
    options = {"composition": "shares", "parts": "lead,cadmium", "negatives": "zero", "nstart": 2}
    whole = quick(signed, **options)
    with xc.config(memory=SMALL):
        study = quick(path, **options)
        with pytest.raises(ValueError, match="'robust' needs a table"):
            quick(path, scaling="robust")
    assert "describe a random sample" in study.methods
    assert study.labels.equals(whole.labels)
    count = int((signed["lead"] < 0).sum())
    assert f"Negative values (n = {count:,}) were set to 0" in study.methods
    assert "lead and cadmium were expressed as shares" in study.methods
    assert "but were clustered as shares" in " ".join(study.exposures.notes)


@pytest.mark.parametrize("k", [2, 3])
def test_blocks_replace_zeros_by_half_the_least_of_all_rows(frame, tmp_path, k):
    frame = frame.assign(cadmium=frame["cadmium"].mask(frame.index % 97 == 0, 0))
    frame.loc[[N - 2, 5], "cadmium"] = 0.01234, 1e-5  # the second lacks lead
    if k == 3:  # a cluster too small to show
        frame.loc[N - 2, ["lead", "mercury", "arsenic"]] = 1e150
    options = {"zeros": "half-minimum", "k": k, "nstart": 5}
    whole = quick(frame, **options)
    with xc.config(memory=SMALL):
        study = quick(saved(frame, tmp_path / "a.npy"), **options)
    assert study.labels.equals(whole.labels)
    assert study.wss == pytest.approx(whole.wss, rel=1e-10)
    assert study.model.recipe.variables[1].zero == {2: 0.00617, 3: 0.006}[k]
    returned = study.model.assign(frame).labels == study.labels
    assert study.model.agreement == returned.sum() / study.labels.count()
