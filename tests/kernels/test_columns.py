"""Work down the columns, against NumPy in float64."""

import numpy as np
import pytest

from tests.backends import assert_close, assert_same, host
from xpcluster import _kernels


@pytest.fixture(params=[(1, 3), (45, 1), (2500, 7), (70, 150)])
def rows(request):
    values = np.random.default_rng(0).normal(5, size=request.param)
    values[::4, -1] = np.nan
    return values


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bounds_sums_and_standardizing(backend, rows, dtype):
    rows, kernels = rows.astype(dtype), _kernels.for_columns(backend.device)
    low, high = np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf)
    assert_same(kernels.bounds(backend(rows)), [low, high, np.isnan(rows).any(axis=0)])

    terms = 1 + np.random.default_rng(1).random((4, rows.shape[1]))
    reduced = (rows - terms[0]) / terms[1] - terms[2]
    weights = np.random.default_rng(2).random(len(rows))
    for power in (1, 2):
        expected = [(rows == rows).sum(axis=0), np.nansum(reduced**power, axis=0)]
        found = kernels.sums(backend(rows), backend(terms[:3]), squared=power == 2)
        assert_close(found, expected, 1e-12)
        expected = [weights @ (rows == rows), weights @ np.nan_to_num(reduced**power)]
        found = kernels.sums(*map(backend, (rows, terms[:3], weights)), squared=power == 2)
        assert_close(found, expected, 1e-12)
    found = kernels.standardized(backend(rows), backend(terms))
    assert_same(found, (reduced / terms[3]).astype(dtype))


def test_triangle(backend, rows):
    rows = np.nan_to_num(rows)
    triangle = host(_kernels.for_columns(backend.device).triangle(backend(rows)))
    assert_same(triangle, np.triu(triangle))
    assert_close(triangle.T @ triangle, rows.T @ rows, atol=1e-9)
