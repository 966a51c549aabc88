"""Kernels for CuPy arrays: the .cu files beside this one, compiled by NVRTC on first use."""

from .means import assignment, recenter, squares, totals, transfer_candidates
from .pairs import cluster_sums, distances, nearest, slice_operations, within_cluster_stats
from .searches import kth_distances, neighbors, within
from .seeds import locate, potentials, uniforms
from .swaps import swap_costs
from .tree_building import kd_tree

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
