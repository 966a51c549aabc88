"""Deciding what a column of text cells holds: numbers, non-detects, truth values or text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import spell
from .._core.prose import counted
from .._inputs.columns import as_list, is_number, is_text
from .._inputs.names import COMPANION_SUFFIX, named_like_identifier
from .record import LabelledValue, MissingCode, Qualifier

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", ".")
# Among numbers these are missing values too, in any case. Among words, "None" is a real answer.
_MISSING_NUMBER = frozenset(
    {word.lower() for word in MISSING}
    | {"none", "missing", "n.a.", "#null!", "\\n", "?", "..", "-", "--", "\u2013", "\u2014"}
)
_MINUS = "\u2212"
_GROUP_MARKS = " '\u2019\u00a0\u202f"
_SIGN = rf"(?:<=?|≤)?\s*[-+{_MINUS}]?"
_NUMBER_LIKE = re.compile(rf"{_SIGN}[.,]?\d[\d.,{_GROUP_MARKS}]*(?:[eE][-+]?\d+)?")
_EITHER_MARK = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")
_FRACTION = re.compile(
    rf"{_SIGN}(?:\d*|\d{{1,3}}(?:[.,{_GROUP_MARKS}]\d{{3}})+)([.,])\d+(?:[eE][-+]?\d+)?"
)
_WITH_UNIT = r"[$€£]?\s*-?\d+(?:[.,]\d+)?\s*(?:%|[$€£]|pp[mbt]|[a-zµμ]?g(?:/\S+)?)?"
# A laboratory's letters after a result: U not detected, R rejected, J estimated, B in the blank
# too, D diluted, E above the calibration range, H held too long.
_QUALIFIED = re.compile(
    r"(?P<number>.*\d)\s*\(?(?P<letters>(?:N[DJ]|[UJBDEHR]{1,3}|uj?|j)[-+]?)\)?"
)
_QUALIFIER_NAME = re.compile(r"(?i)(^|[\W_])qual(ifier)?s?(_\d+)?$")
_NUMBER_AND_NOTE = re.compile(r"\D{0,12}\d*[.,]\d+\D{0,12}")
_ONES = str.maketrans("23456789", "11111111")

Text = np.dtypes.StringDType()


class StrayTextError(ValueError):
    """A column of numbers has a cell that is not one."""

    def __init__(self, name: str, cell: str, place: str, count: int) -> None:
        super().__init__(_stray_message(name, cell, place, count))
        self.first, self.count = (name, cell, place), count

    def __reduce__(self) -> tuple[Any, ...]:
        return StrayTextError, (*self.first, self.count)


@dataclass(frozen=True)
class Spelling:
    """How a source writes its cells. A `decimal` of None means that nothing shows the mark."""

    decimal: str | None = "."
    stated: bool = False  # the user gave the mark
    na: Sequence[Any] = ()
    nondetects: Sequence[str] = ()
    measured: bool = False  # the user says that this is no identifier
    # For a block of a column, what the rest has shown: its decimal mark, and what it holds.
    settled: bool = False
    holds: Literal["numbers", "ids"] | None = None


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """A column's values, which of them are non-detects, and the facts for the `ReadRecord`."""

    values: pd.Series
    nondetect: pd.Series | None = None
    missing_codes: Sequence[MissingCode] = ()
    qualifiers: Sequence[Qualifier] = ()
    labelled_values: Sequence[LabelledValue] = ()

    def named(self, name: str) -> dict[str, pd.Series]:
        companion = {} if self.nondetect is None else {name + COMPANION_SUFFIX: self.nondetect}
        return {name: self.values, **companion}


def holds_words(column: pd.Series) -> bool:
    return is_text(column) or isinstance(column.dtype, pd.CategoricalDtype)


def looks_numeric(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(_split_qualifier(cell)[0]))


def _split_qualifier(cell: str, *, sure: bool = False) -> tuple[str, str]:
    """Split "0.05 U" in two. Unless `sure`, "12B" stays whole, since it may be a flat."""
    found = _QUALIFIED.fullmatch(cell)
    if found and _NUMBER_LIKE.fullmatch(number := found["number"]):
        letters = found["letters"].upper()
        if sure or re.search(r"[.,]\d", number) or letters in ("U", "J", "UJ"):
            return number, letters
    return cell, ""


def _meaning(letters: str) -> Literal["nondetect", "value", "missing"]:
    if "R" in letters:
        return "missing"
    return "nondetect" if "U" in letters or letters == "ND" else "value"


def looks_missing(cell: str) -> bool:
    return cell.lower() in _MISSING_NUMBER


def find_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of most cells that can be read only one way."""
    marks = [
        found[1]
        for cell in (_split_qualifier(cell)[0] for cell in cells)
        if (found := _FRACTION.fullmatch(cell))
        and cell.count(found[1]) == 1
        and not _EITHER_MARK.fullmatch(cell)
    ]
    return max(".,", key=marks.count) if marks else None


def number_forms(cells: Iterable[str]) -> set[str]:
    """The cells with every digit but 0 as 1, which is all that the patterns for numbers see.

    A wide table's first rows have a million cells, and a few hundred such forms.
    """
    return set("\0".join(cells).translate(_ONES).split("\0"))


def file_decimal(cells: Sequence[str], usual: str | None) -> str | None:
    """Return the mark by which to read cells such as 1,234, or None if that would be a guess."""
    forms = number_forms(cells)
    shown = {find_decimal([form]) for form in forms} - {None}
    if len(shown) == 1:
        return shown.pop()
    mark = find_decimal(cells) if shown else usual
    return None if any(_EITHER_MARK.fullmatch(c) and c[-4] != mark for c in forms) else mark


def split_codes(codes: Any) -> tuple[list[float], list[str]]:
    """Return the user's codes as numbers, where they are, and as text: 99.0 is "99" too."""
    if not (codes := as_list(codes)):
        return [], []
    words = [str(code).strip() for code in codes]
    numbers = pd.to_numeric(pd.Series(words), errors="coerce")
    words += [f"{code:.0f}" for code in codes if isinstance(code, float) and code.is_integer()]
    return [float(number) for number in numbers if np.isfinite(number)], words


def code_words(codes: Any) -> list[Any]:
    """The codes that are no numbers, and so could stop the reading of a column of numbers."""
    return [code for code in as_list(codes) if not split_codes(code)[0]]


def blank_codes(column: pd.Series, codes: Any) -> pd.Series:
    """Turn the user's missing-value codes into missing values."""
    if not (codes := as_list(codes)):
        return column
    numbers, words = split_codes(codes)
    if column.dtype.kind == "f":
        hits = column.isin(pd.Series(numbers, dtype=column.dtype))  # float32 codes are inexact
    else:
        hits = column.isin(numbers if column.dtype.kind in "iu" else [*words, *numbers])
    return column.mask(hits) if hits.any() else column


def read_text(column: pd.Series, na: Sequence[Any] = ()) -> pd.Series:
    """Return cells as trimmed text, with missing values for the spellings of missing."""
    text = column if column.dtype == "str" else column.astype(str).where(column.notna(), "")
    text = text.str.strip()
    if column.dtype.kind == "f":  # SAS and SPSS store an id of 93703 as a float
        text = text.str.removesuffix(".0")
    if column.dtype.kind == "m":
        text = text.str.removeprefix("0 days ")
    missing = text.isin([*MISSING, *split_codes(na)[1]])
    return text.mask(missing) if missing.any() else text


def type_text(
    name: str,
    column: pd.Series,
    spelling: Spelling,
    where: Callable[[Any], str],
    repeats: NDArray[Any] | None = None,
) -> TypedColumn:
    """Type a column of text. `where` turns an index label into words for an error message.
    Each cell may stand for so many `repeats`."""
    # All the work is on distinct values, of which a rounded measurement has few.
    codes, distinct = pd.factorize(column)
    words = np.strings.strip(np.append(np.asarray(distinct, dtype=object), "").astype(Text))
    counts = np.bincount(codes % len(words), repeats, len(words))

    def spread(values: NDArray[Any]) -> pd.Series:
        return pd.Series(values[codes], index=column.index)

    is_numbers = spelling.holds == "numbers"
    if not (spelling.stated or spelling.settled):  # a column's own cells outrank the file's others
        mark = own_decimal(words) or spelling.decimal or find_decimal(words[:200])
        spelling = replace(spelling, decimal=mark)
    missing = _among(words, [*MISSING, *split_codes(spelling.na)[1]])
    if not missing.all() and set(np.strings.lower(words[~missing][:10])) <= {"true", "false"}:
        truth = spread(np.strings.lower(words) == "true")
        return TypedColumn(
            truth.astype("boolean").mask(spread(missing)) if counts[missing].any() else truth
        )
    if spelling.holds == "ids" or (named_like_identifier(name) and not spelling.measured):
        whole = _whole_numbers(words[:-1]) if not counts[missing].any() else None
        return TypedColumn(read_text(column, spelling.na) if whole is None else spread(whole))

    values, below = _parse(words, spelling)
    values[missing], below[missing] = np.nan, False
    unread = np.flatnonzero(np.isnan(values) & ~missing)
    lowered = np.strings.lower(words[unread])
    below[unread] = _among(lowered, [word.lower() for word in spelling.nondetects])
    stray = unread[~below[unread] & ~_among(lowered, _MISSING_NUMBER)]
    letters = _read_qualified(words, stray, values, below, spelling)
    stray = stray[~np.isin(stray, list(letters))]
    if len(stray):
        if not is_numbers and not _mostly_numbers(words, counts, ~np.isnan(values), below, stray):
            is_clean = column.dtype == "str" and not missing[:-1].any()
            is_clean = is_clean and distinct.str.strip().equals(distinct)
            return TypedColumn(column if is_clean else read_text(column, spelling.na))
        cell = str(words[stray[0]])
        place = where(column.index[np.argmax(codes == stray[0])])
        raise StrayTextError(name, cell, place, int(counts[stray].sum()))
    if len(unread) and np.isnan(values).all() and not (below.any() or is_numbers):
        return TypedColumn(read_text(column, spelling.na))  # every answer is "None"

    if not (spelling.measured or is_numbers) and _digit_codes(words[~np.isnan(values)]):
        return TypedColumn(read_text(column, spelling.na))
    tally = Counter[str]()
    for at, qualifier in letters.items():
        tally[qualifier] += int(counts[at])
        if _meaning(qualifier) == "missing":
            values[at], below[at] = np.nan, False
    return TypedColumn(
        blank_codes(narrow(spread(values)), spelling.na),
        spread(below) if below.any() else None,
        qualifiers=[Qualifier(name, q, count, _meaning(q)) for q, count in sorted(tally.items())],
    )


def own_decimal(words: Any) -> str | None:
    """The mark of a column's first distinct cells. A limit may be typed with another."""
    return find_decimal(word for word in words[:200] if not word.startswith("<"))


def _read_qualified(
    words: NDArray[Any],
    stray: NDArray[np.intp],
    values: NDArray[np.float64],
    below: NDArray[np.bool_],
    spelling: Spelling,
) -> dict[int, str]:
    """In place, read the stray words that are a number and a qualifier. Return their letters."""
    plain = spelling.holds == "numbers" or not np.isnan(values).all()
    if not _has_qualifiers(words[stray[:200]], plain=plain):
        return {}
    numbers, letters = zip(
        *(_split_qualifier(word, sure=True) for word in words[stray]), strict=True
    )
    read, limits = _parse(np.array(numbers, dtype=Text), spelling)
    found = {}
    for at, number, is_limit, qualifier in zip(stray, read, limits, letters, strict=True):
        if qualifier and not np.isnan(number):
            values[at], below[at] = number, is_limit or _meaning(qualifier) == "nondetect"
            found[int(at)] = qualifier
    return found


def _has_qualifiers(cells: NDArray[Any], *, plain: bool) -> bool:
    """Wards such as 4U and doses such as "10 U" are none. `plain`: the column has bare numbers."""
    qualified = [cell for cell in cells if _split_qualifier(cell)[1]]
    if not qualified or plain or any(re.search(r"[.,]\d", cell) for cell in qualified):
        return bool(qualified)
    return len({_split_qualifier(cell, sure=True)[1] for cell in cells if " " in cell} - {""}) > 1


def named_like_qualifiers(name: str) -> bool:
    return bool(_QUALIFIER_NAME.search(name))


def with_qualifier_column(
    name: str, column: TypedColumn, beside: str, letters: pd.Series
) -> TypedColumn:
    """Apply the next column, if that is named as a laboratory's qualifiers and holds some."""
    if not (named_like_qualifiers(beside) and is_text(letters) and is_number(column.values)):
        return column
    letters = letters.where(column.values.notna()).str.upper()
    counts = letters.value_counts()
    if not len(counts) or not all(_QUALIFIED.fullmatch(f"1 {each}") for each in counts.index):
        return column
    meanings = letters.map(_meaning, na_action="ignore")
    below = meanings.eq("nondetect").fillna(False).astype(bool)
    below = below if column.nondetect is None else below | column.nondetect
    facts = [Qualifier(name, each, count, _meaning(each)) for each, count in sorted(counts.items())]
    return replace(
        column,
        values=column.values.mask(meanings.isin(["missing"])),
        nondetect=below if below.any() else None,
        qualifiers=[*column.qualifiers, *facts],
    )


def narrow(column: pd.Series) -> pd.Series:
    """Return floats as integers if that is what they all are."""
    values = column.to_numpy()
    some = values[:16], values  # the first few usually tell
    whole = all(((own == np.round(own)) & (np.abs(own) < 2**53)).all() for own in some)
    return column.astype(np.int64) if whole else column


def _among(words: NDArray[Any], choices: Iterable[str]) -> NDArray[np.bool_]:
    return np.array(pd.Index(words.astype(object), dtype=object).isin(choices))


def _digit_codes(words: NDArray[Any]) -> bool:
    """Recognise codes that a number would spoil: zero-padded, or too long for a float."""
    lengths = np.strings.str_len(words)
    spoiled = ((lengths > 1) & np.strings.startswith(words, "0")) | (lengths > 15)
    return bool(np.strings.isdigit(words).all() and spoiled.any())


def _whole_numbers(words: NDArray[Any]) -> NDArray[np.int64] | None:
    """Return ids as integers, if writing those back gives the same text."""
    try:
        whole = words.astype(np.int64)
    except (ValueError, OverflowError):
        return None
    return whole if (whole.astype(Text) == words).all() else None


def _parse(words: NDArray[Any], spelling: Spelling) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return each word's number (NaN if it has none), and whether it is a limit such as <0.05."""
    below = np.strings.startswith(words, "<") | np.strings.startswith(words, "≤")
    bare = words.copy()
    bare[below] = np.strings.lstrip(np.strings.lstrip(words[below], "<≤="))
    bare = np.strings.replace(bare, _MINUS, "-")
    if spelling.decimal == ",":  # swap the marks, so that what follows knows one convention
        for old, new in ((".", "\x01"), (",", "."), ("\x01", ",")):
            bare = np.strings.replace(bare, old, new)
    # A spreadsheet converts numbers to its own mark, but leaves text such as <0.05 as typed.
    limits = np.flatnonzero(below & (np.strings.find(bare, ",") >= 0))
    plain = limits[[find_decimal([word]) == "," for word in bare[limits]]]
    bare[plain] = np.strings.replace(bare[plain], ",", ".")
    values = _floats(bare)
    if spelling.decimal is None:
        values[np.strings.find(bare, ".") >= 0] = np.nan

    rest = np.flatnonzero(np.isnan(values))
    cells = pd.Series(bare[rest].astype(object), dtype=object)
    marks = f"[,{_GROUP_MARKS}]"
    grouped = cells[cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{marks}\d{{3}})+(?:\.\d*)?")]
    doubtful = grouped.str.fullmatch(r"[-+]?\d+,\d+")
    # A lone 1,234 among fractions may be a slip for 1.234 as well as a thousand.
    if spelling.decimal is None or (not spelling.stated and doubtful.all() and _fractional(values)):
        grouped = grouped[~doubtful]
    values[rest[grouped.index]] = grouped.str.replace(marks, "", regex=True).astype(float)
    return values, below & ~np.isnan(values)


def _fractional(values: NDArray[np.float64]) -> bool:
    return bool((values > np.floor(values)).any())


def _floats(words: NDArray[Any]) -> NDArray[np.float64]:
    values = np.array(pd.to_numeric(words.astype(object), errors="coerce"), dtype=float)
    values[np.strings.find(words, " ") >= 0] = np.nan
    # pandas finds the numbers, but only NumPy rounds them correctly.
    found = ~np.isnan(values)
    values[found] = words[found].astype(float)
    return values


def _mostly_numbers(
    words: NDArray[Any],
    counts: NDArray[np.intp],
    parsed: NDArray[np.bool_],
    below: NDArray[np.bool_],
    stray: NDArray[np.intp],
) -> bool:
    """Tell a column of measurements with stray text from a column of labels."""
    sample = [str(word) for word in words[stray[:200]]]
    if all(looks_numeric(word) and find_decimal([word]) for word in sample):
        return True
    if all(_EITHER_MARK.fullmatch(word) or re.fullmatch(_WITH_UNIT, word) for word in sample):
        return (
            len(stray) > 4 or any(re.search(r"\d[.,]\d", w) for w in sample) or bool(parsed.any())
        )
    if all(re.fullmatch(r"<?\s*\d*[.,]\d+ ?[A-Z*]{1,3}", word) for word in sample):
        return True  # results with letters that are not known here
    if not (parsed & ~below).any():
        return False  # classes such as <18, 18-64, 65+
    noted = sum(bool(_NUMBER_AND_NOTE.fullmatch(word)) for word in sample)  # such as "ND (0.05)"
    if 2 * noted > len(sample):
        return True
    return bool(parsed.sum() >= len(stray) or counts[parsed].sum() >= counts[stray].sum())


def _stray_message(name: str, cell: str, place: str, count: int) -> str:
    others = f" ({counted(count, 'such cell')} in all)" if count > 1 else ""
    start = f"Column {name!r} holds numbers, but {place} is {cell!r}{others}."
    if looks_numeric(cell):
        return (
            f"{start} Its decimal mark is ambiguous, or differs from the other cells'. Correct "
            f"the cell, or give the mark with {spell('decimal', '.')} or {spell('decimal', ',')} "
            "when reading."
        )
    return (
        f"{start} Correct the cell or, when reading, say what it is: missing "
        f"({spell('na', cell)}), below detection ({spell('nondetects', cell)}), or part of a text "
        f"column ({spell('text', name)}). Leave out a row of units or notes with {spell('skip')}, "
        f"or give the row of names with {spell('header')}."
    )
