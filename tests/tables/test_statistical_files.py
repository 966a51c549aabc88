import datetime
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from tests.tables.writers import write_sas7bdat
from xpcluster._prepare.prepare import prepare
from xpcluster._read.read_table import read_table
from xpcluster._read.record import LabelledValue, MissingCode, Qualifier, ReadRecord

NAN = np.nan
LEAD = [0.5, 1.25, 2.0, 3.5]


def write(path, columns, **options):
    writer = {".xpt": "write_xport", ".dta": "write_dta", ".sav": "write_sav"}[path.suffix]
    getattr(pyreadstat, writer)(pd.DataFrame(columns), str(path), **options)
    return path


@pytest.mark.parametrize("version", [5, 8])
def test_a_narrow_transport_file_keeps_its_last_rows(tmp_path, version):
    for n in range(1, 9):
        for longest in (1, 16, 27, 40):
            table = pd.DataFrame(
                {"LEAD": np.arange(n) + 0.5, "SITE": ["x" * longest, *"P" * (n - 1)]}
            )
            path = write(tmp_path / "a.xpt", table, file_format_version=version)
            assert_frame_equal(read_table(path), table)


def test_version_8_keeps_long_names_and_labels(tmp_path):
    label = "Lead in whole blood, by mass spectrometry (ug/dL)"
    path = write(tmp_path / "a.xpt", {"blood_lead_level": LEAD}, column_labels=[label])
    assert ReadRecord.of(read_table(path)).variable_labels == {"blood_lead_level": label}


def test_transport_text_in_each_encoding(tmp_path):
    path = write(tmp_path / "a.xpt", {"SITE": ["Zürich", "Malmö"], "LEAD": [1.5, 2]})
    assert read_table(path)["SITE"].tolist() == ["Zürich", "Malmö"]
    path.write_bytes(
        path.read_bytes().replace("Zürich".encode(), b"Z\xfcrich ").replace("ö".encode(), b"\xf6 ")
    )
    assert read_table(path)["SITE"].tolist() == ["Zürich", "Malmö"]
    assert read_table(path, encoding="cp1251")["SITE"][1] == "Malmц"


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_with_two_data_sets(tmp_path, version):
    first, second = (
        write(
            tmp_path / "a.xpt", {name: LEAD}, table_name=name, file_format_version=version
        ).read_bytes()
        for name in ("METALS", "DEMO")
    )
    (path := tmp_path / "a.xpt").write_bytes(first + second[240:])
    with pytest.raises(ValueError, match=r"'METALS', 'DEMO'.*`sheet`"):
        read_table(path)
    assert read_table(path, sheet=1).to_dict("list") == {"METALS": LEAD}
    assert ReadRecord.of(read_table(path, sheet="DEMO")).sheet == "DEMO"


def test_transport_files_that_cannot_be_read(read, tmp_path):
    whole = write(tmp_path / "a.xpt", {"LEAD": np.arange(30.0)}).read_bytes()
    with pytest.raises(ValueError, match="rows may be lost"):
        read(whole[:-100], "a.xpt")
    with pytest.raises(ValueError, match="PROC CPORT"):
        read(b"**COMPRESSED** " * 20, "a.xpt")


@pytest.mark.parametrize("compressed", [False, True])
def test_deleted_sas_rows_stay_deleted(tmp_path, compressed):
    rows = [[at, at + 0.5] for at in range(6)]
    path = write_sas7bdat(tmp_path / "a.sas7bdat", ["n", "lead"], rows, [1, 4], compressed)
    assert read_table(path).to_dict("list") == {"n": [0, 2, 3, 5], "lead": [0.5, 2.5, 3.5, 5.5]}


def test_sas_special_missing_values(tmp_path):
    special = struct.pack("<Q", 0xFFFF << 48 | (~ord("R") & 0xFF) << 40)
    frame = read_table(write_sas7bdat(tmp_path / "a.sas7bdat", ["pb"], [[1.5], [special], [2.5]]))
    np.testing.assert_equal(frame["pb"].to_numpy(), [1.5, NAN, 2.5])
    assert ReadRecord.of(frame).missing_codes == (MissingCode("pb", ".R", 1, "declared"),)


DAY = datetime.date(2021, 8, 22)
SAS_DAY, SPSS_DAY = ((DAY - datetime.date(*start)).days for start in [(1960, 1, 1), (1582, 10, 14)])
MORNING = 8.5 * 3600


@pytest.mark.parametrize(
    ("suffix", "form", "stored", "expected"),
    [
        *(("xpt", form, SAS_DAY, "2021-08-22") for form in ("DATE9.", "YYMMDD10.", "MONYY7.")),
        ("xpt", "WORDDATE18.", SAS_DAY, "2021-08-22"),
        ("xpt", "DATETIME20.", SAS_DAY * 86400 + MORNING, "2021-08-22 08:30"),
        ("xpt", "E8601DT19.", SAS_DAY * 86400 + MORNING, "2021-08-22 08:30"),
        ("xpt", "TOD8.", SAS_DAY * 86400 + MORNING, "2021-08-22 08:30"),
        ("xpt", "TIME8.", MORNING, "08:30:00"),
        ("xpt", "HHMM5.", MORNING, "08:30:00"),
        ("sav", "ADATE10", SPSS_DAY * 86400, "2021-08-22"),
        ("sav", "MOYR8", SPSS_DAY * 86400, "2021-08-22"),
        ("sav", "DATETIME20", SPSS_DAY * 86400 + MORNING, "2021-08-22 08:30"),
        ("sav", "TIME8", MORNING, "08:30:00"),
        ("dta", "%tdDD/NN/CCYY", SAS_DAY, "2021-08-22"),
        ("dta", "%tc", (SAS_DAY * 86400 + MORNING) * 1000, "2021-08-22 08:30"),
        ("dta", "%tcHH:MM", MORNING * 1000, "08:30:00"),
        ("dta", "%tw", 61 * 52 + 2, "2021-01-15"),
        ("dta", "%tm", 61 * 12 + 7, "2021-08-01"),
        ("dta", "%tq", -1, "1959-10-01"),
        ("dta", "%ty", 2021, "2021-01-01"),
    ],
)
def test_dates_and_times_are_never_clustered(tmp_path, suffix, form, stored, expected):
    columns = {"LEAD": LEAD, "DRAWN": [stored, NAN, stored + 1, stored + 5]}
    frame = read_table(write(tmp_path / f"a.{suffix}", columns, variable_format={"DRAWN": form}))
    kind = pd.Timestamp if "-" in expected else pd.Timedelta
    assert frame["DRAWN"][0] == kind(expected)
    assert frame["DRAWN"][1] is pd.NaT
    assert list(prepare(frame).data) == ["LEAD"]


def labelled(tmp_path, values, labels, suffix="sav", reading=None, **options):
    path = write(
        tmp_path / f"a.{suffix}", {"x": values}, variable_value_labels={"x": labels}, **options
    )
    frame = read_table(path, **reading or {})
    return frame, ReadRecord.of(frame)


AGES = [23, 37, 45, 61, 79]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("plain", "codes", "kept"),
    [
        (LEAD, {-3: "Not measured", -2: "Refused"}, {}),
        (LEAD, {-3: "Nicht gemessen", 999: "Probe verloren"}, {}),
        ([-1.2, -0.3, 0.8], {-9: "Hemolyzed"}, {}),
        (LEAD, {9999: "Above the upper limit"}, {}),
        (AGES, {999: "999. Proxy interview"}, {80: "80 or older"}),
        (AGES, {}, {17: "<18", 99: "99 and over"}),
        (AGES, {}, {88: "Top-coded"}),
        ([*AGES, 85], {77: "Refused"}, {}),
        ([2, 3, 4], {}, {1: "Never", 5: "Always"}),
        ([2, 4], {}, {1: "Agree", 3: "Neither", 5: "Disagree"}),
        ([2, 3, 4], {9: "Hoppa över", -1: "Bortfall"}, {1: "Aldrig", 5: "Alltid"}),
        ([2, 3, 4, 5], {}, {1: "Worst", 9: "Best"}),
        ([0, 1], {}, {-2: "Much worse", 2: "Much better"}),
        ([10, 50, 85], {998: "Don't know"}, {0: "Cold", 100: "Warm"}),
        ([1, 5, 20], {888: "Not applicable"}, {0: "None"}),
        ([2, 3, 4], {}, {1: "Never skip meals", 5: "Very inappropriate"}),
        ([2, 4], {}, {1: "Agree", 3: "Unsure", 5: "Disagree"}),
        ([2, 5, 9], {}, {0: "<1"}),
        ([20, 50], {}, {18: "<=18"}),
        ([12.5, 340, 1500], {999: "Sample lost"}, {}),
        ([1, 2, 6], {}, {0: "No missing teeth"}),
    ],
)
def test_labelled_codes_are_missing_and_labelled_values_stay(tmp_path, suffix, plain, codes, kept):
    values = [*plain, *kept, *codes, *codes]
    frame, record = labelled(tmp_path, np.array(values, float), codes | kept, suffix)
    np.testing.assert_equal(frame["x"].to_numpy(), [*plain, *kept, *[NAN] * 2 * len(codes)])
    assert set(record.missing_codes) == {
        MissingCode("x", code, 2, "label", label) for code, label in codes.items()
    }
    assert set(record.labelled_values) == {LabelledValue("x", v, 1, x) for v, x in kept.items()}


@pytest.mark.parametrize(
    ("code", "label", "limit"),
    [
        (-1, "Below LOD", NAN),
        (0, "Not detected", NAN),
        (888, "< limit of quantification", NAN),
        (-1, "Below detection (<0.05)", 0.05),
        (0.05, "<0.05", 0.05),
        (-1, "<LOD (<0,05 µg/L)", 0.05),
        (0, "<0.05 ug/L", 0.05),
    ],
)
def test_a_code_for_below_detection_is_a_nondetect(tmp_path, code, label, limit):
    frame, record = labelled(tmp_path, [code, *LEAD], {code: label})
    np.testing.assert_equal(frame["x"].to_numpy(), [limit, *LEAD])
    assert frame["x_nondetect"].tolist() == [True, False, False, False, False]
    assert record.qualifiers == (Qualifier("x", label, 1, "nondetect"),)


def test_a_value_that_was_substituted_already_is_left_alone(tmp_path):
    frame, record = labelled(tmp_path, [0.035, *LEAD], {0.035: "Below LOD"})
    assert frame.to_dict("list") == {"x": [0.035, *LEAD]}
    assert record.labelled_values == (LabelledValue("x", 0.035, 1, "Below LOD"),)


def test_an_analyte_that_nobody_has_is_no_category(tmp_path):
    frame, _ = labelled(tmp_path, [-3.0, -3, -1], {-3: "Not measured", -1: "Below LOD"})
    assert frame["x"].isna().all()
    assert frame["x_nondetect"].tolist() == [False, False, True]


@pytest.mark.parametrize("na", [None, 9, "Refused"])
def test_a_fully_labelled_variable_is_categorical(tmp_path, na):
    labels = {1: "male", 2: "female", 9: "Refused"}
    frame, record = labelled(tmp_path, [2.0, 1, 9, NAN], labels, reading={"na": na})
    assert list(frame["x"].cat.categories) == ["male", "female", "Refused"][: 2 if na else 3]
    assert frame["x"].cat.codes.tolist() == [1, 0, -1 if na else 2, -1]
    assert [(fact.value, fact.cells) for fact in record.missing_codes] == [(na, 1)] * bool(na)


def test_a_slip_among_codes_leaves_them_categories(tmp_path):
    frame, _ = labelled(tmp_path, [1.0, 2, 3] * 10 + [6], {1: "north", 2: "south", 3: "east"})
    assert frame["x"].value_counts().to_dict() == {"north": 10, "south": 10, "east": 10, "6": 1}


def test_spss_user_missing_values(tmp_path):
    missing = {"x": [{"lo": 900, "hi": 999}, 7]}
    frame, record = labelled(tmp_path, [7, 950, 950, 8.5, 3], {950: "Lost"}, missing_ranges=missing)
    np.testing.assert_equal(frame["x"].to_numpy(), [NAN, NAN, NAN, 8.5, 3])
    assert set(record.missing_codes) == {
        MissingCode("x", 7, 1, "declared"),
        MissingCode("x", 950, 2, "declared", "Lost"),
    }
    labels = {"m": "male", "f": "female", "z": "Withheld"}
    frame, _ = labelled(tmp_path, ["m", "z", "f", ""], labels, missing_ranges={"x": ["z"]})
    assert frame["x"].cat.codes.tolist() == [1, -1, 0, -1]
    assert list(frame["x"].cat.categories) == ["female", "male"]


def test_stata_special_missing_values(tmp_path):
    values = pd.Series([1.5, "a", "b", "a", 2.5], dtype=object)
    options = {"suffix": "dta", "missing_user_values": {"x": ["a", "b"]}}
    labels = {"a": "Refused", "b": "Below LOD"}
    frame, record = labelled(tmp_path, values, labels, reading={"skip": 4}, **options)
    np.testing.assert_equal(frame["x"].to_numpy(), [1.5, NAN, NAN, 2.5])
    assert frame["x_nondetect"].tolist() == [False, False, True, False]
    assert record.missing_codes == (MissingCode("x", ".a", 1, "declared", "Refused"),)


def test_stata_floats_keep_their_precision(tmp_path):
    pd.DataFrame({"t": np.float32([0.1, -99.9])}).to_stata(tmp_path / "a.dta", write_index=False)
    column = read_table(tmp_path / "a.dta", na=-99.9)["t"]
    assert column.astype(str)[0] == "0.1"
    assert column.isna().tolist() == [False, True]


def test_a_code_among_dates(tmp_path):
    days = [SAS_DAY, SAS_DAY + 1.0, -9]
    frame, _ = labelled(tmp_path, days, {-9: "Never came"}, "dta", variable_format={"x": "%td"})
    assert frame["x"].tolist() == [pd.Timestamp(DAY), pd.Timestamp("2021-08-23"), pd.NaT]
