"""What every result has, and how it shows in a notebook."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import xpcluster as xc
from tests.backends import assert_same, host
from xpcluster._cluster.methods import METHODS

VALUES = xc.datasets.simulate_exposures(60, 3, 2, separation=4, rng=0)[0]
FRAME = pd.DataFrame(VALUES, columns=["<b>pb</b>", "size", "$x$"])


def fit_of(name, X):
    if name == "dbscan":
        return xc.dbscan(X, 2)
    return xc.choose_k(X, name, [2], criteria=["silhouette"], rng=0).fit(2)


def cells(result):
    """The table's rows, as text."""
    page = result._repr_html_()
    assert "<b>" not in page
    body = page[page.index("<tbody>") : page.index("</tbody>")]
    return [re.findall(r"<t[dh]>(.*?)</t[dh]>", row) for row in body.split("</tr>")[:-1]]


@pytest.mark.parametrize("name", METHODS)
def test_every_fit_has_the_same_fields(backend, name):
    fit = fit_of(name, backend(VALUES))
    labels = host(fit.labels)
    assert backend.holds(fit.labels, fit.sizes)
    assert_same(fit.sizes, np.bincount(labels[labels >= 0]))
    assert (fit.device, fit.converged) == (backend.device.name, True)
    assert repr(fit).splitlines()[1:] == list(fit.notes)
    assert [int(row[1]) for row in cells(fit)] == host(fit.sizes).tolist()


def test_centres_show_under_their_names():
    fit = xc.kmeans(FRAME, 2, rng=0)
    assert "&lt;b&gt;pb" in fit._repr_html_()
    np.testing.assert_allclose(np.array(cells(fit), float)[:, 2:], fit.centers, rtol=1e-3)


def test_a_tree_shows_where_to_cut():
    tree = xc.agnes(FRAME)
    assert [int(k) for k, _ in cells(tree)] == list(range(2, 11))
    for k, height in cells(tree):
        assert tree.cut(h=0.999 * float(height)).nunique() == int(k)


def test_scores_and_studies_show_their_clusters():
    labels = np.array(["<b>", "low"])[xc.kmeans(VALUES, 2, rng=0).labels]
    assert [row[0] for row in cells(xc.silhouette(FRAME, labels))] == ["&lt;b&gt;", "low"]
    assert len(cells(xc.stability(FRAME, labels=labels, bootstraps=1, references=1))) == 2
    assert [row[0] for row in cells(xc.choose_k(FRAME, ks=[2, 3], rng=0))] == ["2", "3"]
    study = xc.analyze(FRAME, k=2, bootstraps=0, cluster_names=["<b>", "high"])
    assert [int(row[1]) for row in cells(study)] == study.sizes.tolist()
    assert "..." not in study._repr_html_()


@pytest.mark.parametrize("name", METHODS)
def test_a_fit_places_its_own_rows_or_says_that_it_cannot(backend, name):
    fit = fit_of(name, backend(VALUES))
    if name in ("kmeans", "pam", "mixture", "fuzzy"):
        assert_same(fit.predict(backend(VALUES)), host(fit.labels))
    else:
        with pytest.raises(TypeError, match="no rule for new rows"):
            fit.predict(backend(VALUES))


@pytest.mark.parametrize(
    ("metric", "power"),
    [("minkowski", 1), ("minkowski", 3), ("cosine", None), ("correlation", None)],
)
def test_a_new_row_joins_the_nearest_medoid(metric, power):
    old, new = np.random.default_rng(0).normal(size=(2, 80, 5))
    fit = xc.pam(xc.dist(old, metric, p=power), 4, rng=0)
    expected = cdist(new, old[fit.medoids], metric, **{"p": power} if power else {})
    assert_same(fit.predict(new), expected.argmin(axis=1))


def test_a_note_is_a_sentence_with_a_kind():
    fit = pickle.loads(pickle.dumps(xc.dbscan(VALUES, 1e-3)))
    assert [note.kind for note in fit.notes] == ["noise", "undivided"]
    assert fit.notes[0] == "60 of the 60 rows (100.0%) are noise, in no cluster."
