"""What the methods do alike, before and after the fit."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .._core.arguments import Seed, generator
from .._core.devices import HostArray
from .._core.notes import Note
from .._core.options import spell
from .._core.ranks import ALONE
from .._core.rows import Rows

SomeRows = TypeVar("SomeRows", bound=Rows)


class ConvergenceWarning(RuntimeWarning):
    """A fit reached `max_iter` before it converged."""


@dataclass
class Tally:
    """What was done to improve on the best start. `KMeansResult` says what the fields mean."""

    n_offspring: int = 0
    n_recurred: int = 0
    settled: bool | None = None


def have_agreed(reached: int, starts: int) -> bool:
    """Whether so many starts at the best value leave nothing to search for."""
    return reached >= 0.9 * starts


def lasting_seed(rng: Seed) -> int:
    """A seed from which every k of a sweep draws what it would draw alone."""
    return int(generator(rng).integers(2**63))


def random_rows(n: int, size: int, random: np.random.Generator) -> HostArray:
    return np.sort(random.choice(n, size, replace=False)) if size < n else np.arange(n)


def shared_sample(rows: SomeRows, size: int, random: np.random.Generator) -> SomeRows:
    """So many random rows at most, at hand, and the same wherever the rows are kept."""
    values = rows.take_anywhere(random_rows(rows.total, size, random))
    return replace(rows, values=values, on_disk=False, ranks=ALONE, first=0, others=0)


def label_type(rows: Rows, k: int) -> np.dtype[Any]:
    """Labels for a table on disk could themselves fill the memory, so they are kept short."""
    return np.min_scalar_type(-k - 1) if rows.on_disk else np.dtype(np.int64)


def empty_clusters(sizes: HostArray) -> list[Note]:
    filled, k = np.count_nonzero(sizes), len(sizes)
    note = Note("empty", f"Only {filled} of the {k} clusters are the likeliest for any row.")
    return [note] if filled < k else []


def warn_unconverged(method: str, max_iter: int) -> None:
    message = f"{method} stopped at {spell('max_iter', max_iter)} before it converged; raise that"
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
