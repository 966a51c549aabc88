"""A wide table in fewer columns: n rows span no more than n dimensions."""

from .. import _kernels
from .._core import memory
from .._core.devices import Array
from .._core.rows import Rows
from .._core.threads import serial_blas

# Copies of the table in float64 that the decomposition makes.
_COPIES = 4


def is_wide(rows: Rows) -> bool:
    """Whether `narrowed` would at least halve the columns, and there is room for it."""
    return rows.p >= 2 * rows.n and memory.fits(8 * _COPIES * rows.n * rows.p, rows.device)


def narrowed(rows: Rows) -> Array:
    """Coordinates, (n, n), between which the Euclidean distances are those between the rows."""
    device, xp = rows.device, rows.device.xp
    # From the median of a few rows, so that neither an offset nor an outlier costs the rest digits.
    few = xp.sort(rows.values[:: 1 + rows.n // 16, :], axis=0)
    offsets = xp.astype(rows.values, xp.float64) - xp.astype(few[few.shape[0] // 2, :], xp.float64)
    with serial_blas:
        triangle = _kernels.for_columns(device).triangle(offsets.T)
    coordinates = device.empty((rows.n, rows.n), rows.real)
    coordinates[...] = xp.astype(triangle.T, rows.real, copy=False)
    return coordinates
