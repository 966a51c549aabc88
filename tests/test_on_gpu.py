"""The runner for a real GPU, on commands that need none."""

import sys

from tests import on_gpu


def test_every_step_runs_and_is_saved_whatever_befell_the_last(monkeypatch, tmp_path):
    steps = {
        "fails": [sys.executable, "-c", "print('wrong'); exit(1)"],
        "absent": ["no-such-program"],
        "hangs": [sys.executable, "-c", "import time; time.sleep(600)"],
        "passes": [sys.executable, "-c", "print('right')"],
    }
    monkeypatch.setattr(on_gpu, "commands", lambda out: steps)
    assert on_gpu.main(["fails", "absent", "passes", "--out", str(tmp_path)]) == (
        "failed: fails, absent"
    )
    logs = {log.stem: log.read_text().strip() for log in tmp_path.iterdir()}
    assert logs == {"fails": "wrong", "absent": "no-such-program is not on PATH", "passes": "right"}
    monkeypatch.setattr(on_gpu, "MOST_SECONDS", 0.2)
    assert on_gpu.main(["hangs", "--out", str(tmp_path)]) == "failed: hangs"
