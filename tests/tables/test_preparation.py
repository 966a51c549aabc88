import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from xpcluster._prepare.prepare import prepare
from xpcluster._prepare.recipe import Recipe

ROOT2 = np.sqrt(2)


@pytest.fixture
def cohort():
    values = np.random.default_rng(0).lognormal(sigma=0.4, size=(40, 3))
    return pd.DataFrame(values, columns=["pb", "cd", "hg"], index=range(100, 140))


def test_log_and_scale_on_complete_cases(cohort):
    cohort.loc[103, "cd"] = np.nan
    cohort.loc[105, ["pb", "hg"]] = np.nan
    before = cohort.copy()
    prepared = prepare(cohort, log=True)
    logs = np.log(cohort.dropna())
    assert_frame_equal(prepared.data, (logs - logs.mean()) / logs.std(), rtol=1e-12)
    assert_frame_equal(prepared.original, cohort.dropna())
    assert prepared.excluded.rows.to_dict() == {
        103: "cd missing",
        105: "pb and 1 other column missing",
    }
    assert np.flatnonzero(~prepared.kept).tolist() == [3, 5]
    assert "38 of 40 rows" in repr(prepared)
    assert_frame_equal(cohort, before)


@pytest.mark.parametrize(
    "values",
    [[1e-12, 2e-12, 3e-12], [1e-200, 2e-200, 3e-200], [0, 1e200, 2e200], np.arange(3) + 1.7e15],
)
def test_scaling_holds_at_any_size(values):
    assert_allclose(prepare({"x": values}, columns="x").data["x"], [-1, 0, 1], atol=1e-15)


def test_float32_is_summed_in_float64():
    scaled = prepare({"x": np.tile(np.float32([300.1, 300.3]), 1_000_000)}).data["x"]
    assert_allclose([scaled.mean(), scaled.std()], [0, 1], atol=1e-9)


def test_bookkeeping_is_not_clustered(cohort):
    ids = np.random.default_rng(1).integers(10**6, size=40)
    extra = dict.fromkeys(["SEQN", "subject_id", "ParticipantID", "Unnamed: 0", "sample no"], ids)
    frame = cohort.assign(
        **extra,
        n=np.arange(40),
        shuffled=np.random.default_rng(1).permutation(40),
        visit=pd.date_range("2020-01-01", periods=40),
        when=["1/2/2020", "2/2/2020"] * 20,
        town=["a", "b"] * 20,
        pb_nondetect=False,
        lipid=cohort["pb"],
        NO=cohort["cd"],
    )
    for columns in (None, "*"):
        prepared = prepare(frame, columns=columns)
        assert prepared.columns == ["pb", "cd", "hg", "lipid", "NO"]
        assert set(prepared.excluded.columns.index) == set(frame) - set(prepared.columns)
    assert prepared.excluded.columns[["SEQN", "n"]].tolist() == [
        "named like an identifier",
        "a row counter",
    ]
    assert prepare(frame, columns=["n", "SEQN", "?g"]).columns == ["n", "SEQN", "hg"]
    assert prepare(cohort, exclude="c*").columns == ["pb", "hg"]


def test_numbers_held_as_text_are_not_dropped():
    frame = pd.DataFrame({"x": ["<2", "3.5", "4"], "index": ["0.5", "1.5", "1"]})
    assert_allclose(prepare(frame).original["x"], [ROOT2, 3.5, 4])
    assert prepare(frame, columns="index").original["index"].tolist() == [0.5, 1.5, 1]
    with pytest.raises(ValueError, match="index 1 is 'oops'"):
        prepare({"x": ["1", "oops", "4"], "y": [1.5, 2, 7]})


def test_constant_and_empty_columns_go_without_taking_rows(cohort):
    frame = cohort.assign(flat=0.1 / ROOT2, void=np.nan, nearly=0.0)
    frame.loc[100, ["pb", "nearly"]] = [np.nan, 5.5]
    frame.loc[101, ["flat", "nearly"]] = np.nan
    prepared = prepare(frame, log=True)
    assert prepared.excluded.columns.to_dict() == {
        "flat": "constant",
        "void": "empty",
        "nearly": "constant in the rows kept",
    }
    assert list(prepared.excluded.rows.index) == [100]


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"x_nondetect": [True, False, False]}, {}, [1 / ROOT2, 3, 8]),
        ({"x_nondetect": [True, False, False]}, {"limits": 2}, [1 / ROOT2, 3, 8]),
        ({}, {"limits": 3, "substitute": "half"}, [1.5, 3, 8]),
        ({"lod": [2, 4, 2]}, {"limits": {"x": "lod"}}, [ROOT2, 4 / ROOT2, 8]),
        ({"low": [0, 1, 0]}, {"flags": {"x": "low"}}, [1, 3 / ROOT2, 8]),
        ({"x": [np.nan, 3, 8], "low": [1, 0, 0]}, {"flags": "low", "limits": 2}, [ROOT2, 3, 8]),
        ({"creatinine": [2, 1, 4]}, {"limits": 2, "divide_by": "creatinine"}, [ROOT2 / 2, 3, 2]),
    ],
)
def test_substitution_and_division(columns, options, expected):
    prepared = prepare({"x": [1.0, 3, 8]} | columns, **options)
    assert prepared.columns == ["x"]
    assert_allclose(prepared.original["x"], expected)


@pytest.mark.parametrize("flags", [None, {"LBXBCD": "LBDBCDLC"}])
def test_nhanes_values_are_not_substituted_twice(flags):
    prepared = prepare({"LBXBCD": [0.07, 0.3, 0.5], "LBDBCDLC": [1, 0, 0]}, flags=flags)
    assert prepared.original.to_dict("list") == {"LBXBCD": [0.07, 0.3, 0.5]}
    assert prepared.nondetects["LBXBCD"].tolist() == [True, False, False]


def surveyed(name, flag, *, fill):
    """Mercury to two decimals, with a limit of 0.28."""
    values = np.random.default_rng(0).lognormal(-0.5, 1, 500).round(2)
    return pd.DataFrame({name: np.where(values < 0.28, fill, values), flag: (values < 0.28) * 1})


@pytest.mark.parametrize("name", ["LBXTHG", "mercury"])
@pytest.mark.parametrize("flag", ["LBDTHGLC", "lbdthglc", "below"])
def test_substitutes_in_the_file_are_kept_under_any_name(name, flag):
    frame = surveyed(name, flag, fill=0.2)
    prepared = prepare(frame, flags={name: flag})
    assert prepared.original[name].equals(frame[name])
    assert Recipe.from_dict(prepared.to_dict()).apply(frame.head(9)).equals(prepared.data.head(9))
    with pytest.raises(ValueError, match=f"limits={{'{name}': ...}}"):
        prepare(frame, flags={name: flag}, substitute="half")
    halved = prepare(frame, flags={name: flag}, limits=0.28, substitute="half")
    assert halved.original[name].min() == 0.14


@pytest.mark.parametrize(("limit", "decimals"), [(0.28, 2), (0.1, 1)])
def test_flagged_cells_that_hold_their_limit_are_substituted(limit, decimals):
    values = np.random.default_rng(0).lognormal(-0.5, 1, 500)
    frame = {"hg": values.clip(limit).round(decimals), "below": values < limit}
    assert prepare(frame, flags="below").original["hg"].min() == pytest.approx(limit / ROOT2)


def test_rounding_that_hides_whether_a_flagged_cell_is_a_substitute():
    values = np.random.default_rng(0).lognormal(-0.5, 1, 500).round(1)
    frame = {"hg": values.clip(0.2), "below": values < 0.3}
    with pytest.raises(ValueError, match=r"0\.2 may be the detection limit or a substitute"):
        prepare(frame, flags="below")
    assert prepare(frame, flags="below", limits=0.3).original["hg"].min() == pytest.approx(
        0.3 / ROOT2
    )


def test_missing_values_in_a_divisor_are_not_blamed_on_what_it_divides(cohort):
    frame = cohort.assign(creatinine=cohort["hg"].where(np.arange(40) % 4 == 0))
    notes = prepare(frame, columns=["pb", "cd"], divide_by="creatinine").notes
    assert [note.columns for note in notes if note.kind == "gaps"] == [("creatinine",)]


def test_codes_for_categories_are_not_swept_up_among_measurements(cohort):
    codes = {"x_sex": [0, 1] * 20, "x_race": [1, 2, 3, 4] * 9 + [1, 2, 77, 99]}
    frame = cohort.assign(**codes, x_bmi=cohort["pb"] * 20, WTMEC2YR=cohort["cd"] * 1e4)
    prepared = prepare(frame)
    assert prepared.columns == ["pb", "cd", "hg", "x_bmi"]
    assert set(prepared.excluded.columns[list(codes)]) == {"taken for codes of categories"}
    assert [note.columns for note in prepared.notes if note.kind == "codes"] == [tuple(codes)]
    assert prepare(frame, columns="x_*").columns == ["x_bmi"]
    assert prepare(frame, columns=["pb", "x_sex"]).columns == ["pb", "x_sex"]
    assert "x_sex" in prepare(frame, continuous="x_s*").columns
    assert prepare(frame, categorical=True).data["x_race"].dtype == "category"
    # Alone, they are what there is to cluster.
    assert prepare(frame, columns=["pb", "x_??x"]).columns == ["pb", "x_sex"]
    assert prepare(frame[list(codes)], na={"x_race": [77, 99]}).columns == list(codes)


@pytest.mark.parametrize(
    ("values", "code"), [(range(20, 80), 77), (range(18, 78), 77), ([1, 2, 3, 4, 6, 7], 7)]
)
def test_a_code_for_all_columns_is_queried_where_it_is_an_ordinary_value(values, code):
    frame = {"x": np.tile(values, 5), "y": np.arange(5 * len(values)) / 7 + 100.1}
    with pytest.raises(ValueError, match=f"{code} was given as missing .* 'x' .* 5 values"):
        prepare(frame, columns=["x", "y"], na=code)
    assert (~prepare(frame, columns=["x", "y"], na={"x": code}).kept).sum() == 5
    assert prepare(frame, columns="y", na=code).kept.all()


def test_one_code_is_advised_for_all_columns_only_if_none_has_it_as_a_value(cohort):
    cohort.loc[110, ["pb", "cd"]] = 999
    with pytest.raises(ValueError, match=r"in 'cd' too. If they mean missing, say na=999\."):
        prepare(cohort)
    with pytest.raises(ValueError, match=r"say na=\{'pb': \[999\], 'cd': \[999\]\}"):
        prepare(cohort.assign(income=np.arange(40) * 111), exclude="income")


def test_a_row_without_a_divisor_is_said_to_lack_that(cohort):
    cohort.loc[103, "hg"] = np.nan
    assert prepare(cohort, divide_by="hg").excluded.rows.to_dict() == {103: "hg missing"}


def test_a_share_just_under_the_screen_is_not_rounded_up_to_it():
    frame = {"a": np.r_[np.full(3001, 0.5), np.linspace(2, 3, 6999)], "b": np.linspace(2, 3, 10000)}
    reason = prepare(frame, limits=1, min_detected=0.7).excluded.columns["a"]
    assert reason == "69.99% detected, under the 70% required"


@pytest.mark.parametrize(
    "options",
    [
        {"min_detected": 0.7},
        {"substitute": "half"},
        {"limits": {"pb": 0.1, "hg": 0.1}},
        {"flags": {"hg": "cd"}},
        {"divide_by": {"h*": "cd"}},
        {"log": ["pb", "hg"]},
        {"scale": "hg"},
        {"categorical": "hg"},
        {"continuous": "hg"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_can_do_nothing_is_an_error(cohort, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}: .* would do nothing"):
        prepare(cohort, columns="pb", **options)


def test_detection_screen():
    frame = {"a": [0, 0, 5, 7, 6], "b": [0, 0, 0, 7, 6], "c": [0, 0.5, 0, 0, 0]}
    assert prepare(frame, limits=1, min_detected=0.6).excluded.columns.to_dict() == {
        "b": "40.0% detected, under the 60% required",
        "c": "never detected",
    }


@pytest.mark.parametrize(("missing", "fill"), [("median", 1), ("mean", 2), ("keep", np.nan)])
def test_missing_values_are_filled_on_the_log_scale(missing, fill):
    frame = pd.DataFrame({"a": np.exp([0, 1, 5, np.nan, np.nan]), "b": [1, 3, 2, 5, np.nan]})
    prepared = prepare(frame, log="a", missing=missing, scale=False)
    assert_allclose(prepared.data["a"], [0, 1, 5, fill])
    assert prepared.original["a"].count() == 3
    assert prepared.excluded.rows.to_dict() == {4: "every clustered column missing"}


def test_categories_pass_through(cohort):
    grade = pd.Categorical(["low", "high"] * 20, categories=["low", "high"], ordered=True)
    frame = cohort.assign(grade=grade, town=["a", "b", None, "c"] * 10, race=[1, 2, 3, 4] * 10)
    data = prepare(frame, categorical=True, missing="keep", log=True).data
    assert data["grade"].dtype == grade.dtype
    assert data["town"].isna().sum() == 10
    assert prepare(frame, categorical="race").data["race"].cat.categories.tolist() == [1, 2, 3, 4]
    assert len(prepare(frame, categorical=True, missing="median").data) == 30


@pytest.mark.parametrize("code", [-200, -999, -99.9, -9, 9999])
def test_missing_value_code_stops_until_explained(cohort, code):
    cohort.loc[110, "cd"] = code
    with pytest.raises(ValueError, match=f"'cd' holds {code} in 1 row.* na={{?.*{code}"):
        prepare(cohort)
    assert len(prepare(cohort, na=code).data) == 39
    assert prepare(cohort, real={"cd": code}).original.loc[110, "cd"] == code


def test_a_code_among_like_values_is_a_value():
    frame = {"a": np.arange(-300, 1200, 0.5), "b": np.tile([-1, 0, 1], 1000)}
    assert len(prepare(frame).data) == 3000


def test_notes(cohort):
    cohort.loc[100, "pb"] = 500
    cohort.loc[110:, "cd"] = np.nan
    notes = {note.kind: note for note in prepare(cohort).notes}
    assert {kind: note.columns for kind, note in notes.items()} == {
        "skew": ("pb",),
        "gaps": ("cd",),
    }
    assert "log=True" in notes["skew"].message
    assert prepare(cohort, columns="pb", log=True).notes == ()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": [1, 0, 2]}, {"log": True}, "'y' is 0 in the row with index 1.*detection limit"),
        ({"y": [1, np.inf, 2]}, {}, "'y' is infinite in the row with index 1"),
        ({"y": [1, 0, 2]}, {"divide_by": "y"}, "divide by 'y'"),
        ({"y": [1, 2, 0]}, {"flags": "y"}, "Flag column 'y' is 2"),
        ({"y": [np.nan, 5, 2], "y_nondetect": [True, False, False]}, {}, "no positive limit"),
        ({"y": ["a", "b", "c"]}, {"columns": "y"}, "'y' does not hold measurements"),
        ({"y": [np.nan, 1, 2], "z": [1, 2, np.nan]}, {}, "Only one of the 3 rows"),
        ({"lead": [1, 5, 2]}, {"columns": "Lead"}, "Did you mean 'lead'"),
        ({}, {"exclude": "x"}, "No column is left"),
        ({}, {"limits": -1}, "must be positive"),
        ({}, {"limits": "lod"}, "no column 'lod'"),
        ({}, {"min_detected": 60}, "from 0 to 1"),
        ({}, {"missing": "zero"}, "missing must be"),
    ],
)
def test_errors(columns, options, message):
    with pytest.raises(ValueError, match=message):
        prepare({"x": [1.5, 3, 8]} | columns, **options)


def test_other_frames(cohort):
    polars = pytest.importorskip("polars")
    pytest.importorskip("pyarrow")
    expected = prepare(cohort).data.to_numpy()
    for same in (polars.from_pandas(cohort), cohort.astype("Float64"), cohort.to_numpy()):
        assert (prepare(same).data.to_numpy() == expected).all()


@pytest.mark.parametrize(
    ("limit", "is_noted"), [(0.1, False), (0.11, False), (1, True), (0.01, True)]
)
def test_a_limit_that_contradicts_nhanes_substitutes_is_pointed_out(limit, is_noted):
    frame = {"LBXBCD": [0.07, 0.07, 0.3, 1.5, 2.5], "LBDBCDLC": [1, 1, 0, 0, 0]}
    notes = [n for n in prepare(frame, limits={"LBXBCD": limit}).notes if n.kind == "limit"]
    assert ["imply about 0.099" in note for note in notes] == [True] * is_noted
