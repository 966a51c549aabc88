"""Reading a column by what its file says of its values: which are categories, codes or dates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._inputs.columns import is_number
from .cells import TypedColumn
from .dates import Clock
from .record import LabelledValue, MissingCode, Qualifier

_NO_ANSWER = re.compile(
    r"\b(refus\w*|declined|(do|does|did)(n.?t| not) (know|answer|respond|remember|recall|apply)"
    r"|prefer not|can.?(no)?t (say|remember|recall)|un(known|available|answered|measured)"
    r"|not (measured|done|asked|answered|ascertained|applicable|available|analy[sz]ed|assessed"
    r"|collected|recorded|reported|stated|known|tested|performed|determined|given|in universe)"
    r"|no (answer|response|reply|data|information|sample|specimen|result|measurement)"
    r"|inap(p|plicable)?|invalid|insufficient (sample|specimen|volume|quantity)|qns"
    r"|(valid|legitimate) skip"
    r"|non.?response|keine angabe|wei(ß|ss) nicht|verweigert|ne sait pas|no sabe|no contesta)\b"
    r"|^\W*skip(ped)?\W*$|\bis missing$"
    r"|^\W*(-?\d+\W+)?((system|user|item|data|value) )?(missing|n/?a|dk)\b(?! (no|teeth|tooth))",
    re.IGNORECASE,
)
_NONDETECT = re.compile(
    r"(\b(below|under|less than)\b|<).*\b(l?lo[dq]|mdl|dl|detect\w*|quanti\w*|reporting limit)\b"
    r"|\b(non.?|not |un)(detect|quantifi)|^\W*(n\.?d|bdl|blod|bloq|blq)\W*$",
    re.IGNORECASE,
)
_LIMIT = re.compile(r"[<≤]=?\s*(\d*[.,]?\d+)(?:\s*(?:pp[mbt]|\w{0,5}/\S+))?")
_BOUND = re.compile(r"\b(or|and) (more|over|above|older|higher|greater)\b|top.?cod", re.IGNORECASE)
_USUAL_CODE = re.compile(r"([6-9])\1+(\.\1+)?|9+[4-9]")


@dataclass(frozen=True, eq=False)
class Coding:
    """What a file says of one column's values."""

    labels: Mapping[Any, str] = field(default_factory=dict)
    declared: Sequence[tuple[Any, Any]] = ()  # ranges of missing values, ends included
    # By row, the missing values such as ".a", which are NaN in the column.
    special: pd.Series = field(default_factory=lambda: pd.Series([], dtype=object))
    clock: Clock | None = None


def decode(name: str, column: pd.Series, coding: Coding) -> TypedColumn:
    """Return a column as categories, dates or numbers, with no code left among the numbers."""
    # A label's code is in double precision even where its column is not.
    labels = {
        float(np.float32(code)) if _is_single(column, code) else code: label.strip()
        for code, label in coding.labels.items()
        if label and label.strip() and pd.notna(code)
    }
    tags = coding.special[coding.special.index.isin(column.index)]
    special = tags.value_counts().to_dict()
    counts = column.value_counts().to_dict() if labels or coding.declared else {}
    declared = {
        value: count
        for value, count in counts.items()
        if any(low <= value <= high for low, high in coding.declared)
    }
    counts = {value: count for value, count in counts.items() if value not in declared}
    counts.pop("", None)
    categorical = coding.clock is None and _is_categorical(counts, labels)
    codes = {} if categorical else _codes(counts, labels, is_date=coding.clock is not None)

    values, below = column.mask(column.isin([*declared, *codes])), pd.Series(False, column.index)
    missing, qualifiers = [], []
    measured = is_number(column) and not categorical and coding.clock is None
    for value, count in (special | declared | codes).items():
        label = labels.get(value)
        if measured and label and _is_nondetect(label):
            cells = tags if value in special else column
            rows = cells.index[cells == value]
            values.loc[rows] = values.dtype.type(_limit_in(label) or np.nan)
            below.loc[rows] = True
            qualifiers.append(Qualifier(name, label, count, "nondetect"))
        else:
            reason: Literal["label", "declared"] = "label" if value in codes else "declared"
            missing.append(MissingCode(name, _shown(value, column), count, reason, label))
    kept = [
        LabelledValue(name, float(_shown(value, column)), counts[value], labels[value])
        for value in sorted(counts.keys() & labels.keys() - codes.keys() if measured else ())
    ]
    if categorical:
        values = _categories(values, labels, coding.declared)
    elif coding.clock is not None:
        values = coding.clock.read(values)
    return TypedColumn(values, below if qualifiers else None, missing, qualifiers, kept)


def _categories(
    column: pd.Series, labels: Mapping[Any, str], declared: Sequence[tuple[Any, Any]]
) -> pd.Series:
    """Replace codes by their labels, in the order of the codes."""
    codes = {
        code
        for code in (*labels, *column.dropna().unique().tolist())
        if isinstance(code, str) != is_number(column)  # a special value is no category
        and code != ""
        and not any(low <= code <= high for low, high in declared)
    }
    levels = {code: labels.get(code) or str(code).removesuffix(".0") for code in sorted(codes)}
    words = pd.Categorical(column.map(levels), list(dict.fromkeys(levels.values())))
    return pd.Series(words, column.index)


def _is_single(column: pd.Series, code: Any) -> bool:
    return column.dtype == np.float32 and not isinstance(code, str)


def _shown(value: Any, column: pd.Series) -> float | str:
    """A value as its file's program shows it."""
    if isinstance(value, str):
        return value
    return float(str(np.float32(value))) if _is_single(column, value) else float(value)


def _is_nondetect(label: str) -> bool:
    return bool(_NONDETECT.search(label) or _LIMIT.fullmatch(label))


def _limit_in(label: str) -> float | None:
    if not (found := _LIMIT.search(label)):
        return None
    thousands = re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[1])
    return float(found[1].replace(",", "" if thousands else "."))


def _is_categorical(counts: Mapping[Any, int], labels: Mapping[Any, str]) -> bool:
    """Whether the values are all labelled, but for a rare slip among consecutive codes."""
    answers = {code for code, label in labels.items() if not _NO_ANSWER.search(label)}
    answers -= {code for code in answers if isinstance(code, str) and code.startswith(".")}
    if all(_NONDETECT.search(labels[code]) for code in answers):
        return False  # a measurement, even if nobody has a value of it
    stray = counts.keys() - labels.keys()
    if not stray:
        return True
    return (
        all(not isinstance(code, str) and code % 1 == 0 for code in answers | stray)
        and any(code + 1 in answers for code in answers & counts.keys())
        and len(stray) < len(answers & counts.keys())
        and sum(counts[code] for code in stray) <= 0.05 * sum(counts.values())
    )


def _codes(
    counts: Mapping[Any, int], labels: Mapping[Any, str], *, is_date: bool
) -> dict[Any, int]:
    """Return the labelled values that stand in for a measurement, and their counts."""
    plain = [value for value in counts if value not in labels]
    low, high = min(plain, default=None), max(plain, default=None)
    whole = all(isinstance(value, str) or value % 1 == 0 for value in plain)

    def is_code(value: Any, label: str) -> bool:
        if _NO_ANSWER.search(label):
            return True
        if isinstance(value, str):
            return False
        if low is None or high is None:
            return _is_nondetect(label)
        if is_date:
            return not low <= value <= high
        if _is_nondetect(label):
            if limit := _limit_in(label):
                if whole and not _NONDETECT.search(label) and 0 <= value <= limit:
                    return False  # as 0 for "<1" is an age
                return not 0 < value < limit * (1 - 1e-6)  # 0.035 for "<0.05" is a substitute
            return not (0 < value <= low and value % 1)
        if low <= value <= high:  # 999 among concentrations, but not the middle of a scale
            usual = value >= 77 and _USUAL_CODE.fullmatch(f"{value:.7g}")
            return bool(usual) and f"{value:.7g}" not in label and not _BOUND.search(label)
        return _lies_apart(value, label, low, high, labels)

    return {
        value: counts[value]
        for value in sorted(counts.keys() & labels.keys())
        if is_code(value, labels[value])
    }


def _lies_apart(
    value: float, label: str, low: float, high: float, labels: Mapping[Any, str]
) -> bool:
    """Tell a code from the labelled end of a scale, given the range of the unlabelled values."""
    digits = f"{abs(value):.7g}"
    # Some files put each code ahead of its label, as in "99. Refused".
    words = re.sub(rf"^\W*{re.escape(digits)}\s*[.:=)\]-]\s*(?=[^\W\d])", "", label)
    if re.search(rf"(?<![\d.]){re.escape(digits)}(?!\d)", words):
        return False
    usual = bool(_USUAL_CODE.fullmatch(digits))
    if value < low:
        bipolar = -value in labels and high < -value and not usual
        return value < 0 and not bipolar and (low >= 0 or usual or value < 2 * low - 3)
    if _BOUND.search(label) and value <= 2 * high:
        return False
    # 9 beyond a scale whose end, 5, has a label of its own.
    past_the_end = value in (8, 9) and any(
        not isinstance(end, str) and high < end < value - 1 for end in labels
    )
    return usual or past_the_end or value >= max(50, 10 * high)
