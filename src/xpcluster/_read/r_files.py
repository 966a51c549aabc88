"""R's .rds and .RData files. rdata parses them, and their data frames and matrices are read here.

rdata's own conversion drops the labels of columns, and stops at any object that it does not know.
"""

from __future__ import annotations

import warnings
import zoneinfo
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .._core.options import OptionError, spell
from .._inputs.names import named_like_identifier
from .dates import Clock
from .formats import Options, RawTable, choose
from .headers import make_distinct
from .record import ReadRecord
from .value_labels import Coding

_EPOCH = "1970-01-01"
_ATOMIC = ("LGL", "INT", "REAL", "STR")
_UTF8, _LATIN1 = 1 << 3, 1 << 2  # the flags of a string


@dataclass(frozen=True)
class _Object:
    """One of R's objects, with the encoding of those strings in it that name none."""

    node: Any
    encoding: str

    def _wrap(self, node: Any) -> _Object:
        return _Object(node.referenced_object or node, self.encoding)

    @property
    def type(self) -> str:
        return self.node.info.type.name

    def pairs(self, node: Any) -> Iterator[tuple[str, _Object]]:
        while node is not None and node.info.type.name == "LIST":
            if node.tag is not None:
                yield self._text(self._wrap(node.tag).node.value) or "", self._wrap(node.value[0])
            node = node.value[1]

    def attribute(self, name: str) -> _Object | None:
        return dict(self.pairs(self.node.attributes)).get(name)

    def listed(self, name: str) -> list[Any]:
        """An attribute's values, of which there are none unless it is an atomic vector."""
        found = self.attribute(name)
        return [] if found is None else found.atoms()

    def atoms(self) -> list[Any]:
        return self.values().tolist() if self.type in _ATOMIC else []

    def items(self) -> list[tuple[str, _Object]]:
        names = self.listed("names") or [""] * len(self.node.value)
        return [(a or "", self._wrap(b)) for a, b in zip(names, self.node.value, strict=True)]

    def values(self) -> pd.Series:
        """An atomic vector, with NaN or None for NA."""
        if self.type == "STR":
            return pd.Series([self._text(item) for item in self.node.value], dtype=object)
        data, missing = np.ma.getdata(self.node.value), np.ma.getmaskarray(self.node.value)
        if self.type == "LGL":
            return pd.Series(pd.arrays.BooleanArray(data, missing) if missing.any() else data)
        if "integer64" in self.listed("class"):
            data = data.view(np.int64)
            missing = data == np.iinfo(np.int64).min
            return pd.Series(pd.arrays.IntegerArray(data, missing) if missing.any() else data)
        # NA is a signalling NaN, about which NumPy would warn in every later sum.
        return pd.Series(np.where(missing | np.isnan(data), np.nan, data))

    def special(self) -> pd.Series:
        """haven's tagged NAs, such as ".a", by position."""
        if self.type != "REAL":
            return pd.Series([], dtype=object)
        data = np.ma.getdata(self.node.value)
        tags = data.view(np.uint64) >> 32 & 0xFF
        at = np.flatnonzero(np.isnan(data) & (tags > 0))
        return pd.Series([f".{chr(tag)}" for tag in tags[at]], at, dtype=object)

    def _text(self, node: Any) -> str | None:
        if node.value is None:
            return None
        flags = node.info.gp
        encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self.encoding
        try:
            return node.value.decode(encoding)
        except UnicodeDecodeError:
            raise ValueError(
                f"Its text is not {encoding}. Name its encoding with {spell('encoding')}."
            ) from None


def read_r(file: BinaryIO, options: Options) -> RawTable:
    import rdata  # not at the top, since it brings in xarray

    expanders = {**rdata.parser.DEFAULT_ALTREP_MAP}
    expanders[b"deferred_string"] = partial(_deferred_strings, expanders[b"deferred_string"])
    try:
        with warnings.catch_warnings(action="ignore"):  # of an extension that differs from content
            parsed = rdata.parser.parse_data(file.read(), altrep_constructor_dict=expanders)
    except (NotImplementedError, RecursionError, AssertionError, KeyError, ValueError) as error:
        raise ValueError(
            "It is not one of R's files, or holds an object that cannot be read. In R, save the "
            "table alone with saveRDS."
        ) from error
    native = parsed.extra.encoding
    usual = "utf-8" if native in (None, "ANSI_X3.4-1968", "US-ASCII") else str(native)
    root = _Object(parsed.object, options.encoding or usual)
    objects = list(root.pairs(root.node)) or [("", root)]
    tables = {name: table for item in objects for name, table in _tables(*item)}
    if not tables:
        raise ValueError("It holds no data frame or matrix.")
    if "" in tables and options.sheet is not None:
        raise OptionError("sheet", "has nothing to choose: the file is a single table.")
    name = choose(list(tables), options.sheet, "objects")
    table = _read_table(tables[name])
    return replace(table, record=replace(table.record, sheet=name or None))


def _deferred_strings(expand: Callable[[Any], Any], state: Any) -> Any:
    """R stores as.character(x) as x. rdata would spell the id 100000L as "1e+05"."""
    info, strings = expand(state)
    numbers = state.value[0].value
    if numbers.dtype.kind == "i":
        for string, number in zip(strings, numbers.tolist(), strict=True):
            string.value = None if number is None else str(number).encode()
    return info, strings


def _is_frame(item: _Object) -> bool:
    return item.type == "VEC" and "data.frame" in item.listed("class")


def _is_matrix(item: _Object) -> bool:
    return item.type in _ATOMIC and len(item.listed("dim")) == 2


def _tables(name: str, item: _Object) -> Iterator[tuple[str, _Object]]:
    """An object if it is a table, or the tables in a plain list."""
    if _is_frame(item) or _is_matrix(item):
        yield name, item
    elif item.type == "VEC" and not item.listed("class"):
        for at, (key, inner) in enumerate(item.items(), 1):
            yield from _tables(f"{name}{'$' if name else ''}{key or at}", inner)


def _read_table(table: _Object) -> RawTable:
    found = list(_columns("", table))
    if not found:
        raise ValueError("The table has no columns.")
    row_names = _row_names(table, len(found[0][1]))
    # Numbers are most often what is left of the row numbers of a larger table.
    numbered = all(name.isdecimal() for name in row_names)
    if row_names and not (numbered and any(named_like_identifier(name) for name, *_ in found)):
        found.insert(0, ("rownames", pd.Series(row_names, dtype=object), Coding(), None))
    names, renamed = make_distinct([name for name, *_ in found])
    columns, codings, titles = {}, {}, {}
    for name, (_, values, codings[name], title) in zip(names, found, strict=True):
        columns[name] = values.set_axis(values.index + 1)
        if title:
            titles[name] = title
    record = ReadRecord(variable_labels=titles, renamed=renamed)
    return RawTable(pd.DataFrame(columns), record, codings=codings)


def _dimnames(matrix: _Object, axis: int) -> list[Any]:
    both = matrix.attribute("dimnames")
    return both.items()[axis][1].atoms() if both else []


def _row_names(table: _Object, count: int) -> list[str]:
    """The names of the rows, unless they just count them."""
    given = table.listed("row.names") if _is_frame(table) else _dimnames(table, 0)
    if len(given) != count or (given and pd.isna(given[0])):  # R writes 1:n as NA and -n
        return []
    names = [f"{name:.0f}" if isinstance(name, float) else name or "" for name in given]
    return [] if all(name == str(at) for at, name in enumerate(names, 1)) else names


def _columns(name: str, item: _Object) -> Iterator[tuple[str, pd.Series, Coding, str | None]]:
    """Each plain column in an object: its name, values, coding and variable label."""
    prefix = f"{name}." if name else ""
    if _is_frame(item):
        for at, (key, inner) in enumerate(item.items(), 1):
            yield from _columns(prefix + (key or f"V{at}"), inner)
    elif _is_matrix(item):
        height, width = map(int, item.listed("dim"))
        values = item.values()
        for at, key in enumerate(_dimnames(item, 1) or [None] * width):
            column = values.iloc[at * height : (at + 1) * height].reset_index(drop=True)
            # scale() turns a column into a matrix of one column.
            title = name if name and width == 1 else prefix + (key or f"V{at + 1}")
            yield title, column, Coding(), None
    else:
        label = next((text for text in item.listed("label") if isinstance(text, str)), None)
        yield name, *_vector(name, item), label


def _vector(name: str, item: _Object) -> tuple[pd.Series, Coding]:
    classes = item.listed("class")
    if "POSIXlt" in classes:
        parts = {key: part.values() for key, part in item.items()}
        days = {"year": parts["year"] + 1900, "month": parts["mon"] + 1, "day": parts["mday"]}
        seconds = 3600 * parts["hour"] + 60 * parts["min"] + parts["sec"]
        return pd.to_datetime(pd.DataFrame(days)) + Clock("s").read(seconds), Coding()
    if item.type == "VEC":
        return pd.Series(["<list>"] * len(item.node.value), dtype=object), Coding()
    if item.type not in _ATOMIC:
        raise ValueError(f"Column {name!r} holds neither real numbers nor text.")
    values = item.values()
    if "factor" in classes:
        levels = item.listed("levels")
        words = values.map(dict(enumerate(levels, 1)))
        distinct = [level for level in dict.fromkeys(levels) if level is not None]
        return pd.Series(pd.Categorical(words, distinct, ordered="ordered" in classes)), Coding()

    labels = {}
    if codes := item.attribute("labels") or item.attribute("value.labels"):
        tagged = codes.special()
        words = zip(codes.atoms(), codes.listed("names"), strict=False)
        labels = {tagged.get(at, code): word for at, (code, word) in enumerate(words)}
    declared = [(code, code) for code in item.listed("na_values")]
    if span := item.listed("na_range"):
        declared.append((span[0], span[1]))
    special = pd.Series([], dtype=object) if "integer64" in classes else item.special()
    special.index += 1
    return values, Coding(labels, declared, special, _clock(item, classes))


def _clock(item: _Object, classes: list[str]) -> Clock | None:
    if "Date" in classes:
        return Clock("day", _EPOCH)
    if "POSIXct" in classes:
        zone = next(iter(item.listed("tzone")), None)
        return Clock("s", _EPOCH, zone if zone in zoneinfo.available_timezones() else "UTC")
    return Clock("s") if "hms" in classes or "ITime" in classes else None
