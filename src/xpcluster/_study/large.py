"""Preparing a file that does not fit in memory.

One pass draws a sample, which settles the columns. A second writes the transformed rows to a
scratch file and adds up their record and moments, so that counts, means and standard deviations
are those of all rows. The scratch file is then scaled in place. Once the clusters are known, the
sample is drawn again, from each of them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO

import numpy as np
import pandas as pd

from .._core import memory
from .._core.devices import HOST, HostArray
from .._core.options import spell
from .._core.progress import track
from .._distance.moments import Moments
from .._inputs.columns import as_frame, is_number
from .._inputs.sampling import sample_by_cluster
from .._prepare.adjusted import adjust
from .._prepare.prepare import fit_recipe
from .._prepare.recipe import Prepared, Recipe
from .._prepare.record import Reason, Record
from .._prepare.variable import Variable, implied_flags
from .._read.cells import blank_codes
from .._read.codes import Codes
from .cohort import Cohort, cohort_of, declared_codes, require_comparable, steps_of
from .output import File, scratch_file
from .plan import Plan
from .sources import BYTES_PER_CELL, Source, block_rows

_SAMPLE_ROWS = 100_000
_FEWEST_SAMPLE_ROWS = 1_000
_FEWEST_FROM_A_CLUSTER = 20


def gather_large(source: Source, plan: Plan, out: File | None) -> tuple[Cohort, HostArray]:
    """The cohort, and its prepared rows as a read-only map of a scratch file near `out`.

    Until `with_sample_of_each_cluster`, its rows shown are a sample and each column's extremes.
    """
    # Categories and missing values are scored by Gower's distance, which needs the rows in memory.
    if (not plan.method.streams or plan.method.takes_mixed) and plan.micro_clusters is None:
        needed = memory.in_words(source.n * len(source.columns) * BYTES_PER_CELL)
        raise MemoryError(
            f"{plan.method.name} needs all of {source.name} in memory, about {needed}, and "
            f"{memory.in_words(memory.budget(HOST))} may be used. Use "
            f"{spell('method', 'kmeans')}, or {spell('method', 'ward')} with "
            f"{spell('micro_clusters', 2000)} for an approximate tree."
        )
    random = np.random.default_rng(plan.seed)
    drawn = np.sort(random.choice(source.n, _sample_size(source), replace=False))
    sample, extremes, counters = _survey(source, plan, drawn)

    # With each column's extremes at hand, a rare code is seen and a rare value is not constant.
    telling = as_frame(pd.concat([sample, extremes[~extremes.index.isin(drawn)]]))
    steps = steps_of(plan, source, dict.fromkeys(counters, Reason.ROW_COUNTER))
    screen = partial(_count_detects, source) if steps.min_detected else None
    with errors_about_sample(len(telling)):
        draft = fit_recipe(telling, steps, screen)
    require_comparable(draft, plan)
    with scratch_file(out, 8 * source.n * len(draft.variables)) as file:
        kept, record, moments = _write_rows(source, draft, file)
        rows = np.memmap(file, np.float64, "r+", shape=(record.kept, len(draft.variables)))
    rows.filename = "scratch"  # a map without a name is not taken to be on disk

    # A median stays that of the sample.
    variables = tuple(
        v.fitted(
            moments[v.name], record.kept, draft.missing, scale=record.columns[v.name].standardized
        )
        for v in draft.variables
    )
    _scale_in_place(rows, variables)
    rows.flags.writeable = False
    recipe = Recipe(variables, draft.missing, draft.codes)
    return replace(cohort_of(draft, telling, plan), recipe=recipe, record=record, kept=kept), rows


@contextmanager
def errors_about_sample(rows: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error} (Any count here is of {rows:,} of the rows.)") from None


def with_sample_of_each_cluster(
    source: Source, cohort: Cohort, labels: HostArray, plan: Plan
) -> Cohort:
    size = _sample_size(source)
    floor = max(_FEWEST_FROM_A_CLUSTER, size // (10 * int(labels.max())))
    positions, _ = sample_by_cluster(labels, size, plan.seed, at_least=floor)
    parts = []
    for part, block in clustered_blocks("sampling", source, cohort, plan):
        first, last = np.searchsorted(positions, [part.start, part.stop])
        parts.append(block.iloc[positions[first:last] - part.start])
    raw = as_frame(pd.concat([part for part in parts if len(part)]))
    return replace(cohort, shown=replayed(cohort.recipe, raw), raw=raw, positions=positions)


def clustered_blocks(
    task: str, source: Source, cohort: Cohort, plan: Plan
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """The clustered rows as they are in the file, each block with its place among them."""
    columns = source.columns if plan.reads_more else inputs_of(cohort.recipe, source.columns)
    first = 0
    for span, block in _tracked(task, source, columns):
        rows = as_frame(block[cohort.kept[span]])
        if len(rows):
            yield slice(first, first + len(rows)), rows
        first += len(rows)


def replayed(recipe: Recipe, block: pd.DataFrame) -> Prepared:
    return recipe._replay(as_frame(block), recipe.codes)


def inputs_of(recipe: Recipe, available: Sequence[str]) -> list[str]:
    """The columns that a recipe reads, with the flags that it finds by their names."""
    flags = {flag for name in recipe.inputs for flag in implied_flags(name)}
    return [name for name in available if name in flags or name in recipe.inputs]


def _sample_size(source: Source) -> int:
    room = memory.budget(HOST) // (BYTES_PER_CELL * len(source.columns))
    return min(source.n, max(_FEWEST_SAMPLE_ROWS, min(_SAMPLE_ROWS, room)))


def _tracked(
    task: str, source: Source, columns: Sequence[str]
) -> Iterator[tuple[slice, pd.DataFrame]]:
    with track(task, source.n) as advance:
        for span, block in source.blocks(columns):
            yield span, block
            advance(len(block))


def _survey(
    source: Source, plan: Plan, drawn: HostArray
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The rows drawn, rows with each column's extremes and codes, and any row counters."""
    codes = declared_codes(source.columns, plan)
    parts, extremes, whole = [], pd.DataFrame(), set(source.columns)

    def ends(rows: pd.DataFrame) -> pd.DataFrame:
        at: set[int] = set()
        for name, column in rows.items():
            if is_number(column):
                rest = blank_codes(column, codes.na.get(name))
                # Three at each end, since a repeat is what gives some codes away.
                at.update(rest.nsmallest(3).index, rest.nlargest(3).index)
                at.update(column[rest.isna()].drop_duplicates().index)
        return rows.loc[sorted(at)]

    for span, block in _tracked("reading", source, source.columns):
        first, last = np.searchsorted(drawn, [span.start, span.stop])
        parts.append(block.iloc[drawn[first:last] - span.start])
        extremes = ends(pd.concat([extremes, ends(block)])) if len(extremes) else ends(block)
        with np.errstate(invalid="ignore"):
            whole = {n for n in whole if is_number(block[n]) and (block[n] % 1 == 0).all()}
    sample = pd.concat([part for part in parts if len(part)])
    counters = [
        name
        for name in whole
        if float(extremes[name].max()) - float(extremes[name].min()) < 2 * source.n
        and sample[name].is_unique
    ]
    return sample, extremes, counters


def _count_detects(source: Source, variables: Sequence[Variable], codes: Codes) -> pd.DataFrame:
    columns = inputs_of(Recipe(tuple(variables), "keep", codes), source.columns)
    blocks = _tracked("screening", source, columns)
    return sum(adjust(as_frame(block), variables, codes).detection_counts() for _, block in blocks)


def _write_rows(
    source: Source, draft: Prepared, file: IO[bytes]
) -> tuple[HostArray, Record, dict[str, Moments]]:
    """Write the rows kept, logged but not imputed. Add up their record and their moments."""
    bare = tuple(replace(v, fill=None, center=0.0, scale=1.0) for v in draft.variables)
    recipe = Recipe(bare, draft.missing, draft.codes)
    kept, moments = np.empty(source.n, bool), dict.fromkeys(recipe.columns, Moments())
    record = draft._record.of_no_rows()
    for span, block in _tracked("preparing", source, inputs_of(recipe, source.columns)):
        part = replayed(recipe, block)
        kept[span] = part.kept
        record += part._record
        file.write(np.ascontiguousarray(part.data.to_numpy(np.float64)).data)
        for name, column in part.data.items():
            moments[name] += Moments.of(column.to_numpy())
    return kept, record, moments


def _scale_in_place(rows: HostArray, variables: Sequence[Variable]) -> None:
    center, scale, fill = np.array([(v.center, v.scale, v.fill) for v in variables], float).T
    for first, last in memory.spans(len(rows), block_rows(len(variables))):
        block = rows[first:last]
        block[...] = (np.where(np.isnan(block), fill, block) - center) / scale
