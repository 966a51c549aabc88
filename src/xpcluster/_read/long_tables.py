"""From several rows for each id to one, with a column for each thing that is measured."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.arguments import one_of, whole_number
from .._core.devices import HostArray
from .._core.options import OptionError, spell
from .._core.prose import counted, in_prose, listed
from .._inputs.columns import NoColumnError, is_number, matching
from .._inputs.levels import levels_of
from .._inputs.names import COMPANION_SUFFIX, named_like_flag
from .cells import blank_codes
from .codes import Codes, holds_category_codes, require_explained
from .keys import keys_of, loosely
from .record import ReadRecord
from .repeats import RULES, Repeats, combine

_NAMES = r"(species|parameter|param|analyte|pollutant|chemical|compound|variable)(.?(code|name))?"
_VALUES = r"(sample.|arithmetic.)?(value|result|concentration|conc|measurement|mean)"
_UNITS = r"(.*[\W_])?units?([\W_]of[\W_]measure)?"
_MARKS = r"detect|censor|(^|[\W_])([lm]?lo[dq]|[bm]?dl|nd|rl)($|[\W_])"
_TIMES = r"((start|sample).?)?(hour|minute|(date.?)?time(stamp)?)(.?(local|gmt|utc))?"
_MOST_NAMES = 20_000


@dataclass(frozen=True)
class Long:
    """Without `names` and `values`, the table is wide already, and only has repeats."""

    names: str  # the column that says what was measured
    values: str
    repeats: str | None  # what makes one value of several
    min_repeats: int | None = None
    limit: str | None = None  # the column of detection limits
    flag: str | None = None  # and that which is 1 below them
    substitute: float = 1.0  # the share of its limit that a non-detect counts as, among repeats

    def fits(self, table: pd.DataFrame) -> bool:
        return not self.names or {self.names, self.values} <= {*table.columns}

    def repeating(self, table: pd.DataFrame, by: Sequence[str]) -> float:
        """The share of the rows that repeat an earlier one's id, and variable."""
        key = [*by, self.names] if self.names else list(by)
        return float(table.duplicated(key).mean()) if self.fits(table) else 0.0


@dataclass(frozen=True, kw_only=True)
class Widening:
    """What was done to a long table."""

    long: Long
    by: list[str]
    rows: int
    wide_rows: int
    variables: int
    repeats: Repeats
    copies: int  # rows that equal an earlier one, in their time of day too
    dropped: list[str]  # columns that vary within an id
    days: Sequence[str] = ()  # the ids that were timestamps, and count by their day

    @property
    def cautions(self) -> list[str]:
        marks = [name for name in self.dropped if re.search(_MARKS, name, re.IGNORECASE)]
        unused = (
            f"The long table's {listed(marks)} was not used. To substitute for non-detects, name "
            f"the column of detection limits in {spell('limits')}, and any flag in "
            f"{spell('flags')}."
        )
        if not self.long.names:
            unused = f"{listed(marks)} varies within an id, and was not used for non-detects."
        copies = (
            f"An earlier row is copied exactly, time and all, in {counted(self.copies, 'row')}. "
            "Each copy counted as a further measurement, so remove them."
        )
        found = [unused] * bool(marks and self.long.limit is None) + [copies] * bool(self.copies)
        return found + self.repeats.cautions


class _Cells(NamedTuple):
    cells: pd.DataFrame  # a row for each measurement
    species: list[str]
    used: list[str | None]  # the table's columns that gave them


def parse_long(long: Any, repeats: Any, min_repeats: Any, preparing: dict[str, Any]) -> Long | None:
    """One column of limits or flags for all the variables is taken out of `preparing`."""
    rule = None if repeats is None else one_of(repeats, "repeats", RULES)
    fewest = None if min_repeats is None else whole_number(min_repeats, "min_repeats")
    if fewest and not rule:
        raise OptionError("min_repeats", f"goes with {spell('repeats')}.")
    if long is None:
        if rule and "flags" in preparing:
            raise OptionError(
                "flags",
                f"cannot go with {spell('repeats')} of a wide table. Write non-detects as '<0.05', "
                f"or name the flag of lead {'lead' + COMPANION_SUFFIX!r}.",
            )
        return Long("", "", rule, fewest) if rule else None
    pairs = list(long.items()) if isinstance(long, Mapping) else [str(long).split("=")]
    if len(pairs) != 1 or len({*pairs[0]} - {""}) != 2 or len(pairs[0]) != 2:
        raise OptionError(
            "long",
            ": name the column that says what was measured, and that of the values, as in "
            f"{spell('long', 'species=value')}.",
        )
    names, values = (str(each).strip() for each in pairs[0])
    limit, flag = (_for_all(preparing, option) for option in ("limits", "flags"))
    if flag and not limit:
        raise OptionError(
            "flags",
            f"of a long table needs a column of {spell('limits')} too. If the flagged values are "
            f"the limits, name the flag {values + COMPANION_SUFFIX!r} instead.",
        )
    return Long(names, values, rule, fewest, limit, flag)


def _for_all(options: dict[str, Any], option: str) -> str | None:
    given = options.get(option)
    name = given["*"] if isinstance(given, Mapping) and given.keys() == {"*"} else given
    if not isinstance(name, str):
        return None
    del options[option]
    return name


def require_wide(columns: Sequence[str], otherwise: str) -> None:
    """Stop at a table that is headed like a long one."""
    names, values = (
        [name for name in columns if re.fullmatch(pattern, name, re.IGNORECASE)]
        for pattern in (_NAMES, _VALUES)
    )
    if names and values:
        raise ValueError(
            f"This looks like a long table, in which {names[-1]!r} says what {values[0]!r} "
            f"measures. Give {spell('long', f'{names[-1]}={values[0]}')}, and in {spell('id')} the "
            f"columns that name a sample. If it is not, {otherwise}."
        )


def widen(
    table: pd.DataFrame, long: Long, by: Sequence[str], name: str, known: Codes, na: Any, real: Any
) -> tuple[pd.DataFrame, Widening]:
    """Other columns are kept if they have one value for each id. `na` is by the new names."""
    row, keys = keys_of(table, by, name).factorize()
    cells, species, used = (_long_cells if long.names else _wide_cells)(table, long, by, row)
    _require_one_spelling(keys, species if long.names else [], long)
    cells = cells[cells["value"].notna() | cells["below"] | cells["flagged"]]

    record, repeats = ReadRecord.of(table), Repeats()
    if (has_repeats := cells.duplicated(["row", "column"]).any()) or long.limit:
        cells, found = _without_codes(cells, species, known, na, real)
        record = replace(record, missing_codes=(*record.missing_codes, *found.missing_codes))
    if long.limit:
        cells = _with_nondetects(cells, table, long.limit)
    if has_repeats:
        _require_rule(cells, long, table[list(by)], species)
        cells, repeats = combine(
            cells, species, long.repeats or "first", long.min_repeats, long.substitute
        )

    shape, at = (row.max() + 1, len(species)), (cells["row"], cells["column"])
    values, below = np.full(shape, np.nan), np.zeros(shape, bool)
    values[at], below[at] = cells["value"], cells["below"]
    flags = pd.DataFrame(below, columns=[each + COMPANION_SUFFIX for each in species])
    has_limits = below.any(axis=0) | np.isin(species, repeats.substituted)
    others = table.drop(columns=used, errors="ignore").groupby(row)
    varies = (others.nunique() > 1).any()
    parts = [others.first().loc[:, ~varies], pd.DataFrame(values, columns=species)]
    wide = pd.concat([*parts, flags.loc[:, has_limits]], axis=1)
    if len(twice := wide.columns[wide.columns.duplicated()]):
        raise OptionError("long", f": {listed(twice)} is both a column and in {long.names!r}.")
    record.attach(wide)
    return wide, Widening(
        long=long,
        by=list(by),
        rows=len(table),
        wide_rows=len(wide),
        variables=len(species),
        repeats=repeats,
        copies=int(table.duplicated().sum()) if any(map(_names_a_time, table.columns)) else 0,
        dropped=list(varies.index[varies]),
    )


def _names_a_time(name: str) -> bool:
    return bool(re.fullmatch(_TIMES, name, re.IGNORECASE))


def _long_cells(table: pd.DataFrame, long: Long, by: Sequence[str], row: HostArray) -> _Cells:
    codes, levels = levels_of(table[long.names])
    species, flag = [str(level) for level in levels], long.values + COMPANION_SUFFIX
    _require_measurements(table, long, by, codes, species)
    cells = pd.DataFrame({"row": row, "column": codes, "value": table[long.values].to_numpy()})
    cells["below"], cells["flagged"] = (_is_set(table, each) for each in (flag, long.flag))
    return _Cells(cells, species, [long.names, long.values, flag, long.limit, long.flag])


def _wide_cells(table: pd.DataFrame, long: Long, by: Sequence[str], row: HostArray) -> _Cells:
    """Of the numbers that vary within an id. Codes, flags and times have no mean."""
    require_wide(list(table.columns), f"leave out {spell('repeats')}")
    species = [
        name
        for name, column in table.items()
        if is_number(column)
        and not (name in by or named_like_flag(name) or _names_a_time(name))
        and not holds_category_codes(column)
        and (column.groupby(row).nunique() > 1).any()
    ]
    flags = [name + COMPANION_SUFFIX for name in species]
    cells = {
        "row": np.tile(row, len(species)),
        "column": np.repeat(np.arange(len(species)), len(row)),
        "value": table[species].to_numpy(float, na_value=np.nan).ravel("F"),
        "below": np.ravel([_is_set(table, flag) for flag in flags]).astype(bool),
        "flagged": False,
    }
    return _Cells(pd.DataFrame(cells), species, [*species, *flags])


def _require_measurements(
    table: pd.DataFrame, long: Long, by: Sequence[str], codes: Any, species: list[str]
) -> None:
    if both := {long.names, long.values} & {*by}:
        raise OptionError("long", f": {listed(both)} cannot be in {spell('id')} too.")
    if not is_number(table[long.values]):
        raise OptionError("long", f": {long.values!r} must hold numbers. It comes after the =.")
    for option, name in ("limits", long.limit), ("flags", long.flag):
        if name is not None and name not in table:
            raise NoColumnError(option, name, list(table.columns))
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


def _require_one_spelling(ids: pd.Index, species: list[str], long: Long) -> None:
    """Or 007 and 7 would be two samples, each lacking what the other has."""
    texts = pd.Series([" ".join(each) if isinstance(each, tuple) else each for each in ids])
    plain = pd.Series(map(loosely, ids))
    names = pd.Series([each for each in species if len(each) > 2], dtype=str)  # Co is not CO
    for what, own, alike in ("ids", texts, plain), (repr(long.names), names, names.str.lower()):
        if len(again := alike[alike.duplicated()]):
            raise ValueError(
                f"The long table has both {listed(own[alike == again.iloc[0]][:2])} among its "
                f"{what}. If they are the same, write them alike."
            )


def _is_set(table: pd.DataFrame, flag: str | None) -> Any:
    if flag not in table:
        return np.zeros(len(table), bool)
    if not table[flag].dropna().astype(object).isin([0, 1]).all():
        raise ValueError(f"{flag!r} must be 1 or True for a non-detect, and otherwise 0 or False.")
    return table[flag].astype(object).isin([1]).to_numpy()


def _with_nondetects(cells: pd.DataFrame, table: pd.DataFrame, name: str) -> pd.DataFrame:
    """As if they had been written "<limit"."""
    if not is_number(table[name]):
        raise OptionError("limits", f": {name!r} must hold numbers.")
    limits = table[name].to_numpy(float, na_value=np.nan)[cells.index]
    below = ((cells["value"] < limits) & (limits > 0) | cells["flagged"]) & ~cells["below"]
    if unknown := int((below & ~(limits > 0)).sum()):
        raise OptionError("limits", f": {name!r} has none for {counted(unknown, 'non-detect')}.")
    values = np.where(below, limits, cells["value"])
    return cells.assign(value=values, below=below | cells["below"])


def _without_codes(
    cells: pd.DataFrame, species: list[str], known: Codes, na: Any, real: Any
) -> tuple[pd.DataFrame, ReadRecord]:
    """Once averaged, or taken for a non-detect, a missing code could no longer be seen."""
    na, real = (
        {k: v for k, v in each.items() if matching(k, species)} if hasattr(each, "items") else each
        for each in (na, real)
    )
    codes, found, kept = known.extended(species, na, real), ReadRecord(), []
    for at, own in cells.groupby("column"):
        column = own["value"].to_frame(name := species[at])
        require_explained(column, [name], codes)
        found += ReadRecord(missing_codes=tuple(codes.found_in(column, [name])))
        measured = blank_codes(own["value"], codes.na.get(name)).notna()
        kept.append(own[measured | own["below"] | (own["flagged"] & own["value"].isna())])
    return pd.concat(kept), found


def _require_rule(cells: pd.DataFrame, long: Long, ids: pd.DataFrame, species: list[str]) -> None:
    again = cells[cells.duplicated(["row", "column"])]
    if len(again) and long.repeats is None:
        whose = in_prose(f"{key} {value}" for key, value in ids.iloc[again.index[0]].items())
        raise ValueError(
            f"{species[again['column'].iloc[0]]!r} is measured more than once for {whose} "
            f"({counted(len(again), 'repeat')} in all). Add the column that tells them apart to "
            f"{spell('id')}, or give a rule in {spell('repeats')}: {', '.join(RULES)}."
        )
