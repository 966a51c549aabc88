"""Ward's clusters as centroids and sizes: their update, and their form for the chain."""

from typing import NamedTuple

import numpy as np

from ..._core.devices import Array, HostArray
from ..cpu.jit import inlined
from ..cpu.searches import ward_factor
from ..cpu.simd import bits, filled, lane_min, load, lowest_bit, store, where, width
from ..cpu.tiles import all_tiles, squared_distances


@inlined
def joined(a: Array, b: Array, share: Array) -> tuple[Array, Array]:
    """The centroid of two clusters, of which b has that `share`; and their squared differences.

    Compiled code passes single numbers, and Python whole arrays on any device.
    """
    diff = b - a
    return a + diff * share, diff * diff  # duplicates stay exactly equal


@inlined
def ward_height(squares: Array, size_a: Array, share: Array) -> Array:
    """As in R and SciPy, the root of twice the rise in the sum of squares."""
    return np.sqrt(2 * (squares * size_a * share))


class PackedCentroids(NamedTuple):
    """Clusters for `chain`: those that remain, packed into the first slots of some tiles."""

    tiles: HostArray
    sizes: HostArray  # by slot
    names: HostArray  # by slot, for the tie rule; -1 in unused slots
    cluster_in: HostArray
    slot_of: HostArray
    remaining: HostArray
    query: HostArray  # the rest is scratch
    bases: HostArray

    def nearest(self, a: int) -> int:
        lanes, own = width(self.tiles), self.slot_of[a]
        for j in range(self.query.shape[1]):
            self.query[0, j] = self.tiles[own // lanes, j, own % lanes]
        size, name = self.sizes[own], self.names[own]
        least = filled(self.tiles, np.inf)
        best_key = best_base = filled(self.names, 0)
        for base in range(0, self.remaining[0], lanes):
            others, key = load(self.sizes, base), load(self.names, base) ^ name
            found = squared_distances(self.tiles[base // lanes], self.query, 0)
            found = found * ward_factor(size, others)
            better = (key > 0) & ((found < least) | ((found == least) & (key < best_key)))
            least, best_key = where(better, found, least), where(better, key, best_key)
            best_base = where(better, base, best_base)
        store(self.bases, 0, best_base)
        slot, equals = own, bits(least == lane_min(least))
        while equals:
            other = self.bases[lowest_bit(equals)] + lowest_bit(equals)
            equals &= equals - 1
            if slot == own or self.names[other] ^ name < self.names[slot] ^ name:
                slot = other
        return self.cluster_in[slot]

    def merge(self, a: int, b: int) -> float:
        lanes, kept, freed = width(self.tiles), self.slot_of[a], self.slot_of[b]
        last = self.remaining[0] = self.remaining[0] - 1
        size, squares = self.sizes[kept], 0.0
        self.sizes[kept] += self.sizes[freed]
        share = self.sizes[freed] / self.sizes[kept]
        for j in range(self.query.shape[1]):
            x = self.tiles[kept // lanes, j, kept % lanes]
            y = self.tiles[freed // lanes, j, freed % lanes]
            self.tiles[kept // lanes, j, kept % lanes], square = joined(x, y, share)
            squares += square
            moved = self.tiles[last // lanes, j, last % lanes]
            self.tiles[freed // lanes, j, freed % lanes] = moved
        self.sizes[freed], self.names[freed] = self.sizes[last], self.names[last]
        self.names[last] = -1
        self.cluster_in[freed] = self.cluster_in[last]
        self.slot_of[self.cluster_in[last]] = freed
        return ward_height(squares, size, share)


def pack(centroids: HostArray, sizes: HostArray, names: HostArray) -> PackedCentroids:
    (m, p), tiles = centroids.shape, all_tiles(centroids)
    lanes = tiles.shape[2]
    return PackedCentroids(
        tiles,
        sizes=np.concatenate([sizes, np.ones(-m % lanes)]),
        names=np.concatenate([names, np.full(-m % lanes, -1)]),
        cluster_in=np.arange(m),
        slot_of=np.arange(m),
        remaining=np.array([m]),
        query=np.empty((1, p)),
        bases=np.empty(lanes, np.int64),
    )
