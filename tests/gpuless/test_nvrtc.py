from pathlib import Path

import pytest

from tests.gpuless import require
from tests.gpuless.nvrtc import CompileError, compile_kernel

SAMPLES = Path(__file__).with_name("samples.cu").read_text()

# 1024 threads leave 64 registers each, and every value stays live until the last loop.
HUNGRY = """
template <int N>
__global__ void __launch_bounds__(1024) hungry(float* x, int rounds) {
  float values[N];
  x += N * threadIdx.x;
#pragma unroll
  for (int j = 0; j < N; ++j) values[j] = x[j];
  while (rounds--)
#pragma unroll
    for (int j = 0; j < N; ++j) values[j] = fma(values[j], values[(j + 1) % N], 1.0f);
#pragma unroll
  for (int j = 0; j < N; ++j) x[j] = values[j];
}
"""

INDEXED = """
extern "C" __global__ void indexed(int* x) {
  int counts[50] = {};
  for (int i = 2; i < x[0]; ++i) ++counts[x[i]];
  x[0] = counts[x[1]];
}
"""


@pytest.fixture(autouse=True)
def _nvrtc():
    require("nvrtc")


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_the_report_is_of_the_named_kernel_alone(arch):
    report = compile_kernel(
        INDEXED + SAMPLES + INDEXED.replace("indexed", "again"), "sum_tiles<none>", arch
    )
    assert (report.spill_bytes, report.stack_bytes, report.shared_bytes) == (0, 0, 96 * 8)
    assert 0 < report.registers <= 64
    assert arch in report.log


def test_a_planted_spill_is_reported():
    assert compile_kernel(HUNGRY, "hungry<16>", "sm_80").spill_bytes == 0
    report = compile_kernel(HUNGRY, "hungry<100>", "sm_80")
    assert report.spill_bytes > 0
    assert report.registers <= 64


def test_an_array_that_cannot_live_in_registers_is_reported():
    report = compile_kernel(INDEXED, "indexed", "sm_80")
    assert report.stack_bytes >= 50 * 4
    assert report.spill_bytes == 0


def test_a_compile_error_carries_the_log():
    source = '#line 7 "broken.cu"\n__global__ void broken(float* x) { *x = INFINITY; }'
    with pytest.raises(CompileError, match=r"broken\.cu\(7\).*INFINITY"):
        compile_kernel(source, "broken", "sm_80")
