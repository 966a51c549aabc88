"""Splitting CSV, TSV and other text files into cells."""

import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Self

import pandas as pd

from .._core.options import spell
from .._inputs.columns import match
from .._inputs.names import named_like_identifier
from .cells import file_decimal, find_decimal
from .formats import Options, RawTable
from .headers import SAMPLE_ROWS, Header, find_header, join_header, make_distinct
from .layout import trim
from .records import Counts, count_cells, encoded, open_quote, read_charset, split_records

# Before 3.1, pandas rounds the last digit correctly only on request.
_PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_WHOLE = re.compile(r"-?[1-9]\d{0,14}|0")


def read_delimited(file: BinaryIO, options: Options) -> RawTable:
    """Columns that are plainly fractions come back as floats, and all others as text."""
    content = str(read_charset(file.read(), options.encoding))
    content = content.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a") + "\n"
    dialect = Dialect.of(content, options)
    widths, ends = count_cells(data := encoded(content, dialect.sep), dialect.sep)
    if not len(ends) or ends[-1] < len(data):
        raise open_quote(len(ends) + 1)
    top = dialect.header.last
    body = dialect.cells(data[ends[top] :], widths[top + 1 :], top + 2)
    table, record = trim(body, dialect.header, options.skip)
    dialect.require_whole_rows(body, widths[top + 1 :], table.index)
    return RawTable(table, record, dialect.decimal)


@dataclass(frozen=True)
class Dialect:
    """How a text file is written, as its first rows show."""

    sep: str
    header: Header
    names: list[str]  # distinct
    decimal: str | None
    fractions: set[int]  # the columns that pandas may read as floats,
    wholes: set[int]  # as integers,
    words: set[int]  # and as text without being told
    options: Options

    @classmethod
    def of(cls, content: str, options: Options) -> Self:
        wanted, skip = SAMPLE_ROWS + (options.header or 0), set(options.skip)
        lines = [line[:-1] for line in islice(io.StringIO(content), 2 * wanted)]
        sep = options.sep or _find_separator(lines[:SAMPLE_ROWS])
        lines = [line.strip() for line in lines] if sep == " " else lines
        whole = len(count_cells("".join(line + "\n" for line in lines).encode(), sep)[0])
        if whole < 2 and '"' in content and len(lines) > whole:
            raise open_quote(whole + 1)
        sample = [
            [] if at + 1 in skip else [cell.strip() for cell in row]
            for at, row in enumerate(islice(split_records(lines, sep), min(whole, wanted)))
        ]
        top = find_header(sample, options.header, numbers_may_name=options.transpose)
        header = join_header(sample, top)
        names, rows = list(header.names), [row for row in sample[top + 1 :] if any(row)]
        if _has_row_names(names, rows, quoted=sep != "," or lines[top].startswith('"')):
            names = ["", *names]
        # With semicolons, 1.234 may well be a European thousand.
        usual = None if sep == ";" else "."
        decimal = options.decimal or file_decimal([cell for row in rows for cell in row], usual)

        distinct, _ = make_distinct(
            [" ".join(name.split()) or f"unnamed_{j + 1}" for j, name in enumerate(names)]
        )
        as_text = match(options.text, distinct, "text")
        first = {
            j: [row[j] for row in rows[:50] if j < len(row)]
            for j, name in enumerate(distinct)
            if name not in as_text
        }
        fractions = {
            j
            for j, cells in first.items()
            if not named_like_identifier(names[j])
            and decimal not in (None, sep)
            and find_decimal(cells) == decimal
        }
        wholes = {j for j, cells in first.items() if cells and all(map(_WHOLE.fullmatch, cells))}
        words = {j for j, cells in first.items() if any(map(str.isidentifier, cells))} - fractions
        header = Header(names, top, header.labels if len(names) == len(header.names) else {})
        return cls(sep, header, distinct, decimal, fractions, wholes, words, options)

    def cells(
        self,
        data: bytes,
        widths: Counts,
        first_row: int,
        wanted: Collection[int] | None = None,
        inferred: Collection[int] = (),
    ) -> pd.DataFrame:
        """Records under the file's row numbers, in all columns or those `wanted`. pandas finds
        the types of the `inferred`."""
        width, fractions = max(len(self.names), int(widths.max(initial=0))), self.fractions
        if width * len(widths) > 10 * len(data) + 10**6:
            raise ValueError(f"Row {first_row + widths.argmax()} has {width} cells; most have few.")
        columns = range(width) if wanted is None else sorted(wanted)
        body = pd.read_csv(
            io.BytesIO(data),
            sep=self.sep,
            decimal="." if self.decimal in (None, self.sep) else self.decimal,
            header=None,
            names=range(width),
            usecols=None if wanted is None else columns,
            skipinitialspace=b" " in data,  # which is slower
            skip_blank_lines=False,
            dtype={j: "str" for j in columns if j not in fractions and j not in inferred},
            keep_default_na=False,
            na_values={j: ["", "NA"] if j and j in fractions else [""] for j in columns},
            low_memory=False,
            **_EXACT_FLOATS,
        )
        body.index += first_row
        return body

    def require_whole_rows(self, body: pd.DataFrame, widths: Counts, rows: pd.Index) -> None:
        """Of these `rows` of a body, whose records have those `widths`."""
        names, sep, options = self.header.names, self.sep, self.options
        found = widths[rows - body.index[0]]
        overflows = body.loc[:, len(names) :].notna().any(axis=1).to_numpy()[rows - body.index[0]]
        named = max(j + 1 for j, name in enumerate(names) if name)
        for wrong, remedy in (
            (overflows, f"Put quotes around cells that hold {sep!r}, or name the extra column"),
            (
                (found < named) & (not options.pad),
                f"If only empty cells at the end are left off, pass {spell('pad', True)}",
            ),
        ):
            if wrong.any():
                leave = "" if options.transpose else f"leave the row out with {spell('skip')}, or "
                raise ValueError(
                    f"Row {rows[wrong][0]} has {found[wrong][0]} cells, but the header (row "
                    f"{self.header.last + 1}) has {named}, split at {sep!r}. {remedy}; or {leave}"
                    f"give the separator with {spell('sep')}, or the row of names with "
                    f"{spell('header')}."
                )


def _find_separator(lines: Sequence[str]) -> str:
    """Return the mark that splits most rows into the same number of cells."""
    lines = [line.strip(" ") for line in lines if line.strip()]
    joined = "\n".join(lines)
    # Spaces separate only where no other mark could; a comma between digits may be decimal.
    marks = "\t;|," + ("" if re.search(r"[\t;|]|,\D|\D,", joined[len(joined) // 2 :]) else " ")
    agreement = {}
    for mark in marks:
        widths = Counter(len(row) for row in split_records([line[:50_000] for line in lines], mark))
        split = [count for width, count in widths.items() if width > 1]
        enough = widths[1] + 1 if mark == " " else min(widths[1], 10)  # titles have spaces too
        if split and sum(split) >= enough:
            agreement[mark] = max(split)
    return max(agreement, key=agreement.__getitem__, default="\t")


def _has_row_names(names: Sequence[str], rows: Sequence[Sequence[str]], *, quoted: bool) -> bool:
    """Recognise R's write.table, whose header is one cell short."""
    return (
        quoted
        and all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )
