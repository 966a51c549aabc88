"""Lists and shares as a sentence gives them."""

from collections.abc import Iterable
from typing import Any

from .rounding import percent


def in_prose(items: Iterable[Any], most: int | None = None) -> str:
    """'a, b and c', or past `most` of them 'a, b and 7 others'."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} others"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def share(part: float, whole: float) -> str:
    """A percentage that says 100% only of everything, and 0% only of nothing."""
    text = percent(100 * part / whole)
    if part in (0, whole):
        return text.replace(".0", "")
    return {"100.0%": "over 99.9%", "0.0%": "under 0.1%"}.get(text, text)


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Quote names for a message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
