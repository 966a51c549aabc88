"""Design-based shares and tests, against R's survey package."""

import numpy as np
import pandas as pd
import pytest

from tests.backends import assert_close
from tests.r import SURVEY
from xpcluster import prepare, table1
from xpcluster._table1.design import find_psus
from xpcluster._table1.groups import find_groups
from xpcluster._table1.options import TableOptions
from xpcluster._table1.tabulate import Tabulation

ROWS = pd.DataFrame(SURVEY["rows"])
COLUMNS = list(SURVEY["nested"]["p"])
NESTED = {"strata": "stratum", "psu": "psu"}
DESIGNS = {
    "nested": NESTED,
    "two_clusters": NESTED | {"labels": "halves"},
    "no_strata": {"psu": "unit"},
    "no_psu": {"strata": "stratum"},
}


def table(rows=ROWS, design=NESTED, **options):
    usual = {"labels": "cluster", "weights": "weight", "columns": COLUMNS, "tests": True}
    return table1(rows, clustered=[], **usual | design | options)


def assert_as_in_r(found, design="nested"):
    expected = SURVEY[design]
    assert_close(found.shares["share"], expected["share"])
    assert_close(found.shares["se"], expected["se"])
    assert_close(found.comparisons["p"], list(expected["p"].values()))


@pytest.mark.parametrize("design", DESIGNS)
def test_shares_and_tests_are_rs(design):
    found = table(design=DESIGNS[design])
    assert_as_in_r(found, design)
    assert list(found.comparisons["test"]) == ["Wald F"] * 2 + ["Rao-Scott F"] * 3
    assert list(found.shares.index) == list(found.sizes.index[:-1])


@pytest.mark.parametrize("design", ["nested", "no_psu"])
def test_blocks_add_up_and_rows_that_are_not_described_can_join_the_design(design):
    strata, psu = "stratum", DESIGNS[design].get("psu")
    options = TableOptions(columns=COLUMNS, tests=True, clustered=[])
    tabulation = Tabulation(ROWS, options, weighted=True, design=True)
    inside = ROWS[ROWS["cluster"] >= 0].sort_values(["region", "psu"])
    for first in range(0, len(inside), 70):
        block = inside.iloc[first : first + 70].reset_index(drop=True)
        tabulation.add(block, find_groups(block, "cluster", "weight", strata, psu))
    tabulation.add_to_design(find_psus(ROWS[ROWS["cluster"] < 0], strata, psu))
    assert_as_in_r(tabulation.table(ROWS, find_groups(ROWS, "cluster", "weight"), None), design)


def test_units_offsets_names_and_order_change_nothing():
    rows = ROWS.sample(frac=1, random_state=0).assign(
        weight=lambda d: d["weight"].where(d["cluster"] >= 0) * 1e-200,
        age=lambda d: np.round(10 * d["age"]) + 1e14,
        income=lambda d: d["income"] * 1e160,
        stratum=lambda d: d["stratum"].map("s{}".format).astype("category"),
        psu=lambda d: d["psu"].astype(float),
    )
    assert_as_in_r(table(rows))


def test_rows_that_only_the_series_have_stay_in_the_design():
    series = {"weights": ROWS["weight"], "strata": ROWS["stratum"], "psu": ROWS["psu"]}
    clustered = ROWS[ROWS["cluster"] >= 0]
    assert_as_in_r(table(clustered, series))
    prepared = prepare(ROWS.assign(age=clustered["age"]), columns="age")
    assert_close(
        table1(prepared, clustered["cluster"], **series).shares["se"], SURVEY["nested"]["se"]
    )
    with pytest.raises(ValueError, match=r"Stratum 103 has only one PSU.*keep them in the table"):
        table(clustered)


def test_withheld_clusters_and_values_are_not_tested():
    rows = ROWS.copy()
    few = rows.index[(rows["cluster"] == 1) & (rows["weight"] > 0)]
    rows.loc[few[:3], "cluster"] = 9
    rows.loc[few[6:], ["age", "smoker"]] = np.nan
    found = table(rows, min_cell=5, columns=["age", "smoker"])
    rows.loc[few, "cluster"] = -1
    assert_close(found.comparisons["p"], table(rows, columns=["age", "smoker"]).comparisons["p"])
    assert found.shares["share"].sum() == pytest.approx(1)


def test_what_cannot_be_tested_says_why():
    two_psus = (ROWS["stratum"] == 108) & (ROWS["psu"] < 3)
    rows = ROWS.assign(
        constant=0.1,
        by_cluster=ROWS["cluster"] / 7,
        one_level="a",
        diagonal=ROWS["cluster"].astype(str),
        in_two=ROWS["age"].where(two_psus),
        in_one=ROWS["smoker"].where(ROWS["psu"] == 1),
    )
    found = table(rows, columns=list(rows.columns[-6:])).comparisons
    assert list(found["test"]) == ["too few values"] * 4 + ["too few PSUs"] * 2
    assert found["p"].isna().all()


def test_the_footnotes_say_what_was_done():
    notes = table(stats=["median_iqr", "geometric"], cluster_names=list("abcd")).notes
    assert notes[-4:] == (
        "Weighted share (standard error) of each cluster: a, 18.0% (4.1%); b, 21.8% (3.8%); "
        "c, 33.2% (3.8%); d, 27.0% (4.7%).",
        "Standard errors and p-values are design-based, by Taylor linearization, from "
        f"{ROWS['unit'].nunique()} PSUs in 10 strata.",
        "Wald F: Wald test of equal arithmetic means, not of medians or geometric means.",
        "Rao-Scott F: Pearson's chi-squared test with Rao and Scott's second-order correction.",
    )
    assert table(columns="age", stats="mean_sd").notes[-1].endswith("equal arithmetic means.")
    assert table(design=DESIGNS["no_psu"], tests=False).notes[-1] == (
        "Standard errors are design-based, by Taylor linearization, from 420 separately sampled "
        "rows in 10 strata."
    )


def test_the_columns_of_the_design_are_not_described():
    found = table(ROWS[["age", "cluster", "weight", "stratum", "psu"]], columns=None)
    assert list(found.comparisons.index) == ["age"]


def test_shares_without_a_design():
    frame, labels = {"x": [1.5, 2, 3, 4, 5]}, [0, 0, 0, 1, -1]
    assert_close(table1(frame, labels).shares, [[0.75, 3**0.5 / 8], [0.25, 3**0.5 / 8]])
    weighted = table1(frame, labels, weights=[1, 1, 0, 8, 5])
    assert_close(weighted.shares, [[0.2, np.nan], [0.8, np.nan]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": ROWS["stratum"].mask(ROWS.index == 7)}, "strata is missing in .* index 7\\."),
        ({"psu": ROWS["psu"].mask(ROWS["cluster"] < 0)}, "psu is missing in the row"),
        ({"psu": ROWS["psu"].mask(ROWS["stratum"] > 108, 1)}, "Strata 109 and 110 each have only"),
        ({"strata": None, "psu": np.ones(420)}, "psu has only one value"),
        ({"strata": np.arange(420) > 0, "psu": None}, "Stratum False has only one row"),
        ({"weights": None}, "strata needs `weights`"),
        ({"tests": "kruskal"}, "'kruskal' would ignore the survey's design"),
        ({"psu": [1, 2]}, "psu has 2 values for 420 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        table(**options)
