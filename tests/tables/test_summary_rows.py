import json
import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from xpcluster._read.read_table import read_table

N = 30
VALUES = pd.DataFrame(
    np.random.default_rng(0).lognormal([0, -1, 2], 0.5, (N, 3)).round(2), columns=["pb", "cd", "zn"]
)
SERIAL = [f"S{at + 1}" for at in range(N)]
NAMES = [first + second for first in ("An", "Bo", "Ca", "Di", "El", "Fa") for second in "bcdfg"]
SITES = ["North", "South", "East"] * 10
LIMITS, STALE = [0.05, 0.02, 0.1], [1.11, 0.33, 7.77]


def text(labels, *extra):
    """The table with columns of `labels`, and more rows: each a position, labels and numbers."""
    rows = pd.concat([pd.DataFrame(labels), VALUES], axis=1).to_numpy(dtype=object).tolist()
    for at, words, numbers in extra:
        numbers = VALUES.agg(numbers).round(2) if isinstance(numbers, str) else numbers
        rows.insert(at, [*words, *numbers])
    return "".join(",".join(map(str, row)) + "\n" for row in [[*labels, *VALUES], *rows])


def check_stops(read, labels, *extra):
    """The message names just the extra rows, and its advice gives the clean table."""
    with pytest.raises(ValueError, match=f"Row {extra[0][0] + 2} ") as caught:
        read(text(labels, *extra))
    skip = json.loads(re.search(r"with skip=([\d, \[\]]+)", str(caught.value))[1])
    assert np.ravel(skip).tolist() == [at + 2 for at, *_ in extra]
    assert_frame_equal(read(text(labels, *extra), skip=skip), read(text(labels)))


@pytest.mark.parametrize("at", [0, 14, N])
@pytest.mark.parametrize("ids", [SERIAL, NAMES, range(1, N + 1)], ids=["serial", "names", "ints"])
@pytest.mark.parametrize(
    ("label", "numbers"),
    [
        ("LOD (ug/L)", LIMITS),
        ("Method detection limit", LIMITS),
        ("Det. limit", LIMITS),
        ("L.O.D.", LIMITS),
        ("Std. Deviation", STALE),
        ("MDL_batch1", ["<0.05", "<0.02", "<0.1"]),
        ("", ["µg/dL", "ng/mL", "ppb"]),
        ("Mean (SD)", ["1.1 (0.5)", "0.4 (0.2)", "8.1 (3.0)"]),
        ("Average:", STALE),
        ("99.9th percentile", STALE),
        ("Max", "max"),
        ("SD", "std"),
        ("n", "count"),
        ("Summe", "sum"),
    ],
)
def test_a_row_that_describes_the_others(read, ids, at, label, numbers):
    check_stops(read, {"id": ids}, (at, [label], numbers))


@pytest.mark.parametrize(
    ("labels", "extra"),
    [
        ({"id": SERIAL}, [(N, ["Min"], "min"), (N + 1, ["Max"], "max"), (N + 2, ["SD"], "std")]),
        ({"id": NAMES}, [(N, ["Mean"], STALE), (N + 1, ["SD"], STALE), (N + 2, ["P95"], STALE)]),
        ({"id": SERIAL}, [(N, ["SD"], STALE)]),
        ({"id": SERIAL}, [(N, ["Mean_2019"], STALE)]),
        ({"id": SERIAL}, [(0, ["Nachweisgrenze"], LIMITS), (1, ["<LOD (n)"], [3, 4, 5])]),
        ({"id": SERIAL[:10] * 3}, [(0, ["DL"], LIMITS)]),
        ({"id": [f"P{at}" for at in range(N)]}, [(0, ["LOQ"], LIMITS), (N + 1, ["Min"], "min")]),
        ({"id": SERIAL, "site": SITES}, [(N, ["", "Median"], STALE)]),
        ({"id": SERIAL, "site": SITES}, [(9, ["", "LOD"], LIMITS)]),
        ({"id": SERIAL, "site": SITES}, [(N, ["S31", "Max"], "max")]),
        ({"id": SERIAL, "note": [""] * N}, [(0, ["", "Detection limit"], LIMITS)]),
        ({"site": SITES}, [(N, ["Total"], STALE)]),
        ({"site": SITES}, [(5, ["LOD"], LIMITS)]),
        ({"id": SERIAL}, [(N, [""], "sum"), (N + 1, [""], "mean")]),
        ({"id": SERIAL}, [(12, [""], "mean")]),
        ({"id": SERIAL}, [(N, ["Mittelwert"], "mean")]),
        ({"id": range(1, N + 1)}, [(N, [465], "sum")]),
        ({}, [(0, [], "sum")]),
        ({}, [(N, [], "mean")]),
    ],
)
def test_wherever_the_label_is_and_without_one(read, labels, extra):
    check_stops(read, labels, *extra)


@pytest.mark.parametrize("method", ["linear", "weibull", "averaged_inverted_cdf"])
@pytest.mark.parametrize(
    ("ids", "at"),
    [(SERIAL, 0), (NAMES, 14), (range(1, N + 1), N), ([f"P{at + 1}" for at in range(N)], N)],
)
@pytest.mark.parametrize(
    ("label", "level"),
    [("P95", 95), ("p 50", 50), ("Q3", 75), ("90th", 90), ("75%", 75), ("P97.5", 97.5)],
)
def test_a_lone_percentile(read, ids, at, label, level, method):
    numbers = np.percentile(VALUES, level, axis=0, method=method).round(2)
    check_stops(read, {"id": ids}, (at, [label], numbers))


def test_every_row_of_pandas_describe_is_named_at_once(read):
    rows = enumerate(VALUES.describe().round(2).iterrows(), N)
    check_stops(read, {"id": SERIAL}, *((at, [label], row) for at, (label, row) in rows))


def test_subtotals(read):
    means = [VALUES[at : at + 10].mean().round(2) for at in (0, 10, 20)]
    extra = [(10 + 11 * at, [f"{site} mean"], means[at]) for at, site in enumerate(SITES[:3])]
    check_stops(read, {"site": np.repeat(SITES[:3], 10)}, *extra)


def test_the_advice_keeps_the_rows_that_are_skipped_already(read):
    content = text({"id": SERIAL}, (0, ["LOD"], LIMITS), (N + 1, ["Mean"], "mean"))
    with pytest.raises(ValueError, match=r"Row 33 is labelled 'Mean'.*skip=\[2, 33\]"):
        read(content, skip=2)


def test_typed_files_are_checked_too(tmp_path):
    table = pd.concat([VALUES, VALUES.sum().to_frame().T]).assign(id=[*SERIAL, "Total"])
    table.to_stata(path := tmp_path / "a.dta", write_index=False)
    with pytest.raises(ValueError, match="skip=31"):
        read_table(path)
    assert read_table(path, skip=31)["id"].tolist() == SERIAL


def put(labels, at, word):
    return [*labels[:at], word, *labels[at + 1 :]]


@pytest.mark.parametrize("at", [0, 14, N - 1])
@pytest.mark.parametrize(
    "labels",
    [
        lambda at: {"name": put(NAMES, at, "Max")},
        lambda at: {"name": put(put(NAMES, at, "Max"), abs(at - 1), "Min")},
        lambda at: {"state": put([name[::2].upper() for name in NAMES], at, "SD")},
        lambda at: {"site": put(NAMES, at, "Mean Creek")},
        lambda at: {"id": put([f"P{at + 70}" for at in range(N)], at, "Q1")},
        lambda at: {"id": put(SERIAL, at, "P95")},
        lambda at: {"id": put([f"P{at}" for at in range(N)], at, "P95")},
        lambda at: {"id": SERIAL, "visit": ["1st", "2nd", "3rd", "4th", "5th"] * 6},
        lambda at: {"grade": put(["5th", "7th", "9th"] * 10, at, "11th")},
        lambda at: {"id": [f"LOD-{at:02}" for at in range(N)]},
        lambda at: {"id": SERIAL, "state": put(["ND"] * N, at, "SD")},
        lambda at: {"id": SERIAL, "fraction": put(["Dissolved"] * N, at, "Total")},
        lambda at: {"fraction": ["Total", "Dissolved"] * 15},
        lambda at: {"health": put(["Good", "Poor"] * 15, at, "Average")},
        lambda at: {"id": SERIAL, "note": put([""] * N, at, "near LOD")},
        lambda at: {"id": SERIAL, "note": put(["ok"] * N, at, "Cd below LOD")},
        lambda at: {"id": [*SERIAL[:22], *(f"P{number:02}" for number in range(1, 9))]},
        lambda at: {"name": put(NAMES, at, "Means")},
        lambda at: {"smokes": put(["Y"] * N, at, "N")},
    ],
)
def test_names_and_categories_are_no_summaries(read, labels, at):
    assert len(read(text(labels(at)))) == N


def test_a_real_row_that_is_stopped_can_be_kept(read):
    content = text({"id": put(SERIAL, N - 1, "pilot")})
    with pytest.raises(ValueError, match="keep=31"):
        read(content)
    assert len(read(content, keep=31)) == N
    with pytest.raises(ValueError, match="keep: the table has no row 99"):
        read(content, keep=[31, 99])


def test_other_real_rows(read):
    assert len(read(text({"id": SERIAL}, (N, ["S31"], "mean")))) == N + 1  # imputed
    sparse = [f"P{3 * at + 1}" for at in range(N)]
    assert len(read(text({"id": sparse}, (N, ["P50"], "median")))) == N + 1
    assert len(read(text({"code": SERIAL, "cereal": put(NAMES, 9, "Total")}))) == N
    assert len(read("a,b\n0,0\n0,0\n1,0\n0,1\n0,0\n0,0\n1,1\n")) == 7
