"""What each method asks of a GPU, counted on the tests' stand-in for CuPy. It needs no GPU."""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import xpcluster as xc

from .harness import Record

K, COLUMNS, MILLION = 8, 16, 10**6
# 132 multiprocessors, which each hold 16 warps of a kernel that has 128 registers.
H100_WARPS = 132 * 16

# Each call's rows, and the call, given the data and their true labels.
CALLS: dict[str, tuple[int, Callable[[Any, Any], object]]] = {
    "scale": (MILLION, lambda X, _: xc.scale(X)),
    "pca": (MILLION, lambda X, _: xc.pca(X)),
    "kmeans": (MILLION, lambda X, _: xc.kmeans(X, K, rng=1)),
    "wss": (MILLION, lambda X, labels: xc.wss(X, labels)),
    "silhouette": (MILLION, lambda X, labels: xc.silhouette(X, labels)),
    "choose_k": (MILLION, lambda X, _: xc.choose_k(X, rng=1)),
    "stability": (MILLION, lambda X, _: xc.stability(X, K, rng=1)),
    "mixture": (MILLION, lambda X, _: xc.mixture(X, K, rng=1)),
    "fuzzy": (MILLION, lambda X, _: xc.fuzzy(X, K, rng=1)),
    "pam": (20_000, lambda X, _: xc.pam(X, K, rng=1)),
    "dbscan": (20_000, lambda X, _: xc.dbscan(X, 2.3)),
    "ward": (20_000, lambda X, _: xc.agnes(X, "ward")),
    "single": (20_000, lambda X, _: xc.agnes(X, "single")),
    "average": (10_000, lambda X, _: xc.agnes(X)),
    "diana": (10_000, lambda X, _: xc.diana(X)),
}


def measure(only: str = "") -> Iterator[Record]:
    from tests.gpuless import standin

    standin.install()
    warnings.simplefilter("ignore", xc.ConvergenceWarning)
    for name, (rows, _) in CALLS.items():
        if re.search(only, name):
            yield count(name, rows)


def count(name: str, rows: int) -> Record:
    """The stand-in must be installed."""
    import cupy

    from tests.gpuless import emulator, standin

    simulated = xc.datasets.simulate_exposures(rows, COLUMNS, dtype="float32", rng=0)
    X, labels = map(cupy.asarray, simulated)
    # The silhouette's sums would take the emulator hours, and no launch depends on their values.
    with emulator.unchecked(), standin.skipping("cluster_sums"), standin.measure() as used:
        CALLS[name][1](X, labels)
    # A launch counts for as much as the arrays that it is given.
    filled = sum(nbytes * min(1, warps / H100_WARPS) for warps, nbytes in used.grids)
    return {
        "call": name,
        "rows": rows,
        "launches": used.launches + used.operations,
        "waits": used.syncs,
        "bytes_up": used.bytes_to_device,
        "bytes_down": used.bytes_to_host,
        "warps_filled": round(filled / sum(nbytes for _, nbytes in used.grids), 3),
    }
