"""A mixture improves on its best start, and a sweep's likelihood never falls."""

import itertools

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same
from xpcluster._cluster.mixture import starts

RANDOM = np.random.default_rng(0)
# Narrow clusters inside broad ones, which seeding by distance seldom finds.
TRUE = np.arange(8).repeat(60)
CENTERS = np.array(list(itertools.product([0, 12], repeat=2))).repeat(2, axis=0)
NESTED = CENTERS[TRUE] + RANDOM.normal(size=(480, 2)) * np.where(TRUE % 2, 0.1, 2)[:, None]


def likelihoods(sweep):
    return np.array([sweep.fit(k).log_likelihood for k in sweep.table.index])


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_it_reaches_the_maximum_that_the_true_clusters_lead_to(covariance):
    true = xc.mixture(NESTED, 8, covariance=covariance, init=TRUE).log_likelihood
    alone, moved = (
        np.array([xc.mixture(NESTED, 8, **options, rng=seed).log_likelihood for seed in range(4)])
        for on in (False, True)
        for options in [{"covariance": covariance, "nstart": 4, "split_merge": on}]
    )
    assert (alone < true - 10).any()
    assert (moved > true - 0.01).all()


def test_every_backend_moves_alike(backend):
    expected = xc.mixture(NESTED[:240], 4, nstart=4, rng=1)
    fit = xc.mixture(backend(NESTED[:240]), 4, nstart=4, rng=1)
    assert fit.n_offspring == expected.n_offspring > 0
    assert_same(fit.labels, expected.labels)


def test_categories_and_missing_values_are_moved_too():
    classes = RANDOM.integers(5, size=300)
    table = pd.DataFrame(RANDOM.random((300, 9)) < RANDOM.random((5, 9))[classes], dtype=object)
    table = table.mask(RANDOM.random(table.shape) < 0.1).add_prefix("item").astype("category")
    alone, fit = (xc.mixture(table, 6, nstart=2, split_merge=on, rng=0) for on in (False, True))
    assert fit.log_likelihood > alone.log_likelihood + 0.5


@pytest.mark.parametrize("options", [{"nstart": 1}, {"init": TRUE}, {"split_merge": False}])
def test_what_does_without(options):
    fit = xc.mixture(NESTED, 8, rng=0, **options)
    assert (fit.n_offspring, fit.settled) == (0, None)


def test_starts_that_agree_need_no_moves():
    fit = xc.mixture(NESTED[TRUE % 2 == 1], 4, rng=0)
    assert (fit.n_offspring, fit.settled) == (0, True)


@pytest.mark.parametrize("idle", [["split_and_merge"], ["split_and_merge", "grow"]])
def test_the_likelihood_of_a_sweep_never_falls(monkeypatch, idle):
    """Even if the moves find nothing, and then if splitting a smaller solution does not either."""
    options = {"ks": range(4, 11), "covariance": "diagonal", "nstart": 2, "rng": 0}
    alone = likelihoods(xc.choose_k(NESTED, "mixture", split_merge=False, **options))
    assert (np.diff(alone) < -1).any()
    for name in idle:
        monkeypatch.setattr(starts.Search, name, lambda *_: None)
    sweep = xc.choose_k(NESTED, "mixture", **options)
    assert (np.diff(likelihoods(sweep)) > -1e-8).all()
    for k in options["ks"]:
        assert_close(sweep.fit(k).probabilities, sweep.fit(k).predict_proba(NESTED), 1e-12)
