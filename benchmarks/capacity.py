"""Sizes that no peer reaches: trees with no matrix, and tables on disk."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import xpcluster as xc

from . import contenders, quality
from .harness import OURS, Case, Contender, Job, Record, Simulated, run

_DISK_ROWS = 10**6, 10**7, 10**8
_PASSES = 10


def trees() -> Iterator[Case]:
    sizes = [("single", 10**6, 5), ("ward", 10**6, 5), ("ward", 300_000, 16)]
    for method, n, p in sizes + [(each, 10**5, 8) for each in ("average", "complete", "weighted")]:
        tried = contenders.trees(*["quitefastmst"] * (method == "single"))
        yield Case(method, Simulated(n, p), tried, quality.total_height, {"method": method}, 5000)


def measure() -> Iterator[Record]:
    yield from _agreement()
    with _saved(_DISK_ROWS[-1]) as path:
        fit = Contender(OURS, _fit_from_disk)
        case = Case(
            "k-means from disk, 20 starts", _OnDisk(path, _DISK_ROWS[-1]), [fit], quality.wss
        )
        yield from (record | {"n": _DISK_ROWS[-1]} for record in run([case]))


def streaming() -> Iterator[Record]:
    with _saved(_DISK_ROWS[-1]) as path:
        name, passes = f"{_PASSES} Lloyd passes from disk", [Contender(OURS, _passes_from_disk)]
        for n in _DISK_ROWS:
            case = Case(name, _OnDisk(path, n), passes, quality.wss, {"passes": _PASSES})
            yield from (record | {"n": n} for record in run([case]))


@contextmanager
def _saved(n: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), Simulated(n, dtype="float32")())
        yield path


class _OnDisk(NamedTuple):
    path: Path
    n: int

    def __call__(self) -> Any:
        return np.load(self.path, mmap_mode="r")[: self.n]


def _passes_from_disk(X: Any, passes: int) -> Job:
    warnings.simplefilter("ignore", xc.ConvergenceWarning)
    options = {"init": np.array(X[:8]), "algorithm": "lloyd", "max_iter": passes}
    return xc.config(memory=max(X.nbytes // 4, 1e6))(lambda: xc.kmeans(X, 8, **options).centers)


def _fit_from_disk(X: Any) -> Job:
    return xc.config(memory="1.5 GB")(lambda: xc.kmeans(X, 8, rng=1).centers)


def _agreement(n: int = 50_000, k: int = 6) -> Iterator[Record]:
    """A tree of 99% of the rows shows how far the exact tree can be trusted itself."""
    X, profile = xc.datasets.simulate_exposures(n, rng=0)
    exact, kept = xc.agnes(X, "ward").cut(k), np.arange(n) % 100 > 0
    trees = {"exact": (X, None), "exact, without 1% of the rows": (X[kept], None)}
    trees |= {f"{count:,} micro-clusters": (X, count) for count in (500, 2_000)}
    for name, (rows, count) in trees.items():
        labels = xc.agnes(rows, "ward", micro_clusters=count, rng=1).cut(k)
        own = kept if len(rows) < n else slice(None)
        yield {
            "case": "agreement",
            "tree": name,
            "n": n,
            "k": k,
            "with_exact": xc.compare(labels, exact[own]).adjusted_rand,
            "with_truth": xc.compare(labels, profile[own]).adjusted_rand,
            "mean_square": xc.wss(rows, labels) / len(rows),
        }
