"""The saved form of a recipe. Every version once written must stay readable.

Version 1 writes every field, so a later change of default cannot change an old file's meaning,
and refuses unknown fields, so a step from a later version is never skipped in silence.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from .checks import Codes
from .columns import listed, require_distinct
from .variable import Variable

VERSION = 1
MISSING_RULES = ("drop", "median", "mean", "keep")


def _number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _positive(value: Any) -> bool:
    return _number(value) and value > 0


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _lists_of(value: Any, accepts: Callable[[Any], bool]) -> bool:
    return isinstance(value, dict) and all(
        isinstance(items, list) and all(map(accepts, items)) for items in value.values()
    )


_Rule = tuple[str, Callable[[Any], bool]]
_COLUMN: _Rule = ("a column name or null", lambda v: v is None or _text(v))
_CATEGORICAL: dict[str, _Rule] = {
    "name": ("a column name", _text),
    "kind": ("'numeric' or 'categorical'", lambda v: v in ("numeric", "categorical")),
}
_NUMERIC: dict[str, _Rule] = _CATEGORICAL | {
    "flag": _COLUMN,
    "limit": (
        "a positive number, a column name or null",
        lambda v: v is None or _text(v) or _positive(v),
    ),
    "substitute": ("a number above 0 and at most 1", lambda v: _positive(v) and v <= 1),
    "divide_by": _COLUMN,
    "log": ("true or false", lambda v: isinstance(v, bool)),
    "fill": ("a number or null", lambda v: v is None or _number(v)),
    "center": ("a number", _number),
    "scale": ("a positive number", _positive),
}
_RECIPE: dict[str, _Rule] = {
    "version": (str(VERSION), lambda v: type(v) is int and v == VERSION),
    "missing": (f"one of {listed(MISSING_RULES)}", lambda v: v in MISSING_RULES),
    "na": (
        "lists of numbers and strings, by column",
        lambda v: _lists_of(v, lambda code: _number(code) or _text(code)),
    ),
    "real": ("lists of numbers, by column", lambda v: _lists_of(v, _number)),
    "columns": ("a list of one or more columns", lambda v: isinstance(v, list) and len(v) > 0),
}


def dump(variables: Iterable[Variable], missing: str, codes: Codes) -> dict[str, Any]:
    columns = []
    for variable in variables:
        fields = vars(variable) | {"kind": "categorical" if variable.categorical else "numeric"}
        columns.append({k: fields[k] for k in (_CATEGORICAL if variable.categorical else _NUMERIC)})
    return {
        "version": VERSION,
        "missing": missing,
        "na": deepcopy(codes.na),
        "real": deepcopy(codes.real),
        "columns": columns,
    }


def load(saved: Any) -> tuple[tuple[Variable, ...], str, Codes]:
    if isinstance(saved, dict) and _number(saved.get("version")) and saved["version"] > VERSION:
        raise ValueError(
            f"The recipe has format version {saved['version']}, and this xpcluster reads version "
            f"{VERSION}. Upgrade xpcluster."
        )
    _validate(saved, _RECIPE, "recipe")
    imputes = saved["missing"] in ("median", "mean")
    variables = []
    for at, column in enumerate(saved["columns"]):
        where = f"recipe.columns[{at}]"
        categorical = isinstance(column, dict) and column.get("kind") == "categorical"
        _validate(column, _CATEGORICAL if categorical else _NUMERIC, where)
        if not categorical and (column["fill"] is not None) != imputes:
            raise _damaged(f"{where}.fill does not agree with missing={saved['missing']!r}")
        fields = {key: value for key, value in column.items() if key != "kind"}
        variables.append(Variable(categorical=categorical, **fields))
    require_distinct([variable.name for variable in variables])
    return tuple(variables), saved["missing"], Codes(deepcopy(saved["na"]), deepcopy(saved["real"]))


def _validate(saved: Any, rules: dict[str, _Rule], where: str) -> None:
    if not isinstance(saved, dict):
        raise _damaged(f"{where} must be an object, not {type(saved).__name__}")
    if absent := [key for key in rules if key not in saved]:
        raise _damaged(f"{where} lacks {listed(absent)}")
    if unknown := [key for key in saved if key not in rules]:
        raise _damaged(f"{where} has the unknown field {listed(unknown)}")
    for key, (expected, accepts) in rules.items():
        if not accepts(saved[key]):
            raise _damaged(f"{where}.{key} must be {expected}, not {saved[key]!r:.60}")


def _damaged(fault: str) -> ValueError:
    return ValueError(f"The saved recipe is not valid: {fault}. Restore the file or save it anew.")
