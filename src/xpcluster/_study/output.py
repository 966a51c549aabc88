"""Results appear whole or not at all, and replace only what an earlier run wrote.

A folder of results has a manifest, with the checksum of each file that was written there. Any
other file is the user's, as is one that has changed since.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from .._core.options import spell
from .._core.settings import applied, current
from .staging import move_together, remove_abandoned, staging_in

File: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = Sequence[Path]

MANIFEST = ".xpcluster-manifest.json"


def in_the_way(out: File, names: Iterable[str]) -> list[Path]:
    paths = (Path(out).expanduser() / name for name in names)
    return [path for path in paths if os.path.lexists(path)]


def nearest_folder(out: File) -> Path:
    path = Path(out).expanduser().absolute()
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def scratch_beside(out: File | None) -> AbstractContextManager[None]:
    """Scratch files go on the disk of `out`, unless the user has named a folder for them. The
    system's temporary folder may be small, or be memory."""
    if out is None or current().scratch is not None:
        return nullcontext()
    return applied(replace(current(), scratch=nearest_folder(out)))


def require_file_room(path: File, *, overwrite: bool, keep: Inputs = ()) -> None:
    """Refuse unless this file may be written. Those to `keep` are inputs."""
    file = Path(path).expanduser()
    _require_writable(file.parent)
    if os.path.lexists(file):
        _require_replaceable(file, keep)
        _require_consent(file, overwrite=overwrite)


@contextmanager
def staged_file(path: File, *, overwrite: bool, keep: Inputs = ()) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has ended well."""
    file = Path(path).expanduser().absolute()
    require_file_room(file, overwrite=overwrite, keep=keep)
    remove_abandoned(home := nearest_folder(file.parent))
    with staging_in(home) as staging:
        yield staging.new / file.name
        require_file_room(file, overwrite=overwrite, keep=keep)  # another run may have ended
        file.parent.mkdir(parents=True, exist_ok=True)
        (staging.new / file.name).replace(file)


def require_room(
    out: File, names: Collection[str], planned: Iterable[str], *, overwrite: bool, keep: Inputs = ()
) -> list[Path]:
    """Refuse unless the `planned` files may be written in `out`; return the earlier result's.

    `names` are all the files that a result may have, and the only ones for which the manifest is
    believed. Those to `keep` are inputs.
    """
    out, planned = Path(out).expanduser(), list(planned)
    recorded = _read_manifest(out)
    earlier = [out / name for name in names if _is_unchanged(out / name, recorded.get(name))]
    for folder in sorted({out, *(path.parent for path in [*earlier, *(out / n for n in planned)])}):
        _require_writable(folder)
    taken = in_the_way(out, planned)
    for path in [*earlier, *taken, *in_the_way(out, [MANIFEST])]:
        _require_replaceable(path, keep)
    if foreign := [path.relative_to(out).as_posix() for path in taken if path not in earlier]:
        why = "Any that xpcluster wrote have changed since"
        if not recorded:
            why = "Nothing there records that xpcluster wrote them, so they may be your own"
        raise ValueError(
            f"This run would replace files that exist already in {out}: {', '.join(foreign)}. "
            f"{why}. Choose another {spell('out')}, or move or delete them first."
        )
    if earlier:
        _require_consent(earlier[0], overwrite=overwrite)
    return earlier


@contextmanager
def staged_folder(
    out: File, names: Collection[str], *, overwrite: bool, keep: Inputs = ()
) -> Iterator[Path]:
    """Yield a folder to write in, whose files move to `out` once the block has ended well.

    `names` are all the files that a result may have. Overwriting removes all those of the earlier
    result, so that two are never mixed, and leaves any other file alone.
    """
    out = Path(out).expanduser().absolute()
    require_room(out, names, [], overwrite=overwrite, keep=keep)
    remove_abandoned(home := nearest_folder(out))
    with staging_in(home) as staging:
        yield (new := staging.new)
        written = [path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()]
        assert set(written) <= set(names), written
        others = {name: each for name, each in _read_manifest(out).items() if name not in names}
        manifest = {"sha256": others | {name: _checksum(new / name) for name in sorted(written)}}
        (new / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="ascii")
        earlier = require_room(out, names, written, overwrite=overwrite, keep=keep)
        if out.exists():
            _exchange(out, new, earlier, written)
        else:
            move_together([(new, out)])
    for folder in {out.parent, *((out / name).parent for name in names)}:
        remove_abandoned(folder, replaced=folder != out.parent)


def _exchange(out: Path, new: Path, earlier: Sequence[Path], written: Sequence[str]) -> None:
    """Set the earlier files aside, and bring in the new ones.

    Any folder may be on another file system, so each file is first taken to its own. The old
    manifest goes last and the new one comes first, so that no file is ever there unrecorded.
    """
    leaving, coming = [*earlier, *in_the_way(out, [MANIFEST])], [MANIFEST, *written]
    with ExitStack() as stack:
        folders = {path.parent for path in [*leaving, *(out / name for name in coming)]}
        near = {each: stack.enter_context(staging_in(nearest_folder(each))) for each in folders}
        moves = [(path, near[path.parent].old / path.name) for path in leaving]
        for name in coming:
            target = out / name
            moves.append((staged := near[target.parent].new / target.name, target))
            shutil.move(new / name, staged, copy_function=shutil.copyfile)
        move_together(moves)


def _read_manifest(out: Path) -> dict[str, str]:
    """The checksum of each file. A manifest that cannot be read vouches for none."""
    try:
        return dict(json.loads((out / MANIFEST).read_bytes())["sha256"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_unchanged(path: Path, checksum: str | None) -> bool:
    plain = checksum is not None and path.is_file() and not path.is_symlink()
    return plain and _checksum(path) == checksum


def _require_writable(folder: Path) -> None:
    home = nearest_folder(folder)
    if not home.exists():
        raise ValueError(
            f"{home} is a link to nothing. Choose another {spell('out')}, or mend the link."
        )
    if not home.is_dir():
        raise ValueError(f"{home} is a file, not a folder. Choose another {spell('out')}.")
    if not os.access(home, os.W_OK | os.X_OK):
        raise ValueError(f"{home} may not be written to. Choose another {spell('out')}.")


def _require_replaceable(path: Path, keep: Inputs) -> None:
    if path.is_dir():
        raise ValueError(f"{path} is a folder, not a file. Choose another {spell('out')}.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in keep):
        raise ValueError(f"{path} is an input of this run. Choose another {spell('out')}.")


def _require_consent(path: Path, *, overwrite: bool) -> None:
    if not overwrite:
        raise ValueError(
            f"{path} exists already. Choose another {spell('out')}, or replace the earlier result "
            f"with {spell('overwrite', True)}."
        )
