"""From what the user gives a study or a model to a `Source`: files, a lazy table or a frame."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core import memory
from .._core.devices import HOST
from .._core.options import OptionError, OptionTypeError
from .._core.prose import in_prose, listed
from .._core.ranks import ALONE, Ranks
from .._core.sources import as_rows, is_on_disk
from .._inputs.array_table import ArrayTable, named
from .._inputs.columns import NoColumnError, as_frame, as_list, per_column, split
from .._inputs.files import NETCDF, PARQUET, find_files, is_parquet, is_zarr, names_files
from .._inputs.grid import Grid, is_xarray
from .._inputs.lazy_frames import as_lazy_table
from .._inputs.lazy_table import BYTES_PER_CELL, LazyTable
from .._inputs.names import COMPANION_SUFFIX, named_like_identifier
from .._inputs.parquet import ParquetTable
from .._prepare.record import Reason
from .._read.cells import code_words
from .._read.formats import errors_about
from .._read.grid_files import open_grid, series_of
from .._read.long_text import LongText, open_long_text
from .._read.read_table import read_table
from .._read.record import ReadRecord
from .assembly import assemble, part_names
from .sources import Request, Source, id_columns

_COMPARED_ROWS = 1000


def files_of(data: Any) -> list[Path]:
    return find_files(data) if names_files(data) else []


def shown_names(data: Any) -> list[str]:
    """Without the folders of this computer."""
    return [_from_first_glob(Path(os.path.abspath(name))) for name in _names(data)]  # noqa: PTH100


def _from_first_glob(path: Path) -> str:
    globs = (at for at, part in enumerate(path.parts) if "*" in part or "?" in part)
    return "/".join(path.parts[-1 if path.exists() else next(globs, -1) :])


def _names(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]


def open_source(data: Any, request: Request, id: Any, usual_id: str | None = None) -> Source:
    """The id is `id`, or else `usual_id` or a plain identifier."""
    if id is None and usual_id is not None:
        with suppress(_NoIdError):
            return open_source(data, request, usual_id)
    source = _among_ranks(_open(data, request, id), request.ranks, is_shared_out=names_files(data))
    if not source.total:
        raise ValueError(f"There are no rows in {source.name}.")
    if id is not None:
        if source.grid is not None:
            raise OptionError("id", "does not apply to a grid, whose coordinates name its cells.")
        return source.with_id(_id_among(id, source.columns))
    for name in filter(named_like_identifier, source.columns if source.grid is None else ()):
        heads = [block[name] for _, block in islice(source.blocks([name]), 1)]
        if not all(source.ranks.gather(all(head.dropna().is_unique for head in heads))):
            continue
        identified = source.with_id([name])
        if not identified.id_record.repeated and 2 * identified.id_record.empty < source.total:
            # Read as numbers, an id may have lost its form, or been taken for a missing code.
            floats = source.frame is not None and source.frame[name].dtype.kind == "f"
            reread = bool(source.files) and all(source.ranks.gather(floats))
            return open_source(data, request, name) if reread else identified
    return source


class _NoIdError(NoColumnError):
    """The table lacks the column that is to be the id."""


def _id_among(id: Any, columns: Sequence[str]) -> list[str]:
    try:
        return id_columns(id, columns)
    except NoColumnError as error:
        raise _NoIdError("id", error.pattern, columns) from None


def _open(data: Any, request: Request, id: Any) -> Source:
    if not (files := files_of(data)):
        if request.long is None:
            return _open_table(data, request, id)
        return assemble({"the table": partial(_open_table, data)}, request, id)
    names = shown_names(data)
    name = f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]
    with ExitStack() as stack:
        parts = {name: partial(_open_files, files, stack=stack)}
        if _are_joined(data, files):
            name = in_prose(names, 3)
            openers = (partial(_open_files, [file], stack=stack) for file in files)
            parts = dict(zip(part_names(files), openers, strict=True))
        elif request.long is None:
            return replace(parts[name](request, id), name=name, files=files, file_names=names)
        return replace(assemble(parts, request, id), name=name, files=files, file_names=names)


def _are_joined(data: Any, files: list[Path]) -> bool:
    """Files that are named one by one are, unless they are parts of one Parquet table."""
    kinds = set(map(_kind, files))
    if len(files) < 2 or files != [Path(name).expanduser() for name in _names(data)]:
        return False
    if kinds == {"parquet"}:
        return len({frozenset(ParquetTable([file]).columns) for file in files}) > 1
    return kinds <= {"parquet", "other"}


def _open_table(data: Any, request: Request, id: Any) -> Source:
    if unused := [name for name in request.reading if name != "na"]:
        raise OptionTypeError(unused[0], "is for reading a file, and this is a table already.")
    own = replace(request, ranks=ALONE)
    if is_xarray(data, "Dataset"):
        return _stored(series_of({"the dataset": data}, request.clustered), own, id)
    if (table := as_lazy_table(data)) is not None:
        return _stored(table, own, id)
    if is_on_disk(data):
        if len(data.shape) > 2:
            raise ValueError(f"A table of rows and columns is needed, not {len(data.shape)}-D.")
        return _stored(ArrayTable(data if isinstance(data, np.ndarray) else as_rows(data)), own, id)
    return Source.in_memory(named(data) if isinstance(data, np.ndarray) else as_frame(data))


def _open_files(files: list[Path], request: Request, id: Any, stack: ExitStack) -> Source:
    reading, ranks, path = dict(request.reading), request.ranks, files[0]
    kinds = set(map(_kind, files))
    if len(files) > 1 and kinds not in ({"grid"}, {"parquet"}):
        raise ValueError(
            f"{len(files):,} files were named ({listed((file.name for file in files), 3)}). "
            "Several make one table only if all are Parquet, or all are NetCDF or Zarr. To join "
            "tables on their ids, name each file."
        )
    table: LazyTable | None
    if "grid" in kinds:
        table = open_grid(files, request.clustered, reading.pop("sheet", None), stack)
    elif "parquet" in kinds:
        table = ParquetTable(files)
        fits = memory.fits(len(table) * len(table.columns) * BYTES_PER_CELL, HOST)
        if len(files) == 1 and ranks is ALONE and fits and path.suffix.lower() in PARQUET:
            table = None
    elif "npy" in kinds:
        with errors_about(path.name):
            table = ArrayTable(np.lib.format.open_memmap(path, mode="r"))
    else:
        budget = min(ranks.gather(memory.budget(HOST)))  # so that all ranks make the same blocks
        table = open_long_text(path, reading | {"na": _words(reading)}, budget)
        reading = {}
    if table is None:
        frame = _read_whole(path, request.reading, id)
        return Source.in_memory(
            frame.iloc[ranks.share(len(frame))] if ranks is not ALONE else frame
        )
    if unused := [name for name, value in reading.items() if name != "na" and value]:
        raise OptionError(unused[0], f"does not apply to {path.name}. Leave it out.")
    return _stored(table, request, id)


def is_read_table(files: Sequence[Path]) -> bool:
    """Whether these are one file of a kind that takes the options of `read_table`."""
    return len(files) == 1 and _kind(files[0]) in ("parquet", "other")


def _kind(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in NETCDF or is_zarr(path):
        return "grid"
    return "parquet" if is_parquet(path) else "npy" if suffix == ".npy" else "other"


def _stored(table: LazyTable, request: Request, id: Any) -> Source:
    """Only the columns in use, and in memory if they fit."""
    ids = [name for name in table.columns if named_like_identifier(name)]
    if id is not None:
        ids = _id_among(id, table.columns)
    offered = table.columns
    if isinstance(table, LongText):  # it may turn out to have non-detects in any column
        offered = [*offered, *(name + COMPANION_SUFFIX for name in offered)]
        table.read_as_ids(ids if id is not None else [])
    chosen = {*request.choose(offered, table.coordinates), *(ids if table.grid is None else ())}
    names = [name for name in table.columns if chosen & {name, name + COMPANION_SUFFIX}]
    stored = table.stored(names, request.ranks)
    stored = stored.with_common_levels(request.ranks) if table.grid is None else stored
    record = stored.record or ReadRecord()
    source = Source(n=stored.n, columns=stored.columns, read=stored.read, index=table.index)
    fits = memory.fits(stored.n * len(stored.columns) * BYTES_PER_CELL, HOST)
    if fits and request.ranks is ALONE:
        index = pd.RangeIndex(stored.n) if table.index is None else table.index
        record.attach(frame := stored.load().set_axis(index))
        source = Source.in_memory(frame)
    unfit = dict.fromkeys(table.coordinates, Reason.COORDINATE)
    accounted = {*stored.columns, *table.derived}
    return replace(
        source,
        read_record=record,
        unread=[name for name in (*table.columns, *table.off_grid) if name not in accounted],
        unfit=unfit | dict.fromkeys(table.off_grid, Reason.OFF_GRID),
        own_grid=stored.grid,
    )


def _words(reading: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Numbers are judged later, in the columns that are used. A word could stop the reading."""
    return {name: code_words(codes) for name, codes in _codes(reading).items()}


def _codes(reading: Mapping[str, Any]) -> dict[str, list[Any]]:
    na = reading.get("na")
    return {
        name: as_list(codes)
        for name, codes in (na if isinstance(na, Mapping) else {"*": na}).items()
    }


def _read_whole(path: Path, reading: Mapping[str, Any], id: Any) -> pd.DataFrame:
    by_column, words = _codes(reading), _words(reading)
    ids = [each for each in as_list(id) if isinstance(each, str)]
    as_read: dict[str, list[Any]] = {each: [] for each in ids}
    reading = {**reading, "dates": False}  # as in blocks. A study reads those that it uses.
    if ids:
        reading = {**reading, "text": [*as_list(reading.get("text")), *ids]}
    try:
        frame = read_table(path, **{**reading, "na": words | as_read})
    except NoColumnError as error:
        if error.pattern in split(ids, error.columns):
            raise _NoIdError("id", error.pattern, error.columns) from None
        raise
    # Only the reader knows the numbers behind value labels, such as 9 for "Refused".
    codes = per_column(by_column, list(frame.columns), "na") if words != by_column else {}
    labelled = {name: codes[name] for name in frame.select_dtypes("category") if codes.get(name)}
    return read_table(path, **{**reading, "na": words | labelled | as_read}) if labelled else frame


def _among_ranks(source: Source, ranks: Ranks, *, is_shared_out: bool) -> Source:
    """This rank's rows, in their place among those of all."""
    if ranks is ALONE:
        return replace(source, grid=source.own_grid)
    ranks.agree(
        **{"The list of columns": source.columns, "The kind of table": source.own_grid is None}
    )
    if not is_shared_out and ranks.size > 1:
        _require_own_rows(source, ranks)
    first, total = ranks.span(source.n)
    grid = None if source.own_grid is None else Grid.of_ranks(ranks.gather(source.own_grid))
    return replace(source, ranks=ranks, first=first, others=total - source.n, grid=grid)


def _require_own_rows(source: Source, ranks: Ranks) -> None:
    """Or each row would count once for each rank."""
    rows = (block.dropna(how="all").head(_COMPARED_ROWS) for _, block in source.blocks())
    head = next(filter(len, rows), None)
    mark = None if head is None else (source.n, int(pd.util.hash_pandas_object(head).sum()))
    if len({*ranks.gather(mark)}) == 1 and mark is not None:
        raise ValueError(
            "Every rank was given the same rows. With comm, give each its own rows, or "
            "give all the name of a file, which is then shared out."
        )
