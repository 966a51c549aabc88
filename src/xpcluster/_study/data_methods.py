"""The sentences on what was done to the file and its columns."""

from collections.abc import Iterator

from .._core.options import literal
from .._core.prose import in_prose
from .._inputs.files import below_common_folder
from .._prepare.record import SCREENED, ColumnRecord, Reason
from .._prepare.statements import (
    on_division,
    on_limits,
    on_nondetects,
    on_transformation,
    on_weights,
)
from .._read.record import ReadRecord
from .findings import Findings


def on_screening(findings: Findings) -> Iterator[str]:
    """One sentence, whatever the number of columns and of reasons."""
    by_reason: dict[str, list[str]] = {}
    for name, why in findings.cohort.record.left_out.items():
        if why.reason is Reason.RARELY_DETECTED:
            words = f"detected in under {100 * why.required:g}% of observations"
            by_reason.setdefault(words, []).append(name)
        elif why.reason in SCREENED:
            by_reason.setdefault(str(why), []).append(name)
    if each := [f"{findings.named(names)} ({why})" for why, names in by_reason.items()]:
        yield f"We left out {'; and '.join(each)}."


def on_preparation(findings: Findings) -> Iterator[str]:
    cohort, display = findings.cohort, findings.display
    record, columns = cohort.record, list(cohort.record.columns.values())
    yield from _on_codes(findings)
    yield from on_nondetects([*columns, *_divisors_only(findings)], display)
    yield from on_limits(columns, display)
    yield from on_division(columns, display)
    yield from on_transformation(record, display)
    yield from on_weights(record, display)


def _divisors_only(findings: Findings) -> list[ColumnRecord]:
    record = findings.cohort.record
    return [column for name, column in record.divisors.items() if name not in record.columns]


def _on_codes(findings: Findings) -> Iterator[str]:
    """Only what occurred, in the columns that were used."""
    cohort, reading = findings.cohort, findings.source.read_record
    used = {*cohort.recipe.inputs, *findings.tables.covariate_columns, *findings.plan.where_columns}
    selecting = findings.source.selection.codes if findings.source.selection else ()
    by_code: dict[str, list[str]] = {}
    for code in (*reading.missing_codes, *cohort.record.codes, *cohort.covariate_codes, *selecting):
        value = literal(code.value) if isinstance(code.value, float) else f'"{code.value}"'
        if code.column in used:
            label = f' ("{code.label}")' * bool(code.label)
            by_code.setdefault(value + label, []).append(code.column)
    by_columns: dict[str, list[str]] = {}
    for value, names in by_code.items():
        by_columns.setdefault(findings.named(list(dict.fromkeys(names))), []).append(value)
    clauses = [f"{in_prose(values)} as missing in {of}" for of, values in by_columns.items()]
    if clauses:
        yield f"We read {'; and '.join(clauses)}."

    treatments = {"value": "used as measured", "missing": "read as missing"}
    by_qualifier: dict[tuple[str, str], list[str]] = {}
    for each in reading.qualifiers:
        if each.column in used and each.read_as in treatments:
            by_qualifier.setdefault((each.qualifier, each.read_as), []).append(each.column)
    for (qualifier, read_as), names in by_qualifier.items():
        yield f'Values marked "{qualifier}" in {findings.named(names)} were {treatments[read_as]}.'


def on_reading(findings: Findings) -> Iterator[str]:
    """What a reader needs, to find the same table in the file."""
    source = findings.source
    if len(files := source.files) > 1 and not source.parts:
        yield f"The table is in {len(files):,} files: {in_prose(below_common_folder(files), 6)}."
    for name, part in source.parts.items():
        if sentences := " ".join(_on_layout(part)):
            yield f"{name}: {sentences}"
    yield from _on_layout(source.read_record)
    for each in source.widenings:
        if each.dropped:
            yield f"Left out, since they vary within an id: {in_prose(each.dropped, 12)}."


def _on_layout(reading: ReadRecord) -> Iterator[str]:
    if parts := [part for part in (reading.member, reading.sheet) if part]:
        yield f"The table is {', '.join(parts)}."
    if reading.transposed:
        yield "It was transposed: the file has a column for each observation."
    line = "column" if reading.transposed else "row"
    for reason, why in (("skip", "on request"), ("footnote", "as notes")):
        if rows := [each.row for each in reading.omitted_rows if each.reason == reason]:
            yield f"Left out {why}: the file's {line}{'s' * (len(rows) > 1)} {in_prose(rows, 12)}."
    if reading.renamed:
        yield f"Repeated names were made distinct: {in_prose(reading.renamed, 12)}."
