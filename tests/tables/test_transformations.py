"""Zeros and negative readings, composition, imputation by regression, and robust scaling."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.preprocessing import RobustScaler

import xpcluster as xc
from xpcluster._prepare.imputation import correlation_matrix
from xpcluster._prepare.selection import Steps, require_one_table
from xpcluster._prepare.statements import on_measured_values, on_transformation, on_weights

FLOORS = {"negatives": "zero", "zeros": "half-minimum"}
READINGS = pd.DataFrame({"a": [0, -0.1, 0.4, 2.5, 1.5], "b": [1.5, 0, 3.5, 0.6, 2.0]})


def amounts(n=60, p=3, lacking=0.0):
    random = np.random.default_rng(0)
    values = np.exp(random.normal(size=(n, 1)) + random.normal(size=(n, p)) / 2)
    values[:, 1:][random.random((n, p - 1)) < lacking] = np.nan
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(p)])


def said(prepared):
    return list(on_transformation(prepared._record, {}))


def test_zeros_and_negatives_become_half_the_frozen_minimum():
    prepared = xc.prepare(READINGS, log=True, scale=False, **FLOORS)
    assert_allclose(np.exp(prepared.data).T, [[0.2, 0.2, 0.4, 2.5, 1.5], [1.5, 0.3, 3.5, 0.6, 2]])
    new = prepared.apply({"a": [0, 0.01], "b": [-0.2, 0.01]})
    assert_allclose(np.exp(new), [[0.2, 0.3], [0.01, 0.01]])
    assert said(prepared)[:2] == [
        "Negative values (n = 1) were set to 0: 1 in a.",
        "Zeros (n = 3, including those) were replaced by half the variable's smallest positive "
        "value: 2 in a and 1 in b.",
    ]


def test_tables_describe_what_was_measured():
    prepared = xc.prepare(READINGS, composition="clr", **FLOORS)
    assert_frame_equal(prepared.original, READINGS)
    labels = [0, 0, 1, 1, 1]
    assert_frame_equal(xc.table1(prepared, labels).numbers, xc.table1(READINGS, labels).numbers)
    assert list(on_measured_values(prepared._record.columns.values(), {})) == [
        "Any zeros and negative values are described as they were measured.",
        "Values are described as amounts, but were clustered as centered log-ratios.",
    ]


def test_a_column_that_needs_no_log_keeps_its_zeros_and_signs():
    prepared = xc.prepare(READINGS, log="b", scale=False, **FLOORS)
    assert prepared.data["a"].equals(READINGS["a"])
    assert said(prepared)[0].startswith("Zeros (n = 1) were")


def test_a_row_of_no_weight_sets_no_minimum():
    prepared = xc.prepare(READINGS, log=True, weights=[1, 1, 0, 2, 1], **FLOORS)
    assert [v.zero for v in prepared.variables] == [0.75, 0.3]


def test_the_records_of_blocks_add_up():
    prepared = xc.prepare(READINGS, log=True, **FLOORS)
    blocks = (prepared.replay(rows)._record for rows in (READINGS[:1], READINGS[1:]))
    assert sum(blocks, prepared._record.of_no_rows()).columns == prepared._record.columns


def test_robust_scaling_is_scikit_learns_and_ignores_imputed_values():
    frame = amounts(lacking=0.6)
    expected = RobustScaler(unit_variance=True).fit_transform(frame)
    assert_allclose(xc.prepare(frame, scaling="robust", missing="keep").data, expected, atol=1e-12)
    filled = xc.prepare(frame, scaling="robust", missing="median").data
    assert_allclose(filled, np.nan_to_num(expected), atol=1e-12)


def test_weighted_quartiles_are_those_of_repeated_rows():
    frame, counts = amounts(), np.arange(60) % 4
    prepared = xc.prepare(frame, scaling="robust", weights=counts / 7)
    repeated = frame.to_numpy().repeat(counts, axis=0)
    q1, q2, q3 = np.quantile(repeated, [0.25, 0.5, 0.75], axis=0, method="averaged_inverted_cdf")
    assert_allclose(prepared.data, (frame - q2) / (q3 - q1) * 1.34897950039, atol=1e-9)
    assert list(on_weights(prepared._record, {})) == [
        "The medians and interquartile ranges used to standardize were weighted."
    ]


@pytest.mark.parametrize("undetected", [0.55, 0.8])
def test_a_column_of_nondetects_is_scaled_by_its_sd_and_says_so(undetected):
    frame = amounts()
    prepared = xc.prepare(frame, limits={"x1": frame["x1"].quantile(undetected)}, scaling="robust")
    column = prepared.original["x1"]
    assert_allclose(prepared.data["x1"], (column - column.min()) / column.std(), atol=1e-12)
    assert said(prepared)[0].startswith("Values of x0 and x2 were centered on the median and div")
    assert "x1 were centered on the median and, since the median absolute" in said(prepared)[1]


@pytest.mark.parametrize("composition", ["shares", "clr"])
def test_a_composition_is_of_its_parts_and_ignores_their_total(composition):
    frame, parts = amounts(p=4), ["x0", "x1", "x3"]
    prepared = xc.prepare(frame, composition=composition, parts=parts, log=True)
    expected = frame[parts].div(frame[parts].sum(axis=1), axis=0)
    if composition == "clr":
        expected = np.log(frame[parts].div(frame[parts].prod(axis=1) ** (1 / 3), axis=0))
    expected = expected.assign(x2=np.log(frame["x2"]))[frame.columns]
    assert_allclose(prepared.data, (expected - expected.mean()) / expected.std(), atol=1e-12)
    diluted = frame.mul(np.linspace(0.5, 2, 60), axis=0)
    assert_allclose(prepared.apply(diluted)[parts], prepared.data[parts], atol=1e-12)
    assert said(prepared)[0] == "Values of x2 were natural-log transformed."
    assert said(prepared)[1].startswith("Values of x0, x1 and x3 were expressed as")


@pytest.mark.parametrize("missing", ["drop", "median", "keep"])
def test_a_row_that_lacks_a_part_is_excluded(missing):
    frame = amounts(lacking=0.2)
    prepared = xc.prepare(frame, composition="shares", parts="x0,x1", missing=missing)
    needed = frame if missing == "drop" else frame[["x1"]]
    assert prepared.data.index.equals(needed.dropna().index)
    assert prepared._record.empty_rows == 0


def test_parts_are_imputed_before_they_are_composed():
    frame, options = amounts(lacking=0.2), {"missing": "regression", "scale": False}
    logs = xc.prepare(frame, log=True, **options).data
    ratios = xc.prepare(frame, composition="clr", **options).data
    assert_allclose(ratios, logs.sub(logs.mean(axis=1), axis=0), atol=1e-12)
    opposed = pd.DataFrame({"a": np.linspace(1, 9, 50), "b": np.linspace(9, 1, 50)})
    shares = xc.prepare(opposed, composition="shares", **options)
    assert shares.apply({"a": [20.0], "b": [np.nan]}).to_numpy().tolist() == [[1, 0]]


def test_a_total_among_its_own_parts_is_pointed_out():
    frame = amounts(p=5)
    total = frame.assign(mass=frame.sum(axis=1) * np.linspace(0.8, 1.4, 60))
    for table, named in (frame, []), (total, [("mass",)]):
        notes = xc.prepare(table, composition="clr").notes
        assert [note.columns for note in notes if note.kind == "total"] == named


def distribution(prepared):
    normals = [v.normal for v in prepared.variables]
    mean, sd = np.array([(each.mean, each.sd) for each in normals]).T
    return mean, correlation_matrix(normals) * np.outer(sd, sd)


@pytest.mark.parametrize("weights", [np.ones(60), np.arange(60.0) % 4])
def test_em_finds_the_maximum_of_the_penalized_likelihood(weights):
    frame = np.log(amounts(lacking=0.3))
    mean, covariance = distribution(xc.prepare(frame, missing="regression", weights=weights * 1e6))
    X, w = frame.to_numpy()[weights > 0], weights[weights > 0] / weights[weights > 0].mean()
    seen, lower = ~np.isnan(X), np.tril_indices(3)
    prior = np.diag([np.cov(x[s], aweights=w[s], ddof=0) for x, s in zip(X.T, seen.T, strict=True)])

    def unpacked(theta):
        root = np.zeros((3, 3))
        root[lower] = theta[3:]
        return theta[:3], root @ root.T

    def loss(theta):
        mu, sigma = unpacked(theta)
        total = 1.5 * (np.linalg.slogdet(sigma)[1] + np.trace(np.linalg.solve(sigma, prior)))
        for pattern in np.unique(seen, axis=0):
            rows, part = (seen == pattern).all(axis=1), sigma[pattern][:, pattern]
            total -= w[rows] @ multivariate_normal.logpdf(X[rows][:, pattern], mu[pattern], part)
        return total

    best = unpacked(minimize(loss, [0, 0, 0, *np.eye(3)[lower]]).x)
    assert_allclose(mean, best[0], atol=1e-5)
    assert_allclose(covariance, best[1], atol=1e-5)


@pytest.mark.parametrize("shape", [(60, 4), (12, 40)])
def test_imputed_values_are_conditional_means(shape):
    frame = amounts(*shape, lacking=0.2)
    prepared = xc.prepare(frame, log=True, missing="regression")
    (mean, covariance), expected = distribution(prepared), np.log(frame.to_numpy())
    for row in expected:
        m, o = np.isnan(row), ~np.isnan(row)
        slopes = np.linalg.solve(covariance[o][:, o], covariance[o][:, m])
        row[m] = mean[m] + (row[o] - mean[o]) @ slopes
    standardized = (expected - expected.mean(axis=0)) / expected.std(axis=0, ddof=1)
    assert_allclose(prepared.data, standardized, atol=1e-10)
    assert "replaced, after the log, by their conditional means" in said(prepared)[1]


@pytest.mark.parametrize(("n", "p"), [(600, 6), (45, 60)])
def test_regression_returns_people_to_their_cluster_more_often_than_the_median(n, p):
    random, truth = np.random.default_rng(0), np.arange(n) % 3
    values = 3 * truth[:, None] + random.normal(size=(n, p))
    values[random.random((n, p)) < np.where(np.arange(n) % 2, 0.6, 0)[:, None]] = np.nan
    frame, right = pd.DataFrame(values).add_prefix("x"), {}
    for missing in ("median", "regression"):
        prepared = xc.prepare(frame, missing=missing)
        labels = xc.kmeans(prepared.data, 3, nstart=5, rng=0).labels
        right[missing] = np.mean(labels == truth[prepared.kept])
    assert right["median"] < 0.9 < 0.95 < right["regression"]


EVERY_STEP = {"composition": "clr", "missing": "regression", "scaling": "robust", **FLOORS}


def test_a_saved_recipe_repeats_every_step_and_estimates_nothing():
    frame = amounts(lacking=0.2).sub(0.2)
    prepared = xc.prepare(frame, **EVERY_STEP)
    saved = json.loads(json.dumps(prepared.to_dict(), allow_nan=False))
    assert saved == prepared.to_dict()
    assert saved["version"] > 1  # which the reader of version 1 refuses
    recipe = xc.Recipe.from_dict(saved)
    assert_frame_equal(recipe.apply(frame), prepared.data, check_exact=True)
    assert said(recipe.replay(frame)) == said(prepared)
    row = frame.isna().sum(axis=1).idxmax()
    assert_allclose(recipe.apply(frame.loc[[row]]), prepared.data.loc[[row]], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normal": None}, "normal of 'x2'"),
        ({"normal": {"mean": 0, "sd": 1, "correlations": [0]}}, "each earlier column"),
        ({"normal": {"mean": 0, "sd": 1, "correlations": [1, -1]}}, "positive definite"),
        ({"part": "shares"}, "part must be the same"),
        ({"log": True}, "false in a part"),
        ({"zero": 0}, "zero"),
    ],
)
def test_a_damaged_step_is_refused(change, message):
    saved = xc.prepare(amounts(), **EVERY_STEP).to_dict()
    saved["columns"][2] |= change
    with pytest.raises(ValueError, match=message):
        xc.Recipe.from_dict(saved)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log": "b"}, "no log.*use zeros='half-minimum'; otherwise"),
        ({"log": True}, "use negatives='zero' with zeros='half-minimum'"),
        ({"log": True, "zeros": "half-minimum"}, "is -0.1 in.*use negatives='zero';"),
        ({"composition": "shares"}, "no share.*use negatives='zero';.*`parts`"),
        ({"composition": "shares", "negatives": "zero"}, "Every part is 0 in the row with index 1"),
        ({"zeros": "half-minimum"}, "zeros would do nothing"),
        ({"negatives": "zero"}, "negatives would do nothing"),
        ({"zeros": "half"}, "half-minimum"),
        ({"parts": "a,b"}, "parts would do nothing"),
        ({"composition": "clr", "parts": "a"}, "two or more parts"),
        ({"composition": "clr", "parts": "a,b", "columns": "a"}, "'b' is not among"),
        ({"composition": "clr", "log": True}, "both logged and parts"),
        ({"composition": "clr", "missing": "median"}, "missing='regression'"),
        ({"missing": "regression", "columns": "a"}, "two or more measurements"),
        ({"scaling": "robust", "scale": False}, "no column is scaled"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        xc.prepare(READINGS, **options)


@pytest.mark.parametrize("composition", ["shares", "clr"])
def test_rounding_error_in_a_fixed_composition_is_not_scaled_up(composition):
    frame = amounts(p=1).assign(twice=lambda rows: rows["x0"] * 2.3)
    with pytest.raises(ValueError, match="same part of every row"):
        xc.prepare(frame, composition=composition)


def test_a_range_that_overflows_is_no_scale():
    with pytest.raises(ValueError, match="range overflows"):
        xc.prepare({"a": [-1.7e308, -1.6e308, 1.1, 1.5e308, 1.7e308]}, scaling="robust")


def test_a_column_with_no_positive_value_has_no_half_minimum():
    with pytest.raises(ValueError, match="'a' has no positive value"):
        xc.prepare(READINGS.assign(a=[0, -0.1, -0.2, 0, -0.3]), log=True, **FLOORS)


@pytest.mark.parametrize("option", ["missing", "scaling"])
def test_steps_that_need_all_rows_are_refused_for_blocks(option):
    with pytest.raises(ValueError, match=f"{option}: .* in memory"):
        require_one_table(Steps(**{option: EVERY_STEP[option]}))
