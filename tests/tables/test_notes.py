"""A table's notes are true and complete: with them alone, its numbers follow from the raw file."""

import csv
import math
import re
import statistics

import numpy as np
import pytest

import xpcluster as xc

FRACTIONS = {"the limit divided by the square root of 2": 0.5**0.5, "half the limit": 0.5}
FRACTIONS["the limit"] = 1.0
LIMIT = 0.6
# How each analyte's non-detects are written. `plain` has none that anything marks.
ANALYTES = ("written", "under", "flagged", "LBXHG", "plain")


def write_cohort(path, random):
    n = int(random.integers(40, 90))
    columns = {"urine": random.uniform(0.5, 2, n).round(2), "wt": random.integers(0, 12, n) * 1.5}
    for name in ANALYTES:
        values = random.lognormal(random.choice([0.0, 4.0]), 0.8, n).round(3)
        low, cells = values < LIMIT, values.astype(object)
        cells[low] = {"written": f"<{LIMIT}", "flagged": LIMIT, "LBXHG": 0.42}.get(name, cells[low])
        cells[~low & (random.random(n) < 0.05)] = random.choice(["", "-999"])
        flag = {"flagged": "mark", "LBXHG": "LBDHGLC"}.get(name)
        columns |= {name: cells} | ({flag: low * 1} if flag else {})
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def is_nondetect(row, name):
    marks = {"flagged": row["mark"], "LBXHG": row["LBDHGLC"]}
    if name == "under":
        return 0 < float(row[name] or "nan") < LIMIT
    return row[name].startswith("<") or marks.get(name) == "1"


def claims_of(notes, names):
    """Every note must be understood."""
    claims = {"counts": {}, "fractions": {}, "divided": [], "left out": {}, "least": 1}
    for note in notes:
        if found := re.fullmatch(
            r"Values below the detection limit \(n = (\d+)\) (.*): (.*)\.", note
        ):
            counts = {name: int(n) for n, name in re.findall(r"(\d+) in (\w+)", found[3])}
            assert sum(counts.values()) == int(found[1])
            claims["counts"] |= counts
            if found[2] != "kept the substitutes that the data already held":
                fraction = FRACTIONS[found[2].removeprefix("were replaced by ")]
                claims["fractions"] |= dict.fromkeys(counts, fraction)
        elif found := re.fullmatch(r"Values(?: of (.*))? were divided by urine\.", note):
            claims["divided"] = re.split(", | and ", found[1]) if found[1] else names
        elif found := re.fullmatch(
            r"Not shown: (\d+) rows? (in no cluster|with a weight of 0)\.", note
        ):
            claims["left out"][found[2]] = int(found[1])
        elif found := re.match(
            r"Only the count .* under (\d+) rows|Where .* under (\d+) values", note
        ):
            claims["least"] = int(found[1] or found[2])
        else:
            assert note == "Statistics and percentages are weighted; counts are not."
            claims["weighted"] = True
    return claims


def random_table(path, random):
    """The table, each row's label, and which rows it was given."""
    frame = xc.read_table(path)
    labels = random.choice([-1, 1, 2, 3], len(frame), p=[0.05, 0.5, 0.4, 0.05])
    names = [str(name) for name in random.permutation(ANALYTES)[: random.integers(1, 6)]]
    options = {"min_cell": int(random.choice([1, 5]))}
    options |= {"weights": frame["wt"]} if random.random() < 0.4 else {}
    frame["cluster"] = labels
    if random.random() < 0.25 and (names := [n for n in names if n not in ("under", "flagged")]):
        return xc.table1(frame, labels, columns=names, na=-999, **options), labels, frame.index

    names = names or ["plain"]
    steps = {"missing": random.choice(["drop", "median", "keep"]), "log": random.random() < 0.5}
    if names != ["plain"]:
        steps["substitute"] = random.choice(["sqrt2", "half", "limit"])
    limited = ["under", *["LBXHG"] * (steps.get("substitute") != "sqrt2" or random.random() < 0.3)]
    prepared = xc.prepare(
        frame,
        columns=names,
        na=-999,
        limits={name: LIMIT for name in names if name in limited},
        flags={name: "mark" for name in names if name == "flagged"},
        divide_by={name: "urine" for name in names if random.random() < 0.4},
        **steps,
    )
    return xc.table1(prepared, frame["cluster"], **options), labels, prepared.data.index


@pytest.mark.parametrize("seed", range(60))
def test_the_notes_and_the_raw_file_give_the_table(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = write_cohort(path := tmp_path / "cohort.csv", random)
    table, labels, given = random_table(path, random)
    names = list(table.comparisons.index)
    claims = claims_of(table.notes, names)

    weights = [float(row["wt"]) if "weighted" in claims else 1.0 for row in rows]
    left_out = {
        "in no cluster": sum(labels[at] == -1 for at in given),
        "with a weight of 0": sum(labels[at] != -1 and not weights[at] for at in given),
    }
    assert claims["left out"] == {why: count for why, count in left_out.items() if count}
    clusters = [[at for at in given if labels[at] == c and weights[at]] for c in (1, 2, 3)]
    for name in names:
        present = [[at for at in each if rows[at][name] not in ("", "-999")] for each in clusters]
        shown = [at for each in present if len(each) >= claims["least"] for at in each]
        below = [at for at in shown if is_nondetect(rows[at], name)]
        assert claims["counts"].get(name, 0) == len(below)

        values = []
        for at in shown:
            replaced = at in below and name in claims["fractions"]
            value = LIMIT * claims["fractions"][name] if replaced else float(rows[at][name])
            values.append(value / float(rows[at]["urine"]) if name in claims["divided"] else value)
        overall = table.numbers.query("variable == @name and cluster == 'Overall'")
        found = dict(zip(overall["statistic"], overall["value"], strict=True))
        assert found["n"] == len(values)
        assert (found["min"], found["max"]) == pytest.approx((min(values), max(values)))
        assert math.isclose(found["mean"], statistics.fmean(values, [weights[at] for at in shown]))
