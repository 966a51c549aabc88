import numpy as np

import xpcluster as xc
from tests.backends import assert_close, assert_same


def test_profiles_overlap_and_columns_are_correlated_in_blocks():
    X, profile = xc.datasets.simulate_exposures(100_000, 10, dtype=np.float32, rng=0)
    assert (X.dtype, len(set(profile))) == (np.float32, 6)
    assert_close(
        [X.mean(axis=0, dtype=float), X.std(axis=0, ddof=1, dtype=float)],
        [[0] * 10, [1] * 10],
        0,
        1e-6,
    )
    family = np.arange(10) // 4
    expected = (family[:, None] == family) / 2 + np.eye(10) / 2
    assert_close(np.corrcoef(X[profile == 0].T), expected, 0, 0.05)
    assert 0 < xc.silhouette(X, profile, sample=500, rng=0).mean < 0.25


def test_the_cohort_is_the_same_data_in_other_clothes():
    X, profile = xc.datasets.simulate_exposures(500, 18, rng=0)
    cohort = xc.datasets.simulate_exposures(500, 18, cohort=True, rng=0)
    assert_close(xc.scale(np.log(cohort.loc[:, "lead":"exposure18"])), X, atol=1e-12)
    assert_same(cohort["profile"], profile)
    assert np.corrcoef(cohort["systolic_bp"], X.mean(axis=1))[0, 1] > 0.1
