import numpy as np
import pytest
from sklearn import metrics

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, host
from tests.r import ANSWERS
from xpcluster._validation import choose_k as module

X = ANSWERS["x"]
CRITERIA = ["wss", "silhouette", "calinski_harabasz", "davies_bouldin"]
TREES = ["single", "complete", "average", "weighted", "ward", "diana"]


def blobs(n, k):
    return np.random.default_rng(0).normal(size=(n, k)) + 12 * np.eye(k)[np.arange(n) % k]


@pytest.mark.parametrize("method", ["kmeans", *TREES])
def test_every_figure_is_that_of_the_method_alone(backend, method):
    options = {"nstart": 3} if method == "kmeans" else {}
    sweep = xc.choose_k(backend(X), method, range(1, 6), criteria=CRITERIA, rng=1, **options)
    assert sweep.table.loc[1, CRITERIA[1:]].isna().all()
    for k in range(2, 6):
        if method == "kmeans":
            labels = xc.kmeans(X, k, nstart=3, rng=1).labels
        else:
            labels = (xc.diana(X) if method == "diana" else xc.agnes(X, method)).cut(k)
        assert_same(sweep.labels(k), labels)
        expected = [
            oracles.wss(X, labels),
            metrics.silhouette_score(X, labels),
            metrics.calinski_harabasz_score(X, labels),
            metrics.davies_bouldin_score(X, labels),
            np.bincount(labels).min(),
        ]
        # scikit-learn expands the square, so its singletons lie 1e-8 from their own centroid.
        assert_close(sweep.table.loc[k], expected, 1e-7)


def test_all_criteria_find_plain_clusters():
    sweep = xc.choose_k(
        blobs(200, 4), ks=range(1, 8), criteria=[*CRITERIA, "gap"], references=10, rng=0
    )
    assert sweep.best == dict.fromkeys([*CRITERIA, "gap"], 4)
    assert (sweep.k, sweep.notes, sweep.fit(4).n_best) == (4, (), 20)


def test_gap_equals_clusgap():
    sweep = xc.choose_k(X, "ward", range(1, 7), criteria="gap", references=400, rng=0)
    in_r = ANSWERS["gap"]
    # Both are simulations: R drew 2,000 references.
    assert (
        abs(sweep.table["gap"] - in_r["gap"]) < 4 * in_r["se"] * np.sqrt(1 / 400 + 1 / 2000)
    ).all()
    assert_close(sweep.table["gap_se"], in_r["se"], 4 * np.sqrt(1 / 800 + 1 / 4000))
    assert sweep.best["gap"] == in_r["best"]


@pytest.mark.parametrize("p", [1, 2, 5])
def test_gap_answers_one_for_noise(p):
    noise = np.random.default_rng(p).random((300, p))
    sweep = xc.choose_k(noise, ks=range(1, 6), criteria=["gap", "silhouette"], references=20, rng=0)
    assert sweep.best["gap"] == 1 < sweep.best["silhouette"]
    assert "disagree" in repr(sweep)
    assert "finds no clusters" in repr(sweep)


def test_gap_on_every_backend(backend):
    gaps = [
        xc.choose_k(rows, "ward", [1, 2], criteria="gap", references=3, rng=0).table
        for rows in (backend(X), X)
    ]
    assert_close(*gaps)


def test_sampling_is_said(monkeypatch):
    values = blobs(60_000, 3)
    monkeypatch.setattr(module, "GAP_ROWS", 200)
    sweep = xc.choose_k(
        values, ks=[2, 3, 4], criteria=["silhouette", "gap"], references=5, nstart=4, rng=0
    )
    exact = xc.silhouette(values, sweep.labels(3)).mean
    assert (
        abs(sweep.table.loc[3, "silhouette"] - exact)
        < 4 * sweep.table.loc[3, "silhouette_se"]
        < 0.01
    )
    assert "5,000 random rows, each scored against all 60,000" in sweep.notes[0]
    assert "200 random rows" in sweep.notes[1]


def test_it_scores_in_the_space_that_it_clusters(backend):
    d = xc.dist(backend(X), "manhattan")
    for sweep in (
        xc.choose_k(d, "average", [3]),
        xc.choose_k(backend(X), "average", [3], metric="manhattan"),
    ):
        assert_close(
            sweep.table.loc[3, "silhouette"],
            ANSWERS["trees"]["manhattan"]["average"]["widths"].mean(),
        )
        assert_close(sweep.table.loc[3, "wss"], xc.wss(d, sweep.labels(3)))
        assert_same(sweep.tree.cut(3), host(sweep.labels(3)))
    for call in (lambda: xc.choose_k(d), lambda: xc.choose_k(X, metric="manhattan")):
        with pytest.raises(ValueError, match="kmeans works on rows of data"):
            call()
    with pytest.raises(ValueError, match="gap needs complete Euclidean data"):
        xc.choose_k(d, "average", criteria=["gap"])


def test_silhouettes_share_one_pass(standin, cupy):
    with standin.measure() as used:
        xc.choose_k(cupy.asarray(X), "ward", range(1, 11))
    assert (
        sum(count for name, count in used.kernels.items() if name.startswith("cluster_sums")) == 1
    )


@pytest.mark.parametrize("method", ["kmeans", "ward"])
def test_small_tables(method):
    every = [*CRITERIA, "gap"]
    assert list(xc.choose_k(xc.datasets.seven_points(), method).table.index) == [1, 2, 3, 4, 5, 6]
    assert list(xc.choose_k([1, 1, 2, 2, 2, 7], method, criteria=every).table.index) == [1, 2, 3]
    assert xc.choose_k([1, 2, 7], method, [1, 2, 3], criteria=every).table.loc[3, "wss"] == 0
    with pytest.raises(ValueError, match="no criterion can choose"):
        xc.choose_k(X, method, [1]).k  # noqa: B018


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": []}, "ks is empty"),
        ({"ks": 5}, "ks must list"),
        ({"ks": [0, 1]}, "at least 1"),
        ({"ks": [2, 71]}, "too many clusters for 70 rows"),
        ({"ks": range(1, 10**12)}, "too many clusters for 70 rows"),
        ({"criteria": ["elbow"]}, "criteria must be one of"),
        ({"criteria": []}, "criteria must be one of"),
        ({"method": "hclust"}, "method must be one of"),
        ({"method": "ward", "nstart": 5}, "nstart is not an option of ward"),
        ({"method": "pam", "weights": np.ones(70)}, "weights: pam cannot weigh its rows.*kmeans"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xc.choose_k(X, **options)
