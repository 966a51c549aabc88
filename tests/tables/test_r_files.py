import struct

import numpy as np
import pandas as pd
import pytest
import rdata
from pandas.testing import assert_frame_equal

from tests.tables.writers import R_NA, r, r_as_character, r_frame, tagged_na, write_r
from xpcluster._prepare.prepare import prepare
from xpcluster._read.read_table import read_table
from xpcluster._read.record import MissingCode, ReadRecord

NAN = np.nan
LEAD = r("double", [0.5, 1.25, 2])
TABLE = r_frame(3, {"lead": LEAD})


@pytest.mark.parametrize("compression", [None, "gzip", "bzip2", "xz"])
def test_files_that_rdata_writes(tmp_path, compression):
    table = pd.DataFrame({"site": ["Zürich", "Malmö"], "lead": [1.5, NAN]})
    stored = table.astype({"site": object}).set_axis(pd.RangeIndex(1, 3))
    rdata.write_rds(tmp_path / "a.rds", stored, compression=compression)
    rdata.write_rda(tmp_path / "a.RData", {"metals": stored}, compression=compression)
    for name in ("a.rds", "a.RData"):
        assert_frame_equal(read_table(tmp_path / name), table)


def test_each_kind_of_column(tmp_path):
    long_ids = [struct.pack(">q", 2**53 + at) for at in (1, 2, 3)]
    columns = {
        "key": r("double", long_ids, {"class": ["integer64"]}),
        "lead": r("double", [0.5, R_NA, 2], {"label": ["Blood lead"]}),
        "visits": r("integer", [3, None, 1]),
        "smokes": r("logical", [True, None, False]),
        "town": r("character", ["Genève", None, "Bern"]),
        "dose": r(
            "integer", [2, None, 1], {"levels": ["low", "high"], "class": ["ordered", "factor"]}
        ),
        "drawn": r("double", [18861, R_NA, 0], {"class": ["Date"]}),
        "stamp": r(
            "double", [3600, R_NA, 0], {"class": ["POSIXct", "POSIXt"], "tzone": ["Asia/Tokyo"]}
        ),
        "clock": r("double", [30600, R_NA, 0], {"class": ["hms", "difftime"]}),
        "z": r("double", [-1, 0.5, 1], {"dim": r("integer", [3, 1])}),
        "shape": r("list", [LEAD, LEAD, LEAD]),
    }
    frame = read_table(write_r(tmp_path / "a.rds", r_frame(3, columns, classes=["tbl_df", "tbl"])))
    assert frame.iloc[0].to_dict() == {
        "key": 2**53 + 1,
        "lead": 0.5,
        "visits": 3,
        "smokes": True,
        "town": "Genève",
        "dose": "high",
        "drawn": pd.Timestamp("2021-08-22"),
        "clock": pd.Timedelta("08:30:00"),
        "stamp": pd.Timestamp("1970-01-01 10:00", tz="Asia/Tokyo"),
        "z": -1,
        "shape": "<list>",
    }
    assert frame["stamp"][0].hour == 10
    assert frame.columns[frame.iloc[1].notna()].tolist() == ["key", "z", "shape"]
    assert frame["dose"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    assert ReadRecord.of(frame).variable_labels == {"lead": "Blood lead"}
    assert list(prepare(frame.drop(columns=["key", "smokes"])).data) == ["lead", "visits", "z"]


def test_ids_made_by_as_character(tmp_path):
    path = write_r(tmp_path / "a.rds", r_frame(3, {"id": r_as_character([7, 100000, None])}))
    assert read_table(path)["id"].fillna("none").tolist() == ["7", "100000", "none"]


def test_havens_labels(tmp_path):
    def labelled(values, labels, **more):
        codes = r("double", list(labels.values()), {"names": list(labels)})
        return r("double", values, {"labels": codes, "class": ["haven_labelled"], **more})

    refused = tagged_na("r")
    columns = {
        "sex": labelled([2, 1, refused], {"male": 1, "female": 2, "Refused": refused}),
        "lead": labelled([0.5, -3, 1.5], {"Not measured": -3}),
        "age": labelled(
            [95, 40, 7], {}, na_values=r("double", [7]), na_range=r("double", [90, 99])
        ),
    }
    frame = read_table(write_r(tmp_path / "a.rds", r_frame(3, columns)))
    assert frame["sex"].cat.codes.tolist() == [1, 0, -1]
    assert list(frame["sex"].cat.categories) == ["male", "female"]
    assert frame[["lead", "age"]].sum().tolist() == [2, 40]
    assert set(ReadRecord.of(frame).missing_codes) == {
        MissingCode("sex", ".r", 1, "declared", "Refused"),
        MissingCode("lead", -3, 1, "label", "Not measured"),
        MissingCode("age", 95, 1, "declared"),
        MissingCode("age", 7, 1, "declared"),
    }


@pytest.mark.parametrize(
    ("names", "column", "expected"),
    [
        (["007", "b", "c"], "id", ["007", "b", "c"]),
        (r("integer", [104, 7, 31]), "lead", [104, 7, 31]),
        (r("integer", [104, 7, 31]), "id", None),
        (["1", "2", "3"], "lead", None),
    ],
)
def test_row_names(tmp_path, names, column, expected):
    frame = read_table(write_r(tmp_path / "a.rds", r_frame(3, {column: LEAD}, names)))
    assert frame.to_dict("list").get("rownames") == expected


def test_a_matrix(tmp_path):
    shape = {"dim": r("integer", [3, 2])}
    names = r("list", [r("character", ["a", "b", "c"]), r("character", ["pb", "cd"])])
    named = r("double", [1, 2, 3, 4, 5, 6], shape | {"dimnames": names})
    frame = read_table(write_r(tmp_path / "a.rds", named))
    assert frame.to_dict("list") == {"rownames": ["a", "b", "c"], "pb": [1, 2, 3], "cd": [4, 5, 6]}
    bare = write_r(tmp_path / "a.rds", r("integer", [1, 2, 3, 4, 5, 6], shape))
    assert read_table(bare).to_dict("list") == {"V1": [1, 2, 3], "V2": [4, 5, 6]}


def test_a_workspace(tmp_path):
    model = r("list", [TABLE], {"names": ["model"], "class": ["lm"]})
    objects = {"seed": r("integer", [1]), "fit": model, "metals": TABLE}
    assert ReadRecord.of(read_table(write_r(tmp_path / "a.rda", objects))).sheet == "metals"
    waves = r("list", [r_frame(3, {"zinc": LEAD})], {"names": ["first"]})
    path = write_r(tmp_path / "a.rda", objects | {"waves": waves})
    with pytest.raises(ValueError, match=r"'metals', 'waves\$first'.*`sheet`"):
        read_table(path)
    assert list(read_table(path, sheet="waves$first")) == ["zinc"]


def test_what_is_no_table(tmp_path):
    with pytest.raises(ValueError, match="no data frame or matrix"):
        read_table(write_r(tmp_path / "a.rds", LEAD))
    with pytest.raises(ValueError, match="nothing to choose"):
        read_table(write_r(tmp_path / "a.rds", TABLE), sheet=1)
