"""Of many variables, a study shows the few that tell its clusters apart, and says so."""

import logging

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.plot.drawn import ticks
from tests.study.cohorts import quick, report_of
from xpcluster._study.figures import _planned

SELECTED = (
    "the 24 of the 60 numeric variables with the largest share of their variance between clusters, "
    "selected after clustering"
)


def metabolites(n=90, p=60):
    random = np.random.default_rng(0)
    logs = random.normal(size=(n, p))
    logs[:, 1::3] += np.outer(np.arange(n) % 3, np.linspace(1, 4, len(range(1, p, 3))))
    return pd.DataFrame(np.exp(logs)).add_prefix("m")


def wide(frame, **options):
    return quick(frame, **{"columns": None, "k": 3, "nstart": 3} | options)


def eta_squared(values, labels):
    within = ((values - values.groupby(labels).transform("mean")) ** 2).sum()
    return (1 - within / ((values - values.mean()) ** 2).sum()).sort_values(ascending=False)


def drawn(study, name):
    return {each: draw for each, _, _, draw in _planned(study._findings)}[name](Figure())


def test_the_reader_gets_the_most_telling_and_the_csv_files_all(tmp_path):
    study = wide(frame := metabolites())
    top = list(eta_squared(np.log(frame), study.labels).index[:24])
    page, tables = report_of(study, tmp_path), tmp_path / "report/tables"
    assert SELECTED in study.methods
    assert f"Shown are {SELECTED}. exposures.csv has every variable." in page
    assert page.count("Mean (SD)") == 24
    lines = (tables / "exposures.md").read_text("utf-8").splitlines()
    assert [line.split("**")[1] for line in lines if line.startswith("| **")] == top
    assert set(frame) <= set(pd.read_csv(tables / "exposures.csv")["Variable"])
    assert set(frame) == set(pd.read_csv(tables / "exposures-unrounded.csv")["variable"])
    assert list(study.exposures.comparisons.index) == list(frame)

    assert ticks(drawn(study, "profiles").yaxis) == top
    assert [ax.get_title() for ax in drawn(study, "boxplots").axes] == top
    (image,) = drawn(study, "correlations").images
    np.testing.assert_allclose(image.get_array(), np.log(frame[top]).corr(), atol=1e-12)
    singular = np.linalg.svd(xc.scale(np.log(frame)), compute_uv=False) ** 2
    assert drawn(study, "clusters").get_xlabel() == f"PC1 ({singular[0] / singular.sum():.1%})"
    noted = [name for name, _, notes, _ in _planned(study._findings) if SELECTED in " ".join(notes)]
    assert noted == ["profiles", "boxplots", "correlations"]


@pytest.mark.parametrize(
    "options", [{"missing": "mean"}, {"missing": "keep", "method": "pam", "metric": "gower"}]
)
def test_shares_are_of_the_values_as_clustered(tmp_path, options):
    frame = metabolites()
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1)
    study, logs = wide(frame, **options), np.log(frame)
    report_of(study, tmp_path)
    logs = logs.fillna(logs.mean()) if options["missing"] == "mean" else logs
    expected = eta_squared(logs, study.labels)
    ranking = pd.read_csv(tmp_path / "report/tables/ranking.csv")
    assert ranking["variable"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(ranking["share_between_clusters"], expected, atol=1e-10)


def test_categories_stay_in_the_table(tmp_path):
    frame = metabolites().assign(site=["north", "south"] * 45)
    study = wide(frame, method="pam", metric="gower", columns="site,m*")
    page = report_of(study, tmp_path)
    assert "So are all categorical variables." in page
    assert "north" in page


def test_correlations_of_a_file_on_disk(tmp_path):
    frame = metabolites(6000)
    np.save(tmp_path / "a.npy", frame.to_records(index=False))
    with xc.config(memory="8 MB"):
        study = wide(tmp_path / "a.npy")
    assert "describe a random sample" in study.methods
    top = eta_squared(np.log(frame), study.labels).index[:24]
    (image,) = drawn(study, "correlations").images
    np.testing.assert_allclose(image.get_array(), np.log(frame[top]).corr(), atol=1e-9)


def test_box_plots_of_many_clusters_have_all_that_the_caption_says():
    assert len(drawn(wide(metabolites(), k=12, min_cell=1), "boxplots").axes) == 24


def test_one_cluster_ranks_nothing(tmp_path):
    study = quick(metabolites(), columns=None, k=None, method="dbscan", eps=100)
    assert "the first 24 of the 60 numeric variables" in report_of(study, tmp_path)
    assert "selected after" not in study.methods
    assert not (tmp_path / "report/tables/ranking.csv").exists()


def test_fifty_variables_are_all_shown(tmp_path):
    page = report_of(wide(metabolites(p=50)), tmp_path)
    assert page.count("Mean (SD)") == 50
    assert "numeric variables" not in page


def test_twins_are_found_across_blocks_of_columns(monkeypatch):
    monkeypatch.setattr("xpcluster._study.patterns._PAIRED_COLUMNS", 7)
    frame = metabolites()
    frame = frame.assign(m58=frame["m9"] * 3, m20=1 / frame["m15"])
    assert wide(frame)._findings.patterns.twins == [("m9", "m58"), ("m15", "m20")]


def test_a_large_table_logs_its_stages(caplog, monkeypatch):
    with caplog.at_level(logging.INFO, "xpcluster.progress"):
        wide(metabolites())
        assert not caplog.messages
        monkeypatch.setattr("xpcluster._study.stages._ANNOUNCED_CELLS", 90 * 60)
        wide(metabolites())
    assert caplog.messages == [
        "preparing a table of 90 rows and 60 columns",
        "clustering 90 rows",
        "describing 3 clusters",
    ]


def test_the_verdict_says_that_many_columns_shrink_the_margin():
    random, group = np.random.default_rng(0), np.arange(120) % 2
    X = random.normal(size=(120, 600))
    X[:, :40] += 1.5 * group[:, None]
    study = wide(pd.DataFrame(X).add_prefix("m"), k=2, log=False, bootstraps=19)
    assert study.labels.tolist() == (group + 1).tolist()
    assert "But 600 columns make all widths small" in repr(study)
    assert "continuum" not in repr(study)
