"""The sentences on preparation that a table's footnotes and the methods paragraph share."""

from collections.abc import Collection, Iterator, Mapping

from .._core.options import literal
from .._core.prose import in_prose
from .record import ColumnRecord, Record
from .variable import SUBSTITUTES

MOST_NAMED = 30
SUBSTITUTE_WORDS = {
    SUBSTITUTES["sqrt2"]: "the limit divided by the square root of 2",
    SUBSTITUTES["half"]: "half the limit",
    SUBSTITUTES["limit"]: "the limit",
}
_COMPOSITION_WORDS = {"shares": "shares of their sum", "clr": "centered log-ratios"}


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
        total = sum(counts.values())
        yield (
            f"Values below the detection limit (n = {total:,}) {treatment}: "
            f"{_tally(counts, names)}."
        )


def on_limits(columns: Collection[ColumnRecord], names: Mapping[str, str]) -> Iterator[str]:
    each = [
        f"{' to '.join(map(literal, dict.fromkeys(c.limits)))} for {names.get(c.name, c.name)}"
        for c in columns
        if c.limits
    ]
    if each:
        yield f"For the values replaced, the limit was {in_prose(each, MOST_NAMED)}."


def _tally(counts: Mapping[str, int], names: Mapping[str, str]) -> str:
    each = [f"{count:,} in {names.get(name, name)}" for name, count in counts.items()]
    if len(each) > MOST_NAMED + 1:
        rest = list(counts.values())[MOST_NAMED:]
        each[MOST_NAMED:] = [f"{sum(rest):,} in {len(rest):,} other variables"]
    return in_prose(each)


def on_division(columns: Collection[ColumnRecord], names: Mapping[str, str]) -> Iterator[str]:
    for divisor in dict.fromkeys(column.divide_by for column in columns if column.divide_by):
        divided = [column.name for column in columns if column.divide_by == divisor]
        subject = values_of(divided, len(columns), names)
        yield f"{subject} were divided by {names.get(divisor, divisor)}."


def on_measured_values(
    columns: Collection[ColumnRecord], names: Mapping[str, str]
) -> Iterator[str]:
    """For a table: where what it describes is not what was clustered."""
    if any(column.floored for column in columns):
        yield "Any zeros and negative values are described as they were measured."
    if parts := {column.name: column.part for column in columns if column.part}:
        words = "centered log-ratios" if "clr" in parts.values() else "shares"
        subject = values_of(parts, len(columns), names)
        yield f"{subject} are described as amounts, but were clustered as {words}."


def on_transformation(record: Record, names: Mapping[str, str]) -> Iterator[str]:
    """The steps from the values that a table describes to those that were clustered."""
    columns = list(record.columns.values())
    yield from _on_floors(columns, names)
    if logged := [column.name for column in columns if column.logged]:
        yield f"{values_of(logged, len(columns), names)} were natural-log transformed."
    yield from _on_missing(columns, record.missing)
    if parts := {column.name: column.part for column in columns if column.part}:
        words = _COMPOSITION_WORDS[next(iter(parts.values()))]
        subject = values_of(parts, len(columns), names)
        yield f"{subject} were expressed as {words} within each observation."
    logged_last = len(logged) == len(columns) and not any(column.missing for column in columns)
    yield from _on_scaling(columns, names, follows=logged_last or len(parts) == len(columns))


def _on_floors(columns: Collection[ColumnRecord], names: Mapping[str, str]) -> Iterator[str]:
    if negatives := {column.name: column.negatives for column in columns if column.negatives}:
        total = sum(negatives.values())
        yield f"Negative values (n = {total:,}) were set to 0: {_tally(negatives, names)}."
    if zeros := {column.name: column.zeros for column in columns if column.zeros}:
        total, those = sum(zeros.values()), ", including those" * bool(negatives)
        after = " after the division" * any(each.zeros and each.divide_by for each in columns)
        yield (
            f"Zeros (n = {total:,}{those}) were replaced by half the variable's smallest positive "
            f"value{after}: {_tally(zeros, names)}."
        )


def _on_missing(columns: Collection[ColumnRecord], rule: str) -> Iterator[str]:
    if not (lacking := [column for column in columns if column.missing]):
        return
    subject = f"Missing values (n = {sum(column.missing for column in lacking):,})"
    after = ", after the log" * any(each.logged or each.part == "clr" for each in lacking)
    if rule == "keep":
        yield f"{subject} were not imputed: the observed values of each observation were used."
    elif rule == "regression":
        yield (
            f"{subject} were replaced{after}{',' * bool(after)} by their conditional means given "
            "the observation's other clustered measurements, under a multivariate normal "
            "distribution fitted by the EM algorithm with a ridge prior."
        )
        if any(column.part == "shares" for column in lacking):
            yield "Any negative prediction of a part of the composition was set to 0."
    else:
        yield f"{subject} were replaced by the variable's {rule} in the observed values{after}."


def _on_scaling(
    columns: Collection[ColumnRecord], names: Mapping[str, str], *, follows: bool
) -> Iterator[str]:
    """It `follows` a sentence on the values of all columns."""
    treatments = {
        "sd": "standardized to mean 0 and standard deviation 1 in each variable",
        "iqr": "centered on the median and divided by the interquartile range over 1.349, both "
        "of the variable's observed values",
        "median-sd": "centered on the median and, since the median absolute deviation was 0, "
        "divided by the standard deviation, both of the variable's observed values",
    }
    for by, treatment in treatments.items():
        if scaled := [each.name for each in columns if each.standardized and each.scaled_by == by]:
            subject = f"{values_of(scaled, len(columns), names)} were"
            subject = "They were then" if follows and len(scaled) == len(columns) else subject
            yield f"{subject} {treatment}."
    if not any(c.standardized for c in columns) and not all(c.categorical for c in columns):
        yield "The variables were not standardized."


def on_weights(record: Record, names: Mapping[str, str]) -> Iterator[str]:
    columns, fitted = record.columns.values(), []
    if record.missing != "keep" and any(column.missing for column in columns):
        if record.missing == "regression":
            fitted.append("the means and covariances that predicted missing values")
        else:
            fitted.append(f"the {record.missing}s that replaced missing values")
    if scaled_by := {column.scaled_by for column in columns if column.standardized}:
        statistics = ["means" if "sd" in scaled_by else "medians"]
        statistics += ["interquartile ranges"] * ("iqr" in scaled_by)
        statistics += ["standard deviations"] * (scaled_by != {"iqr"})
        fitted.append(f"the {in_prose(statistics)} used to standardize")
    if record.weighted and fitted:
        by = "" if record.weight is None else f" by {names.get(record.weight, record.weight)}"
        yield f"T{', and '.join(fitted)[1:]}{',' * (len(fitted) > 1)} were weighted{by}."


def values_of(some: Collection[str], of: int, names: Mapping[str, str]) -> str:
    """The subject of a sentence on `some` of so many columns."""
    if len(some) == of:
        return "Values"
    return f"Values of {in_prose((names.get(name, name) for name in some), MOST_NAMED)}"
