"""Row weights in `scale`, `pca` and the scores, against R's survey package and the definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, host
from tests.r import SURVEY
from xpcluster._validation import bootstrap, choose_k

ROWS = pd.DataFrame(SURVEY["rows"])
X, PROFILE = xc.datasets.simulate_exposures(150, 4, 3, separation=1.5, rng=0)
WEIGHTS = np.random.default_rng(0).lognormal(8, 0.7, 150) * (np.arange(150) % 9 > 0)
CRITERIA = ["wss", "silhouette", "gap", "calinski_harabasz", "davies_bouldin"]
SWEEP = {"ks": [1, 2, 3], "criteria": CRITERIA, "references": 3, "nstart": 3, "rng": 0}


@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_scale_has_rs_mean_and_sd(backend, unit):
    values, weights = ROWS[["age", "income"]].to_numpy(copy=True), ROWS["weight"].to_numpy()
    values[np.argmin(weights)] = 1e200  # a row of weight 0 must not set the unit of the sums
    mean, sd = np.transpose(list(SURVEY["moments"].values()))
    scaled = xc.scale(backend(values), weights=backend(weights * unit))
    assert backend.holds(scaled)
    assert_close(scaled, (values - mean) / sd, atol=1e-12)


@pytest.mark.parametrize("unit", [1, 1e-300])
def test_pca_is_that_of_rs_covariance(backend, unit):
    values, weights = ROWS[["age", "smoker", "rare"]].to_numpy(), ROWS["weight"].to_numpy()
    found = xc.pca(backend(values), weights=backend(weights * unit))
    rotation = host(found.rotation)
    assert_close(rotation * host(found.sdev) ** 2 @ rotation.T, SURVEY["covariance"])
    centred = values - np.average(values, axis=0, weights=weights)
    assert_close(found.scores, centred @ rotation, atol=1e-12)


def test_equal_weights_change_nothing():
    sweep = SWEEP | {"nstart": 40}  # k-means draws other seeds, so must have enough to converge
    for call in (
        xc.scale,
        lambda X, **weights: xc.pca(X, **weights).sdev,
        lambda X, **weights: xc.silhouette(X, PROFILE, **weights).widths,
        lambda X, **weights: xc.silhouette(X, PROFILE, sample=40, rng=0, **weights).standard_error,
        lambda X, **weights: xc.choose_k(X, **sweep, **weights).table.drop(columns="wss"),
        lambda X, **weights: xc.stability(X, 3, bootstraps=5, references=2, rng=0, **weights).table,
    ):
        assert_close(call(X, weights=np.full(150, 0.003)), call(X))


@pytest.mark.parametrize(
    ("metric", "dtype", "unit"), [("euclidean", "f4", 1e-60), ("manhattan", "f8", 1e200)]
)
def test_silhouette_against_brute_force(backend, metric, dtype, unit):
    rows, labels = X.astype(dtype), np.where(np.arange(150) % 25 == 3, -1, PROFILE)
    labels[[1, 9, 18]], labels[2] = 3, 4  # a row whose companions have no weight, and a lone one
    kept, error = labels >= 0, 1e-5 if dtype == "f4" else 1e-12
    D = oracles.distances(rows[kept], rows[kept], metric)
    widths, neighbors = oracles.silhouette(D, labels[kept], WEIGHTS[kept])
    found = xc.silhouette(backend(rows), labels, metric=metric, weights=backend(WEIGHTS * unit))
    assert_close(host(found.widths)[kept], widths, 0, error)
    assert_same(host(found.neighbors)[kept], neighbors)
    assert_close(found.mean, np.average(widths, weights=WEIGHTS[kept]), 0, error)
    means = [np.average(widths, weights=(WEIGHTS * (labels == c))[kept]) for c in range(5)]
    assert_close(found.cluster_means, means, 0, error)
    assert_same(found.sizes, np.bincount(labels[kept]))


def test_a_large_silhouette_and_stored_distances_are_weighted():
    rows, labels = xc.datasets.simulate_exposures(2100, 3, 2, rng=0)  # enough for symmetry
    weights = np.exp(rows[:, 0])
    expected = oracles.silhouette(D := cdist(rows, rows), labels, weights)[0]
    for data in (rows, xc.Dissimilarity.from_square(D)):
        assert_close(xc.silhouette(data, labels, weights=weights).widths, expected, 0, 1e-12)


def test_a_sampled_silhouette_errs_as_much_as_it_says():
    weights = WEIGHTS * np.exp(X[:, 0] / 3)
    exact = xc.silhouette(X, PROFILE, weights=weights).mean
    found = [xc.silhouette(X, PROFILE, weights=weights, sample=75, rng=seed) for seed in range(200)]
    errors, stated = np.transpose([(each.mean - exact, each.standard_error) for each in found])
    assert abs(errors.mean()) < errors.std() / 4
    assert np.sqrt(np.mean(stated**2)) == pytest.approx(errors.std(), rel=0.2)


def test_a_series_of_weights_is_lined_up():
    frame, weights = pd.DataFrame(X), pd.Series(WEIGHTS)[::-1]
    assert_same(xc.scale(frame, weights=weights), xc.scale(X, weights=WEIGHTS))
    found = xc.silhouette(xc.dist(frame, "cosine"), PROFILE, weights=weights)
    assert found.mean == xc.silhouette(X, PROFILE, metric="cosine", weights=WEIGHTS).mean


def test_a_sweeps_criteria_are_weighted(backend):
    sweep = xc.choose_k(backend(X), weights=backend(WEIGHTS), **SWEEP)
    labels, row = host(sweep.labels(3)), sweep.table.loc[3]
    assert_same(labels, xc.kmeans(X, 3, weights=WEIGHTS, nstart=3, rng=0).labels)
    within, total = oracles.wss(X, labels, WEIGHTS), oracles.wss(X, 0 * labels, WEIGHTS)
    assert_close(row["wss"], within)
    residual = np.count_nonzero(WEIGHTS) - 3
    assert_close(row["calinski_harabasz"], (total - within) / 2 / (within / residual))
    widths = oracles.silhouette(cdist(X, X), labels, WEIGHTS)[0]
    assert_close(row["silhouette"], np.average(widths, weights=WEIGHTS))
    shares = WEIGHTS * (labels == np.arange(3)[:, None])
    shares /= shares.sum(axis=1, keepdims=True)
    radii = (shares * cdist(means := shares @ X, X)).sum(axis=1)
    ratios = (radii[:, None] + radii) / (cdist(means, means) + np.diag([np.inf] * 3))
    assert_close(row["davies_bouldin"], ratios.max(axis=1).mean())
    assert sweep.notes[0].kind == "weighted"
    assert_same(sweep.weights, WEIGHTS)


@pytest.mark.parametrize("gap_rows", [60, 5000])
def test_the_gap_ignores_rows_of_no_weight_and_the_unit(monkeypatch, gap_rows):
    monkeypatch.setattr(choose_k, "GAP_ROWS", gap_rows)
    far, kept = np.where(WEIGHTS[:, None] > 0, X, 1e3), WEIGHTS > 0
    options = SWEEP | {"nstart": 20}
    found = xc.choose_k(far, weights=WEIGHTS * 1e-9, **options)
    expected = xc.choose_k(X[kept], weights=WEIGHTS[kept], **options)
    assert_close(found.table[["gap", "gap_se"]], expected.table[["gap", "gap_se"]])
    assert found.gap_rows == (60 if gap_rows == 60 else None)


def oversampled(n, rng):
    """Of one population, two corners are sampled 25 times as often, and so look like groups."""
    random = np.random.default_rng(rng)
    rows = random.uniform(-1, 1, (20 * n, 2))
    chance = np.where(np.abs(rows.sum(axis=1)) > 1.2, 1, 0.04)
    drawn = np.flatnonzero(random.random(len(rows)) < chance)[:n]
    return rows[drawn], 1 / chance[drawn]


def test_the_gap_is_the_populations():
    rows, weights = oversampled(1500, 0)
    options = {"ks": [1, 2], "criteria": "gap", "references": 10, "nstart": 2, "rng": 0}
    population = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    plain, weighted = (xc.choose_k(rows, weights=w, **options) for w in (None, weights))
    assert (plain.k, weighted.k, xc.choose_k(population, **options).k) == (2, 1, 1)


def test_the_reference_test_is_of_the_population():
    random = np.random.default_rng(0)
    rows = random.normal(size=(40_000, 3))
    corners = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    chance = np.where(cdist(rows, corners).min(axis=1) < 0.6, 1, 0.01)
    drawn = np.flatnonzero(random.random(len(rows)) < chance)
    options = {"bootstraps": 2, "references": 19, "rng": 0}
    assert xc.stability(rows[drawn], 4, **options).distinct
    found = xc.stability(rows[drawn], 4, weights=1 / chance[drawn], **options)
    assert found.distinct is False
    assert found.test.rows == pytest.approx(400, abs=60)
    assert found.table["reference_jaccard"].isna().all()
    assert {"weighted", "thinned"} <= {note.kind for note in found.notes}

    rows, _ = xc.datasets.simulate_exposures(400, 6, 3, separation=3, rng=0)
    assert xc.stability(rows, 3, weights=random.uniform(1, 9, 400), **options).distinct


def test_weights_too_uneven_give_no_verdict():
    found = xc.stability(X, 3, weights=WEIGHTS**4, bootstraps=2, rng=0)
    assert (found.untested, found.p_value, found.distinct) == ("uneven_weights", None, None)
    assert found.notes[-1].kind == "untested"


def test_jaccard_is_weighted(backend, monkeypatch):
    refits = []

    def watched(each, labelled=bootstrap.labelled):
        refits.extend(found := list(labelled(each)))
        return found

    monkeypatch.setattr(bootstrap, "labelled", watched)
    labels, weights = np.arange(150) % 2, WEIGHTS**3 * 1e-20
    options = {"labels": labels, "weights": backend(weights), "references": 0, "nstart": 40}
    found = xc.stability(backend(X), bootstraps=1, rng=0, **options)
    ((refit, (again,)),) = refits
    rows = cdist(refit.bound.columns(), X).argmin(axis=1)
    own, w = labels[rows], weights[rows]
    assert w.all()
    best = xc.kmeans(X[rows], 2, weights=w, rng=0).tot_withinss
    assert_close(oracles.wss(X[rows], again.codes, w), best)
    pairs = [[(own == a, again.codes == b) for b in (0, 1)] for a in (0, 1)]
    assert_close(found.jaccard, [max(w @ (a & b) / (w @ (a | b)) for a, b in p) for p in pairs])
    assert_close(found.silhouette, xc.silhouette(X, labels, weights=weights).mean)
    assert found.rows == found.resampled_rows == np.count_nonzero(weights)


def test_a_sweep_brings_its_weights():
    sweep = pickle.loads(pickle.dumps(xc.choose_k(X, ks=[2, 3], weights=WEIGHTS, rng=0)))
    options = {"bootstraps": 2, "references": 0, "rng": 0}
    expected = xc.stability(X, labels=sweep.labels(sweep.k), weights=WEIGHTS, **options)
    for weights in (None, WEIGHTS):
        assert_same(xc.stability(X, sweep, weights=weights, **options).table, expected.table)
    for other in (sweep, xc.choose_k(X, ks=[2])):
        with pytest.raises(ValueError, match="not those with which k was chosen"):
            xc.stability(X, other, weights=WEIGHTS + 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xc.scale([1, 1, 2], weights=[1, 3, 0]), "constant in the rows of positive weight"),
        (lambda: xc.scale([np.nan, 1, 2], weights=[1, 0, 0]), "no values in the rows of positive"),
        (lambda: xc.scale(X, weights=-WEIGHTS), "must be 0 or more; row 1"),
        (lambda: xc.pca([1, 1, 2], weights=[1, 3, 0]), "distinct rows of positive weight"),
        (lambda: xc.silhouette(X, PROFILE, weights=PROFILE != 1), "0 in all of cluster 1"),
        (lambda: xc.silhouette(X, PROFILE, weights=[1, 2]), "each of the 150 rows"),
        (lambda: xc.stability(X, 2, "ward", weights=WEIGHTS), "ward cannot weigh its rows"),
        (lambda: xc.stability(X, 2, weights=np.arange(150) < 3), "3 rows are too few"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
