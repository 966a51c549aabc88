"""Rows that describe a table's columns, and are no participants: limits, units and summaries.

A word alone proves little: Max is a name, SD a state, and Total a fraction of a water sample. So
a row is judged by its label, by where the label stands, and by whether its numbers are that
statistic of the other rows.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import OptionError, spell
from .._inputs.columns import is_number, is_text
from .._inputs.names import COMPANION_SUFFIX, named_like_identifier
from .cells import holds_words, looks_missing, looks_numeric
from .terms import looks_like_unit

Mask = NDArray[np.bool_]
Statistic = Callable[[pd.DataFrame], pd.Series]

_STATISTICS: dict[str, Statistic] = {
    "(sub ?)?totals?|sums?": pd.DataFrame.sum,
    "(arithmetic )?means?|averages?|avg|ave": pd.DataFrame.mean,
    "medians?": pd.DataFrame.median,
    "min|minimum": pd.DataFrame.min,
    "max|maximum": pd.DataFrame.max,
    "sd|s d|std|std? ?dev(iation)?|standard deviation": pd.DataFrame.std,
    "se|sem|standard error": pd.DataFrame.sem,
    "var|variance": pd.DataFrame.var,
    "(valid )?n|count": pd.DataFrame.count,
    "gm|geo ?mean|geometric mean": lambda rows: np.exp(np.log(rows[rows > 0]).mean()),
    "cv|rsd": lambda rows: 100 * rows.std() / rows.mean(),
}
_LIMITS = (
    r"([lum]?lo[dq]|mdl)[s\d]?|l o [dq]|lor|[ie]dl|lld|[mp]ql|mrl|crdl|lab [dr]l"
    r"|(det|detection|reporting|quanti\w+) (lim|limits?|levels?)"
    r"|limits? of (detection|quanti\w+|reporting)"
)
_LEVEL = r"\d\d?( 5)?"  # 97.5 has lost its point
_QUANTILE = re.compile(rf"q[13]|(p|perc|pctl?) ?{_LEVEL}|{_LEVEL} ?(st|nd|rd|th)")
_OTHERS = (
    rf"limits?|units?|range|iqr|gsd|mode|{_QUANTILE.pattern}"
    r"|(\d+( \d)? ?(st|nd|rd|th)? )?(percentile|pctl?|quartile)( \d+)?"
    r"|[dr]l|(n |percent )?(detected|detects|missing)|detection (frequency|rate)|overall|all"
    r"|cas( no| number)?|m ?z|rt|retention time|mass"
)
_NAMED = re.compile(
    rf"((grand|overall|column|method|instrument|lower|upper) )*"
    rf"({'|'.join(_STATISTICS)}|{_LIMITS}|{_OTHERS})( (values?|sd|se|all|n \d+|(19|20)\d\d))?"
)
# These may be among other words, as in "Site A mean".
_MENTIONED = re.compile(rf"\b({_LIMITS}|(sub ?)?totals?|means?|averages?|medians?|sums?)\b")
_LIMIT = re.compile(rf"\b({_LIMITS})\b")
# Alone, these are also names, codes or places.
_EVERYDAY = re.compile(
    rf"[a-z][a-z]?|{_QUANTILE.pattern}|min|max|sum|sem|var|all|mass|mode|range|count|cas|means|ave"
)
_UNIT_WORDS = re.compile(r"\b(in )?([fpnuµμm]?(g|mol) (d?l|ml|k?g|m3)|pp[mbt])\b.*")
# Serial numbers and dates, which are most labels and need no closer look.
_SERIAL = r"(?![A-Za-z]+_(?:19|20)\d\d$)[\w.:/-]*\d{3}[\w.:/-]*|([^\w%]|\d)*"
# Of a percentile: Excel's and R's, SPSS's, and SAS's and Stata's.
_DEFINITIONS = "linear", "weibull", "averaged_inverted_cdf"
_SAMPLE = 1000
_FEWEST_SERIAL = 10


@dataclass(frozen=True, eq=False)
class _Table:
    numbers: pd.DataFrame  # indexed by position
    ids: Mapping[str, pd.Series]  # the columns that tell the rows apart
    unseen: pd.DataFrame | None  # the "sum" and "count" of a long table's other rows

    def sum(self, rows: pd.DataFrame) -> pd.Series:
        return rows.sum() + (0 if self.unseen is None else self.unseen.loc["sum", rows.columns])

    def mean(self, rows: pd.DataFrame) -> pd.Series:
        if self.unseen is None:
            return rows.mean()
        return self.sum(rows) / (rows.count() + self.unseen.loc["count", rows.columns])

    def is_nameless(self, at: int) -> bool:
        """Whether a row lacks its ids, or has words where the others have serial numbers."""
        return all(_is_unlike(column, at) for column in self.ids.values())


@dataclass(frozen=True, eq=False)
class _Label:
    """A text that may name a limit or a summary, and the positions of the rows that have it."""

    text: str
    words: str
    places: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class _Labels:
    """Those of one column."""

    found: Sequence[_Label]
    marked: Mask  # the rows that have one
    plain: NDArray[np.intp]  # the rows with other text

    @classmethod
    def of(cls, column: pd.Series) -> _Labels:
        codes, distinct = pd.factorize(column.astype(str).where(column.notna()))
        texts = pd.Series(distinct, dtype=object).str.strip()
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        # A label that a third of the rows have is a category.
        texts = texts[(counts <= max(1, len(column) / 3)) & (texts.str.len() < 60)]
        words = {
            code: said
            for code, text in texts[~texts.str.fullmatch(_SERIAL).astype(bool)].items()
            if not re.match(r"[<>≤≥]|below|above|under", text, re.IGNORECASE)
            and _names_summary(said := _words(text))
        }
        levels = {code: _level(said) for code, said in words.items() if _QUANTILE.fullmatch(said)}
        following = {level + 1 for level in levels.values()}
        if following & {*levels.values()} or len(levels) > min(8, len(distinct) / 3):
            # These are ids, except perhaps a last one that leaps beyond the others.
            if levels.get(codes[-1]) in {max(levels.values())} - following:
                del levels[codes[-1]]
            words = {code: said for code, said in words.items() if code not in levels}
        marked = np.isin(codes, list(words))
        found = [
            _Label(texts[code], said, np.flatnonzero(codes == code))
            for code, said in islice(words.items(), 200)
        ]
        return cls(found, marked, np.flatnonzero(~marked & (codes >= 0)))

    def is_at_an_end(self, label: _Label) -> bool:
        inner = range(self.plain[0], self.plain[-1]) if len(self.plain) else range(0)
        return len(label.places) == 1 and int(label.places[0]) not in inner

    def run(self, label: _Label) -> range:
        """The labelled rows that stand together with a label's first."""
        at = label.places[0]
        before, after = np.flatnonzero(~self.marked[:at]), np.flatnonzero(~self.marked[at:])
        end = at + after[0] if len(after) else len(self.marked)
        return range(before[-1] + 1 if len(before) else 0, end)


def require_participants(
    frame: pd.DataFrame,
    unread: Sequence[str],
    skip: Sequence[int],
    keep: Sequence[int],
    noun: str,
    unseen: pd.DataFrame | None = None,
    is_block: bool = False,
) -> None:
    """Stop at rows that are not participants, unless the user said to `keep` them.

    The `unread` columns are numbers with stray text. If `frame` is only the ends of a table,
    `unseen` has the sum and count of each column of numbers in the rest.
    """
    if absent := [row for row in keep if row not in frame.index]:
        raise OptionError("keep", f": the table has no {noun} {absent[0]}. They count from 1.")
    rows, frame = frame.index, frame.reset_index(drop=True)
    first = frame.columns[0]
    ids = {
        name: column
        for name, column in frame.items()
        if _identifies(name, column, is_first=name == first, is_unread=name in unread)
    }
    measured = [name for name, column in frame.items() if is_number(column) and name not in ids]
    table = _Table(frame[measured], ids, unseen)

    found = _units(frame, unread)
    labelled = dict(_resembling_summaries(frame)) if is_block else {}
    for name, column in frame.items():
        if holds_words(column) and (name not in unread or name in ids or name == first):
            labelled |= _labelled(table, name, _Labels.of(column), is_first=name == first)
            if name in ids or name == first:
                labelled |= _unlike_serial_ids(column, table.numbers)
    found = {at: f"is labelled {label!r}" for at, label in labelled.items()} | found
    if len(found) < len(frame):
        found = dict(_unlabelled(table, list(found))) | found
    if not (places := sorted(at for at in found if rows[at] not in keep)):
        return
    facts = "; ".join(f"{noun} {rows[at]} {found[at]}" for at in places[:6])
    more = f"; and so on for {len(places) - 6} more" if len(places) > 6 else ""
    they, them = ("It seems", "it") if len(places) == 1 else ("They seem", "them")
    raise ValueError(
        f"{facts[0].upper()}{facts[1:]}{more}. {they} to describe the other {noun}s, and would be "
        f"clustered with them. Remove {them}, or leave {them} out with "
        f"{spell('skip', _rows({*skip, *rows[places]}))}. To cluster {them} all the same, say "
        f"{spell('keep', _rows({row for row in (*keep, *rows[places]) if row > 0}))}."
    )


def may_have_summaries(column: pd.Series) -> bool:
    """Whether any cell is a label that could name one. Dates and serial numbers are passed over."""
    if not is_text(column):
        return False
    are_many = len(column.array[:_SAMPLE].unique()) > _SAMPLE // 4
    texts = column if are_many else pd.Series(column.unique())
    texts = texts[~texts.str.fullmatch(r"[^ _]*\d{3}[^ _]*", na=True)]
    texts = texts[texts.str.contains("[A-Za-z]{2}")].drop_duplicates()
    return any(_names_summary(_words(text)) for text in texts) and bool(_Labels.of(column).found)


def _resembling_summaries(frame: pd.DataFrame) -> Iterator[tuple[int, str]]:
    """In a block of a table, whose other rows would be needed to check a summary: the rows that are
    labelled as a total and far above the block, or as a mean and at its centre in every column."""
    numbers = frame[[name for name, column in frame.items() if is_number(column)]].astype(float)
    for labels in (_Labels.of(column) for _, column in frame.items() if holds_words(column)):
        for label in labels.found:
            row, others = numbers.iloc[label.places[0]].dropna(), numbers[~labels.marked]
            others = others[row.index]
            if re.search(r"\b((sub ?)?totals?|sums?)\b", label.words):
                resembles = (row > 2 * others.max()).mean() > 0.6
            else:
                central = ((row - others.mean()).abs() < 0.15 * others.std()).mean() > 0.7
                resembles = len(row) > 2 and central and re.search(r"mean|av(g|erage)", label.words)
            if resembles and len(label.places) == 1:
                yield int(label.places[0]), label.text


def _names_summary(words: str) -> bool:
    return bool(_NAMED.fullmatch(words) or _MENTIONED.search(words))


def _rows(numbers: set[int]) -> int | list[int]:
    return sorted(numbers) if len(numbers) > 1 else min(numbers)


def _unlike_serial_ids(ids: pd.Series, numbers: pd.DataFrame) -> dict[int, str]:
    """In whatever words: the rows at either end that have no digit, where all others have one."""
    if len(ids) < _FEWEST_SERIAL:
        return {}

    def is_words(at: int) -> bool:
        cell = ids.iloc[at]
        return isinstance(cell, str) and not re.search(r"\d", re.sub(r"\(.*\)", "", cell))

    most = len(ids) // _FEWEST_SERIAL + 1
    top = list(takewhile(is_words, range(most)))
    bottom = list(takewhile(is_words, range(len(ids) - 1, len(ids) - 1 - most, -1)))
    if not top and not bottom:
        return {}
    inner = ids.iloc[len(top) : len(ids) - len(bottom)].dropna().astype(str)
    if not inner.str.contains(r"\d").all():
        return {}
    return {at: ids.iloc[at] for at in (*top, *bottom) if numbers.iloc[at].notna().any()}


def _identifies(name: str, column: pd.Series, *, is_first: bool, is_unread: bool) -> bool:
    if is_number(column) and not is_first and not named_like_identifier(name):
        return False
    head = column.head(_SAMPLE).dropna()
    if is_number(column) or is_unread:
        whole = (pd.to_numeric(head, errors="coerce").dropna() % 1 == 0).all()
        if not (named_like_identifier(name) or (is_first and whole and len(head) >= 10)):
            return False
        if is_number(column) and not (named_like_identifier(name) or head.is_monotonic_increasing):
            return False
    elif column.dtype.kind == "b" or name.endswith(COMPANION_SUFFIX):
        return False
    return len(set(head.astype(str))) >= 0.7 * min(len(column), _SAMPLE)


def _is_unlike(ids: pd.Series, at: int) -> bool:
    if pd.isna(cell := ids.iloc[at]) is True:
        return True
    if re.search(r"\d", re.sub(r"\(.*\)", "", str(cell))):
        return False
    return bool(ids.head(_SAMPLE).dropna().astype(str).str.contains(r"\d").mean() >= 0.6)


def _units(frame: pd.DataFrame, unread: Sequence[str]) -> dict[int, str]:
    """The rows that hold units where the others hold numbers."""
    if not unread:
        return {}
    column, found = frame[unread[0]], {}
    suspects = column.isin([cell for cell in column.dropna().unique() if looks_like_unit(cell)])
    for at in {0, *np.flatnonzero(suspects)[:200].tolist()}:
        cells = [str(cell).strip() for cell in frame[list(unread)].iloc[at].dropna()]
        cells = [cell for cell in cells if not looks_missing(cell)]
        units = [cell for cell in cells if looks_like_unit(cell)]
        if 2 * len(units) >= len(cells) > 0 and not any(map(looks_numeric, cells)):
            found[at] = f"holds units, such as {units[0]!r}"
    return found


def _words(label: str) -> str:
    """A label in lower case, without its brackets, units and punctuation."""
    bare = re.sub(r"[(\[].*?[)\]]", " ", label.replace("%", " percent ")).lower()
    words = _UNIT_WORDS.sub("", " ".join(re.findall(r"[^\W_]+", bare))).strip()
    return re.sub(r"^percent (?=cv|rsd)| percent$", "", re.sub(r"^(\d+) percent$", r"p\1", words))


def _level(words: str) -> float:
    """The percentage that a quantile's label names."""
    number = float(".".join(re.findall(r"\d+", words)))
    return 25 * number if words[0] == "q" else number


def _labelled(table: _Table, name: str, labels: _Labels, *, is_first: bool) -> dict[int, str]:
    """The rows that one column labels as limits or summaries, by position."""
    found = {
        int(at): label.text
        for label in labels.found
        if _is_plain_from_its_place(table, name, labels, label, is_first=is_first)
        or _is_verified(table, label.words, label.places, labels.marked)
        for at in label.places
    }
    # SD is a statistic where it stands beside Mean.
    return found | {
        int(at): label.text
        for label in labels.found
        if _NAMED.fullmatch(label.words)
        and any(at in found for at in labels.run(label))
        and _could_be(table, label.words, int(label.places[0]), labels.marked)
        for at in label.places
        if at in labels.run(label)
    }


def _is_plain_from_its_place(
    table: _Table, name: str, labels: _Labels, label: _Label, *, is_first: bool
) -> bool:
    """Whether a label marks a limit or a summary, even one that no longer adds up."""
    at, words, at_an_end = int(label.places[0]), label.words, labels.is_at_an_end(label)
    named, everyday = bool(_NAMED.fullmatch(words)), bool(_EVERYDAY.fullmatch(words))
    is_limit = bool(_LIMIT.search(words)) and not re.search(r"\d{2}$", words)
    others = [ids for key, ids in table.ids.items() if key != name]
    nameless = all(_is_unlike(ids, place) for ids in others for place in label.places[:20])
    if name in table.ids:
        if is_limit:  # or a site, or somebody's initials
            plain = " " in words or (at_an_end and not re.search(r"\d", words))
            return plain or _is_unlike(table.ids[name], at) or _is_low(table, at, labels.marked)
        if named and not everyday:
            return at_an_end or nameless
        odd = _is_unlike(table.ids[name], at) and _could_be(table, words, at, labels.marked)
        return at_an_end and (odd or (named and len(labels.run(label)) >= 3))
    # A column that is mostly empty holds remarks, which may well mention a limit.
    filled = len(labels.plain) >= 0.7 * (~labels.marked).sum()
    if others:
        heads_table = (
            is_limit and named and at_an_end and filled and _is_low(table, at, labels.marked)
        )
        return heads_table or (nameless and (at_an_end or not everyday))
    if words.startswith("total") or words == "average":  # also a fraction, or a rating
        return at_an_end and is_first and words != "average"
    return named and not everyday and len(label.places) == 1 and (is_first or at_an_end)


def _is_low(table: _Table, at: int, marked: Mask) -> bool:
    excess = (table.numbers.iloc[at] - table.numbers[~marked].median()).dropna()
    return excess.empty or bool((excess <= 0).mean() > 2 / 3)


def _could_be(table: _Table, words: str, at: int, marked: Mask) -> bool:
    """Whether Max is above the middle of the other rows in every column, and Min below it."""
    if words not in ("min", "max"):
        return True
    excess = (table.numbers.iloc[at] - table.numbers[~marked].median()).dropna()
    return bool((excess >= 0).all() if words == "max" else (excess <= 0).all())


def _is_verified(table: _Table, words: str, places: NDArray[np.intp], marked: Mask) -> bool:
    """Whether labelled rows hold their statistic of all other rows, or of the group beside them."""
    statistics = [f for pattern, f in _STATISTICS.items() if re.search(rf"\b({pattern})\b", words)]
    if _QUANTILE.fullmatch(words):
        statistics = [partial(_percentile, _level(words), method) for method in _DEFINITIONS]
    if not statistics:
        return False
    # Each run of labelled rows starts a new group.
    group = np.cumsum(marked & ~np.r_[False, marked[:-1]])
    others = table.numbers[~marked]
    chance = 1.0
    for at in places[:3]:
        sides = [others[group[~marked] == number] for number in (group[at] - 1, group[at])]
        row = table.numbers.iloc[at]
        chance *= min(_chance(row, rows, f, 0.005) for rows in (others, *sides) for f in statistics)
        if chance == 1:
            break
    return chance < 0.01 ** min(len(places), 2)


def _percentile(level: float, method: Any, rows: pd.DataFrame) -> pd.Series:
    return rows.apply(
        lambda c: np.percentile(c.dropna(), level, method=method) if c.count() else np.nan
    )


def _unlabelled(table: _Table, known: list[int]) -> Iterator[tuple[int, str]]:
    """The rows at either end, or with no id, whose numbers are the totals or means of the rest."""
    n = len(table.numbers)
    if n < 6 or table.numbers.empty:
        return
    rest = np.ones(n, dtype=bool)
    rest[known] = False
    places = np.flatnonzero(rest)
    numbers = table.numbers.iloc[places] if known else table.numbers
    nameless = {
        int(at) for ids in table.ids.values() for at in np.flatnonzero(ids.isna() & rest)[:12]
    }
    # A total is half of the sum that includes it, so there is one place to look for it.
    column = numbers[numbers.count().idxmax()].astype(float)
    halves = (column - table.sum(column.to_frame()).item() / 2).abs().dropna()
    blocks = [[int(halves.idxmin())] if len(halves) else [], sorted(nameless)]
    blocks += [places[:size].tolist() for size in (1, 2)]
    blocks += [places[-size:].tolist() for size in range(1, 7)]
    for block in blocks:
        if not block or len(places) - len(block) < 5 or not _any_near(table, column, block):
            continue
        others = numbers.drop(index=block)
        for at in block:
            row = table.numbers.iloc[at]
            if _chance(row, others, table.sum, 1e-6) < 1e-4:
                yield at, "holds the totals of the others"
            # Someone whose missing values were all filled with the means has an id.
            chance = _chance(row, others, table.mean, 1e-6)
            if chance < (0.01 if table.ids else 1e-4) and table.is_nameless(at):
                yield at, "holds the means of the others"


def _any_near(table: _Table, column: pd.Series, block: list[int]) -> bool:
    """A quick look at one column, which spares most tables a pass over all of them."""
    own, others = column.loc[block], column.drop(index=block).to_frame()
    return bool(own.isna().all()) or any(
        abs(value - target) <= _rounding(value) + 1e-6 * abs(target)
        for value in own.dropna()
        for target in (table.sum(others).item(), table.mean(others).item())
    )


def _rounding(value: float) -> float:
    """Half a unit in a number's last decimal place."""
    exponent = Decimal(repr(float(value))).normalize().as_tuple().exponent
    return 0.5 * 10.0 ** min(exponent, 0) if isinstance(exponent, int) else 0.0


def _chance(row: pd.Series, others: pd.DataFrame, statistic: Statistic, slack: float) -> float:
    """Roughly, how likely a participant is to agree as well with a statistic of the `others`."""
    row = row.dropna().astype(float)
    if len(others) < 2 or row.empty:
        return 1.0
    others = others[row.index].astype(float)
    with np.errstate(all="ignore"):
        target, spread = statistic(others), others.std()
        tolerance = row.map(_rounding) + slack * target.abs()
        agrees = (row - target).abs() <= tolerance * (1 + 1e-9)
        chances = (2 * tolerance / spread).clip(upper=1)
        # Many participants share a column's detection limit, or its zero.
        chances = np.maximum(chances, others.eq(row).mean())
        chances[(row > 2 * others.max()) & (others.max() > 0)] *= 0.01
    return float(chances[agrees].prod()) if agrees.mean() > 0.6 else 1.0
