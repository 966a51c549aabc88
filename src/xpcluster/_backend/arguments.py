"""Checks of scalar arguments, worded the same way everywhere."""

import numbers
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def child_streams(rng: Seed, count: int) -> list[np.random.Generator]:
    """Independent host generators. The first few are the same however many are asked for."""
    entropy = np.random.default_rng(rng).integers(2**63, size=2)
    return [np.random.default_rng(seed) for seed in np.random.SeedSequence(entropy).spawn(count)]
