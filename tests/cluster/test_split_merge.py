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


@pytest.mark.parametrize("grows", [True, False])
def test_the_likelihood_of_a_sweep_never_falls(monkeypatch, grows):
    """Even if one k has only a poor start, and then if splitting a smaller solution fails too."""
    seed = starts.Search.seed

    def seed_poorly_at_six(search, streams):
        if search._k != 6:
            return seed(search, streams)
        return search._try(np.maximum(np.arange(480) - 474, 0)[None] % 6, 1.0, 1)

    monkeypatch.setattr(starts.Search, "seed", seed_poorly_at_six)
    monkeypatch.setattr(starts.Search, "split_and_merge", lambda *_: None)
    if not grows:
        monkeypatch.setattr(starts.Search, "grow", lambda *_: None)
    options = {"ks": [4, 6], "covariance": "diagonal", "tol": 0.01, "max_iter": 50, "rng": 0}
    four, six = likelihoods(xc.choose_k(NESTED, "mixture", split_merge=False, **options))
    assert six < four - 100
    sweep = xc.choose_k(NESTED, "mixture", **options)
    four, six = likelihoods(sweep)
    assert six > four + (100 if grows else -1e-8)
    assert sweep.fit(6).settled is False
    assert_close(sweep.fit(6).probabilities, sweep.fit(6).predict_proba(NESTED), 1e-12)
