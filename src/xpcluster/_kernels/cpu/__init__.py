"""Kernels for NumPy arrays: serial Numba functions on explicit vectors, run by our thread pool."""

from ..portable import uniforms
from .hartigan import transfer_candidates
from .means import assignment, recenter, squares, totals
from .pairs import cluster_sums, distances, nearest, slice_operations, within_cluster_stats
from .radius import swap_costs, within
from .seeds import locate, potentials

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
