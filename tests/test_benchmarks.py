"""The benchmarks compare like with like, and the manual shows what they stored."""

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import xpcluster as xc
from benchmarks import ceilings, contenders, gpu, harness, page, quality
from tests.backends import assert_close

X = harness.Simulated(400, dtype="float32")()


def test_the_page_shows_the_stored_results():
    text = page.PAGE.read_text("utf-8")
    assert "<!-- headline peers -->" in text
    assert page.rewritten(text) == text, "run: python -m benchmarks.page"


def test_a_case_runs_in_workers_and_names_an_absent_peer():
    tried = [*contenders.trees("SciPy"), harness.Contender("other", print, "no_such_module")]
    case = harness.Case(
        "ward", harness.Simulated(200), tried, quality.total_height, {"method": "ward"}
    )
    (record,) = harness.run([case])
    ours, scipy, other = record["results"].values()
    assert_close(ours["quality"], scipy["quality"])
    assert other == {"absent": "no_such_module is not installed"}
    assert page.in_brief(record).startswith("ward, float64, n = 200, p = 16\n")


@pytest.mark.filterwarnings("ignore::xpcluster.ConvergenceWarning")
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_plain_versions_do_the_same_work(library):
    xp = pytest.importorskip(library)
    rows, identity = xp.asarray(X), np.eye(3, dtype="f4")
    fit = xc.kmeans(X, 3, init=X[:3], algorithm="lloyd", max_iter=20)
    centers = gpu.plain_lloyd(xp, rows, xp.asarray(identity))
    assert_close(quality.wss(X, np.asarray(centers)), quality.wss(X, fit.centers), 1e-6)
    found = gpu.plain_silhouette(xp, rows, xp.asarray(identity[fit.labels]))
    assert_close(found, silhouette_score(X, fit.labels), 1e-4)


@pytest.mark.filterwarnings("ignore::xpcluster.ConvergenceWarning")
def test_the_gpu_suite_runs(cupy, monkeypatch):
    for case in gpu.cases(200, 200, 200):
        rows = case.data()
        found = [
            case.quality(rows, contender.prepare(rows, **case.options)())
            for contender in case.contenders
            if not contender.needs
        ]
        assert_close(found, [found[0]] * len(found), 1e-3)
    monkeypatch.setattr(harness, "_MOST_RUNS", 1)
    records = list(ceilings.measure("cuda", rows=200, pair_rows=200, matrix=8))
    assert [record["dtype"] for record in records] == ["float32"] * 8 + ["float64"] * 8
