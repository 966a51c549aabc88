"""Text as records, which are its lines except where a quoted cell runs over several."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from .._core.options import spell
from .bitmaps import are_set, bitmap, count_before, following, parity

Counts = NDArray[np.intp]
_NEWLINE, _QUOTE = b'\n"'


def read_charset(data: bytes, encoding: str | None) -> Any:
    """Its `encoding` is that of the bytes, and its `str` their text."""
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    readings = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=100)
    # Almost any bytes are valid Windows-1252, so it comes last however plausible it looks.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None or "\0" in str(best):
        raise not_text(encoding)
    return best


def not_text(encoding: str | None) -> ValueError:
    return ValueError(
        f"This is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Check the file's "
        f"extension, or name its encoding with {spell('encoding')}."
    )


def open_quote(row: int) -> ValueError:
    return ValueError(f'Row {row} opens a quote (") that is never closed.')


def split_records(lines: Iterable[str], sep: str) -> Any:
    return csv.reader((line + "\n" for line in lines), delimiter=sep, skipinitialspace=True)


def encoded(text: str, sep: str) -> bytes:
    """Whole lines, as `count_cells` and pandas take them."""
    return ("\n".join(map(str.strip, text.split("\n"))) if sep == " " else text).encode()


def count_cells(data: bytes, sep: str) -> tuple[Counts, Counts]:
    """The cells in each record, and the byte after its end. They stop at a quote that is open."""
    octets = np.frombuffer(data, np.uint8)
    if sep == " " or not sep.isascii():
        return _count_one_by_one(data, sep)
    is_newline, separators = octets == _NEWLINE, bitmap(octets == ord(sep))
    newlines = np.flatnonzero(is_newline)
    if b'"' in data:
        quoted = parity(quotes := bitmap(octets == _QUOTE))
        # Quotes simply take turns, unless one is within a cell, as in 5" pipe.
        may_open = following(separators | bitmap(is_newline) | quotes, first=True)
        if (quotes & quoted & ~may_open).any():
            return _count_one_by_one(data, sep)
        separators, newlines = separators & ~quoted, newlines[~are_set(quoted, newlines)]
    return np.diff(count_before(separators, newlines), prepend=0) + 1, newlines + 1


def _count_one_by_one(data: bytes, sep: str) -> tuple[Counts, Counts]:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == _NEWLINE) + 1
    # A closing empty line comes back as a record of its own unless a quote is left open.
    lines = io.StringIO(data.decode() + "\n")
    reader, found = csv.reader(lines, delimiter=sep, skipinitialspace=True), []
    try:
        for record in reader:
            found.append((len(record), reader.line_num))
        found.pop()
    except csv.Error:  # a cell beyond all reason
        pass
    widths, last_lines = np.array(found, np.intp).reshape(-1, 2).T
    return widths, ends[last_lines - 1]
