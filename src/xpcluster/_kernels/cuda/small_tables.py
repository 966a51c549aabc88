"""Launches of small_tables.cu."""

import cupy
import numpy as np

from ..._core.devices import Array, HostArray
from .. import Converged, Tables
from .. import cuda_source as source
from ..layout import rounding_slack
from ..metric import SQEUCLIDEAN
from ..tolerances import LEAST_GAIN, LENIENCE, MOST_PASSES, MOST_ROUNDS, MOST_SWEEPS, SAME_POTENTIAL
from .launch import launch, warps_for


def suits(n: int, p: int, k: int) -> bool:
    return n * p * k <= 1e7


def scratch_bytes(n: int, p: int) -> int:
    return 0


def plus_plus(tables: Tables, trials: HostArray, uniforms: HostArray) -> Array:
    rows, (starts, draws) = tables.rows, uniforms.shape
    closest = cupy.empty((starts, tables.most_rows), rows.dtype)
    seeds = cupy.empty((starts, len(trials)), cupy.int64)
    arguments = (
        *(rows, rows.shape[1], tables.weights, cupy.asarray(tables.spans)),
        *(cupy.asarray(trials), len(trials), cupy.asarray(uniforms), draws, SAME_POTENTIAL),
        *(tables.most_rows, closest, seeds),
    )
    launch("plus_plus", arguments, warps=starts * _warps(), dtype=rows.dtype.name, block="TEAM")
    return seeds


def converge(
    tables: Tables,
    centers: Array,
    ks: HostArray,
    steps: HostArray,
    tolerance: float,
    hartigan: bool,
) -> Converged:
    rows, (starts, k, p), dtype = tables.rows, centers.shape, centers.dtype.name
    scanner = source.scanner(dtype, p, SQEUCLIDEAN)
    both = cupy.zeros((2, starts, k, scanner.point_columns), dtype)
    both[0, :, :, :p] = centers
    labels, targets = (cupy.empty((starts, tables.most_rows), cupy.int32) for _ in range(2))
    steps_left, withinss = cupy.asarray(steps, np.int64), cupy.empty((starts, k))
    totals = cupy.empty((starts, 1 + _warps(), k, p + 2))
    arguments = (
        *(rows, p, tables.weights, tables.anchor, cupy.asarray(tables.spans)),
        *(cupy.asarray(ks, np.int32), k, scanner.point_columns, tables.most_rows, tolerance),
        *(hartigan, rounding_slack(p, np.finfo(dtype).eps), LENIENCE, LEAST_GAIN, MOST_SWEEPS),
        *(MOST_PASSES, MOST_ROUNDS, both[0], both[1], steps_left, labels, targets),
        *(cupy.empty(labels.shape, dtype), totals, withinss),
    )
    launch("converge", arguments, warps=starts * _warps(), dtype=dtype, rows=scanner, block="TEAM")
    centers, assigned_to = both[0, :, :, :p], both[1, :, :, :p]
    return Converged(centers, assigned_to, steps_left, withinss, totals[:, 0, :, p], labels)


def _warps() -> int:
    return warps_for(source.constant("TEAM"))
