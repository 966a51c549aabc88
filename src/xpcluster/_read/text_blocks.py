"""A long text file as blocks of whole records, decompressed and decoded on the way."""

import csv
import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from .._core.progress import track
from .formats import Options
from .read_table import unpack
from .records import Counts, count_cells, encoded, not_text, open_quote, read_charset

_CHARSET_BYTES = 1 << 18
_FEWEST_LAST_RECORDS = 100  # so that the last block has all the footnotes, and rows to judge by


class TextBlock(NamedTuple):
    data: bytes
    widths: Counts  # of each record, in cells
    first_row: int  # counted from 1
    position: float  # how far through the file it begins, from 0 to 1
    is_last: bool = False


@dataclass
class TextFile:
    path: Path
    options: Options
    encoding: str = ""

    def __post_init__(self) -> None:
        with self.path.open("rb") as file:
            self.decode_like(
                unpack(self.path.name, file, self.options).content.read(_CHARSET_BYTES)
            )

    def decode_like(self, sample: bytes) -> None:
        """Take the encoding of some of the file's bytes."""
        end = sample.rfind(b"\n") + 1  # which may be the first half of a newline in UTF-16
        whole = sample[: end + (sample[end : end + 1] == b"\0" and end % 2)] or sample
        found = read_charset(whole, self.options.encoding).encoding.replace("utf_8", "utf_8_sig")
        if found == self.encoding:
            raise not_text(self.options.encoding)
        self.encoding = found

    @contextmanager
    def opened(self) -> Iterator[tuple[BinaryIO, io.TextIOWrapper]]:
        with self.path.open("rb") as file:
            content = unpack(self.path.name, file, self.options).content
            with io.TextIOWrapper(content, self.encoding) as text:
                yield file, text

    def blocks(self, sep: str, above: int, size: int) -> Generator[TextBlock, None, None]:
        """Of about `size` characters, without so many records `above` the rows."""
        held = None
        for block in self._blocks(sep, above, size):
            if held is not None and len(block.widths) < _FEWEST_LAST_RECORDS:
                widths = np.r_[held.widths, block.widths]
                block = held._replace(data=held.data + block.data, widths=widths)
            elif held is not None:
                yield held
            held = block
        if held is not None:
            yield held._replace(is_last=True)

    def _blocks(self, sep: str, above: int, size: int) -> Iterator[TextBlock]:
        total, row, rest, done = self.path.stat().st_size, 1, b"", 0
        with self.opened() as (file, text), track("reading", total, "bytes") as advance:
            while lines := text.read(size):
                # However wide the table, a block has enough rows to stand by itself.
                lines += "".join(text.readline() for _ in range(_FEWEST_LAST_RECORDS))
                if "\0" in lines:
                    raise not_text(self.options.encoding)
                lines = lines if lines.endswith("\n") else lines.rstrip("\x1a") + "\n"
                widths, ends = count_cells(data := rest + encoded(lines, sep), sep)
                skipped, end = max(0, above + 1 - row), ends[-1] if len(ends) else 0
                if skipped < len(ends):
                    own = data[ends[skipped - 1] if skipped else 0 : end]
                    yield TextBlock(own, widths[skipped:], row + skipped, done / total)
                row, rest = row + len(ends), data[end:]
                if len(rest) > csv.field_size_limit():
                    break
                advance(file.tell() - done)
                done = file.tell()
            if rest:
                raise open_quote(row)
            advance(total - done)
