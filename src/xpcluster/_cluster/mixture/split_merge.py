"""Split-and-merge moves (Ueda and others 2000), which leave a maximum of the likelihood that EM
cannot: two clusters become one, and another becomes two."""

import numpy as np

from ..._core.devices import HostArray


def moved(
    memberships: HostArray, points: HostArray, k: int, count: int, random: np.random.Generator
) -> HostArray:
    """Labels in `k` clusters after each of `count` moves, (count, rows).

    `memberships` is (clusters, rows). With fewer clusters than `k`, a move only splits.
    """
    labels = np.tile(memberships.argmax(axis=0), (count, 1))
    for own in labels:
        unused = [_merge(own, memberships, random)] if len(memberships) == k else []
        for new in (*unused, *range(len(memberships), k)):
            _split(own, new, points, random)
    return labels


def _merge(labels: HostArray, memberships: HostArray, random: np.random.Generator) -> int:
    """Empty a cluster, and return its label."""
    k = len(memberships)
    if random.random() < 0.5:  # any, each of whose rows goes to its next likeliest
        emptied = int(random.integers(k))
        labels[:] = np.where(np.arange(k)[:, None] == emptied, -1, memberships).argmax(axis=0)
        return emptied
    lengths, (firsts, seconds) = np.linalg.norm(memberships, axis=1), np.triu_indices(k, 1)
    overlaps = (memberships @ memberships.T / (np.outer(lengths, lengths) + 1e-300))[
        firsts, seconds
    ]
    pairs = np.argsort(-overlaps.round(6), kind="stable")
    pair = pairs[(random.geometric(1 / max(3, k / 2)) - 1) % len(pairs)]  # one that overlaps much
    labels[labels == seconds[pair]] = firsts[pair]
    return int(seconds[pair])


def _split(labels: HostArray, new: int, points: HostArray, random: np.random.Generator) -> None:
    """Give the label `new` to part of a cluster, more likely a large one."""
    sizes = np.bincount(labels)
    chances = np.sqrt(sizes * (sizes > 1))
    (rows,) = np.nonzero(labels == random.choice(len(sizes), p=chances / chances.sum()))
    own = points[rows] - points[rows].mean(axis=0)
    own /= np.where((spread := own.std(axis=0)) > 0, spread, 1)
    if (way := random.random()) < 0.5:  # along the line through two rows
        values = own @ np.subtract(*random.choice(own, 2))
    elif way < 0.75:  # in one column
        values = own[:, random.integers(own.shape[1])] * random.choice([-1, 1])
    else:  # into a core and its surroundings
        values = (own**2).sum(axis=1)
    leaving = max(1, int(len(rows) * random.uniform(0.1, 0.6)))
    labels[rows[np.argsort(values.round(9), kind="stable")[-leaving:]]] = new
