"""From rows and labels to a Table 1, whether the rows come whole or in blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import OptionError, spell
from .._core.prose import counted, in_prose, listed
from .._core.ranks import Ranks
from .._core.rounding import NO_VALUE, fixed, p_value
from .._inputs.columns import per_column
from .._prepare.selection import MOST_LEVELS
from .._prepare.statements import on_division, on_measured_values, on_nondetects
from .._prepare.variable import Cells
from .blocks import Block, category_block, numeric_block
from .characteristics import TableRows, choose_variables, frame_of
from .comparisons import KRUSKAL
from .design import PSUs
from .display import Grid, Row
from .groups import Groups, headings
from .options import TableOptions, asks_for
from .p_values import DERIVED, chosen_tests, untestable
from .result import Table1
from .survey_tally import SurveyTally
from .tally import Sample, Tally


class Tabulation:
    """Some rows settle the variables, `add` takes every row, and `table` takes the quartiles' rows.

    For a table in memory, all three are given all the rows. With a `design`, the groups that `add`
    takes have PSUs.
    """

    def __init__(
        self,
        rows: TableRows,
        options: TableOptions,
        *,
        weighted: bool,
        design: bool = False,
        reserved: Sequence[str] = (),
    ) -> None:
        self._options, self._weighted = options, weighted
        available = list(frame_of(rows).columns)
        variables = choose_variables(rows, options, reserved)
        self.records = variables.records
        divisors = [each.divide_by for each in self.records.values() if each.divide_by]
        self._display = per_column(options.names, [*available, *divisors], "names")
        if options.tests and weighted and not design:
            raise OptionError(
                "tests",
                ": p-values for weighted data need the survey's strata and PSUs. Give "
                f"{spell('strata')} and {spell('psu')}, or leave out the tests. If the rows were "
                "sampled one by one, their id is the PSU.",
            )
        self._tests = chosen_tests(options.tests, self.records, available)
        if design and (named := next(filter(None, self._tests.values()), None)):
            raise OptionError(
                "tests",
                f": {named!r} would ignore the survey's design. Name no test: means then get "
                "Wald's, and categories Rao and Scott's.",
            )
        self._untested = untestable(rows, list(self._tests), options.clustered)
        self._stats = options.statistics(available)
        self._tally = Tally(variables, logs=asks_for("geometric", options.stats))
        tested = [name for name in self._tests if name not in self._untested]
        self._survey = SurveyTally(variables, tested) if design else None

    def add(self, rows: TableRows, groups: Groups) -> None:
        self._tally.add(rows, groups)
        if self._survey:
            self._survey.add(rows, groups)

    def join(self, ranks: Ranks) -> None:
        """Once each rank has added its own rows."""
        self._tally.join(ranks)

    def add_to_design(self, psus: PSUs) -> None:
        """Those of the survey's rows that `add` is not given."""
        assert self._survey
        self._survey.design.add(psus)

    @property
    def labels(self) -> list[Any]:
        """The clusters that have a column."""
        return list(self._tally.sizes)

    @property
    def hides_rows(self) -> bool:
        """Whether it leaves out a few rows or values, which a table of all rows would give back."""
        tally = self._tally
        counts = [each.n for own in tally.summaries.values() for each in own.values()]
        counts += [*tally.sizes.values(), tally.unclustered + tally.weightless]
        return any(0 < count < self._options.min_cell for count in counts)

    def table(self, rows: TableRows, groups: Groups, cluster_names: Any) -> Table1:
        options, counts, untested = self._options, self._tally.sizes, self._untested
        sample = Sample(rows, groups, self._tally)
        labels = list(dict.fromkeys([*groups.members, *counts]))
        if not labels:
            raise ValueError(
                "No row is in a cluster: every label is -1 or missing, or has weight 0."
            )
        if self._survey:
            self._survey.design.require_two_psus()
        titles = headings(labels, cluster_names)
        described = [label for label in labels if counts[label] >= options.min_cell]
        # For each column of a block, its place in the table. Overall is last in both.
        places = [*map(labels.index, described), len(labels)]
        blocks = {name: self._block(name, described, sample) for name in self.records}

        compared = pd.DataFrame(index=pd.Index(list(blocks), name="variable"))
        if options.smd:
            compared["smd"] = [block.smd() for block in blocks.values()]
        if self._tests:
            results = [
                (untested[name], math.nan)
                if name in untested
                else self._tested(name, block, described)
                for name, block in blocks.items()
            ]
            compared["test"], compared["p"] = zip(*results, strict=True)

        numbers = [
            (name, level, titles[places[column]], statistic, float(value))
            for name, block in blocks.items()
            for level, column, statistic, value in block.numbers
        ]
        fields = ["variable", "level", "cluster", "statistic", "value"]
        overall = sum(counts[label] for label in described)
        sizes = pd.Series([*(counts[label] for label in labels), overall], index=titles, name="n")
        small = [title for at, title in enumerate(titles) if at not in places]
        shares, tests = self._shares(labels).set_axis(titles[:-1]), set(compared.get("test", ()))
        stats = [s for n, r in self.records.items() if not r.categorical for s in self._stats[n]]
        notes = (
            *self._notes_on_rows(blocks, described, sample.size(described), small, compared),
            *(self._survey.notes(shares, tests, stats) if self._survey else ()),
            *self._notes_on_variables(blocks, len(described)),
        )
        return Table1(
            numbers=pd.DataFrame(numbers, columns=fields, dtype=object).astype({"value": float}),
            sizes=sizes,
            comparisons=compared,
            shares=shares.rename_axis("cluster"),
            grid=_lay_out(blocks, sizes, places, compared, self._display, options.caption, notes),
        )

    def _tested(self, name: str, block: Block, labels: Sequence[Any]) -> tuple[str, float]:
        if not self._survey:
            return block.tested(self._tests[name])
        summaries, least = self._tally.summaries[name], self._options.min_cell
        shown = {label: summaries[label] for label in labels if summaries[label].n >= least}
        return self._survey.tested(name, shown)

    def _shares(self, labels: Sequence[Any]) -> pd.DataFrame:
        weights = np.array([self._tally.weights[label] for label in labels], float)
        shares = weights / weights.sum()
        if self._survey:
            errors = self._survey.share_errors(labels)
        elif self._weighted:  # weights alone do not say how the rows were sampled
            errors = np.full(len(labels), np.nan)
        else:
            errors = np.sqrt(shares * (1 - shares) / weights.sum())
        return pd.DataFrame({"share": shares, "se": errors})

    def _block(self, name: str, labels: Sequence[Any], sample: Sample) -> Block:
        record, options = self.records[name], self._options
        summaries = {label: self._tally.summaries[name][label] for label in labels}
        cells = self._tally.variables.cells(sample.rows, name)
        if not isinstance(cells, Cells):
            return category_block(record, summaries, cells.dtype, min_cell=options.min_cell)
        return numeric_block(
            record, summaries, cells.values, sample, replace(options, stats=self._stats[name])
        )

    def _notes_on_rows(
        self,
        blocks: Mapping[str, Block],
        described: Sequence[Any],
        drawn: int,
        small: Sequence[str],
        compared: pd.DataFrame,
    ) -> Iterator[str]:
        tally, least = self._tally, self._options.min_cell
        total = sum(tally.sizes[each] for each in described)
        if drawn < total and not all(record.categorical for record in self.records.values()):
            ranked = f" and {KRUSKAL} tests" * (KRUSKAL in set(compared.get("test", ())))
            yield (
                f"Medians and quartiles{ranked} are from a random sample of {drawn:,} of the "
                f"{total:,} rows, drawn within each cluster. All other figures are of all rows."
            )
        if tally.unclustered:
            yield f"Not shown: {counted(tally.unclustered, 'row')} in no cluster."
        if tally.weightless:
            yield f"Not shown: {counted(tally.weightless, 'row')} with a weight of 0."
        if small:
            yield (
                f"Only the count is shown for a cluster of under {least} rows ({in_prose(small)}), "
                "and its rows are not in Overall."
            )
        if few := [self._display.get(name, name) for name, b in blocks.items() if b.withheld]:
            yield (
                f"Where a cluster has under {least} values of a variable ({in_prose(few, 8)}), "
                "they are not described, in the cluster or in Overall."
            )
        if self._weighted:
            yield "Statistics and percentages are weighted; counts are not."

    def _notes_on_variables(self, blocks: Mapping[str, Block], clusters: int) -> Iterator[str]:
        records, display = [block.record for block in blocks.values()], self._display
        yield from on_nondetects(records, display)
        yield from on_division(records, display)
        yield from on_measured_values(records, display)
        if crowded := self._tally.variables.crowded:
            yield f"Not shown, having over {MOST_LEVELS} categories: {listed(crowded)}."
        if self._options.smd:
            averaged = ", averaged over pairs of clusters" if clusters > 2 else ""
            unlogged = " It compares arithmetic means, with no log taken." * any(
                record.logged for record in records
            )
            yield f"SMD: absolute standardized mean difference{averaged}.{unlogged}"
        if any(why != DERIVED for why in self._untested.values()):
            yield "Variables used in the clustering differ by construction, and are not tested."
        if derived := [display.get(n, n) for n, why in self._untested.items() if why == DERIVED]:
            yield (
                "Not tested, since the values follow those that were clustered as a copy in other "
                f"units, a grouping or a sum does: {in_prose(derived)}."
            )


def require_detected_to_show(stats: Any, tabulations: Sequence[Tabulation]) -> None:
    records = (record for each in tabulations for record in each.records.values())
    if asks_for("detected", stats) and not any(record.knows_detection for record in records):
        raise OptionError(
            "stats",
            ": no variable has a detection limit or a flag, so 'detected' would show nothing. "
            f"Leave it out, or give {spell('limits')} or {spell('flags')} when preparing.",
        )


def _lay_out(
    blocks: Mapping[str, Block],
    sizes: pd.Series,
    places: Sequence[int],
    compared: pd.DataFrame,
    display: Mapping[str, str],
    caption: str | None,
    notes: Sequence[str],
) -> Grid:
    extra = {}
    if "smd" in compared:
        extra["SMD"] = [fixed(value, 3) for value in compared["smd"]]
    if "p" in compared:
        extra["P value"] = [p_value(value) for value in compared["p"]]
        extra["Test"] = list(compared["test"])
    rows = []
    for at, (name, block) in enumerate(blocks.items()):
        cells = [""] * len(sizes) + [column[at] for column in extra.values()]
        rows.append(Row(str(display.get(name, name)), tuple(cells), heading=True))
        for label, *line in block.lines:
            placed = dict(zip(places, line, strict=True))
            cells = [placed.get(place, NO_VALUE) for place in range(len(sizes))]
            rows.append(Row(label, (*cells, *[""] * len(extra))))
    columns = [(title, f"(N={size})") for title, size in sizes.items()]
    return Grid((*columns, *((title, "") for title in extra)), tuple(rows), caption, tuple(notes))
