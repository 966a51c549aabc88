"""Kernels for CuPy arrays: the .cu files beside this one, compiled by NVRTC on first use."""

from ..portable import locate
from .means import assignment, potentials, recenter, rivals, squares, totals
from .pairs import cluster_sums, distances, nearest, slice_operations, spread
from .reach import swap_costs, within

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
