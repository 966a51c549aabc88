"""New starting centres, made from good solutions and a few rows, with no pass over the data."""

import math
from collections.abc import Sequence

import numpy as np

from ..._core.devices import HostArray
from .starts import Start

# CROSS mixes two parents. SWAP moves any centre to a far row, as in random swap (Fränti 2018).
# RELOCATE moves the least needed to where they are most, as in breathing k-means (Fritzke 2020).
CROSS, SWAP, RELOCATE = 1, 2, 4
RECIPES = np.array([SWAP, CROSS, SWAP, CROSS | SWAP, RELOCATE])  # taken in turn
# The most noise, as the SD of a logarithm, in the ranking of clusters for relocation.
_RANKING_NOISE = 0.7


def bred(
    parents: Sequence[Start], rows: HostArray, count: int, random: np.random.Generator
) -> HostArray:
    """Centres, (count, k, p), from `parents`, which come best first."""
    recipes, centers = np.resize(RECIPES, count), np.array([each.centers for each in parents])
    # Each parent is the better of two.
    first, second = random.integers(len(parents), size=(2, 2, count)).min(axis=0)
    offspring = centers[first]
    which = np.flatnonzero(recipes & CROSS)
    offspring[which] = _crossed(offspring[which], centers[second[which]], random)
    for at in np.flatnonzero(recipes & RELOCATE).tolist():
        offspring[at] = _relocated(parents[first[at]], rows, random)
    which = np.flatnonzero(recipes & SWAP)
    offspring[which, random.integers(parents[0].k, size=len(which))] = random.choice(
        rows, len(which)
    )
    # Both parents may have the same centre. One of the two would get no row, so it is swapped too.
    others = random.choice(rows, offspring.shape[:2])
    return np.where(_is_repeat(offspring)[..., None], others, offspring)


def perturbed(
    parent: Start, rows: HostArray, n: int, count: int, random: np.random.Generator
) -> HostArray:
    """Its centres, shifted so that a few of the `n` rows change sides, (count, k, p)."""
    steps = 4 ** random.uniform(-1, 1, (count, 1, 1)) / math.sqrt(n)
    shifts = steps * _directions(rows, (count, parent.k), random)
    return (parent.centers + shifts).astype(rows.dtype)


def _is_repeat(centers: HostArray) -> HostArray:
    """Whether each centre of a stack equals an earlier one of its own set, (sets, k)."""
    sets, k, p = centers.shape
    keys = np.ascontiguousarray(centers).view(f"V{p * centers.itemsize}").ravel().tolist()
    first: dict[tuple[int, bytes], int] = {}
    repeats = [first.setdefault((at // k, key), at) != at for at, key in enumerate(keys)]
    return np.reshape(repeats, (sets, k))


def _crossed(first: HostArray, second: HostArray, random: np.random.Generator) -> HostArray:
    """For each pair, the second's centres around one of them, and the first's elsewhere."""
    count, k, _ = first.shape
    each = np.arange(count)[:, None]
    focus = second[each, random.integers(k, size=(count, 1))]

    def nearest_first(centers: HostArray) -> HostArray:
        return centers[each, ((centers - focus) ** 2).sum(axis=2).argsort(axis=1, kind="stable")]

    inside = np.arange(k) < random.integers(1, k, size=(count, 1))
    return np.where(inside[..., None], nearest_first(second), nearest_first(first))


def _relocated(parent: Start, rows: HostArray, random: np.random.Generator) -> HostArray:
    """With the centres that are least needed used to split the clusters that cost most."""
    centers, k = parent.centers.astype(np.float64), parent.k
    # This only ranks guesses, so a product's rounding does no harm.
    centered = centers - centers.mean(axis=0)
    products = np.einsum("ip,jp->ij", centered, centered)
    squared = products.diagonal()[:, None] + products.diagonal() - 2 * products
    # Ward's cost of joining a later cluster, so that only one of a close pair looks idle.
    order, inverse = random.permutation(k), 1 / np.maximum(parent.sizes, 1e-300)
    costs = np.where(order[:, None] < order, squared / (inverse[:, None] + inverse), np.inf)
    noise = np.exp(random.normal(size=(2, k)) * _RANKING_NOISE * random.random())
    moves = 1 + int(random.random() ** 2 * k / 10)
    idle = np.argsort(costs.min(axis=1) * noise[0], kind="stable")[:moves]
    worth = parent.withinss * noise[1]
    worth[idle] = -1
    split = np.argsort(-worth, kind="stable")[:moves]
    step = 1e-3 * _directions(rows, (moves,), random)
    centers[idle], centers[split] = centers[split] + step, centers[split] - step
    return centers


def _directions(rows: HostArray, shape: tuple[int, ...], random: np.random.Generator) -> HostArray:
    """From one row to another, so that they have the data's own scale and orientation."""
    return np.subtract(*random.choice(rows, (2, *shape)), dtype=np.float64)
