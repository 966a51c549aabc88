"""`prepare` with row weights."""

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same
from tests.r import SURVEY

ROWS = pd.DataFrame(SURVEY["rows"])[["age", "income", "weight"]]


def test_centres_and_scales_are_rs():
    prepared = xc.prepare(ROWS, weights="weight", missing="keep")
    assert_close([(v.center, v.scale) for v in prepared.variables], [*SURVEY["moments"].values()])
    assert prepared.excluded.columns.to_dict() == {"weight": "the weight"}
    assert_same(prepared.weights, ROWS["weight"])
    assert_same(
        xc.Recipe.from_dict(prepared.to_dict()).apply(ROWS[["age", "income"]]), prepared.data
    )


@pytest.mark.parametrize("missing", ["drop", "mean", "median"])
def test_imputing_is_as_of_repeated_rows_and_scaling_follows(missing):
    counts, options = ROWS["weight"] % 4, {"columns": "age,income", "log": True, "missing": missing}
    prepared = xc.prepare(ROWS, weights=counts[::-1] * 1e-9, **options)
    repeated = xc.prepare(ROWS.loc[ROWS.index.repeat(counts)], **options)
    for found, expected in zip(prepared.variables, repeated.variables, strict=True):
        assert (found.fill, found.center) == pytest.approx((expected.fill, expected.center))
    assert_close(xc.scale(prepared, weights=prepared.weights), prepared.data, atol=1e-12)
    alike = xc.prepare(ROWS, weights=np.full(420, 0.1), **options)
    assert_close(alike.data, xc.prepare(ROWS, **options).data, atol=1e-12)


def test_only_what_was_weighted_is_said_to_be():
    def said(**options):
        lines = repr(xc.prepare(ROWS, columns="age,income", **options)).splitlines()
        return [line for line in lines if "weighted" in line]

    scaling = "means and standard deviations used to standardize"
    assert said(weights="w*") == [f"The {scaling} were weighted by weight."]
    assert said(weights=ROWS["weight"], missing="median") == [
        f"The medians that replaced missing values, and the {scaling}, were weighted."
    ]
    assert said() == said(weights="weight", scale=False) == []


def test_only_the_rows_kept_need_a_weight():
    rows = ROWS.assign(weight=ROWS["weight"].where(ROWS["income"].notna()))
    assert_same(xc.prepare(rows, weights="weight").data, xc.prepare(ROWS, weights="weight").data)
    with pytest.raises(ValueError, match="weight is nan in the row"):
        xc.prepare(rows, weights="weight", missing="mean")


def test_a_column_that_varies_only_where_there_is_no_weight_is_dropped():
    rows = ROWS.assign(income=ROWS["income"].where(ROWS["weight"] == 0, 0.1))
    prepared = xc.prepare(rows, weights="weight")
    assert prepared.excluded.columns["income"] == "constant in the rows of positive weight"
    assert prepared.kept.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "*e"}, "name one column"),
        ({"weights": np.zeros(420)}, "positive in at least two"),
        ({"weights": "weight", "na": {"weight": ROWS["weight"].max()}}, "weight is nan"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        xc.prepare(ROWS, missing="keep", **options)
