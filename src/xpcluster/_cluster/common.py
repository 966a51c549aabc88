"""What the methods do alike, before and after the fit."""

import math
import numbers
import warnings
from typing import Any

import numpy as np

from .._core.arguments import Seed, generator
from .._core.devices import Array, HostArray, to_host
from .._distance.metrics import PLAIN
from .._distance.space import Space
from .weighted_data import WeightedData, rising_order


class ConvergenceWarning(RuntimeWarning):
    """A fit reached `max_iter` before it converged."""


def number_above(value: Any, name: str, bound: float, *, or_equal: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not math.isfinite(number) or number < bound or (number == bound and not or_equal):
        least = f"{bound:g} or more" if or_equal else f"above {bound:g}"
        raise ValueError(f"{name} must be finite and {least}, not {value}")
    return number


def lasting_seed(rng: Seed) -> int:
    """A seed from which every k of a sweep draws what it would draw alone."""
    return int(generator(rng).integers(2**63))


def random_rows(n: int, size: int, random: np.random.Generator) -> HostArray:
    return np.sort(random.choice(n, size, replace=False)) if size < n else np.arange(n)


def cluster_order(space: Space, codes: Array, k: int) -> HostArray:
    """Clusters from low to high mean or, where rows are not coordinates, by first appearance."""
    if k and space.name in (*PLAIN, "braycurtis") and not space.metric.has_missing:
        weighted = WeightedData(space.data)
        labels = space.device.asarray(codes, space.device.xp.int32)[None, :]
        totals = weighted.totals(lambda part: labels[:, part.first : part.last], (1, k))
        return rising_order(to_host(weighted.means(totals))[0])
    codes = to_host(codes)
    return np.argsort(np.unique(codes[codes >= 0], return_index=True)[1])


def empty_clusters(sizes: HostArray) -> list[str]:
    filled, k = np.count_nonzero(sizes), len(sizes)
    return [f"Only {filled} of the {k} clusters are the likeliest for any row."] * int(filled < k)


def warn_unconverged(method: str, max_iter: int) -> None:
    message = f"{method} stopped at max_iter={max_iter} before it converged; raise max_iter"
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
