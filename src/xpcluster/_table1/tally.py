"""Each variable's summaries by cluster, gathered from a table or from blocks of one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.ranks import Ranks
from .._prepare.checks import Floats
from .._prepare.selection import MOST_LEVELS
from .._prepare.variable import Cells
from .characteristics import Characteristics, TableRows, too_many_levels
from .groups import Groups
from .summaries import CategorySummary, NumericSummary


class Tally:
    """All that a table shows but its quartiles, which need the rows of a `Sample`."""

    def __init__(self, variables: Characteristics, *, logs: bool) -> None:
        self.variables, self._logs = variables, logs
        self.sizes = Counter[Any]()  # by label, in the order met
        self.weights: Any = Counter()  # likewise; without weights, each row has 1
        self.unclustered = self.weightless = 0
        self.summaries: dict[str, dict[Any, Any]] = {name: {} for name in variables.records}

    def add(self, rows: TableRows, groups: Groups) -> None:
        self.unclustered += groups.unclustered
        self.weightless += groups.weightless
        mass = {label: groups.weights_of(at) for label, at in groups.members.items()}
        self.sizes.update({label: len(at) for label, at in groups.members.items()})
        for label, own in mass.items():
            weight = len(groups.members[label]) if own is None else float(own.sum())
            self.weights[label] += weight
        for name in self.summaries:
            cells = self.variables.cells(rows, name)
            for label, at in groups.members.items():
                summary: Any
                if isinstance(cells, Cells):
                    values, detection = cells.values[at], cells.detection[at]
                    summary = NumericSummary.of(values, detection, mass[label], logs=self._logs)
                else:
                    summary = CategorySummary.of(cells.iloc[at], mass[label])
                self._include(name, label, summary)
            self._require_few_levels(name)

    def join(self, ranks: Ranks) -> None:
        """Add what the other ranks have tallied."""
        everyones = ranks.gather((self.sizes, self.weights, self.summaries))
        self.unclustered, self.weightless = ranks.add(self.unclustered), ranks.add(self.weightless)
        self.sizes, self.weights = Counter(), Counter()
        self.summaries = {name: {} for name in self.summaries}
        for sizes, weights, summaries in everyones:
            self.sizes.update(sizes)
            self.weights.update(weights)
            for name, by_label in summaries.items():
                for label, summary in by_label.items():
                    self._include(name, label, summary)
                self._require_few_levels(name)

    def _include(self, name: str, label: Any, summary: Any) -> None:
        so_far = self.summaries[name]
        so_far[label] = so_far[label] + summary if label in so_far else summary

    def _require_few_levels(self, name: str) -> None:
        if self.variables.records[name].categorical:
            levels = {level for each in self.summaries[name].values() for level in each.counts}
            if len(levels) > MOST_LEVELS:
                raise too_many_levels(name, len(levels))


class Sample:
    """The rows that give the quartiles: all of them, or some of each cluster."""

    def __init__(self, rows: TableRows, groups: Groups, tally: Tally) -> None:
        self.rows, self._groups, self._tally = rows, groups, tally
        self._members = groups.members

    def size(self, labels: Sequence[Any]) -> int:
        return sum(len(self._members.get(label, ())) for label in labels)

    def pooled(self, values: Floats, labels: Sequence[Any]) -> tuple[Floats, Floats | None]:
        """These clusters' values that are present, with weights if they do not count alike."""
        members = {label: self._members[label] for label in labels if label in self._members}
        if not members:
            return np.empty(0), None
        at = np.concatenate(list(members.values()))
        weights = self._groups.weights_of(at)
        stands_for = [self._tally.sizes[label] / len(own) for label, own in members.items()]
        if len(set(stands_for)) > 1:
            factors = np.repeat(stands_for, [len(own) for own in members.values()])
            weights = factors if weights is None else weights * factors
        present = ~np.isnan(values[at])
        return values[at][present], None if weights is None else weights[present]
