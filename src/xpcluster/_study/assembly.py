"""One table from several files, or from a long one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .._core.options import OptionError, spell
from .._core.prose import in_prose, listed
from .._core.ranks import ALONE
from .._inputs.columns import NoColumnError, as_list, matching, split
from .._read.joins import join
from .._read.keys import as_days, with_dates_alike
from .._read.long_tables import Long, widen
from .sources import Request, Source, id_columns

Opener = Callable[[Request, Any], Source]  # from a request and an id
Tables = dict[str, pd.DataFrame]  # by the names of their files
_FEW_REPEATS = 0.1  # as a share of the rows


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
    tables, records = {}, {}
    for name, opener in parts.items():
        source = _all_columns(opener, request, id, name)
        if source.frame is None or source.own_grid is not None:
            what = "a grid" if source.frame is not None else f"too large for {spell('memory')}"
            raise ValueError(f"{doing} needs tables in memory, and {name} is {what}.")
        tables[name], records[name] = source.frame, source.read_record
    tables, on = _with_ids_alike(tables, id)
    days = []
    if long is not None and long.repeats:
        days = _timestamps_as_days(tables, on, long, request.date_format)
    for key in on:
        having = {name: table for name, table in tables.items() if key in table}
        tables |= with_dates_alike(having, key, request.date_format)
    widenings = []
    for name in _to_widen(tables, on, long) if long else ():
        assert long is not None
        table, by = tables[name], [key for key in on if key in tables[name]]
        if request.only_chosen and not long.names:
            every = [column for each in tables.values() for column in each.columns]
            table = table[table.columns.intersection([*by, *request.choose(every, ())])]
        codes = request.codes, request.reading.get("na"), request.real
        tables[name], widening = widen(table, long, by, name, *codes)
        widenings.append(replace(widening, days=days))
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
            return _all_columns(opener, request, [*_own_ids(id, error.columns, name)], name)
        if error.option not in ("na", "text"):
            raise
        reading, own = dict(request.reading), error.columns
    if isinstance(na := reading.get("na"), Mapping):
        reading["na"] = {key: codes for key, codes in na.items() if matching(key, own)}
    reading["text"] = matching(reading.get("text"), own)
    return _all_columns(opener, replace(request, reading=reading), id, name)


def _own_ids(id: Any, columns: Sequence[str], name: str) -> dict[str, str]:
    """Those of a table's columns that are ids, in any case, each with its name as it was given."""
    try:
        return {key: key for key in id_columns(id, columns)}
    except NoColumnError as error:
        given = (key.strip() for each in as_list(id) for key in each.split(","))
        folded = {column.casefold(): column for column in columns}
        own = {
            k if k in columns else folded[k.casefold()]: k for k in given if k.casefold() in folded
        }
        if not own:
            raise _lacking(name, error.pattern, columns) from None
        return own


def _lacking(name: str, key: str, columns: Sequence[str]) -> OptionError:
    return OptionError("id", f": {name} has no column {key!r}. It has {listed(columns, 40)}.")


def _with_ids_alike(tables: Tables, id: Any) -> tuple[Tables, list[str]]:
    """Under one spelling of their names. Some table must have them all."""
    renamed = {n: t.rename(columns=_own_ids(id, list(t.columns), n)) for n, t in tables.items()}
    for name, table in renamed.items():
        try:
            return renamed, id_columns(id, list(table.columns))
        except NoColumnError as error:
            lacking = _lacking(name, error.pattern, list(table.columns))
    raise lacking


def _repeating(tables: Tables, on: list[str], long: Long) -> dict[str, float]:
    return {n: long.repeating(t, [key for key in on if key in t]) for n, t in tables.items()}


def _timestamps_as_days(
    tables: Tables, on: list[str], long: Long, date_format: str | None
) -> list[str]:
    """In place, if there would otherwise be no repeats to speak of. Returns those ids."""
    most = max(_repeating(tables, on, long).values())
    if most > (_FEW_REPEATS if long.min_repeats else 0):
        return []
    changed = []
    for key in on:
        for name, table in tables.items():
            if key in table and (days := as_days(table[key], date_format)) is not None:
                tables[name] = table.assign(**{key: days})
                changed.append(key)
    if long.min_repeats and not (changed or most):
        raise OptionError("min_repeats", f": no {in_prose(on)} is repeated.")
    return changed


def _to_widen(tables: Tables, on: list[str], long: Long) -> list[str]:
    """Beside a file of hours, a day that a daily file has twice is a slip, for the join to name."""
    if long.names:
        return [name for name, table in tables.items() if long.fits(table)]
    shares = _repeating(tables, on, long)
    least = _FEW_REPEATS if max(shares.values()) > _FEW_REPEATS else 0
    return [name for name, share in shares.items() if share > least]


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
