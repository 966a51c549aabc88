"""What a mixture keeps of a column's values, against all of them sorted at once."""

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same
from xpcluster._cluster.mixture.columns import describe
from xpcluster._cluster.mixture.point_masses import find_point_masses
from xpcluster._cluster.mixture.value_counts import MOST_VALUES, NEIGHBOURS, count_values
from xpcluster._inputs.arrays import check_array

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=40_000)
COLUMNS = {
    "few": NORMAL.round(2),
    "all distinct": NORMAL + 1e6,
    "many, each repeated": np.sort(NORMAL.round(4)),
    "few in every part": np.arange(40_000.0) // 4,
    "point masses": np.where(NORMAL < -1, -9999, np.where(np.arange(40_000) < 250, 0.5, NORMAL)),
    "missing from a part": np.where(np.arange(40_000) < 9000, np.nan, NORMAL.clip(max=2)),
}


def counted(column, memory=None):
    with xc.config(memory=memory):
        (found,) = count_values(check_array(column, allow_missing=True), {0: True})
    return found


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_what_is_kept_is_exact_and_the_same_in_parts(backend, column):
    seen = column[column == column]
    values, counts = np.unique(seen, return_counts=True)
    whole, found = counted(column), counted(backend(column), "500 kB")
    assert_same(found.values, whole.values)
    at = np.searchsorted(values, found.values)
    assert_same(values[at], found.values)
    assert_same(counts[at], found.counts)
    assert found.complete == (len(values) <= MOST_VALUES)

    needed = [0, len(values) - 1, *np.flatnonzero(counts >= 0.005 * len(seen))]
    around = np.add.outer(needed, np.arange(-NEIGHBOURS, NEIGHBOURS + 1)).clip(0, len(values) - 1)
    assert np.isin(around, at).all()
    assert np.isin(found.steps, np.diff(values)).all()
    assert np.median(found.steps) == pytest.approx(np.median(np.diff(values)), 0.1)

    last = len(found.values) - 1
    for without, rest in (
        (None, seen),
        (0, seen[seen > values[0]]),
        (last, seen[seen < values[-1]]),
    ):
        moments = found.moments(without)
        assert_close(
            [moments.n, moments.mean, moments.spread],
            [len(rest), rest.mean(), rest.std()],
            1e-9,
            1e-12,
        )


def test_point_masses_among_many_values_have_their_true_neighbours():
    column = COLUMNS["point masses"]
    limit, imputed = find_point_masses(counted(column, "500 kB"), 1.0)
    others = column[column != 0.5]
    assert limit[:3] == (-9999, -1, column[column > -9999].min())
    assert imputed[:3] == (0.5, 0, others[np.abs(others - 0.5).argmin()])


def test_a_rare_point_mass_is_found_in_a_column_that_is_mostly_missing():
    column = np.full(1_000_000, np.nan)
    column[::200] = np.where(np.arange(5000) % 190, NORMAL[:5000], 0.5)
    assert [mass.value for mass in find_point_masses(counted(column), 1.0)] == [0.5]


def test_a_value_in_one_row_keeps_a_column_from_being_two_valued():
    flags = np.c_[NORMAL > 0, NORMAL > 0] * 1.0
    flags[12_345, 1] = 0.5
    assert [column.kind for column in describe(flags, None)[1]] == ["categorical", "continuous"]


def test_too_many_categories_to_count():
    with pytest.raises(ValueError, match="has over 4,096 categories"):
        xc.mixture(NORMAL, 2, kinds=["categorical"])


def test_a_habit_of_rounding_is_not_taken_for_imputation():
    random = np.random.default_rng(3)
    exact = random.normal(20, 3, 200)
    rounded = np.where(random.random(200) < 0.45, exact.round(), exact)
    assert np.unique(rounded, return_counts=True)[1].max() >= 10
    np.testing.assert_allclose(xc.mixture(rounded, 1).centers, [[rounded.mean()]])
    imputed = xc.mixture(np.r_[rounded, np.full(60, 20.4)], 1)
    np.testing.assert_allclose(imputed.centers, [[rounded.mean()]], rtol=1e-3)
