"""Good manners inside someone else's program."""

import gc
import logging
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from tests.hpc.programs import run

X, PROFILE = xc.datasets.simulate_exposures(5000, rng=0)


def test_import_loads_nothing_heavy():
    loaded = run("import sys, xpcluster; print(*sys.modules)").stdout.split()
    assert not {"numpy", "numba", "pandas", "scipy", "matplotlib"} & set(loaded)


def test_work_is_silent_and_starts_no_mpi_or_gpu():
    done = run(
        "import sys, xpcluster as xc\n"
        "xc.silhouette([1, 2, 9], xc.kmeans([1, 2, 9], 2)); print(*sys.modules)"
    )
    assert (done.stderr, done.stdout.count("\n")) == ("", 1)
    assert not {"mpi4py", "cupy", "pandas", "matplotlib"} & set(done.stdout.split())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own():
    run(
        "import os, threading, xpcluster as xc\n"
        "X, _ = xc.datasets.simulate_exposures(40_000, rng=0)\n"
        "with xc.config(threads=3):\n"
        "    before = xc.kmeans(X, 3, nstart=2, rng=0).tot_withinss\n"
        "    if os.fork() == 0:\n"
        "        same = xc.kmeans(X, 3, nstart=2, rng=0).tot_withinss == before\n"
        "        os._exit(0 if same and threading.active_count() > 1 else 1)\n"
        "assert os.wait()[1] == 0"
    )


def test_no_writable_cache_folder():
    # Root can write anywhere, so Numba is told of only one place, which does not exist.
    code = "import xpcluster as xc; print(xc.dist([0, 3]).condensed())"
    done = run(
        code,
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR="/dev/null/none",
    )
    assert done.stdout == "[3.]\n"


def test_several_threads_at_once():
    def job(seed):
        fit = xc.kmeans(X, 4, nstart=3, rng=seed)
        return np.r_[
            fit.start_withinss, xc.silhouette(X, fit).mean, xc.agnes(X[seed::5], "ward").coefficient
        ]

    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(job, range(5))), list(map(job, range(5))))


def test_results_pickle(backend):
    data = backend(X[:60, :3])
    results = {
        "labels": xc.kmeans(data, 2, nstart=2),
        "widths": xc.silhouette(data, PROFILE[:60]),
        "linkage": xc.agnes(data),
        "scores": xc.pca(data),
        "table": xc.choose_k(data, "ward"),
        "jaccard": xc.stability(data, 2, "ward", bootstraps=2, references=1),
        "adjusted_rand": xc.compare(PROFILE[:60], PROFILE[60:120]),
        "n": xc.dist(data),
    }
    for field, result in results.items():
        copy = pickle.loads(pickle.dumps(result))
        assert repr(copy) == repr(result)
        assert_same(getattr(copy, field), getattr(result, field))


def test_global_state_is_left_alone():
    def state():
        return (
            threadpool_info(),
            np.geterr(),
            str(np.random.get_state()),  # noqa: NPY002
            dict(os.environ),
            logging.getLogger().level,
        )

    xc.choose_k(X[:20])  # loads the libraries
    before = state()
    xc.choose_k(pd.DataFrame(X[:200]), criteria=["gap", "silhouette"], references=2)
    assert state() == before


def test_decisions_are_logged(caplog):
    with caplog.at_level(logging.DEBUG, "xpcluster"), xc.config(memory="500 kB"):
        xc.kmeans(xc.scale(X, lazy=True), 2, nstart=1)
    assert "streaming 640 kB" in caplog.text


def test_a_pool_limit_is_kept_and_memory_is_given_back(standin, cupy):
    gc.collect()  # what earlier tests left
    pool = cupy.get_default_memory_pool()
    used = pool.used_bytes()
    pool.set_limit(used + X.nbytes * 3 // 4)
    try:
        fit = xc.kmeans(X, 2, nstart=1, rng=0, device="cuda")
        assert (pool.used_bytes(), pool.get_limit()) == (used, used + X.nbytes * 3 // 4)
    finally:
        pool.set_limit(0)
    assert_same(fit.labels, xc.kmeans(X, 2, nstart=1, rng=0).labels)


def test_every_kernel_goes_to_the_callers_stream(standin, cupy, monkeypatch):
    launch, streams = standin.rawmodule.RawKernel.__call__, set()

    def spy(*arguments, stream=None, **options):
        streams.add(stream or cupy.cuda.get_current_stream())
        return launch(*arguments, stream=stream, **options)

    monkeypatch.setattr(standin.rawmodule.RawKernel, "__call__", spy)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        xc.kmeans(cupy.asarray(X[:300]), 3, nstart=2, rng=0)
    assert streams == {stream}


def test_the_callers_stream_stays_current_and_changes_no_label(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        labels = xc.kmeans(cupy.asarray(X[:300]) * 2, 3, nstart=2, rng=0).labels
        assert cupy.cuda.get_current_stream() == stream
        assert_same(labels, xc.kmeans(X[:300], 3, nstart=2, rng=0).labels)


@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
def test_other_frameworks_come_in_without_a_copy(library):
    from xpcluster._inputs.arrays import check_array

    xp = pytest.importorskip(library)
    values = X[:300].astype(np.float32)
    data = xp.asarray(values)
    assert np.shares_memory(check_array(data).values, np.from_dlpack(data))
    fit = xc.kmeans(xc.scale(data), 3, rng=0)
    results = [
        fit.labels,
        fit.centers,
        xc.silhouette(data, fit).widths,
        xc.dist(data).square(),
        xc.agnes(data).cut(2),
    ]
    assert {type(result) for result in results} == {type(data)}
    assert_same(host(fit.labels), xc.kmeans(xc.scale(values), 3, rng=0).labels)
    assert_close(results[3], xc.cdist(values, values), 0)
