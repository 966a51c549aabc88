"""Tables on disk, and tables too large for the device, give the answers of tables in memory."""

import pickle

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.memory import traced
from xpcluster._cluster.kmeans import halving

X, PROFILE = xc.datasets.simulate_exposures(3000, 16, 3, separation=1.5, rng=0)
X = X * np.arange(1, 17) + 100
LABELS = np.where(np.arange(3000) % 50, PROFILE * 10, -1)
WEIGHTS = np.random.default_rng(0).integers(3, size=3000)
CRITERIA = ["wss", "silhouette", "calinski_harabasz", "davies_bouldin"]


def fields(fit):
    return fit.labels, fit.centers, fit.sizes, fit.start_withinss, fit.totss


CALLS = {
    "scale": lambda X, **on: [xc.scale(X, **on)],
    "kmeans": lambda X, **on: fields(xc.kmeans(X, 4, nstart=3, recombine=False, rng=0, **on)),
    # This one recombines, as does the sweep below.
    "weighted": lambda X, **on: fields(
        xc.kmeans(X, 3, nstart=2, init="random", weights=WEIGHTS, rng=0, **on)
    ),
    "refilled": lambda X, **on: fields(xc.kmeans(X, 3, init=np.zeros((3, 16)), **on)),
    "predict": lambda X, **on: [xc.kmeans(np.eye(4, 16) * 5 + 100, 4).predict(X, **on)],
    "pca": lambda X, **on: [
        (found := xc.pca(X, components=2, **on)).scores,
        found.rotation,
        found.sdev,
    ],
    "wss": lambda X, **on: [xc.wss(X, LABELS, **on)],
    "silhouette": lambda X, **on: [
        (found := xc.silhouette(X, LABELS, sample=100, rng=0, **on)).widths,
        found.rows,
        found.standard_error,
    ],
    "choose_k": lambda X, **on: [
        xc.choose_k(X, ks=[1, 2, 3], criteria=CRITERIA, sample=100, nstart=2, rng=0, **on).table
    ],
    "weighted scores": lambda X, **on: [
        xc.scale(X, weights=WEIGHTS, **on),
        xc.pca(X, components=2, weights=WEIGHTS, **on).scores,
        xc.choose_k(
            X, ks=[2], criteria=CRITERIA, weights=WEIGHTS, sample=50, nstart=1, rng=0, **on
        ).table,
    ],
    "micro_clusters": lambda X, **on: [
        (tree := xc.agnes(X, "ward", micro_clusters=10, rng=0, **on)).heights,
        tree.cut(3),
    ],
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that these few rows go through successive halving, as a large table does."""
    monkeypatch.setattr(halving, "SAMPLE_SIZES", (150, 700))
    monkeypatch.setattr(halving, "ROWS_PER_CLUSTER", 40)


def assert_all_close(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        assert_close(actual, wanted, 1e-10, 1e-11)


@pytest.fixture(params=["memmap", "fortran", "hdf5", "zarr"])
def store(request, tmp_path):
    def save(values):
        if request.param == "zarr":
            zarr = pytest.importorskip("zarr")
            return zarr.create_array(
                tmp_path / "x.zarr", data=values, chunks=(len(values) // 101, *values.shape[1:])
            )
        if request.param == "hdf5":
            file = pytest.importorskip("h5py").File(tmp_path / "x.h5", "w")
            request.addfinalizer(file.close)
            return file.create_dataset("x", data=values)
        swapped = np.asfortranarray(values).astype(values.dtype.newbyteorder())
        np.save(tmp_path / "x.npy", values if request.param == "memmap" else swapped)
        return np.load(tmp_path / "x.npy", mmap_mode="r")

    return save


@every_call
def test_from_disk(call, store):
    with xc.config(memory=X.nbytes):
        found = call(store(X))
    assert_all_close(found, call(X))


@every_call
def test_in_memory_with_no_room_for_state(backend, call):
    with xc.config(memory=X.nbytes // 2):
        found = call(backend(X))
    assert_all_close(found, call(X))


@every_call
def test_through_a_gpu_that_is_short_of_memory(standin, call):
    with standin.memory_limit(X.nbytes * 9 // 10), standin.measure() as used:
        found = call(X, device="cuda")
    assert used.bytes_to_device >= X.nbytes > used.peak_bytes
    assert_all_close(found, call(X))


@every_call
def test_from_disk_through_a_gpu(cupy, call, tmp_path):
    np.save(tmp_path / "x.npy", X)
    with xc.config(memory=2 * X.nbytes):
        found = call(np.load(tmp_path / "x.npy", mmap_mode="r"), device="cuda")
    assert_all_close(found, call(X))


def test_the_whole_path_keeps_within_the_budget(store):
    values, _ = xc.datasets.simulate_exposures(400_000, 8, 3, separation=2, dtype=np.float32, rng=0)
    table = store(values)

    def study(table):
        scaled = xc.scale(table)
        fit = xc.kmeans(scaled, 3, nstart=2, rng=0)
        scored = xc.silhouette(scaled, fit.labels, sample=50, rng=0)
        return fit.tot_withinss, scored.mean, xc.wss(scaled, fit.labels), xc.pca(scaled).sdev

    expected = study(values)
    with xc.config(memory="4 MB"):
        study(table)  # what is imported and compiled on first use is not working memory
    peaks = []
    for _ in range(2):  # Zarr's paths may make Python grow its table of interned strings once
        with traced() as used, xc.config(memory="4 MB"):
            found = study(table)
        peaks.append(used.peak)
        if peaks[-1] < 4e6:
            break
    assert min(peaks) < 4e6 + len(values) < values.nbytes  # labels are a result, at a byte a row
    for actual, wanted in zip(found, expected, strict=True):
        assert_close(actual, wanted, 1e-6)


def test_a_lazy_array_reads_like_an_array():
    lazy, scaled = xc.scale(X, lazy=True), xc.scale(X)
    assert (type(lazy), lazy.shape, len(lazy)) == (xc.LazyArray, X.shape, 3000)
    for key in (5, -1, slice(10, 20), (slice(None), 2), (7, 1), [9, 3], X[:, 0] > 102):
        assert_same(lazy[key], scaled[key])
    assert_same(pickle.loads(pickle.dumps(lazy)), scaled)
    assert_same(xc.agnes(lazy, "ward").linkage, xc.agnes(scaled, "ward").linkage)


def test_bad_cells_on_disk_are_named(store):
    spoiled = X.copy()
    spoiled[2777, 3] = np.nan
    with xc.config(memory="50 kB"), pytest.raises(ValueError, match="row 2777, column 3"):
        xc.kmeans(store(spoiled), 2)


def test_a_flat_integer_table_on_disk(store):
    with xc.config(memory="100 kB"):
        fit = xc.kmeans(store(np.arange(40_000, dtype=np.int16) % 2 * 9), 2, nstart=1)
    assert_same(host(fit.labels), np.arange(40_000) % 2)
