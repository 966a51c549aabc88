"""Kernels in the array API alone: they serve any array library, and are the tests' oracle."""

from .means import (
    assignment,
    locate,
    potentials,
    recenter,
    squares,
    totals,
    transfer_candidates,
    uniforms,
)
from .pairs import cluster_sums, distances, nearest, slice_operations, within_cluster_stats
from .searches import kd_tree, kth_distances, neighbors, within
from .swaps import swap_costs

__all__ = [
    "assignment",
    "cluster_sums",
    "distances",
    "kd_tree",
    "kth_distances",
    "locate",
    "nearest",
    "neighbors",
    "potentials",
    "recenter",
    "slice_operations",
    "squares",
    "swap_costs",
    "totals",
    "transfer_candidates",
    "uniforms",
    "within",
    "within_cluster_stats",
]
