import copy
import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick
from tests.tables.fuzzing import ROUNDS, raised_on_purpose

# Written once, from `cohort()`. Every later version must read them, so never write them again.
KEPT = Path(__file__).with_name("version-1")
NEW = pd.DataFrame(
    {
        "lead": ["0.4", "<0.2", "2.0", "-999", "900"],
        "cadmium": [0.15, 0.7, 0.6, 0.3, 0.6],
        "mercury": [0.5, 2.0, 1.5, 1.0, 1.5],
        "arsenic": [14.0, 3.0, 2.5, 6.0, 2.5],
        "smoker": ["no", "yes", None, "no", "yes"],
    }
)
LABELS = {
    "kmeans": [2, 1, 1, 0, 1],
    "gower": [2, 1, 1, 2, 1],
    "mixture": [2, 1, 1, 2, 1],
    "fuzzy": [2, 1, 1, 0, 1],
}


def test_a_version_1_file_means_what_its_format_says():
    saved = json.loads((KEPT / "kmeans.json").read_text())
    columns = pd.DataFrame(saved["recipe"]["columns"])
    values = NEW[EXPOSURES].assign(lead=[0.4, 0.2 / 2**0.5, 2.0, np.nan, 900]).dropna()
    Z = (np.log(values.to_numpy()) - columns["center"].to_numpy()) / columns["scale"].to_numpy()
    distances = np.linalg.norm(Z[:, None] - saved["rule"]["parameters"]["centers"], axis=2)

    found = xc.Model.load(KEPT / "kmeans.json").assign(NEW)
    assert found.labels.isna().tolist() == [False, False, False, True, False]
    assert found.labels.dropna().tolist() == [saved["numbers"][j] for j in distances.argmin(axis=1)]
    assert found.far.dropna().tolist() == (distances.min(axis=1) > saved["rule"]["far"]).tolist()
    assert set(found.far.dropna()) == {True, False}


@pytest.mark.parametrize("name", LABELS)
def test_version_1_files_still_give_their_labels(name):
    path = KEPT / f"{name}.json"
    model = xc.Model.load(path)
    assert model.to_dict()["rule"] == json.loads(path.read_text())["rule"]
    for same in (model, xc.Model.from_dict(json.loads(json.dumps(model.to_dict())))):
        assert same.assign(NEW).labels.fillna(0).tolist() == LABELS[name]


def test_the_training_file_gets_its_own_labels_back(tmp_path):
    frame = cohort(separation=0.3).astype({"lead": object})
    frame.loc[:3, "lead"] = ["lost", -200, "ND", "<0.2"]
    frame.to_csv(path := tmp_path / "cohort.csv", index=False)
    study = quick(path, k=5, na=["lost", -200], nondetects="ND", limits={"lead": 0.1})
    study.model.save(tmp_path / "model.json")
    found = xc.Model.load(tmp_path).assign(path)
    assert found.labels.equals(study.labels)
    assert found.far.sum() == 1  # the 1% beyond the threshold
    assert found.cautions == ()
    with pytest.raises(ValueError, match="exists already"):
        study.model.save(tmp_path / "model.json")


def test_a_new_cohort_is_matched_by_name_and_never_standardized_again():
    frame = cohort(p=12)
    names = list(frame.columns[1:13])
    study = quick(frame, columns=names)
    high = study.labels == 2
    assert (study.model.assign(frame.loc[high, frame.columns[::-1]]).labels == 2).all()

    wrong = study.model.assign(frame.assign(**{name: frame[name] * 1000 for name in names[:9]}))
    assert wrong.far.all()
    assert "units" in wrong.cautions[0]
    assert [name for name in names if repr(name) in wrong.cautions[1]] == names[:9]


def test_faults_of_a_new_cohort_name_a_remedy_that_assign_has():
    frame = cohort()
    model = quick(frame).model
    with pytest.raises(ValueError, match="needs 'lead'"):
        model.assign(frame.drop(columns="lead"))
    with pytest.raises(ValueError, match=r"No row .* lead missing"):
        model.assign(frame.assign(lead=np.nan))
    with pytest.raises(ValueError, match="'lead' holds -999"):
        model.assign(frame.assign(lead=frame["lead"].mask(frame.index == 0, -999)))
    zero = frame.assign(lead=frame["lead"].mask(frame.index < 30, 0))
    with pytest.raises(ValueError, match=r"detection limit.*`na`\.$"):
        model.assign(zero)
    by_hand = zero.assign(lead=zero["lead"].mask(zero["lead"] < 0.1, 0.1 / 2**0.5))
    assert model.assign(zero, limits={"lead": 0.1}).far.equals(model.assign(by_hand).far)


def test_a_rule_that_misplaces_the_studys_own_rows_says_so():
    frame = cohort(separation=0.1)
    study = quick(frame, method="complete", k=5)
    found = study.model.assign(frame)
    assert study.model.agreement == (found.labels == study.labels).mean() < 0.95
    assert "returns only" in found.cautions[-1]


@pytest.mark.parametrize("options", [{}, {"log": False}, {"scale": False}])
@pytest.mark.parametrize("factor", [4.99, 1 / 4.99])
def test_one_column_in_another_unit_is_named_with_the_changed_shares(options, factor):
    frame = cohort(600, p=12, k=3, separation=1.0)
    study = quick(frame, columns=list(frame.columns[1:13]), k=3, nstart=3, **options)
    assert study.model.assign(frame.iloc[::3]).cautions == ()
    found = study.model.assign(frame.assign(mercury=frame["mercury"] * factor))
    shifted, shares = found.cautions[-2:]
    assert re.findall(r"'(\w+)' \(", shifted) == ["mercury"]
    assert float(re.search(r"([\d.]+) times", shifted)[1]) == pytest.approx(factor, rel=0.005)
    both = [
        labels.value_counts(normalize=True).sort_index() for labels in (study.labels, found.labels)
    ]
    assert re.findall(r"[\d.]+%", shares) == [f"{share:.1%}" for each in both for share in each]


def test_a_version_1_model_names_a_column_in_another_unit_too():
    frame = cohort()
    found = xc.Model.load(KEPT / "kmeans.json").assign(frame.assign(mercury=frame["mercury"] * 3))
    assert "'mercury' (1.1 SDs higher; 3.00 times the geometric mean)" in " ".join(found.cautions)


@pytest.mark.parametrize("method", ["kmeans", "pam", "average", "fuzzy"])
def test_no_row_is_saved_as_a_medoid_or_otherwise(method):
    frame = cohort().assign(id=[f"person-{i}" for i in range(120)])
    study = quick(frame, method=method)
    saved = study.model.to_dict()
    assert "person" not in json.dumps(saved)
    rows = study.model.recipe.apply(frame).to_numpy()
    assert np.abs(rows[:, None] - saved["rule"]["parameters"]["centers"]).max(axis=2).min() > 0.01


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\x00", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not an xpcluster model"),
        (b'{"format": "xpcluster-model", "version": 3}', "version 3.*Upgrade"),
    ],
    ids=["empty", "bytes", "deep", "list", "later"],
)
def test_a_file_that_is_no_model_is_refused(tmp_path, content, message):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        xc.Model.load(tmp_path)


ODD = [None, True, 0, 1, -1, 2, 1e308, -1e308, 1e-320, 10**400, float("nan"), "", "lead", "smoker"]
ODD += [[], {}, [[]], [1], ["lead"], {"lead": []}, "gower", "cosine", "method", "mixture", "keep"]


def damage(saved, draw):
    slots, nodes = [], [saved]
    for node in nodes:
        for key in node if isinstance(node, dict) else range(len(node)):
            slots.append((node, key))
            nodes += [node[key]] * isinstance(node[key], dict | list)
    (node, key), (other, its) = draw.sample(slots, 2)
    how = draw.random()
    if how < 0.15:
        del node[key]
    else:
        node[key] = copy.deepcopy(other[its] if how < 0.35 else draw.choice(ODD))


@pytest.mark.parametrize("name", LABELS)
def test_a_damaged_model_gives_labels_or_a_clear_error(name):
    kept, outcomes = (KEPT / f"{name}.json").read_text(), set()
    facts = {"sizes": [70, 50], "names": ["low", "high"], "means": [0.0] * 4, "sds": [1.0] * 4}
    latest = json.dumps(xc.Model.from_dict(json.loads(kept)).to_dict() | facts)
    for seed in range(120 * ROUNDS):
        saved, draw = json.loads(latest if seed % 2 else kept), random.Random(seed)
        for _ in range(draw.choice([1, 1, 2])):
            damage(saved, draw)
        try:
            model = xc.Model.from_dict(saved)
            labels = model.assign(NEW).labels.dropna()
        except (ValueError, TypeError) as error:
            outcomes.add("refused")
            if not raised_on_purpose(error):
                raise
        else:
            outcomes.add("assigned")
            assert labels.isin(model.numbers).all(), seed
    assert outcomes == {"refused", "assigned"}


def test_a_version_1_code_leaves_the_category_that_it_left_then(tmp_path):
    saved = json.loads((KEPT / "gower.json").read_text().replace('"yes"', '"99"'))
    saved["recipe"]["na"]["smoker"] = [99.0]
    new = NEW.assign(smoker=["no", "99", "no", "no", "ex"])
    new.to_csv(path := tmp_path / "new.csv", index=False, quoting=1)
    model = xc.Model.from_dict(xc.Model.from_dict(saved).to_dict())
    assert model.recipe.apply(new)["smoker"].count() == 5
    assert "smoker" not in " ".join(model.assign(path).cautions)


def test_one_columns_code_given_as_text_is_no_code_in_another(tmp_path):
    frame = cohort().assign(lead=lambda rows: rows["lead"].mask(rows.index == 0, 77))
    frame.assign(age=np.resize([20, 77, 80, 41], 120)).to_csv(path := tmp_path / "a.csv")
    study = quick(path, columns="lead,cadmium,age", na={"lead": "77"})
    assert study.model.assign(path).labels.equals(study.labels)


FLOORS = {"negatives": "zero", "zeros": "half-minimum"}
STEPS = [
    FLOORS | {"missing": "regression"},
    FLOORS | {"scaling": "robust", "missing": "median"},
    FLOORS | {"composition": "clr", "log": False, "missing": "regression"},
    {"negatives": "zero", "composition": "shares", "log": False},
]


def untidy():
    frame = cohort()
    frame.loc[frame["lead"].nsmallest(3).index, "lead"] = [-0.01, 0, 0]
    frame.loc[10:29, "mercury"] = np.nan
    return frame


@pytest.mark.parametrize("options", STEPS)
def test_a_model_with_each_step_returns_the_studys_labels(options):
    study = quick(frame := untidy(), **options)
    model = xc.Model.from_dict(json.loads(json.dumps(study.model.to_dict())))
    assert model.assign(frame).labels.equals(study.labels)


def test_a_shift_in_a_composition_is_named_in_its_own_terms():
    frame, said = cohort(), {}
    for composition in ("shares", "clr"):
        model = quick(frame, composition=composition, log=False).model
        said[composition] = " ".join(model.assign(frame.assign(lead=frame["lead"] * 9)).cautions)
    assert re.search(r"'lead' \([\d.]+ SDs higher; [\d.]+ times the mean share\)", said["shares"])
    assert re.search(r"'lead' \([\d.]+ SDs higher\)", said["clr"])


@pytest.mark.parametrize("options", [*STEPS[:3], FLOORS | {"missing": "mean"}])
def test_a_withheld_row_sets_no_minimum_and_no_covariance(options):
    frame = untidy()
    frame.loc[60, EXPOSURES] = [3e5, 1.234e-7, 4e5, 2.345e-7]
    study = quick(frame, k=3, **options)
    assert (study.labels == study.labels.iloc[60]).sum() == 1
    model = study.model
    others = xc.prepare(frame.drop(60), columns=EXPOSURES, **{"log": True} | options)
    for saved, expected in zip(model.recipe.variables, others.variables, strict=True):
        assert (saved.zero, saved.normal) == (expected.zero, expected.normal)
    rows, labels = model.recipe.apply(frame.drop(60)), study.labels.drop(study.labels.index[60])
    means = rows.groupby(labels.to_numpy()).mean()
    np.testing.assert_allclose(model.rule.centers, means, atol=1e-12)
    np.testing.assert_allclose(model.means, rows.mean(), atol=1e-12)
    assert model.agreement == (model.assign(frame).labels == study.labels).mean() > 0.9


def test_a_median_of_zeros_does_not_give_a_withheld_minimum_away():
    frame = untidy()
    frame.loc[40:, "mercury"] = 0
    frame.loc[60, EXPOSURES] = [3e5, 3e5, 1.234e-3, 3e5]
    mercury = quick(frame, k=3, missing="median", **FLOORS).model.recipe.variables[2]
    assert np.exp(mercury.fill) == pytest.approx(frame.loc[:39, "mercury"].min() / 2)


def test_a_column_that_varies_only_in_withheld_rows_predicts_nothing():
    frame = untidy().assign(cadmium=0.25)
    frame.loc[60, EXPOSURES] = 3e5
    model = quick(frame, k=3, **STEPS[0]).model
    normals = [v.normal for v in xc.Model.from_dict(model.to_dict()).recipe.variables]
    assert normals[1].mean == pytest.approx(np.log(0.25))
    assert normals[1].correlations[0] == normals[2].correlations[1] == 0
    assert normals[2].correlations[0] != 0
