"""Kernels for CuPy arrays: the .cu files beside this one, compiled by NVRTC on first use."""

from .means import assignment, movable, potentials, recenter, squares, totals
from .pairs import cluster_sums, distances, nearest, slice_operations, spread
from .reach import swap_costs, within

__all__ = [
    "assignment",
    "cluster_sums",
    "distances",
    "movable",
    "nearest",
    "potentials",
    "recenter",
    "slice_operations",
    "spread",
    "squares",
    "swap_costs",
    "totals",
    "within",
]
