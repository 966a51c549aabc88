"""One variable's block of a Table 1: its numbers, and the lines that show them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import comparisons, summaries
from .checks import Floats, Mask
from .groups import Groups, levels_of
from .rounding import NO_VALUE, percent, significant

# Each statistic's label, and the numbers in its cells.
STATISTICS = {
    "mean_sd": ("Mean (SD)", "{mean} ({sd})"),
    "median_range": ("Median [Min, Max]", "{median} [{min}, {max}]"),
    "median_iqr": ("Median [Q1, Q3]", "{median} [{q1}, {q3}]"),
    "geometric": ("Geometric mean (GSD)", "{geometric_mean} ({gsd})"),
    "detected": ("Detected", ""),
}


@dataclass(frozen=True)
class Block:
    lines: list[list[str]]  # a label, then a cell for each group
    numbers: list[tuple[Any, int, str, float]]  # level, group, statistic, value
    smd: float
    samples: Any  # what a test compares: values by cluster, or a table of counts
    categorical: bool

    def tested(self, test: str | None) -> tuple[str, float]:
        compare = comparisons.compare_counts if self.categorical else comparisons.compare_numbers
        return compare(self.samples, test)


def numeric_block(
    values: Floats, below: Mask | None, groups: Groups, stats: Sequence[str], digits: int
) -> Block:
    """Summarise measurements. `below` marks non-detects, if the variable has a limit at all."""
    present = ~np.isnan(values)
    samples = groups.split(values, present)
    found = [summaries.describe(sample) for sample in samples]
    if "geometric" in stats:
        found = [f | summaries.geometric(s) for f, s in zip(found, samples, strict=True)]
    if below is not None:
        for numbers, flags in zip(found, groups.split(below, present), strict=True):
            numbers["detected"] = 100 * summaries.shares(flags, 2)[0]

    lines = []
    for stat in stats:
        label, template = STATISTICS[stat]
        if stat != "detected":
            lines.append([label, *(_cell(template, numbers, digits) for numbers in found)])
        elif below is not None:
            lines.append([label, *(percent(numbers["detected"]) for numbers in found)])
    gap_lines, gap_numbers = _gaps(present, groups)
    clusters = found[:-1]
    return Block(
        lines + gap_lines,
        gap_numbers + [(None, g, *item) for g, f in enumerate(found) for item in f.items()],
        comparisons.numeric_smd([f["mean"] for f in clusters], [f["sd"] for f in clusters]),
        [sample.values for sample in samples[:-1]],
        categorical=False,
    )


def category_block(column: pd.Series, groups: Groups, *, smd: bool) -> Block:
    """Count each level. Shares are of the values present, so gaps do not dilute them."""
    shown = np.zeros(len(column), dtype=bool)
    shown[groups.rows[-1]] = True
    codes = np.full(len(column), -1)
    codes[shown], levels = levels_of(column[shown])
    samples = groups.split(codes, codes >= 0)
    counts = np.array([np.bincount(sample.values, minlength=len(levels)) for sample in samples])
    shares = [summaries.shares(sample, len(levels)) for sample in samples]

    gap_lines, numbers = _gaps(codes >= 0, groups)
    lines = []
    for at, level in enumerate(levels):
        cells = []
        for group, (count, share) in enumerate(zip(counts[:, at], shares, strict=True)):
            numbers += [(level, group, "count", count), (level, group, "percent", 100 * share[at])]
            cells.append(f"{count} ({percent(100 * share[at])})")
        lines.append([str(level), *cells])
    difference = comparisons.category_smd(shares[:-1]) if smd else np.nan
    return Block(lines + gap_lines, numbers, difference, counts[:-1], categorical=True)


def _cell(template: str, numbers: Mapping[str, float], digits: int) -> str:
    cell = template.format_map({key: significant(value, digits) for key, value in numbers.items()})
    return NO_VALUE if cell.startswith(NO_VALUE) else cell


def _gaps(
    present: Mask, groups: Groups
) -> tuple[list[list[str]], list[tuple[Any, int, str, float]]]:
    missing = [int((~present[rows]).sum()) for rows in groups.rows]
    numbers: list[tuple[Any, int, str, float]] = []
    for group, (rows, gaps) in enumerate(zip(groups.rows, missing, strict=True)):
        numbers += [(None, group, "n", len(rows) - gaps), (None, group, "missing", gaps)]
    return [["Missing, n", *map(str, missing)]] if missing[-1] else [], numbers
