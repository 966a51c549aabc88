"""The unrounded statistics of one variable in one group. Those of blocks of rows add up."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._distance.moments import Moments
from .._inputs.levels import levels_of
from .._prepare.checks import Floats
from .._prepare.record import Detection


@dataclass(frozen=True)
class NumericSummary:
    moments: Moments = field(default_factory=Moments)
    logs: Moments = field(default_factory=Moments)  # only if wanted, and all values are positive
    low: float = math.inf
    high: float = -math.inf
    missing: int = 0
    substituted: int = 0
    prefilled: int = 0
    detected: float = 0.0  # the weight of the values that are not below detection

    @classmethod
    def of(
        cls, values: Floats, detection: NDArray[np.int8], weights: Floats | None, *, logs: bool
    ) -> NumericSummary:
        present = ~np.isnan(values)
        missing = int((~present).sum())
        if not present.any():
            return cls(missing=missing)
        values, detection = values[present], detection[present]
        weights = None if weights is None else weights[present]
        counts = np.bincount(detection, minlength=len(Detection)).tolist()
        return cls(
            Moments.of(values, weights),
            Moments.of(np.log(values), weights) if logs and values.min() > 0 else Moments(),
            float(values.min()),
            float(values.max()),
            missing,
            counts[Detection.SUBSTITUTED],
            counts[Detection.PREFILLED],
            float(np.bincount(detection, weights)[Detection.MEASURED]),
        )

    def __add__(self, other: NumericSummary) -> NumericSummary:
        return NumericSummary(
            self.moments + other.moments,
            self.logs + other.logs,
            min(self.low, other.low),
            max(self.high, other.high),
            self.missing + other.missing,
            self.substituted + other.substituted,
            self.prefilled + other.prefilled,
            self.detected + other.detected,
        )

    @property
    def n(self) -> int:
        return self.moments.n

    def statistics(self, quartiles: dict[str, float]) -> dict[str, float]:
        low, high = (self.low, self.high) if self.n else (math.nan, math.nan)
        moments = {"mean": self.moments.mean, "sd": self.moments.sd}
        return {**moments, "min": low, **quartiles, "max": high}

    def geometric(self) -> dict[str, float]:
        """The geometric mean and SD, which exist only for positive values."""
        logs = self.logs if self.low > 0 else Moments()
        return {"geometric_mean": math.exp(logs.mean), "gsd": math.exp(logs.sd)}

    def percent_detected(self) -> float:
        return 100 * self.detected / self.moments.weight if self.n else math.nan


@dataclass(frozen=True)
class CategorySummary:
    counts: Counter[Any] = field(default_factory=Counter)
    weights: Counter[Any] = field(default_factory=Counter)
    missing: int = 0

    @classmethod
    def of(cls, column: pd.Series, weights: Floats | None) -> CategorySummary:
        codes, levels = levels_of(column)
        present = codes >= 0
        counts, totals = (
            Counter(dict(zip(levels, np.bincount(codes[present], w).tolist(), strict=True)))
            for w in (None, None if weights is None else weights[present])
        )
        return cls(counts, totals, int((~present).sum()))

    def __add__(self, other: CategorySummary) -> CategorySummary:
        return CategorySummary(
            self.counts + other.counts, self.weights + other.weights, self.missing + other.missing
        )

    @property
    def n(self) -> int:
        return self.counts.total()

    def shares(self, levels: list[Any]) -> Floats:
        totals = np.array([self.weights[level] for level in levels], dtype=float)
        return totals / totals.sum() if totals.any() else np.full(len(levels), np.nan)
