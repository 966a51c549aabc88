"""Textbook algorithms in float64, as slow and as plain as they can be."""

from itertools import combinations

import numpy as np
from scipy.spatial import distance
from scipy.stats import rankdata


def pair_distance(x, y, metric, power=3):
    shared = ~np.isnan(x + y)
    stretch, x, y = len(x) / shared.sum(), x[shared], y[shared]
    if metric in ("euclidean", "manhattan", "minkowski"):
        power = {"euclidean": 2, "manhattan": 1}.get(metric, power)
        return (stretch * np.sum(abs(x - y) ** power)) ** (1 / power)
    if metric == "sqeuclidean":
        return stretch * np.sum((x - y) ** 2)
    if metric == "spearman":
        return distance.correlation(rankdata(x), rankdata(y))
    if metric == "jaccard":
        return distance.jaccard(x != 0, y != 0)
    return getattr(distance, metric)(x, y)


def distances(A, B, metric="euclidean"):
    A, B = np.asarray(A, float), np.asarray(B, float)
    return np.array([[pair_distance(a, b, metric) for b in B] for a in A])


def silhouette(D, labels, weights=None):
    clusters, weights = np.unique(labels), np.ones(len(D)) if weights is None else weights
    widths, neighbors = [], []
    for i, (row, own) in enumerate(zip(D, labels, strict=True)):
        b, neighbor = min(
            (np.average(row, weights=weights * (labels == c)), c) for c in clusters if c != own
        )
        others = weights * (labels == own) * (np.arange(len(D)) != i)
        a = np.average(row, weights=others) if (companions := others.any()) else 0
        widths.append((b - a) / max(a, b) if companions and a != b else 0.0)
        neighbors.append(neighbor)
    return np.array(widths), np.array(neighbors)


def wss(X, labels, weights=None):
    X = np.asarray(X, float).reshape(len(X), -1)
    weights = np.ones(len(X)) if weights is None else weights
    total = 0.0
    for c in np.unique(labels[(weights > 0) & (labels >= 0)]):
        rows, w = X[labels == c], weights[labels == c]
        total += w @ ((rows - np.average(rows, axis=0, weights=w)) ** 2).sum(axis=1)
    return total


def lloyd(X, centers, steps=1000):
    labels = None
    for _ in range(steps):
        before, labels = labels, distance.cdist(X, centers, "sqeuclidean").argmin(axis=1)
        if np.array_equal(before, labels):
            break
        centers = np.array([X[labels == c].mean(axis=0) for c in range(len(centers))])
    return labels


def linkage_between(D, a, b, method):
    """From the definitions. Clusters map each row to its share in weighted linkage."""
    block = D[np.ix_(list(a), list(b))]
    if method == "weighted":
        return np.array(list(a.values())) @ block @ np.array(list(b.values()))
    if method == "ward":
        squares = [(D[np.ix_(c, c)] ** 2).sum() / 2 / len(c) for c in ([*a, *b], [*a], [*b])]
        return np.sqrt(max(0, 2 * (squares[0] - squares[1] - squares[2])))
    return {"single": np.min, "complete": np.max, "average": np.mean}[method](block)


def check_agglomeration(D, linkage, method, rtol=1e-9):
    """Each merge joins a closest pair, at its distance. This holds however ties are settled."""
    clusters = {i: {i: 1.0} for i in range(len(D))}
    for step, (left, right, height, size) in enumerate(linkage):
        least = min(
            linkage_between(D, *pair, method) for pair in combinations(clusters.values(), 2)
        )
        a, b = clusters.pop(int(left)), clusters.pop(int(right))
        np.testing.assert_allclose([linkage_between(D, a, b, method), height], least, rtol, 1e-12)
        clusters[len(D) + step] = {row: share / 2 for row, share in (a | b).items()}
        assert size == len(a) + len(b)


def diana(D):
    """The heights of the splits, and the labels after each."""
    clusters, heights, cuts = [list(range(len(D)))], [], []
    while len(clusters) < len(D):
        rest = max((c for c in clusters if len(c) > 1), key=lambda c: D[np.ix_(c, c)].max())
        heights.append(D[np.ix_(rest, rest)].max())
        splinter = []
        while len(rest) > 1:
            gains = [
                D[i, rest].sum() / (len(rest) - 1) - (D[i, splinter].mean() if splinter else 0)
                for i in rest
            ]
            if splinter and max(gains) <= 0:
                break
            splinter.append(rest.pop(int(np.argmax(gains))))
        clusters.append(splinter)
        labels = np.empty(len(D), int)
        for number, rows in enumerate(clusters):
            labels[rows] = number
        cuts.append(labels)
    return np.array(heights), cuts
