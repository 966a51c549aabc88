"""Labels, settings, dates, sensitivity, and what a reviewer looks for in the report."""

import tomllib
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick, report_of
from xpcluster._read.text_dates import read_days
from xpcluster._study.figures import _planned


def daily(n=120):
    return cohort(n).drop(columns="id").assign(Date=pd.date_range("2020-01-01", periods=n))


def test_labels_come_from_the_file_and_the_options(tmp_path):
    frame = cohort().assign(race=[1, 2, 3] * 40, age=lambda f: f["age"].clip(upper=70))
    labels = {"lead": "Lead", "cadmium": "Metal", "mercury": "Metal", "age": "Age", "race": "Race"}
    frame.to_stata(
        path := tmp_path / "a.dta", variable_labels=labels, value_labels={"age": {70: "70 or more"}}
    )
    options = {
        "covariates": "age,race",
        "names": {"lead": "Pb"},
        "value_labels": {"race": {"3": "C", 1: "A or B", 2.0: "A or B"}},
        "stats": {"lead": "geometric"},
        "families": {"Toxic": "mercury,lead"},
    }
    study = quick(path, **options)
    assert "(Pb, Metal (cadmium), Metal (mercury) and arsenic)" in study.methods
    assert study.covariates.to_frame().loc["Race", "Overall"].to_dict() == {
        "": "",
        "C": "40 (33.3%)",
        "A or B": "80 (66.7%)",
    }
    assert 'In Age, the file labels 70 as "70 or more".' in study.covariates.notes
    assert study.exposures.to_frame().loc["Pb"].index.tolist() == ["", "Geometric mean (GSD)"]
    headings = [row.label for row in study._findings.typeset_exposures.grid.rows if row.heading]
    assert headings == ["Toxic:", "Metal (mercury)", "Pb", "Other:", "Metal (cadmium)", "arsenic"]
    for wrong, message in (
        ({"value_labels": {"race": {1: "A"}}}, "'race' holds '2', '3', with no label"),
        ({"value_labels": {"sex": {1: "A"}}}, "'sex' is not among"),
        ({"value_labels": {"lead": {1: "A"}}}, "clustered as a measurement"),
        ({"families": {"a": "lead", "b": "l*"}}, "'lead' is in a and in b"),
        ({"stats": {"bmi": "geometric"}}, "'bmi' is not among"),
    ):
        with pytest.raises(ValueError, match=message):
            quick(path, **options | wrong)


def test_the_saved_settings_repeat_the_study(tmp_path, no_figures):
    cohort().to_csv(path := tmp_path / "a.csv", index=False)
    options = {"k": range(2, 4), "na": {"lead": np.float32(-9)}, "names": {"lead": 'a "b"\n[c]'}}
    options |= {"where": "age > 25", "cluster_names": pd.Series({2: "high", 1: "low"}), "rng": 7}
    study = quick(path, out=(one := tmp_path / "one"), **options)
    text = (saved := one / "settings.toml").read_text()
    assert str(tmp_path) not in text
    assert tomllib.loads(text)["names"] == options["names"]
    again = xc.analyze(path, settings=saved, out=(two := tmp_path / "two"))
    for name in ("labels.csv", "model.json", "settings.toml", "tables/exposures.csv"):
        assert (one / name).read_bytes() == (two / name).read_bytes()
    assert again.methods == study.methods
    assert "natural-log" not in xc.analyze(path, settings=saved, log=False, k=2).methods
    for text, message in ("out = 'x'", "cannot set out"), ("k =", "not TOML"), ("lg = 1", "log"):
        saved.write_text(text)
        with pytest.raises((ValueError, TypeError), match=message):
            xc.analyze(path, settings=saved)


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["03/04/2020", "13/04/2020"], "2020-04-03"),
        (["3/4/2020 18:00", "4/13/2020 7:30"], "2020-03-04"),
        (["2020-03-04T23:30:00-05:00", None], "2020-03-04"),
        (["04-Mar-2020"], "2020-03-04"),
        (["13.01.99", "31.12.01"], "1999-01-13"),
    ],
)
def test_dates_are_read_if_one_order_fits(texts, first):
    days = read_days(pd.Series(texts, name="date"))
    assert days[0] == pd.Timestamp(first)
    assert days.isna().tolist() == [text is None for text in texts]


def test_read_table_gives_dates_only_where_the_text_is_plain(tmp_path):
    plain = {
        "Date": ["3/4/2020", "", "4/13/2020"],
        "at": ["2020-03-04 07:30", "2020-03-04T23:59:59.25", "2020-03-05"],
    }
    others = {
        "ambiguous": ["03/04/2020", "04/03/2020", "05/03/2020"],
        "short": ["13-01-99", "31-12-01", "14-01-99"],
        "zoned": ["2020-03-04T23:30:00-05:00"] * 3,
        "stray": ["2020-03-04", "2020-03-05", "lost"],
        "sample_id": ["2020-01-11", "2020-01-12", "2020-01-13"],
    }
    pd.DataFrame(plain | others).assign(x=1.5).to_csv(path := tmp_path / "a.csv", index=False)
    frame = xc.read_table(path)
    for name, texts in plain.items():
        assert frame[name].equals(pd.Series(pd.to_datetime(texts, format="mixed"), dtype="M8[us]"))
    assert frame[list(others)].to_dict("list") == others
    for keeping in {"dates": False}, {"text": "at"}:
        assert xc.read_table(path, **keeping)["at"].tolist() == plain["at"]


def test_ambiguous_dates_are_never_guessed():
    frame = daily().assign(Date=[f"{1 + n % 12:02}/{1 + n // 12:02}/2020" for n in range(120)])
    study = quick(frame)
    assert study.seasons is None
    assert "More than one order of day, month and year" in study.cautions[0]
    with pytest.raises(ValueError, match="More than one order"):
        quick(frame, date="Date")
    assert "from 2020-01-01 to 2020-10-12" in quick(frame, date_format="%d/%m/%Y").methods
    assert quick(daily().rename(columns={"Date": "birth_date"})).seasons is None
    assert quick(daily(), date=False).seasons is None


def test_seasons_weekdays_a_calendar_and_a_lost_period():
    frame = daily()
    frame.loc[frame["Date"].dt.month.isin([2, 3]), "lead"] = np.nan
    study = quick(frame, id="Date")
    assert any("every row of 2020-02 to 2020-03 (60 rows)" in each for each in study.cautions)
    assert "every observation of 2020-02 to 2020-03" in study.methods
    assert "every observation" not in quick(frame, where="lead is not missing").methods
    counts = study.seasons.numbers.query("statistic == 'count' and cluster == '2'")
    days = frame["Date"][study.labels == 2]
    expected = days.dt.day_name().value_counts().to_dict()
    expected |= {
        "December to February": sum(days.dt.month == 1),
        "March to May": sum(days.dt.month == 4),
    }
    assert counts[counts["value"] > 0].set_index("level")["value"].to_dict() == expected

    drawings = {name: draw for name, _, _, draw in _planned(study._findings)}
    cells = drawings["calendar"](Figure()).collections[0].get_array()
    assert cells.T.compressed().tolist() == study.labels.fillna(0).tolist()
    assert cells.mask[:, 0].tolist() == [True] * 2 + [False] * 5  # 2020 began on a Wednesday
    twice, row = pd.concat([frame, frame[:1]], ignore_index=True), frame.index
    for table, id, is_drawn in (
        (frame.assign(id=frame.index), None, False),
        (frame.assign(id=frame.index), "id,Date", False),
        (twice, None, False),
        (frame, None, False),  # with ages
        (series := frame[["Date", *EXPOSURES]], None, True),
        (series.assign(Date=series["Date"][0] + pd.to_timedelta(row**2, "D")), None, False),
        (frame, "Date", True),
        (frame.assign(site="A"), "site,Date", True),
    ):
        drawn = [name for name, *_ in _planned(quick(table, id=id)._findings)]
        assert ("calendar" in drawn) == is_drawn


@pytest.mark.parametrize("composition", ["clr", "shares"])
def test_a_composition_is_numbered_by_size_in_any_order_of_columns(composition):
    frame = cohort()[EXPOSURES]
    options = {"composition": composition, "log": False, "scale": False, "k": 3}
    study = quick(frame, cluster_names=["a", "b", "c"], **options)
    assert study.sizes.is_monotonic_decreasing
    assert study.labels.equals(quick(frame.iloc[:, ::-1], **options).labels)
    assert "numbered by falling size" in study.methods
    assert any("named, by falling size" in each for each in study.cautions)
    assert "elatively high in" in study._repr_html_()


def test_each_variant_is_the_study_under_that_choice():
    frame = cohort(200, k=3, separation=1.0).assign(wt=np.arange(200) % 9 + 1)
    frame.loc[:19, "lead"], frame.loc[20, "arsenic"] = np.nan, 1e4
    options = {"k": 3, "limits": {"cadmium": 0.2}, "weights": "wt"}
    study = quick(frame, sensitivity=True, **options)
    table = study.sensitivity.set_index("analysis")
    assert study.labels.equals(quick(frame, **options).labels)
    logs = np.log(study.prepared.original)
    inliers = logs.index[((logs - logs.mean()).abs() <= 3 * logs.std()).all(axis=1)]
    choices = {
        "No log": {"log": False},
        "Non-detects as half the limit": {"substitute": "half"},
        "Non-detects as the limit": {"substitute": "limit"},
        "Missing values as medians": {"missing": "median"},
        "Missing values by regression": {"missing": "regression"},
        "Scaled by median and IQR": {"scaling": "robust"},
        "Without rows beyond 3 SD": {"where": f"id in {(inliers + 1).tolist()}"},
        "Weighted clustering": {"weighted_clustering": True},
        "Ward's method": {"method": "ward"},
        "k = 2": {"k": 2},
        "k = 4": {"k": 4},
        "Another seed": {"rng": 2},
    }
    assert table.index.tolist() == list(choices)
    for name, choice in choices.items():
        labels = quick(frame, **options | choice).labels
        found, row = xc.compare(study.labels, labels), table.loc[name]
        assert (row["rows"], row["adjusted_rand"]) == (labels.count(), found.adjusted_rand)
        counts = np.pad(found.table, [(0, 4 - size) for size in found.table.shape])
        most = max(counts[range(4), order].sum() for order in permutations(range(4)))
        assert row["changed"] == counts.sum() - most == row.filter(like="left_cluster").sum()


@pytest.mark.parametrize(
    "how",
    [
        {"method": "mixture", "nstart": 1, "columns": [*EXPOSURES, "sex"]},
        {"method": "mixture", "nstart": 1, "columns": [*EXPOSURES, "age"], "kinds": "age=count"},
        {"method": "ward", "metric": "manhattan", "zeros": "half-minimum"},
        {"method": "dbscan", "k": None, "eps": 1.0},
        {"composition": "clr", "log": False},
    ],
    ids=lambda how: how.get("method", "composition"),
)
def test_other_studies_have_variants_that_run(how):
    table = quick(cohort(), sensitivity=True, **how).sensitivity
    assert table["not_run"].isna().all()
    assert ("method" in set(table["choice"])) == (how.get("k", 2) is not None)


def test_a_variant_that_cannot_run_says_so(tmp_path):
    study = quick(cohort().assign(lead=lambda f: f["lead"] - 1), log=False, sensitivity=True)
    assert "Log Not run. Some values are 0 or less." in report_of(study, tmp_path)
    assert "(the log" not in study.methods


def test_the_excluded_are_compared_unless_that_would_show_a_row(tmp_path):
    frame = cohort()
    frame.loc[:19, "lead"] = np.nan
    report_of(quick(frame, covariates="age", where="bmi > 22"), tmp_path)
    numbers = pd.read_csv(tmp_path / "report/tables/excluded-unrounded.csv")
    means = numbers.query("statistic == 'mean'").set_index("cluster")["value"]
    ages = frame["age"][frame["bmi"] > 22]
    assert means.tolist() == pytest.approx(
        [ages.loc[20:].mean(), ages.loc[:19].mean(), ages.mean()]
    )
    frame.loc[50, EXPOSURES] *= 1e4
    page = report_of(quick(frame, covariates="age", k=3), tmp_path / "small")
    assert "not compared, because that could show the values of a few rows" in page


def test_the_methods_give_limits_and_references():
    frame = cohort().assign(lod=[0.2, 0.25] * 60, a=1.0, b=2.0)
    limits = {"lead": 0.5, "cadmium": "lod", "arsenic": 1e-9}
    study = quick(frame, columns=[*EXPOSURES, "a", "b"], limits=limits)
    assert "was 0.5 for lead and 0.2 to 0.25 for cadmium." in study.methods
    assert "We left out a and b (constant)." in study.methods
    assert {each.split()[0] for each in study.references} >= {"Lloyd", "Rousseeuw"}
    assert all(each.split()[0] in study.methods for each in study.references)


def test_the_folder_has_the_sweep_captions_and_rows_only_on_request(tmp_path, monkeypatch):
    def some(findings):
        wanted = ("profiles", "sensitivity")
        return [each for each in _planned(findings) if each[0] in wanted]

    frame = cohort().assign(wt=np.arange(120) % 3 + 1)
    options = {"covariates": "sex", "cluster_names": "low,=high", "weights": "wt"}
    options |= {"weighted_clustering": True, "families": {"$a_b$": "lead"}, "where": "id > 5"}
    monkeypatch.setattr("xpcluster._study.figures._planned", some)
    study = quick(frame, out=tmp_path, save_rows=True, sensitivity=True, **options)
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert list(rows) == ["id", "cluster", "cluster_name", *EXPOSURES, "sex", "wt"]
    assert rows["cluster_name"].tolist() == study.labels[5:].map({1: "low", 2: "'=high"}).tolist()
    np.testing.assert_array_equal(rows[EXPOSURES], frame[EXPOSURES][5:])
    sweep = pd.read_csv(tmp_path / "tables/choice-of-k.csv", index_col="k")
    assert sweep.loc[2, "wss"] == pytest.approx(study.wss)
    assert sweep.index.tolist() == list(range(1, 11))
    assert "Means and SDs are weighted." in (tmp_path / "figures/captions.txt").read_text()
    with Image.open(tmp_path / "figures/sensitivity.png") as image:
        assert round(image.info["dpi"][0]) == 300

    monkeypatch.setattr("xpcluster._study.figures._planned", lambda _: [])
    quick(frame, out=tmp_path, overwrite=True)
    assert not (tmp_path / "rows.csv").exists()
    ax = xc.plot.clusters(
        study.prepared.data, study.rows["cluster_name"], ax=Figure().add_subplot()
    )
    assert ax.get_legend().get_texts()[0].get_text() == f"low (n = {study.sizes[1]})"
    assert xc.compare(study.fit.labels.to_numpy(), study.rows["cluster"]).adjusted_rand == 1


def test_the_rows_hold_a_covariates_values_as_its_table_does():
    frame = cohort()
    study = quick(frame.assign(cotinine=["<0.1", "0.5", "-9"] * 40), covariates="cotinine", na=-9)
    np.testing.assert_allclose(study.rows["cotinine"][:3], [0.1 / np.sqrt(2), 0.5, np.nan])
    means = study.covariates.numbers.query("statistic == 'mean'")["value"]
    assert means.iloc[-1] == pytest.approx(study.rows["cotinine"].mean())
