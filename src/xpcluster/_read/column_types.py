"""From a file's cells to typed columns, with the facts for its `ReadRecord`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import pandas as pd

from .._inputs.columns import is_number, is_text
from .cells import (
    Spelling,
    StrayTextError,
    TypedColumn,
    blank_codes,
    narrow,
    read_text,
    split_codes,
    type_text,
    with_qualifier_column,
)
from .codes import codes_by_column, require_shared_codes_apart
from .dates import from_objects
from .formats import RawTable
from .record import MissingCode, ReadRecord, summed_codes
from .summary_rows import require_participants
from .value_labels import Coding, decode


def type_table(
    table: RawTable,
    spelling: Spelling,
    na: Any,
    text: list[str],
    skip: Sequence[int],
    keep: Sequence[int],
) -> pd.DataFrame:
    frame, noun = table.frame, "column" if table.record.transposed else "row"
    codes, shared = codes_by_column(na, list(frame.columns), "na")
    spellings = dict.fromkeys(frame.columns, spelling)
    typed, errors = type_columns(frame, spellings, codes, text, table.codings, noun)
    # A row of units or summaries is the likelier cause of stray text, so it is named first.
    require_participants(values := values_of(typed), list(errors), skip, keep, noun)
    if errors:
        raise next(iter(errors.values()))
    facts = (fact for column in typed.values() for fact in column.missing_codes)
    given = [fact for fact in facts if fact.reason == "na" and is_number(values[fact.column])]
    require_shared_codes_apart(shared, given, values.__getitem__)
    columns, record = assemble(typed)
    result = pd.DataFrame(columns).reset_index(drop=True)
    (replace(table.record, text=tuple(text)) + record).attach(result)
    return result


def type_columns(
    columns: Mapping[str, pd.Series],
    spellings: Mapping[str, Spelling],
    codes: Mapping[str, Sequence[Any]],
    text: Sequence[str],
    codings: Mapping[str, Coding],
    noun: str = "row",
) -> tuple[dict[str, TypedColumn], dict[str, StrayTextError]]:
    """A column of numbers with stray text stays text, and has an error."""
    typed, errors = {}, {}
    for name, column in columns.items():
        coding, missing, as_text = codings.get(name), codes.get(name, []), name in text
        try:
            typed[name] = _type_column(
                name, column, coding, spellings[name], missing, as_text, noun
            )
        except StrayTextError as error:
            typed[name], errors[name] = TypedColumn(read_text(column, missing)), error
    return typed, errors


def values_of(typed: Mapping[str, TypedColumn]) -> pd.DataFrame:
    return pd.DataFrame({name: column.values for name, column in typed.items()}, copy=False)


def assemble(typed: dict[str, TypedColumn]) -> tuple[dict[str, pd.Series], ReadRecord]:
    """With the qualifiers applied, and a further column for any column's non-detects."""
    for name, beside in pairwise(typed):
        typed[name] = with_qualifier_column(name, typed[name], beside, typed[beside].values)
    columns: dict[str, pd.Series] = {}
    for name, column in typed.items():
        if clash := (column.named(name).keys() - {name}) & typed.keys():
            raise ValueError(
                f"The non-detects of {name!r} need the column name {clash.pop()!r}. "
                "Rename the column that has it."
            )
        columns |= column.named(name)
    return columns, ReadRecord(
        missing_codes=tuple(fact for c in typed.values() for fact in c.missing_codes),
        labelled_values=tuple(fact for c in typed.values() for fact in c.labelled_values),
        qualifiers=tuple(fact for c in typed.values() for fact in c.qualifiers),
    )


def _type_column(
    name: str,
    column: pd.Series,
    coding: Coding | None,
    spelling: Spelling,
    na: Sequence[Any],
    as_text: bool,
    noun: str,
) -> TypedColumn:
    # The user may name a code as the file stores it, or as it reads: 9, or its label "Refused".
    column, named = _blank(name, column, na, coding.labels if coding else {})
    if coding is None:
        typed = TypedColumn(from_objects(column))
    else:
        gone = {fact.value for fact in named}
        labels = {code: label for code, label in coding.labels.items() if code not in gone}
        typed = decode(name, column, replace(coding, labels=labels))
    facts = [*named, *typed.missing_codes]
    if as_text:
        typed = replace(typed, values=read_text(typed.values))
    elif is_text(typed.values):
        typed = type_text(name, typed.values, spelling, f"{noun} {{}}".format)
    elif typed.values.dtype == "float64":
        typed = replace(typed, values=narrow(typed.values))
    values, named = _blank(name, typed.values, na, {}, spared=typed.nondetect)
    return replace(typed, values=values, missing_codes=summed_codes([*facts, *named]))


def _blank(
    name: str,
    column: pd.Series,
    na: Sequence[Any],
    labels: Mapping[Any, str],
    spared: pd.Series | None = None,
) -> tuple[pd.Series, list[MissingCode]]:
    """Turn the user's codes to missing, and count the cells that held each."""
    if not na or column.dtype.kind == "b":
        return column, []
    counted = column if spared is None else column[~spared]  # the 1 of "<1" is no code
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if not (is_number(column) or is_category):
        counted = read_text(counted)
    facts, hit = [], pd.Series(False, column.index)
    for word in split_codes(na)[1]:
        rest = blank_codes(counted, word)
        if len(rows := counted.index[counted.notna() & rest.isna()]):
            counted, hit[rows] = rest, True
            value = next(iter(split_codes(word)[0]), word)
            facts.append(MissingCode(name, value, len(rows), "na", labels.get(value)))
    if not facts:
        return column, []
    blanked = column.mask(hit)
    if is_category:
        levels = column.cat.categories
        blanked = blanked.cat.set_categories(levels[~levels.isin(column[hit])])
    return blanked, facts
