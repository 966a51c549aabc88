"""Names for the codes of categories."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import OptionError, OptionTypeError, spell
from .._core.prose import listed
from .._inputs.levels import levels_of


def with_labels(column: pd.Series, labels: Any) -> pd.Series:
    """Categories in the order of the labels. Codes that share a label become one."""
    if not isinstance(labels, Mapping):
        raise OptionTypeError("value_labels", f": give {column.name!r} a label for each code.")
    by_code = {_key(code): str(label) for code, label in labels.items()}
    order, (codes, levels) = list(dict.fromkeys(by_code.values())), levels_of(column)
    if bare := [level for level in levels if _key(level) not in by_code]:
        raise OptionError(
            "value_labels",
            f": {column.name!r} holds {listed(bare)}, with no label. Give each value one, or "
            f"declare it missing in {spell('na')}.",
        )
    places = np.array([*(order.index(by_code[_key(level)]) for level in levels), -1])
    return pd.Series(pd.Categorical.from_codes(places[codes], order), column.index)


def _key(code: Any) -> float | str:
    """The keys of a settings file are text."""
    with suppress(ValueError):
        if np.isfinite(number := float(str(code))):
            return number
    return str(code)
