from pathlib import Path

import pytest

from xpcluster._study.output import staged_folder

NAMES = ["labels.csv", "tables/a.csv", "tables/b.csv"]


def write(out, text, names=NAMES, then=lambda: None, **options):
    with staged_folder(out, NAMES, **{"overwrite": False} | options) as folder:
        (folder / "tables").mkdir()
        for name in names:
            (folder / name).write_text(text)
        then()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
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


@pytest.mark.parametrize("fatal", range(6))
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
