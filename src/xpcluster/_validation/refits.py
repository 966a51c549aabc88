"""Clustering many small tables: resamples, and references with no clusters."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._cluster.common import lasting_seed
from .._cluster.kmeans.many_tables import SmallTable
from .._core import memory
from .._core.devices import HOST, Device, HostArray
from .._inputs.labels import Labelling, check_labels
from .bound_method import BoundMethod

# Enough to fill a GPU, and few enough for progress to show.
_MOST_TABLES, _MOST_BYTES = 128, 64 << 20


class Refit(NamedTuple):
    bound: BoundMethod  # a subset or a reference
    ks: Sequence[int | None]
    random: np.random.Generator
    weights: HostArray | None = None  # used if the method takes any

    def labellings(self) -> list[Labelling]:
        bound = self.bound
        if self.weights is not None and bound.method.takes_weights:
            bound = replace(bound, options=bound.options | {"weights": self.weights})
        return bound.labellings(self.ks, self.random)


def labelled(refits: Iterable[Refit]) -> Iterator[tuple[Refit, list[Labelling]]]:
    """Each with its clusters at each k, in any numbering. All have one method and its options.

    Several may be taken from `refits` before the first comes back.
    """
    waiting: list[tuple[Refit, Refit, SmallTable]] = []
    for refit in refits:
        if refit.bound.method.label_tables is None:
            yield refit, refit.labellings()
            continue
        rows, ks = refit.bound.columns(), [k for k in refit.ks if k]
        alone = refit._replace(random=copy.deepcopy(refit.random))
        waiting.append(
            (refit, alone, SmallTable(rows, refit.weights, ks, lasting_seed(refit.random)))
        )
        if len(waiting) >= min(_MOST_TABLES, _room(refit.bound.device) // (3 * rows.nbytes)):
            yield from _together(waiting)
            waiting = []
    yield from _together(waiting) if waiting else ()


def _room(device: Device) -> int:
    """For the tables that wait, a copy of them side by side, and what comes with each."""
    short = [each for each in {HOST, device} if not memory.fits(3 * _MOST_BYTES, each)]
    return min((memory.budget(each) // 3 for each in short), default=_MOST_BYTES)


def _together(
    waiting: list[tuple[Refit, Refit, SmallTable]],
) -> Iterator[tuple[Refit, list[Labelling]]]:
    """Of each three, the second is the first with its generator as it was before the third's seed
    was drawn."""
    bound = waiting[0][0].bound
    assert bound.method.label_tables is not None
    found = bound.method.label_tables([each[2] for each in waiting], bound.device, **bound.options)
    for (refit, alone, _), labels in zip(waiting, found, strict=True):
        yield refit, alone.labellings() if labels is None else list(map(check_labels, labels))
