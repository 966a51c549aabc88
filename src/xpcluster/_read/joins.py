"""Several tables as one, matched on their ids."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.options import spell
from .._core.prose import counted, in_prose, listed
from .._inputs.columns import is_number
from .._inputs.names import COMPANION_SUFFIX
from .keys import as_text, keys_of, loosely
from .record import ReadRecord
from .text_dates import holds_dates


@dataclass(frozen=True, eq=False)
class Join:
    on: dict[str, list[str]]  # for each file, the ids that it has
    rows: dict[str, int]
    present: dict[str, HostArray]  # for each file, which rows of the whole it has
    columns: dict[str, list[str]]  # and its columns

    def has_any(self, columns: Collection[str]) -> HostArray:
        """Which rows are in a file that has one of these columns."""
        files = (name for name, own in self.columns.items() if {*own} & {*columns})
        return np.logical_or.reduce([self.present[name] for name in files])


def join(
    tables: Mapping[str, pd.DataFrame], on: Sequence[str], ignored: Sequence[str] = ()
) -> tuple[pd.DataFrame, Join]:
    """Every id of any table, in the order met. A column in several must agree, unless `ignored`.

    A table with only some of the ids, such as a date and no site, serves each row that has those.
    """
    own_ids = {name: [key for key in on if key in table] for name, table in tables.items()}
    own_keys = {name: _distinct_keys(table, own_ids[name], name) for name, table in tables.items()}
    keys = {name: own for name, own in own_keys.items() if len(own_ids[name]) == len(on)}
    every = reduce(lambda a, b: a.append(b.difference(a, sort=False)), keys.values())
    _require_no_near_match(keys)
    wanted = dict.fromkeys(tables, every)
    for name in (name for name in tables if name not in keys):
        wanted[name] = every.droplevel([key for key in on if key not in own_ids[name]])
        _require_no_near_match({next(iter(keys)): wanted[name].unique(), name: own_keys[name]})
    present = {name: wanted[name].isin(own) for name, own in own_keys.items()}
    if not np.logical_and.reduce(list(present.values())).any():
        examples = (f"{name} has {listed(own[:1])}" for name, own in own_keys.items())
        ids = [table[key] for name, table in tables.items() for key in own_ids[name]]
        unread = any(own.dtype.kind != "M" and holds_dates(own) for own in ids)
        remedy = f" If a file's dates are unclear, give their form in {spell('date_format')}."
        raise ValueError(
            f"No {in_prose(on)} is in all the files: {in_prose(examples)}.{remedy * unread}"
        )

    whole = pd.DataFrame(index=every)
    for name, table in tables.items():
        flags = {n: "boolean" for n in table.columns if table[n].dtype.kind == "b"}
        table = table.astype(flags).set_axis(own_keys[name]).reindex(wanted[name]).set_axis(every)
        for column in whole.columns.intersection(table.columns):
            if column not in (*on, *ignored):
                _require_agreement(whole[column], table[column], name)
            whole[column] = _filled(whole[column], table.pop(column))
        whole = pd.concat([whole, table], axis=1)
    for name in (name for name in whole.columns if name.endswith(COMPANION_SUFFIX)):
        if whole[name].dtype == "boolean":
            whole[name] = whole[name].fillna(False).astype(bool)
    _combined([ReadRecord.of(table) for table in tables.values()]).attach(whole)
    columns = {name: list(table.columns) for name, table in tables.items()}
    rows = {name: len(table) for name, table in tables.items()}
    return whole.reset_index(drop=True), Join(own_ids, rows, present, columns)


def _distinct_keys(table: pd.DataFrame, on: Sequence[str], name: str) -> pd.Index:
    keys = keys_of(table, on, name)
    if len(repeated := keys[keys.duplicated()].unique()):
        raise ValueError(
            f"In {name}, {in_prose(on)} is repeated ({listed(repeated, 3)}), so its rows cannot be "
            f"joined. Correct that, or add the column that tells them apart to {spell('id')}. For "
            f"several measurements of each, see {spell('repeats')} and {spell('long')}."
        )
    return keys


def _require_no_near_match(keys: Mapping[str, pd.Index]) -> None:
    """Or 007 and 7 would be two people, each lost for want of the other."""
    (first, own), *others = keys.items()
    for name, other in others:
        lost = (a.difference(b) for a, b in ((own, other), (other, own)))
        ours, theirs = ({loosely(key): key for key in each} for each in lost)
        if alike := sorted(ours.keys() & theirs.keys()):
            raise ValueError(
                f"{first} has the id {ours[alike[0]]!r} and {name} has {theirs[alike[0]]!r}. If "
                "they are the same, write the ids alike in both files."
            )


def _require_agreement(earlier: pd.Series, own: pd.Series, name: str) -> None:
    both = earlier.notna() & own.notna()
    if differing := int((as_text(earlier[both]) != as_text(own[both])).sum()):
        raise ValueError(
            f"Column {own.name!r} is in {name} and in an earlier file, and they differ in "
            f"{counted(differing, 'row')}. Rename one, or name it in {spell('exclude')}, or in "
            f"{spell('id')} if it tells rows apart."
        )


def _filled(earlier: pd.Series, own: pd.Series) -> pd.Series:
    if not (earlier.isna() & own.notna()).any():
        return earlier
    if earlier.dtype != own.dtype and not (is_number(earlier) and is_number(own)):
        earlier, own = as_text(earlier), as_text(own)
    return earlier.where(earlier.notna(), own)


def _combined(records: list[ReadRecord]) -> ReadRecord:
    """What they say of columns. Each file's layout stays in its own record."""
    return replace(
        reduce(add, records, ReadRecord()),
        omitted_rows=(),
        text=tuple(name for record in records for name in record.text),
        variable_labels={k: v for r in reversed(records) for k, v in r.variable_labels.items()},
    )
