"""These pin what a GPU's time is made of, and need no GPU."""

import numpy as np
import pytest

import xpcluster as xc
from benchmarks import costs
from tests import gpuless
from tests.gpuless import nvrtc, sass
from tests.kernels.test_cuda import assign_scanner
from xpcluster._kernels import cuda_source as source
from xpcluster._kernels.layout import LONGEST_RUN
from xpcluster._kernels.metric import SQEUCLIDEAN


@pytest.mark.parametrize(
    ("kernel", "dtype", "most_instructions", "most_registers"),
    [
        ("assign", "float32", 44, 112),
        ("nearest", "float32", 41, 152),
        ("cluster_sums", "float32", 41, 168),
        ("assign", "float64", 50, 184),
        ("nearest", "float64", 49, 144),
        ("cluster_sums", "float64", 67, 136),
    ],
)
def test_instructions_for_each_pair_of_16_columns(kernel, dtype, most_instructions, most_registers):
    gpuless.require("nvrtc")
    usual = source.scanner(dtype, 16, SQEUCLIDEAN)
    rows = assign_scanner(dtype, 16) if kernel == "assign" else usual
    report = nvrtc.compile_kernel(source.text(), source.instantiation(kernel, dtype, rows), "sm_90")
    loop = sass.hottest_loop(report, usual_path=kernel == "nearest")
    points = 4 if kernel == "cluster_sums" else 1  # in each turn of the loop
    assert 32 <= loop.total() / rows.rows_per_thread / points <= most_instructions
    assert report.registers <= most_registers


@pytest.mark.filterwarnings("ignore::xpcluster.ConvergenceWarning")
@pytest.mark.parametrize("nstart", [1, 3])
def test_what_a_lloyd_pass_asks_of_the_device(standin, cupy, by_passes, nstart):
    X, _ = xc.datasets.simulate_exposures(3000, dtype=np.float32, rng=0)
    used = []
    for passes in (4, 12):
        with standin.measure() as counts:
            xc.kmeans(cupy.asarray(X), 8, nstart=nstart, algorithm="lloyd", max_iter=passes, rng=0)
        used.append(vars(counts))
    limits = {
        "launches": 2,
        "operations": 1 / 4,
        "syncs": 1 / 4,
        "bytes_to_host": 2 * nstart,
        "bytes_to_device": 0,
    }
    for name, most in limits.items():
        assert (used[1][name] - used[0][name]) / 8 <= most, name


@pytest.mark.parametrize(
    ("call", "rows", "launches", "waits", "kilobytes_down"),
    [
        ("scale", 3000, 14, 3, 1),
        ("pca", 3000, 35, 4, 3),
        ("wss", 3000, 26, 4, 1),
        ("kmeans", 26_000, 185, 23, 86),
        ("silhouette", 10_000, 71, 6, 1),
        ("choose_k", 400, 351, 59, 3026),
        ("stability", 100, 2772, 225, 643),
    ],
)
def test_what_a_method_asks_of_the_device(standin, call, rows, launches, waits, kilobytes_down):
    found = costs.count(call, rows)
    assert found["launches"] <= launches
    assert found["waits"] <= waits
    assert found["bytes_down"] <= 1000 * kilobytes_down
    if call == "silhouette":
        assert found["warps_filled"] > 0.9


def test_a_silhouette_of_ten_million_rows_would_fill_the_card(standin, cupy):
    from xpcluster._kernels.cuda import pairs

    rows, scanner = 10**7, source.scanner("float32", 16, SQEUCLIDEAN)
    queries = int(pairs.slice_operations() / (rows * 20))
    assert scanner.warps(queries) * pairs._sum_shares(rows // LONGEST_RUN) >= costs.H100_WARPS
