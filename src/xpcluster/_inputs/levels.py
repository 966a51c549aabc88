"""The one order of clusters and categories, and options that have a value for each cluster."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.devices import HOST, HostArray, device_of
from .._core.options import OptionError
from .frames import is_pandas


def declared_levels(values: Any) -> list[Any] | None:
    """The levels of a pandas Categorical, a Polars Enum or an Arrow dictionary, in their order."""
    if isinstance(values, np.ndarray | list | tuple) or device_of(values) != HOST:
        return None
    if hasattr(getattr(getattr(values, "dtype", None), "categories", None), "to_list"):
        return list(values.dtype.categories.to_list())
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return None
    import narwhals.stable.v2 as nw

    series = nw.from_native(values, series_only=True, pass_through=True)
    # A Polars Categorical has no order of its own.
    if isinstance(series, nw.Series) and not series.implementation.is_polars():
        return series.cat.get_categories().to_list() if series.dtype == nw.Categorical else None
    return None


def in_order(levels: Iterable[Any], declared: Sequence[Any] | None) -> list[Any]:
    """As declared, or else numbers, and then text in any case with "site 2" before "site 10"."""
    if declared is None:
        return sorted(levels, key=_natural_key)
    return sorted(levels, key={level: at for at, level in enumerate(declared)}.__getitem__)


def levels_of(values: Any) -> tuple[HostArray, list[Any]]:
    """Codes, with -1 for a missing value, and the levels `in_order`. 2.0 is the level 2."""
    import pandas as pd

    codes, distinct = pd.factorize(values)
    seen = [int(v) if isinstance(v, float) and v.is_integer() else v for v in distinct.tolist()]
    ordered = in_order(seen, declared_levels(values))
    position = {level: at for at, level in enumerate(ordered)}
    return np.array([*(position[level] for level in seen), -1], np.intp)[codes], ordered


def by_cluster(given: Any, labels: Sequence[Any], usual: Sequence[Any], option: str) -> list[Any]:
    """A value for each label, from a list in their order, or from a dict or Series by label."""
    if given is None:
        return list(usual)
    if is_pandas(given) and type(given.index).__name__ != "RangeIndex":
        given = given.to_dict()
    if not isinstance(given, Mapping):
        given = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        if len(given := list(given)) != len(labels):
            raise OptionError(option, f"needs one entry for each of the clusters {list(labels)}")
        return given
    texts = {str(label): label for label in labels}
    named = {texts.get(str(key), key): value for key, value in given.items()}
    # A dict for 1..k on labels 0..k-1 would otherwise shift every name by one.
    strangers = [key for key in named if key not in labels]
    if strangers and any(label not in named for label in labels):
        raise OptionError(
            option,
            f"has the key {strangers[0]!r}, but there is no cluster '{strangers[0]}', "
            f"only {list(labels)}",
        )
    return [named.get(label, other) for label, other in zip(labels, usual, strict=True)]


def _natural_key(level: Any) -> tuple[Any, ...]:
    if isinstance(level, int | float | np.number):
        return 0, level
    parts = re.split(r"(\d+(?:\.\d+)?)", str(level).casefold())
    # The text itself settles ties, so that the order never depends on that of the rows.
    return 1, [float(part) if at % 2 else part for at, part in enumerate(parts)], str(level)
