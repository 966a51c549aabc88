"""The sentences on preparation that a table's footnotes and the methods paragraph share."""

from collections.abc import Collection, Iterator, Mapping

from .._core.prose import in_prose
from .record import ColumnRecord
from .variable import SUBSTITUTES

MOST_NAMED = 30
_SUBSTITUTE_WORDS = {
    SUBSTITUTES["sqrt2"]: "the limit divided by the square root of 2",
    SUBSTITUTES["half"]: "half the limit",
    SUBSTITUTES["limit"]: "the limit",
}


def on_nondetects(columns: Collection[ColumnRecord], names: Mapping[str, str]) -> Iterator[str]:
    treated: dict[str, dict[str, int]] = {}
    for column in columns:
        words = _SUBSTITUTE_WORDS.get(column.substitute, f"{column.substitute:g} times the limit")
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


def values_of(some: Collection[str], of: int, names: Mapping[str, str]) -> str:
    """The subject of a sentence on `some` of so many columns."""
    if len(some) == of:
        return "Values"
    return f"Values of {in_prose((names.get(name, name) for name in some), MOST_NAMED)}"
