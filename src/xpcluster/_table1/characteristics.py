"""Which columns a Table 1 describes, which of them are categories, and their cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import pandas as pd

from .._core.options import spell
from .._core.prose import listed
from .._inputs.columns import is_number, is_text, match, per_column, split
from .._prepare.bookkeeping import bookkeeping
from .._prepare.checks import parse_text
from .._prepare.recipe import Prepared
from .._prepare.record import ColumnRecord
from .._prepare.selection import MOST_LEVELS, require_effect
from .._prepare.variable import Cells, Variable
from .._read.cells import blank_codes
from .._read.codes import Codes, holds_category_codes, require_explained
from .._read.record import ReadRecord
from .options import TableOptions
from .value_labels import with_labels

TableRows: TypeAlias = pd.DataFrame | Prepared


def frame_of(rows: TableRows) -> pd.DataFrame:
    return rows.original if isinstance(rows, Prepared) else rows


@dataclass(frozen=True)
class Characteristics:
    """The variables of a table. Their records have the steps; the counts come with the rows."""

    records: dict[str, ColumnRecord]
    crowded: list[str]  # not shown, for their many categories
    typed: set[str]  # their numbers were held as text
    codes: Codes
    value_labels: dict[str, Any]

    def cells(self, rows: TableRows, name: str) -> Cells | pd.Series:
        """A variable's values in some rows of the table. Those of categories are a Series."""
        frame = frame_of(rows)
        if name in self.typed:
            parse_text(frame, name, self.codes)
        column = blank_codes(frame[name], self.codes.na.get(name))
        if name in self.value_labels:
            return with_labels(column, self.value_labels[name])
        if self.records[name].categorical:
            return column
        if isinstance(rows, Prepared):  # substituted already
            values = column.to_numpy(dtype=float, na_value=float("nan"))
            return Cells(values, rows._detection[name].to_numpy())
        return Variable(name=name).substituted(frame, self.codes)


def choose_variables(
    rows: TableRows, options: TableOptions, reserved: Sequence[str]
) -> Characteristics:
    """A frame's numbers that are held as text are typed in place, here and in `cells`."""
    done = dict(rows._record.columns) if isinstance(rows, Prepared) else {}
    frame = frame_of(rows)
    names, as_text = list(frame.columns), ReadRecord.of(frame).text
    codes = Codes().extended(names, options.na, options.real)
    columns, categorical, continuous = options.columns, options.categorical, options.continuous
    by_name = {*split(columns, names), *done}
    is_category = {name: record.categorical for name, record in done.items()}
    is_category |= dict.fromkeys(match(continuous, names, "continuous"), False)
    is_category |= dict.fromkeys(match(categorical, names, "categorical"), True)
    labels = per_column(options.value_labels, names, "value_labels")
    is_category |= dict.fromkeys(labels, True)

    records, crowded, text = {}, [], {name for name in names if is_text(frame[name])}
    for name in names if columns is None else match(columns, names, "columns"):
        if name not in by_name and (name in reserved or bookkeeping(name, frame[name])):
            continue
        if not done and not is_category.get(name) and name not in as_text:
            parse_text(frame, name, codes)
        column, plain = blank_codes(frame[name], codes.na.get(name)), Variable(name=name)
        column = with_labels(column, labels[name]) if name in labels else column
        flagged = plain.knows_detection(frame.columns)
        coded = not is_number(column) or (not flagged and holds_category_codes(column))
        if not is_category.get(name, coded):
            as_read = ColumnRecord(name=name, knows_detection=flagged, substitute=plain.substitute)
            records[name] = replace(done.get(name, as_read), categorical=False)
        elif column.nunique() <= MOST_LEVELS:
            records[name] = replace(done.get(name, ColumnRecord(name=name)), categorical=True)
        elif name in by_name:
            raise too_many_levels(name, column.nunique())
        else:
            crowded.append(name)

    if not records:
        raise ValueError(f"Nothing to describe among {listed(names)}. Name {spell('columns')}.")
    named = {"categorical": categorical, "continuous": continuous}
    for option, patterns in (named | {"value_labels": list(options.value_labels or ())}).items():
        require_effect(option, patterns, names, [*records, *crowded], "the table's variables")
    if not done:
        declared = [name for name, category in is_category.items() if category]
        require_explained(frame, records, codes, declared)
    return Characteristics(
        records, crowded, {n for n in text if not is_text(frame[n])}, codes, labels
    )


def too_many_levels(name: str, count: int) -> ValueError:
    return ValueError(
        f"Column {name!r} has {count:,} categories, and a table shows at most {MOST_LEVELS}. "
        "Group them, or leave the column out."
    )
