"""The test for distinct groups. `benchmarks.calibration` measures its rates on many more sets."""

import numpy as np
import pytest

import xpcluster as xc
from benchmarks.calibration import ONE_POPULATION, THREE_GROUPS, censored, gaussian, groups
from xpcluster._validation.copula import Copula


def verdict(X, k=3, **options):
    return xc.stability(xc.scale(X), k, **{"bootstraps": 1, "rng": 0} | options)


def calls(simulations):
    return [
        verdict(simulate(np.random.default_rng(seed), 300)).distinct
        for seed, simulate in enumerate(simulations)
    ]


def test_one_population_is_seldom_called_distinct():
    assert np.mean(calls([*ONE_POPULATION.values()] * 2)) <= 0.1


@pytest.mark.parametrize("seed", range(2))
def test_imputing_and_taking_shares_make_no_groups(seed):
    amounts = np.exp(gaussian(np.random.default_rng(seed), 500)[:, :5])
    assert not verdict(amounts / amounts.sum(axis=1, keepdims=True), 5).distinct
    amounts[:200, :3] = np.nan
    study = xc.analyze(amounts.round(2), log=True, missing="median", k=3, nstart=5, bootstraps=1)
    assert study.stability.distinct is False


def test_three_groups_are():
    assert np.mean(calls([THREE_GROUPS["centres' SD 1.5"]] * 40)) >= 0.85


def test_a_reference_keeps_values_missing_cells_and_correlations():
    random = np.random.default_rng(0)
    X = np.exp(censored(gaussian(random, 2000), 0.5))
    X[random.random(X.shape) < 0.05] = np.nan
    donors = Copula.of(X, np.zeros(8, bool), random).donors(random)
    reference = np.take_along_axis(X, donors, axis=0)
    np.testing.assert_array_equal(np.sort(reference, axis=0), np.sort(X, axis=0))
    np.testing.assert_array_equal(np.isnan(reference), np.isnan(X))
    assert np.mean(donors[:, 0] == np.arange(2000)) < 0.1
    ours, theirs = (np.ma.corrcoef(np.ma.masked_invalid(np.log(A)).T) for A in (reference, X))
    assert np.abs(ours - theirs).max() < 0.06


def test_the_p_value_counts_the_references():
    test = verdict(gaussian(np.random.default_rng(1), 200), references=24).test
    as_high = np.sum(test.reference_silhouette >= test.silhouette)
    assert 0 < as_high < 24
    assert (test.p_value, test.level) == ((1 + as_high) / 25, 1 / 25)
    assert test.margin == pytest.approx(test.silhouette - test.reference_silhouette.mean())


def test_a_significant_trifle_is_not_distinct():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 30)) + 0.3 * random.normal(size=(3, 30))[np.arange(1000) % 3]
    X /= np.sqrt(random.chisquare(10, size=(1000, 1)))
    found = verdict(X)
    assert (found.p_value, found.distinct) == (0.025, False)
    assert "does not show distinct groups" in " ".join(found.notes)


@pytest.mark.parametrize(("references", "distinct"), [(0, None), (18, None), (19, True)])
def test_a_verdict_needs_enough_references(references, distinct):
    assert (
        verdict(groups(np.random.default_rng(0), 200, 3), references=references).distinct
        is distinct
    )


def test_references_choose_k_if_the_data_did():
    X = xc.scale(gaussian(np.random.default_rng(0), 200, 0))
    sweep = xc.choose_k(X, "ward", range(2, 9), criteria=["silhouette"], rng=0)
    chosen, given = verdict(X, sweep).test, verdict(X, sweep.k, method="ward").test
    assert (chosen.ks, chosen.criterion, given.criterion) == ((*range(2, 9),), "silhouette", None)
    # The best of several k is at least as good as any one of them.
    assert (chosen.reference_silhouette >= given.reference_silhouette - 1e-9).all()
    assert chosen.reference_silhouette.mean() > given.reference_silhouette.mean()


def test_an_outlier_is_no_group():
    X = np.vstack([gaussian(np.random.default_rng(0), 300), np.full(8, 40)])
    found = verdict(X, 2)
    assert (found.untested, found.p_value, found.distinct) == ("one_group", 1, False)
