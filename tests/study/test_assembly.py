"""From several files, a long table or a condition to the rows of a study."""

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick, report_of


@pytest.fixture
def files(tmp_path):
    """People 1 to 120, of whom the first 10 gave no blood; and blood of nobody known."""
    frame = cohort()
    blood = pd.concat([frame[10:], frame[:1].assign(id=999)])[["id", *EXPOSURES]][::-1]
    frame.drop(columns=EXPOSURES).to_csv(people := tmp_path / "people.csv", index=False)
    blood.astype({"id": float}).to_stata(lab := tmp_path / "lab.dta", write_index=False)
    return [people, lab]


def long_form(frame):
    return frame.melt(["id", "age"], EXPOSURES, "species", "value")


def test_files_are_joined_on_the_id_and_the_lost_are_counted(files, tmp_path):
    frame = cohort()
    study = quick(files, id="id", covariates="age", where="age >= 30", na={"lead": -9})
    eligible = frame["age"] >= 30
    alone = quick(frame[10:][eligible[10:]], covariates="age")
    assert study.labels.dropna().astype(int).equals(alone.labels)
    assert study.covariates.numbers.equals(alone.covariates.numbers)
    assert study.excluded_rows.to_dict() == {
        "not meeting age >= 30": (~eligible).sum(),
        "not in people.csv": 1,
        "not in lab.dta": eligible[:10].sum(),
    }
    assert study.flow["remaining"].iloc[[0, -1]].tolist() == [121, len(alone.labels)]
    assert "We joined people.csv (120 rows) and lab.dta (111 rows) on id." in study.methods
    assert "Excluded: 1 not in people.csv" in report_of(study, tmp_path)
    assert pd.read_csv(tmp_path / "report/labels.csv")["id"].tolist() == [*range(1, 121), 999]
    assert study.model.assign(files).labels[alone.labels.index].eq(alone.labels).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: pd.concat([f, f[:1]]), r"In b.csv, id is repeated \('1'\)"),
        (lambda f: f.assign(id=f["id"] + 500), "No id is in all the files"),
        (lambda f: f.assign(id=f["id"].map("{:03}".format)), "has the id '1' and b.csv has '001'"),
        (lambda f: f.assign(id=f["id"].mask(f["id"] == 3)), "In b.csv, 'id' is empty in 1 row"),
        (lambda f: f.rename(columns={"id": "who"}), "b.csv has no column 'id'"),
        (lambda f: f.assign(age=1), "'age' is in b.csv and in an earlier file, and they differ"),
        (lambda f: f.set_axis(["id", "age", "sex", "smoker", "bmi"], axis=1), "the same columns"),
    ],
)
def test_an_ambiguous_join_is_an_error(tmp_path, change, message):
    frame = cohort()
    frame[["id", "age", "sex", "smoker", "bmi"]].to_csv(a := tmp_path / "a.csv", index=False)
    change(frame[["id", *EXPOSURES]]).to_csv(b := tmp_path / "b.csv", index=False)
    with pytest.raises(ValueError, match=message):
        quick([a, b], id="id")
    with pytest.raises(ValueError, match="Joining files needs `id`"):
        quick([a, b])


@pytest.mark.parametrize(
    ("step", "form", "is_clear"),
    [
        *(("D", form, True) for form in ("%d/%m/%Y", "%d%b%Y", "%Y%m%d")),
        ("MS", "%d/%m/%Y", False),
        ("D", "%m/%d/%y", False),
    ],
)
def test_dates_match_though_they_are_written_differently(tmp_path, step, form, is_clear):
    date_format = None if is_clear else form
    frame, days = cohort(), pd.date_range("2001-01-01", periods=120, freq=step)
    frame[["age"]].assign(day=days).to_csv(a := tmp_path / "a.csv", index=False)
    species = frame[EXPOSURES].assign(day=days.strftime(form))
    species[::-1].to_csv(b := tmp_path / "b.csv", index=False)
    options, expected = {"id": "day", "date_format": date_format}, quick(frame).labels
    study = quick([a, b], **options)
    assert study.labels.equals(expected)
    assert study.rows["day"].tolist() == days.tolist()
    long = species.melt("day", var_name="species")
    long["day"] = long["day"].mask(long["species"] == "lead", long["day"].str.lstrip("0"))
    assert quick(long, long="species=value", **options).labels.equals(expected)
    if date_format:
        cause = "In b.csv: More than one order" if step == "MS" else "No day is in all the files"
        with pytest.raises(ValueError, match=f"{cause}.*date_format"):
            quick([a, b], id="day")


def join_by_date(folder, form, change=lambda days: days, **options):
    """A file that is day first, and one whose count is each day's number in the year."""
    days = pd.Series(pd.date_range("2004-01-01", periods=120))
    cohort()[EXPOSURES].assign(day=days.dt.strftime("%d/%m/%Y")).to_csv(
        folder / "a.csv", index=False
    )
    counts = pd.DataFrame({"day": change(days.dt.strftime(form)), "count": days.index + 1})
    counts.dropna().to_csv(folder / "b.csv", index=False)
    rows = quick([folder / "a.csv", folder / "b.csv"], id="day", covariates="count", **options).rows
    assert rows["count"].tolist() == rows["day"].dt.day_of_year.tolist()
    return len(rows)


@pytest.mark.parametrize("date_format", [None, "%m/%d/%Y"])
@pytest.mark.parametrize("stray", ["04/10/204", "04/31/2004", "2004-04-10", "lost"])
def test_a_stray_date_is_named_and_swaps_no_day_with_a_month(tmp_path, stray, date_format):
    with pytest.raises(ValueError, match=f"In b.csv, 'day' holds '{stray}'"):
        join_by_date(
            tmp_path, "%m/%d/%Y", lambda d: d.mask(d.index == 100, stray), date_format=date_format
        )


def test_dates_are_matched_as_text_only_if_that_is_the_same(tmp_path):
    assert join_by_date(tmp_path, "%m/%d/%Y") == 120
    assert join_by_date(tmp_path, "%Y-%m-%d 12:00") == 120

    def unclear(days):
        return days.where(days.str[3:5] <= "12")

    with pytest.raises(ValueError, match=r"In b\.csv: More than one order"):
        join_by_date(tmp_path, "%m/%d/%Y", unclear)
    assert join_by_date(tmp_path, "%m/%d/%Y", unclear, date_format="%m/%d/%Y") == 48


def test_ids_that_only_look_like_dates_are_joined_as_text(tmp_path):
    frame = cohort().assign(id=[f"{1 + at // 10:02}-{1 + at % 10:02}-01" for at in range(120)])
    frame[["id", *EXPOSURES]].to_csv(a := tmp_path / "a.csv", index=False)
    frame[["id", "age"]][5:].to_csv(b := tmp_path / "b.csv", index=False)
    ages = quick([a, b], id="id", covariates="age").rows["age"]
    assert ages.tolist() == frame["age"][5:].tolist()


def test_the_hours_of_a_wide_table_become_days():
    hours = xc.datasets.simulate_exposures(960, 4, 2, cohort=True, rng=1)[[*EXPOSURES, "sex"]]
    hours["day"], hours["filter"] = (
        hours.index // 8,
        (hours.index // 8 + 0.5).where(hours.index % 8 == 0),
    )
    hours["wind_sector"], hours["hour"] = hours.index % 4, hours.index % 8 * 3
    hours.loc[:4, "lead"] = np.nan
    means = hours.groupby("day")[[*EXPOSURES, "filter"]].mean()
    hours, options = hours.fillna({"lead": -200}), {"id": "day", "repeats": "mean", "na": -200}
    study = quick(hours, covariates="filter", **options)
    np.testing.assert_allclose(study.rows[means.columns], means, rtol=1e-14)
    assert "We arranged 960 rows as one observation for each day." in study.methods
    assert any("of 'lead' came from under" in c and "min_repeats=6" in c for c in study.cautions)
    assert study.model.assign(hours, **options).labels.equals(study.labels)

    complete = quick(hours, covariates="filter", min_repeats=6, **options)
    np.testing.assert_allclose(complete.rows[means.columns], means[1:], rtol=1e-14)
    assert "missing where it had under 6 measurements" in complete.methods
    assert not any("came from under" in each for each in complete.cautions)
    with pytest.raises(ValueError, match="holds -200"):
        quick(hours, id="day", repeats="mean")
    for name in "sex", "wind_sector", "hour":
        with pytest.raises(ValueError, match=f"'{name}' has several values for one `id`"):
            quick(hours, covariates=name, **options)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("mean", [5 / 3, 3, 1]),
        ("median", [1, 3, 1]),
        ("min", [1, 1, 1]),
        ("max", [3, 5, 1]),
        ("first", [1, 5, 1]),
        ("last", [1, 1, 1]),
    ],
)
def test_a_non_detect_counts_among_repeats_as_its_substitute(tmp_path, rule, expected):
    hours = cohort(360)[EXPOSURES].assign(day=np.arange(360) // 3).astype({"lead": object})
    hours.loc[:8, "lead"] = ["<2", 3, "<2", 5, 3, "<2", "<2", "<2", "<2"]
    hours.to_csv(path := tmp_path / "hours.csv", index=False)
    options = {"id": "day", "repeats": rule}
    study = quick(path, substitute="half", **options)
    assert study.rows["lead"][:3].tolist() == pytest.approx(expected)
    assert ("entered it as half the limit" in study.methods) == (rule in ("mean", "median"))
    assert study.model.assign(path, **options).labels.equals(study.labels)


def test_timestamps_of_several_sites_become_days_and_meet_a_citys_counts(tmp_path):
    stamps = pd.date_range("2021-01-01", periods=240, freq="6h")
    hours = cohort(480)[EXPOSURES].assign(site=np.repeat(["A", "B"], 240), date=[*stamps] * 2)
    hours.assign(unused=np.arange(480) % 9 * 0.5).to_csv(a := tmp_path / "a.csv", index=False)
    city = pd.DataFrame({"Date": stamps[4::4].strftime("%d/%m/%Y"), "deaths": np.arange(59) + 2})
    city.to_csv(b := tmp_path / "b.csv", index=False)
    options = {"id": "site,date", "repeats": "mean", "min_repeats": 3}
    study = quick([b, a], covariates="deaths", **options)
    days = hours.groupby(["site", hours["date"].dt.normalize()])[EXPOSURES].mean()
    rows = study.rows.set_index(["site", "date"])
    np.testing.assert_allclose(rows[EXPOSURES], days.drop(stamps[0], level=1), rtol=1e-14)
    assert rows["deaths"].tolist() == study.rows["date"].dt.day_of_year.tolist()
    assert study.excluded_rows.to_dict() == {"not in b.csv": 2}
    assert "for each site and day of date" in study.methods
    assert "b.csv (59 rows) and a.csv (120 rows) on site and date, b.csv on date" in study.methods

    coded = hours.assign(unused=np.where(hours.index % 5, hours.index * 0.5, -200))
    assigned = study.model.assign(coded, **options).labels
    assert assigned[study.labels.notna()].tolist() == study.labels.dropna().tolist()
    with pytest.raises(ValueError, match="min_repeats: no id is repeated"):
        quick(cohort(), id="id", repeats="mean", min_repeats=3)
    pd.concat([city, city[:1]]).to_csv(b, index=False)
    with pytest.raises(ValueError, match=r"In b.csv, date is repeated \('2021-01-02'\)"):
        quick([a, b], **options)


def test_hours_that_are_listed_twice_get_a_caution():
    hours = cohort(240)[EXPOSURES].assign(day=np.arange(240) // 2, hour=[0, 12] * 120)
    for table, copies in (hours, 0), (pd.concat([hours, hours[:5]]), 1):
        cautions = quick(table, id="day", repeats="mean").cautions
        assert sum("copied exactly, time and all, in 5 rows" in each for each in cautions) == copies


def test_the_methods_say_that_a_mixture_censors():
    frame = cohort()
    frame["lead"] = frame["lead"].clip(lower=frame["lead"].quantile(0.3))
    methods = quick(frame, method="mixture", covariance="diagonal").methods
    assert "They are taken as censored." in methods


def test_days_that_only_the_weather_has_are_no_lost_period(tmp_path):
    days = pd.date_range("2020-01-01", periods=200)
    cohort()[EXPOSURES].assign(date=days[:120]).to_csv(a := tmp_path / "a.csv", index=False)
    weather = pd.DataFrame({"date": days, "wind": np.arange(200) % 7 + 0.5})
    weather[31:].to_csv(b := tmp_path / "b.csv", index=False)
    study = quick([b, a], id="date", covariates="wind", tests=True)
    assert "removed every observation of 2020-01." in study.methods
    assert any("tests treat the rows as independent" in each for each in study.cautions)


def test_conditions_are_printed_with_labels_and_remembered_by_the_model():
    study = quick(
        frame := cohort(), where="age >= 30 and id != 7", names={"age": "Age"}, covariates="age"
    )
    assert 'did not meet the condition "Age ≥ 30"' in study.methods
    model = xc.Model.from_dict(study.model.to_dict())
    assert model.conditions == ("age >= 30",)
    assert any('rows that met "age >= 30"' in each for each in model.assign(frame).cautions)


def test_parquet_files_are_stacked_if_their_columns_are_the_same_and_else_joined(tmp_path):
    frame, (a, b) = cohort(), (paths := [tmp_path / "a.parquet", tmp_path / "b.parquet"])
    frame[:50].to_parquet(a, index=False), frame[50:].to_parquet(b, index=False)
    assert quick(paths, id="id").labels.equals(quick(frame).labels)
    frame.iloc[:, :3].to_parquet(a), frame.drop(columns="lead").to_parquet(b)
    assert quick(paths, id="id").labels.equals(quick(frame).labels)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("30 < age <= 60", lambda f: f["age"].between(31, 60)),
        ("age > 40 & sex = 'male' | bmi < 25", "(age > 40 and sex == 'male') or bmi < 25"),
        ("not bmi > 27", "bmi <= 27"),
        ("bmi != 27", lambda f: f["bmi"].notna() & (f["bmi"] != 27)),
        ("bmi is missing or age < 40", lambda f: f["bmi"].isna() | (f["age"] < 40)),
        ("smoker not in ('yes') and id not in [3, 4]", "smoker == 'no' and id not in [3, 4]"),
        ("`bp (mm)` > PM2.5", lambda f: f["bp (mm)"] > f["PM2.5"]),
        (["when >= '2020-02-01'", "when <= '2020-03-31'"], lambda f: f.index.isin(range(31, 91))),
    ],
)
def test_a_condition_selects_its_rows_and_none_for_which_it_is_unknown(where, expected):
    frame = cohort().rename(columns={"systolic_bp": "bp (mm)"}).assign(**{"PM2.5": 120})
    frame["when"] = pd.date_range("2020-01-01 13:00", periods=120).strftime("%d/%m/%Y %H:%M")
    frame.loc[::7, "bmi"] = np.nan
    rows = frame.eval(expected) if isinstance(expected, str) else expected(frame)
    study = quick(frame.fillna({"bmi": -9}), where=where, na=-9, nstart=1)
    np.testing.assert_array_equal(study.labels.notna(), rows)
    assert study.excluded_rows.sum() == (~rows).sum()
    assert ("We read -9 as missing in bmi" in study.methods) == ("bmi" in where)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("print('a') == 1", "cannot read"),
        ("age.max() > 1", "cannot read"),
        ("age + 1 > 20", "cannot read"),
        ("age", "cannot read"),
        pytest.param("not " * 400 + "age > 1", "cannot read", id="deep"),
        ("age > 20 # and bmi < 3", "cannot read"),
        ("Age > 20", "no column matches 'Age'. Did you mean 'age'"),
        ("sex == 1", "compares numbers with text"),
        ("sex != 'Male'", "no row has 'Male' in 'sex'"),
        ("sex > 'f'", "no date"),
        ("age > 500", "leaves 0 of the 120 rows"),
        ("coded > 20", "holds -999"),
    ],
)
def test_a_doubtful_condition_is_an_error(where, message):
    frame = cohort()
    with pytest.raises(ValueError, match=message):
        quick(frame.assign(coded=frame["age"].mask(frame.index < 4, -999)), where=where)


def test_a_long_table_gives_the_study_of_the_wide_one(tmp_path):
    frame = cohort()
    long = long_form(frame).assign(lab=np.arange(480)).sample(frac=1, random_state=0)
    long = long.assign(site=long["id"] % 3, day=long["id"] // 3).drop(columns="id")
    long["value"] = long["value"].astype(str).mask(long["value"] < 0.3, "<0.3")
    long.to_csv(path := tmp_path / "long.csv", index=False)
    options = {"id": "site,day", "long": "species=value"}
    study = quick(path, covariates="age", **options)
    wide = quick(frame, covariates="age", limits=0.3)
    rows = study.rows.set_index(study.rows["site"].astype(int) + 3 * study.rows["day"].astype(int))
    pd.testing.assert_frame_equal(
        rows.sort_index().rename_axis("id")[EXPOSURES], wide.rows.set_index("id")[EXPOSURES]
    )
    assert rows.sort_index()["cluster"].tolist() == wide.labels.tolist()
    page = report_of(study, tmp_path)
    assert "480 rows and 4 variables as one observation for each site and day" in page
    assert "vary within an id: lab" in page
    assert list(pd.read_csv(tmp_path / "report/labels.csv")) == ["site", "day", "cluster"]
    assert study.model.assign(path, long="species=value").labels.equals(study.labels)
    with pytest.raises(ValueError, match="'lab' has several values for one `id`"):
        quick(path, covariates="lab", **options)
    for job in xc.analyze, study.model.assign:
        with pytest.raises(ValueError, match=r"looks like a long table.*long='species=value'"):
            job(path)


def test_repeats_need_a_rule_which_takes_no_code_for_a_measurement():
    long = long_form(cohort()).assign(value_nondetect=False, unit="ug/L")
    again = long[:3].assign(value=[5.0, -200, 9.0], value_nondetect=[False, False, True])
    both, options = pd.concat([long, again]), {"id": "id", "long": {"species": "value"}}
    with pytest.raises(ValueError, match="holds -200"):
        quick(both, repeats="mean", **options)
    with pytest.raises(ValueError, match="'lead' is measured more than once for id 1 "):
        quick(both, na=-200, **options)
    study = quick(both, na={"lead": -200}, repeats="mean", **options)
    first = long["value"][:3].tolist()
    assert study.rows["lead"][:3].tolist() == pytest.approx(
        [(first[0] + 5) / 2, first[1], (first[2] + 9 / 2**0.5) / 2]
    )
    assert "we took the mean. A non-detect entered it as the limit divided by" in study.methods
    assert "We read -200 as missing in lead" in study.methods
    with pytest.raises(ValueError, match="'lead' has more than one value in 'unit'"):
        quick(pd.concat([long, again.assign(unit="mg/L")]), **options)


def test_the_limits_and_flags_of_a_long_table():
    frame = cohort()
    limits = frame[EXPOSURES].quantile(0.2).to_dict()
    frame.loc[0, "lead"] = -200
    wide = quick(frame[["id", *EXPOSURES]], limits=limits, na=-200, missing="median")
    long = long_form(frame).drop(columns="age")
    long["mdl"] = long["species"].map(limits)
    long["nd"] = (long["value"] < long["mdl"]) & (long["value"] > 0)
    options = {"id": "id", "long": "species=value"}
    for table, flags in (long, None), (long.assign(value=long["value"].mask(long["nd"])), "nd"):
        marks = {"limits": "mdl", "flags": flags}
        study = quick(table, na=-200, missing="median", **options, **marks)
        np.testing.assert_array_equal(study.rows[EXPOSURES], wide.rows[EXPOSURES])
        assert study.model.assign(table, **options, **marks).labels.equals(study.labels)
    unused = quick(long, na=-200, **options)
    for result in unused, unused.model.assign(long, **options):
        assert any("'mdl', 'nd' was not used" in each for each in result.cautions)
    with pytest.raises(ValueError, match="needs a column of `limits`"):
        quick(long, flags="nd", **options)


def test_a_long_table_with_two_spellings_is_refused():
    long, options = long_form(cohort()), {"id": "id", "long": "species=value"}
    days = np.where(long["species"] == "lead", "02/", "2/") + long["id"].astype(str)
    with pytest.raises(ValueError, match="both '02/1', '2/1' among its ids"):
        quick(long.assign(id=days), **options)
    with pytest.raises(ValueError, match=r"both '[lL]ead', '[lL]ead' among its 'species'"):
        quick(long.assign(species=long["species"].mask(long.index == 0, "Lead")), **options)
