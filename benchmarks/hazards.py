"""Each method on skewed, tied and chained data, beside its time on ordinary data."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import xpcluster as xc

from .harness import Record, Simulated, median_time

METHODS: dict[str, Callable[[Any], object]] = {
    **{name: partial(xc.agnes, method=name) for name in ("single", "ward", "average", "complete")},
    "diana": xc.diana,
    "dbscan": lambda X: xc.dbscan(X, X.shape[1] ** 0.5 / 3),
    "kmeans": partial(xc.kmeans, k=8, rng=1),
    "pam, of a third": lambda X: xc.pam(X[::3], 8, rng=1),
    "mixture": partial(xc.mixture, k=4, rng=1),
    "fuzzy": partial(xc.fuzzy, k=4, rng=1),
}


def tables(n: int, p: int) -> dict[str, Any]:
    X, random = Simulated(n, p)(), np.random.default_rng(0)
    return {
        "ordinary": X,
        "log-normal": xc.scale(np.exp(random.normal(size=(n, p)))),
        "tied": X.round()[random.integers(n // 20, size=n)],
        "piled": np.where(random.random((n, 1)) < 0.6, 0, np.maximum(X, 0)),
        "chained": np.arange(n)[:, None] ** 2 / n + random.normal(0, 1e-7, (n, p)),
    }


def measure() -> Iterator[Record]:
    for n, p in (20_000, 5), (10_000, 100):
        for name, method in METHODS.items():
            for X in tables(3500, 5).values():  # compiles
                method(X)
            times = {k: median_time(partial(method, X), 0.05)[0] for k, X in tables(n, p).items()}
            yield {"case": name, "n": n, "p": p, "seconds": times}
