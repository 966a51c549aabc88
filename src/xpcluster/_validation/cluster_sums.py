"""Summed distances from any rows to every cluster of several labellings at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from operator import mul

import numpy as np

from .. import _kernels
from .._core import memory
from .._core.devices import HOST, Array, device_of, short_integer
from .._distance.row_weights import weights_at
from .._distance.space import Space
from .._inputs.arrays import Data
from .._inputs.labels import Labelling
from .._kernels.layout import run_lasts

# Symmetry needs the sums of all rows at once, and so memory for each cluster.
_MOST_SYMMETRIC = 64


class ClusterSums:
    """Sorted by all the labellings together, rows fall into runs that agree in every one. Each
    distance is then computed once, and each run's sum is added to one cluster of each labelling."""

    def __init__(
        self, space: Space, labellings: Sequence[Labelling], weights: Data | None = None
    ) -> None:
        self._space, self._labellings, self._weights = space, labellings, weights
        self._offsets = np.cumsum([0, *(labelling.k for labelling in labellings)]).tolist()
        row_bytes = space.itemsize * space.source.p
        state_bytes = 12 * len(labellings) + (24 if weights is None else 56)
        self._step = space.source.part_rows(row_bytes + state_bytes)
        self._kept = list(self._runs()) if self._step >= space.n else None
        slots = len(labellings) * max(labelling.k for labelling in labellings)
        self.batch_rows = memory.block_rows(40 * slots + row_bytes, space.device)

    def __call__(self, queries: Array, advance: Callable[[int], object]) -> Array:
        """(the clusters of each labelling in turn, queries)"""
        space, count, k = self._space, queries.shape[0], self._offsets[-1]
        sums = space.source.zeros(k, count)
        runs = self._runs() if self._kept is None else self._kept
        for rows, _, points, ends, targets, weights in runs:
            for first, last in space.slices(count, rows):
                own = queries[first:last, :]
                sums[:, first:last] += space.kernels.cluster_sums(
                    own, points, space.metric, ends, targets, k, weights
                )
                advance((last - first) * rows)
        return space.source.sum([sums], sums.shape)

    def of_all(self, advance: Callable[[int], object]) -> Array | None:
        """The same for every row that is in a cluster, if there is a quicker way to that."""
        space, k, kernels = (
            self._space,
            self._offsets[-1],
            _kernels.for_symmetry(self._space.device),
        )
        if not (kernels and self._kept and space.source.at_hand and k <= _MOST_SYMMETRIC):
            return None
        ((_, order, points, ends, targets, weights),) = self._kept
        if weights is not None:
            return None
        if not (kernels.suits(len(points), len(ends)) and memory.fits(24 * k * space.n, HOST)):
            return None
        sums = kernels.cluster_sums(points, space.metric, ends, targets, k, advance)
        return sums.take(np.argsort(order), axis=1)

    def _runs(self) -> Iterator[tuple[int, Array, Array, Array, Array, Array | None]]:
        device, xp = self._space.device, self._space.device.xp
        offsets = device.asarray(np.array(self._offsets[:-1], np.int32))
        for first, last, rows, _ in self._space.source.parts(self._step):
            codes = [each.codes_at(slice(first, last), device) for each in self._labellings]
            keys = list(_packed(codes, [each.k for each in self._labellings]))
            order = xp.argsort(keys[0], stable=True)
            for key in keys[1:]:
                order = xp.take(order, xp.argsort(xp.take(key, order), stable=True))
            if self._labellings[0].own_sizes[0]:
                order = order[xp.take(codes[0], order) >= 0]
            if not order.shape[0]:
                continue
            lasts = run_lasts([xp.take(key, order) for key in keys])
            closing = xp.take(order, lasts)
            targets = xp.stack([xp.take(own, closing) for own in codes], axis=1) + offsets
            weights = None
            if self._weights is not None:
                own = weights_at(self._weights, slice(first, last), device)
                weights = xp.astype(xp.take(own, order), rows.dtype)
            yield last - first, order, xp.take(rows, order, axis=0), lasts + 1, targets, weights


def _packed(codes: Sequence[Array], ks: Sequence[int]) -> Iterator[Array]:
    """Keys that sort as the codes do, from the least significant. Each is as short as can be."""
    device = device_of(codes[0])
    xp, first = device.xp, 0
    while first < len(ks):
        sizes = [size for size in accumulate(ks[first:], mul) if size < 2**62]
        dtype = short_integer(xp, 2 * sizes[-1])
        key = xp.astype(codes[first], dtype)
        for own, size in zip(codes[first + 1 :], sizes[:-1], strict=False):
            key += device.asarray(own, dtype) * size
        yield key
        first += len(sizes)
