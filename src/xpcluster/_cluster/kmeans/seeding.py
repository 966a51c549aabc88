"""Starting centres for k-means, as a (starts, k, p) stack.

Each start draws from a host stream of its own, and each draw is one position along the rows'
running mass. So every device starts alike, however the rows are divided into parts.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..._core import memory
from ..._core.devices import Array, HostArray, all_to_host, device_of, to_host
from ..._core.progress import track
from ..._core.rows import Part
from ..._kernels import SmallTableKernels, Tables
from ..._kernels.layout import SEED_BLOCK
from ..._kernels.tolerances import SAME_POTENTIAL
from ..weighted_data import WeightedData
from . import small_tables
from .memory_plan import MemoryPlan, plan_memory
from .starts import with_repeats

SEEDINGS = ("k-means++", "random")
_DRAW_BYTES = 40 * SEED_BLOCK  # to find one row within its block


def seed(
    weighted: WeightedData, name: str, streams: list[np.random.Generator], k: int
) -> HostArray:
    data = weighted.data
    if name == "k-means++" and (kernels := small_tables.kernels_at_hand(weighted, k)):
        groups = memory.spans(
            len(streams), small_tables.starts_at_once(kernels, data.device, data.n, data.p, k)
        )
        stacks = (
            seed_tables(kernels, small_tables.as_tables(weighted, b - a), streams[a:b], k)
            for a, b in groups
        )
        return np.concatenate([to_host(stack) for stack in stacks])
    method = _random_rows if name == "random" else _plus_plus
    fitted = plan_memory(weighted, k, len(streams), scratch=_DRAW_BYTES)
    groups = memory.spans(len(streams), fitted.starts)
    return np.concatenate([to_host(method(fitted, streams[a:b], k)) for a, b in groups])


def seed_tables(
    kernels: SmallTableKernels, tables: Tables, streams: list[np.random.Generator], k: int
) -> Array:
    """`_plus_plus`, from the same draws, with a worker for each start."""
    trials, xp = np.array([1, *map(_trials, range(1, k))]), device_of(tables.rows).xp
    uniforms = np.empty((len(streams), trials.sum()))
    for own, stream, n in zip(uniforms, streams, np.diff(tables.spans)[:, 0].tolist(), strict=True):
        own[0] = (stream.integers(n) + 0.5) / n if tables.weights is None else stream.random()
        stream.random(out=own[1:])
    picks = xp.reshape(kernels.plus_plus(tables, trials, uniforms), (-1,))
    return xp.reshape(xp.take(tables.rows, picks, axis=0), (len(streams), k, -1))


def far_rows(
    weighted: WeightedData, solutions: Sequence[HostArray], uniforms: Sequence[HostArray]
) -> list[HostArray]:
    """For each set of centres, a row for each of its `uniforms`, as k-means++ would draw it."""
    device, centers, k = weighted.data.device, with_repeats(solutions), max(map(len, solutions))
    padded = np.stack([np.resize(own, max(map(len, uniforms))) for own in uniforms])
    plan = plan_memory(replace(weighted, one_pass=True), k, len(centers), scratch=_DRAW_BYTES)
    drawn = []
    for first, last in memory.spans(len(centers), plan.starts):
        seeds, own = _Seeds(plan, last - first), centers[first:last]
        seeds.centers += [device.asarray(own), device.asarray(own[:, :1].copy())]
        mass = seeds.potentials(seeds.centers[-1])
        draws = device.asarray(padded[first:last])
        drawn += list(to_host(_draw(plan.weighted, seeds.lowered(), mass, draws)))
    return [rows[: len(own)] for rows, own in zip(drawn, uniforms, strict=True)]


def _trials(chosen: int) -> int:
    return 2 + int(math.log(chosen + 1))


def _random_rows(plan: MemoryPlan, streams: list[np.random.Generator], k: int) -> Array:
    weighted, data = plan.weighted, plan.weighted.data
    if weighted.weights is None:
        picks = np.concatenate([stream.choice(data.total, k, replace=False) for stream in streams])
        return data.device.xp.reshape(data.take_anywhere(picks), (len(streams), k, data.p))

    # With every distance taken as 1, and a centre too far off to lower any, mass is weight.
    def level() -> Iterator[tuple[Part, Array, Array]]:
        for part in weighted.parts():
            ones = data.device.full((len(streams), part.last - part.first), 1.0, data.real)
            yield (
                part,
                ones,
                weighted.kernels.potentials(part.rows, part.weights, ones, far, keep=False),
            )

    far = data.device.full((len(streams), 1, data.p), math.inf, data.real)
    mass = sum(data.device.xp.sum(blocks, axis=2) for _, _, blocks in level())
    return _draw(
        weighted, level(), mass, data.device.asarray(np.stack([s.random(k) for s in streams]))
    )


def _plus_plus(plan: MemoryPlan, streams: list[np.random.Generator], k: int) -> Array:
    """Greedy k-means++: draw a few rows by squared distance from the centres so far, keep the best.

    The first j centres do not depend on k, so one seeding serves a whole range of k.
    """
    weighted, device = plan.weighted, plan.weighted.data.device
    xp = device.xp
    candidates = _random_rows(plan, streams, 1)
    trials = [_trials(chosen) for chosen in range(1, k)]
    uniforms = device.asarray(np.stack([stream.random(sum(trials)) for stream in streams]))
    seeds = _Seeds(plan, len(streams))
    with track("k-means++", k, "centres") as advance:
        for step in range(k):
            mass = seeds.potentials(candidates)
            if step:  # the first centre has a single candidate
                potential = weighted.data.sum([mass], mass.shape)
                level = xp.min(potential, axis=1, keepdims=True) * SAME_POTENTIAL
                best = xp.argmin(xp.maximum(potential, level), axis=1, keepdims=True)
                candidates = xp.take_along_axis(candidates, best[..., None], axis=1)
                mass = xp.take_along_axis(mass, best, axis=1)
            seeds.centers.append(candidates)
            if step < k - 1:
                draws = uniforms[:, sum(trials[:step]) : sum(trials[: step + 1])]
                candidates = _draw(weighted, seeds.lowered(), mass, draws)
            advance(1)
    return xp.concat(seeds.centers, axis=1)


class _Seeds:
    """The centres so far, and each row's squared distance to the closest of them."""

    def __init__(self, plan: MemoryPlan, starts: int) -> None:
        self.centers: list[Array] = []
        self._plan, self._weighted, self._starts = plan, plan.weighted, starts
        self._remembered: dict[int, Array] = {}

    def potentials(self, candidates: Array) -> Array:
        """The parts' sum of squares with each candidate added, (starts, candidates)."""
        weighted, total = self._weighted, None
        for part in weighted.parts():
            inputs = part.rows, part.weights, self._closest(part)
            blocks = weighted.kernels.potentials(*inputs, candidates, keep=False)
            own = weighted.data.device.xp.sum(blocks, axis=2)
            total = own if total is None else total + own
        return weighted.data.zeros(*candidates.shape[:2]) if total is None else total

    def lowered(self) -> Iterator[tuple[Part, Array, Array]]:
        """Each part, its distances with the newest centre counted, and their sums by block."""
        for part in self._weighted.parts():
            closest = self._closest(part)
            inputs = part.rows, part.weights, closest, self.centers[-1]
            yield part, closest, self._weighted.kernels.potentials(*inputs, keep=True)

    def _closest(self, part: Part) -> Array:
        if part.first in self._remembered:
            return self._remembered[part.first]
        data = self._weighted.data
        closest = data.device.full((self._starts, part.last - part.first), math.inf, data.real)
        if self.centers:
            centers = data.device.xp.concat(self.centers, axis=1)
            self._weighted.kernels.potentials(part.rows, part.weights, closest, centers, keep=True)
        if part.last <= self._plan.remembered:
            self._remembered[part.first] = closest
        return closest


def _draw(
    weighted: WeightedData, parts: Iterable[tuple[Part, Array, Array]], mass: Array, uniforms: Array
) -> Array:
    """Rows in proportion to weight times distance, (starts, draws, p). `mass` is their sum."""
    data, device, xp = weighted.data, weighted.data.device, weighted.data.device.xp

    def rows_at(part: Part, closest: Array, blocks: Array, ahead: Array) -> Array:
        picks = weighted.kernels.locate(part.weights, closest, blocks, ahead)
        return xp.reshape(xp.take(part.rows, xp.reshape(picks, (-1,)), axis=0), (*ahead.shape, -1))

    if weighted.only_part:  # then the one part holds every draw
        return rows_at(*next(iter(parts)), uniforms * mass)
    before, total = data.span(to_host(mass + 0 * uniforms))
    ahead = uniforms * device.asarray(total) - device.asarray(before)
    drawn = device.full((*uniforms.shape, data.p), 0.0, data.real)
    reached = device.full(uniforms.shape, False, xp.bool)
    # The last part that a draw reaches is the one that holds it.
    for part, closest, blocks in parts:
        rows, held = rows_at(part, closest, blocks, ahead), xp.sum(blocks, axis=2)
        here = (ahead >= 0) & (held > 0)
        drawn, reached, ahead = xp.where(here[..., None], rows, drawn), reached | here, ahead - held
    for rows, here in data.gather([all_to_host(drawn, reached)]):
        drawn = xp.where(device.asarray(here)[..., None], device.asarray(rows), drawn)
    return drawn
