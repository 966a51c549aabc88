"""One start of k-means as the host sees it, and groups of starts taken through the data."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._core import memory
from ..._core.devices import Array, HostArray, all_to_host, to_host
from ..._core.lazy import cached_property
from ..._core.rows import Part
from ..weighted_data import WeightedData
from . import small_tables
from .hartigan import transfer_rows
from .lloyd import BatchedLloyd
from .memory_plan import plan_memory

# Starts this close in WSS have found the same optimum.
SAME_WSS = 1e-9
_UNKNOWN = np.array([np.inf])


@dataclass(frozen=True, eq=False)
class Start:
    number: int
    centers: HostArray  # (k, p), in the data's dtype
    assigned_to: HostArray  # the centres that gave the labels: the same, while it has steps left
    steps_left: int
    withinss: HostArray
    sizes: HostArray  # the clusters' weights

    @classmethod
    def at(cls, number: int, centers: HostArray, steps: int) -> "Start":
        return cls(number, centers, centers, steps, _UNKNOWN, _UNKNOWN)

    @property
    def k(self) -> int:
        return len(self.centers)

    @cached_property
    def wss(self) -> float:
        # An exact sum, so that equal partitions tie however their clusters are numbered.
        return math.fsum(self.withinss.tolist())


def by_optimum(starts: Sequence[Start]) -> list[list[Start]]:
    """Those that found each optimum, best first. Within one they keep their order, in which
    rounding then has no say."""
    level, optima = -1.0, defaultdict(list)
    for wss, at in sorted((start.wss, at) for at, start in enumerate(starts)):
        level = wss if wss > level * (1 + SAME_WSS) else level
        optima[level].append(at)
    return [[starts[at] for at in sorted(same)] for same in optima.values()]


def ranked(starts: Sequence[Start], k: int) -> list[Start]:
    """Those with `k` clusters, best first. At one optimum the converged lead, by their numbers."""
    own = [start for start in starts if start.k == k]
    own.sort(key=lambda start: (start.steps_left == 0, start.number))
    return [start for same in by_optimum(own) for start in same]


def converge(
    weighted: WeightedData,
    starts: Sequence[Start],
    advance: Callable[[int], object],
    *,
    tolerance: float = 0.0,
    hartigan: bool = False,
    extrapolate: bool = False,
) -> list[Start]:
    """Lloyd's iteration until each start converges, then Hartigan's transfers if asked for.

    With a `tolerance`, a start stops as soon as its centres shift by less. Without one,
    `extrapolate` lets it leave the textbook's path for a shorter one.
    """
    ended = [start for start in starts if not start.steps_left]
    ended += _each_in_one_go(
        weighted, [start for start in starts if start.steps_left], advance, tolerance, hartigan
    )
    done = {(start.k, start.number) for start in ended}
    if not (starts := [start for start in starts if (start.k, start.number) not in done]):
        return ended
    fitted = plan_memory(weighted, max(start.k for start in starts), len(starts))
    for first, last in memory.spans(len(starts), fitted.starts):
        group = starts[first:last]
        lloyd = BatchedLloyd(fitted, *_stacked(group), advance)
        if extrapolate and not tolerance:
            lloyd.converge_with_extrapolation()
        else:
            lloyd.converge(tolerance)
        if not tolerance:
            _finish(lloyd, hartigan)

        withinss = lloyd.weighted.squares(lloyd.labels, weighted.means(lloyd.totals))
        centers, assigned_to, _, left = lloyd.state
        ended += _unstacked(group, centers, assigned_to, left, withinss, lloyd.totals[..., -2])
        del lloyd  # before the next group's state is made
    return ended


def _each_in_one_go(
    weighted: WeightedData,
    starts: list[Start],
    advance: Callable[[int], object],
    tolerance: float,
    hartigan: bool,
) -> list[Start]:
    """Those of the starts that a single worker each can take to the end."""
    data, ended = weighted.data, []
    suited = {k: small_tables.kernels_at_hand(weighted, k) for k in {start.k for start in starts}}
    starts = [start for start in starts if suited[start.k]]
    if not (kernels := next(filter(None, suited.values()), None)):
        return []
    step = small_tables.starts_at_once(
        kernels, data.device, data.n, data.p, max(each.k for each in starts)
    )
    for first, last in memory.spans(len(starts), step):
        centers, ks, steps = _stacked(group := starts[first:last])
        tables = small_tables.as_tables(weighted, len(group))
        found = kernels.converge(
            tables, data.device.asarray(centers), ks, steps, tolerance, hartigan
        )
        ended += [start for start in _unstacked(group, *found[:5]) if start.steps_left >= 0]
        advance(1)
    return ended


def _stacked(starts: Sequence[Start]) -> tuple[HostArray, HostArray, HostArray]:
    """The centres, padded with zeros to the largest k; each k; and the steps left."""
    ks, first = np.array([start.k for start in starts]), starts[0].centers
    centers = np.zeros((len(starts), ks.max(), first.shape[1]), first.dtype)
    for s, start in enumerate(starts):
        centers[s, : start.k] = start.centers
    return centers, ks, np.array([start.steps_left for start in starts])


def _unstacked(
    starts: Sequence[Start], centers: Array, assigned_to: Array, *others: Array
) -> Iterator[Start]:
    centers, steps_left, withinss, sizes = all_to_host(centers, *others)
    # Only a start that is out of steps has labels that its centres do not give.
    assigned_to = centers if steps_left.all() else to_host(assigned_to)
    for s, (start, left) in enumerate(zip(starts, steps_left.tolist(), strict=True)):
        own = np.s_[s, : start.k]
        labelling = centers if left else assigned_to
        yield Start(start.number, centers[own], labelling[own], left, withinss[own], sizes[own])


def with_repeats(sets: Sequence[HostArray]) -> HostArray:
    """Sets of centres as one stack. The smaller repeat theirs, which changes no least distance."""
    k = max(map(len, sets))
    return np.stack([np.resize(own, (k, own.shape[1])) for own in sets])


def measured(weighted: WeightedData, starts: Sequence[Start]) -> list[Start]:
    """The starts, each with the sum of squares about its centres as they stand."""
    data, xp = weighted.data, weighted.data.device.xp
    every = with_repeats([start.centers for start in starts])
    fitted, costs = plan_memory(weighted, every.shape[1], len(starts)), []

    def cost(centers: Array, part: Part) -> Array:
        closest = data.device.full((centers.shape[0], part.rows.shape[0]), math.inf, data.real)
        blocks = weighted.kernels.potentials(part.rows, part.weights, closest, centers, keep=True)
        return xp.sum(blocks[:, -1, :], axis=1)

    for first, last in memory.spans(len(starts), fitted.starts):
        centers = data.device.asarray(every[first:last])
        each = (cost(centers, part) for part in fitted.weighted.parts())
        costs += list(to_host(data.sum(each, (last - first,)))[:, None])
    return [replace(start, withinss=cost) for start, cost in zip(starts, costs, strict=True)]


def _finish(lloyd: BatchedLloyd, hartigan: bool) -> None:
    # An outlier that passed through a cluster can leave its totals so wrong that counting again
    # moves rows. The refinement is then due once more.
    xp = lloyd.weighted.data.device.xp
    for _ in range(2):
        if hartigan:
            transfer_rows(lloyd)
        before = xp.asarray(lloyd.state.steps_left, copy=True)
        lloyd.recount()
        lloyd.settle()
        if xp.all(before == lloyd.state.steps_left):
            break
