"""The nearest-neighbour chain: follow neighbours until two are each other's, and merge them.

It makes one search at a time, on one core, and so is kept for data on which rounds yield little.
`clusters` is a named tuple with two compiled methods: ``nearest(a)`` gives a's neighbour, and
``merge(a, b)`` puts b into a and gives their distance.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.devices import HostArray
from ..cpu.jit import compiled, method
from .merges import Merges

nearest, merge = method("nearest"), method("merge")

# Work between returns to Python, where Ctrl-C is heard.
_SLICE_OPERATIONS = 2e8


def follow(
    clusters: Any, count: int, search_operations: int, advance: Callable[[int], object]
) -> Merges:
    """Merge `count` clusters into one. Returns the pairs and their distances, as found."""
    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    chain, on_chain, length = np.empty(count, np.int64), np.zeros(count, bool), 0
    searches, done = max(1, int(_SLICE_OPERATIONS / search_operations)), 0
    returns = np.zeros(1, np.int64)  # to an earlier link, since the last merge
    while done < count - 1:
        before = done
        length, done = _follow(
            clusters, chain, on_chain, returns, length, done, searches, pairs, heights
        )
        advance(done - before)
    return pairs, heights


def in_rounds(clusters: Any, neighbor: HostArray, doubtful: HostArray) -> Merges:
    """The same, by merging all mutual neighbours in each round, as `trees.rounds` does. It suits
    a few clusters. `neighbor` has those that are known, and -1 for the rest. A merge may
    mark others as `doubtful`."""
    count = len(neighbor)
    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    scratch = np.arange(count), np.zeros(count, bool)
    _in_rounds(clusters, neighbor.copy(), doubtful, *scratch, pairs, heights)
    return pairs, heights


@compiled
def _in_rounds(
    clusters: Any,
    neighbor: HostArray,
    doubtful: HostArray,
    alive: HostArray,
    changed: HostArray,
    pairs: HostArray,
    heights: HostArray,
) -> None:
    done = 0
    while done < len(pairs):
        count, before, kept = len(alive) - done, done, 0
        for a in alive[:count]:
            if neighbor[a] < 0 or doubtful[a]:
                neighbor[a] = nearest(clusters, a)
            changed[a] = doubtful[a] = False
        for a in alive[:count]:
            b = neighbor[a]
            if a < b and neighbor[b] == a:
                pairs[done, 0], pairs[done, 1], heights[done] = a, b, merge(clusters, a, b)
                changed[a] = changed[b] = True
                done += 1
        for a in alive[:count]:
            if not changed[a] or a < neighbor[a]:
                alive[kept] = a
                kept += 1
        for a in alive[:kept]:  # if none merged, ties have outdated neighbours that remain
            neighbor[a] = -1 if changed[neighbor[a]] or done == before else neighbor[a]


@compiled
def _follow(
    clusters: Any,
    chain: HostArray,
    on_chain: HostArray,
    returns: HostArray,
    length: int,
    done: int,
    searches: int,
    pairs: HostArray,
    heights: HostArray,
) -> tuple[int, int]:
    for _ in range(searches):
        if done == len(pairs):
            break
        if length == 0:
            chain[0], on_chain[0], length = 0, True, 1  # cluster 0 is never merged away
        top = chain[length - 1]
        neighbor = nearest(clusters, top)
        if not on_chain[neighbor]:
            chain[length], on_chain[neighbor] = neighbor, True
            length += 1
            continue
        mutual = neighbor == chain[length - 2] or returns[0] > len(chain)  # or a ring of roundings
        while chain[length - 1] != neighbor:
            length -= 1
            on_chain[chain[length]] = False
        if mutual:
            a, b = (top, neighbor) if top < neighbor else (neighbor, top)
            pairs[done, 0], pairs[done, 1], heights[done] = a, b, merge(clusters, a, b)
            on_chain[neighbor] = False
            length, done, returns[0] = length - 1, done + 1, 0
        else:  # a tie has outdated the earlier link, from which the chain goes on
            returns[0] += 1
    return length, done
