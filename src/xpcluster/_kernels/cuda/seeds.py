"""Launches of seeds.cu."""

import cupy
import numpy as np

from ..._core.devices import Array
from ..layout import SEED_BLOCK
from .launch import launch
from .means import scan_centers

# Numbers for each warp: enough to repay its jump to the first of them.
_RUN = 1024


def potentials(
    rows: Array, weights: Array | None, closest: Array, candidates: Array, *, keep: bool
) -> Array:
    blocks = -(-len(rows) // SEED_BLOCK)
    out = cupy.zeros((*candidates.shape[:2], blocks))
    arguments = weights, SEED_BLOCK, keep, closest, out
    scan_centers("potentials", rows, candidates, *arguments, warps=blocks)
    return out


def locate(weights: Array | None, closest: Array, blocks: Array, ahead: Array) -> Array:
    out = cupy.empty(ahead.shape, cupy.int64)
    arguments = weights, closest, *closest.shape, blocks, SEED_BLOCK, ahead, ahead.shape[1], out
    launch("locate", arguments, warps=out.size, dtype=closest.dtype.name)
    return out


def uniforms(bits: np.random.PCG64, rows: Array) -> Array:
    state, out = bits.state["state"], cupy.empty(len(rows))
    halves = np.array([divmod(state[name], 2**64) for name in ("state", "inc")], np.uint64)
    arguments = *halves.view(np.int64).ravel(), len(out), _RUN, out
    launch("uniforms", arguments, warps=-(-len(out) // _RUN), dtype="float64")
    bits.advance(len(out))
    return out
