"""What the methods do alike, before and after the fit."""

import warnings

import numpy as np

from .._core.arguments import Seed, generator
from .._core.devices import Array, HostArray, to_host
from .._core.notes import Note
from .._core.options import spell
from .._distance.metrics import PLAIN
from .._distance.space import Space
from .weighted_data import WeightedData, rising_order


class ConvergenceWarning(RuntimeWarning):
    """A fit reached `max_iter` before it converged."""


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


def empty_clusters(sizes: HostArray) -> list[Note]:
    filled, k = np.count_nonzero(sizes), len(sizes)
    note = Note("empty", f"Only {filled} of the {k} clusters are the likeliest for any row.")
    return [note] if filled < k else []


def warn_unconverged(method: str, max_iter: int) -> None:
    message = f"{method} stopped at {spell('max_iter', max_iter)} before it converged; raise that"
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
