"""Kernels for CuPy arrays: the .cu files beside this one, compiled by NVRTC on first use."""

from .means import assignment, recenter, squares, totals, transfer_candidates
from .pairs import cluster_sums, distances, nearest, slice_operations, within_cluster_stats
from .searches import kth_distances, neighbors, within
from .seeds import locate, potentials, uniforms
from .swaps import swap_costs
from .tree_building import kd_tree
