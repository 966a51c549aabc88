"""Reading the weights that `check_weights` passed, wherever they lie."""

import math

import numpy as np

from .._core import memory
from .._core.devices import HOST, Array, Device, HostArray
from .._inputs.arrays import Data


def weight_unit(weights: Data | None) -> float:
    """Kernels may hold weights as float32, so they are given in units of this power of two."""
    return 1.0 if weights is None else math.ldexp(1.0, math.frexp(weights.high[0])[1] - 1)


def weights_at(weights: Data, rows: slice | Array, device: Device = HOST) -> Array:
    """Those of a span or of some positions, as float64 in that unit. `device` must be current."""
    with weights.device.activate():
        own = weights.read(rows.start, rows.stop) if isinstance(rows, slice) else weights.take(rows)
    return device.asarray(own, device.xp.float64)[:, 0] / weight_unit(weights)


def weighted_rows(weights: Data) -> HostArray:
    """The positions of this rank's rows of positive weight."""
    return np.flatnonzero(weights_at(weights, slice(0, weights.n)))


def count_weighted(weights: Data) -> int:
    """How many rows, on all ranks, have positive weight. That is the n of an n - 1."""
    if weights.low[0] > 0:
        return weights.total
    spans = memory.spans(weights.n, memory.block_rows(32, HOST))
    own = sum(np.count_nonzero(weights_at(weights, slice(*span))) for span in spans)
    return int(weights.span(own)[1])
