"""Each shape of register tile, whatever this processor would choose."""

import os
import subprocess
import sys

import pytest

from xpcluster._kernels.cpu import simd

PROGRAM = """
import sys
from numba.core.registry import cpu_target
codegen = cpu_target.target_context.codegen()
claimed = (*codegen.magic_tuple()[:2], sys.argv[1])
type(codegen).magic_tuple = lambda _: claimed
from xpcluster._kernels.cpu import simd
assert simd.BYTES == int(sys.argv[2])

import numpy as np
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import silhouette_samples
import xpcluster as xc

X = xc.datasets.simulate_exposures(3100, 9, rng=0)[0]
fit = xc.kmeans(X, 5, nstart=2, rng=0)
assert (fit.labels == ((X[:, None] - fit.centers) ** 2).sum(axis=2).argmin(axis=1)).all()
for rows, rounding in (X, 1e-9), (X.astype("f4"), 1e-5):
    assert_allclose(xc.silhouette(rows, fit).widths, silhouette_samples(X, fit.labels), 0, rounding)
    assert_allclose(xc.agnes(rows, "single").heights, linkage(X, "single")[:, 2], rounding)
for method in "ward", "average":
    assert_allclose(xc.agnes(X, method).heights, linkage(X, method)[:, 2], 1e-9)
"""
SHAPES = {256: "+avx512f", 128: "+avx2"}  # NEON has that of AVX2


@pytest.mark.parametrize("size", [size for size in SHAPES if size != simd.BYTES])
def test_the_shape_that_the_other_tests_do_not_run(size, tmp_path):
    command = [sys.executable, "-c", PROGRAM, SHAPES[size], str(size)]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
