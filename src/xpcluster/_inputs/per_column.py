"""Options that say something about each column."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any

from . import frames


def for_each_column(option: Any, names: Sequence[Any], argument: str) -> list[Any]:
    """Each column's entry, or None. A mapping or a Series goes by name, and a list by order."""
    if option is None or is_named(option):
        named = {} if option is None else by_name(option, argument)
        if unknown := [name for name in named if name not in names]:
            raise ValueError(f"{argument} names columns that the data lacks: {unknown}")
        return [named.get(name) for name in names]
    ordered = isinstance(option, Collection) and not isinstance(option, str | Set)
    if not ordered or len(option) != len(names):
        raise ValueError(f"{argument} needs one entry for each of the {len(names)} columns")
    return list(option)


def is_named(option: Any) -> bool:
    return isinstance(option, Mapping) or (frames.is_pandas(option) and option.ndim == 1)


def by_name(option: Any, argument: str) -> dict[Any, Any]:
    if frames.is_pandas(option) and len(twice := option.index[option.index.duplicated()]):
        raise ValueError(f"{argument} names the column {twice[0]!r} more than once")
    return dict(option.items())
