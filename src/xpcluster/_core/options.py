"""Options in messages, which name them as their reader types them: as keywords, or as flags."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_SETTINGS = ("threads", "memory", "scratch", "max_hours")


class Syntax:
    """Python's. The command line has its own."""

    def name(self, option: str) -> str:
        """At the head of a message."""
        return option

    def mention(self, option: str) -> str:
        return f"config({option}=)" if option in _SETTINGS else f"`{option}`"

    def setting(self, option: str, value: Any) -> str:
        return f"{option}={literal(value)}"

    def row(self, label: Any) -> str:
        return f"the row with index {label}"


_syntax: ContextVar[Syntax] = ContextVar("xpcluster_syntax", default=Syntax())  # noqa: B039
_row_name: ContextVar[Callable[[Any], str] | None] = ContextVar("xpcluster_row_name", default=None)


class OptionError(ValueError):
    """A value that an option cannot take. The message is its name, and then the complaint."""

    def __init__(self, option: str, complaint: str) -> None:
        super().__init__(option, complaint)
        self.option, self._name = option, _syntax.get().name(option)

    def __str__(self) -> str:
        return f"{self._name}{' ' * (self.args[1][0] != ':')}{self.args[1]}"


class OptionTypeError(OptionError, TypeError):
    """The same, for a value of the wrong type."""


def spell(option: str, value: Any = None) -> str:
    """An option, or its setting to `value`, in which ``...`` is for the reader to fill in."""
    return _syntax.get().mention(option) if value is None else _syntax.get().setting(option, value)


def spell_row(label: Any) -> str:
    return (_row_name.get() or _syntax.get().row)(label)


@contextmanager
def rows_named(name: Callable[[Any], str]) -> Iterator[None]:
    token = _row_name.set(name)
    try:
        yield
    finally:
        _row_name.reset(token)


@contextmanager
def messages_in(syntax: Syntax) -> Iterator[None]:
    token = _syntax.set(syntax)
    try:
        yield
    finally:
        _syntax.reset(token)


def literal(value: Any) -> str:
    """As it is typed in Python. A number has all its digits, and no exponent."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float | np.floating | np.integer):
        return np.format_float_positional(value, trim="-")
    return "..." if value is ... else repr(value)
