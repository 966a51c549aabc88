"""One variable's block of a Table 1: its numbers, and the lines that show them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._core.rounding import NO_VALUE, percent, significant
from .._distance.quartiles import quartiles
from .._inputs.columns import as_list
from .._inputs.levels import levels_of
from .._prepare.checks import Floats
from .._prepare.record import ColumnRecord
from . import comparisons
from .options import STATISTICS, TableOptions
from .summaries import CategorySummary, NumericSummary
from .tally import Sample


@dataclass(frozen=True)
class Block:
    """It has a column for each cluster that is described, and then one for them together."""

    record: ColumnRecord  # with the counts of the values that it describes
    lines: list[list[str]]  # a label, then a cell for each column
    numbers: list[tuple[Any, int, str, float]]  # level, column, statistic, value
    withheld: bool  # whether some cluster has too few values to show
    smd: Callable[[], float]
    tested: Callable[[str | None], tuple[str, float]]


def numeric_block(
    record: ColumnRecord,
    by_cluster: Mapping[Any, NumericSummary],
    values: Floats,
    sample: Sample,
    options: TableOptions,
) -> Block:
    """`values` are those of the `sample`."""
    stats, digits, min_cell = as_list(options.stats), options.digits, options.min_cell
    shown = {label: each for label, each in by_cluster.items() if each.n >= min_cell}
    overall = sum(shown.values(), NumericSummary())
    columns = [(shown.get(label, NumericSummary()), shown.keys() & {label}) for label in by_cluster]
    found = []
    for summary, labels in [*columns, (overall, shown.keys())]:
        numbers = summary.statistics(quartiles(*sample.pooled(values, list(labels))))
        if "geometric" in stats:
            numbers |= summary.geometric()
        if record.knows_detection:
            numbers["detected"] = summary.percent_detected()
        found.append(numbers)

    lines = []
    for stat in stats:
        label, template = STATISTICS[stat]
        if stat != "detected":
            lines.append([label, *(_cell(template, numbers, digits) for numbers in found)])
        elif record.knows_detection:
            lines.append([label, *(percent(numbers["detected"]) for numbers in found)])
    missing_lines, missing_numbers = _missing_counts(list(by_cluster.values()), overall.n)
    means, sds = ([numbers[key] for numbers in found[:-1]] for key in ("mean", "sd"))

    def tested(test: str | None) -> tuple[str, float]:
        samples = [sample.pooled(values, [label])[0] for label in shown]
        return comparisons.compare_numbers([s.moments for s in shown.values()], samples, test)

    return Block(
        replace(record, substituted=overall.substituted, prefilled=overall.prefilled),
        lines + missing_lines,
        missing_numbers + [(None, at, *item) for at, f in enumerate(found) for item in f.items()],
        any(0 < each.n < min_cell for each in by_cluster.values()),
        partial(comparisons.numeric_smd, means, sds),
        tested,
    )


def category_block(
    record: ColumnRecord, by_cluster: Mapping[Any, CategorySummary], dtype: Any, *, min_cell: int
) -> Block:
    """Count each level. Shares are of the values present, so missing values do not dilute them."""
    withheld = [0 < each.n < min_cell for each in by_cluster.values()]
    shown = [each if each.n >= min_cell else CategorySummary() for each in by_cluster.values()]
    overall = sum(shown, CategorySummary())
    declared = isinstance(dtype, pd.CategoricalDtype) and {*overall.counts} <= {*dtype.categories}
    levels = levels_of(pd.Series(list(overall.counts), dtype=dtype if declared else object))[1]
    counts = np.array([[each.counts[level] for level in levels] for each in [*shown, overall]], int)
    shares = [each.shares(levels) for each in [*shown, overall]]

    missing_lines, numbers = _missing_counts(list(by_cluster.values()), overall.n)
    lines = []
    for at, level in enumerate(levels):
        cells = []
        for column, hidden in enumerate([*withheld, False]):
            count, share = np.nan if hidden else counts[column, at], 100 * shares[column][at]
            numbers += [(level, column, "count", count), (level, column, "percent", share)]
            cells.append(NO_VALUE if hidden else f"{count} ({percent(share)})")
        lines.append([str(level), *cells])
    return Block(
        replace(record, substituted=0, prefilled=0),
        lines + missing_lines,
        numbers,
        any(withheld),
        partial(comparisons.category_smd, shares[:-1]),
        partial(comparisons.compare_counts, counts[:-1]),
    )


def _cell(template: str, numbers: Mapping[str, float], digits: int) -> str:
    used = {key: value for key, value in numbers.items() if f"{{{key}}}" in template}
    cell = template.format_map({key: significant(value, digits) for key, value in used.items()})
    return NO_VALUE if cell.startswith(NO_VALUE) else cell


def _missing_counts(
    clusters: Sequence[NumericSummary | CategorySummary], described: int
) -> tuple[list[list[str]], list[tuple[Any, int, str, float]]]:
    present = [*(each.n for each in clusters), described]
    missing = [each.missing for each in clusters]
    missing.append(sum(missing))
    numbers: list[tuple[Any, int, str, float]] = []
    for column, (n, absent) in enumerate(zip(present, missing, strict=True)):
        numbers += [(None, column, "n", n), (None, column, "missing", absent)]
    return [["Missing, n", *map(str, missing)]] if missing[-1] else [], numbers
