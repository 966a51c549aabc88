"""Checks of scalar arguments, worded the same way everywhere."""

import math
import numbers
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from .options import OptionError, OptionTypeError

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
# Each stream is an object of a kilobyte, so far more would fill the memory before any work began.
_MOST_STREAMS = 1_000_000


def whole_number(value: Any, option: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise OptionTypeError(option, f"must be a whole number, not {value!r}")
    if int(value) < least:
        raise OptionError(option, f"must be at least {least}, not {value}")
    return int(value)


def number_above(value: Any, option: str, bound: float, *, or_equal: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise OptionTypeError(option, f"must be a number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number) or number < bound or (number == bound and not or_equal):
        least = f"{bound:g} or more" if or_equal else f"above {bound:g}"
        raise OptionError(option, f"must be finite and {least}, not {value}")
    return number


def yes_or_no(value: Any, option: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise OptionTypeError(option, f"must be True or False, not {value!r}")
    return bool(value)


def one_of(value: Any, option: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(option, f"must be one of {', '.join(choices)}; got {value!r}")
    return value


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        wanted = f"must be a whole number of 0 or more, a NumPy generator or None, not {rng!r}"
        kind = OptionTypeError if isinstance(error, TypeError) else OptionError
        raise kind("rng", wanted) from None


def child_streams(rng: Seed, count: int) -> list[np.random.Generator]:
    """Independent host generators. The first few are the same however many are asked for."""
    if count > _MOST_STREAMS + 1:  # callers keep one stream for themselves
        raise ValueError(f"nstart and references may be {_MOST_STREAMS:,} at most")
    entropy = generator(rng).integers(2**63, size=2)
    return [np.random.default_rng(seed) for seed in np.random.SeedSequence(entropy).spawn(count)]
