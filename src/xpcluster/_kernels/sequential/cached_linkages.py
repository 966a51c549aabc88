"""Clusters for the nearest-neighbour chain, with only some rows of their matrix in memory.

A row of the matrix is measured when it is first needed, and then kept up by Lance and Williams'
rule. The smallest cluster gives way to a new one, since it is the cheapest to measure again.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import inlined
from ..cpu.metrics import MetricParameters, parameters
from ..cpu.tiles import lane_count
from ..metric import Metric
from .lance_williams import RULE_OF, WEIGHTED, Triangle, joined
from .linkages import Members, add_linkages
from .square import nearest_in

# The rows last used are never given up: the chain is about to come back to them.
RECENT = 8


class CachedLinkages(NamedTuple):
    metric: MetricParameters
    clusters: Members  # whose owners, weights and totals follow the merges, but not their order
    names: HostArray
    matrix: Triangle  # its distances are the rows that are kept, and its sizes 0 once merged away
    slot_of: HostArray  # by cluster, or -1
    cluster_in: HostArray  # by slot, or -1
    used: HostArray  # when each slot last was, and then the present time
    rows: HostArray  # scratch for one cluster
    weights: HostArray

    def nearest(self, a: int) -> int:
        return nearest_in(self.matrix.distances[_slot(self, a)], self.names, a)

    def merge(self, a: int, b: int) -> float:
        matrix, clusters = self.matrix, self.clusters
        to_a, to_b = matrix.distances[_slot(self, a)], matrix.distances[_slot(self, b)]
        between = to_a[b]
        for c in range(len(self.names)):
            alive = c != a and c != b and matrix.sizes[c] > 0
            to_a[c] = joined(matrix, a, b, 0.0, to_a[c], to_b[c], 0.0) if alive else math.inf
        self.cluster_in[self.slot_of[b]], self.slot_of[b] = -1, -1
        for slot, c in enumerate(self.cluster_in):
            if c >= 0:
                matrix.distances[slot, a], matrix.distances[slot, b] = to_a[c], math.inf
        matrix.sizes[a], matrix.sizes[b] = matrix.sizes[a] + matrix.sizes[b], 0
        for i in range(len(clusters.rows)):
            if clusters.owners[i] == b:
                clusters.owners[i] = a
        if matrix.rule == WEIGHTED:
            for i in range(len(clusters.rows)):
                if clusters.owners[i] == a:
                    clusters.weights[i] = halved(clusters.weights[i])
        elif len(clusters.weights):
            clusters.totals[a] += clusters.totals[b]
        return between


def cached(
    clusters: Members, metric: Metric, names: HostArray, method: str, slots: int
) -> CachedLinkages:
    m, sizes = len(names), np.diff(clusters.bounds).astype(np.float64)
    distances = np.full((slots, m + -m % lane_count(sizes)), math.inf)
    return CachedLinkages(
        parameters(metric, clusters.rows.dtype),
        clusters,
        names,
        Triangle(distances, names[:0], sizes, RULE_OF[method]),
        slot_of=np.full(m, -1),
        cluster_in=np.full(slots, -1),
        used=np.r_[np.full(slots, -RECENT), 0],
        rows=np.empty_like(clusters.rows),
        weights=np.empty_like(clusters.weights),
    )


@inlined
def halved(weights: HostArray) -> HostArray:
    """Long before they would be subnormal, and slow, they count for nothing."""
    return weights / 2 * (weights > 1e-25)


@inlined
def _slot(state: CachedLinkages, a: int) -> int:
    """Where the row of `a` is, once it has been measured."""
    slot, sizes, used = state.slot_of[a], state.matrix.sizes, state.used
    if slot < 0:
        least = math.inf
        for other, c in enumerate(state.cluster_in):
            size = 0 if c < 0 else sizes[c] if used[other] <= used[-1] - RECENT else math.inf
            if size < least:
                slot, least = other, size
        if state.cluster_in[slot] >= 0:
            state.slot_of[state.cluster_in[slot]] = -1
        state.cluster_in[slot], state.slot_of[a] = -1, slot
        _measure(state, a, state.matrix.distances[slot, : len(sizes)])
        state.cluster_in[slot] = a
    used[-1] += 1
    used[slot] = used[-1]
    return slot


@inlined
def _measure(state: CachedLinkages, a: int, out: HostArray) -> None:
    clusters, count = state.clusters, 0
    for i in range(len(clusters.rows)):
        if clusters.owners[i] == a:
            for j in range(clusters.rows.shape[1]):
                state.rows[count, j] = clusters.rows[i, j]
            if len(state.weights):
                state.weights[count] = clusters.weights[i]
            count += 1
    for c in range(len(out)):
        out[c] = 0
    add_linkages(state.metric, clusters, state.rows, state.weights, 0, count, 0, out)
    for c in range(len(out)):
        total = clusters.totals[a] * clusters.totals[c]
        out[c] = out[c] / total if state.matrix.sizes[c] > 0 else math.inf
    out[a] = math.inf
    for slot, c in enumerate(state.cluster_in):  # so that rounding cannot lead the chain in a ring
        if c >= 0:
            out[c] = state.matrix.distances[slot, a]
