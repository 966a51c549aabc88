"""Strict checks of saved JSON: every field is required, and an unknown one is an error."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from .columns import listed

Check = tuple[str, Callable[[Any], bool]]


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def is_positive(value: Any) -> bool:
    return is_number(value) and value > 0


def is_text(value: Any) -> bool:
    return isinstance(value, str)


def is_list(value: Any, accepts: Callable[[Any], bool], length: int | None = None) -> bool:
    return isinstance(value, list) and length in (None, len(value)) and all(map(accepts, value))


def is_object(value: Any, accepts: Callable[[Any], bool] = lambda _: True) -> bool:
    return isinstance(value, dict) and all(map(accepts, value.values()))


def validate(saved: Any, checks: Mapping[str, Check], where: str) -> None:
    if not isinstance(saved, dict):
        raise ValueError(f"{where} must be an object, not {type(saved).__name__}")
    if absent := [key for key in checks if key not in saved]:
        raise ValueError(f"{where} lacks {listed(absent)}")
    if unknown := [key for key in saved if key not in checks]:
        raise ValueError(f"{where} has the unknown field {listed(unknown)}")
    for key, (expected, accepts) in checks.items():
        if not accepts(saved[key]):
            raise ValueError(f"{where}.{key} must be {expected}, not {saved[key]!r:.60}")
