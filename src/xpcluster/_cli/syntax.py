"""Options as flags."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from .._core.options import Syntax, literal

_RENAMED = {"rng": "seed", "log": "log_columns", "p": "power"}
# Other lists hold only names of columns, whose commas are told from the table's own names.
_ESCAPED = ("na", "real", "nondetects", "limits", "flags", "divide_by")


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


class ShellSyntax(Syntax):
    def name(self, option: str) -> str:
        return flag(_RENAMED.get(option, option))

    mention = name

    def setting(self, option: str, value: Any) -> str:
        if isinstance(value, bool):
            return flag(option if value else f"no_{option}")
        text = _text(value, option in _ESCAPED)
        joined = text.startswith("-") and isinstance(value, str)  # or it would be taken for a flag
        return f"{self.name(option)}{'=' if joined else ' '}{shlex.quote(text)}"

    def row(self, label: Any) -> str:
        return f"data row {label + 1}"  # a file's rows are indexed from 0


def _text(value: Any, escape: bool) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{_text(k, escape)}={_text(each, escape)}" for k, each in value.items())
    if isinstance(value, list):
        return ",".join(_text(each, escape) for each in value)
    if isinstance(value, str):
        return re.sub("([,=])", r"\\\1", value) if escape else value
    return "LIMIT" if value is ... else literal(value)
