"""What was really done to a table's columns and rows.

Every footnote, caution and methods sentence about the data is written from this, and never from
an option, which may have had no effect. The records of consecutive blocks add up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import Any

from .._read.record import MissingCode, summed_codes
from .rules import Composition, ScaledBy


class Detection(IntEnum):
    """What a cell holds."""

    MEASURED = 0  # or missing
    SUBSTITUTED = 1  # a non-detect, which we replaced by a fraction of its limit
    PREFILLED = 2  # a non-detect, for which the file held a substitute already


class Reason(Enum):
    """Why a column is not clustered."""

    NOT_ASKED = "not in the columns asked for"
    NOT_IN_RECIPE = "not among the recipe's columns"
    EXCLUDED = "left out on request"
    ID = "the id"
    COVARIATE = "named as a covariate"
    WEIGHT = "the weight"
    DESIGN = "the stratum or PSU"
    LIMITS = "used for limits"
    FLAGS = "used for flags"
    DIVISOR = "used for divide_by"
    FLAG = "a non-detect flag"
    SURVEY_DESIGN = "named like a survey's weight or design variable"
    IDENTIFIER = "named like an identifier"
    COORDINATE = "a coordinate or key, or constant along a dimension"
    OFF_GRID = "on another grid"
    DATE = "a date or time"
    ROW_COUNTER = "a row counter"
    TEXT = "text or categories, not numbers"
    CATEGORY_CODES = "taken for codes of categories"
    EMPTY = "empty"
    CONSTANT = "constant"
    CONSTANT_IN_ROWS_KEPT = "constant in the rows kept"
    CONSTANT_IN_WEIGHTED_ROWS = "constant in the rows of positive weight"
    NEVER_DETECTED = "never detected"
    RARELY_DETECTED = "rarely detected"


# The reasons that depend on a column's values, which a methods section must report.
SCREENED = (
    Reason.EMPTY,
    Reason.CONSTANT,
    Reason.CONSTANT_IN_ROWS_KEPT,
    Reason.CONSTANT_IN_WEIGHTED_ROWS,
    Reason.NEVER_DETECTED,
    Reason.RARELY_DETECTED,
)


@dataclass(frozen=True)
class LeftOut:
    reason: Reason
    detected: float = 0.0  # if it is rarely detected: this share, under the one `required`
    required: float = 0.0

    def __str__(self) -> str:
        if self.reason is not Reason.RARELY_DETECTED:
            return self.reason.value
        found, required = 100 * self.detected, 100 * self.required
        places = next((p for p in range(1, 12) if round(found, p) < required), 12)
        return f"{found:.{places}f}% detected, under the {required:g}% required"


@dataclass(frozen=True, kw_only=True)
class ColumnRecord:
    """The steps that one column went through, and how many of its cells each one changed."""

    name: str
    categorical: bool = False
    knows_detection: bool = False
    substitute: float = 1.0  # the fraction of its limit that a substituted cell became
    divide_by: str | None = None
    floored: bool = False  # it has a rule for zeros or for negative values
    logged: bool = False
    part: Composition | None = None
    standardized: bool = False
    scaled_by: ScaledBy = "sd"
    missing: int = 0
    substituted: int = 0
    limits: tuple[float, ...] = ()  # the least and the greatest, among the cells substituted
    prefilled: int = 0
    negatives: int = 0  # set to 0
    zeros: int = 0  # replaced by half the minimum; the negatives are then among them

    def __add__(self, other: ColumnRecord) -> ColumnRecord:
        counts = {key: getattr(self, key) + getattr(other, key) for key in _COUNTS}
        limits = sorted([*self.limits, *other.limits])
        return replace(self, **counts, limits=(*limits[:1], *limits[-1:]))


_COUNTS: Any = dict.fromkeys(("missing", "substituted", "prefilled", "negatives", "zeros"), 0)


@dataclass(frozen=True, kw_only=True)
class Record:
    rows: int
    excluded_rows: Counter[str]  # by reason
    columns: Mapping[str, ColumnRecord]  # in the rows kept
    divisors: Mapping[str, ColumnRecord]
    missing: str  # what became of the missing values in the rows kept
    codes: tuple[MissingCode, ...]  # in all rows
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    weighted: bool = False  # whether means, medians and SDs were fitted with weights
    weight: str | None = None  # their column, if they came from one
    empty_rows: int = 0  # of those excluded, the ones with no value at all

    @property
    def kept(self) -> int:
        return self.rows - self.excluded_rows.total()

    def of_no_rows(self) -> Record:
        """The same steps, to which the records of blocks can be added."""
        columns, divisors = (
            {name: replace(c, **_COUNTS, limits=()) for name, c in each.items()}
            for each in (self.columns, self.divisors)
        )
        return replace(
            self,
            rows=0,
            empty_rows=0,
            excluded_rows=Counter(),
            columns=columns,
            divisors=divisors,
            codes=(),
        )

    def __add__(self, other: Record) -> Record:
        return replace(
            self,
            rows=self.rows + other.rows,
            empty_rows=self.empty_rows + other.empty_rows,
            excluded_rows=self.excluded_rows + other.excluded_rows,
            columns={name: own + other.columns[name] for name, own in self.columns.items()},
            divisors={name: own + other.divisors[name] for name, own in self.divisors.items()},
            codes=summed_codes([*self.codes, *other.codes]),
        )
