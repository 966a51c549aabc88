"""Tables as pandas frames, and their columns by name or glob."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import OptionError, OptionTypeError
from .._core.prose import listed
from .._core.types import Names
from .lazy_frames import as_lazy_table


class NoColumnError(OptionError):
    """An option names a column that the table lacks."""

    def __init__(self, option: str, pattern: str, columns: Sequence[str]) -> None:
        folded = {name.casefold(): name for name in columns}
        close = difflib.get_close_matches(pattern.casefold(), folded, n=1)
        hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
        super().__init__(
            option, f": no column matches {pattern!r}.{hint} The columns are {listed(columns, 40)}."
        )
        self.pattern, self.columns = pattern, columns

    def __reduce__(self) -> tuple[Any, ...]:
        return NoColumnError, (self.option, self.pattern, self.columns)


def as_frame(data: Any) -> pd.DataFrame:
    """Return a table as a pandas frame with distinct string names, safe to add columns to."""
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False)
    elif (lazy := as_lazy_table(data)) is not None:
        frame = lazy.stored(lazy.variables).load()
    elif isinstance(data, pd.Series | np.ndarray | Mapping | list):
        frame = pd.DataFrame(data)
    else:
        import narwhals

        table = narwhals.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(table, narwhals.DataFrame):
            raise TypeError(
                f"Expected a data frame, not {type(data).__name__}. Read a file with read_table."
            )
        frame = table.to_pandas()
    frame.columns = [str(name) for name in frame.columns]
    require_distinct(list(frame.columns))
    return frame


def require_distinct(names: Sequence[str]) -> None:
    index = pd.Index(names)
    if index.has_duplicates:
        repeated = listed(index[index.duplicated()].unique())
        raise ValueError(f"More than one column is named {repeated}. Give each its own name.")


def as_list(value: Any) -> list[Any]:
    """Return an option that takes one item or several as a list."""
    if value is None:
        return []
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)


def split(patterns: Names | None, names: Iterable[str]) -> list[str]:
    """Split at commas, except those in a column's own name, such as 2,4-D, or in a glob for it."""
    known = dict.fromkeys(names)
    return [each for pattern in as_list(patterns) for each in _split(str(pattern), known)]


def _split(pattern: str, names: Collection[str]) -> list[str]:
    """By exact names if every piece then matches, or else by globs, or else not at all."""
    readings = [_pieces(pattern, names.__contains__), _pieces(pattern, lambda p: _hits(p, names))]
    hits = [[bool(_hits(piece, names)) for piece in reading] for reading in readings]
    whole = (reading for reading, own in zip(readings, hits, strict=True) if own and all(own))
    return next(whole, readings[0] if any(hits[0]) else [pattern])


def _pieces(pattern: str, is_one: Callable[[str], object]) -> list[str]:
    found, pieces = [], pattern.split(",")
    while pieces:
        joined = (",".join(pieces[:end]) for end in range(len(pieces), 0, -1))
        forms = (form for each in joined for form in (each, each.strip()))
        found.append(next(filter(is_one, forms), pieces[0].strip()))
        pieces = pieces[found[-1].count(",") + 1 :]
    return [piece for piece in found if piece or is_one(piece)]


def match(patterns: Names | None, names: Iterable[str], option: str) -> list[str]:
    """Expand names and globs in the order given."""
    known, found = dict.fromkeys(names), list[str]()
    for pattern in split(patterns, known):
        if not (hits := _hits(pattern, known)):
            raise NoColumnError(option, pattern, list(known))
        found += hits
    return list(dict.fromkeys(found))


def one_column(pattern: Any, names: Iterable[str], option: str) -> str:
    if not isinstance(pattern, str):
        raise OptionTypeError(option, f": give a column's name, not {type(pattern).__name__}.")
    name, *others = match(pattern, names, option)
    if others:
        raise OptionError(option, f": name one column; {pattern!r} matches {len(others) + 1}.")
    return name


def matching(patterns: Names | None, names: Iterable[str]) -> list[str]:
    """As `match`, but a pattern may match nothing."""
    known = dict.fromkeys(names)
    return list(dict.fromkeys(hit for each in split(patterns, known) for hit in _hits(each, known)))


def _hits(pattern: str, names: Collection[str]) -> list[str]:
    """A column's own name is never read as a glob. Brackets, as around units, are literal."""
    if pattern in names or not {"*", "?"} & {*pattern}:
        return [pattern] * (pattern in names)
    return [name for name in names if fnmatch.fnmatchcase(name, pattern.replace("[", "[[]"))]


def per_column(setting: Any, names: Sequence[str], option: str) -> dict[str, Any]:
    """Spread one value, or a mapping from names and globs to values, over columns."""
    if setting is None:
        return {}
    if not isinstance(setting, Mapping):
        return dict.fromkeys(names, setting)
    # A column's own entry outranks a glob's.
    keys = sorted(setting, key=lambda key: key in names)
    return {name: setting[key] for key in keys for name in match(key, names, option)}


def for_each_column(setting: Any, names: Sequence[Any], option: str) -> list[Any]:
    """Each column's entry, or None. A mapping or a Series goes by name, and a list by order."""
    if setting is None or isinstance(setting := by_name(setting, option), Mapping):
        exact = {key: each for key, each in (setting or {}).items() if key in names}
        globs = {key: each for key, each in (setting or {}).items() if key not in exact}
        named = per_column(globs, list(map(str, names)), option)
        return [exact.get(name, named.get(str(name))) for name in names]
    ordered = isinstance(setting, Collection) and not isinstance(setting, str | Set)
    if not ordered or len(setting) != len(names):
        raise OptionError(option, f"needs one entry for each of the {len(names)} columns")
    return list(setting)


def by_name(setting: Any, option: str) -> Any:
    """A Series as a dict, and anything else as it is."""
    if not isinstance(setting, pd.Series):
        return setting
    if len(twice := setting.index[setting.index.duplicated()]):
        raise OptionError(option, f"names the column {twice[0]!r} more than once")
    return setting.to_dict()


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def read_iterators_once(options: Any) -> None:
    """In a frozen dataclass, since the options that they stand for are read more than once."""
    for name, value in vars(options).items():
        if isinstance(value, Iterator):
            object.__setattr__(options, name, list(value))
