"""How often default k-means ends at the least WSS that any seed, or any other search, finds."""

import statistics
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import xpcluster as xc

from . import quality
from .harness import Record
from .targets import Table

_KS, _SEEDS = range(2, 11), range(10)
# The least known WSS is also sought with other seeds, and by so many plain starts.
_OTHER_SEEDS, _MANY_STARTS = range(10, 15), 1_000
# Larger tables count a WSS within 0.01% as the least, and get no such further search.
_MOST_ROWS = 25_000


def measure(tables: Iterable[Table], points: Iterable[tuple[str, str]]) -> Iterator[Record]:
    """`points` are files for `numpy.loadtxt`, each with its k or with `all`."""
    for table in tables:
        for log in (False, True):
            X = None
            with suppress(*[ValueError] * log):  # some values have no log
                X = table._replace(log=log)()
            name = f"`{Path(table.path).name}`{', logged' * log}"
            yield from (_record(name, X, k) for k in _KS if X is not None)
    for path, k in points:
        X, name = np.loadtxt(path), f"`{Path(path).name.partition('.')[0]}`"
        yield from (_record(name, X, each) for each in (_KS if k == "all" else [int(k)]))


def _record(name: str, X: Any, k: int) -> Record:
    from bkmeans import BKMeans

    def wss(seeds: Iterable[int], **options: Any) -> Any:
        return np.array([xc.kmeans(X, k, rng=seed, **options).tot_withinss for seed in seeds])

    alone, ours, times = wss(_SEEDS, recombine=False), [], []
    for seed in _SEEDS:
        began = time.perf_counter()
        ours += list(wss([seed]))
        times.append(time.perf_counter() - began)
    fits = (BKMeans(n_clusters=k, random_state=seed).fit(X) for seed in _SEEDS)
    breathing = min(quality.wss(X, fit.cluster_centers_) for fit in fits)
    least, same = min(*ours, *alone, breathing), 1 + 1e-4
    if len(X) <= _MOST_ROWS:
        further = *wss(_OTHER_SEEDS), *wss([0], nstart=_MANY_STARTS, recombine=False)
        least, same = min(least, *further), 1 + 1e-9
    return {
        "case": name,
        **dict(zip("np", X.shape, strict=True)),
        "k": k,
        "quality": least,
        "best": int(np.sum(np.array(ours) <= least * same)),
        "best_alone": int(np.sum(alone <= least * same)),
        "over_bkmeans": max(ours) / breathing - 1,
        "seconds": statistics.median(times),
    }
