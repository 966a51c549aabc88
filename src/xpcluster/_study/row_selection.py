"""The rows that a study is of: those that meet its conditions, and are in each of its files."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.options import OptionError
from .._inputs.columns import NoColumnError, as_frame
from .._prepare.checks import parse_text
from .._read.cells import blank_codes
from .._read.codes import require_explained
from .._read.record import MissingCode, summed_codes
from .._read.text_dates import holds_dates, read_days
from .cohort import declared_codes
from .ids import as_numbers
from .plan import Plan
from .sources import Exclusion, RowSelection, Source


def select_rows(source: Source, plan: Plan) -> Source:
    present = {} if source.join is None else source.join.present
    if not (plan.where or present):
        return source
    for name in plan.where_columns:
        if name not in source.columns:
            raise NoColumnError("where", name, source.columns)
    whole = np.logical_and.reduce([np.ones(source.n, bool), *present.values()])
    eligible, counts, codes = _meeting_conditions(source, plan, whole)
    selected = eligible.copy()
    for file, has in present.items():
        counts[Exclusion("absent", file)] = int((selected & ~has).sum())
        selected &= has
    counts = dict(zip(counts, source.ranks.sum(np.array([*counts.values()])).tolist(), strict=True))
    if (left := source.total - sum(counts.values())) < 2:
        raise OptionError(
            "where" if plan.where else "id",
            f"leaves {left} of the {source.total:,} rows, and a study needs at least two.",
        )
    return replace(source, selection=RowSelection(selected, eligible, counts, codes))


def _meeting_conditions(
    source: Source, plan: Plan, whole: HostArray
) -> tuple[HostArray, dict[Exclusion, int], tuple[MissingCode, ...]]:
    """A row that is not `whole` may lack a value because a file lacks it, and is left for that."""
    eligible, codes = np.ones(source.n, bool), declared_codes(source.columns, plan)
    counts = Counter(
        {Exclusion(kind, c.text): 0 for c in plan.where for kind in ("unmet", "unknown")}
    )
    names, as_days = plan.where_columns, partial(_days, plan=plan)
    found: list[MissingCode] = []
    for span, block in source.whole_or_blocks(names) if names else ():
        block = as_frame(block)
        for name in names:
            if name in source.id_columns:
                block[name] = as_numbers(block[name])
            elif name not in source.read_record.text:
                parse_text(block, name, codes)
        require_explained(block, [name for name in names if name not in source.id_columns], codes)
        found += codes.found_in(block, names)
        for name in names:
            block[name] = blank_codes(block[name], codes.na.get(name))
        for condition in plan.where:
            holds = condition.holds(block, as_days)
            unmet, unknown = ~holds.fillna(True).to_numpy(bool), holds.isna().to_numpy()
            for kind, out in ("unmet", unmet), ("unknown", unknown & whole[span]):
                counts[Exclusion(kind, condition.text)] += int((eligible[span] & out).sum())
                eligible[span] &= ~out
    for condition in plan.where:
        everyones = source.ranks.gather(condition.met)
        for name, text in {key: None for own in everyones for key in own}:
            if not any(own.get((name, text)) for own in everyones):
                raise OptionError(
                    "where", f": no row has {text!r} in {name!r}. Check the spelling."
                )
    return eligible, dict(counts), summed_codes(source.ranks.chain(found))


def _days(column: pd.Series, plan: Plan) -> pd.Series:
    if not (plan.date_format or holds_dates(column)):
        raise OptionError("where", f": {column.name!r} holds text, which has no order.")
    return read_days(column, plan.date_format)
