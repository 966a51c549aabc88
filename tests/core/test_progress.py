"""Forecasts of long work, by a clock that the tests move."""

import itertools
import logging
import math
from types import SimpleNamespace

import pytest

import xpcluster as xc
from xpcluster._core import progress

X, PROFILE = xc.datasets.simulate_exposures(3000, 4, 3, rng=0)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def work(clock, total, steps, seconds=(), **options):
    with progress.track("the job", total, **options) as advance:
        for each in itertools.islice(itertools.chain(seconds, itertools.repeat(1)), steps):
            clock.now += each
            advance(1)


def test_over_ten_minutes_warns_once_in_the_first_seconds(clock):
    work(clock, 590, 10)
    with pytest.warns(xc.LongRunWarning, match="the job will take about 3 hours. Sample.") as said:
        work(clock, 3 * 3600, 3, faster="Sample.")
    with pytest.warns(xc.LongRunWarning) as said:
        work(clock, 700, 50)
    assert len(said) == 1


def test_compiling_or_a_pause_is_not_taken_for_the_pace(clock):
    work(clock, 400, 20, seconds=[30, 30, 1, 1, 1, 100])


def test_over_a_day_is_refused_unless_allowed(clock):
    with pytest.raises(RuntimeError, match=r"about 3 days, over the limit of 24 hours.*max_hours"):
        work(clock, 3 * 86_400, 3)
    for hours in 100, math.inf:
        with xc.config(max_hours=hours), pytest.warns(xc.LongRunWarning):
            work(clock, 3 * 86_400, 3)


def test_work_that_has_come_far_is_not_thrown_away(clock):
    with pytest.warns(xc.LongRunWarning):
        work(clock, 10_000, 300, seconds=[1] * 200 + [100] * 100)


@pytest.mark.parametrize(
    ("call", "faster"),
    [
        (lambda: xc.silhouette(X, PROFILE), "sample=5000"),
        (lambda: xc.agnes(X, "ward"), "micro_clusters=2000"),
        (lambda: xc.agnes(X, "single"), "micro_clusters=2000"),
        (lambda: xc.diana(X), "micro_clusters=2000"),
    ],
)
def test_the_faster_way_is_named(clock, call, faster):
    def tick(*report):
        clock.now += 1

    brief = xc.config(progress=tick, max_hours=1e-4, memory="200 kB")
    with brief, pytest.raises(RuntimeError, match=faster):
        call()


@pytest.mark.parametrize(
    "call",
    [
        *(
            lambda m=m: getattr(xc, m)(X[:300], 3, nstart=2, rng=0)
            for m in ("kmeans", "fuzzy", "mixture", "pam")
        ),
        *(lambda m=m: xc.agnes(X, m) for m in ("ward", "single", "average")),
        lambda: xc.diana(X[:300]),
        lambda: xc.dbscan(X, 0.5),
    ],
)
def test_every_task_has_a_total_and_ends_on_it(call):
    reports = []
    with xc.config(progress=lambda *report: reports.append(report)):
        call()
    assert all(done <= total for _, done, total in reports)
    assert reports[-1][1] == reports[-1][2] > 0


def test_a_log_gets_lines_ever_more_seldom(clock, caplog):
    with caplog.at_level(logging.INFO, "xpcluster.progress"):
        work(clock, 300, 300)
    assert caplog.messages[0] == "the job: 20 of 300 rows after 20 seconds"
    assert [int(line.split()[2]) for line in caplog.messages] == [20, 40, 80, 140, 200, 260]
