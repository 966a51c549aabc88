import copy
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from xpcluster._prepare.prepare import prepare
from xpcluster._prepare.recipe import Recipe

# Users have files like this one. It must open for ever, and mean the same.
VERSION_1 = json.loads("""{
  "version": 1, "missing": "median", "na": {"pb": [-999.0, "lost"]}, "real": {"urine": [999.0]},
  "columns": [
    {"name": "pb", "kind": "numeric", "flag": "low", "limit": 2.0, "substitute": 0.5,
     "divide_by": "urine", "log": true, "fill": 3.0, "center": 1.0, "scale": 2.0},
    {"name": "sex", "kind": "categorical"}
  ]
}""")


@pytest.fixture
def cohort():
    values = np.random.default_rng(0).lognormal(size=(50, 4))
    values[[3, 9], [0, 1]] = np.nan, -999
    return pd.DataFrame(values, columns=["pb", "cd", "hg", "urine"])


def test_version_1_keeps_its_meaning():
    recipe = Recipe.from_dict(VERSION_1)
    new = {"sex": list("fmfm"), "urine": [1, 4, 1, 999], "low": [1, 0, 0, 0], "pb": [9, 8, -999, 3]}
    expected = [0, np.log(2), 3, np.log(3 / 999)]
    assert_allclose(recipe.apply(new)["pb"], (np.array(expected) - 1) / 2)
    assert Recipe.from_dict(recipe.to_dict()).variables == recipe.variables


def test_version_1_still_substitutes_under_a_renamed_survey_flag():
    column = VERSION_1["columns"][0] | {"flag": "LBDBPBLC", "limit": None, "divide_by": None}
    recipe = Recipe.from_dict(VERSION_1 | {"columns": [column]})
    for same in (recipe, Recipe.from_dict(recipe.to_dict())):
        found = same.replay({"pb": [2.0, 3], "LBDBPBLC": [1, 0]}).original
        assert found["pb"].tolist() == [1, 3]


@pytest.mark.parametrize("missing", ["drop", "median", "mean", "keep"])
def test_saved_recipe_repeats_the_fit_exactly(cohort, missing):
    prepared = prepare(
        cohort,
        na=np.int64(-999),
        limits=np.float32(0.5),
        divide_by="urine",
        log=True,
        missing=missing,
    )
    recipe = Recipe.from_dict(json.loads(json.dumps(prepared.to_dict(), allow_nan=False)))
    reordered = cohort.iloc[:, ::-1].assign(extra=1)
    assert_frame_equal(recipe.apply(reordered), prepared.data, check_exact=True)
    assert_frame_equal(recipe.apply(cohort.iloc[[20]]), prepared.data.loc[[20]], check_exact=True)
    assert recipe.replay(cohort).excluded.rows.equals(prepared.excluded.rows)


def test_new_cohort_is_not_restandardized(cohort):
    prepared = prepare(cohort, columns="hg", log=True)
    shift = prepared.apply(cohort * 1000) - prepared.data
    assert_allclose(shift, np.log(1000) / np.log(cohort["hg"]).std())


def test_new_cohort_is_checked(cohort):
    prepared = prepare(cohort, columns=["hg", "urine"])
    with pytest.raises(ValueError, match="needs 'urine'"):
        prepared.apply(cohort[["hg"]])
    cohort.loc[0, "hg"] = -200
    with pytest.raises(ValueError, match="-200"):
        prepared.apply(cohort)
    assert len(prepared.apply(cohort, na=-200)) == 49


def test_new_cohort_brings_its_own_nondetects(cohort):
    prepared = prepare(cohort, columns="hg", limits=0.01, substitute="half", scale=False)
    assert prepared.apply({"hg": ["<4", "5"]})["hg"].tolist() == [2, 5]


def test_no_rows_are_saved(cohort):
    frame = cohort.assign(town=["Ely", "Rye"] * 25)
    saved = json.dumps(prepare(frame, na=-999, categorical=True).to_dict())
    assert "Ely" not in saved
    assert not any(repr(value) in saved for value in cohort["hg"])


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), 10**400, [[]], {"a": 1}])
def test_every_field_is_validated(bad):
    for part in (lambda saved: saved, lambda saved: saved["columns"][0]):
        for key in part(VERSION_1):
            saved = copy.deepcopy(VERSION_1)
            part(saved)[key] = bad
            with pytest.raises(ValueError, match=key):
                Recipe.from_dict(saved)
            del part(saved)[key]
            with pytest.raises(ValueError, match=f"missing required field `{key}`"):
                Recipe.from_dict(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"winsorize": 0.01}, "unknown field `winsorize`"),
        ({"missing": "drop"}, "fill"),
        ({"columns": VERSION_1["columns"] * 2}, "More than one"),
        ({"columns": [VERSION_1["columns"][0] | {"scale": 0}]}, r"> 0.*scale"),
    ],
)
def test_inconsistent_recipes_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Recipe.from_dict(VERSION_1 | change)
