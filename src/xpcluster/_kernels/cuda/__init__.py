"""Kernels for CuPy arrays: the .cu files beside this one, compiled by NVRTC on first use."""

from .means import assignment, recenter, squares, totals, transfer_candidates
from .pairs import cluster_sums, distances, nearest, slice_operations, within_cluster_stats
from .radius import swap_costs, within
from .seeds import locate, potentials, uniforms

__all__ = [
    "assignment",
    "cluster_sums",
    "distances",
    "locate",
    "nearest",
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
