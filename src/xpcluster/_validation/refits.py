"""Clustering many small tables: resamples, and references with no clusters."""

import copy
from collections.abc import Iterable, Iterator, Sequence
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
            bound = bound.with_weights(self.weights)
        return bound.labellings(self.ks, self.random)


class _Waiting(NamedTuple):
    refit: Refit
    table: SmallTable
    unused: np.random.Generator  # the refit's, as it was before it gave the table's seed

    @classmethod
    def of(cls, refit: Refit) -> "_Waiting":
        unused, ks = copy.deepcopy(refit.random), [k for k in refit.ks if k]
        table = SmallTable(refit.bound.columns(), refit.weights, ks, lasting_seed(refit.random))
        return cls(refit, table, unused)


def labelled(refits: Iterable[Refit]) -> Iterator[tuple[Refit, list[Labelling]]]:
    """Each with its clusters at each k, in any numbering. All have one method and its options.

    Several may be taken from `refits` before the first comes back.
    """
    waiting: list[_Waiting] = []
    room = 0
    for refit in refits:
        if refit.bound.method.label_tables is None:
            yield refit, refit.labellings()
            continue
        room = room if waiting else _room(refit.bound.device)
        waiting.append(_Waiting.of(refit))
        if len(waiting) >= min(_MOST_TABLES, room // (3 * waiting[-1].table.rows.nbytes)):
            yield from _together(waiting)
            waiting = []
    if waiting:
        yield from _together(waiting)


def _room(device: Device) -> int:
    """For the tables that wait, a copy of them side by side, and what comes with each."""
    short = [each for each in {HOST, device} if not memory.fits(3 * _MOST_BYTES, each)]
    return min((memory.budget(each) // 3 for each in short), default=_MOST_BYTES)


def _together(waiting: list[_Waiting]) -> Iterator[tuple[Refit, list[Labelling]]]:
    bound, tables = waiting[0].refit.bound, [each.table for each in waiting]
    assert bound.method.label_tables is not None
    found = bound.method.label_tables(tables, bound.device, **bound.options)
    for (refit, _, unused), labels in zip(waiting, found, strict=True):
        if labels is None:
            yield refit, refit._replace(random=unused).labellings()
        else:
            yield refit, list(map(check_labels, labels))
