"""Taking a table's file out of a zip archive."""

import re
import zipfile
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import BinaryIO, cast

from .._core.prose import listed
from .formats import choose

_PROSE = re.compile(r"(read_?me|licen[cs]e|citation|changelog|manifest)\b.*", re.IGNORECASE)


def open_member(
    file: BinaryIO, sheet: str | int | None, suffixes: Collection[str]
) -> tuple[str, BinaryIO, str | int | None]:
    """Return the chosen member's name and content, and what `sheet` leaves to choose inside it.

    Members whose `suffixes` are those of tables come first. "a.xlsx/data" names a member's sheet.
    """
    with zipfile.ZipFile(file) as archive:
        files = [name for name in archive.namelist() if not _is_clutter(name)]
        tables = [
            name
            for name in files
            if (path := PurePosixPath(name)).suffix.lower() in suffixes
            and not _PROSE.fullmatch(path.stem.replace("_", " "))
        ]
        if not files:
            raise ValueError("The archive holds no files.")
        name, inner = _member(files, tables or files, sheet)
        if archive.getinfo(name).flag_bits & 1:
            raise ValueError(f"{listed([name])} is locked with a password. Unpack it first.")
        return name, cast(BinaryIO, archive.open(name)), inner


def _is_clutter(name: str) -> bool:
    """Recognise folders, and the files that macOS and Office leave beside a user's own."""
    parts = PurePosixPath(name).parts
    return name.endswith("/") or any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def _member(
    files: list[str], tables: list[str], sheet: str | int | None
) -> tuple[str, str | int | None]:
    if isinstance(sheet, str):
        for name in files:
            if sheet == name or sheet.startswith(f"{name}/"):
                return name, sheet[len(name) + 1 :] or None
        if len(named := [name for name in files if PurePosixPath(name).name == sheet]) == 1:
            return named[0], None
    return (tables[0], sheet) if len(tables) == 1 else (choose(tables, sheet, "files"), None)
