"""A long text file, read in blocks, gives what `read_table` gives."""

import bz2
import csv
import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick
from xpcluster._read.long_text import open_long_text
from xpcluster._read.record import ReadRecord
from xpcluster._read.records import count_cells
from xpcluster._read.text_cells import _has_padded_numbers

N, BUDGET = 6000, 1 << 20


@pytest.fixture(scope="module")
def frame():
    return cohort(N)[["id", *EXPOSURES, "age", "sex"]].astype(str).astype(object)


def stored(path, columns=None, **options):
    table = open_long_text(path, options, BUDGET)
    rows = table.stored(columns or table.columns)
    assert len(list(rows.read(rows.columns[:1], N))) > 2
    return rows


def assert_read_alike(path, **options):
    whole, rows = xc.read_table(path, dates=False, **options), stored(path, **options)
    found = rows.load()
    pd.testing.assert_frame_equal(found, whole, check_dtype=False, check_exact=True)
    assert [dtype.kind for dtype in found.dtypes] == [dtype.kind for dtype in whole.dtypes]
    assert rows.record == ReadRecord.of(whole)


def with_cells(frame, column, rows, cells):
    changed = frame.copy()
    changed.loc[changed.index[rows], column] = cells
    return changed


LATE = slice(5000, 5003)


@pytest.mark.parametrize(
    ("column", "rows", "cells", "options"),
    [
        ("lead", LATE, "<0.05", {}),
        ("lead", LATE, "0.05 U", {}),
        ("lead", LATE, "ND", {"nondetects": "ND"}),
        ("lead", LATE, "lost", {"na": "lost"}),
        ("lead", slice(2000, 5500), "None", {}),
        ("lead", slice(0, 4000), "", {}),
        ("age", LATE, "", {}),
        ("age", LATE, "41.5", {}),
        ("age", LATE, "007", {}),
        ("age", LATE, "+41", {}),
        ("age", LATE, "12345678901234567890", {}),
        ("age", slice(0, 5000), [f"ward {n}x" for n in range(5000)], {}),
        ("sex", slice(0, 2500), "", {}),
        ("sex", slice(None, None, 7), " male", {}),
        ("sex", slice(None, None, 7), "lost", {"na": "lost"}),
        ("sex", slice(None), ["true", "false"] * 2900 + [""] * 200, {}),
        ("sex", slice(None), ["true", "false"] * 1500 + ["maybe"] * 3000, {}),
        ("sex", LATE, 'a "quoted",\nbroken cell', {}),
        ("sex", slice(None, None, 2), "two\nlines", {}),
        ("id", slice(None), range(N), {}),
        ("id", slice(None), [*range(N - 1), "0099999"], {}),
        ("id", slice(None), [*range(3000), "", *range(3001, N)], {}),
        ("age", LATE, "50", {"text": "age", "skip": [3, 4000]}),
    ],
)
def test_cells_far_down_count_as_in_a_short_file(frame, tmp_path, column, rows, cells, options):
    with_cells(frame, column, rows, cells).to_csv(path := tmp_path / "a.csv", index=False)
    assert_read_alike(path, **options)


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


FORMS = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "spaces": lambda text: text.replace(",", "  ").encode(),
    "CRLF, no last newline": lambda text: text.rstrip().replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "a late accent": lambda text: (text[:-8] + text[-8:].replace("e", "é")).encode("cp1252"),
    "quotes": lambda text: quoted(text).encode(),
    "an inch mark": lambda text: text.replace("female", 'fe"male').encode(),
    "title and notes": lambda text: f"Blood metals\n\n{text}\nSource: the laboratory\n".encode(),
    "empty rows": lambda text: text.replace("7,male\n", "7,male\n\n,,,,,,\n").encode(),
    "closing separators": lambda text: text.replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_the_file(frame, tmp_path, form):
    text = frame.to_csv(index=False, lineterminator="\n")
    (path := tmp_path / "a.csv").write_bytes(FORMS[form](text))
    assert_read_alike(path)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".zip"])
def test_packed_files(frame, tmp_path, suffix):
    text, path = frame.to_csv(index=False).encode(), tmp_path / f"a.csv{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", text)
    else:
        path.write_bytes({".gz": gzip, ".bz2": bz2}[suffix].compress(text))
    assert_read_alike(path)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(ValueError, match=r"Cannot read a\.csv"):
        stored(path)


def totals(frame, label):
    sums = frame[[*EXPOSURES, "age"]].astype(float).sum().round(4)
    return pd.concat([frame, pd.DataFrame([{"id": label, **sums}])])


FAULTS = {
    "stray text": lambda f: with_cells(f, "lead", slice(3000, None, 1000), "oops").to_csv(
        index=False
    ),
    "a long row": lambda f: with_cells(f, "sex", LATE, "@").to_csv(index=False).replace("@", "a,b"),
    "a short row": lambda f: f.to_csv(index=False)[:-20],
    "an open quote": lambda f: (
        with_cells(f, "sex", [3000], "@").to_csv(index=False).replace("@", '"a')
    ),
    "a total": lambda f: totals(f, "Total").to_csv(index=False),
    "an unlabelled total": lambda f: totals(f, "").to_csv(index=False),
    "limits within": lambda f: with_cells(f, "id", [3000], "Detection limit").to_csv(index=False),
    "a subtotal": lambda f: pd.concat(
        [totals(f[:3000], "P0").fillna({"sex": "Total"}), f[3000:]]
    ).to_csv(index=False),
    "late units": lambda f: with_cells(f, EXPOSURES, [3000], "ug/L").to_csv(index=False),
    "units": lambda f: with_cells(f, EXPOSURES, [0], "ug/L").to_csv(index=False),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_get_the_same_message(frame, tmp_path, fault):
    (path := tmp_path / "a.csv").write_bytes(FAULTS[fault](frame).encode())
    with pytest.raises(ValueError, match="Cannot read") as short:
        xc.read_table(path)
    with pytest.raises(ValueError, match="Cannot read") as long:
        stored(path)
    assert str(long.value) == str(short.value)


def test_only_the_columns_in_use_are_read(frame, tmp_path):
    frame = with_cells(frame, "age", [4000], "oops")
    frame = with_cells(frame, ["id", "lead"], [3000], "")
    frame.insert(2, "lead_qualifier", np.where(np.arange(N) == 4500, "U", ""))
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    found = stored(path, ["lead"]).load()
    assert list(found) == ["lead", "lead_nondetect", "lead_qualifier"]
    assert np.flatnonzero(found["lead_nondetect"]).tolist() == [4500]
    assert np.flatnonzero(found["lead"].isna()).tolist() == [3000]


def test_a_study_and_its_assignment(frame, tmp_path):
    frame = with_cells(frame, "lead", LATE, "<0.05").assign(id=[f"{n:05}" for n in range(N)])
    with_cells(frame, "cadmium", [77], "").to_csv(path := tmp_path / "a.csv.gz", index=False)
    options = {"covariates": "sex", "exclude": "a*", "missing": "median", "nstart": 2}
    whole = quick(path, **options)
    with xc.config(memory=BUDGET):
        study = quick(path, **options)
        study.model.assign(path).save(tmp_path / "assigned.csv")
    assert "random sample" in study.methods
    assert study.labels.equals(whole.labels)
    assert study.excluded_columns.to_dict() == whole.excluded_columns.to_dict()
    assert study.methods.partition(" All observations")[0] in whole.methods
    fills = ([v.fill for v in each.model.recipe.variables] for each in (study, whole))
    assert next(fills) == next(fills)
    written = pd.read_csv(tmp_path / "assigned.csv", dtype={"id": str})
    assert written["id"].tolist() == frame["id"].tolist()
    assert written["cluster"].tolist() == whole.labels.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_the_scans_of_bits_agree_with_plain_ones(seed):
    random = np.random.default_rng(seed)
    pieces = ["a", "10.05", "0", ",", "\n", '"', "2020-01-02"]
    rows = [
        ["".join(random.choice(pieces, random.integers(3))) or "x" for _ in range(width)]
        for width in random.integers(1, 9, 40)
    ]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    widths, ends = count_cells(data := text.getvalue().encode(), ",")
    assert (widths.tolist(), ends[-1]) == ([len(row) for row in rows], len(data))
    for line in ("x" * seed * 7 + each for each in (";07", ";-07", ";0.07", ";1-07", ";107")):
        assert _has_padded_numbers(line.encode(), ";") == bool(re.search(r";-?0\d", line))


def test_a_total_with_no_label_is_found_in_any_block(tmp_path):
    rows = cohort(N)[EXPOSURES].round(4)
    total = rows.sum().round(4).to_frame().T
    pd.concat([rows[:3000], total, rows[3000:]]).to_csv(path := tmp_path / "a.csv", index=False)
    for read in xc.read_table, stored:
        with pytest.raises(ValueError, match="Row 3002 holds the totals of the others"):
            read(path)
    assert stored(path, keep=3002).n == N + 1
    pd.concat([rows[:3000], total / 2, rows[3000:]]).to_csv(path, index=False)
    assert_read_alike(path)


def test_a_study_in_blocks_says_that_it_has_no_seasons(tmp_path):
    days = cohort(N)[EXPOSURES].assign(date=pd.date_range("2000-01-01", periods=N))
    days.to_csv(path := tmp_path / "a.csv", index=False)
    with xc.config(memory=BUDGET):
        asked, unasked = (" ".join(quick(path, date=date).cautions) for date in (None, False))
    assert "'date' was not used for seasons" in asked
    assert "seasons" not in unasked
