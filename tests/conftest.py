"""One suite, several backends.

A plain run gives the `backend` fixture read-only NumPy arrays, then array-api-strict arrays on a
device that NumPy cannot read. ``--cupy=standin`` and ``--cupy=real`` run only the tests that take
`backend` or `cupy`, on CuPy arrays; the stand-in needs a process of its own.
"""

import pytest

from tests import gpuless
from tests.backends import BACKENDS


def pytest_addoption(parser):
    parser.addoption("--cupy", choices=["standin", "real"], help="run the tests on CuPy")
    parser.addoption("--no-pool", action="store_true", help="turn off the real CuPy's memory pool")
    parser.addoption("--every-sm", action="store_true", help="compile every kernel for sm_80 too")
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


def pytest_configure(config):
    choice = config.getoption("--cupy")
    if choice == "standin" and not gpuless.missing("standin"):
        from tests.gpuless import standin

        standin.install()
    elif choice == "real":
        from xpcluster._core import gpu

        if reason := gpu.problem():
            raise pytest.UsageError(reason)
        if config.getoption("--no-pool"):
            gpu.require("cuda").cuda.set_allocator(None)


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        names = ["cupy"] if metafunc.config.getoption("--cupy") else ["numpy", "strict"]
        metafunc.parametrize("backend", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    choice = config.getoption("--cupy")

    def wanted(item):
        fixtures = set(getattr(item, "fixturenames", ()))
        if item.get_closest_marker("every_sm") and not config.getoption("--every-sm"):
            return False
        if "standin" in fixtures or "real_cupy" in fixtures:
            return choice == ("standin" if "standin" in fixtures else "real")
        return bool(fixtures & {"backend", "cupy"}) if choice else "cupy" not in fixtures

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _forbid_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _forbid_skip((yield), collector.config)


def _forbid_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture
def backend(request):
    """Call it on host data to get this backend's array."""
    if request.param == "cupy":
        request.getfixturevalue("cupy")
    elif request.param == "strict":
        pytest.importorskip("array_api_strict")
    return BACKENDS[request.param]


@pytest.fixture
def cupy(request):
    """The real CuPy or the stand-in, whichever was asked for."""
    if request.config.getoption("--cupy") == "standin":
        gpuless.require("standin")
    import cupy

    return cupy


@pytest.fixture
def standin(cupy):
    """The stand-in's counters and memory limit, which the real CuPy lacks."""
    from tests.gpuless import standin

    return standin


@pytest.fixture
def real_cupy(cupy):
    """For what only a GPU can show."""
    return cupy


@pytest.fixture
def by_passes(monkeypatch):
    """Small tables take the way of large ones: a pass over all the rows for each step."""
    monkeypatch.setattr("xpcluster._kernels.for_small_tables", lambda device: None)


@pytest.fixture
def pruning(monkeypatch, request):
    """Small tables take the way of large ones: a k-d tree on a GPU, and turned axes on the CPU."""
    monkeypatch.setattr("xpcluster._kernels.cpu.rotation._FEWEST_ROWS", 0)
    if "backend" in request.fixturenames and request.getfixturevalue("backend").device.is_cuda:
        monkeypatch.setattr("xpcluster._kernels.cuda.tree_building._FEWEST_ROWS", 0)


@pytest.fixture
def no_figures(monkeypatch):
    """Figures are most of a small study's time, and cli/test_folder.py covers them."""
    monkeypatch.setattr("xpcluster._study.figures._planned", lambda *_: [])
