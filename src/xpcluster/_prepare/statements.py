"""The sentences on preparation that a table's footnotes and the methods paragraph share."""

from collections.abc import Collection, Iterator, Mapping

from .._core.prose import in_prose
from .record import ColumnRecord, Record
from .variable import SUBSTITUTES

MOST_NAMED = 30
SUBSTITUTE_WORDS = {
    SUBSTITUTES["sqrt2"]: "the limit divided by the square root of 2",
    SUBSTITUTES["half"]: "half the limit",
    SUBSTITUTES["limit"]: "the limit",
}


def on_nondetects(columns: Collection[ColumnRecord], names: Mapping[str, str]) -> Iterator[str]:
    treated: dict[str, dict[str, int]] = {}
    for column in columns:
        words = SUBSTITUTE_WORDS.get(column.substitute, f"{column.substitute:g} times the limit")
        for treatment, count in (
            (f"were replaced by {words}", column.substituted),
            ("kept the substitutes that the data already held", column.prefilled),
        ):
            if count:
                treated.setdefault(treatment, {})[column.name] = count
    for treatment, counts in treated.items():
        each = [f"{count:,} in {names.get(name, name)}" for name, count in counts.items()]
        if len(each) > MOST_NAMED + 1:
            rest = list(counts.values())[MOST_NAMED:]
            each[MOST_NAMED:] = [f"{sum(rest):,} in {len(rest):,} other variables"]
        total = sum(counts.values())
        yield f"Values below the detection limit ({total:,}) {treatment}: {in_prose(each)}."


def on_division(columns: Collection[ColumnRecord], names: Mapping[str, str]) -> Iterator[str]:
    for divisor in dict.fromkeys(column.divide_by for column in columns if column.divide_by):
        divided = [column.name for column in columns if column.divide_by == divisor]
        subject = values_of(divided, len(columns), names)
        yield f"{subject} were divided by {names.get(divisor, divisor)}."


def on_weights(record: Record, names: Mapping[str, str]) -> Iterator[str]:
    columns, fitted = record.columns.values(), []
    if record.missing in ("median", "mean") and any(column.missing for column in columns):
        fitted.append(f"the {record.missing}s that replaced missing values")
    if any(column.standardized for column in columns):
        fitted.append("the means and standard deviations used to standardize")
    if record.weighted and fitted:
        by = "" if record.weight is None else f" by {names.get(record.weight, record.weight)}"
        yield f"T{', and '.join(fitted)[1:]}{',' * (len(fitted) > 1)} were weighted{by}."


def values_of(some: Collection[str], of: int, names: Mapping[str, str]) -> str:
    """The subject of a sentence on `some` of so many columns."""
    if len(some) == of:
        return "Values"
    return f"Values of {in_prose((names.get(name, name) for name in some), MOST_NAMED)}"
