"""PAM's primitive against brute force, on whole numbers, which often tie."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.backends import assert_close
from tests.kernels.test_kernels import EUCLIDEAN, MANHATTAN, NAMES, WIDTHS
from xpcluster import _kernels
from xpcluster._kernels.layout import LONGEST_RUN

pytestmark = [
    pytest.mark.parametrize("p", WIDTHS),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]


@pytest.mark.parametrize(("metric", "k"), [(EUCLIDEAN, 4), (MANHATTAN, 4), (EUCLIDEAN, 1)])
def test_swap_costs_equal_the_change_in_total_distance(backend, dtype, p, metric, k):
    points = np.random.default_rng(p).integers(-3, 4, (601, p)).astype(dtype)
    medoids, queries = points[[0, 0, 1, 2][:k]], points[10:81]  # the second owns no point
    points = points[np.argsort(cdist(medoids, points, NAMES[metric]).argmin(axis=0), kind="stable")]
    to_medoids, D = (cdist(each, points, NAMES[metric]) for each in (medoids, queries))
    owner = to_medoids.argmin(axis=0)
    near, second = np.sort(np.r_[to_medoids, np.full((1, 601), np.inf)], axis=0)[:2]
    ends = np.union1d(
        np.flatnonzero(np.diff(owner)) + 1, [*range(LONGEST_RUN, 601, LONGEST_RUN), 601]
    )

    costs = _kernels.at(backend.device).swap_costs(
        backend(queries),
        backend(points),
        metric,
        backend(ends),
        backend(owner[ends - 1], np.int32),
        k,
        backend(near, dtype),
        backend(second, dtype),
    )
    added = np.minimum(D, near).sum(axis=1)
    without = [np.delete(to_medoids, c, axis=0).min(axis=0, initial=np.inf) for c in range(k)]
    expected = [*(np.minimum(D, rest).sum(axis=1) - added for rest in without), added - near.sum()]
    assert_close(costs, np.array(expected), 0, 4 * np.finfo(dtype).eps * near.sum())
