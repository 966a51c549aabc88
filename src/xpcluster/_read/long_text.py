"""A long text file, read in blocks by the rules of a short one.

Each block is typed by itself, and kept in a scratch file. What a column holds is a matter of all
its cells, so if the blocks disagree on one, its distinct cells decide, and the file is read again.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core import memory
from .._core.options import OptionError
from .._core.ranks import ALONE, Ranks
from .._inputs.columns import as_list, is_number, match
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
from .formats import Options, RawTable, errors_about
from .headers import SAMPLE_ROWS
from .layout import skip_rows, trim, without_footnotes
from .orientation import require_samples_in_rows
from .read_table import unpack
from .record import OmittedRow, ReadRecord
from .records import count_cells, encoded
from .summary_rows import may_have_summaries, require_participants
from .text_blocks import TextBlock, TextFile

# Reading a text whole takes up to so many times its size in memory.
_EXPANSION = 16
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
        size = max(_SMALLEST_BLOCK, min(_LARGEST_BLOCK, budget // (2 * _EXPANSION)))
        return LongText(TextFile(path, options), reading, member, size)


@dataclass
class _Pass:
    """What one reading of a rank's blocks has found."""

    spool: Spool = field(default_factory=Spool)
    record: ReadRecord = field(default_factory=ReadRecord)
    kinds: set[tuple[str, str]] = field(default_factory=set)  # by column, those of its blocks
    errors: list[StrayTextError] = field(default_factory=list)
    totals: list[pd.DataFrame] = field(default_factory=list)  # each block's sums and counts
    ends: list[pd.DataFrame] = field(default_factory=list)  # the table's first and last rows
    last_row: int = 0


class LongText(LazyTable):
    _record: ReadRecord

    def __init__(
        self, file: TextFile, reading: Mapping[str, Any], member: str | None, block_size: int
    ) -> None:
        self._file, self._options, self._block_size = file, file.options, block_size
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

        def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
            for number, size in enumerate(spool.sizes):
                block = {
                    name: _alike(spool.get(number, name), kinds[name], size) for name in columns
                }
                frame = pd.DataFrame(block, copy=False)
                yield from (frame.iloc[first:last] for first, last in memory.spans(size, step))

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
        found = _Pass()
        # The first column is where a summary has its label.
        for block, cells, omitted in self._own_cells([*dict.fromkeys([self.columns[0], *names])]):
            found.last_row = block.first_row + len(block.widths) - 1
            found.record += ReadRecord(omitted_rows=tuple(omitted))
            if cells.empty:
                continue
            is_first = block.first_row == self._first_row
            found.ends += [cells.head(SAMPLE_ROWS)] * is_first + [
                cells.tail(SAMPLE_ROWS)
            ] * block.is_last
            typed, errors = self._typed(cells[[*dict.fromkeys([self.columns[0], *names])]])
            values = values_of(typed)
            if may_have_summaries(values):
                self._require_no_summary_within(cells[list(typed)], is_first, block.is_last)
            numbers = values[[name for name, column in values.items() if is_number(column)]]
            found.totals.append(_totals(numbers))
            found.errors += [errors[name] for name in names if name in errors]
            frame, record = assemble({name: typed[name] for name in names})
            found.kinds |= {(n, "stray" if n in errors else _kind(c)) for n, c in frame.items()}
            found.record += record
            found.spool.append(frame)
        return found

    def _typed(
        self, cells: pd.DataFrame
    ) -> tuple[dict[str, TypedColumn], dict[str, StrayTextError]]:
        return type_columns(RawTable(cells), self._spellings, self._codes, self._text)

    def _own_cells(
        self, names: list[str]
    ) -> Iterator[tuple[TextBlock, pd.DataFrame, list[OmittedRow]]]:
        """At least these columns of this rank's rows, and the rows that are left out."""
        dialect, ranks = self._dialect, self._ranks
        for block in self._file.blocks(dialect.sep, self._first_row - 1, self._block_size):
            if min(int(block.position * ranks.size), ranks.size - 1) != ranks.rank:
                continue
            at_an_end = block.is_last or block.first_row == self._first_row
            is_plain = not at_an_end and block.widths.max() == len(dialect.names)
            body = self._cells(block, [self._places[name] for name in names] if is_plain else None)
            if len(empty := _empty_rows(body)) and is_plain:  # unless another column has a value
                empty = _empty_rows(body := self._cells(block, None))
            filled = body.drop(index=empty) if len(empty) else body
            skipped = [row for row in self._options.skip if row in body.index]
            cells = filled.drop(index=skipped, errors="ignore") if skipped else filled
            omitted = skip_rows(body, skipped)[1]
            if block.is_last:
                used = cells.loc[:, cells.columns.isin(self._places.values()) | cells.notna().any()]
                kept, footnotes = without_footnotes(used, filled.index)
                cells, omitted = cells.iloc[: len(kept)], omitted + footnotes
            dialect.require_whole_rows(body, block.widths, cells.index)
            named = {name: cells[j] for name, j in self._places.items() if j in cells}
            yield block, pd.DataFrame(named, copy=False), omitted

    def _cells(self, block: TextBlock, wanted: list[int] | None) -> pd.DataFrame:
        """pandas is far quicker with whole numbers than with their text. That loses nothing, unless
        one has a sign or a zero in front, or a column turns out to hold other things too."""
        dialect = self._dialect
        integers = {j for j in dialect.wholes if wanted is None or j in wanted}
        if integers and _has_padded_numbers(block.data):
            integers = set()
        body = dialect.cells(block.data, block.widths, block.first_row, wanted, integers)
        spoiled = {j for j in integers if body[j].dtype != np.int64 or body[j].abs().max() >= 1e15}
        dialect.wholes.difference_update(spoiled)
        return self._cells(block, wanted) if spoiled else body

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
        for _, cells, _ in self._own_cells(names):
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
            unseen = totals - _totals(values[[name for name in numbers if name in totals]])
        keep = [row for row in self._options.keep if row in cells.index]
        require_participants(values, list(errors), self._options.skip, keep, "row", unseen)

    def _require_sound(self, found: _Pass) -> None:
        ranks = self._ranks
        last = max(ranks.gather(found.last_row))
        for option, rows in ("skip", self._options.skip), ("keep", self._options.keep):
            if absent := [row for row in rows if not 1 <= row <= last]:
                raise OptionError(option, f": there is no row {absent[0]}. They count from 1.")
        ends = pd.concat(ranks.chain(found.ends))
        totals = pd.concat(ranks.chain(found.totals)).groupby(level=0).sum()
        self._require_participants(ends[~ends.index.duplicated()], totals)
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


def _has_padded_numbers(data: bytes) -> bool:
    """Whether any cell may be such as 007, +7 or -0."""
    octets = np.frombuffer(b"\n\n" + data, np.uint8)
    is_digit = (octets - ord("0")) < 10
    # What is not after a letter, a digit or a point may begin a cell; so may what follows its sign.
    begins = ~(is_digit | (octets == ord(".")) | (octets == ord(":")) | (octets >= ord("A")))
    begins[1:] &= (octets[1:] != ord("-")) | begins[:-1]
    zero = begins[:-2] & (octets[1:-1] == ord("0"))
    plus = begins[:-1] & (octets[1:] == ord("+"))
    return bool((zero & is_digit[2:]).any() or plus.any())


def _empty_rows(body: pd.DataFrame) -> pd.Index:
    suspects = body[body.iloc[:, 0].isna().to_numpy()]
    return suspects.index[suspects.isna().all(axis=1).to_numpy()]


def _totals(numbers: pd.DataFrame) -> pd.DataFrame:
    sums = {name: (column.to_numpy(float), column.count()) for name, column in numbers.items()}
    return pd.DataFrame(
        {n: (np.nansum(v), count) for n, (v, count) in sums.items()}, ["sum", "count"]
    )


def _kind(column: pd.Series) -> str:
    """A block is "blank" if it has only such as "None", which among numbers are missing values."""
    if not column.count():
        return "empty"
    if column.dtype.kind in "iufb":
        return {"f": "floats", "b": "truth"}.get(column.dtype.kind, "integers")
    first = column.dropna()
    return (
        "blank"
        if looks_missing(first.iloc[0]) and all(map(looks_missing, first.unique()))
        else "text"
    )


def _alike(column: pd.Series | None, kinds: set[str], size: int) -> pd.Series:
    """A block of a column, in the type of the whole."""
    if column is None:  # of non-detects, in a block that has none
        return pd.Series(np.zeros(size, bool))
    if kinds & {"floats", "integers"} and kinds != {"integers"}:
        return column.astype(float) if is_number(column) else pd.Series(np.full(size, np.nan))
    if "empty" in kinds and len(kinds) > 1:
        return column.astype("boolean" if "truth" in kinds else object)
    return column
