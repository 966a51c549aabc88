"""The correlation between distances and the heights at which rows join, block by block."""

import math

import numpy as np

from ..._core.devices import HostArray, to_host
from ..._distance.space import Space
from ..._kernels.sequential.merges import add_cophenetic_moments


def correlation(space: Space, order: HostArray, boundary_heights: HostArray) -> float:
    """In leaf order, two rows join at the highest of the boundaries between them."""
    space.check_squares()
    sums, pivots = np.zeros(5), None
    for first, last, block in space.upper_blocks(space.take(order), "cophenetic correlation"):
        distances = to_host(block)
        # Sums about values of the data itself do not cancel.
        pivots = pivots or (
            float(np.median(distances[: space.n - 1])),
            float(boundary_heights.max()),
        )
        add_cophenetic_moments(distances, boundary_heights, first, last, *pivots, sums)
    d, h, dd, hh, dh = sums / (space.n * (space.n - 1) / 2)
    spread = math.sqrt(max(0.0, dd - d * d)) * math.sqrt(max(0.0, hh - h * h))
    return float(np.clip((dh - d * h) / spread, -1, 1)) if spread else math.nan
