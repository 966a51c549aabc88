"""A long text file, read in blocks by the rules of a short one.

Each block is typed by itself, and kept in a scratch file. What a column holds is a matter of all
its cells, so if the blocks disagree on one, its distinct cells decide, and the file is read again.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from .._core import threads
from .._core.options import OptionError
from .._core.ranks import ALONE, Ranks
from .._inputs.columns import as_list, is_number, is_text, match
from .._inputs.lazy_table import LazyTable, Spool, StoredRows
from .._inputs.names import COMPANION_SUFFIX, named_like_identifier
from .cells import (
    Spelling,
    StrayTextError,
    TypedColumn,
    looks_missing,
    named_like_qualifiers,
    own_decimal,
    type_text,
)
from .codes import codes_by_column
from .column_types import assemble, type_columns, values_of
from .delimited import Dialect, read_delimited
from .formats import Options, errors_about
from .headers import SAMPLE_ROWS
from .layout import trim
from .orientation import require_samples_in_rows
from .read_table import unpack
from .record import OmittedRow, ReadRecord
from .records import count_cells, encoded
from .summary_rows import may_have_summaries, require_participants
from .text_blocks import TextBlock, TextFile
from .text_cells import cells_of

# Reading takes up to so many times the size of the text in memory: of a whole one, and of a block.
_EXPANSION, _BLOCK_EXPANSION = 16, 5
_SAMPLED_WORDS = 256
Item = TypeVar("Item")
Columns: TypeAlias = Mapping[str, pd.Series]  # which a frame is too
_LONG_BYTES = 32 << 20
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 16, 8 << 20


def open_long_text(path: Path, reading: Mapping[str, Any], budget: int) -> "LongText | None":
    """None if this is no text, or is short enough for `read_table`, whose options `reading` has."""
    own = {name: reading[name] for name in reading.keys() - {"na", "nondetects", "transpose"}}
    own |= {name: as_list(own.get(name)) for name in ("skip", "keep", "text")}
    options = Options(**own)
    with errors_about(path.name), path.open("rb") as file:
        content, reader, _, member = unpack(path.name, file, options)
        if reader is not read_delimited or reading.get("transpose"):
            return None
        most = max(_SMALLEST_BLOCK, min(_LONG_BYTES, budget // _EXPANSION))
        if len(content.read(most)) < most:
            return None
        return LongText(TextFile(path, options), reading, member, budget)


@dataclass
class _Pass:
    """What one reading of a rank's blocks has found."""

    spool: Any = None
    record: ReadRecord = field(default_factory=ReadRecord)
    kinds: set[tuple[str, str]] = field(default_factory=set)  # by column, those of its blocks
    errors: list[StrayTextError] = field(default_factory=list)
    totals: list[pd.DataFrame] = field(default_factory=list)  # each block's sums and counts
    # The first and last rows, and any that are like totals.
    ends: list[pd.DataFrame] = field(default_factory=list)
    last_row: int = 0

    def extend(self, later: "_Pass") -> None:
        self.record, self.last_row = self.record + later.record, later.last_row
        self.kinds |= later.kinds
        self.errors += later.errors
        self.totals += later.totals
        self.ends += later.ends


class LongText(LazyTable):
    _record: ReadRecord

    def __init__(
        self, file: TextFile, reading: Mapping[str, Any], member: str | None, budget: int
    ) -> None:
        self._file, self._options = file, file.options
        self._block_size = max(_SMALLEST_BLOCK, min(_LARGEST_BLOCK, budget // _EXPANSION))
        self._wave = max(1, budget // (_BLOCK_EXPANSION * self._block_size))  # blocks at once
        head = self._first_rows()
        if reading.get("transpose") is None:
            require_samples_in_rows(head)
        self._first_row, self._head = int(head.index[0]), head
        self.columns = list(head.columns)
        self._text = match(self._options.text, self.columns, "text")
        self._record = replace(self._record, member=member, text=tuple(self._text))
        self._codes = codes_by_column(reading.get("na"), self.columns, "na")[0]
        decimal, nondetects = self._options.decimal, as_list(reading.get("nondetects"))
        usual = Spelling(self._dialect.decimal, decimal is not None, nondetects=nondetects)
        self._spellings = {name: _as_in_head(usual, column) for name, column in head.items()}
        self._wordy = {n for n, c in head.items() if is_text(c) and c.nunique() > _SAMPLED_WORDS}
        self._places = {name: self._dialect.names.index(name) for name in self.columns}

    def read_as_ids(self, names: Sequence[str]) -> None:
        for name in names:
            self._spellings[name], self._codes[name] = Spelling(holds="ids"), []
            self._dialect.fractions.discard(self._places[name])

    def _first_rows(self) -> pd.DataFrame:
        options = self._options
        while True:
            try:
                with self._file.opened() as (_, text):
                    content = "".join(islice(text, 2 * (SAMPLE_ROWS + (options.header or 0))))
                break
            except UnicodeDecodeError as error:
                self._file.decode_like(error.object + b"\n")
        self._dialect = dialect = Dialect.of(content.rstrip("\n") + "\n", options)
        widths, ends = count_cells(data := encoded(content, dialect.sep), dialect.sep)
        top = dialect.header.last
        body = dialect.cells(data[ends[top] : ends[-1]], widths[top + 1 :], top + 2)
        head, record = trim(body, dialect.header, [r for r in options.skip if r <= len(ends)])
        dialect.require_whole_rows(body, widths[top + 1 :], head.index)
        above = (OmittedRow(row, "skip") for row in sorted({*options.skip}) if row < head.index[0])
        self._record = replace(record, omitted_rows=tuple(above))
        return head

    def stored(self, columns: Sequence[str], ranks: Ranks = ALONE) -> StoredRows:
        """Every rank goes through the text, and makes cells of its own share of it."""
        self._ranks, names = ranks, self._with_qualifiers(columns)
        found = self._read(names)
        if self._settle(self._kinds(found)):
            found = self._read(names)
        with errors_about(self._file.path.name):
            self._require_sound(found)
        kinds = self._kinds(found)
        names = [n for name in names for n in (name, name + COMPANION_SUFFIX) if n in kinds]
        spool = found.spool
        read = partial(spool.read, retype=lambda name, column: _alike(column, kinds[name]))
        record = self._record + ranks.add(found.record)
        return StoredRows(spool.n, list(dict.fromkeys(names)), read, record=record)

    def _with_qualifiers(self, columns: Sequence[str]) -> list[str]:
        """A column of a laboratory's qualifiers goes with the one before it."""
        wanted = set(columns)
        for name, beside in zip(self.columns, self.columns[1:], strict=False):
            if named_like_qualifiers(beside) and wanted & {name, beside}:
                wanted |= {name, beside}
        return [name for name in self.columns if name in wanted]

    def _read(self, names: list[str]) -> _Pass:
        while True:
            with errors_about(self._file.path.name):
                try:
                    return self._read_once(names)
                except UnicodeDecodeError as error:  # until here, the text did not show it
                    self._file.decode_like(error.object + b"\n")

    def _read_once(self, names: list[str]) -> _Pass:
        # By column, the sets of words that some block has shown to stay as they are.
        self._plain_words: set[tuple[str, frozenset[str]]] = set()
        found, spool = _Pass(), Spool()
        for columns, own in self._for_own_blocks(partial(self._read_block, names)):
            spool.append(columns)
            found.extend(own)
        return replace(found, spool=spool)

    def _for_own_blocks(self, work: Callable[[TextBlock], Item]) -> Iterator[Item]:
        ranks, wave = self._ranks, self._wave
        blocks = self._file.blocks(self._dialect.sep, self._first_row - 1, self._block_size)
        own = (b for b in blocks if min(int(b.position * ranks.size), ranks.size - 1) == ranks.rank)
        with closing(blocks):  # or an error would leave its file and its progress open
            yield from threads.in_order(work, own, wave)

    def _cells(self, block: TextBlock, names: list[str]) -> tuple[pd.DataFrame, list[OmittedRow]]:
        """The first column is where a summary has its label, and at the ends any may show one."""
        at_an_end = block.is_last or block.first_row == self._first_row
        wanted = None if at_an_end else [*dict.fromkeys([self.columns[0], *names])]
        return cells_of(block, self._dialect, self._places, wanted)

    def _read_block(self, names: list[str], block: TextBlock) -> tuple[Columns, _Pass]:
        (cells, omitted), is_first = self._cells(block, names), block.first_row == self._first_row
        found = _Pass(last_row=block.first_row + len(block.widths) - 1)
        found.record = ReadRecord(omitted_rows=tuple(omitted))
        if cells.empty:
            return {}, found
        if is_first:
            found.ends.append(cells.head(SAMPLE_ROWS))
        if block.is_last:
            found.ends.append(cells.tail(SAMPLE_ROWS))
        columns = dict(cells.items())
        words = {name: self._few_words(name, column) for name, column in columns.items()}
        plain = {name for name in columns if (name, words[name]) in self._plain_words}
        new = {name: columns[name] for name in names if name not in plain}
        own, errors = self._typed(new, as_text=self._plainly_text(new))
        typed = {name: own.get(name) or TypedColumn(columns[name]) for name in names}
        values = {name: column.values for name, column in typed.items()}
        labels = {self.columns[0]: columns[self.columns[0]]} | values
        if errors or any(may_have_summaries(labels[name]) for name in labels.keys() - plain):
            self._require_no_summary_within(cells, is_first, block.is_last)
        else:
            unchanged = (n for n in new if words[n] and values[n].equals(columns[n]))
            self._plain_words |= {(name, words[name]) for name in unchanged}
        found.totals, found.errors = [totals := _totals(values)], list(errors.values())
        if (at := _like_a_total(values, totals)) is not None:
            found.ends.append(cells.iloc[[at]])
        named, record = assemble(typed)
        found.kinds = {(n, "stray" if n in errors else _kind(c)) for n, c in named.items()}
        found.record += record
        return named, found

    def _few_words(self, name: str, column: pd.Series) -> frozenset[str]:
        """Its distinct cells, if they alone settle how it reads. Numbers count by frequency."""
        if name in self._wordy or not is_text(column):
            return frozenset()
        words = pd.Series(column.unique()).dropna()
        are_words = len(words) <= _SAMPLED_WORDS and not re.search(r"\d", "".join(words))
        return frozenset(words if are_words else ())

    def _plainly_text(self, columns: Columns) -> list[str]:
        """It is slow to find that none of many distinct words is a number, and a sample will do."""
        sample = {
            name: column.iloc[:: 1 + len(column) // _SAMPLED_WORDS]
            for name, column in columns.items()
            if name in self._wordy and is_text(column)
        }
        typed, errors = self._typed(sample)
        return [n for n in sample if n not in errors and _kind(typed[n].values) == "text"]

    def _typed(
        self, cells: Columns, as_text: Sequence[str] = ()
    ) -> tuple[dict[str, TypedColumn], dict[str, StrayTextError]]:
        return type_columns(cells, self._spellings, self._codes, [*self._text, *as_text], {})

    def _kinds(self, found: _Pass) -> dict[str, set[str]]:
        kinds: dict[str, set[str]] = {}
        for name, kind in sorted(self._ranks.chain(found.kinds)):
            kinds.setdefault(name, set()).add(kind)
        return kinds

    def _settle(self, kinds: Mapping[str, set[str]]) -> bool:
        """Decide what each column holds on which the blocks disagree. False if there is none."""
        disputed = [
            name
            for name, own in kinds.items()
            if (own & {"text", "truth"} and len(own - {"empty", "blank"}) > 1)
            or {"truth", "blank"} <= own
        ]
        for name in disputed:
            self._dialect.fractions.discard(self._places[name])
            self._dialect.wholes.discard(self._places[name])
        is_id = {n: named_like_identifier(n) or self._spellings[n].holds == "ids" for n in disputed}
        self._text += [name for name in disputed if is_id[name]]
        for name, cells in self._distinct([name for name in disputed if not is_id[name]]).items():
            spelling = replace(self._spellings[name], na=self._codes.get(name, ()))
            column = pd.Series(cells.index, cells["row"], dtype=object)
            with errors_about(self._file.path.name):
                typed = type_text(
                    name, column, spelling, "row {}".format, cells["count"].to_numpy()
                )
            if is_number(typed.values):
                self._spellings[name] = replace(self._spellings[name], holds="numbers")
            else:
                self._text.append(name)
        return bool(disputed)

    def _distinct(self, names: list[str]) -> dict[str, pd.DataFrame]:
        """For each distinct cell of these columns, its first `row` and its `count`."""
        if not names:
            return {}
        counts, rows = ({name: Counter[str]() for name in names} for _ in range(2))
        for cells, _ in self._for_own_blocks(partial(self._cells, names=names)):
            for name in names:
                counts[name].update(cells[name].value_counts().to_dict())
                for row, cell in cells[name].dropna().drop_duplicates().items():
                    rows[name].setdefault(cell, row)
        every = {
            name: pd.concat(
                self._ranks.gather(pd.DataFrame({"row": rows[name], "count": counts[name]}))
            )
            for name in names
        }
        how = {"row": "min", "count": "sum"}
        return {
            name: each.groupby(level=0, sort=False).agg(how).astype(int)
            for name, each in every.items()
        }

    def _require_no_summary_within(
        self, cells: pd.DataFrame, is_first: bool, is_last: bool
    ) -> None:
        """A block's end is not the table's, so ordinary rows stand for those beyond it."""
        beyond = self._head.iloc[len(self._head) // 2 :][list(cells.columns)].head(20)
        beyond = beyond.set_axis(-1 - np.arange(len(beyond)))
        parts = [beyond.iloc[::2]] * (not is_first) + [cells] + [beyond.iloc[1::2]] * (not is_last)
        self._require_participants(pd.concat(parts))

    def _require_participants(
        self, cells: pd.DataFrame, totals: pd.DataFrame | None = None
    ) -> None:
        typed, errors = self._typed(cells)
        values, unseen = values_of(typed), None
        if totals is not None:
            # Numbers that were not read have no totals.
            numbers = [name for name, column in values.items() if is_number(column)]
            values = values.drop(columns=[name for name in numbers if name not in totals])
            unseen = totals - _totals({name: values[name] for name in numbers if name in totals})
        keep = [row for row in self._options.keep if row in cells.index]
        keep += cells.index[cells.index < 0].tolist()  # which only stand for other rows
        require_participants(
            values, list(errors), self._options.skip, keep, "row", unseen, is_block=totals is None
        )

    def _require_sound(self, found: _Pass) -> None:
        ranks = self._ranks
        last = max(ranks.gather(found.last_row))
        for option, rows in ("skip", self._options.skip), ("keep", self._options.keep):
            if absent := [row for row in rows if not 1 <= row <= last]:
                raise OptionError(option, f": there is no row {absent[0]}. They count from 1.")
        ends = pd.concat(ranks.chain(found.ends))
        totals = pd.concat(ranks.chain(found.totals)).groupby(level=0).sum()
        self._require_participants(ends[~ends.index.duplicated()].sort_index(), totals)
        if errors := list(ranks.chain(found.errors)):
            first = errors[0].first
            raise StrayTextError(
                *first, sum(each.count for each in errors if each.first[0] == first[0])
            )


def _as_in_head(usual: Spelling, head: pd.Series) -> Spelling:
    if usual.stated or is_number(head):
        return replace(usual, settled=True)
    own = own_decimal([cell.strip() for cell in head.dropna().unique()])
    return usual if own is None else replace(usual, decimal=own, settled=True)


def _totals(columns: Columns) -> pd.DataFrame:
    numbers = {name: each.to_numpy(float) for name, each in columns.items() if is_number(each)}
    present = (v[v == v] if np.isnan(v.sum()) else v for v in numbers.values())
    totals = [(v.sum(), len(v)) for v in present]
    return pd.DataFrame(np.reshape(totals, (-1, 2)).T, ["sum", "count"], list(numbers))


def _like_a_total(columns: Columns, totals: pd.DataFrame) -> int | None:
    """The position of a row that, in most of its cells, outweighs all the rest of its block."""
    places = []
    for name in totals.columns[totals.loc["count"] > 0]:
        values = columns[name].to_numpy(float)
        if np.fmax.reduce(values) >= totals.loc["sum", name] / 2:
            places.append(int(np.nanargmax(values)))
    for at, count in Counter(places).most_common(1):
        if 2 * count > sum(pd.notna(columns[name].iat[at]) for name in totals):
            return at
    return None


def _kind(column: pd.Series) -> str:
    """A block is "blank" if it has only such as "None", which among numbers are missing values."""
    if (lacks_first := pd.isna(first := column.iat[0])) and not column.count():
        return "empty"
    if column.dtype.kind in "iufb":
        return {"f": "floats", "b": "truth"}.get(column.dtype.kind, "integers")
    if not (lacks_first or looks_missing(first)):
        return "text"
    return "blank" if all(map(looks_missing, column.dropna().unique())) else "text"


def _alike(column: pd.Series, kinds: set[str]) -> pd.Series:
    """A block of a column, in the type of the whole."""
    if kinds & {"floats", "integers"} and kinds != {"integers"}:
        return column.astype(float) if is_number(column) else pd.Series(np.nan, column.index)
    if "empty" in kinds and len(kinds) > 1:
        return column.astype("boolean" if "truth" in kinds else object)
    return column
