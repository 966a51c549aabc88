"""What the user asked of a Table 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._core.arguments import whole_number
from .._core.options import OptionError
from .._core.prose import listed
from .._core.types import Names
from .._inputs.columns import as_list, per_column, read_iterators_once

# Each statistic's label, and the numbers in its cells.
STATISTICS = {
    "mean_sd": ("Mean (SD)", "{mean} ({sd})"),
    "median_range": ("Median [Min, Max]", "{median} [{min}, {max}]"),
    "median_iqr": ("Median [Q1, Q3]", "{median} [{q1}, {q3}]"),
    "geometric": ("Geometric mean (GSD)", "{geometric_mean} ({gsd})"),
    "detected": ("Detected", ""),
}
USUAL_STATISTICS = ("mean_sd", "median_range")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """As in `table1`."""

    columns: Names | None = None
    categorical: Names | None = None
    continuous: Names | None = None
    names: Mapping[str, str] | None = None
    value_labels: Mapping[str, Mapping[Any, str]] | None = None
    stats: Names | Mapping[str, Names] = USUAL_STATISTICS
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
        for stats in _lists(self.stats):
            if not stats or not set(stats) <= STATISTICS.keys():
                raise OptionError(
                    "stats", f"must be chosen from {listed(STATISTICS)}, not {stats!r}."
                )
        if not (isinstance(self.digits, int) and 1 <= self.digits <= 12):
            raise OptionError(
                "digits", f"must be a whole number from 1 to 12, not {self.digits!r}."
            )
        whole_number(self.min_cell, "min_cell")

    def statistics(self, names: list[str]) -> dict[str, list[str]]:
        """Those of each column."""
        given = self.stats if isinstance(self.stats, Mapping) else {"*": self.stats}
        ordered: dict[str, Any] = {"*": USUAL_STATISTICS, **given}
        return {name: as_list(own) for name, own in per_column(ordered, names, "stats").items()}


def asks_for(statistic: str, stats: Any) -> bool:
    return any(statistic in own for own in _lists(stats))


def _lists(stats: Any) -> list[list[str]]:
    return [as_list(own) for own in (stats.values() if isinstance(stats, Mapping) else [stats])]
