import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same
from tests.r import ANSWERS

MIXED = ANSWERS["mixed"]
KINDS = ["numeric", "numeric", "numeric", "nominal", "binary", "asymmetric"]


def typed_frame():
    frame = pd.DataFrame(MIXED["x"], columns=MIXED["columns"])
    return frame.assign(
        school=pd.Categorical(frame["school"], [1, 2, 3, 4], ordered=True),
        region=frame["region"].map({1: "north", 2: "None", 3: "south"}),
        male=frame["male"].astype("category"),
        exposed=frame["exposed"].astype("boolean"),
    )


def test_kinds_in_column_order_equal_daisy(backend):
    X = backend(MIXED["x"])
    assert_close(xc.dist(X, "gower", kinds=KINDS).condensed(), MIXED["gower"])
    weighted = xc.dist(X, "gower", kinds=KINDS, weights=MIXED["weights"])
    assert_close(weighted.condensed(), MIXED["weighted"])


def test_dtypes_give_the_kinds():
    assert_close(xc.dist(typed_frame(), "gower").condensed(), MIXED["gower"])
    weights = {"level": 2, "school": 0.5, "region": 3, "male": 0}
    assert_close(xc.dist(typed_frame(), "gower", weights=weights).condensed(), MIXED["weighted"])


@pytest.mark.parametrize("column", [[-8, -4, 0], [1e9, 1e9 + 1, 1e9 + 2], [-1e308, 0, 1e308]])
def test_numbers_are_divided_by_their_range(backend, column):
    assert_same(xc.dist(backend(column), "gower").square()[0, :], [0, 0.5, 1])


def test_numbers_called_ordinal_are_ranked():
    assert_same(xc.dist([1, 2, 100], "gower", kinds=["ordinal"]).condensed(), [0.5, 1, 0.5])


def test_a_constant_column_counts_as_agreement():
    assert_same(xc.dist([[0, 7], [1, 7]], "gower").condensed(), [0.5])


def test_mixed_lists_and_polars():
    rows = [[1.0, "a"], [2.0, "b"], [3.0, "a"]]
    assert_same(xc.dist(rows, "gower").condensed(), [0.75, 0.5, 0.75])
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(
        {"x": polars.Series(["low", "mid", "top"], dtype=polars.Enum(["low", "mid", "top"]))}
    )
    assert_same(xc.dist(frame, "gower").condensed(), [0.5, 1, 0.5])


def test_cdist_pools_ranges_and_levels():
    frame = typed_frame()
    between = xc.cdist(frame[:10], frame[10:][frame.columns[::-1]], "gower")
    assert_close(between, xc.dist(frame, "gower").square().iloc[:10, 10:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": {"regio": "nominal"}}, "regio"),
        ({"kinds": ["numeric"]}, "each of the 6 columns"),
        ({"kinds": {"age": "ratio"}}, "kinds of column 'age'"),
        ({"kinds": {"region": "binary"}}, "'region' .* has 3 values"),
        ({"kinds": {"region": "ordinal"}}, "'region' .* ordered category"),
        ({"kinds": {"age": "asymmetric"}}, "'age' .* 0 \\(absent\\) and 1"),
        ({"weights": {"age": -1}}, "weights must be 0 or more"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xc.dist(typed_frame(), "gower", **options)


def test_bad_columns():
    with pytest.raises(TypeError, match="column 'day'"):
        xc.dist(pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-02"])}), "gower")
    with pytest.raises(ValueError, match="column 'x' has an infinite value in row 1"):
        xc.dist(pd.DataFrame({"x": [1, np.inf]}), "gower")
    with pytest.raises(ValueError, match="row 0 and row 2"):
        xc.dist(pd.DataFrame({"x": [False, True, False]}), "gower")
