"""What the user asked of a Table 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._core.arguments import whole_number
from .._core.options import OptionError
from .._core.prose import listed
from .._core.types import Names
from .._inputs.columns import as_list, read_iterators_once

# Each statistic's label, and the numbers in its cells.
STATISTICS = {
    "mean_sd": ("Mean (SD)", "{mean} ({sd})"),
    "median_range": ("Median [Min, Max]", "{median} [{min}, {max}]"),
    "median_iqr": ("Median [Q1, Q3]", "{median} [{q1}, {q3}]"),
    "geometric": ("Geometric mean (GSD)", "{geometric_mean} ({gsd})"),
    "detected": ("Detected", ""),
}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """As in `table1`."""

    columns: Names | None = None
    categorical: Names | None = None
    continuous: Names | None = None
    names: Mapping[str, str] | None = None
    stats: Names = ("mean_sd", "median_range")
    smd: bool = False
    tests: bool | str | Mapping[str, str] = False
    clustered: Any = None
    na: Any = None
    real: Any = None
    min_cell: int = 1
    digits: int = 3
    caption: str | None = None

    def __post_init__(self) -> None:
        read_iterators_once(self)
        stats = as_list(self.stats)
        if not stats or not set(stats) <= STATISTICS.keys():
            raise OptionError("stats", f"must be chosen from {listed(STATISTICS)}, not {stats!r}.")
        if not (isinstance(self.digits, int) and 1 <= self.digits <= 12):
            raise OptionError(
                "digits", f"must be a whole number from 1 to 12, not {self.digits!r}."
            )
        whole_number(self.min_cell, "min_cell")
