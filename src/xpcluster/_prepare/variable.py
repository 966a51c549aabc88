"""One column's way from the file's units to the clustered ones."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import spell
from .._distance.moments import Moments
from .._inputs.columns import is_number, is_text
from .._inputs.names import COMPANION_SUFFIX, nhanes_flag
from .._read.cells import blank_codes
from .._read.codes import Codes
from .checks import Floats, Mask, first_row, measurements
from .imputation import Normal
from .record import Detection
from .rules import Composition, ScaledBy

# What a non-detect becomes, as a fraction of its limit.
SUBSTITUTES = {"sqrt2": 1 / math.sqrt(2), "half": 0.5, "limit": 1.0}


@dataclass(frozen=True)
class Cells:
    """A numeric column after substitution."""

    values: Floats
    detection: NDArray[np.int8]  # a `Detection` for each


@dataclass(frozen=True, kw_only=True)
class Variable:
    """The frozen treatment of one column. The steps run in the order of the fields."""

    name: str
    categorical: bool = False
    flag: str | None = None  # a column that marks non-detects
    prefilled: bool = False  # the cells that it marks hold substitutes already, not their limits
    limit: float | str | None = None  # the detection limit, or a column of them
    substitute: float = SUBSTITUTES["sqrt2"]
    divide_by: str | None = None
    negative_to_zero: bool = False
    zero: float | None = None  # what a zero becomes
    log: bool = False
    normal: Normal | None = None  # to predict missing values from the other columns
    part: Composition | None = None  # a part's `log` is false, though a log-ratio needs one
    fill: float | None = None  # for missing values, after the log
    center: float = 0.0
    scale: float = 1.0
    scaled_by: ScaledBy = "sd"

    @property
    def inputs(self) -> list[str]:
        """The columns that this one is made from."""
        named = (self.name, self.flag, self.limit, self.divide_by)
        return [name for name in named if isinstance(name, str)]

    @property
    def divisor(self) -> Variable | None:
        if self.divide_by is None:
            return None
        return Variable(name=self.divide_by, substitute=self.substitute)

    @property
    def must_be_positive(self) -> bool:
        """Or, for a share, at least 0. Only such columns have rules for zeros and negatives."""
        return self.log or self.part is not None

    def knows_detection(self, columns: Collection[str]) -> bool:
        """Whether anything tells this column's non-detects from its other values."""
        marks = (self.flag, *implied_flags(self.name))
        return not self.categorical and (self.limit is not None or any(m in columns for m in marks))

    def categories(self, frame: pd.DataFrame, codes: Codes) -> pd.Series:
        column = blank_codes(frame[self.name], codes.na.get(self.name))
        return column.astype("category") if is_number(column) or is_text(column) else column

    def substituted(self, frame: pd.DataFrame, codes: Codes) -> Cells:
        values = measurements(frame, self.name, codes)
        limits = np.full(len(values), np.nan)
        if isinstance(self.limit, str):
            limits = measurements(frame, self.limit, codes)
        elif self.limit is not None:
            limits[:] = self.limit
        below = values < limits

        # NHANES has substituted already. Such cells change only if their limit is given.
        survey_flag = nhanes_flag(self.name)
        filled = marked(frame, survey_flag, codes)
        flagged = marked(frame, self.flag, codes)
        if self.prefilled or self.flag == survey_flag:
            filled, flagged = filled | flagged, np.zeros_like(flagged)
        flagged |= filled & ~np.isnan(limits)
        # A cell written "<0.05" states its own limit. So does a flagged cell, failing another.
        written = marked(frame, self.name + COMPANION_SUFFIX, codes)
        own = (written & ~np.isnan(values)) | (flagged & np.isnan(limits))
        limits = np.where(own, values, limits)
        below |= flagged | written

        if (unknown := below & ~(limits > 0)).any():
            raise ValueError(
                f"Column {self.name!r} is below detection in {first_row(frame, unknown)}, but has "
                f"no positive limit there. Give one with {spell('limits', {self.name: ...})}, or "
                "write the cells as '<limit'."
            )
        detection = np.full(len(values), Detection.MEASURED, np.int8)
        detection[filled & ~np.isnan(values)] = Detection.PREFILLED
        detection[below] = Detection.SUBSTITUTED
        return Cells(np.where(below, limits * self.substitute, values), detection)

    def divided(self, values: Floats, divisor: Floats, rows: pd.DataFrame) -> Floats:
        if (wrong := divisor <= 0).any():
            raise ValueError(
                f"Cannot divide by {self.divide_by!r}: it is {divisor[wrong][0]:g} in "
                f"{first_row(rows, wrong)}. Correct the value, or make it missing."
            )
        with np.errstate(over="ignore"):
            return self.finite(values / divisor, rows)

    def logged(self, values: Floats, rows: pd.DataFrame, *, fitting: bool = False) -> Floats:
        """After the rules for negative values and zeros."""
        if self.negative_to_zero:
            values = np.maximum(values, 0)
        if self.zero is not None:
            values = np.where(values == 0, self.zero, values)
        if not self.must_be_positive:
            return values
        share = self.part == "shares"
        if (wrong := values < 0 if share else values <= 0).any():
            value = values[wrong][0]
            raise ValueError(
                f"Column {self.name!r} is {value:g} in {first_row(rows, wrong)}, which has no "
                f"{'share' if share else 'log'}. If that means below the detection limit, give the "
                f"limit ({spell('limits', {self.name: ...})}, or cells written as '<0.05'); if it "
                f"means missing, use {spell('na')}{self._remedies(values) if fitting else ''}."
            )
        return values if share else np.log(values)

    def _remedies(self, values: Floats) -> str:
        """Those that a frozen recipe no longer has."""
        rules = [spell("negatives", "zero")] * bool((values < 0).any())
        rules += [spell("zeros", "half-minimum")] * (self.zero is None and self.part != "shares")
        return (
            f"; if it is a reading near an unknown limit, use {' with '.join(rules)}; otherwise "
            f"name only the other columns in {spell('parts' if self.part else 'log')}"
        )

    def fitted(
        self, seen: Moments, rows: int, missing: str, *, scale: bool, weight: float | None = None
    ) -> Variable:
        """With the mean and SD of so many rows, of which some have the logged values `seen`.

        With weights, `rows` counts those that have any, and `weight` is their total.
        """
        fill = seen.mean if missing == "mean" else self.fill
        if not scale:
            return replace(self, fill=fill)
        unseen = max(0, (rows if weight is None else weight) - seen.weight)
        every = seen if fill is None else seen + Moments(rows - seen.n, unseen, fill)
        if not 0 < every.sd < math.inf:
            raise ValueError(
                f"Column {self.name!r} cannot be scaled: its SD overflows or rounds to 0. Change "
                f"its unit, or leave it out of {spell('columns')}."
            )
        return replace(self, fill=fill, center=every.mean, scale=every.sd)

    def filled(self, values: Floats) -> Floats:
        return values if self.fill is None else np.where(np.isnan(values), self.fill, values)

    def scaled(self, values: Floats, rows: pd.DataFrame) -> Floats:
        with np.errstate(over="ignore"):
            return self.finite((values - self.center) / self.scale, rows)

    def finite(self, values: Floats, rows: pd.DataFrame) -> Floats:
        if (wrong := np.isinf(values)).any():
            raise ValueError(
                f"Column {self.name!r} overflows in {first_row(rows, wrong)}. Check its unit."
            )
        return values


def implied_flags(name: str) -> tuple[str, str | None]:
    """The names under which a column's non-detect flags are found unasked."""
    return name + COMPANION_SUFFIX, nhanes_flag(name)


def marked(frame: pd.DataFrame, flag: str | None, codes: Codes) -> Mask:
    if flag is None or flag not in frame:
        return np.zeros(len(frame), dtype=bool)
    missing = [code for code in codes.na.get(flag, ()) if code != 1]
    marks = measurements(frame, flag, Codes({flag: missing}))
    if (odd := (marks != 0) & (marks != 1) & ~np.isnan(marks)).any():
        raise ValueError(
            f"Flag column {flag!r} is {marks[odd][0]:g} in {first_row(frame, odd)}. "
            "Recode it as 1 or True below detection, and 0 or False otherwise."
        )
    return marks == 1
