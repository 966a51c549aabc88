import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests import oracles
from tests.backends import assert_same, by_first_appearance, host
from tests.r import ANSWERS
from xpcluster._cluster.pam import pam as module

RUGGED = ANSWERS["rugged"]["x"]
R_CASES = [(metric, int(k)) for metric, fits in ANSWERS["pam"].items() for k in fits]


def r_input(backend, metric):
    if metric == "gower":
        return xc.Dissimilarity.from_condensed(backend(ANSWERS["mixed"]["gower"]))
    return xc.dist(backend(RUGGED), metric)


def assert_no_swap_helps(D, fit, rtol=1e-12):
    medoids = host(fit.medoids)
    assert fit.objective == pytest.approx(D[medoids].min(axis=0).mean(), rtol)
    own = D[medoids[host(fit.labels)], np.arange(len(D))]
    np.testing.assert_allclose(own, D[medoids].min(axis=0), rtol, 1e-12)
    for slot in range(len(medoids)):
        rest = D[np.delete(medoids, slot)].min(axis=0, initial=np.inf)
        assert np.minimum(D, rest).mean(axis=1).min() >= fit.objective * (1 - rtol)


@pytest.mark.parametrize(("metric", "k"), R_CASES)
def test_one_start_is_rs_pam(backend, metric, k):
    expected = ANSWERS["pam"][metric][str(k)]
    fit = xc.pam(r_input(backend, metric), k, nstart=1)
    assert fit.objective == pytest.approx(expected["objective"], 1e-12)
    assert_same(np.sort(host(fit.medoids)), np.sort(expected["medoids"]) - 1)
    assert_same(by_first_appearance(fit.labels), by_first_appearance(expected["labels"]))
    assert backend.holds(fit.labels, fit.sizes, fit.medoids, fit.start_objectives)


def test_restarts_are_never_worse_than_r_and_sometimes_better():
    ratios = [
        xc.pam(r_input(np.array, metric), k, rng=1).objective
        / ANSWERS["pam"][metric][str(k)]["objective"]
        for metric, k in R_CASES
    ]
    assert max(ratios) < 1 + 1e-12
    assert min(ratios) < 1 - 1e-4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_eager_swaps_end_where_no_swap_helps(backend, dtype, monkeypatch):
    monkeypatch.setattr(module, "CLASSIC_ROWS", 0)
    X = xc.datasets.simulate_exposures(600, 5, dtype=dtype, rng=0)[0]
    fit = xc.pam(backend(X), 5, nstart=1, rng=1)
    assert_no_swap_helps(cdist(X, X), fit, 1e-6 if dtype == np.float32 else 1e-12)
    assert_same(fit.medoids, xc.pam(X, 5, nstart=1, rng=1).medoids)
    assert (np.diff([X[host(fit.labels) == c].mean() for c in range(5)]) > 0).all()


@pytest.mark.parametrize("metric", ["chebyshev", "correlation", "braycurtis"])
def test_other_metrics(backend, metric):
    X = np.exp(ANSWERS["x"][:40] / 3)
    fit = xc.pam(backend(X), 3, metric=metric, nstart=2, rng=0)
    assert_no_swap_helps(oracles.distances(X, X, metric), fit, 1e-10)


def test_missing_values_and_mixed_columns_come_as_a_dissimilarity():
    frame = pd.DataFrame({"dose": [1, 2, None, 9, 8, 9.5], "site": list("aaabbb")}, list("uvwxyz"))
    fit = xc.pam(xc.dist(frame, "gower"), 2, rng=0)
    assert fit.labels.to_dict() == dict(zip("uvwxyz", [0, 0, 0, 1, 1, 1], strict=True))
    assert fit.metric == "gower"


def test_costly_distances_are_stored_only_if_there_is_room(backend):
    X = backend(np.random.default_rng(0).normal(size=(120, 310)))
    stored = xc.pam(X, 3, nstart=2, rng=1)
    with xc.config(memory=200_000):
        computed = xc.pam(X, 3, nstart=2, rng=1)
    assert_same(stored.start_objectives, computed.start_objectives)
    assert_no_swap_helps(cdist(host(X), host(X)), stored)


def test_a_sampled_search_is_scored_on_all_rows_and_says_so(backend):
    fit = xc.pam(backend(RUGGED), 3, search_rows=60, rng=0)
    D = cdist(RUGGED[host(fit.medoids)], RUGGED)
    assert fit.objective == pytest.approx(D.min(axis=0).mean(), 1e-12)
    assert_same(fit.labels, D.argmin(axis=0))
    assert fit.search_rows == 60
    assert "sampled PAM" in repr(fit)


def test_only_large_tables_are_sampled_unasked(monkeypatch):
    assert xc.pam(RUGGED, 3).search_rows is None
    monkeypatch.setattr(module, "EXACT_ROWS", 100)
    monkeypatch.setattr(module, "DEFAULT_SAMPLE", 50)
    assert xc.pam(RUGGED, 3).search_rows == 50
    assert xc.pam(RUGGED, 3, search_rows=160).search_rows is None


def test_every_medoid_keeps_its_cluster_among_equal_distances(backend):
    fit = xc.pam(xc.Dissimilarity.from_condensed(backend([0.0, 1, 1, 1, 1, 0])), 3, rng=0)
    assert sorted(host(fit.sizes)) == [1, 1, 2]
    assert_same(host(fit.labels)[host(fit.medoids)], [0, 1, 2])
    assert xc.pam(backend([3.0, 1, 2]), 3).objective == 0


def test_refusals():
    with pytest.raises(ValueError, match="search_rows must be at least 3"):
        xc.pam(RUGGED, 3, search_rows=2)
    with xc.config(memory=5_000), pytest.raises(MemoryError, match=r"bytes.*search_rows"):
        xc.pam(RUGGED, 3)
