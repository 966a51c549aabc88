"""Help with `eps`, the radius of a density-based method, which no default can suit."""

from typing import Any

import numpy as np

from .._cluster.common import random_rows
from .._cluster.dbscan import DEFAULT_MIN_SAMPLES, core_distances
from .._core.options import spell
from .._distance.space import Space

_ROWS = 500


def radius_advice(space: Space, options: dict[str, Any], seed: int) -> str:
    """A sentence on the radii that suit these rows, in the units in which they are clustered."""
    neighbors = min(max(1, options.get("min_samples", DEFAULT_MIN_SAMPLES)), space.n)
    rows = random_rows(space.n, _ROWS, np.random.default_rng(seed))
    radii = np.quantile(core_distances(space, rows, neighbors), [0.5, 0.9])
    low, high = (spell("eps", float(f"{radius:.3g}")) for radius in radii)
    return (
        f"Here {low} makes about half the rows core rows, and {high} nine in ten. "
        "The report's k-distance figure helps to refine it."
    )
