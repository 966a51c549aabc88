"""Checks on a rule that was read from JSON, which anybody may have edited."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backend.places import HostArray


def check(holds: Any, what: str, wanted: str) -> None:
    if not holds:
        raise ValueError(f"in the saved rule, {what} must be {wanted}")


def check_keys(stored: Any, keys: Sequence[str], what: str) -> None:
    holds = isinstance(stored, dict) and set(stored) == set(keys)
    check(holds, what, f"an object with just the keys {', '.join(keys)}")


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308


def are_distinct_labels(labels: Any) -> bool:
    return (
        isinstance(labels, list)
        and all(isinstance(label, str | bool) or is_number(label) for label in labels)
        and 0 < len(labels) == len(set(labels))
    )


def length(stored: Any, what: str) -> int:
    check(isinstance(stored, list) and stored, what, "a list")
    return len(stored)


def load_array(stored: Any, shape: tuple[int, ...], what: str) -> HostArray:
    def has_shape(node: Any, shape: tuple[int, ...]) -> bool:
        if not shape:
            return is_number(node)
        fits = isinstance(node, list) and len(node) == shape[0]
        return fits and all(has_shape(each, shape[1:]) for each in node)

    check(has_shape(stored, shape), what, f"finite numbers, of shape {shape}")
    return np.array(stored, float).reshape(shape)


def save_names(names: Sequence[Any] | None) -> list[Any] | None:
    return None if names is None else np.array(list(names), object).tolist()


def load_names(stored: Any, p: int) -> list[Any] | None:
    named = stored is None or (are_distinct_labels(stored) and len(stored) == p)
    check(named, "names", "null, or a distinct name for each column")
    return stored
