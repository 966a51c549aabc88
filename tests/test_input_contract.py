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
    if isinstance(result, xc.Dissimilarity):  # which prints no distance
        result = result.square()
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


def test_commas_in_names_and_between_globs():
    names = ["Lead, blood", "Lead, urine", "Cadmium, urine", "2,4-D"]
    frame = FRAME[EXPOSURES[:4]].set_axis(names, axis=1)
    assert xc.prepare(frame, columns="Lead*,*urine").columns == names[:3]
    assert xc.prepare(frame, columns="Lead*, urine").columns == names[1:2]
    with pytest.raises(xc.OptionError, match="Did you mean '2,4-D'"):
        xc.prepare(frame, columns="2,4-X")
    assert xc.dist(frame, "gower", kinds="2,4-D=ordinal,Lead, blood=numeric").n == 50
    with pytest.raises(xc.OptionError, match="no column matches ''"):
        xc.dist(frame, "gower", weights={"": 3})
    numbered = frame.set_axis([1.0, 2.0, "1", "a"], axis=1)
    by_key, by_order = ({1: 0}, [0, 1, 1, 1])
    assert (
        xc.dist(numbered, "gower", weights=by_key)
        .square()
        .equals(xc.dist(numbered, "gower", weights=by_order).square())
    )


def test_a_generator_stands_for_its_list():
    options = {"columns": ["lead", "cadmium"], "scale": ["lead"], "log": ["cadmium"]}
    lazily = {name: iter(value) for name, value in options.items()}
    assert xc.prepare(FRAME, **lazily).data.equals(xc.prepare(FRAME, **options).data)
    tables = (xc.table1(FRAME, "sex", stats=each) for each in (["mean_sd"], iter(["mean_sd"])))
    assert len({table.to_markdown() for table in tables}) == 1


def test_long_numbers_stay_apart_beside_a_missing_label():
    labels = FRAME["lead"].notna().astype("Int64") * (np.arange(50) % 2) + 2**60
    assert len(xc.table1(FRAME, labels.mask(FRAME.index == 0), columns="lead").sizes) == 3
