"""A Table 1 of some of its variables."""

from collections.abc import Sequence
from dataclasses import replace

from .display import Row
from .result import Table1


def excerpt(table: Table1, names: Sequence[str], note: str) -> Table1:
    """These variables, in this order, with a first footnote that says which they are."""
    blocks: list[list[Row]] = []
    for row in table.grid.rows:
        if row.heading:
            blocks.append([])
        blocks[-1].append(row)
    by_name = dict(zip(table.comparisons.index, blocks, strict=True))
    rows = tuple(row for name in names for row in by_name[name])
    return replace(
        table,
        numbers=table.numbers[table.numbers["variable"].isin(names)],
        comparisons=table.comparisons.loc[list(names)],
        grid=replace(table.grid, rows=rows, notes=(note, *table.notes)),
    )
