"""Kernels for NumPy arrays: serial Numba functions on explicit vectors, run by our thread pool."""

from .means import assignment, recenter, rivals, squares, totals
from .pairs import cluster_sums, distances, nearest, slice_operations, spread
from .reach import swap_costs, within
from .seeds import locate, potentials

__all__ = [
    "assignment",
    "cluster_sums",
    "distances",
    "locate",
    "nearest",
    "potentials",
    "recenter",
    "rivals",
    "slice_operations",
    "spread",
    "squares",
    "swap_costs",
    "totals",
    "within",
]
