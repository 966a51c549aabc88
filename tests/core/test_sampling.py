import numpy as np
import pytest

import xpcluster as xc
from tests.memory import traced
from xpcluster._inputs.sampling import sample_by_cluster

SIZES = {-1: 700, 0: 6000, 1: 3, 3: 3000, 4: 60}
CODES = np.random.default_rng(0).permutation(np.repeat(list(SIZES), list(SIZES.values())))


def test_small_clusters_get_the_floor_and_the_rest_share_in_proportion():
    rows, weights = sample_by_cluster(CODES, 993, 0, at_least=20)
    assert (np.diff(rows) > 0).all()
    assert np.bincount(CODES[rows] + 1).tolist() == [70, 600, 3, 0, 300, 20]
    assert np.bincount(CODES[rows] + 1, weights).tolist() == [700, 6000, 3, 0, 3000, 60]


@pytest.mark.parametrize(("size", "count"), [(1, 83), (84, 84), (9762, 9762), (10**9, 9763)])
def test_the_sample_has_the_size_asked_for_unless_floors_or_rows_forbid(size, count):
    rows, weights = sample_by_cluster(CODES, size, 0, at_least=20)
    assert len(np.unique(rows)) == count
    assert weights.sum() == pytest.approx(len(CODES))


def test_noise_can_be_left_out():
    rows, _ = sample_by_cluster(CODES, 923, 0, at_least=20, noise=False)
    assert np.bincount(CODES[rows] + 1).tolist() == [0, 600, 3, 0, 300, 20]


def test_weighted_means_are_unbiased():
    values = np.arange(len(CODES)) + 1e5 * (CODES == 4)
    samples = [sample_by_cluster(CODES, 200, seed, at_least=20) for seed in range(200)]
    means = [np.average(values[rows], weights=weights) for rows, weights in samples]
    assert np.mean(means) == pytest.approx(values.mean(), abs=4 * np.std(means) / 200**0.5)


def test_the_memory_budget_does_not_change_the_sample():
    whole, _ = sample_by_cluster(CODES, 500, 1, at_least=5)
    with xc.config(memory="20 kB"):
        assert np.array_equal(sample_by_cluster(CODES, 500, 1, at_least=5)[0], whole)


def test_narrow_labels_are_never_widened_all_at_once():
    codes = np.zeros(20_000_000, np.int8)
    codes[-10:] = 127
    with traced() as used:
        rows, _ = sample_by_cluster(codes, 1000, 0, at_least=20)
    assert (codes[rows] == 127).sum() == 10
    assert used.peak < 2 * codes.nbytes
