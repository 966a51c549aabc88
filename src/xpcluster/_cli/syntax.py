"""Options as flags."""

import shlex
from collections.abc import Mapping
from typing import Any

from .._core.options import Syntax, literal

_RENAMED = {"rng": "seed", "log": "log_columns", "p": "power"}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


class ShellSyntax(Syntax):
    def name(self, option: str) -> str:
        return flag(_RENAMED.get(option, option))

    mention = name

    def setting(self, option: str, value: Any) -> str:
        if isinstance(value, bool):
            return flag(option if value else f"no_{option}")
        text = _text(value)
        joined = text.startswith("-") and isinstance(value, str)  # or it would be taken for a flag
        return f"{self.name(option)}{'=' if joined else ' '}{shlex.quote(text)}"

    def row(self, label: Any) -> str:
        return f"data row {label + 1}"  # a file's rows are indexed from 0


def _text(value: Any) -> str:
    if isinstance(value, Mapping):  # a comma would split a name, so a glob's ? stands in
        return ",".join(f"{name.replace(',', '?')}={_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else "LIMIT" if value is ... else literal(value)
