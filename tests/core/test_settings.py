import threading

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_same
from tests.memory import traced
from xpcluster._core import settings, threads


@pytest.mark.parametrize(
    ("text", "nbytes"),
    [("2 GB", 2 * 10**9), ("1.5kb", 1500), ("8MiB", 8 << 20), (4096, 4096), (2e9, 2 * 10**9)],
)
def test_memory_in_words(text, nbytes):
    with xc.config(memory=text):
        assert settings.current().memory == nbytes


@pytest.mark.parametrize(
    "bad",
    [
        {"memory": "lots"},
        {"memory": -1},
        {"memory": 0},
        {"threads": 0},
        {"threads": 1.5},
        {"progress": "yes"},
    ],
)
def test_bad_settings(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))), xc.config(**bad):
        pass


def test_settings_nest_end_and_stay_in_their_thread():
    seen = []
    with xc.config(threads=3, memory=100):
        with xc.config(threads=5):
            assert settings.current() == settings.Settings(threads=5, memory=100)
        other = threading.Thread(target=lambda: seen.append(settings.current()))
        other.start()
        other.join()
        assert threads.count() == 3
    assert seen == [settings.current()] == [settings.Settings()]


@pytest.mark.parametrize("value", ["3", "3,4"])
def test_omp_num_threads_is_honoured(monkeypatch, value):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(32), raising=False)
    monkeypatch.setattr("xpcluster._core.cgroups.cpu_limits", dict)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads.count() == 3


def test_an_interrupt_stops_the_pool():
    begun = []

    def task(number):
        begun.append(number)
        if threading.current_thread() is threading.main_thread():
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        threading.Event().wait(0.01)

    interrupted = threading.Event()
    with xc.config(threads=3), pytest.raises(KeyboardInterrupt):
        threads.run(task, [(number,) for number in range(1000)])
    assert len(begun) < 100


def test_a_workers_error_reaches_the_caller():
    both = threading.Barrier(2)

    def task():
        both.wait()
        if threading.current_thread() is not threading.main_thread():
            raise ZeroDivisionError

    with xc.config(threads=2), pytest.raises(ZeroDivisionError):
        threads.run(task, [(), ()])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bits_do_not_depend_on_threads_or_memory(dtype):
    X, _ = xc.datasets.simulate_exposures(40_000, 5, dtype=dtype, rng=0)

    def results():
        fit = xc.kmeans(X, 4, nstart=6, rng=1)
        widths = xc.silhouette(X[:3000], fit.labels[:3000]).widths
        trees = [xc.agnes(X[:700], method).linkage for method in ("ward", "single", "average")]
        return [
            fit.labels,
            fit.centers,
            fit.start_withinss,
            widths,
            xc.diana(X[:3000]).linkage,
            *trees,
        ]

    expected = results()
    for chosen in ({"threads": 1}, {"threads": 7}, {"memory": "2 MB"}):
        with xc.config(**chosen):
            for actual, wanted in zip(results(), expected, strict=True):
                assert_same(actual, wanted)


def test_bits_do_not_depend_on_memory_on_any_backend(backend):
    X, profile = xc.datasets.simulate_exposures(1500, 3, rng=0)

    def results():
        fit = xc.kmeans(backend(X), 3, nstart=3, rng=1)
        return fit.centers, fit.start_withinss, xc.silhouette(backend(X), profile).widths

    expected = results()
    with xc.config(memory="120 kB"):
        for actual, wanted in zip(results(), expected, strict=True):
            assert_same(actual, wanted)


def test_silhouette_keeps_within_a_small_budget():
    X, _ = xc.datasets.simulate_exposures(4000, rng=0)
    for labels in (np.arange(4000) % 3, np.arange(4000) // 2):
        expected = xc.silhouette(X, labels).widths
        with traced() as used, xc.config(memory="8 MB"):
            widths = xc.silhouette(X, labels).widths
        assert used.peak < 8e6
        assert_same(widths, expected)


def test_progress_reaches_its_total():
    X, profile = xc.datasets.simulate_exposures(3000, rng=0)
    reports = []
    with xc.config(progress=lambda *report: reports.append(report), memory="200 kB"):
        xc.silhouette(X, profile)
    done = [report[1] for report in reports]
    assert len(done) > 1
    assert done == sorted(done)
    assert reports[-1] == ("silhouette", 3000**2, 3000**2)
