"""Kernels for NumPy arrays: serial Numba functions on explicit vectors, run by our thread pool."""

from ..portable import locate, uniforms
from .hartigan import transfer_candidates
from .means import assignment, recenter, squares, totals
from .pairs import cluster_sums, distances, nearest, slice_operations, within_cluster_stats
from .searches import kth_distances, neighbors, within
from .seeds import potentials
from .swaps import swap_costs
from .tree_building import kd_tree
