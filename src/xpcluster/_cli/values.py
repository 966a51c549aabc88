"""From the text of a flag to the value of an option."""

import argparse
import math
import re
from collections.abc import Callable
from typing import Any


def clusters(text: str) -> int | range:
    if not (found := re.fullmatch(r"(\d+)(?:(?:-|:|\.\.)(\d+))?", text.strip())):
        raise argparse.ArgumentTypeError(f"give a number, or a range such as 2-8, not {text!r}")
    return int(found[1]) if found[2] is None else range(int(found[1]), int(found[2]) + 1)


def words(text: str) -> list[str]:
    return [_unescaped(piece) for piece in _pieces(text)]


def _pieces(text: str) -> list[str]:
    return [piece for piece in re.split(r"(?<!\\),", text) if piece.strip()]


def _unescaped(text: str) -> str:
    return re.sub(r"\\([,=])", r"\1", text).strip()


def rows(text: str) -> list[int]:
    if not all(word.isdecimal() for word in words(text)):
        raise argparse.ArgumentTypeError(f"give row numbers, such as 2 or 2,3, not {text!r}")
    return [int(word) for word in words(text)]


def sheet(text: str) -> int | str:
    """A position; but a year is surely a name."""
    return int(text) if text.isdecimal() and int(text) < 100 else text


def separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)


def number_or_text(text: str) -> float | str:
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return text


def pairs(text: str, *, runs_on: bool = False) -> list[tuple[str, str]]:
    """``a=1,b=2`` as pairs.

    A value without a column is for every column, ``*``. If a name `runs_on`, both values of
    ``a=77,99`` are for column a.
    """
    found, column = [], "*"
    for piece in _pieces(text):
        *name, value = re.split(r"(?<!\\)=", piece)
        if name or not runs_on:
            column = _unescaped("=".join(name)) or "*"
        found.append((column, _unescaped(value)))
    return found


def label(text: str) -> list[tuple[str, str]]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"give COLUMN=NAME, not {text!r}")
    return [(name, value)]


def codes(given: list[tuple[str, str]]) -> Any:
    """A list for all columns, or lists by column that each include that one."""
    by_column: dict[str, list[float | str]] = {"*": []}
    for name, value in given:
        by_column.setdefault(name, []).append(number_or_text(value))
    everywhere = by_column.pop("*")
    own = {name: [*everywhere, *values] for name, values in by_column.items()}
    return {"*": everywhere, **own} if own else everywhere


def settings(convert: Callable[[str], Any]) -> Callable[[list[tuple[str, str]]], Any]:
    def gathered(given: list[tuple[str, str]]) -> Any:
        by_column = {name: convert(value) for name, value in given}
        return by_column["*"] if by_column.keys() == {"*"} else by_column

    return gathered


def _lists(given: list[tuple[str, str]]) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    for name, value in given:
        by_name.setdefault(name, []).append(value)
    return by_name


def statistics(given: list[tuple[str, str]]) -> Any:
    by_column = _lists(given)
    return by_column["*"] if by_column.keys() <= {"*"} and given else by_column or []


def families(given: list[tuple[str, str]]) -> dict[str, list[str]]:
    if "*" in (by_family := _lists(given)):
        raise argparse.ArgumentTypeError("give FAMILY=NAMES, as in metals=lead,cadmium")
    return by_family


def value_labels(given: list[tuple[str, str]]) -> dict[str, dict[str, str]]:
    by_column: dict[str, dict[str, str]] = {}
    for name, pair in given:
        code, _, text = pair.partition(":")
        if name == "*" or not text:
            raise argparse.ArgumentTypeError("give NAME=CODE:TEXT, as in sex=1:male,2:female")
        by_column.setdefault(name, {})[code.strip()] = text.strip()
    return by_column


# Options whose flags may be repeated, and what makes one value of all their pairs.
GATHERED: dict[str, Callable[[Any], Any]] = {
    "na": codes,
    "real": codes,
    "limits": settings(number_or_text),
    "divide_by": settings(str),
    "flags": dict,
    "names": dict,
    "stats": statistics,
    "families": families,
    "value_labels": value_labels,
}
