"""Rows on their principal axes, along which boxes fit correlated columns far more tightly."""

import numpy as np

from ..._core import threads
from ..._core.devices import HostArray

_FEWEST_ROWS, _SAMPLE_ROWS = 3000, 1000
_COLUMNS = range(4, 257)
# Further axes would cost more in each test of a box than they add to its bound.
_MOST_AXES = 10
# Turning must shrink the product of the variances this much.
_LEAST_GAIN = 4.0


def on_principal_axes(rows: HostArray) -> tuple[HostArray, HostArray | None]:
    """The rows in coordinates that are no farther apart than they are, and each row's rounding
    error in them. If turning gains too little, the rows themselves and None."""
    n, p = rows.shape
    if n < _FEWEST_ROWS or p not in _COLUMNS:
        return rows, None
    sample = rows[:: 1 + n // _SAMPLE_ROWS].astype(np.float64)
    # From one of the rows, so that a large constant column neither overflows nor seems to vary.
    center = (sample[0] + (sample - sample[0]).mean(axis=0)).astype(rows.dtype)
    sample = (sample - center) / (np.abs(sample - center).max() or 1.0)
    with threads.serial_blas:
        products = sample.T @ sample
        variances = np.linalg.eigvalsh(products)
        floor = 1e-3 * variances[-1] + 1e-300
        gain = np.log((products.diagonal() + floor) / (variances + floor)).sum()
        by_chance = p * (p - 1) / (2 * len(sample))  # in a sample of unrelated columns
        if gain < np.log(_LEAST_GAIN) + by_chance:
            return rows, None
        axes = np.linalg.eigh(products)[1]
        # Rounding, in the axes and in the distances, must not lift a bound above a distance.
        rounding = (p + 8) * float(np.finfo(rows.dtype).eps)
        axes = axes[:, ::-1][:, :_MOST_AXES] * (1 - 8 * rounding)
        centered = rows - center
        lengths = np.sqrt(np.einsum("ij,ij->i", centered, centered))
        return centered @ axes.astype(rows.dtype), lengths * (4 * rounding)
