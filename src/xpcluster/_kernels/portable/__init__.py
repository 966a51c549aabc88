"""Kernels in the array API alone: they serve any array library, and are the tests' oracle."""

from .means import assignment, locate, potentials, recenter, rivals, squares, totals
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
