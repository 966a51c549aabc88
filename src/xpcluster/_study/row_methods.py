"""The sentences on how the table was assembled, and on which of its rows were clustered."""

from collections.abc import Iterator

from .._core.prose import counted, in_prose, share
from .._prepare.statements import SUBSTITUTE_WORDS
from .._read.long_tables import Widening
from .findings import Findings

_REPEATS = {"min": "the least", "max": "the greatest", "first": "the first", "last": "the last"}
_REASONS = {
    "unmet": "did not meet the condition {}",
    "unknown": "lacked a value for the condition {}",
    "absent": "had no row in {}",
}


def on_assembly(findings: Findings) -> Iterator[str]:
    source = findings.source
    for each in source.widenings:
        yield from _on_widening(each)
    if (join := source.join) is not None:
        files = (f"{name} ({counted(rows, 'row')})" for name, rows in join.rows.items())
        on = max(join.on.values(), key=len)
        partly = (f", {n} on {in_prose(own)} alone" for n, own in join.on.items() if own != on)
        yield f"We joined {in_prose(files)} on {in_prose(on)}{''.join(partly)}."
    if (grid := source.grid) is not None:
        sides = " by ".join(f"{size:,} ({dim})" for dim, size in grid.sizes.items())
        yield f"The observations were the cells of a grid of {sides}."


def _on_widening(done: Widening) -> Iterator[str]:
    rows, repeats = counted(done.rows, "row"), done.repeats
    if done.long.names:
        rows = f"a long table of {rows} and {counted(done.variables, 'variable')}"
    each = in_prose(f"day of {key}" if key in done.days else key for key in done.by)
    yield f"We arranged {rows} as one observation for each {each}."
    if repeats.combined and (rule := done.long.repeats):
        taken = _REPEATS.get(rule, f"the {rule}")
        yield f"Where a variable was measured more than once for an observation, we took {taken}."
    if repeats.substituted:
        most = "all" if done.long.repeats == "mean" else "over half"
        yield (
            f"A non-detect entered it as {SUBSTITUTE_WORDS[done.long.substitute]}, "
            f"and the result was itself a non-detect if {most} of its measurements were."
        )
    if repeats.too_few:
        yield (
            f"We treated a repeated variable as missing where it had under {done.long.min_repeats} "
            "measurements."
        )


def on_rows(findings: Findings) -> Iterator[str]:
    source, record = findings.source, findings.cohort.record
    earlier = source.selection.excluded if source.selection else {}
    printed = findings.printed_conditions
    reasons = (
        f"{n:,} that {_REASONS[kind].format(printed.get(of, of))}"
        for (kind, of), n in earlier.items()
        if n
    )
    if record.rows < source.total:
        where = " in any of the files" * (source.join is not None)
        yield f"Of {source.total:,} observations{where}, we set aside {in_prose(reasons)}."
    if lost := record.rows - record.kept:
        of = "that remained" if record.rows < source.total else "observations"
        yield (
            f"We excluded {lost:,} of the {record.rows:,} {of} ({share(lost, record.rows)}) for "
            "missing values."
        )
    yield (
        f"We {'then ' * (record.kept < source.total)}clustered {record.kept:,} observations on "
        f"{counted(len(record.columns), 'variable')} ({findings.named(list(record.columns))})."
    )
    if (dates := findings.dates) is not None:
        days = dates.days[findings.cohort.kept].dropna()
        if len(days):
            some = "They" if len(days) == record.kept else f"The {len(days):,} with a known day"
            yield f"{some} date from {days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}."
        if periods := findings.lost_periods:
            yield f"The exclusions removed every observation of {in_prose(periods, 8)}."
