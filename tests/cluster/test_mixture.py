import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import entr, logsumexp
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from xpcluster._cluster.mixture import starts
from xpcluster._cluster.mixture.rule import MixtureRule

X = xc.datasets.simulate_exposures(400, 5, 3, rng=0)[0] * [1, 10, 0.1, 3, 1] + [0, 50, 0, -7, 1]
INFORMATIVE = ("lead", "pfos", "smoker", "region", "visits")
COUNTS = {"visits": "count", "noise_count": "count"}


def mixed(n=600, missing=0.2, rng=0):
    """Three classes that differ in the `INFORMATIVE` columns alone."""
    random = np.random.default_rng(rng)
    group = random.choice(3, n, p=[0.45, 0.35, 0.2])
    frame = pd.DataFrame(
        {
            "lead": random.normal(np.array([0, 3, 6])[group]),
            "pfos": random.normal(np.array([10, 50, 30])[group], 6),
            "smoker": random.random(n) < np.array([0.1, 0.9, 0.5])[group],
            "region": np.array(list("nsw"))[np.where(random.random(n) < 0.8, group, 2 - group)],
            "visits": random.poisson(np.array([1, 4, 11])[group]),
            **{f"noise_{i}": random.normal(0, 10**i, n) for i in range(3)},
            "noise_flag": random.integers(2, size=n),
            "noise_level": pd.Categorical(random.choice(list("abcd"), n)),
            "noise_count": random.poisson(3, n),
        },
        index=np.arange(n) * 2 + 7,
    )
    return frame.mask(random.random(frame.shape) < missing), group


def censored(share=0.3, n=500):
    """One cloud, with the lowest values of its first column replaced as at a detection limit."""
    rows = np.random.default_rng(0).normal(size=(n, 3))
    limit = np.quantile(rows[:, 0], share)
    rows[rows[:, 0] < limit, 0] = limit - 0.35
    return rows


def peer_from(labels, covariance, **options):
    groups = [X[labels == c] for c in range(3)]
    full = np.array([np.cov(group.T, bias=True) for group in groups])
    precisions = np.linalg.inv(full) if covariance == "full" else 1 / full.diagonal(0, 1, 2)
    return GaussianMixture(
        3,
        covariance_type=covariance[:4],
        weights_init=np.bincount(labels) / len(X),
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=precisions,
        init_params="random",
        reg_covar=0,
        **options,
    )


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("steps", [1, 25])
def test_follows_scikit_learn_from_the_same_start(backend, covariance, steps):
    start = np.digitize(X[:, 0], [-0.5, 0.5])
    with warnings.catch_warnings(action="ignore"):
        peer = peer_from(start, covariance, tol=0, max_iter=steps).fit(X)
    with pytest.warns(xc.ConvergenceWarning, match=f"max_iter={steps}"):
        fit = xc.mixture(backend(X), 3, covariance=covariance, init=start, tol=0, max_iter=steps)
    order = np.argsort(peer.means_.mean(axis=1))
    assert fit.log_likelihood == pytest.approx(peer.score(X) * len(X), 1e-12)
    assert fit.bic == pytest.approx(peer.bic(X), 1e-12)
    assert fit.icl == pytest.approx(peer.bic(X) + 2 * entr(peer.predict_proba(X)).sum(), 1e-12)
    assert_close(fit.centers, peer.means_[order])
    assert_close(fit.covariances, peer.covariances_[order], 1e-8)
    assert_close(fit.proportions, peer.weights_[order])
    assert_close(fit.probabilities, peer.predict_proba(X)[:, order], 0, 1e-9)
    assert_close(
        fit.predict_proba(backend(X[:9] + 1)), peer.predict_proba(X[:9] + 1)[:, order], 0, 1e-9
    )
    assert_same(fit.predict(backend(X)), fit.labels)
    assert (fit.converged, fit.n_iter) == (False, steps)
    assert backend.holds(fit.labels, fit.probabilities, fit.centers, fit.covariances, fit.sizes)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("n", [1500, 2 * starts.TRIAL_ROWS], ids=["all rows", "a sample"])
def test_restarts_reach_scikit_learns_best(covariance, n):
    rows = xc.datasets.simulate_exposures(n, 4, 4, separation=2, rng=1)[0]
    peer = GaussianMixture(4, covariance_type=covariance[:4], n_init=3, random_state=0).fit(rows)
    fit = xc.mixture(rows, 4, covariance=covariance, rng=0)
    assert fit.converged
    assert fit.log_likelihood >= peer.score(rows) * len(rows)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (X, {}),
        (X, {"covariance": "full"}),
        (X.round(), {"covariance": "full"}),
        (censored(), {}),
        (censored(), {"covariance": "full"}),
        (-censored(), {"select": True}),
        (mixed()[0], {"kinds": COUNTS}),
        (mixed()[0], {"kinds": COUNTS, "select": True}),
    ],
)
def test_the_likelihood_never_falls(table, options):
    start = np.random.default_rng(0).integers(4, size=len(table))
    start[np.argsort(np.asarray(table)[:, 0].astype(float))[:50]] = 0
    history = xc.mixture(table, 4, init=start, **options).history
    assert len(history) > 5
    assert np.diff(history).min() > -1e-9


@pytest.mark.parametrize("seed", range(3))
def test_mixed_data_with_missing_values_gives_back_its_classes_and_columns(seed):
    frame, group = mixed(rng=seed)
    fit = xc.mixture(frame, 3, kinds=COUNTS, select=True, rng=0)
    assert adjusted_rand_score(group, fit.labels) > 0.9
    assert fit.selected == INFORMATIVE
    assert tuple(fit.evidence.index[fit.evidence > 0]) == INFORMATIVE
    assert "differ in lead, pfos, smoker, region, visits, and not in noise_0" in repr(fit)
    assert (fit.centers["noise_1"] == fit.centers["noise_1"][0]).all()
    assert fit.bic < xc.mixture(frame, 3, kinds=COUNTS, rng=0).bic
    assert adjusted_rand_score(group, xc.mixture(frame, 3, rng=0).labels) > 0.85


def test_mixed_columns_with_missing_values_on_every_backend(backend):
    frame = mixed(200)[0]
    coded = frame.assign(
        **{c: frame[c].astype("category").cat.codes for c in ("region", "noise_level")}
    )
    coded = coded.astype(float).mask(frame.isna()).to_numpy()
    kinds = {3: "categorical", 4: "count", 9: "categorical", 10: "count"}
    options = {"select": True, "nstart": 3, "rng": 0}
    fit = xc.mixture(backend(coded), 3, kinds=kinds, **options)
    expected = xc.mixture(frame, 3, kinds=COUNTS, **options)
    assert_same(fit.labels, expected.labels)
    assert_same(fit.predict(backend(coded)), fit.labels)
    assert fit.bic == pytest.approx(expected.bic, 1e-10)


@pytest.mark.parametrize("select", [False, True])
def test_the_likelihood_is_that_of_the_observed_cells(select):
    frame = mixed(300)[0]
    fit = xc.mixture(frame, 3, kinds=COUNTS, select=select, tol=1e-13, rng=0)
    logs = np.tile(np.log(fit.proportions.to_numpy()), (len(frame), 1))
    for name, column in frame.items():
        seen = column.notna().to_numpy()
        values, shares = column[seen], fit.probabilities[seen]
        if name in fit.categories:
            logs[seen] += np.log(fit.categories[name].T.reindex(values.tolist()).to_numpy())
            continue
        x, centers = values.to_numpy(float)[:, None], fit.centers[name].to_numpy()
        if name in COUNTS:
            logs[seen] += stats.poisson.logpmf(x, centers)
        else:
            logs[seen] += stats.norm.logpdf(x, centers, np.sqrt(fit.covariances[name]))
        if name in INFORMATIVE:  # at a maximum, with nothing imputed
            assert_close(centers, values @ shares / shares.sum(), 0, 1e-5)
    assert fit.log_likelihood == pytest.approx(logsumexp(logs, axis=1).sum(), 1e-12)
    assert_close(fit.probabilities, np.exp(logs - logsumexp(logs, axis=1, keepdims=True)), 0, 1e-10)
    assert fit.n_parameters == 2 + 3 * 8 + 11 * (1 if select else 3)
    assert fit.bic == pytest.approx(fit.n_parameters * np.log(300) - 2 * fit.log_likelihood)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.8])
def test_a_point_mass_at_a_detection_limit_wins_no_cluster(covariance, share):
    rows = censored(share)
    one = xc.mixture(rows, 1, covariance=covariance)
    at_the_limit = rows[:, 0] == rows[:, 0].min()
    for options in ({"init": at_the_limit}, {"nstart": 5, "rng": 0}):
        assert xc.mixture(rows, 2, covariance=covariance, **options).bic > one.bic
    assert "detection limit, in column 0" in repr(one)


@pytest.mark.parametrize("side", [1, -1])
def test_a_point_mass_is_fitted_as_censored(backend, side):
    x = censored()[:, 0]
    seen = x[x > x.min()]

    def cost(at):
        below = stats.norm.logcdf(seen.min(), *at)
        return -stats.norm.logpdf(seen, *at).sum() - (len(x) - len(seen)) * below

    best = optimize.minimize(cost, [0, 1], method="Nelder-Mead", tol=1e-9)
    fit = xc.mixture(backend(side * x), 1, tol=1e-14)
    assert fit.log_likelihood == pytest.approx(-best.fun, 1e-10)
    assert_close(fit.centers, [[side * best.x[0]]], 0, 1e-6)
    assert_close(fit.covariances, [[best.x[1] ** 2]], 1e-6)


def test_imputed_values_and_rounding_win_no_cluster():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    imputed = np.where(np.arange(500)[:, None] < [60, 0], 0.123, rows)
    for table in (imputed, rows.round(), rows.round(1)):
        assert xc.mixture(table, 3, nstart=5, rng=0).bic > xc.mixture(table, 1).bic


def test_an_outlier_does_not_widen_a_point_mass():
    x = np.r_[np.zeros(20), np.linspace(1, 2, 50), 1e8]
    rule = xc.mixture(x, 1)._rule
    neg_log_density = rule.assign(np.array([0.0, 1.0, 1.5]))[1]
    assert neg_log_density[1] == pytest.approx(neg_log_density[2])
    assert neg_log_density[0] != pytest.approx(neg_log_density[1])


def test_a_variance_at_its_floor_is_reported():
    fit = xc.mixture(np.repeat([1, 2, 7], 5), 2, rng=0)
    assert_close(fit.covariances[:, 0], [0.25, 1 / (2 * np.pi)], 1e-6)
    assert "In column 0, a cluster's variance is held" in repr(fit)
    assert xc.mixture(np.c_[X, np.ones(400)], 2, rng=0).notes == ()


def test_nondetects_divided_by_a_shared_measure_are_reported():
    logs = np.random.default_rng(0).normal(size=(300, 4))
    logs[:60, :2] = -2
    adjusted = pd.DataFrame(logs[:, :3] - 0.3 * logs[:, 3:], columns=["pcb74", "pcb99", "pcb153"])
    fit = xc.mixture(adjusted.round(6), 2, covariance="full", rng=0)
    assert "pcb74, pcb99 are almost exactly related" in repr(fit)
    assert xc.mixture(X, 3, covariance="full", rng=0).notes == ()


def test_full_covariance_beside_categories_with_missing_values():
    frame, group = mixed(missing=0)
    frame["region"] = frame["region"].mask(frame.index % 5 == 0)
    for table in (frame, frame[["smoker", "region", "visits"]]):
        fit = xc.mixture(table, 3, covariance="full", kinds={"visits": "count"}, nstart=4, rng=0)
        assert adjusted_rand_score(group, fit.labels) > (0.9 if table is frame else 0.7)
        assert_same(MixtureRule.from_dict(fit._rule.to_dict()).assign(table)[0], fit.labels)


def test_a_cluster_of_one_row_is_called_degenerate():
    fit = xc.mixture(np.r_[X[:50, 0], 1e3], 2, rng=0)
    assert fit.degenerate
    assert "too few rows" in repr(fit)


def test_constant_and_collinear_columns_change_no_label():
    rows = xc.datasets.simulate_exposures(200, 3, 2, separation=4, rng=0)[0]
    wider = np.c_[rows, np.full(200, 0.1 / np.sqrt(2)), rows[:, 0]]
    for covariance in ("diagonal", "full"):
        fits = [xc.mixture(each, 2, covariance=covariance, rng=0) for each in (rows, wider)]
        assert adjusted_rand_score(*(fit.labels for fit in fits)) == 1


def test_latent_classes_of_binary_columns_alone(backend):
    random = np.random.default_rng(0)
    group = random.integers(2, size=300)
    answers = random.random((300, 8)) < np.where(group[:, None] == np.arange(8) % 2, 0.9, 0.15)
    fit = xc.mixture(backend(answers), 2, nstart=3, rng=0)
    assert adjusted_rand_score(group, host(fit.labels)) > 0.9
    assert (fit.n_parameters, fit.centers.shape) == (17, (2, 0))
    assert sorted(fit.categories[0][1.0]) == pytest.approx([0.15, 0.9], abs=0.06)


def test_a_row_with_no_value_is_in_no_cluster(backend):
    rows = np.r_[X, np.full((1, 5), np.nan)]
    fit = xc.mixture(backend(rows), 2, init=np.arange(401) % 2)
    assert host(fit.labels)[-1] == -1
    assert_close(host(fit.probabilities)[-1], fit.proportions)
    assert fit.bic == pytest.approx(xc.mixture(X, 2, init=np.arange(400) % 2).bic, 1e-5)
    assert fit.bic + 2 * fit.log_likelihood == pytest.approx(fit.n_parameters * np.log(400))
    assert fit.icl - fit.bic == pytest.approx(2 * entr(host(fit.probabilities)[:-1]).sum())
    assert fit.notes == ("1 of the rows have no value at all, and are in no cluster.",)


def test_missing_values_of_every_spelling():
    x = X[:150, 0]
    expected = xc.mixture(np.r_[x, np.nan], 2, rng=0).bic
    masked = np.ma.masked_equal(np.r_[x, -999], -999)
    for table in (
        masked,
        pd.Series([*x, pd.NA], dtype=object),
        pd.Series([*x, None], dtype="Float64"),
    ):
        assert xc.mixture(table, 2, rng=0).bic == expected


def test_long_float32_sums():
    fit = xc.mixture(np.tile(np.float32([-0.25, 0.25, 999.75, 1000.25]), 750_000), 2, rng=0)
    assert_close(fit.centers[:, 0], [0, 1000], 0, 1e-8)
    assert_close(fit.covariances[:, 0], [0.0625, 0.0625], 1e-5)


@pytest.fixture(scope="module")
def fitted():
    frame = mixed(200)[0].assign(lead=lambda frame: frame["lead"].clip(0))
    return frame, xc.mixture(frame, 3, kinds="visits=count", nstart=3, rng=0)


def test_predict_matches_columns_by_name_and_levels_by_label(fitted):
    frame, fit = fitted
    new = frame[frame["region"] != "n"].iloc[::-1, ::-1].assign(extra="x")
    pd.testing.assert_series_equal(fit.predict(new), fit.labels[new.index])
    pd.testing.assert_frame_equal(fit.predict_proba(new), fit.probabilities.loc[new.index])
    with pytest.raises(ValueError, match=r"east in row 7, column 'region' is not among the fit's"):
        fit.predict(frame.assign(region="east"))
    with pytest.raises(TypeError, match="'lead' held numbers"):
        fit.predict(frame.assign(lead="high"))
    with pytest.raises(ValueError, match="overflow"):
        fit.predict(frame.assign(lead=1e200))


def test_the_rule_survives_json(fitted):
    frame, fit = fitted
    rule = MixtureRule.from_dict(json.loads(json.dumps(fit._rule.to_dict(), allow_nan=False)))
    labels, neg_log_density = rule.assign(frame)
    assert_same(labels, fit.labels)
    assert_same(neg_log_density, fit._rule.assign(frame)[1])
    assert rule.assign(frame.assign(pfos=5e4))[1].min() > neg_log_density.max()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda saved: saved.pop("means"),
        lambda saved: saved["means"].pop(),
        lambda saved: saved["names"].pop(),
        lambda saved: saved.update(covariance="full"),
        lambda saved: saved.update(proportions=[0.5, 0.5, 0.5]),
        lambda saved: saved["variances"][0].__setitem__(0, -1.0),
        lambda saved: saved["means"][0].__setitem__(0, float("nan")),
        lambda saved: saved["columns"][0].update(scale="1"),
        lambda saved: saved["columns"][0]["piles"][0].update(side=2),
        lambda saved: saved["columns"][3].update(levels=["n", "n", "w"]),
    ],
)
def test_a_spoilt_rule_is_refused(fitted, spoil):
    saved = fitted[1]._rule.to_dict()
    spoil(saved)
    with pytest.raises(ValueError, match=r"must be|field|Expected|Invalid enum"):
        MixtureRule.from_dict(saved)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"covariance": "full"}, r"missing value .* in row \d+, column '\w+'.*diagonal"),
        ({}, {"covariance": "full", "select": True}, "select judges each column alone"),
        ({}, {"covariance": "diag"}, "diagonal, full"),
        ({}, {"kinds": {"led": "count"}}, "no column matches 'led'"),
        ({}, {"kinds": "count"}, "as in visits=count"),
        ({}, {"kinds": ["count"]}, "each of the 11 columns"),
        ({}, {"kinds": {"lead": "count"}}, r"row \d+, column 'lead' is not a count"),
        ({}, {"kinds": {"region": "binary"}}, "'region' is said to be binary, but has 3"),
        ({}, {"kinds": {"region": "count"}}, "must hold numbers"),
        ({}, {"init": [0, 1, 2] * 50}, "init must hold k = 2"),
        ({"lead": np.nan}, {}, "'lead' of X has no values"),
        ({"id": [f"p{i}" for i in range(150)]}, {}, "'id' has 150 categories"),
        ({"day": pd.Timestamp("2020-01-01")}, {}, "'day' of X holds datetime"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xc.mixture(mixed(150)[0].assign(**change), 2, **options)


def test_a_cluster_of_nondetects_converges_in_few_passes_and_no_lower(monkeypatch):
    X, _ = xc.datasets.simulate_exposures(8000, 4, 3, separation=2, rng=0)
    X = np.maximum(X + 1, 0) * (np.arange(8000) % 3 > 0)[:, None]
    fit = xc.mixture(X, 2, rng=1)
    monkeypatch.setattr("xpcluster._cluster.mixture.model._MOST_REFILLS", 0)
    plain = xc.mixture(X, 2, rng=1)
    assert 2 * len(fit.history) < len(plain.history)
    assert (np.diff(fit.history) > 0).all()
    assert fit.bic < plain.bic
