"""Preparing a table that does not fit in memory, or is spread over ranks.

One pass draws a sample, which settles the columns. A second writes the transformed rows to a
scratch file and adds up their record and moments, so that counts, means and standard deviations
are those of all rows. The scratch file is then scaled in place. Once the clusters are known, the
sample is drawn again, from each of them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._cluster.methods import METHODS
from .._core import memory
from .._core.devices import HOST, HostArray
from .._core.options import OptionError, spell
from .._core.progress import track
from .._core.prose import listed
from .._core.ranks import ALONE
from .._core.rows import Rows
from .._core.scratch import ScratchArray, ScratchFile
from .._core.sources import from_scratch
from .._distance.moments import Moments
from .._inputs.arrays import Data, check_array
from .._inputs.columns import as_frame, is_number
from .._inputs.labels import check_labels
from .._inputs.lazy_table import BYTES_PER_CELL, block_rows
from .._inputs.output_format import OutputFormat
from .._inputs.sampling import sample_by_cluster
from .._prepare.adjusted import adjust
from .._prepare.fitting import half_minimum
from .._prepare.prepare import fit_recipe
from .._prepare.recipe import Prepared, Recipe
from .._prepare.record import Reason, Record
from .._prepare.selection import require_one_table
from .._prepare.variable import Variable, implied_flags
from .._read.cells import blank_codes
from .._read.codes import Codes
from .cohort import Cohort, cohort_of, declared_codes, require_comparable, steps_of
from .medians import column_medians
from .plan import Plan
from .sources import Source

_SAMPLE_ROWS = 100_000
_FEWEST_SAMPLE_ROWS = 1_000
_FEWEST_FROM_A_CLUSTER = 20


def gather_large(source: Source, plan: Plan) -> tuple[Cohort, Data]:
    """The cohort, and this rank's prepared rows in a scratch file.

    Until `with_sample_of_each_cluster`, its rows shown are a sample and each column's extremes.
    """
    random, ranks = np.random.default_rng(plan.seed), source.ranks
    drawn = np.sort(random.choice(source.total_selected, _sample_size(source), replace=False))
    sample, extremes, counters = _survey(source, plan, drawn)

    # With each column's extremes at hand, a rare code is seen and a rare value is not constant.
    telling = as_frame(pd.concat([sample, extremes[~extremes.index.isin(sample.index)]]))
    source.read_record.attach(telling)
    steps = steps_of(plan, source, dict.fromkeys(counters, Reason.ROW_COUNTER))
    require_one_table(steps)
    screen = partial(_count_detects, source) if steps.min_detected else None
    with errors_about_sample(len(telling), source.total_selected):
        draft = fit_recipe(telling, steps, screen)
    require_comparable(draft, plan)
    if categories := [v.name for v in draft.variables if v.categorical]:
        raise ValueError(
            f"Categories ({listed(categories)}) are clustered only in a table that one process has "
            f"in memory. Name them in {spell('covariates')}."
        )
    if any(v.zero for v in draft.variables):
        draft = replace(draft, variables=_with_half_minima(source, draft))
    cohort = cohort_of(draft, telling, source, plan)
    kept, record, moments, rows = _write_rows(source, draft, cohort.record)
    if draft.missing == "keep" and any(column.missing for column in record.columns.values()):
        raise ValueError(
            "Missing values are kept only in a table that one process has in memory. Use "
            f"{spell('missing', 'drop')} or {spell('missing', 'median')}."
        )

    variables = draft.variables
    if draft.missing == "median":
        unscaled = Rows(from_scratch(rows), HOST, rows.dtype, ranks=ranks)
        medians = column_medians(unscaled, np.array([each.n for each in moments])).tolist()
        variables = tuple(replace(v, fill=m) for v, m in zip(variables, medians, strict=True))
    variables = tuple(
        v.fitted(seen, record.kept, draft.missing, scale=record.columns[v.name].standardized)
        for v, seen in zip(variables, moments, strict=True)
    )
    _scale_in_place(rows, variables)
    recipe = Recipe(variables, draft.missing, draft.codes)
    prepared = replace(from_scratch(rows), _output=OutputFormat(columns=recipe.columns))
    data = check_array(prepared, maybe_distances=False, stream=True, ranks=ranks)
    return replace(cohort, recipe=recipe, record=record, kept=kept), data


def require_options_for_blocks(source: Source, plan: Plan) -> None:
    asked = {
        "weighted_clustering": plan.weighted_clustering,
        "date": isinstance(plan.date, str),
        "sensitivity": plan.sensitivity,
        "save_rows": plan.save_rows,
    }
    why = f"{source.name} does not fit. Raise {spell('memory')}, or leave it out"
    if source.ranks is not ALONE:
        why = "here they are shared among MPI ranks. Leave it out, or run in one process"
        asked |= {option: option in plan.describing for option in ("strata", "psu")}
    if refused := [option for option, is_asked in asked.items() if is_asked]:
        raise OptionError(refused[0], f"needs all the rows in one process's memory, and {why}.")


def require_method_for_blocks(source: Source, plan: Plan) -> None:
    method, streaming = plan.method, [name for name, each in METHODS.items() if each.streams]
    if method.streams and not (plan.named_kinds or plan.metric == "gower"):
        return
    what = f"{method.name}{' with kinds of columns' * method.streams}"
    remedy = f"Choose a {spell('method')} that takes numbers in blocks: {', '.join(streaming)}"
    if source.ranks is not ALONE:
        raise ValueError(f"{what} needs all the rows in one process. {remedy}.")
    if plan.micro_clusters is None:
        needed = memory.in_words(source.n * len(source.columns) * BYTES_PER_CELL)
        raise MemoryError(
            f"{what} needs all of {source.name} in memory, about {needed}, and "
            f"{memory.in_words(memory.budget(HOST))} may be used. {remedy}; or "
            f"{spell('method', 'ward')} with {spell('micro_clusters', 2000)} for an approximate "
            "tree."
        )


@contextmanager
def errors_about_sample(rows: int, of: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if rows >= of:
            raise
        raise ValueError(f"{error} (Any count here is of {rows:,} of the rows.)") from None


def with_sample_of_each_cluster(
    source: Source, cohort: Cohort, rows: Data, labels: HostArray, plan: Plan
) -> Cohort:
    """Every rank gets the whole sample."""
    size, labelling, ranks = _sample_size(source), check_labels(labels, rows), source.ranks
    floor = max(_FEWEST_FROM_A_CLUSTER, size // (10 * labelling.k))
    positions, _ = sample_by_cluster(labelling, size, plan.seed, at_least=floor)
    parts = [block for _, block in clustered_blocks("sampling", source, cohort, plan, positions)]
    raw = as_frame(pd.concat(ranks.chain(parts)))
    shown = replayed(cohort.recipe, raw)
    return replace(cohort, shown=shown, raw=raw, sample_labels=ranks.concat(labels[positions]))


def clustered_blocks(
    task: str, source: Source, cohort: Cohort, plan: Plan, positions: HostArray | None = None
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """The clustered rows as they are in the file, or those at sorted `positions` among them. Each
    block comes with the span of the clustered rows that it is from."""
    columns = source.columns if plan.reads_more else inputs_of(cohort.recipe, source.columns)
    first = 0
    for span, block in source.tracked(task, columns):
        rows = np.flatnonzero(cohort.kept[span])
        part = slice(first, first := first + len(rows))
        if positions is not None:
            begin, end = np.searchsorted(positions, [part.start, part.stop])
            rows = rows[positions[begin:end] - part.start]
        if len(rows):
            yield part, as_frame(block if len(rows) == len(block) else block.iloc[rows])


def replayed(recipe: Recipe, block: pd.DataFrame) -> Prepared:
    return recipe._replay(as_frame(block), recipe.codes)


def inputs_of(recipe: Recipe, available: Sequence[str]) -> list[str]:
    """The columns that a recipe reads, with the flags that it finds by their names."""
    flags = {flag for name in recipe.inputs for flag in implied_flags(name)}
    return [name for name in available if name in flags or name in recipe.inputs]


def _sample_size(source: Source) -> int:
    room = min(source.ranks.gather(memory.budget(HOST))) // (BYTES_PER_CELL * len(source.columns))
    return min(source.total_selected, max(_FEWEST_SAMPLE_ROWS, min(_SAMPLE_ROWS, room)))


def _survey(
    source: Source, plan: Plan, drawn: HostArray
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Of all ranks: the rows drawn, rows with each column's extremes and codes, and any row
    counters that a sample would hide."""
    codes, ranks = declared_codes(source.columns, plan), source.ranks
    parts, ends, whole = [], list[pd.DataFrame](), set(source.columns)
    passed, _ = ranks.span(int(np.count_nonzero(source.selected)))
    for _, block in source.selected_blocks("surveying", source.columns):
        first, last = np.searchsorted(drawn, [passed, passed + len(block)])
        parts += [block.iloc[drawn[first:last] - passed]] * int(first < last)
        passed += len(block)
        ends = [_extremes(pd.concat([*ends, _extremes(block, codes)]), codes)]
        with np.errstate(invalid="ignore"):
            whole = {n for n in whole if is_number(block[n]) and (block[n] % 1 == 0).all()}
    sample, extremes = pd.concat(ranks.chain(parts)), _extremes(pd.concat(ranks.chain(ends)), codes)
    counters = [
        name
        for name in set.intersection(*ranks.gather(whole))
        if len(drawn) < source.total_selected
        and float(extremes[name].max()) - float(extremes[name].min()) < 2 * source.total
        and sample[name].is_unique
    ]
    return sample, extremes, counters


def _extremes(rows: pd.DataFrame, codes: Codes) -> pd.DataFrame:
    """Three at each end of each column, since a repeat is what gives some codes away; and the first
    with each declared code, or with none."""
    at: set[int] = set()
    for name, column in rows.items():
        if not is_number(column):
            continue
        values = blank_codes(column, declared := codes.na.get(name)).to_numpy(
            float, na_value=np.nan
        )
        missing = np.isnan(values)
        if missing.any():
            coded = column[missing].reset_index(drop=True) if declared else pd.Series([0])
            at.update(np.flatnonzero(missing)[coded.drop_duplicates().index].tolist())
        for sign in (1, -1):
            rest = np.where(missing, np.inf, sign * values)
            for _ in range(3):
                at.add(least := int(rest.argmin()))
                rest[least] = np.inf
    return rows.iloc[sorted(at)]


def _count_detects(source: Source, variables: Sequence[Variable], codes: Codes) -> pd.DataFrame:
    columns = inputs_of(Recipe(tuple(variables), "keep", codes), source.columns)
    blocks = (as_frame(block) for _, block in source.selected_blocks("screening", columns))
    return source.ranks.add(
        sum(adjust(each, variables, codes).detection_counts() for each in blocks)
    )


def _with_half_minima(source: Source, draft: Recipe) -> tuple[Variable, ...]:
    """Those of all the rows kept, in place of the sample's."""
    variables = draft.variables
    zeros = {v.name: v.zero for v in variables if v.zero}
    for _, block in source.selected_blocks("minima", inputs_of(draft, source.columns)):
        adjusted = adjust(as_frame(block), variables, draft.codes)
        rows = adjusted.values[adjusted.usable_rows(variables, draft.missing)]
        zeros = {name: float(np.fmin(z, half_minimum(rows[name]))) for name, z in zeros.items()}
    everyones = source.ranks.gather(zeros)
    return tuple(
        replace(v, zero=min(own[v.name] for own in everyones)) if v.zero else v for v in variables
    )


def _write_rows(
    source: Source, draft: Prepared, steps: Record
) -> tuple[HostArray, Record, list[Moments], ScratchArray]:
    """Write the rows kept, logged but not imputed. Add up all ranks' record and moments."""
    bare = tuple(replace(v, fill=None, center=0.0, scale=1.0) for v in draft.variables)
    recipe, file, ranks = Recipe(bare, draft.missing, draft.codes), ScratchFile(), source.ranks
    file.require_room(8 * source.n * len(bare))
    kept, moments, record = np.zeros(source.n, bool), [Moments()] * len(bare), steps.of_no_rows()
    for at, block in source.selected_blocks("preparing", inputs_of(recipe, source.columns)):
        part = replayed(recipe, block)
        kept[at] = part.kept
        record += part._record
        file.append(np.ascontiguousarray(values := part.data.to_numpy(np.float64)))
        moments = [seen + Moments.of(own) for seen, own in zip(moments, values.T, strict=True)]
    rows = ScratchArray((record.kept, len(bare)), np.float64, file)
    moments = [sum(each, Moments()) for each in zip(*ranks.gather(moments), strict=True)]
    return kept, ranks.add(record), moments, rows


def _scale_in_place(rows: ScratchArray, variables: Sequence[Variable]) -> None:
    center, scale, fill = np.array([(v.center, v.scale, v.fill) for v in variables], float).T
    with track("scaling", len(rows)) as advance:
        for first, last in memory.spans(len(rows), block_rows(len(variables))):
            block = rows[first:last]
            block = block if np.isnan(fill).all() else np.where(np.isnan(block), fill, block)
            rows[(slice(first, last),)] = (block - center) / scale
            advance(last - first)
