import numpy as np
import pandas as pd
import pytest
from scipy import stats

from xpcluster._prepare.prepare import prepare
from xpcluster._table1.table1 import table1


def cells(table):
    frame = table.to_frame()
    return dict(zip(frame.index, frame.to_numpy().tolist(), strict=True))


def numbers(table, cluster):
    rows = table.numbers[table.numbers["cluster"] == cluster]
    return dict(zip(rows["statistic"], rows["value"], strict=True))


def test_default_layout():
    frame = {"id": [7, 3, 9, 4], "x": [0.01, 0.02, 0.06, 0.5], "male": [0, 1, 1, 1]}
    table = table1(frame, [1, 1, 1, 2], names={"x": "Lead"}, cluster_names={2: "High"})
    assert table.sizes.to_dict() == {"1": 3, "High": 1, "Overall": 4}
    assert cells(table) == {
        ("Lead", ""): ["", "", ""],
        ("Lead", "Mean (SD)"): ["0.0300 (0.0265)", "0.500 (\N{EN DASH})", "0.148 (0.236)"],
        ("Lead", "Median [Min, Max]"): [
            "0.0200 [0.0100, 0.0600]",
            "0.500 [0.500, 0.500]",
            "0.0400 [0.0100, 0.500]",
        ],
        ("male", ""): ["", "", ""],
        ("male", "0"): ["1 (33.3%)", "0 (0.0%)", "1 (25.0%)"],
        ("male", "1"): ["2 (66.7%)", "1 (100.0%)", "3 (75.0%)"],
    }


def test_unrounded_numbers():
    rng = np.random.default_rng(0)
    x, labels = pd.Series(rng.lognormal(size=200)), rng.integers(-1, 2, size=200)
    x[::9] = np.nan
    table = table1({"x": x}, labels, stats=["median_iqr", "geometric"])
    for cluster, part in (("0", x[labels == 0]), ("Overall", x[labels >= 0])):
        expected = dict(
            zip(
                ["n", "mean", "sd", "min", "q1", "median", "q3", "max"],
                part.describe(),
                strict=True,
            )
        )
        expected |= {"geometric_mean": stats.gmean(part.dropna()), "gsd": stats.gstd(part.dropna())}
        assert numbers(table, cluster) == pytest.approx(expected | {"missing": part.isna().sum()})


def test_missing_values_are_apart_from_the_shares_and_from_none():
    answers = ["None", "Some"] * 30 + [None] * 20
    table = cells(table1({"x": answers}, [0] * 40 + [1] * 40))
    assert table["x", "None"] == table["x", "Some"] == ["20 (50.0%)", "10 (50.0%)", "30 (50.0%)"]
    assert table["x", "Missing, n"] == ["0", "20", "20"]


def test_a_cluster_with_no_values():
    frame = {"x": [1.5, 2.5, np.nan], "y": ["a", "b", None], "z": [np.nan] * 3}
    table = table1(frame, [0, 0, 1], smd=True, tests=True, clustered=[], stats=["geometric"])
    assert cells(table)["x", "Geometric mean (GSD)"][1] == "\N{EN DASH}"
    assert table.comparisons[["smd", "p"]].isna().all(axis=None)


@pytest.mark.parametrize("kind", [int, float, str])
def test_clusters_are_in_numeric_order(kind):
    table = table1({"x": np.linspace(0, 1, 12)}, [kind(n) for n in [*range(11, 0, -1), -1]])
    assert list(table.sizes.index) == [*map(str, range(1, 12)), "Overall"]


def test_series_labels_are_aligned_by_index():
    frame = pd.DataFrame({"x": [1.5, 20, 300, 4000]}, index=list("abcd"))
    table = table1(frame, pd.Series({"d": 0, "a": 1, "c": None}, dtype="Int64"))
    assert [numbers(table, cluster)["mean"] for cluster in "01"] == [4000, 1.5]
    assert table.notes == ("Not shown: 2 rows in no cluster.",)


def test_kinds_can_be_settled():
    frame = {"race": [1, 2, 3] * 10, "dose": [10, 20, 40] * 10}
    assert {("race", "3"), ("dose", "Mean (SD)")} <= cells(table1(frame, [0] * 30)).keys()
    settled = table1(frame, [0] * 30, continuous="race", categorical="dose")
    assert {("race", "Mean (SD)"), ("dose", "40")} <= cells(settled).keys()


def test_nondetects_are_described_as_prepared():
    frame = pd.DataFrame({"x": [2.0, 3, 5, 9], "x_nondetect": [True, False, False, False]})
    for source in (frame, prepare(frame)):
        table = table1(source, [0, 0, 1, 1], stats="detected")
        assert cells(table) == {
            ("x", ""): [""] * 3,
            ("x", "Detected"): ["50.0%", "100.0%", "75.0%"],
        }
        assert numbers(table, "0")["min"] == pytest.approx(np.sqrt(2))


def test_detection_is_shown_only_where_it_is_known():
    prepared = prepare({"x": [0.5, 3, 5, 9], "y": [1.5, 2, 4, 3]}, limits={"x": 1})
    table = cells(table1(prepared, [0, 0, 1, 1], stats="detected"))
    assert [key for key in table if key[1]] == [("x", "Detected")]


def test_refusal_codes_are_queried_and_leave_categories():
    frame = {"born": [1, 2] * 20 + [77, 99], "scale": [-1, 0, 1] * 14}
    with pytest.raises(
        ValueError, match=r"77 in 1 row and 99 in 1 row, beside its codes for categ"
    ):
        table1(frame, [0] * 42)
    table = cells(table1(frame, [0] * 42, na={"born": 99}, real={"born": 77}))
    assert [key[1] for key in table if key[0] == "born"] == ["", "1", "2", "77", "Missing, n"]


def test_small_cells_give_only_their_count_and_cannot_be_found_by_subtraction():
    frame = pd.DataFrame({"x": np.arange(13) + 0.5, "y": [1.5, *[np.nan] * 5, *range(7)]})
    frame["town"] = ["a", "b"] * 6 + ["secret"]
    labels = [1] * 6 + [2] * 6 + [3]
    options = {"min_cell": 5, "smd": True, "tests": True, "clustered": []}
    table = table1(frame, labels, **options)
    assert table.sizes.to_dict() == {"1": 6, "2": 6, "3": 1, "Overall": 12}
    assert {row[2] for key, row in cells(table).items() if key[1]} == {"\N{EN DASH}"}
    assert cells(table)["y", "Mean (SD)"][:4] == [
        "\N{EN DASH}",
        "2.50 (1.87)",
        "\N{EN DASH}",
        "2.50 (1.87)",
    ]

    frame.loc[12], frame.loc[0, "y"] = [1e6, 1e6, "other"], 1e6
    other = table1(frame, labels, **options)
    assert repr(other) == repr(table)
    assert other.numbers.equals(table.numbers)


def test_a_mean_of_zero_is_printed_as_zero():
    table = table1({"x": [-10, -20, -40, 30, 40, 0, 0]}, [0, 0, 0, 1, 1, 2, 2])
    assert numbers(table, "Overall")["mean"] == 0


def test_weights_act_as_repeated_rows():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=41), rng.integers(0, 5, size=41)
    table = table1({"x": x, "high": x > 0}, [0] * 41, weights=weights * 0.1)
    found, repeated, n = numbers(table, "0"), np.repeat(x, weights), (weights > 0).sum()
    assert found["n"] == n
    assert found["mean"] == pytest.approx(repeated.mean())
    assert found["sd"] == pytest.approx(repeated.std() * np.sqrt(n / (n - 1)))
    assert found["percent"] == pytest.approx(100 * (repeated > 0).mean())
    quantiles = np.quantile(repeated, np.linspace(0, 1, 5), method="averaged_inverted_cdf")
    assert [found[key] for key in ("min", "q1", "median", "q3", "max")] == pytest.approx(quantiles)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1]}, "2 values for 3 rows"),
        ({"labels": pd.Series([0, 1, 1], index=[1, 2, 3])}, "does not match"),
        ({"labels": pd.Series([0, 1, 1], index=[1, 1, 2])}, "index repeats"),
        ({"labels": [-1, -1, None]}, "No row is in a cluster"),
        ({"weights": [1, -1, 1]}, "weight is -1 in the row with index 1"),
        ({"cluster_names": {5: "High"}}, "no cluster '5'"),
        ({"cluster_names": ["Low", "Low"]}, "all different"),
        ({"stats": "detected"}, "would show nothing"),
        (
            {"frame": {"x": [1.5, 4, 2], "y": [1, 2, 2]}, "columns": "x", "categorical": "y"},
            "nothing",
        ),
        ({"stats": "mode"}, "stats must be"),
        ({"frame": {"x": [1.5, -999, 2]}}, "code for missing"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        table1(**{"frame": {"x": [1.5, 4, 2]}, "labels": [0, 1, 1]} | options)
