import functools
import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from tests.gpuless import require
from tests.gpuless.emulator import CompileError, Kernel, KernelError, build, unchecked

SAMPLES = Path(__file__).with_name("samples.cu").read_text()
SOURCE = f'// Shifts the lines.\n#line 1 "samples.cu"\n{SAMPLES}'
kernel = functools.partial(Kernel, SOURCE)


@pytest.fixture(autouse=True)
def _emulator():
    require("emulator")


def sum_quads(bug="none", *, grid=(2,), block=(64,), **changes):
    x = np.arange(400, dtype=np.float32)
    args = {"x": x, "weights": 0, "out": np.zeros(100, np.float32), "n": np.int32(100)} | changes
    kernel(f"sum_quads<{bug}>")(grid, block, tuple(args.values()))
    return args["out"]


def sum_tiles(bug="none", *, block=(64,)):
    x = np.arange(-100.0, 284.0)
    totals, positives = np.zeros(3), np.zeros(1, np.int32)
    kernel(f"sum_tiles<{bug}>")((3,), block, (x, totals, positives, np.int32(2)))
    return totals.tolist(), positives.item()


def test_clean_kernels_give_the_right_answers_checked_or_not():
    def check():
        np.testing.assert_array_equal(sum_quads(), np.arange(400).reshape(100, 4).sum(axis=1))
        assert sum_tiles() == (np.arange(-100, 284).reshape(3, -1).sum(axis=1).tolist(), 283)

    check()
    with unchecked():
        check()


@pytest.mark.parametrize(
    ("launch", "bug", "message"),
    [
        (sum_quads, "reads_past_end", "out-of-bounds read at argument 0, in thread 35 of block .1"),
        (sum_quads, "reads_before_start", "out-of-bounds read at argument 0"),
        (sum_quads, "writes_past_end", "out-of-bounds write at argument 2"),
        (sum_quads, "overruns_a_local", "out-of-bounds index"),
        (sum_quads, "writes_to_const", "write through a const pointer at argument 0"),
        (sum_quads, "misaligned", "misaligned"),
        (sum_quads, "overflows", "signed overflow, in thread 22 "),
        (sum_quads, "follows_null", "null pointer"),
        (sum_quads, "shares_an_output", "global-memory race.* write by thread 0 of another block"),
        (sum_quads, "reads_a_neighbour", "global-memory race.* after a write"),
        (sum_quads, "overwrites_a_neighbour", "global-memory race.* after a read by thread 0,"),
        (sum_tiles, "adds_without_atomic", "global-memory race"),
        (sum_tiles, "skips_first_barrier", "shared-memory race, after a write"),
        (sum_tiles, "skips_syncwarp", "shared-memory race, after a write by thread 32,"),
        (sum_tiles, "reads_unset", "uninitialised shared memory"),
        (sum_tiles, "overruns_shared", "out-of-bounds index"),
        (sum_tiles, "splits_barrier", "divergent __syncthreads: thread 32"),
        (sum_tiles, "leaves_early", "divergent __syncthreads: thread 63"),
        (sum_tiles, "leaves_warp", "lanes 0x00000100 of 0xffffffff never"),
        (sum_tiles, "omits_caller", "leaves out the caller"),
        (sum_tiles, "omits_source", "leaves out source lane 16"),
        (sum_tiles, "adds_from_two_threads", "unrepeatable floating-point atomicAdd"),
        (sum_tiles, "adds_from_two_blocks", "unrepeatable .* of another block"),
    ],
)
def test_a_planted_bug_is_caught_on_its_line(launch, bug, message):
    lines = enumerate(SAMPLES.splitlines(), start=1)
    (line,) = (number for number, text in lines if re.search(rf"//.* {bug}\b", text))
    with pytest.raises(KernelError, match=rf"<{bug}>: .*{message}.*, at samples\.cu:{line}\b"):
        launch(bug)
    launch()  # The fault leaves nothing behind.


def test_overwriting_a_tile_that_is_still_being_read_is_a_race():
    with pytest.raises(KernelError, match="shared-memory race"):
        sum_tiles("skips_last_barrier")


def test_a_race_through_two_pointers_to_one_array_is_caught():
    x = np.ones(400, np.float32)
    sum_quads(weights=x[:100], out=x[:100])  # Each thread keeps to its own element.
    with pytest.raises(KernelError, match="global-memory race"):
        sum_quads(weights=x[1:101], out=x[:100])


def test_checks_are_off_only_inside_the_block():
    with unchecked():
        sum_quads("shares_an_output")
    with pytest.raises(KernelError):
        sum_quads("shares_an_output")


@pytest.mark.parametrize("null", [0, np.uint64(0), np.empty(0, np.float32)])
def test_an_optional_pointer_can_be_null(null):
    weighted = sum_quads(weights=np.full(100, 2, np.float32))
    np.testing.assert_array_equal(weighted, 2 * sum_quads(weights=null))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extra": np.int32(1)}, "5 arguments for 4 parameters"),
        ({"n": 100}, "argument 3 must be a NumPy int32 scalar"),
        ({"n": np.int64(100)}, "argument 3 must be a NumPy int32 scalar"),
        ({"x": np.zeros(400)}, "argument 0 must be an array of float32, not an array of float64"),
        ({"x": np.zeros(800, np.float32)[::2]}, "not C-contiguous"),
        ({"out": np.frombuffer(bytes(400), np.float32)}, "read-only"),
        ({"weights": None}, "give 0 or a zero-size array"),
        ({"weights": np.int32(0)}, "argument 1 must be an array"),
        ({"grid": 2}, "tuples"),
        ({"grid": (0,)}, "grid .* is not between"),
        ({"grid": (1, 65536)}, "grid .* is not between"),
        ({"block": (64, 32)}, "more than 1024 threads"),
    ],
)
def test_a_bad_launch_is_refused(changes, message):
    with pytest.raises(KernelError, match=message):
        sum_quads(**changes)


def test_an_empty_slice_is_not_a_null_pointer():
    with pytest.raises(KernelError, match="out-of-bounds read"):
        sum_quads(weights=np.ones(100, np.float32)[:0])


def test_a_vector_load_that_straddles_the_end_is_caught():
    with pytest.raises(KernelError, match="out-of-bounds read at argument 0"):
        sum_quads(x=np.ones(399, np.float32))


def test_launch_bounds_are_enforced():
    with pytest.raises(KernelError, match=r"128 threads exceed __launch_bounds__\(64\)"):
        sum_tiles(block=(128,))


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_only_an_explicit_fma_is_fused(name, dtype):
    epsilon = np.finfo(dtype).eps
    a, b, c = x = np.array([1 + epsilon, 1 - epsilon, -1], dtype)
    fused = float(Fraction(float(a)) * Fraction(float(b)) - 1)
    expected = [fused, 0, np.sqrt(a), 1, a, c, c, a, 1 + 3 * epsilon, 1, 2**40, np.inf]
    assert fused != 0
    checked, fast = np.zeros((2, len(expected)), dtype)
    kernel(f"arithmetic<{name}>")((1,), (1,), (x, checked))
    with unchecked():
        kernel(f"arithmetic<{name}>")((1,), (1,), (x, fast))
    assert checked.tolist() == fast.tolist() == expected


def test_warp_functions_in_a_two_dimensional_launch():
    flags = np.random.default_rng(0).random(384) < 0.05
    out = np.zeros((384, 8), np.int64)
    kernel("warp_functions")((2, 3), (16, 4), (flags, out))
    for i, row in enumerate(out.tolist()):
        first = i - i % 32
        voters = np.flatnonzero(flags[first : first + 32]).tolist()
        votes = [sum(2**lane for lane in voters), len(voters), min(voters, default=-1) + 1]
        shuffled = [first + 5, i + 3 if i % 32 < 29 else i, i ^ 1, i - i % 8 + 1]
        assert row == [*votes, flags.reshape(-1, 16)[i // 16].any(), *shuffled]


def test_dynamic_shared_memory_has_the_size_that_the_launch_gives():
    data, out = np.arange(200, dtype=np.uint8), np.zeros(200, np.uint8)
    reverse = kernel("reverse_bytes")
    launch = functools.partial(reverse, (2,), (100,), (data, out))
    launch(shared_mem=100)
    np.testing.assert_array_equal(out, data[::-1])
    with pytest.raises(KernelError, match="out-of-bounds write"):
        launch(shared_mem=99)
    with pytest.raises(KernelError, match="too much shared memory"):
        launch(shared_mem=50_000)
    reverse.max_dynamic_shared_size_bytes = 50_000
    launch(shared_mem=50_000)


def test_a_compile_error_names_the_file_and_line():
    source = '#line 7 "broken.cu"\n__global__ void broken(int* x) { *x = INFINITY; }'
    with pytest.raises(CompileError, match=r"broken\.cu:7:.*INFINITY"):
        Kernel(source, "broken")((1,), (1,), (0,))


def test_concurrent_builds_compile_once(tmp_path, monkeypatch):
    monkeypatch.setenv(build.CACHE_VARIABLE, str(tmp_path))

    def build_and_identify(_):
        status = build.build_kernel(SOURCE, "reverse_bytes", checked=True).stat()
        return status.st_ino, status.st_mtime_ns

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(build_and_identify, range(4)))) == 1
    assert len(list(tmp_path.glob("*.so"))) == 2  # The kernel and the runtime.
