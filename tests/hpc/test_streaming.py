"""Tables on disk, and tables too large for the device, give the answers of tables in memory."""

import pickle
from functools import partial

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.hpc import soft
from tests.memory import traced
from xpcluster._cluster import fuzzy
from xpcluster._cluster.kmeans import halving
from xpcluster._cluster.mixture import starts, value_counts

X, PROFILE = xc.datasets.simulate_exposures(3000, 16, 3, separation=1.5, rng=0)
X = X * np.arange(1, 17) + 100
LABELS = np.where(np.arange(3000) % 50, PROFILE * 10, -1)
WEIGHTS = np.random.default_rng(0).integers(3, size=3000)
CRITERIA = ["wss", "silhouette", "calinski_harabasz", "davies_bouldin"]


def fields(fit):
    return fit.labels, fit.centers, fit.sizes, fit.start_withinss, fit.totss


def soft_fields(fit):
    return fit.labels, soft.shares(fit), *soft.shared(fit)


CALLS = {
    "scale": lambda X, **on: [xc.scale(X, **on)],
    "kmeans": lambda X, **on: fields(xc.kmeans(X, 4, nstart=3, recombine=False, rng=0, **on)),
    # This one recombines, as does the sweep below.
    "weighted": lambda X, **on: fields(
        xc.kmeans(X, 3, nstart=2, init="random", weights=WEIGHTS, rng=0, **on)
    ),
    "refilled": lambda X, **on: fields(xc.kmeans(X, 3, init=np.zeros((3, 16)), **on)),
    "predict": lambda X, **on: [xc.kmeans(np.eye(4, 16) * 5 + 100, 4).predict(X, **on)],
    "fuzzy": lambda X, **on: soft_fields(xc.fuzzy(X, 3, m=1.2, nstart=2, tol=1e-3, rng=0, **on)),
    "mixture": lambda X, **on: soft_fields(xc.mixture(X, 3, nstart=2, tol=1e-3, rng=0, **on)),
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
    """So that these few rows are sampled, and go through successive halving, as a large table."""
    monkeypatch.setattr(fuzzy, "_TRIAL_ROWS", 300)
    monkeypatch.setattr(starts, "TRIAL_ROWS", 300)
    monkeypatch.setattr(starts, "_ROWS_PER_MEAN", 1)
    monkeypatch.setattr(value_counts, "MOST_VALUES", 200)
    monkeypatch.setattr(value_counts, "_DRAWS", 300)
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


MIXTURES = {
    "missing": (True, {"select": True}),
    "auto": (False, {"covariance": "auto"}),
    "given": (True, {"init": np.arange(3000) // 1000}),
}


@pytest.mark.parametrize(("missing", "options"), MIXTURES.values(), ids=MIXTURES)
def test_a_mixture_of_every_kind_of_column_from_disk(store, missing, options):
    rows = soft.awkward(3000, missing)
    options = {"kinds": soft.KINDS, "nstart": 2, "tol": 1e-3, "rng": 0, **options}
    expected, table = xc.mixture(rows, 3, **options), store(rows)
    assert [note.kind for note in expected.notes].count("point_masses") == 2
    with xc.config(memory=rows.nbytes * 3 // 4):
        fit = xc.mixture(table, 3, **options)
        predicted = fit.predict(table), fit.predict_proba(table)
    assert_all_close(soft_fields(fit), soft_fields(expected))
    assert_all_close(predicted, [expected.labels, expected.probabilities])
    assert (fit.notes, fit.selected) == (expected.notes, expected.selected)
    assert type(fit.probabilities) is type(predicted[1]) is xc.LazyArray
    assert fit.labels.dtype == predicted[0].dtype == np.int8


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_mixture_of_every_kind_of_column_through_a_gpu(cupy, tmp_path, on_disk):
    rows = soft.awkward(3000)
    np.save(tmp_path / "x.npy", rows)
    options = {"kinds": soft.KINDS, "nstart": 2, "tol": 1e-3, "rng": 0}
    table = np.load(tmp_path / "x.npy", mmap_mode="r" if on_disk else None)
    with xc.config(memory=rows.nbytes * 3 // 4):
        fit = xc.mixture(table, 3, **options, device="cuda")
    assert_all_close(soft_fields(fit), soft_fields(xc.mixture(rows, 3, **options)))


@pytest.mark.parametrize("method", ["fuzzy", "mixture"])
def test_shares_are_held_if_there_is_room_and_else_worked_out(method, tmp_path):
    np.save(tmp_path / "x.npy", X)
    table, options = np.load(tmp_path / "x.npy", mmap_mode="r"), {"nstart": 1, "tol": 0.1, "rng": 0}
    held = soft.shares(getattr(xc, method)(table, 3, **options))
    with xc.config(memory=held.nbytes * 3 // 2):
        lazy = soft.shares(pickle.loads(pickle.dumps(getattr(xc, method)(table, 3, **options))))
    assert (type(held), type(lazy), lazy.shape) == (np.ndarray, xc.LazyArray, (3000, 3))
    for key in (7, slice(5, 5), slice(10, 20), (slice(None), 2), [9, 3]):
        assert_close(lazy[key], held[key], 1e-9, 1e-12)


@pytest.mark.parametrize("method", ["fuzzy", "mixture"])
def test_a_sweep_of_a_soft_method_from_disk(method, store):
    options = {"ks": [1, 2, 3], "sample": 50, "nstart": 1, "tol": 1e-2, "rng": 0}
    rows = np.c_[X[:, :3], PROFILE > 0]
    with xc.config(memory=rows.nbytes):
        found = xc.choose_k(store(rows), method, **options)
    expected = xc.choose_k(rows, method, **options)
    assert_all_close([found.table, found.labels(3)], [expected.table, expected.labels(3)])
    assert type(soft.shares(found.fit(3))) is xc.LazyArray


@pytest.mark.parametrize("method", ["fuzzy", "mixture"])
def test_the_stability_of_a_soft_method_from_disk(method, tmp_path):
    options = {"bootstraps": 2, "references": 1, "sample": 300, "nstart": 1, "tol": 1e-2, "rng": 0}
    np.save(tmp_path / "x.npy", np.asfortranarray(X))
    with xc.config(memory=X.nbytes):
        found = xc.stability(np.load(tmp_path / "x.npy", mmap_mode="r"), 3, method, **options)
    assert_all_close([found.table], [xc.stability(X, 3, method, **options).table])


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("fuzzy", {}),
        ("mixture", {"kinds": soft.KINDS}),
        ("mixture", {"kinds": soft.KINDS, "covariance": "auto"}),
    ],
    ids=["fuzzy", "missing", "full"],
)
def test_soft_methods_keep_within_the_budget(monkeypatch, tmp_path, method, options):
    monkeypatch.undo()  # the samples have their true sizes
    rows = soft.awkward(300_000, missing=options == {"kinds": soft.KINDS})
    np.save(tmp_path / "x.npy", np.asfortranarray(rows))  # so that it is read, and not mapped
    table = np.load(tmp_path / "x.npy", mmap_mode="r")
    fit = partial(getattr(xc, method), k=3, nstart=2, tol=0.05, rng=0, **options)
    expected = fit(rows)
    with traced() as used, xc.config(memory="4 MB"):
        found = fit(table)
    assert used.peak < 4e6 + 3 * len(rows) < soft.shares(expected).nbytes  # a byte for a label
    assert_all_close(soft_fields(found), soft_fields(expected))


def test_a_bad_count_on_disk_is_named(store):
    rows = soft.awkward(3000)
    rows[2777, 4] = 1.5
    with xc.config(memory="100 kB"), pytest.raises(ValueError, match=r"1\.5 in row 2777, column 4"):
        xc.mixture(store(rows), 2, kinds=soft.KINDS)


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
