import sys
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from xpcluster._tables import read_table

STORED = pd.DataFrame(
    {"id": ["01", "02", "03"], "pb": [0.0, 1.5, np.nan], "cd": ["<0.05", "0.3", "1.5"]}
)
EXPECTED = STORED.assign(cd=[0.05, 0.3, 1.5], cd_nondetect=[True, False, False])


def write_xlsx(path, **sheets):
    """The least that makes a workbook, so that the tests need no library to write one."""

    def cell(value, at):
        if not isinstance(value, str):
            return f'<c r="{at}"><v>{value}</v></c>'
        if value.startswith("#"):
            return f'<c r="{at}" t="e"><v>{value}</v></c>'
        return f'<c r="{at}" t="inlineStr"><is><t>{escape(value)}</t></is></c>' if value else ""

    def row(values, number):
        cells = "".join(cell(value, f"{chr(65 + j)}{number}") for j, value in enumerate(values))
        return f'<row r="{number}">{cells}</row>'

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    names = "".join(f'<sheet name="{name}" sheetId="1" r:id="{name}"/>' for name in sheets)
    links = "".join(
        f'<Relationship Id="{name}" Type="{kind}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>'
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(row(cells, number) for number, cells in enumerate(rows, 1))
            sheet = f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", sheet)
    return path


def test_workbook_with_a_cover_and_a_title(tmp_path):
    rows = [
        ["Metals"],
        [],
        ["id", "pb", "cd"],
        ["01", 0, "<0,05"],
        ["02", 1.5, 0.3],
        ["03", "", 1.5],
    ]
    path = write_xlsx(tmp_path / "a.xlsx", cover=[["About this file"]], data=rows)
    assert_frame_equal(read_table(path), EXPECTED)


def test_several_sheets_of_data_need_a_choice(tmp_path):
    path = write_xlsx(tmp_path / "a.xlsx", old=[["x"], [1], [2]], new=[["x"], [3], [4]])
    with pytest.raises(ValueError, match=r"'old', 'new'.*sheet="):
        read_table(path)
    assert read_table(path, sheet="new")["x"].tolist() == [3, 4]
    assert read_table(path, sheet=1)["x"].tolist() == [1, 2]


def test_a_failed_formula_is_not_a_gap(tmp_path):
    path = write_xlsx(tmp_path / "a.xlsx", data=[["x", "y"], [1, 2], ["#DIV/0!", 3], [4, "#N/A"]])
    with pytest.raises(ValueError, match="row 3 is '#DIV/0!'"):
        read_table(path)
    assert read_table(path, na="#DIV/0!").count().tolist() == [2, 2]


@pytest.mark.parametrize("suffix", ["dta", "parquet", "sav", "xpt"])
def test_typed_formats(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "dta":
        STORED.to_stata(path, write_index=False)
    elif suffix == "parquet":
        pytest.importorskip("pyarrow")
        STORED.set_index("id").to_parquet(path)
    elif suffix == "sav":
        pytest.importorskip("pyreadstat").write_sav(STORED, str(path))
    else:
        pytest.importorskip("pyreadstat").write_xport(STORED, str(path), file_format_version=5)
    assert_frame_equal(read_table(path), EXPECTED, check_exact=True)


def test_only_fully_labelled_variables_become_categories(tmp_path):
    frame = pd.DataFrame({"sex": [2, 1, 2], "age": [30, 999, 41], "t": np.float32([1, -99.9, 2])})
    labels = {"sex": {1: "male", 2: "female"}, "age": {999: "refused"}}
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    read = read_table(tmp_path / "a.dta", na=[999, -99.9])
    assert read["sex"].tolist() == ["female", "male", "female"]
    assert list(read["sex"].cat.categories) == ["male", "female"]
    assert read[["age", "t"]].sum().tolist() == [71, 3]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "dta", "xpt", "sas7bdat", "gz"])
def test_damaged_file(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("not what it claims")
    with pytest.raises(ValueError, match=f"Cannot read a.{suffix}"):
        read_table(tmp_path / f"a.{suffix}")


def test_missing_extra_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    (tmp_path / "a.sav").touch()
    with pytest.raises(RuntimeError, match=r'pip install "\.\[formats\]"'):
        read_table(tmp_path / "a.sav")
