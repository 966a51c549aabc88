"""One table from several files, or from a long one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .._core.options import OptionError, spell
from .._core.prose import listed
from .._core.ranks import ALONE
from .._inputs.columns import NoColumnError, matching, split
from .._read.joins import join
from .._read.keys import with_dates_alike
from .._read.long_tables import widen
from .sources import Request, Source, id_columns

Opener = Callable[[Request, Any], Source]  # from a request and an id


def assemble(parts: Mapping[str, Opener], request: Request, id: Any) -> Source:
    """Widen each part that is long, and join them."""
    long = request.long
    doing = (
        "Joining files" if len(parts) > 1 else spell("long" if long and long.names else "repeats")
    )
    if id is None:
        raise ValueError(f"{doing} needs {spell('id')}, the column or columns that name a row.")
    if request.ranks is not ALONE:
        raise ValueError(f"{doing} needs all the rows in one process, so it cannot use MPI.")
    tables, records, widenings = {}, {}, []
    for name, opener in parts.items():
        source = _all_columns(opener, request, id, name)
        if source.frame is None or source.own_grid is not None:
            what = "a grid" if source.frame is not None else f"too large for {spell('memory')}"
            raise ValueError(f"{doing} needs tables in memory, and {name} is {what}.")
        tables[name], records[name] = source.frame, source.read_record
        on = _ids_in(id, source.columns, name)
    for key in on:
        tables = with_dates_alike(tables, key, request.date_format)
    for name, table in tables.items():
        if long is not None and long.applies_to(table, on):
            codes = request.codes, request.reading.get("na"), request.real
            tables[name], widening = widen(table, long, on, name, *codes)
            widenings.append(widening)
    columns = [name for table in tables.values() for name in table.columns]
    if long is not None and long.names and not widenings:
        raise NoColumnError("long", long.values if long.names in columns else long.names, columns)
    for pattern in split(request.reading.get("text"), columns):
        if not matching(pattern, columns):
            raise NoColumnError("text", pattern, columns)
    if len(tables) == 1:
        return replace(Source.in_memory(*tables.values()), widenings=widenings)
    _require_different_columns(tables)
    frame, joined = join(tables, on, matching(request.excluded, columns))
    return replace(Source.in_memory(frame), join=joined, widenings=widenings, parts=records)


def _all_columns(opener: Opener, request: Request, id: Any, name: str) -> Source:
    """An option may name a column that is in another file, or that widening will make."""
    request = replace(request, choose=lambda names, _: names)
    try:
        return opener(request, id)
    except NoColumnError as error:
        if error.option == "id":
            _ids_in(id, error.columns, name)
        if error.option not in ("na", "text"):
            raise
        reading, own = dict(request.reading), error.columns
    if isinstance(na := reading.get("na"), Mapping):
        reading["na"] = {key: codes for key, codes in na.items() if matching(key, own)}
    reading["text"] = matching(reading.get("text"), own)
    return _all_columns(opener, replace(request, reading=reading), id, name)


def _ids_in(id: Any, columns: Sequence[str], name: str) -> list[str]:
    try:
        return id_columns(id, columns)
    except NoColumnError as error:
        raise OptionError(
            "id", f": {name} has no column {error.pattern!r}. It has {listed(columns, 40)}."
        ) from None


def _require_different_columns(tables: Mapping[str, pd.DataFrame]) -> None:
    first: dict[frozenset[str], str] = {}
    for name, table in tables.items():
        if (other := first.setdefault(frozenset(table.columns), name)) != name:
            raise ValueError(
                f"{other} and {name} have the same columns, so there is nothing to join. Files are "
                "stacked only if all are Parquet, or all are NetCDF or Zarr."
            )


def part_names(files: Sequence[Path]) -> list[str]:
    """Distinct, and without the folders of this computer."""
    names = [file.name for file in files]
    return [n if names.count(n) == 1 else f"{n} (file {at})" for at, n in enumerate(names, 1)]


@contextmanager
def explaining_dropped(source: Source) -> Iterator[None]:
    """A column that the file has, but that widening could not keep."""
    try:
        yield
    except NoColumnError as error:
        if not any(error.pattern in each.dropped for each in source.widenings):
            raise
        raise OptionError(
            error.option,
            f": {error.pattern!r} has several values for one {spell('id')}, so it is not in the "
            "table once that has one row for each.",
        ) from None
