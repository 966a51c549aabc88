import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from xpcluster._prepare.prepare import prepare
from xpcluster._read.read_table import read_table
from xpcluster._read.record import MissingCode, OmittedRow, Qualifier, ReadRecord

CLEAN = (
    "id,site,lead µg/L,cadmium,pcb\n"
    "001,Málaga,1.25,<0.05,12700\n"
    "002,None,,0.31,3320\n"
    "010,Hill,-2.5,0.125,950\n"
)
EXPECTED = pd.DataFrame(
    {
        "id": ["001", "002", "010"],
        "site": ["Málaga", "None", "Hill"],
        "lead µg/L": [1.25, np.nan, -2.5],
        "cadmium": [0.05, 0.31, 0.125],
        "cadmium_nondetect": [True, False, False],
        "pcb": [12700, 3320, 950],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "limit left as typed": EUROPEAN.replace("<0,05", "<0.05"),
    "european thousands": EUROPEAN.replace("12700", "12.700"),
    "thousands": CLEAN.replace("12700", '"12,700"'),
    "title": "Metals, by site\n\n" + CLEAN,
    "padded title": "Metals,,,,\nYear:,2020,,,\n,,,,\n" + CLEAN,
    "excel's hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "leading column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , ").replace("<", "< "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "footnote": CLEAN + "\nSource: the laboratory\n",
    "closing word": CLEAN + "\nFin\n",
    "a closing sentence": CLEAN + "Data are provisional,,,,\n",
    "a closing date": CLEAN + "Generated on 2023-02-01\n",
    "a count of the rows": CLEAN + "\nNumber of records:,3,,,\n",
    "closing words with no space above": CLEAN + "End of report,,,,\n",
    "qualifier": CLEAN.replace("<0.05", "0.05 U").replace("0.31", "0.31J"),
    "european qualifier": EUROPEAN.replace("<0,05", "0,05 UJ"),
    "rule": f"{HEADER}\n--,--,--,--,--\n{BODY}",
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    **{word: CLEAN.replace(",,", f",{word},") for word in ("NA", "n/a", ".", "#N/A", "None", "-")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_reads_alike(read, form):
    assert_frame_equal(read(FORMS[form]), EXPECTED, check_exact=True)


@pytest.mark.parametrize("first", ["1.5", "<1.5"])
def test_floats_read_back_exactly(read, first):
    values = np.random.default_rng(0).lognormal(sigma=9, size=3000).tolist()
    frame = read("\n".join(["x", first, *map(repr, values)]))
    assert frame["x"].tolist() == [1.5, *values]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a   b\n 1.5  2 \n10    NA\n", {"a": [1.5, 10], "b": [2, np.nan]}),
        ("a b\n1,5 2\n2,5 3\n", {"a": [1.5, 2.5], "b": [2, 3]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {"unnamed_1": [1, 2], "x": [5, 7], "y": [6, 8]}),
        (",x\n0,5\n1,7\n", {"unnamed_1": [0, 1], "x": [5, 7]}),
        ("My data\nlead level\n1.5\n2\n", {"lead level": [1.5, 2]}),
        ("Metals, 2020\n\na,b\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("±,b\n1,2\n", {"±": [1], "b": [2]}),
        ('"lead\n(ug)",b\n1.5,2\n', {"lead (ug)": [1.5], "b": [2]}),
        ("NA,K\n1,2\nNA,NA\n", {"NA": [1, np.nan], "K": [2, np.nan]}),
        ("flat,b\n12B,1\n3D,2\n", {"flat": ["12B", "3D"], "b": [1, 2]}),
        ("id,b\nS1,1\n\nS2,\n", {"id": ["S1", "S2"], "b": [1, np.nan]}),
        ("id,b\n\nAl,1\n\nBo,2\n\nCy,\n", {"id": ["Al", "Bo", "Cy"], "b": [1, 2, np.nan]}),
        (
            "n,x,,y,\n,a,b,a,b\n1,2,3,4,5\n",
            {"n": [1], "x a": [2], "x b": [3], "y a": [4], "y b": [5]},
        ),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("a,b\nTRUE,1\nFALSE,2\n", {"a": [True, False], "b": [1, 2]}),
        ("a,b\n<18,1\n18-64,2\n65+,3\n", {"a": ["<18", "18-64", "65+"], "b": [1, 2, 3]}),
        ('a,b\n"x\ny",1\nz,2\n', {"a": ["x\ny", "z"], "b": [1, 2]}),
        ("a;b\n1,5;1.25\n2,5;3.5\n", {"a": [1.5, 2.5], "b": [1.25, 3.5]}),
        ("id,b\n1E5,1\n1.10,2\n", {"id": ["1E5", "1.10"], "b": [1, 2]}),
        ("key,b\n9007199254740993,1\n7,2\n", {"key": ["9007199254740993", "7"], "b": [1, 2]}),
    ],
)
def test_layouts_and_types(read, content, expected):
    assert_frame_equal(read(content), pd.DataFrame(expected))


def test_late_cells_count_as_much_as_early_ones(read):
    rows = "key,x\n" + "".join(f"{5000 - at},1.5\n" for at in range(3000))
    frame = read(rows + "0007,<0.5\n")
    assert frame.iloc[-1].tolist() == ["0007", 0.5, True]
    with pytest.raises(ValueError, match="row 3002 is 'lost'"):
        read(rows + "7,lost\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("T\n\na,b\n1,2.5\n\n2,oops\n3,4\n", "'b' holds numbers, but row 6 is 'oops'"),
        ("a,b\n1,ND\n2,ND\n3,ND\n4,0.5\n", "row 2 is 'ND'.*nondetects="),
        ("a,b\n1,>100\n2,5\n", "row 2 is '>100'"),
        ("a,b\n1,5%\n2,6%\n3,7.5%\n", "row 2 is '5%'"),
        ("a,b\nmg,mg\n1,2\n3,4\n", "Row 2 holds units, such as 'mg'.*skip=2"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "row 2 is '1,234'.*decimal="),
        ("a;b\n1.234;2\n5.678;3\n", "row 2 is '1.234'.*decimal="),
        ('a,b\n0.5,2\n"1,234",3\n', "row 3 is '1,234'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells"),
        ("x\n1,5\n2,5\n", "Row 2 has 2 cells.*`sep`"),
        ("a,b\n1,2,5\n2,3,5\n", "Row 2 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Row 3 has 2 cells.*pad=True"),
        ('a,b\n1,2\n3,"x\n5,6\n', "Row 3 opens a quote"),
        ("a,b\nx,2\ny,4\nTotal,6\n", "skip=4"),
        ("a,b\nLOD,0.1\nx,2\ny,4\n", "skip=2"),
        ("a,b\n1,0.5 X\n2,0.7 X\n3,0.9 Y\n", "row 2 is '0.5 X'"),
        ("a,b\n1,ND (0.5)\n2,ND (0.6)\n3,0.9\n", r"row 2 is 'ND \(0.5\)'"),
        ("x,x_nondetect\n<1,0\n2,0\n", "Rename"),
        ("1,2\n3,4\n", "No row of column names"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (b"\x00\x01\x02", "not text"),
    ],
)
def test_ambiguity_names_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_each_remedy_works(read):
    stray = "a,b\n1,ND\n2,0.5\n"
    assert read(stray, na="ND")["b"].isna().tolist() == [True, False]
    assert read(stray, text="b")["b"].tolist() == ["ND", "0.5"]
    assert read(stray, nondetects="nd")["b_nondetect"].tolist() == [True, False]
    assert read("a\tb\n1,234\t2\n", decimal=",")["a"].tolist() == [1.234]
    assert read("a\tb\n1,234\t2\n", decimal=".")["a"].tolist() == [1234]
    assert read("a,b\nmg,mg\n1,2\n", skip=2).to_dict("list") == {"a": [1], "b": [2]}
    assert read("a,b,c\n1,2,3\n4,5\n", pad=True)["c"].isna().tolist() == [False, True]
    assert read("x\n1,5\n2,5\n", sep=";")["x"].tolist() == [1.5, 2.5]
    assert list(read("2001,2002\n1,2\n", header=1)) == ["2001", "2002"]
    assert list(read("свинец,b\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["свинец", "b"]


@pytest.mark.parametrize("na", [-200, "-200", ["-200.0", "x"]])
def test_codes_match_by_value(read, na):
    frame = read("a;b\n-200,0;-200\n1,5;2\n", na=na)
    assert frame.isna().to_numpy().tolist() == [[True, True], [False, False]]


def test_codes_by_column(read):
    assert read("a,b\n9,9\n1,2\n", na={"b": 9}).count().tolist() == [2, 1]


def test_no_file(tmp_path):
    with pytest.raises(ValueError, match="no file"):
        read_table(tmp_path / "absent.csv")


def test_a_quote_above_the_header_hides_no_row(tmp_path):
    (tmp_path / "a.csv").write_text(' "Metals, in\nblood"\n\nlead,zinc,iron\n1.5,2,3\n2.5,4,5\n')
    assert read_table(tmp_path / "a.csv")["lead"].tolist() == [1.5, 2.5]


def test_repeated_names_are_made_distinct(read):
    content = "Hourly values\nDate,o3,Status,no2,Status,Status_2\n2024-01-01,3.5,V,1.5,P,x\n"
    frame = read(content, text="Status_3")
    assert list(frame) == ["Date", "o3", "Status", "no2", "Status_3", "Status_2"]
    assert frame["Status_3"].tolist() == ["P"]
    assert ReadRecord.of(frame).renamed == {"Status_3": "Status"}


def test_laboratory_qualifiers(read):
    cells = ["0.05 U", "0.05 U", "<0.06 U", "0.12 J", "0.4", "0.3 (J+)", "9.9 R", "2 UJ"]
    frame = read("as,b\n" + "".join(f"{cell},1\n" for cell in cells))
    np.testing.assert_equal(frame["as"].to_numpy(), [0.05, 0.05, 0.06, 0.12, 0.4, 0.3, np.nan, 2])
    assert np.flatnonzero(frame["as_nondetect"]).tolist() == [0, 1, 2, 7]
    assert set(ReadRecord.of(frame).qualifiers) == {
        Qualifier("as", "U", 3, "nondetect"),
        Qualifier("as", "UJ", 1, "nondetect"),
        Qualifier("as", "J", 1, "value"),
        Qualifier("as", "J+", 1, "value"),
        Qualifier("as", "R", 1, "missing"),
    }
    assert prepare(frame).original["as"].iloc[0] == pytest.approx(0.05 / np.sqrt(2))


def test_letters_after_whole_numbers(read):
    frame = read("pcb,ward,insulin\n5 U,4U,10 U\n120 D,5J,12 U\n7 J,4U,20 U\n")
    assert frame.to_dict("list") == {
        "pcb": [5, 120, 7],
        "pcb_nondetect": [True, False, False],
        "ward": ["4U", "5J", "4U"],
        "insulin": ["10 U", "12 U", "20 U"],
    }


def test_qualifiers_in_a_column_of_their_own(read):
    frame = read("pb,pb qual,cd,status\n0.05,U,1.5,U\n0.4,,2.5,V\n0.1,J,3.5,V\n9.9,R,4.5,V\n")
    np.testing.assert_equal(frame["pb"].to_numpy(), [0.05, 0.4, 0.1, np.nan])
    assert frame["pb_nondetect"].tolist() == [True, False, False, False]
    assert "cd_nondetect" not in frame


def test_the_record_counts_just_the_cells_that_codes_blanked(read):
    content = "age,pb,town,zinc\n77,77.0,77,1.5\n77,<77,lost,2.5\n30,77,NA,3.5\n41,lost,Bern,4.5\n"
    frame = read(content, na=[77, "77.0", "lost", "NA", -9])
    assert frame["pb"][1] == 77
    assert set(ReadRecord.of(frame).missing_codes) == {
        MissingCode("age", 77, 2, "na"),
        MissingCode("pb", 77, 2, "na"),
        MissingCode("pb", "lost", 1, "na"),
        MissingCode("town", 77, 1, "na"),
        MissingCode("town", "lost", 1, "na"),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"na": {"led": 9}}, "na: no column matches 'led'. Did you mean"),
        ({"na": {"URX*": 9}}, "na: no column matches"),
        ({"skip": 40}, "skip: there is no row 40"),
        ({"skip": 0}, "They count from 1"),
        ({"skip": "2"}, "skip must be row numbers"),
    ],
)
def test_an_option_that_matches_nothing(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("lead,b\n1,2\n", **options)


def test_the_record_travels_with_the_frame(read, tmp_path):
    pytest.importorskip("pyarrow")
    frame = read(CLEAN + "\nEnd\n", skip=3, text="pcb", na=-2.5)
    record = ReadRecord(
        text=("pcb",),
        missing_codes=(MissingCode("lead µg/L", -2.5, 1, "na"),),
        omitted_rows=(OmittedRow(3, "skip"), OmittedRow(6, "footnote")),
    )
    frame.to_parquet(tmp_path / "a.parquet")
    saved = pd.read_parquet(tmp_path / "a.parquet")
    for derived in (frame, frame[["id"]].iloc[1:], pd.concat([frame, frame]), saved):
        assert ReadRecord.of(derived) == record
    assert len(frame.merge(read("id,x\n001,1.5\n"), on="id")) == 1
    assert ReadRecord.of(EXPECTED) == ReadRecord()


def test_a_code_for_all_columns_may_not_erase_ordinary_values(tmp_path):
    (path := tmp_path / "a.csv").write_text("age,marital\n30,1\n77,2\n80,77\n")
    with pytest.raises(ValueError, match=r"in 'age' it is like.*na=\{'marital': \[77\]\}"):
        read_table(path, na=77)
    assert read_table(path, na={"marital": 77}).count().tolist() == [3, 2]
