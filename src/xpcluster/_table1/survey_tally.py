"""What a table's design-based shares and tests need, gathered from it or from blocks of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.rounding import percent
from .._prepare.checks import Floats
from .._prepare.variable import Cells
from .characteristics import Characteristics, TableRows
from .design import Design, PSUTotals
from .groups import Groups
from .summaries import CategorySummary, NumericSummary
from .survey import RAO_SCOTT, WALD, RaoScottTest, WaldTest, shares_and_deviations

# What a reader might take a test of means to have compared.
_UNTESTED = {"median_range": "medians", "median_iqr": "medians", "geometric": "geometric means"}


class SurveyTally:
    def __init__(self, variables: Characteristics, tested: Collection[str]) -> None:
        self.design, self._variables = Design(), variables
        self._weights = PSUTotals(self.design)  # by label
        self._tests: dict[str, Any] = {
            name: (RaoScottTest if variables.records[name].categorical else WaldTest)(self.design)
            for name in tested
        }

    def add(self, rows: TableRows, groups: Groups) -> None:
        assert groups.psus is not None
        assert groups.weights is not None
        psus, weights = self.design.add(groups.psus), groups.weights
        for label, at in groups.members.items():
            self._weights.add(label, psus[at], weights[at])
        for name, test in self._tests.items():
            cells = self._variables.cells(rows, name)
            values = cells.values if isinstance(cells, Cells) else cells.iloc
            for label, at in groups.members.items():
                test.add(label, values[at], weights[at], psus[at])

    def share_errors(self, labels: Sequence[Any]) -> Floats:
        deviations = shares_and_deviations(self.design, self._weights.matrix(labels))[1]
        return np.asarray(np.linalg.norm(deviations, axis=0))

    def tested(self, name: str, summaries: Mapping[Any, Any]) -> tuple[str, float]:
        """The test's name and p-value, among the clusters that have these `summaries`."""
        test, labels = self._tests[name], list(summaries)
        if isinstance(test, WaldTest):
            return test.result(labels, sum(summaries.values(), NumericSummary()).moments.sd)
        assert isinstance(test, RaoScottTest)
        return test.result(labels, list(sum(summaries.values(), CategorySummary()).counts))

    def notes(
        self, shares: pd.DataFrame, tests: Collection[str], stats: Collection[str]
    ) -> Iterator[str]:
        """`tests` names those that were done, and `stats` what is shown."""
        each = (
            f"{title}, {percent(100 * p)} ({percent(100 * se)})"
            for title, p, se in shares.itertuples()
        )
        yield f"Weighted share (standard error) of each cluster: {'; '.join(each)}."
        design, done = self.design, [test for test in (WALD, RAO_SCOTT) if test in tests]
        units = "PSUs" if design.has_psus else "separately sampled rows"
        strata = f" in {design.strata:,} strata" * (design.strata > 1)
        yield (
            f"Standard errors{' and p-values' * bool(done)} are design-based, by Taylor "
            f"linearization, from {design.psus:,} {units}{strata}."
        )
        if WALD in done:
            others = " or ".join(dict.fromkeys(_UNTESTED[s] for s in stats if s in _UNTESTED))
            others = f", not of {others}" * bool(others)
            yield f"{WALD}: Wald test of equal arithmetic means{others}."
        if RAO_SCOTT in done:
            yield (
                f"{RAO_SCOTT}: Pearson's chi-squared test with Rao and Scott's second-order "
                "correction."
            )
