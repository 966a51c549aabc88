import errno
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick
from xpcluster._study.output import MANIFEST, require_room, staged_file, staged_folder

NAMES = ["labels.csv", "tables/a.csv", "tables/b.csv"]


def write(out, text, names=NAMES, then=lambda: None, **options):
    with staged_folder(out, NAMES, **{"overwrite": False} | options) as folder:
        (folder / "tables").mkdir()
        for name in names:
            (folder / name).write_text(text)
        then()


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(ZeroDivisionError):
        write(tmp_path / "a" / "b", "new", then=lambda: 1 / 0)
    assert list(tmp_path.iterdir()) == []


def test_overwriting_removes_the_whole_earlier_result_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "old")
    with pytest.raises(ValueError, match="exists already"):
        write(tmp_path, "new")
    write(tmp_path, "new", NAMES[:2], overwrite=True)
    assert contents(tmp_path) == {"notes.txt": "mine", **dict.fromkeys(NAMES[:2], "new")}


def test_an_input_is_never_overwritten(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(ValueError, match="an input of this run"):
        write(tmp_path, "new", overwrite=True, keep=[tmp_path / "labels.csv"])


def test_a_result_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(ValueError, match="exists already"):
        write(tmp_path, "slow", then=lambda: write(tmp_path, "fast"))
    assert contents(tmp_path) == dict.fromkeys(NAMES, "fast")


@pytest.mark.parametrize("fatal", range(8))
def test_an_interrupt_at_any_move_restores_the_earlier_result(tmp_path, monkeypatch, fatal):
    write(tmp_path, "old")
    rename, moves = Path.rename, []

    def interrupted(origin, target):
        moves.append(target)
        if len(moves) == fatal + 1:
            raise KeyboardInterrupt
        return rename(origin, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old")
    monkeypatch.undo()
    write(tmp_path, "new", overwrite=True)  # the manifest is back too


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_of_the_users_under_a_results_name_is_never_lost(tmp_path, overwrite):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/b.csv").write_text("mine")
    write(tmp_path, "old", NAMES[:2], overwrite=overwrite)
    write(tmp_path, "new", NAMES[:2], overwrite=True)
    with pytest.raises(ValueError, match=r": tables/b\.csv\. .* move or delete"):
        write(tmp_path, "newer", overwrite=True)
    assert contents(tmp_path) == {"tables/b.csv": "mine", **dict.fromkeys(NAMES[:2], "new")}


def test_an_edited_file_is_the_users(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "tables/b.csv").write_text("odd")
    with pytest.raises(ValueError, match="changed since"):
        require_room(tmp_path, NAMES, NAMES, overwrite=True)
    write(tmp_path, "new", NAMES[:2], overwrite=True)
    assert contents(tmp_path)["tables/b.csv"] == "odd"


@pytest.mark.parametrize("manifest", [None, "", "[1]", '{"sha256": 3}', '{"sha256": ["abc"]}'])
def test_without_a_manifest_nothing_is_replaced(tmp_path, manifest):
    write(tmp_path, "old")
    (tmp_path / MANIFEST).unlink()
    if manifest is not None:
        (tmp_path / MANIFEST).write_text(manifest)
    with pytest.raises(ValueError, match=r"labels\.csv, tables/a\.csv, tables/b\.csv\. Nothing"):
        require_room(tmp_path, NAMES, NAMES, overwrite=True)


def test_a_manifest_is_believed_only_for_the_names_of_results(tmp_path):
    write(out := tmp_path / "out", "same")
    (out / "up").symlink_to(tmp_path)
    for path in (tmp_path / "thesis", out / "notes"):
        path.write_text("same")
    checksum = json.loads((out / MANIFEST).read_text())["sha256"]["labels.csv"]
    claimed = [*NAMES, "../thesis", "up/thesis", str(tmp_path / "thesis"), "notes"]
    (out / MANIFEST).write_text(json.dumps({"sha256": dict.fromkeys(claimed, checksum)}))
    write(out, "new", overwrite=True)
    assert (tmp_path / "thesis").read_text() == (out / "notes").read_text() == "same"


def test_a_study_keeps_the_users_figure_or_stops_before_the_work(tmp_path, no_figures):
    quick(cohort(), out=tmp_path)
    (tmp_path / "figures").mkdir(exist_ok=True)
    (mine := tmp_path / "figures/dendrogram.pdf").write_text("mine")
    quick(cohort(), out=tmp_path, overwrite=True)
    with pytest.raises(ValueError, match=r"figures/dendrogram\.pdf"):
        xc.analyze("never-read.csv", method="ward", out=tmp_path, overwrite=True)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("linked", ["out", "out/tables"])
def test_a_folder_may_be_a_link_to_another_file_system(tmp_path, monkeypatch, linked):
    (other := tmp_path / "other").mkdir()
    (tmp_path / linked).parent.mkdir(exist_ok=True)
    (tmp_path / linked).symlink_to(other)
    rename = os.rename

    def within_one_file_system(*ends):
        if len({other.resolve() in Path(end).resolve().parents for end in ends}) > 1:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(*ends)

    monkeypatch.setattr(os, "rename", within_one_file_system)
    write(out := tmp_path / "out", "old")
    write(out, "new", NAMES[:2], overwrite=True)
    assert [(out / name).read_text() for name in NAMES[:2]] == ["new", "new"]
    assert listing(out / "tables") == ["a.csv"]
    assert (tmp_path / linked).is_symlink()


def test_a_broken_link_is_refused_before_the_work(tmp_path):
    (tmp_path / "figures").symlink_to(tmp_path / "unmounted")
    with pytest.raises(ValueError, match="figures is a link to nothing"):
        xc.analyze("never-read.csv", out=tmp_path)


def test_a_failure_that_cannot_be_undone_keeps_the_old_files_until_they_are_replaced(
    tmp_path, monkeypatch
):
    write(tmp_path, "old")
    rename = Path.rename

    def only_outwards(origin, target):
        if target.parent.name != "old":
            raise OSError(errno.EIO, "Input/output error")
        return rename(origin, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", only_outwards)
        with pytest.raises(OSError, match="Input/output"):
            write(tmp_path, "new", overwrite=True)
    monkeypatch.setattr("psutil.pid_exists", lambda _: False)
    with pytest.raises(ZeroDivisionError):
        write(tmp_path, "new", then=lambda: 1 / 0)
    assert list(contents(tmp_path).values()).count("old") == len(NAMES)
    write(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new")


KILLED = """
import sys, time
from xpcluster._study.output import staged_folder
with staged_folder(sys.argv[1], ["labels.csv"], overwrite=True) as folder:
    (folder / "labels.csv").write_text("rows")
    print(flush=True)
    time.sleep(60)
"""


def test_the_next_run_clears_what_a_killed_run_left_but_not_a_live_ones(tmp_path):
    out = tmp_path / "out"
    with subprocess.Popen([sys.executable, "-c", KILLED, out], stdout=subprocess.PIPE) as run:
        try:
            run.stdout.readline()
            write(out, "old")
            assert "rows" in contents(tmp_path).values()
        finally:
            run.kill()
    write(out, "new", overwrite=True)
    assert listing(tmp_path) == ["out"]


def test_another_hosts_staging_is_cleared_only_after_a_day(tmp_path):
    fresh, stale = (tmp_path / f".xpcluster-staging-abc-999999999-{end}" for end in "ab")
    fresh.mkdir()
    stale.mkdir()
    os.utime(stale, (time.time() - 25 * 3600,) * 2)
    with staged_file(tmp_path / "a.csv", overwrite=False) as path:
        path.write_text("new")
    assert listing(tmp_path) == [fresh.name, "a.csv"]


def test_streamed_rows_have_no_name_on_disk(tmp_path, monkeypatch):
    """So a kill at any moment of the work leaves nothing."""
    np.save(path := tmp_path / "a.npy", cohort(8000)[EXPOSURES].to_records(index=False))

    def look(rows, *_):
        assert rows.on_disk
        raise InterruptedError(listing(tmp_path))

    monkeypatch.setattr("xpcluster._study.study.cluster", look)
    with xc.config(memory="1 MB"), pytest.raises(InterruptedError, match=r"^\['a.npy'\]$"):
        quick(path, out=tmp_path / "out")
