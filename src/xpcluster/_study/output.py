"""Results appear whole or not at all, and never in place of something that is there already."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

File: TypeAlias = str | os.PathLike[str]


def in_the_way(out: File, names: Iterable[str]) -> list[Path]:
    paths = (Path(out).expanduser() / name for name in names)
    return [path for path in paths if os.path.lexists(path)]


def require_room(
    out: File, names: Iterable[str], *, overwrite: bool, keep: Sequence[Path | None] = ()
) -> None:
    """Refuse unless files of these `names` may be written in `out`. Those to `keep` are inputs."""
    home = nearest_folder(out)
    if not home.is_dir():
        raise ValueError(f"{home} is a file, not a folder. Choose another `out` (--out).")
    if not os.access(home, os.W_OK | os.X_OK):
        raise ValueError(f"{home} may not be written to. Choose another `out` (--out).")
    for path in in_the_way(out, names):
        if path.is_dir():
            raise ValueError(f"{path} is a folder, not a file. Choose another `out` (--out).")
        if path.exists() and any(each is not None and path.samefile(each) for each in keep):
            raise ValueError(f"{path} is an input of this run. Choose another `out` (--out).")
        if not overwrite:
            raise ValueError(
                f"{path} exists already. Choose another `out` (--out), or replace the earlier "
                "result with overwrite=True."
            )


def nearest_folder(out: File) -> Path:
    path = Path(out).expanduser().absolute()
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


@contextmanager
def scratch_near(out: File | None) -> Iterator[Path]:
    """A temporary folder on the disk of `out`. The system's own may be small, or be memory."""
    home = None if out is None else nearest_folder(out)
    with tempfile.TemporaryDirectory(
        prefix=".xpcluster-", dir=home, ignore_cleanup_errors=True
    ) as scratch:
        yield Path(scratch)


@contextmanager
def staged_folder(
    out: File, names: Sequence[str], *, overwrite: bool, keep: Sequence[Path | None] = ()
) -> Iterator[Path]:
    """Yield a folder to write in, whose files move to `out` once the block has ended well.

    `names` are all the files that a result may have. Overwriting removes those of the earlier
    result, so that two are never mixed, and leaves any other file alone.
    """
    out = Path(out).expanduser()
    require_room(out, names, overwrite=overwrite, keep=keep)
    with scratch_near(out) as scratch:
        new = scratch / "new"
        new.mkdir()
        yield new
        require_room(out, names, overwrite=overwrite, keep=keep)  # another run may have ended
        if not out.exists():
            moves = [(new, out)]
        else:
            moves = [(old, scratch / str(at)) for at, old in enumerate(in_the_way(out, names))]
            moves += [(new / name, out / name) for name in names if (new / name).exists()]
        _move_all(moves)


@contextmanager
def staged_file(path: File, *, overwrite: bool, keep: Sequence[Path | None] = ()) -> Iterator[Path]:
    file = Path(path).expanduser().absolute()
    with staged_folder(file.parent, [file.name], overwrite=overwrite, keep=keep) as folder:
        yield folder / file.name


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Make every move or, after an error or Ctrl-C, none."""
    begun = []
    try:
        for origin, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((origin, target))
            origin.rename(target)
    except BaseException:
        for origin, target in reversed(begun):
            if not os.path.lexists(origin):
                target.rename(origin)
        raise
