"""New starting centres, made from good solutions alone, with no pass over the data."""

from collections.abc import Sequence

import numpy as np

from ..._core.devices import HostArray
from .starts import Start

# The changes that make each offspring, in turn. CROSS mixes two parents. SWAP moves any centre to
# a far row, as in random swap (Fränti 2018). RELOCATE moves those that are least needed to where
# they are most, as in breathing k-means (Fritzke 2020). PERTURB shifts all the best one's a little.
CROSS, SWAP, RELOCATE, PERTURB = 1, 2, 4, 8
RECIPES = np.array([PERTURB, SWAP, CROSS, SWAP, CROSS | SWAP, RELOCATE])
# A perturbation is the difference of two rows, times ten to a power in this range.
_STEP_POWERS = -2.5, -0.7
# The most noise, as the SD of a logarithm, in the ranking of clusters for relocation.
_RANKING_NOISE = 0.7


def breed(
    parents: Sequence[Start], rows: HostArray, count: int, random: np.random.Generator
) -> HostArray:
    """Centres, (count, k, p), from `parents`, best first. Centres may move to any of the `rows`."""
    recipes = np.resize(RECIPES, count)
    # A cluster is its centre, its weight and its sum of squares, which stay together.
    fields = zip(*((each.centers, each.sizes, each.withinss) for each in parents), strict=True)
    clusters = np.dstack([np.array(field, np.float64) for field in fields])
    first, second = random.integers(len(parents), size=(2, 2, count)).min(axis=0)
    offspring = clusters[np.where(recipes == PERTURB, 0, first)]

    which = np.flatnonzero(recipes & CROSS)
    offspring[which] = _crossed(offspring[which], clusters[second[which]], random)
    centers, k = offspring[..., :-2], parents[0].k
    for at in np.flatnonzero(recipes & RELOCATE):
        _relocate(offspring[at], rows, random)
    which = np.flatnonzero(recipes & SWAP)
    centers[which, random.integers(k, size=len(which))] = random.choice(rows, len(which))
    which = np.flatnonzero(recipes & PERTURB)
    steps = 10 ** random.uniform(*_STEP_POWERS, (len(which), 1, 1))
    ends = random.choice(rows, (2, len(which), k))
    centers[which] += steps * (ends[0] - ends[1])
    return centers.astype(rows.dtype)


def is_perturbed(number: int) -> bool:
    """Whether that offspring is the best parent, hardly changed."""
    return bool(RECIPES[number % len(RECIPES)] == PERTURB)


def _crossed(first: HostArray, second: HostArray, random: np.random.Generator) -> HostArray:
    """For each pair, the second's clusters around one of its centres, and the first's elsewhere."""
    count, k, _ = first.shape
    each = np.arange(count)[:, None]
    focus = second[each, random.integers(k, size=(count, 1)), :-2]

    def nearest_first(clusters: HostArray) -> HostArray:
        return clusters[each, ((clusters[..., :-2] - focus) ** 2).sum(axis=2).argsort(axis=1)]

    inside = np.arange(k) < random.integers(1, k, size=(count, 1))
    return np.where(inside[..., None], nearest_first(second), nearest_first(first))


def _relocate(clusters: HostArray, rows: HostArray, random: np.random.Generator) -> None:
    """Take the centres that are least needed, and split with them the clusters that cost most."""
    centers, sizes, withinss, k = clusters[:, :-2], clusters[:, -2], clusters[:, -1], len(clusters)
    centered = centers - centers.mean(axis=0)
    products = np.einsum("ip,jp->ij", centered, centered)
    squared = products.diagonal()[:, None] + products.diagonal() - 2 * products
    # Ward's cost of joining a later cluster, so that only one of a close pair looks idle.
    order = random.permutation(k)
    costs = np.where(order[:, None] < order, squared / (1 / sizes[:, None] + 1 / sizes), np.inf)
    noise = np.exp(random.normal(size=(2, k)) * _RANKING_NOISE * random.random())
    moves = 1 + int(random.random() ** 2 * k / 10)
    idle = np.argsort(costs.min(axis=1) * noise[0])[:moves]
    worth = withinss * noise[1]
    worth[idle] = -1
    split = np.argsort(-worth)[:moves]
    ends = random.choice(rows, (2, moves))
    step = 1e-3 * (ends[0] - ends[1])
    centers[idle] = centers[split] + step
    centers[split] -= step
