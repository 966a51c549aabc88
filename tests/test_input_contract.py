"""Whatever takes data takes `prepare`'s result; whatever takes labels takes a fit or a study."""

import inspect

import numpy as np
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.plot.drawn import render
from tests.study.cohorts import EXPOSURES, cohort, quick

FRAME = cohort(50)
FRAME.loc[3, "lead"] = np.nan
PREPARED = xc.prepare(FRAME, columns=EXPOSURES, log=True)
FUNCTIONS = {
    f"{home.__name__}.{name}": function
    for home in (xc, xc.plot)
    for name in home.__all__
    if inspect.isfunction(function := getattr(home, name))
}
DATA, LABELS = {"X", "A", "B"}, {"labels", "labels_a", "labels_b"}


def taking(kind):
    return [name for name, f in FUNCTIONS.items() if kind & {*inspect.signature(f).parameters}]


def outcome(name, data, labels):
    """What the function prints or draws."""
    function, figure = FUNCTIONS[name], Figure()
    usual = dict.fromkeys(DATA, data) | dict.fromkeys(LABELS, labels)
    usual |= {"k": 2, "eps": 1.5, "rng": 0, "bootstraps": 1, "references": 2, "fig": figure}
    usual |= {"solutions": [labels], "frame": FRAME, "tree": xc.agnes(PREPARED.data)}
    wanted = inspect.signature(function).parameters
    given = {key: figure.add_subplot() if key == "ax" else usual.get(key) for key in wanted}
    if "tree" in wanted:
        given["k"] = None
    result = function(**{key: value for key, value in given.items() if value is not None})
    return [text for text, *_ in render(figure)] if figure.axes else repr(result)


@pytest.mark.parametrize("name", taking(DATA))
def test_prepared_stands_for_its_data(name):
    data = PREPARED.original if name.endswith("boxplots") else PREPARED.data
    labels = xc.kmeans(PREPARED.data, 2, rng=0).labels
    assert outcome(name, PREPARED, labels) == outcome(name, data, labels)


@pytest.mark.parametrize("name", taking(LABELS))
def test_a_fit_or_a_study_stands_for_its_labels(name):
    for result in xc.kmeans(PREPARED, 2, rng=0), quick(FRAME):
        assert outcome(name, PREPARED, result) == outcome(name, PREPARED, result.labels)


def test_so_do_the_methods_of_results():
    fit, mixed = xc.kmeans(PREPARED, 2, rng=0), xc.mixture(PREPARED, 2, rng=0)
    assert fit.predict(PREPARED).equals(fit.labels)
    assert mixed.predict(PREPARED).equals(mixed.labels)
    assert xc.agnes(PREPARED).cophenetic_correlation(PREPARED) > 0.5


def test_a_list_of_columns_means_the_same_everywhere():
    frame = FRAME.rename(columns={"lead": "2,4-D"})
    for columns in "2,4-D, cad*", ["2,4-*", "cadmium"], ["2,4-D,cadmium"]:
        assert xc.prepare(frame, columns=columns).columns == ["2,4-D", "cadmium"]
        assert quick(frame, columns=columns).columns == ["2,4-D", "cadmium"]
        table = xc.table1(frame, frame["sex"], columns=columns)
        assert list(table.numbers["variable"].unique()) == ["2,4-D", "cadmium"]


@pytest.mark.parametrize("kinds", ["code=nominal", {"co*": "categorical"}, ["numeric", "nominal"]])
def test_so_do_kinds(kinds):
    frame = FRAME[["cadmium"]].assign(code=np.arange(50) % 5)
    as_text = frame.astype({"code": str})
    assert xc.dist(frame, "gower", kinds=kinds).square().equals(xc.dist(as_text, "gower").square())
    assert xc.mixture(frame, 2, kinds=kinds, rng=0).bic == xc.mixture(as_text, 2, rng=0).bic


@pytest.mark.parametrize("power", [1, 3, np.inf])
def test_and_minkowskis_power(power, tmp_path):
    study = quick(FRAME, method="average", metric="minkowski", power=power)
    tree = xc.agnes(xc.dist(PREPARED, "minkowski", p=power))
    assert xc.compare(study, tree.cut(2)).adjusted_rand == 1
    study.model.save(tmp_path / "model.json")
    assert xc.Model.load(tmp_path).assign(FRAME).labels.equals(study.model.assign(FRAME).labels)
