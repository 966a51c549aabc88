"""Random samples of rows, stratified by cluster, so that no cluster is missed."""

import numpy as np

from .._core import memory
from .._core.arguments import Seed, generator
from .._core.devices import HostArray, short_integer, to_host
from .labels import Labelling, check_labels


def sample_by_cluster(
    codes: HostArray | Labelling,
    size: int,
    rng: Seed,
    *,
    at_least: int,
    noise: bool = True,
) -> tuple[HostArray, HostArray]:
    """Sorted row numbers, and how many rows each stands for. Weighted means are unbiased.

    `codes` are small whole numbers. Rows coded -1 are a stratum too, or without `noise` are left
    out. Each stratum gives `at_least` rows, or all that it has, and otherwise its share of `size`.
    So the sample has more than `size` rows only if those floors add up to more. Ranks must pass
    the same `rng`, and each gets its own rows of the sample that one process would draw.
    """
    labelling = codes if isinstance(codes, Labelling) else check_labels(codes)
    counts = labelling.own_sizes.copy()
    counts[0] *= noise
    passed, sizes = labelling.ranks.span(counts)
    quotas = _quotas(sizes, size, at_least)

    # With all rows in order of stratum, these are the positions of the chosen ones.
    random, starts = generator(rng), np.cumsum(sizes) - sizes
    drawn = [
        start + np.sort(random.choice(count, quota, replace=False, shuffle=False))
        for start, count, quota in zip(starts, sizes, quotas, strict=True)
    ]
    chosen = np.concatenate(drawn)
    rows, weights = [np.empty(0, np.int64)], [np.empty(0)]
    device, n = labelling.device, int(labelling.own_sizes.sum())
    xp, short = device.xp, short_integer(device.xp, labelling.k)
    with device.activate():
        for first, last in memory.spans(n, memory.block_rows(32, device)):
            own = xp.astype(labelling.codes_at(slice(first, last), device), short)
            order = xp.argsort(own, stable=True)
            codes = device.asarray(np.arange(-1, labelling.k + 1), short)
            edges = to_host(xp.searchsorted(xp.take(own, order), codes))
            counts, low = np.diff(edges), starts + passed
            begins, ends = np.searchsorted(chosen, [low, low + np.where(sizes > 0, counts, 0)])
            stratum = np.repeat(np.arange(len(sizes)), ends - begins)
            picks = chosen[np.arange(len(stratum)) + (ends - np.cumsum(ends - begins))[stratum]]
            found = to_host(xp.take(order, device.asarray(picks + (edges[:-1] - low)[stratum])))
            rising = np.argsort(found)
            rows.append(first + found[rising])
            weights.append(sizes[stratum[rising]] / quotas[stratum[rising]])
            passed = passed + counts
    return np.concatenate(rows), np.concatenate(weights)


def _quotas(sizes: HostArray, size: int, at_least: int) -> HostArray:
    """Proportional allocation above a floor, rounded by largest remainder."""
    floors = np.minimum(sizes, at_least)
    if size >= sizes.sum() or size <= floors.sum():
        return sizes if size >= sizes.sum() else floors
    raised = np.zeros(len(sizes), bool)
    while True:
        share = (size - floors[raised].sum()) / sizes[~raised].sum()
        exact = np.where(raised, floors, share * sizes)
        if not (short := exact < floors).any():
            break
        raised |= short
    quotas = exact.astype(np.int64)
    quotas[np.argsort(quotas - exact, kind="stable")[: size - quotas.sum()]] += 1
    return quotas
