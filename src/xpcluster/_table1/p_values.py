"""Which variables of a Table 1 get a p-value, and from which test."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from .._core.options import OptionError
from .._core.prose import listed
from .._inputs.columns import match, per_column
from .._prepare.checks import Floats
from .._prepare.recipe import Prepared, Recipe
from .._prepare.record import ColumnRecord
from .._prepare.selection import require_effect
from .._prepare.variable import implied_flags
from .._read.cells import holds_words
from .characteristics import TableRows
from .comparisons import CATEGORY_TESTS, NUMERIC_TESTS
from .derived import grouping_of, same_order, spread_of, weighted_sum_of

# What stands in place of a test's name.
CLUSTERED, DERIVED = "clustered", "derived"


def chosen_tests(
    tests: Any, variables: Mapping[str, ColumnRecord], available: Sequence[str]
) -> dict[str, str | None]:
    """Each variable's test, or None for the usual one of its kind. Empty without `tests`."""
    if not tests:
        return {}
    if isinstance(tests, Mapping):
        require_effect("tests", tests, available, variables, "the table's variables")
    asked, chosen = per_column(None if tests is True else tests, available, "tests"), {}
    for name, record in variables.items():
        test = asked.get(name)
        fitting = CATEGORY_TESTS if record.categorical else NUMERIC_TESTS
        if tests in NUMERIC_TESTS + CATEGORY_TESTS and test not in fitting:
            test = None  # one test named for all is meant for its own kind of variable
        if test is not None and test not in fitting:
            raise OptionError("tests", f": {name!r} takes one of {listed(fitting)}, not {test!r}.")
        chosen[name] = test
    return chosen


def untestable(rows: TableRows, shown: Sequence[str], clustered: Any) -> dict[str, str]:
    """The variables in which clusters differ by construction: `CLUSTERED`, or `DERIVED`."""
    if isinstance(rows, Prepared) or not shown:
        return dict.fromkeys(shown, CLUSTERED)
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
        names = match(clustered, rows.columns, "clustered")
    flags = {flag for name in names for flag in implied_flags(name)}
    found = {name: CLUSTERED for name in shown if name in names}
    found |= {name: DERIVED for name in shown if name in flags and name not in names}

    # As they stand in this table, and as they were clustered.
    sources = [rows[[name for name in names if name in rows]]]
    made = clustered.original if isinstance(clustered, Prepared) else clustered
    if isinstance(made, pd.DataFrame) and made.index.is_unique and rows.index.is_unique:
        sources.append(made.reindex(rows.index))
    spreads = [[v for _, c in each.items() if (v := spread_of(c)) is not None] for each in sources]
    return found | {
        name: DERIVED for name in shown if name not in found and _is_derived(rows[name], spreads)
    }


def _is_derived(column: pd.Series, tables: Sequence[Sequence[Floats]]) -> bool:
    others = [other for table in tables for other in table]
    if holds_words(column) and grouping_of(column, others):
        return True
    if (values := spread_of(column)) is None:
        return False
    return any(same_order(values, other) for other in others) or any(
        weighted_sum_of(values, table) for table in tables if len(table) > 1
    )
