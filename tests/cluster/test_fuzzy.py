import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.r import ANSWERS
from xpcluster._cluster import fuzzy as module
from xpcluster._cluster.center_rule import CenterRule

X = ANSWERS["x"]
START = X[:3] + 0.25


@pytest.mark.parametrize("m", ["1.3", "2", "3"])
def test_follows_rs_cmeans_step_by_step(backend, m):
    expected = ANSWERS["cmeans"][m]["early"]
    with pytest.warns(xc.ConvergenceWarning, match="max_iter=3"):
        fit = xc.fuzzy(backend(X), 3, m=float(m), init=START, max_iter=3)
    order = np.argsort(expected["centers"].mean(axis=1))
    assert_close(fit.centers, expected["centers"][order], 1e-11)
    assert_close(fit.memberships, expected["memberships"][:, order], 1e-10)
    assert fit.objective == pytest.approx(expected["objective"], 1e-12)
    assert fit.partition_coefficient == pytest.approx(expected["coefficient"], 1e-12)
    assert (fit.converged, fit.n_iter) == (False, 3)
    assert "NOT converged" in repr(fit)


@pytest.mark.parametrize("m", ["1.3", "2", "3"])
@pytest.mark.parametrize("init", [START, None], ids=["given", "seeded"])
def test_ends_at_rs_centres(backend, m, init):
    expected = ANSWERS["cmeans"][m]["final"]
    fit = xc.fuzzy(backend(X), 3, m=float(m), init=init, tol=1e-9, rng=0)
    # R stops once its objective stalls, which leaves the centres with half its digits.
    assert_close(fit.centers, expected["centers"][np.argsort(expected["centers"].mean(1))], 0, 1e-6)
    assert fit.objective == pytest.approx(expected["objective"], 1e-12)
    assert_same(fit.labels, host(fit.memberships).argmax(axis=1))
    assert (fit.converged, fit.collapsed, fit.notes) == (True, False, ())
    assert backend.holds(fit.labels, fit.memberships, fit.centers, fit.sizes)


def test_restarts_escape_poor_optima():
    rugged = ANSWERS["rugged"]["x"]
    single = [xc.fuzzy(rugged, 8, m=1.1, nstart=1, rng=seed).objective for seed in range(9)]
    assert xc.fuzzy(rugged, 8, m=1.1, nstart=20, rng=0).objective < np.quantile(single, 0.25)


def test_the_best_start_of_a_sample_converges_on_all_rows(monkeypatch):
    monkeypatch.setattr(module, "_TRIAL_ROWS", 300)
    rows = xc.datasets.simulate_exposures(2000, 4, 3, separation=2, rng=0)[0]
    fit = xc.fuzzy(rows, 3, rng=0)
    closeness = 1 / cdist(rows, fit.centers, "sqeuclidean")
    assert_close(fit.memberships, closeness / closeness.sum(axis=1, keepdims=True))
    weights = fit.memberships.T**2
    assert_close(fit.centers, weights @ rows / weights.sum(axis=1, keepdims=True), 0, 1e-5)


def test_says_when_memberships_collapse():
    rows = xc.datasets.simulate_exposures(300, 40, 3, separation=0.5, rng=0)[0]
    fit = xc.fuzzy(rows, 3, rng=0)
    assert fit.collapsed
    assert fit.partition_coefficient == pytest.approx(1 / 3, 0.01)
    assert "collapsed to about 1/3" in repr(fit)
    assert not xc.fuzzy(rows, 3, m=1.1, rng=0).collapsed


def test_says_when_centres_coincide():
    fit = xc.fuzzy([0, 1, 10, 11], 3, init=[0.5, 10.5, 10.5])
    assert "centres coincide" in repr(fit)
    assert "Only 2 of the 3" in repr(fit)


def test_a_row_on_a_centre_belongs_wholly_to_it(backend):
    fit = xc.fuzzy(backend([1.0, 1, 7, 7]), 2, rng=0)
    assert_close(fit.memberships, np.repeat(np.eye(2), 2, axis=0), 0, 1e-300)


@pytest.mark.parametrize("m", [1 + 1e-9, 5000])
def test_extreme_fuzziness_stays_finite(backend, m):
    fit = xc.fuzzy(backend(X * 1e100), 3, m=m, nstart=2, rng=0)
    assert_close(host(fit.memberships).sum(axis=1), np.ones(len(X)))
    assert np.isfinite(host(fit.centers)).all()


def test_the_rule_survives_json():
    fit = xc.fuzzy(X, 3, rng=0)
    saved = json.loads(json.dumps(fit._rule.to_dict()))
    labels, distances = CenterRule.from_dict(saved).assign(X)
    assert_same(labels, fit.labels)
    assert_close(distances, cdist(X, fit.centers).min(axis=1))
    for spoilt, message in (
        ({"centers": []}, "centers must be filled"),
        ({"centers": [[1], [1, 2]]}, r"centers must be of shape \(2, 1\)"),
        ({"names": ["a"]}, "names must be 6 different labels"),
        ({"m": 2}, "unknown field `m`"),
    ):
        with pytest.raises(ValueError, match=message):
            CenterRule.from_dict(saved | spoilt)


def test_long_float32_sums():
    rows = np.tile(np.float32([-0.25, 0.25, 999.75, 1000.25]), 750_000)
    fit = xc.fuzzy(rows, 2, rng=0)
    assert fit.centers.dtype == fit.memberships.dtype == np.float32
    assert_close(fit.centers[:, 0], [0, 1000], 0, 1e-4)
    assert fit.objective == pytest.approx(187_500, 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"m": 1}, "m must be finite and above 1"), ({"init": X[:2]}, "init must be 3 centres")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        xc.fuzzy(X, 3, **options)
