"""The GPU path, beside what one would write in CuPy or PyTorch, FlashLib, and our CPU path.

Lloyd's iteration is compared from the same centres for the same number of passes.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import xpcluster as xc

from . import contenders, quality
from .harness import OURS, Case, Contender, Job, Simulated

_PASSES = 20
_BLOCK = 4096
# Rows at which k-means compiles its samples and its passes, which a small table never needs.
_LARGE = 200_000


def cases(rows: int, pair_rows: int, peer_rows: int) -> Iterator[Case]:
    """Work on all pairs has `pair_rows` rows, or `peer_rows` where slower contenders join in."""
    table, pairs = Simulated(rows, dtype="float32"), Simulated(pair_rows, dtype="float32")
    peers = [
        Contender("CuPy", _cupy_lloyd),
        Contender("PyTorch", _torch_lloyd, "torch"),
        Contender("FlashLib", _flashlib_lloyd, "flashlib"),
    ]
    yield Case(
        f"{_PASSES} Lloyd passes", table, [*_ours(_lloyd), *peers], quality.wss, {"k": 8}, _LARGE
    )
    whole = _ours(contenders.our_kmeans)
    # Down to where the CPU wins, which is where device="auto" should switch.
    for n in (rows // 10**power for power in range(4) if rows >= 10 ** (power + 2)):
        yield Case(
            "k-means", table._replace(n=n), whole, quality.wss, {"k": 8, "starts": 20}, _LARGE
        )

    peers = [Contender("CuPy", _cupy_silhouette), Contender("PyTorch", _torch_silhouette, "torch")]
    fewer, ward = pairs._replace(n=peer_rows), {"method": "ward"}
    scored, trees = _ours(contenders.our_silhouette), _ours(contenders.our_tree)
    yield Case("silhouette", fewer, [*scored, *peers], quality.as_given, {"k": 8})
    yield Case("silhouette", pairs, scored[:2], quality.as_given, {"k": 8})
    yield Case("ward", fewer, trees, quality.total_height, ward)
    yield Case("ward", pairs, trees[:1], quality.total_height, ward)


def _ours(prepare: Any) -> list[Contender]:
    return [
        Contender(OURS, partial(_resident, prepare)),
        Contender(f"{OURS}, with transfers", partial(prepare, device="cuda")),
        Contender(f"{OURS}, CPU", prepare),
    ]


def _resident(prepare: Any, X: Any, **options: Any) -> Job:
    import cupy

    job = prepare(cupy.asarray(X), **options)
    return lambda: cupy.asnumpy(job())  # a small result, whose copy waits for the GPU


def _lloyd(X: Any, k: int, **options: Any) -> Job:
    warnings.simplefilter("ignore", xc.ConvergenceWarning)
    return lambda: (
        xc.kmeans(X, k, init=X[:k], algorithm="lloyd", max_iter=_PASSES, **options).centers
    )


def _cupy_lloyd(X: Any, k: int) -> Job:
    import cupy

    X = cupy.asarray(X)
    return lambda: cupy.asnumpy(plain_lloyd(cupy, X, cupy.eye(k, dtype=X.dtype)))


def _torch_lloyd(X: Any, k: int) -> Job:
    import torch

    X = torch.as_tensor(X, device="cuda")
    return lambda: plain_lloyd(torch, X, torch.eye(k, device="cuda")).cpu().numpy()


def _flashlib_lloyd(X: Any, k: int) -> Job:
    import torch
    from flashlib import flash_kmeans

    X = torch.as_tensor(X, device="cuda")
    fit = partial(flash_kmeans, X, k, max_iters=_PASSES, tol=0.0)
    return lambda: fit(init_centroids=X[None, :k].clone())[1].cpu().numpy()


def plain_lloyd(xp: Any, X: Any, identity: Any) -> Any:
    centers = X[: len(identity)]
    for _ in range(_PASSES):
        members = identity[xp.argmin((centers * centers).sum(1) - 2 * (X @ centers.T), 1)]
        centers = members.T @ X / members.sum(0)[:, None]
    return centers


def _cupy_silhouette(X: Any, k: int) -> Job:
    import cupy

    return partial(plain_silhouette, cupy, cupy.asarray(X), cupy.asarray(_members(X, k)))


def _torch_silhouette(X: Any, k: int) -> Job:
    import torch

    put = partial(torch.as_tensor, device="cuda")
    return partial(plain_silhouette, torch, put(X), put(_members(X, k)))


def _members(X: Any, k: int) -> Any:
    return np.eye(k, dtype=X.dtype)[xc.kmeans(X, k, nstart=1, rng=1).labels]


def plain_silhouette(xp: Any, X: Any, members: Any) -> float:
    norms, sizes, total = (X * X).sum(1), members.sum(0), 0.0
    for first in range(0, len(X), _BLOCK):
        block = slice(first, first + _BLOCK)
        sums = xp.sqrt(abs(norms[block, None] + norms - 2 * (X[block] @ X.T))) @ members
        a = (sums * members[block]).sum(1) / (members[block] @ sizes - 1)
        b = xp.amin(xp.where(members[block] > 0, xp.inf, sums / sizes), 1)
        total += ((b - a) / xp.maximum(a, b)).sum()
    return float(total) / len(X)
