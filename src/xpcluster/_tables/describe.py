"""Table 1: each variable, by cluster and overall."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .blocks import STATISTICS, Block, category_block, numeric_block
from .characteristics import choose_variables
from .checks import Codes
from .columns import Names, as_frame, as_list, is_number, listed, match, per_column
from .comparisons import CATEGORY_TESTS, NUMERIC_TESTS
from .display import Grid, Row
from .groups import find_groups, headings
from .recipe import Prepared, Recipe
from .rounding import fixed, p_value
from .table import Table1


def table1(
    frame: Any,
    labels: Any,
    *,
    columns: Names | None = None,
    categorical: Names | None = None,
    continuous: Names | None = None,
    names: Mapping[str, str] | None = None,
    cluster_names: Mapping[Any, str] | Sequence[str] | None = None,
    stats: Names = ("mean_sd", "median_range"),
    smd: bool = False,
    tests: bool | str | Mapping[str, str] = False,
    clustered: Any = None,
    weights: Any = None,
    na: Any = None,
    real: Any = None,
    digits: int = 3,
    caption: str | None = None,
) -> Table1:
    """Describe each variable by cluster and overall, as a paper's first table does.

    Parameters
    ----------
    frame : data frame or Prepared
        The variables. The result of `prepare` gives its columns in their original units.
    labels : Series, array, list or str
        Each row's cluster, or the name of that column. A Series is aligned by its index. A row
        whose label is -1, missing or absent is in no cluster, and is left out of Overall too.
    columns : str or list of str, optional
        Names or globs, in order. Identifiers, dates and flags are shown only by exact name.
    categorical, continuous : str or list of str, optional
        Settle a numeric column's kind. Otherwise 0/1, and up to seven small whole numbers that
        repeat, are categories.
    names, cluster_names : dict, optional
        Display names, by column and by label. `cluster_names` may be a list, in order.
    stats : str or list of str, default ("mean_sd", "median_range")
        Also "median_iqr", "geometric" and "detected".
    smd : bool, default False
        Add the absolute standardized difference, averaged over pairs of clusters.
    tests : bool, str or dict by column, default False
        Add p-values, each with its test's name. True is Welch's test for numbers, and for
        categories chi-squared, or Fisher's where counts are small. Or choose from "welch",
        "anova", "kruskal", "chi2" and "fisher".
    clustered : Prepared, data frame, or list of str, optional
        What the clusters were made from; ``[]`` if nothing in this table. Required with `tests`:
        clusters differ in those variables by construction, so they get no p-value.
    weights : Series, array, list or str, optional
        Survey weights. A weighted table has no p-values, which would need the survey's design.
    na, real : optional
        As in `prepare`.
    digits : int, default 3
        Significant digits.
    caption : str, optional

    Returns
    -------
    Table1
        With the unrounded `numbers`, and ``to_html``, ``to_markdown``, ``to_latex``, ``to_csv``
        and ``to_docx``.
    """
    stats = as_list(stats)
    if not stats or not set(stats) <= STATISTICS.keys():
        raise ValueError(f"stats must be chosen from {listed(STATISTICS)}, not {stats!r}.")
    if not (isinstance(digits, int) and 1 <= digits <= 12):
        raise ValueError(f"digits must be a whole number from 1 to 12, not {digits!r}.")
    prepared = frame if isinstance(frame, Prepared) else None
    frame = as_frame(frame if prepared is None else prepared.original)
    available = list(frame.columns)
    groups = find_groups(frame, labels, weights)
    titles = headings(groups.labels, cluster_names)
    display = per_column(names, available, "names")

    described = choose_variables(
        frame,
        prepared,
        columns=columns,
        categorical=categorical,
        continuous=continuous,
        reserved=[name for name in (labels, weights) if isinstance(name, str)],
        codes=Codes().extended(available, na, real),
    )
    blocks = {
        name: category_block(column, groups, smd=smd)
        if name not in described.numeric
        else numeric_block(column.to_numpy(), described.below.get(name), groups, stats, digits)
        for name, column in described.columns.items()
    }
    notes = [*groups.notes, *described.notes]

    compared = pd.DataFrame(index=pd.Index(list(blocks), name="variable"))
    if smd:
        compared["smd"] = [block.smd for block in blocks.values()]
        averaged = ", averaged over pairs of clusters" if len(groups.labels) > 2 else ""
        notes.append(f"SMD: absolute standardized mean difference{averaged}.")
    if tests and weights is not None:
        notes.append("No p-values: tests of weighted data need the survey's strata and PSUs.")
    elif tests:
        untested = _clustered(frame, list(blocks), prepared, clustered)
        compared["test"], compared["p"] = zip(
            *_test(blocks, tests, untested, available), strict=True
        )
        if untested:
            notes.append("Clustered variables differ by construction, and are not tested.")

    numbers = [
        (name, level, titles[group], statistic, float(value))
        for name, block in blocks.items()
        for level, group, statistic, value in block.numbers
    ]
    fields = ["variable", "level", "cluster", "statistic", "value"]
    sizes = pd.Series([len(rows) for rows in groups.rows], index=titles, name="n")
    return Table1(
        numbers=pd.DataFrame(numbers, columns=fields, dtype=object).astype({"value": float}),
        sizes=sizes,
        comparisons=compared,
        grid=_lay_out(blocks, sizes, compared, display, caption, notes),
    )


def _clustered(
    frame: pd.DataFrame, shown: Sequence[str], prepared: Prepared | None, clustered: Any
) -> set[str]:
    """Return the shown variables that were clustered, under their own name or another."""
    if prepared is not None:
        return set(shown)
    if clustered is None:
        raise ValueError(
            "Tests need to know what was clustered, since clusters differ in those variables by "
            "construction. Pass clustered= the result of prepare, the clustered frame or its "
            "column names, or [] if none of this table's variables was."
        )
    if isinstance(clustered, Recipe):
        names = clustered.inputs
    elif hasattr(clustered, "columns"):
        names = list(map(str, clustered.columns))
    else:
        names = match(clustered, frame.columns, "clustered")

    sources = [frame[name] for name in names if name in frame]
    made = clustered.original if isinstance(clustered, Prepared) else clustered
    if isinstance(made, pd.DataFrame) and made.index.is_unique and frame.index.is_unique:
        sources += [column.reindex(frame.index) for _, column in made.items()]
    return {
        name
        for name in shown
        if name in names or any(_same_ranks(frame[name], source) for source in sources)
    }


def _same_ranks(a: pd.Series, b: pd.Series) -> bool:
    """Recognise a copy in other units or on the log scale, from a spread of rows."""
    if not (is_number(a) and is_number(b)):
        return False
    step = len(a) // 2000 + 1
    pair = np.column_stack([c.iloc[::step].to_numpy(dtype=float, na_value=np.nan) for c in (a, b)])
    pair = pair[~np.isnan(pair).any(axis=1)]
    if len(pair) < 10 or (pair == pair[0]).all(axis=0).any():
        return False
    return bool(abs(np.corrcoef(pd.DataFrame(pair).rank().T)[0, 1]) > 0.995)


def _test(
    blocks: Mapping[str, Block], tests: Any, untested: set[str], available: Sequence[str]
) -> list[tuple[str, float]]:
    chosen = per_column(None if tests is True else tests, available, "tests")
    results = []
    for name, block in blocks.items():
        test = chosen.get(name)
        fitting = CATEGORY_TESTS if block.categorical else NUMERIC_TESTS
        if tests in NUMERIC_TESTS + CATEGORY_TESTS and test not in fitting:
            test = None  # one test named for all is meant for its own kind of variable
        if test is not None and test not in fitting:
            raise ValueError(f"tests: {name!r} takes one of {listed(fitting)}, not {test!r}.")
        results.append(("clustered", math.nan) if name in untested else block.tested(test))
    return results


def _lay_out(
    blocks: Mapping[str, Block],
    sizes: pd.Series,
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
        rows += [Row(label, (*line, *[""] * len(extra))) for label, *line in block.lines]
    columns = [(title, f"(N={size})") for title, size in sizes.items()]
    return Grid((*columns, *((title, "") for title in extra)), tuple(rows), caption, tuple(notes))
