"""What only the CUDA kernels can get wrong: compiling for real cards, and launching."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests import gpuless
from tests.backends import assert_close
from tests.gpuless import nvrtc
from xpcluster._kernels import cuda_source as source
from xpcluster._kernels.metric import SQEUCLIDEAN, Formula, Metric


def assign_scanner(dtype, p):
    """Its rows for a thread are read from the launcher's text, since importing that needs CuPy."""
    launcher = (Path(source.__file__).parent / "cuda" / "means.py").read_text("utf-8")
    (most_rows,) = re.findall(r"most_rows=(\d+)", launcher)
    return source.scanner(dtype, p, SQEUCLIDEAN, int(most_rows))


def instantiations():
    """Everything that the dispatcher can choose."""
    names = {"merge", source.instantiation("uniforms", "float64")}
    plain = "totals", "recenter", "squares", "locate", "plus_plus"
    for dtype in source.C_TYPES:
        for kernel in (*plain, "column_bounds", "merge_bounds", "column_sums", "standardize"):
            names.add(source.instantiation(kernel, dtype))
        euclidean = {source.scanner(dtype, p, SQEUCLIDEAN) for p in range(1, 200)}
        general = {source.scanner(dtype, 5, Metric(formula)) for formula in Formula}
        assigning = {assign_scanner(dtype, p) for p in range(1, 200)}
        names |= {source.instantiation("assign", dtype, rows) for rows in assigning}
        for kernel in ("transfer_candidates", "potentials", "converge"):
            names |= {source.instantiation(kernel, dtype, rows) for rows in euclidean}
        pairs = "distances", "nearest", "cluster_sums", "within_cluster_stats", "swap_costs"
        searches = "neighbors", "within", "least_distances"
        pruning = {source.scanner(dtype, p, SQEUCLIDEAN, most_rows=1) for p in range(1, 200)}
        names |= {source.instantiation(each, dtype, rows) for each in searches for rows in pruning}
        for kernel in (*pairs, "weighted_cluster_sums", *searches):
            names |= {source.instantiation(kernel, dtype, rows) for rows in euclidean | general}
    return sorted(names)


def test_every_kernel_is_listed():
    declared = re.findall(r"(?m)^(?:\w*KERNEL|__global__ .*)\n(\w+)\(", source.text())
    assert len(declared) == len(re.findall(r"(?m)^(\w*KERNEL$|__global__ )", source.text()))
    assert {name.split("<")[0] for name in instantiations()} == set(declared)


def builds():
    """To save time, sm_80 usually gets one scanner: that of 16 float32 columns."""
    usual = source.scanner("float32", 16, SQEUCLIDEAN).name
    for name in instantiations():
        yield name, "sm_90"
        rare = "," in name and usual not in name
        yield pytest.param(name, "sm_80", marks=[pytest.mark.every_sm] * rare)


@pytest.mark.parametrize(("name", "architecture"), list(builds()))
def test_compiles_without_spills(name, architecture):
    gpuless.require("nvrtc")
    report = nvrtc.compile_kernel(source.text(), name, architecture)
    assert (report.spill_bytes, report.stack_bytes) == (0, 0)


def test_formulas_are_numbered_alike():
    listed = source.text().split("enum Formula {")[1].split("}")[0].replace(",", " ").split()
    assert {name: i for i, name in enumerate(listed)} == {each.name: each for each in Formula}


def test_launcher_refuses_what_cupy_would_misread(cupy):
    from xpcluster._kernels.cuda.launch import launch

    good, out = cupy.ones((4, 6)), cupy.empty(6)
    for bad in (good.astype(np.float32), good[:, ::2]):
        with pytest.raises(TypeError, match="partials of merge must be contiguous float64"):
            launch("merge", (bad, 4, 6, False, out), warps=6)
    with pytest.raises(ValueError, match="longer"):
        launch("merge", (good, 4, 6), warps=6)


def test_rows_off_a_16_byte_boundary(cupy):
    from xpcluster._kernels import cuda

    values = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)
    shifted = cupy.asarray(np.r_[np.float32(0), values.ravel()])[1:].reshape(50, 8)
    assert shifted.data.ptr % 16
    expected = ((values[:, None] - values) ** 2).sum(axis=2)
    assert_close(cuda.distances(shifted, shifted, SQEUCLIDEAN), expected, 1e-6)
