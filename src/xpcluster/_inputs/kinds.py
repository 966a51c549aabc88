"""What columns hold, in the same words for Gower's distance, mixtures and studies."""

import re
from collections.abc import Sequence
from typing import Any

from .._core.options import OptionError
from .columns import by_name, for_each_column

KINDS = ("continuous", "count", "ordinal", "categorical", "binary", "asymmetric")
_IN_R = {"numeric": "continuous", "nominal": "categorical"}
CATEGORIES = KINDS[2:]


def parsed_kinds(kinds: Any) -> Any:
    """A dict from text as typed on a command line, or from a Series; anything else as it is."""
    if not isinstance(kinds, str):
        return by_name(kinds, "kinds")
    pairs = re.findall(r"([^=]+)=([^,=]*),?", kinds)
    if not pairs or not re.fullmatch(r"([^=]+=[^,=]*(,|$))+", kinds):
        raise OptionError("kinds", f"must name its columns, as in visits=count; got {kinds!r}")
    return {name.strip(): kind.strip() for name, kind in pairs}


def column_kinds(kinds: Any, names: Sequence[Any]) -> list[str | None]:
    """One of `KINDS` for each column, or None where the data must tell."""
    asked = for_each_column(parsed_kinds(kinds), names, "kinds")
    for name, kind in zip(names, asked, strict=True):
        if kind is not None and (not isinstance(kind, str) or kind not in (*KINDS, *_IN_R)):
            raise OptionError(
                "kinds", f"of column {name!r} must be one of {', '.join(KINDS)}; got {kind!r}"
            )
    return [_IN_R.get(kind, kind) for kind in asked]
