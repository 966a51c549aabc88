import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same
from tests.core.test_arrays import LABELS, X
from xpcluster._core import devices, gpu, upload

CALLS = {
    "scale": lambda X, **on: xc.scale(X, **on),
    "kmeans": lambda X, **on: xc.kmeans(X, 3, rng=0, **on).centers,
    "predict": lambda X, **on: xc.kmeans(X, 3, rng=0).predict(X, **on),
    "silhouette": lambda X, **on: xc.silhouette(X, LABELS, **on).widths,
    "dist": lambda X, **on: xc.dist(X, "gower", **on).square(),
    "condensed": lambda X, **on: xc.dist(X).condensed(**on),
    "cdist": lambda X, **on: xc.cdist(X, X, "cosine", **on),
    "agnes": lambda X, **on: xc.agnes(X, **on).cut(3),
    "diana": lambda X, **on: xc.diana(X, **on).cut([2, 3]),
    "pca": lambda X, **on: xc.pca(X, **on).scores,
    "choose_k": lambda X, **on: xc.choose_k(X, ks=[2, 3], rng=0, **on).labels(3),
    "stability": lambda X, **on: (
        xc.stability(X, 2, bootstraps=3, references=1, rng=0, **on).jaccard
    ),
    "order_clusters": lambda X, **on: xc.order_clusters(X, LABELS, **on),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@every_call
@pytest.mark.parametrize("device", [None, "cpu"])
def test_results_mirror_the_input(backend, call, device):
    result = call(backend(X), device=device)
    assert backend.holds(result)
    assert_close(result, call(X), atol=1e-12)


@every_call
def test_the_gpu_switch_changes_no_type(cupy, call):
    for data in (X, pd.DataFrame(X, index=range(100, 124))):
        result, expected = call(data, device="cuda"), call(data)
        assert type(result) is type(expected)
        assert_close(result, expected, atol=1e-12)


@every_call
def test_work_goes_to_the_arrays_own_gpu(standin, cupy, call):
    with cupy.cuda.Device(1):
        there = cupy.asarray(X)
    for device in (None, "cuda", "cuda:0", "cpu"):
        result = call(there, device=device)
        assert (result.device.id, cupy.cuda.runtime.getDevice()) == (1, 0)
        assert_close(result, call(X), atol=1e-12)


def test_device_really_moves_the_work(standin):
    with standin.measure() as used:
        fit = xc.kmeans(X, 2, device="cuda:1")
    assert (fit.device, used.launches > 0) == ("cuda:1", True)


def test_a_gpu_that_does_not_exist(cupy):
    with pytest.raises(ValueError, match="cuda:99"):
        xc.scale(X, device="cuda:99")


def test_auto_takes_the_gpu_for_large_jobs_only(cupy, monkeypatch):
    assert xc.kmeans(X, 2, device="auto").device == "cpu"
    monkeypatch.setattr(devices, "_STARTUP_SECONDS", -1)
    assert xc.kmeans(X, 2, device="auto").device == "cuda:0"
    monkeypatch.setattr(gpu, "problem", lambda: "no driver")
    assert xc.kmeans(X, 2, device="auto").device == "cpu"


def test_auto_counts_the_bytes_that_would_move(standin, monkeypatch):
    monkeypatch.setattr(devices, "_STARTUP_SECONDS", 0)
    with xc.config(threads=4), standin.measure() as used:
        assert xc.agnes(X, "average", device="auto").device == "cpu"
        xc.scale(X, device="auto"), xc.dist(X).square(device="auto")
        assert used.launches == 0
        assert xc.agnes(X, "ward", device="auto").device == "cuda:0"


@pytest.fixture
def untouched_gpus(standin, monkeypatch):
    """The stand-in's machine, as a new process would find it."""
    from tests.gpuless.standin import machine

    for name, fresh in {"contexts": set(), "busy": set(), "_current": machine._Current()}.items():
        monkeypatch.setattr(machine, name, fresh)
    monkeypatch.setattr(gpu, "_working", set())
    return machine


@every_call
def test_a_numbered_gpu_is_the_only_one_touched(untouched_gpus, call):
    call(X, device="cuda:1")
    assert untouched_gpus.contexts == {1}


def test_streaming_is_pinned_and_touches_one_gpu(untouched_gpus, standin):
    rows = np.random.default_rng(0).normal(size=(2000, 3))
    with xc.config(memory="40 kB"), standin.measure() as used:
        assert_close(xc.scale(rows, device="cuda:1"), xc.scale(rows), atol=1e-12)
    assert used.pinned_to_device >= 3 * rows.nbytes
    assert untouched_gpus.contexts == {1}


def test_a_busy_gpu_is_named_and_asked_again(untouched_gpus):
    untouched_gpus.busy.add(0)
    with pytest.raises(RuntimeError, match=r"cuda:0 cannot be used now.*exclusive mode"):
        xc.scale(X, device="cuda")
    untouched_gpus.busy.clear()
    assert_close(xc.scale(X, device="cuda"), xc.scale(X))


@every_call
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_frameworks_results_stay_on_its_gpu(real_cupy, library, call):
    module, rows = pytest.importorskip(library), X.astype(np.float32)
    there = module.as_tensor(rows, device="cuda") if library == "torch" else module.device_put(rows)
    result = call(there)
    assert (type(result), result.device) == (type(there), there.device)
    assert_close(result, call(rows), 1e-4, 1e-5)


def test_large_uploads_go_in_pieces(standin, monkeypatch):
    monkeypatch.setattr(upload, "_BUFFER_BYTES", 100)
    with standin.measure() as used:
        scaled = xc.scale(X, device="cuda")
    assert used.largest_upload <= 100 < X.nbytes == used.pinned_to_device
    assert_close(scaled, xc.scale(X))


def test_data_too_large_for_the_gpu_is_refused_if_it_cannot_stream(standin):
    with standin.memory_limit(300), pytest.raises(MemoryError, match="576 bytes"):
        xc.agnes(X, device="cuda")


@pytest.mark.parametrize("device", ["gpu", "cuda:x", 0])
def test_unknown_device(device):
    with pytest.raises(ValueError, match="device must be"):
        xc.scale(X, device=device)


@pytest.mark.parametrize("installed", [False, True])
def test_no_gpu_is_an_error_with_the_remedy(installed, tmp_path):
    if installed:
        pytest.importorskip("cupy")
    else:
        (tmp_path / "cupy.py").write_text("raise ModuleNotFoundError(name='cupy')")
    error = subprocess.run(
        [sys.executable, "-c", "import xpcluster; xpcluster.scale([1, 2], device='cuda')"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    ).stderr
    assert "RuntimeError: device='cuda' needs a GPU" in error
    assert ("nvidia-smi works" if installed else 'pip install ".[cuda13]"') in error


def test_frames_line_up_after_rows_were_dropped():
    frame = pd.DataFrame(X, columns=["pb", "cd", "hg"]).sample(frac=1, random_state=0)
    kept = frame.iloc[4:]
    fit = xc.kmeans(xc.scale(kept), 2, rng=0)
    frame["cluster"] = fit.labels
    assert frame["cluster"].isna().tolist() == [True] * 4 + [False] * 20
    assert list(fit.centers.columns) == ["pb", "cd", "hg"]
    widths = xc.silhouette(frame[["pb", "cd"]], frame["cluster"].sort_index()).widths
    assert widths.index.equals(frame.index)
    assert_same(
        widths[4:], xc.silhouette(kept[["pb", "cd"]].to_numpy(), np.array(fit.labels)).widths
    )
    with pytest.raises(ValueError, match="index of labels does not match"):
        xc.silhouette(kept, fit.labels.reset_index(drop=True))
