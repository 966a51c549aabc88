"""The files that a name stands for: itself, those in a folder, or those that a glob matches."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

PARQUET = (".parquet", ".pq", ".parq")
NETCDF = (".nc", ".nc4", ".cdf", ".ncf", ".netcdf", ".h5", ".hdf5", ".he5")
_PART_SUFFIX = re.compile(r"|\.(c?\d+|snappy|gzip|gz|zstd)")
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def names_files(data: Any) -> bool:
    names = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(name, str | os.PathLike) for name in names)


def is_zarr(path: Path) -> bool:
    return any((path / mark).is_file() for mark in _ZARR_MARKS)


def is_parquet(path: Path) -> bool:
    """Hive and Spark write parts such as 000000_0, and pandas' users names that end in .gzip."""
    if not _PART_SUFFIX.fullmatch(path.suffix) or not path.is_file():
        return path.suffix.lower() in PARQUET
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def find_files(data: Any, suffixes: Collection[str] = (*PARQUET, *NETCDF)) -> list[Path]:
    """Names keep their order. A glob's or a folder's files are sorted as Arrow sorts them, and a
    folder gives only those with these `suffixes`. A Zarr store counts as a file."""
    found: list[Path] = []
    for name in data if isinstance(data, list | tuple) else [data]:
        path = Path(name).expanduser()
        matches = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
        matches = [each for each in matches if path.exists() or not Path(each).name.startswith("_")]
        if not matches:
            raise ValueError(f"There is no file {str(name)!r}. Check the name and the folder.")
        files = {file for match in matches for file in _within(Path(match), suffixes, named=True)}
        if not files:
            kinds = (
                "Parquet files" if suffixes is PARQUET else "Parquet files, NetCDF files or Zarr"
            )
            raise ValueError(f"The folder {str(name)!r} holds no {kinds}. Name one file in it.")
        found += sorted(files, key=str)
    if len({path.resolve() for path in found}) < len(found):
        twice = next(path for path in found if sum(map(path.samefile, found)) > 1)
        raise ValueError(f"{twice} is named twice, so its rows would count twice.")
    return found


def _within(path: Path, suffixes: Collection[str], *, named: bool = False) -> Iterator[Path]:
    if path.is_dir() and not is_zarr(path):
        for each in path.iterdir():
            # A writer's own files, such as _metadata; and an earlier study's results.
            if not (each.name.startswith((".", "_")) or (each / "report.html").is_file()):
                yield from _within(each, suffixes)
    elif (
        named
        or is_parquet(path)
        or path.suffix.lower() in suffixes
        or (path.is_dir() and suffixes is not PARQUET)
    ):
        yield path


def common_folder(files: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([file.absolute().parent for file in files]))


def below_common_folder(files: Sequence[Path]) -> list[str]:
    """Names that tell the files apart."""
    root = common_folder(files)
    return [file.absolute().relative_to(root).as_posix() for file in files]
