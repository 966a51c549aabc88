import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.backends import assert_close, host
from tests.r import ANSWERS


def test_equals_r_with_missing_values(backend):
    assert_close(xc.scale(backend(ANSWERS["incomplete"]["x"])), ANSWERS["incomplete"]["scaled"])


def test_long_float32_sums(backend):
    scaled = host(xc.scale(backend(np.tile([300.1, 300.3], 1_000_000), np.float32)))
    assert scaled.dtype == np.float32
    assert_close([scaled.mean(dtype=float), scaled.std(dtype=float, ddof=1)], [0, 1], 0, 1e-7)


@pytest.mark.parametrize(
    "column",
    [
        [1e-12, 2e-12, 3e-12],
        [1e-300, 2e-300, 3e-300],
        [-1e308, 0, 1e308],
        [1e15, 1e15 + 1, 1e15 + 2],
    ],
)
def test_any_magnitude(backend, column):
    assert_close(xc.scale(backend(column)), [[-1], [0], [1]], 1e-14, 1e-14)


def test_a_constant_column_is_refused_by_name(backend):
    X = np.column_stack([np.arange(1000), np.full(1000, 0.1 / np.sqrt(2))])
    with pytest.raises(ValueError, match="column 1 is constant"):
        xc.scale(backend(X))
    with pytest.raises(ValueError, match="column 'hg' has no values"):
        xc.scale(pd.DataFrame({"pb": [1, 2], "hg": np.nan}))
