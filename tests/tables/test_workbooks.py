import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from xpcluster._read.record import ReadRecord

BODY = [[30, 1.5, 2.5, 3.5, 4.5], [41, 0.5, 1.25, 2.25, 3.25], [52, 0.75, 1, 2, 3]]


def workbook(rows, *merged, **others):
    book = openpyxl.Workbook()
    for name, cells in {"Sheet": rows, **others}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_cover_and_a_title(read):
    rows = [
        ["Metals"],
        [],
        ["id", "pb", "cd"],
        ["01", 0, "<0,05"],
        ["02", None, 0.3],
        ["03", 2, 1.5],
    ]
    frame = read(workbook([["About this file"]], data=rows), "a.xlsx")
    expected = {"id": ["01", "02", "03"], "pb": [0, None, 2], "cd": [0.05, 0.3, 1.5]}
    assert_frame_equal(frame, pd.DataFrame(expected | {"cd_nondetect": [True, False, False]}))
    assert ReadRecord.of(frame).sheet == "data"


def test_several_sheets_of_data_need_a_choice(read):
    book = workbook([["x"], [1], [2]], new=[["x"], [3], [4]])
    with pytest.raises(ValueError, match=r"'Sheet', 'new'.*`sheet`"):
        read(book, "a.xlsx")
    assert read(book, "a.xlsx", sheet="new")["x"].tolist() == [3, 4]
    assert read(book, "a.xlsx", sheet=1)["x"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="the sheets, counted from 1, are 'Sheet', 'new'"):
        read(book, "a.xlsx", sheet=3)


def test_a_failed_formula_is_not_a_missing_value(read):
    book = workbook([["x", "y"], [1, 2], ["#DIV/0!", 3], [4, "#N/A"]])
    with pytest.raises(ValueError, match="row 3 is '#DIV/0!'"):
        read(book, "a.xlsx")
    assert read(book, "a.xlsx", na="#DIV/0!").count().tolist() == [2, 2]


def test_dates_and_times_above_a_footnote(read):
    day, time = datetime.date(2021, 8, 22), datetime.time(8, 30)
    rows = [["day", "at", "pb"], [day, time, 1.5], ["NA", None, 2.5], [], ["Source: the clinic"]]
    assert read(workbook(rows), "a.xlsx").to_dict("list") == {
        "day": [pd.Timestamp(day), pd.NaT],
        "at": [pd.Timedelta("08:30:00"), pd.NaT],
        "pb": [1.5, 2.5],
    }


def test_a_zip_whose_headers_disagree_on_the_time(read):
    book = bytearray(workbook([list("abcde"), *BODY]))
    for member in zipfile.ZipFile(io.BytesIO(book)).infolist():
        book[member.header_offset + 10] ^= 1
    assert read(bytes(book), "a.xlsx").to_numpy().tolist() == BODY


def test_a_password_is_named(read):
    ooxml = pytest.importorskip("msoffcrypto.format.ooxml")
    ooxml.OOXMLFile(io.BytesIO(workbook([["x"], [1]]))).encrypt("secret", locked := io.BytesIO())
    with pytest.raises(ValueError, match="locked with a password"):
        read(locked.getvalue(), "a.xlsx")


PAIRS = ("A1:A2", "B1:C1", "D1:E1")
MATRICES = [["age", "lead", None, "zinc"], [None, "blood", "urine", "blood", "urine"]]
JOINED = ["age", "lead blood", "lead urine", "zinc blood", "zinc urine"]
CLASSES = [["age", "Metals", None, "PCBs"], [None, "pb", "cd", "pcb138", "pcb153"]]
PLAIN = ["age", "pb", "cd", "pcb138", "pcb153"]


@pytest.mark.parametrize(
    ("header", "merged", "names"),
    [
        (MATRICES, PAIRS, JOINED),
        (MATRICES, (), JOINED),
        ([["Results"], *MATRICES], ("A1:E1", "A2:A3", "B2:C2", "D2:E2"), JOINED),
        (CLASSES, PAIRS, PLAIN),
        (CLASSES, PAIRS[1:], PLAIN),
        ([["Results"], PLAIN], ("A1:E1",), PLAIN),
        ([["Project:", "Riverside"], PLAIN], ("B1:E1",), PLAIN),
        (
            [["age", "bmi", "sbp", "lead"], [None, None, None, "hair", "nail"]],
            ("A1:A2", "B1:B2", "C1:C2", "D1:E1"),
            ["age", "bmi", "sbp", "lead hair", "lead nail"],
        ),
        (
            [["age", "BMI", None, "SBP"], [None, 2019, 2020, 2019, 2020]],
            PAIRS[1:],
            ["age", "BMI 2019", "BMI 2020", "SBP 2019", "SBP 2020"],
        ),
        (
            [["age", "BMI", None, "SBP"], [None, 2019, 2020, 2021, 2022]],
            PAIRS,
            ["age", "BMI 2019", "BMI 2020", "SBP 2021", "SBP 2022"],
        ),
        (
            [["age", "Metals"], [None, *MATRICES[0][1:]], MATRICES[1]],
            ("A1:A3", "B1:E1", "B2:C2", "D2:E2"),
            ["age", *(f"Metals {name}" for name in JOINED[1:])],
        ),
    ],
)
def test_headers_of_several_rows(read, header, merged, names):
    frame = read(workbook([*header, *BODY], *merged), "a.xlsx")
    assert list(frame) == names
    assert frame.to_numpy().tolist() == BODY


def test_a_heading_that_the_names_do_without_is_a_label(read):
    frame = read(workbook([*CLASSES, *BODY], *PAIRS), "a.xlsx")
    assert ReadRecord.of(frame).variable_labels["pb"] == "Metals pb"


def test_a_merged_value_is_in_each_of_its_rows(read):
    rows = [["site", "pb", "rain"], ["North", 1.5, 7], [None, 2.5], ["South", 3.5, 9], [None, 4.5]]
    frame = read(workbook(rows, "A2:A3", "A4:A5", "C2:C3"), "a.xlsx")
    assert frame["site"].tolist() == ["North", "North", "South", "South"]
    assert frame["rain"].fillna(0).tolist() == [7, 7, 9, 0]


def test_merging_for_looks_repeats_no_row_or_column(read):
    rows = [["pb", None, "cd"], [1.5, None, 2], [], [2.5, None, 3]]
    frame = read(workbook(rows, "A1:B1", "A2:B3", "C2:C3", "A4:B4"), "a.xlsx")
    assert frame.to_dict("list") == {"pb": [1.5, 2.5], "cd": [2, 3]}
