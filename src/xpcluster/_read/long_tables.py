"""From a row for each measurement to a column for each thing that is measured."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.arguments import one_of
from .._core.options import OptionError, spell
from .._core.prose import counted, in_prose, listed
from .._inputs.columns import is_number, matching
from .._inputs.levels import levels_of
from .._inputs.names import COMPANION_SUFFIX
from .cells import blank_codes
from .codes import Codes, require_explained
from .joins import keys_of
from .record import ReadRecord

REPEATS = ("mean", "median", "min", "max", "first", "last")
_NAMES = r"(species|parameter|param|analyte|pollutant|chemical|compound|variable)(.?(code|name))?"
_VALUES = r"(sample.|arithmetic.)?(value|result|concentration|conc|measurement|mean)"
_UNITS = r"(.*[\W_])?units?([\W_]of[\W_]measure)?"
_MOST_NAMES = 20_000


@dataclass(frozen=True)
class Long:
    names: str  # the column that says what was measured
    values: str
    repeats: str | None  # what makes one value of several


@dataclass(frozen=True, kw_only=True)
class Widening:
    """What was done to a long table."""

    long: Long
    by: list[str]
    rows: int
    wide_rows: int
    variables: int
    repeated: int  # the cells that were made of several values
    outranked: int  # non-detects that gave way to a detected repeat
    dropped: list[str]  # columns that vary within an id


def parse_long(long: Any, repeats: Any) -> Long | None:
    if long is None:
        if repeats is not None:
            raise OptionError("repeats", f"goes with {spell('long')}.")
        return None
    pairs = list(long.items()) if isinstance(long, Mapping) else [str(long).split("=")]
    if len(pairs) != 1 or len({*pairs[0]} - {""}) != 2 or len(pairs[0]) != 2:
        raise OptionError(
            "long",
            ": name the column that says what was measured, and that of the values, as in "
            f"{spell('long', 'species=value')}.",
        )
    names, values = (str(each).strip() for each in pairs[0])
    return Long(names, values, None if repeats is None else one_of(repeats, "repeats", REPEATS))


def require_wide(columns: Sequence[str], clustered: Any) -> None:
    """Stop at a table that is headed like a long one, unless its columns were named."""
    names, values = (
        [name for name in columns if re.fullmatch(pattern, name, re.IGNORECASE)]
        for pattern in (_NAMES, _VALUES)
    )
    if names and values and not matching(clustered, columns):
        raise ValueError(
            f"This looks like a long table, in which {names[-1]!r} says what {values[0]!r} "
            f"measures. Give {spell('long', f'{names[-1]}={values[0]}')}, and in {spell('id')} the "
            f"columns that name a sample. If it is not, name the exposures in {spell('columns')}."
        )


def widen(
    table: pd.DataFrame, long: Long, by: Sequence[str], name: str, na: Any, real: Any
) -> tuple[pd.DataFrame, Widening]:
    """Other columns are kept if they have one value for each id. `na` is by the new names."""
    codes, levels = levels_of(table[long.names])
    species, flag = [str(level) for level in levels], long.values + COMPANION_SUFFIX
    _require_measurements(table, long, by, codes, species)
    row = keys_of(table, by, name).factorize()[0]
    cells = pd.DataFrame({"row": row, "column": codes, "value": table[long.values].to_numpy()})
    cells["below"] = table[flag].astype(object).isin([1]).to_numpy() if flag in table else False
    cells = cells[cells["value"].notna() | cells["below"]]

    record, repeated, outranked = ReadRecord.of(table), 0, 0
    if cells.duplicated(["row", "column"]).any():
        cells, found = _without_codes(cells, species, na, real)
        record = replace(record, missing_codes=(*record.missing_codes, *found.missing_codes))
        _require_rule(cells, long, table[list(by)], species)
        place = ["row", "column"]
        repeated = int((cells.groupby(place).size() > 1).sum())
        gives_way = cells["below"] & ~cells.groupby(place)["below"].transform("all")
        rule, outranked = {"value": long.repeats or "first", "below": "all"}, int(gives_way.sum())
        cells = cells[~gives_way].groupby(place, as_index=False).agg(rule)

    shape, at = (row.max() + 1, len(species)), (cells["row"], cells["column"])
    values, below = np.full(shape, np.nan), np.zeros(shape, bool)
    values[at], below[at] = cells["value"], cells["below"]
    flags = pd.DataFrame(below, columns=[each + COMPANION_SUFFIX for each in species])
    others = table.drop(columns=[long.names, long.values, flag], errors="ignore").groupby(row)
    varies = (others.nunique() > 1).any()
    parts = [others.first().loc[:, ~varies], pd.DataFrame(values, columns=species)]
    wide = pd.concat([*parts, flags.loc[:, below.any(axis=0)]], axis=1)
    if len(twice := wide.columns[wide.columns.duplicated()]):
        raise OptionError("long", f": {listed(twice)} is both a column and in {long.names!r}.")
    record.attach(wide)
    return wide, Widening(
        long=long,
        by=list(by),
        rows=len(table),
        wide_rows=len(wide),
        variables=len(species),
        repeated=repeated,
        outranked=outranked,
        dropped=list(varies.index[varies]),
    )


def _require_measurements(
    table: pd.DataFrame, long: Long, by: Sequence[str], codes: Any, species: list[str]
) -> None:
    if both := {long.names, long.values} & {*by}:
        raise OptionError("long", f": {listed(both)} cannot be in {spell('id')} too.")
    if not is_number(table[long.values]):
        raise OptionError("long", f": {long.values!r} must hold numbers. It comes after the =.")
    flag = long.values + COMPANION_SUFFIX
    if flag in table and not table[flag].dropna().astype(object).isin([0, 1]).all():
        raise ValueError(f"{flag!r} must be 1 or True for a non-detect, and otherwise 0 or False.")
    if unnamed := int((codes < 0).sum()):
        raise OptionError("long", f": {long.names!r} is empty in {counted(unnamed, 'row')}.")
    if len(species) > _MOST_NAMES:
        raise OptionError("long", f": {long.names!r} would make {len(species):,} columns.")
    for unit in (n for n in table.columns if re.fullmatch(_UNITS, n, re.IGNORECASE)):
        if len(mixed := (units := table[unit].groupby(codes).nunique()).index[units > 1]):
            raise ValueError(
                f"{listed(species[at] for at in mixed)} has more than one value in {unit!r}. "
                "Convert its measurements to one unit first."
            )


def _without_codes(
    cells: pd.DataFrame, species: list[str], na: Any, real: Any
) -> tuple[pd.DataFrame, ReadRecord]:
    """Once averaged with a measurement, a missing code could no longer be seen."""
    na, real = (
        {k: v for k, v in each.items() if matching(k, species)} if hasattr(each, "items") else each
        for each in (na, real)
    )
    codes, found, kept = Codes().extended(species, na, real), ReadRecord(), []
    for at, own in cells.groupby("column"):
        column = own["value"].to_frame(name := species[at])
        require_explained(column, [name], codes)
        found += ReadRecord(missing_codes=tuple(codes.found_in(column, [name])))
        kept.append(own[blank_codes(own["value"], codes.na.get(name)).notna() | own["below"]])
    return pd.concat(kept), found


def _require_rule(cells: pd.DataFrame, long: Long, ids: pd.DataFrame, species: list[str]) -> None:
    again = cells[cells.duplicated(["row", "column"])]
    if len(again) and long.repeats is None:
        whose = in_prose(f"{key} {value}" for key, value in ids.iloc[again.index[0]].items())
        raise ValueError(
            f"{species[again['column'].iloc[0]]!r} is measured more than once for {whose} "
            f"({counted(len(again), 'repeat')} in all). Add the column that tells them apart to "
            f"{spell('id')}, or give a rule in {spell('repeats')}: {', '.join(REPEATS)}."
        )
