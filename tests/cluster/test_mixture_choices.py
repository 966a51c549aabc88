"""What a mixture takes from its data: variance floors, covariance, and identification."""

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from xpcluster._cluster.mixture.identification import undetermined


def cloud(correlation, n=400, p=4, rng=0):
    random = np.random.default_rng(rng)
    return correlation**0.5 * random.normal(size=(n, 1)) + (1 - correlation) ** 0.5 * random.normal(
        size=(n, p)
    )


@pytest.mark.parametrize("rng", range(2))
@pytest.mark.parametrize("transform", [np.log, np.sqrt])
def test_rounded_values_make_no_clusters_after_a_transform(transform, rng):
    inverse = np.exp if transform is np.log else np.square
    center, sd = (-1, 0.6) if transform is np.log else (0.8, 0.17)
    values = np.round(inverse(center + sd * cloud(0, 300, 3, rng)), 1).clip(0.1)
    assert xc.choose_k(transform(values), "mixture", range(1, 6), rng=0).k == 1


def test_narrow_groups_are_still_found_in_rounded_logs():
    values = np.exp(0.1 * cloud(0, 300, 2) + np.log([0.3, 2, 9])[np.arange(300) % 3, None])
    assert xc.choose_k(np.log(values.round(1)), "mixture", range(1, 6), rng=0).k == 3


def test_bic_chooses_the_covariance_unless_told():
    X = cloud(0.7)
    sweep = xc.choose_k(X, "mixture", range(1, 6), rng=0)
    assert (sweep.k, sweep.options["covariance"]) == (1, "full")
    assert xc.mixture(X, 1, covariance="auto").covariance_bic == {
        name: pytest.approx(xc.mixture(X, 1, covariance=name).bic) for name in ("diagonal", "full")
    }
    assert xc.choose_k(X, "mixture", range(1, 6), covariance="diagonal", rng=0).k > 2
    assert xc.choose_k(cloud(0), "mixture", [1, 2], rng=0).options["covariance"] == "diagonal"


@pytest.mark.parametrize(("correlation", "rng"), [(0, 0), (0.4, 1), (0.4, 2), (0.7, 0), (0.7, 1)])
def test_non_detects_do_not_decide_the_covariance(correlation, rng):
    X = cloud(correlation, 1000, rng=rng)
    sweep = xc.choose_k(np.where(X < -0.6, -0.95, X), "mixture", range(1, 6), nstart=3, rng=0)
    assert sweep.fit(1).covariance == ("full" if correlation else "diagonal")
    assert sweep.k <= 1 + (correlation > 0.5)  # the limit that the manual states


def test_censored_groups_of_independent_columns_stay_diagonal():
    X = cloud(0, 900) + 3 * np.eye(4)[np.arange(900) % 3]
    sweep = xc.choose_k(np.where(X < -0.3, -0.65, X), "mixture", range(1, 6), nstart=3, rng=0)
    assert (sweep.k, sweep.fit(3).covariance) == (3, "diagonal")


def test_a_study_names_the_covariance_that_was_fitted():
    study = xc.analyze(cloud(0.7), method="mixture", covariance="auto", k=2, bootstraps=0)
    assert "full covariance, chosen by BIC" in study.methods


@pytest.mark.parametrize(("p", "first"), [(4, np.nan), (41, 0)])
def test_missing_values_or_many_columns_leave_only_diagonal_covariance_and_a_note(p, first):
    X = cloud(0.7, p=p)
    X[0, 0] = first
    fit = xc.mixture(X, 1, covariance="auto")
    assert fit.covariance == "diagonal"
    assert "Full covariance was not tried" in fit.notes[-1]


# Goodman (1974) found the second: it has fewer parameters than cells, and is still not identified.
@pytest.mark.parametrize(
    ("levels", "k", "lacking"),
    [
        ([2] * 3, 3, 4),
        ([2] * 4, 3, 1),
        ([2] * 3, 2, 0),
        ([2] * 5, 3, 0),
        ([3, 3], 2, 2),
        ([5], 2, 5),
        ([5, 2], 3, 8),
        ([9, 9], 3, 6),
    ],
)
def test_known_latent_class_models(levels, k, lacking):
    assert undetermined(levels, k) == lacking


def test_an_unidentified_model_says_so_and_is_not_chosen():
    answers = pd.DataFrame(cloud(0.6, p=3) > 0)
    fit = xc.mixture(answers, 3, rng=0)
    assert (fit.identified, fit.n_parameters, fit.n_identified) == (False, 11, 7)
    assert "11 parameters, and these columns can determine only 7" in fit.notes[-1]
    assert xc.mixture(answers, 2, rng=0).identified
    sweep = xc.choose_k(answers, "mixture", range(1, 5), rng=0)
    assert "BIC passes over k = 3, 4, where the model is not identified." in sweep.notes


def test_a_series_of_kinds_is_matched_by_name():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(20, 80, 99), "visits": random.poisson(3, 99)})
    kinds = {"visits": "count", "age": "continuous"}
    fits = [
        xc.mixture(table, 1, kinds=each) for each in (pd.Series(kinds), kinds, [*kinds.values()])
    ]
    assert fits[0].log_likelihood == fits[1].log_likelihood != fits[2].log_likelihood
