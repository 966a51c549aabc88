import bz2
import datetime
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from xpcluster._read.read_table import read_table
from xpcluster._read.record import ReadRecord

STORED = pd.DataFrame(
    {"id": ["01", "02", "03"], "pb": [0.0, 1.5, np.nan], "cd": ["<0.05", "0.3", "1.5"]}
)
EXPECTED = STORED.assign(cd=[0.05, 0.3, 1.5], cd_nondetect=[True, False, False])
WRITERS = {
    "csv": lambda path: STORED.to_csv(path, index=False),
    "xlsx": lambda path: STORED.to_excel(path, index=False),
    "dta": lambda path: STORED.to_stata(path, write_index=False),
    "parquet": lambda path: (
        pytest.importorskip("pyarrow") and STORED.set_index("id").to_parquet(path)
    ),
    "sav": lambda path: pyreadstat.write_sav(STORED, str(path)),
    "zsav": lambda path: pyreadstat.write_sav(STORED, str(path), compress=True),
    "xpt": lambda path: pyreadstat.write_xport(STORED, str(path), file_format_version=5),
}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_reads_alike_loose_or_packed(read, tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"a.{suffix}")
    content = path.read_bytes()
    clutter = {"README.txt": "Hello", "data/": "", "data/.DS_Store": "", "codebook.pdf": "%PDF"}
    members = {f"__MACOSX/data/._{path.name}": "", f"data/{path.name}": content, **clutter}
    frames = [read_table(path), read(zipped(members), "a.zip")]
    for ending, library in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        frames.append(read(library.compress(content), f"{path.name}.{ending}"))
    for frame in frames:
        assert_frame_equal(frame, EXPECTED, check_exact=True)
    assert ReadRecord.of(frames[1]).member == f"data/{path.name}"


def test_a_zip_with_several_tables_lists_them(read):
    with pd.ExcelWriter(book := io.BytesIO(), engine="openpyxl") as writer:
        for name in ("old", "new"):
            pd.DataFrame({name: [1, 2]}).to_excel(writer, sheet_name=name, index=False)
    archive = zipped({"in/a.csv": "x\n1\n", "b.xlsx": book.getvalue()})
    with pytest.raises(ValueError, match=r"'in/a.csv', 'b.xlsx'. Choose one with `sheet`"):
        read(archive, "a.zip")
    with pytest.raises(ValueError, match=r"'old', 'new'.*'b.xlsx/old'"):
        read(archive, "a.zip", sheet=2)
    for sheet in (1, "a.csv", "in/a.csv"):
        assert list(read(archive, "a.zip", sheet=sheet)) == ["x"]
    record = ReadRecord.of(read(archive, "a.zip", sheet="b.xlsx/new"))
    assert (record.member, record.sheet) == ("b.xlsx", "new")
    assert list(read(zipped({"b.xlsx": book.getvalue()}), "a.zip", sheet="new")) == ["new"]


def test_zips_that_cannot_be_read(read):
    with pytest.raises(ValueError, match="holds no files"):
        read(zipped({}), "a.zip")
    locked = bytearray(zipped({"a.csv": "x\n1\n"}))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    with pytest.raises(ValueError, match="locked with a password"):
        read(bytes(locked), "a.zip")


def test_parquet_dates_and_times(tmp_path):
    pytest.importorskip("pyarrow")
    stored = {"day": [datetime.date(2021, 8, 22), None], "at": [None, datetime.time(8, 30)]}
    pd.DataFrame(stored).to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").to_dict("list") == {
        "day": [pd.Timestamp("2021-08-22"), pd.NaT],
        "at": [pd.NaT, pd.Timedelta("08:30:00")],
    }


@pytest.mark.parametrize(
    ("suffix", "option"),
    [
        ("csv", {"sheet": 1}),
        ("xlsx", {"sep": ";"}),
        ("xlsx", {"encoding": "utf-8"}),
        ("dta", {"header": 2}),
        ("sav", {"pad": True}),
    ],
)
def test_an_option_that_can_do_nothing_is_an_error(tmp_path, suffix, option):
    WRITERS[suffix](path := tmp_path / f"a.{suffix}")
    with pytest.raises(ValueError, match=f"{next(iter(option))} does not apply to a.{suffix}"):
        read_table(path, **option)


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "dta", "xpt", "sas7bdat", "gz", "zip", "rds"])
def test_damaged_file(read, suffix):
    with pytest.raises(ValueError, match=f"Cannot read a.{suffix}"):
        read("not what it claims", f"a.{suffix}")


def test_missing_extra_gives_the_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(RuntimeError, match=r'pip install "\.\[formats\]"'):
        read("", "a.parquet")
