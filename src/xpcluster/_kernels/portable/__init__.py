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
