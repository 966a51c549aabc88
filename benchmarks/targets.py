"""The headline workloads, and the grid of shapes that users bring."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import xpcluster as xc

from . import contenders, quality
from .harness import Case, Simulated

PRECISIONS = "float64", "float32"


def headline() -> Iterator[Case]:
    for dtype in PRECISIONS:
        for seed in range(3):
            peers = contenders.kmeans(dtype, converged=seed == 0)
            data, options = Simulated(200_000, 16, dtype, seed), {"k": 8, "starts": 20}
            yield Case("k-means", data, peers, quality.wss, options)
    options = {"ks": [*range(1, 11)], "starts": 20}
    yield Case("choose_k", Simulated(30_000), contenders.SWEEP, quality.total_wss, options, 5000)
    yield from on_pairs()
    yield _tree("average", Simulated(2_000), "R")
    yield _tree("diana", Simulated(2_000), "R")


def on_pairs() -> Iterator[Case]:
    """The work whose speed depends most on the processor, beside the fastest peer for each."""
    for dtype in PRECISIONS:
        data = Simulated(30_000, 16, dtype)
        yield Case("silhouette", data, contenders.SILHOUETTE, quality.as_given, {"k": 8}, 5000)
    yield _tree("ward", Simulated(30_000), "fastcluster, vector")
    for method in ("average", "complete"):
        yield _tree(method, Simulated(20_000), "fastcluster")
    for p in (2, 5, 8, 16):
        yield _tree("single", Simulated(100_000, p), "quitefastmst")


def _tree(method: str, data: Callable[[], Any], *peers: str) -> Case:
    tried, options = contenders.trees(*peers), {"method": method}
    return Case(method, data, tried, quality.total_height, options, 1000 if "R" in peers else 5000)


def shapes() -> Iterator[Case]:
    """Each case has a data seed of its own, and the precisions take turns."""
    widths, ks, seeds = (2, 5, 16, 50, 200), (2, 8, 30), itertools.count(100)
    grid = [
        *itertools.product((500, 5_000, 50_000), widths, ks, (1, 20)),
        # Only some of the largest, to keep the peers' time within reason.
        *[(1_000_000, p, k, 1) for p, k in [(2, 2), (5, 8), (16, 30), (50, 8), (200, 2)]],
        *[(1_000_000, 5, 2, 20), (10_000_000, 2, 2, 1), (10_000_000, 16, 8, 1)],
    ]
    for i, (n, p, k, starts) in enumerate(grid):
        dtype = PRECISIONS[(i + i // 2) % 2]
        data, options = Simulated(n, p, dtype, next(seeds)), {"k": k, "starts": starts}
        yield Case("k-means", data, contenders.kmeans(dtype), quality.wss, options)
    for n, p in itertools.product((500, 5_000), widths):
        yield from _pairwise(Simulated(n, p, "float64", next(seeds)))
        data = Simulated(n, p, "float32", next(seeds))
        yield Case("silhouette", data, contenders.SILHOUETTE, quality.as_given, {"k": 8})


class Table(NamedTuple):
    """The complete rows of some columns of a file, scaled."""

    path: str
    columns: str
    na: list[float]
    log: bool = False

    def __call__(self) -> Any:
        frame = xc.read_table(self.path, na=self.na)
        prepared = xc.prepare(frame, columns=self.columns.split(","), log=self.log)
        return np.ascontiguousarray(prepared.data)


def on_table(table: Table) -> Iterator[Case]:
    for k, starts in itertools.product((2, 8), (1, 20)):
        options = {"k": k, "starts": starts}
        yield Case("k-means", table, contenders.kmeans("float64"), quality.wss, options)
    yield from _pairwise(table)


def _pairwise(data: Simulated | Table) -> Iterator[Case]:
    yield Case("silhouette", data, contenders.SILHOUETTE, quality.as_given, {"k": 8}, 5000)
    for method in ("ward", "single", "average"):
        vector, mst = ["fastcluster, vector"] * (method != "average"), method == "single"
        yield _tree(method, data, "fastcluster", *vector, *["quitefastmst"] * mst)
