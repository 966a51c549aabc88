import numpy as np
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import xpcluster as xc
from tests.backends import assert_close, assert_same
from tests.r import ANSWERS
from xpcluster.sklearn import Agnes, Diana, KMeans

X = ANSWERS["x"]


def expected_failures(estimator):
    reason = "random seeding draws differently from repeated rows"
    return (
        {"check_sample_weight_equivalence_on_dense_data": reason}
        if isinstance(estimator, KMeans)
        else {}
    )


@parametrize_with_checks(
    [KMeans(n_clusters=2, n_init=3), Agnes(), Agnes(linkage="ward"), Diana()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the array API check skips itself
    check(estimator)


def test_in_a_pipeline():
    scaled = StandardScaler().fit_transform(X)
    for estimator, expected in [
        (KMeans(3, random_state=1), xc.kmeans(scaled, 3, rng=1).labels),
        (Agnes(3, linkage="ward"), xc.agnes(scaled, "ward").cut(3)),
        (Diana(3, metric="manhattan"), xc.diana(scaled, metric="manhattan").cut(3)),
    ]:
        assert_same(make_pipeline(StandardScaler(), estimator).fit_predict(X), expected)


def test_score_and_search():
    fitted = KMeans(3, random_state=np.random.RandomState(0)).fit(X)
    assert_close(fitted.score(X), -fitted.inertia_)
    assert GridSearchCV(KMeans(), {"n_clusters": [1, 3]}).fit(X).best_params_ == {"n_clusters": 3}


def test_precomputed():
    assert_same(Agnes(3, metric="precomputed").fit_predict(cdist(X, X)), xc.agnes(X).cut(3))
