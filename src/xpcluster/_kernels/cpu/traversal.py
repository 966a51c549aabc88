"""The walk through a k-d tree that every search for neighbours takes.

A tile of queries walks together, and each box is tested against all of them at once. A leaf is then
measured against those queries alone that could gain from it, while it is in the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray
from ..._core.memory import spans
from ..kd_tree import KDTree, Marks
from ..metric import Metric
from .jit import compiled, inlined, method
from .metrics import MetricParameters, lower_bound, parameters, scan
from .screening import new_queries, passing, set_query
from .simd import PATCH_ROWS, bit_count, bits, filled, fma, load, lowest_bit, store, width
from .tiles import gather, new_tile, vectors

# A search is a named tuple with these methods. `i` counts the queries, and `row` is a position.
# Nothing farther than ``slope / size + base`` interests a query: its reach, (slope, base).
reach = method("reach")  # (marks, i, row)
visit = method("visit")  # (marks, i, row, first position of a leaf, distances to that leaf)
loses_ties = method("loses_ties")  # (marks, i, row, node): whether its reach itself is too far

_TASKS_PER_THREAD = 8
# Pairs times columns, without any pruning, below which a second thread is not worth waking.
_TASK_OPERATIONS = 1e7
# Where all queries need a leaf, so many more boxes are taken on trust.
_UNTESTED = 4
# A tile stops screening once so many more of its queries have passed than failed.
_PATIENCE = 512


def traverse(
    tree: KDTree, metric: Metric, queries: HostArray, marks: Marks, search: Callable[[], Any]
) -> int:
    """`search` makes the search for one task. Returns how often a row was measured to a leaf."""
    lanes, dtype = tree.leaf_rows, tree.rows.dtype
    picks = np.concatenate([queries, np.zeros(PATCH_ROWS, queries.dtype)])

    def task(span: tuple[int, int]) -> int:
        scratch = new_tile(tree.boxed), vectors(3, dtype), vectors(2, marks.groups.dtype)
        inputs = tree.rows, tree.boxed, tree.tiles, tree.screen, tree.boxes, marks, picks
        work = *inputs, *span, *scratch, new_queries(tree.screen)
        return _traverse(parameters(metric, dtype), search(), *work)

    wanted = len(queries) * tree.rows.size / _TASK_OPERATIONS
    tasks = 1 if wanted < 2 else int(min(wanted, _TASKS_PER_THREAD * threads.count()))
    step = lanes * -(-len(queries) // (lanes * tasks))
    return sum(threads.map(task, list(spans(len(queries), step))))


@compiled
def _traverse(
    metric: MetricParameters,
    search: Any,
    rows: HostArray,
    boxed: HostArray,
    tiles: HostArray,
    screen: HostArray,
    boxes: HostArray,
    marks: Marks,
    queries: HostArray,
    first: int,
    last: int,
    tile: HostArray,
    reaches: HostArray,  # each lane's slope, base, and reach in the present node
    own: HostArray,  # each lane's group and leaf
    screened: HostArray,
) -> int:
    lanes, leaves, scans = width(tile), len(marks.nodes) // 2, 0
    for base in range(first, last, lanes):
        used = lanes if base + lanes < last else last - base
        gather(tile, boxed, queries, base, used)
        store(reaches, 0, filled(tile, 0))
        store(reaches, lanes, filled(tile, -1))
        for lane in range(used):
            row = queries[base + lane]
            own[0, lane], own[1, lane] = marks.groups[row], row // lanes
            reaches[0, lane], reaches[1, lane] = reach(search, marks, base + lane, row)
            if len(screen):
                set_query(screened, lane, screen, row)
        patience = _PATIENCE if len(screen) else 0
        everyone = waiting = bits(load(reaches, lanes) > -1)
        home, step, height, untested = np.int64(own[1, used // 2]), 0, 0, 0
        while step < leaves:
            if waiting:  # each query first takes its own leaf, which gives it a short reach
                leaf = np.int64(own[1, lowest_bit(waiting)])
                needing = bits(load(own, lanes) == leaf) & waiting
                waiting ^= needing
                store(reaches, 2 * lanes, filled(tile, np.inf))
            else:
                leaf, needing = (home ^ step) >> height << height, 0
                if leaf < len(tiles):
                    node, tested = (leaves + leaf) >> height, untested == 0
                    work = tile, boxes, marks, queries, base, reaches, own
                    needing = _needing(metric, search, *work, node, tested)
                    trusted = needing == everyone and height == 0
                    untested = _UNTESTED * trusted if tested else untested - 1
                if needing and height:
                    height -= 2  # four children to a node halve the tests
                    continue
                step += 1 << height
                height = lowest_bit(step) & -2
                needing &= ~bits(load(own, lanes) == leaf)

            scans += bit_count(needing)
            if patience > 0:
                passed = passing(screen[leaf], screened, reaches[2], needing)
                patience += bit_count(needing) - 2 * bit_count(passed)
                needing = passed
            ahead, second = filled(tile, 0), False
            while needing:
                lane = lowest_bit(needing)
                needing &= needing - 1
                row = queries[np.uint64(base + lane)]
                following = queries[np.uint64(base + lowest_bit(needing))] if needing else -1
                found, ahead = scan(metric, tiles[leaf], rows, (row, following, second), ahead)
                second = not second
                if bits(found <= reaches[2, np.uint64(lane)]):
                    visit(search, marks, base + lane, row, leaf * lanes, found)
                    reaches[0, lane], reaches[1, lane] = reach(search, marks, base + lane, row)
    return scans


@inlined
def _needing(
    metric: MetricParameters,
    search: Any,
    tile: HostArray,
    boxes: HostArray,
    marks: Marks,
    queries: HostArray,
    base: int,
    reaches: HostArray,
    own: HostArray,
    node: int,
    tested: bool,
) -> int:
    """A bit for each query that could gain from a node."""
    limit = fma(load(reaches, 0), marks.inverse_sizes[node], load(reaches, width(tile)))
    store(reaches, 2 * width(tile), limit)
    bound = lower_bound(metric, tile, boxes, node) if tested and len(boxes) else filled(tile, 0)
    needing = bits(bound <= limit) & ~bits(load(own, 0) == marks.nodes[node, 0])
    tied = needing & bits(bound == limit)
    while tied:  # without this, duplicates would all be measured against each other
        lane = lowest_bit(tied)
        tied &= tied - 1
        if loses_ties(search, marks, base + lane, queries[base + lane], node):
            needing ^= 1 << lane
    return needing
