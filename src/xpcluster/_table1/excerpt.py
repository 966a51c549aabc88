"""A Table 1 of some of its variables, or with more notes."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from .display import Row
from .result import Table1


def excerpt(table: Table1, names: Sequence[str], families: Mapping[str, str]) -> Table1:
    """These variables, in this order, with a heading wherever a family begins."""
    blocks: list[list[Row]] = []
    for row in table.grid.rows:
        if row.heading:
            blocks.append([])
        blocks[-1].append(row)
    by_name = dict(zip(table.comparisons.index, blocks, strict=True))
    rows: list[Row] = []
    for family, members in itertools.groupby(names, families.get):
        if family is not None:
            rows.append(Row(f"{family}:", ("",) * len(table.grid.columns), heading=True))
        rows += [row for name in members for row in by_name[name]]
    return replace(
        table,
        numbers=table.numbers[table.numbers["variable"].isin(names)],
        comparisons=table.comparisons.loc[list(names)],
        grid=replace(table.grid, rows=tuple(rows)),
    )


def with_notes(table: Table1, notes: Iterable[str]) -> Table1:
    """Ahead of its own."""
    return replace(table, grid=replace(table.grid, notes=(*notes, *table.notes)))
