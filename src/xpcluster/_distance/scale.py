"""Standardizing columns."""

from functools import partial

import numpy as np

from .. import _kernels
from .._core import memory
from .._core.devices import HOST, Array, HostArray, device_of
from .._core.ranks import together
from .._core.sources import LazyArray
from .._core.types import Communicator, Mirrored, Table, Values
from .._inputs.arrays import Data, check_array, check_weights
from .moments import column_terms, weighted_bounds


def scale(
    X: Table,
    *,
    weights: Values | None = None,
    lazy: bool | None = None,
    device: str | None = None,
    comm: Communicator | None = None,
) -> Mirrored | LazyArray:
    """Give each column mean 0 and standard deviation 1, dividing by n - 1 as R's `scale` does.

    Missing values are skipped and stay missing. A constant column is refused by name.

    Parameters
    ----------
    X
        An array, a frame, a memory map, or an HDF5 or Zarr array.
    weights
        A non-negative weight for each row, in any unit. The mean and variance are then those of
        R's ``survey::svymean`` and ``svyvar``. A row of weight 0 is scaled, but counts for nothing.
    lazy
        Return a `LazyArray`, which scales rows as they are read, in place of a second copy of the
        data. That is the default for a table on disk.
    device, comm
        As in `kmeans`.

    Returns
    -------
    array, frame or LazyArray
        The standardized rows, in the form of `X`.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.scale([[1, 10], [2, 30], [3, 50]])
    array([[-1., -1.],
           [ 0.,  0.],
           [ 1.,  1.]])
    """
    with together(comm) as ranks:
        given = check_array(X, allow_missing=True, stream=True, ranks=ranks)
        checked = check_weights(weights, given)
        _require_varying(given, given.low, given.high)
        if lazy and given.device != HOST:
            raise ValueError("lazy=True needs data that is on the host or on disk")

        with given.on(device, given.n * given.p, stream=True) as data:
            low, high = weighted_bounds(data, checked)
            _require_varying(given, low, high, " in the rows of positive weight")
            standardize = partial(_standardized, column_terms(data, low, high, checked))
            if given.on_disk if lazy is None else lazy:
                shape, named = (given.n, given.p), given.output if given.on_disk else None
                return LazyArray(given.values, standardize, shape, given.dtype, named)
            output = data.output
            memory.require_free(
                data.nbytes, output.assembly_device, "The scaled data", "Pass lazy=True."
            )
            scaled = data.collect(
                standardize, output.assembly_device, data.part_rows(bytes_per_row=data.p * 8)
            )
            return output.table(scaled, output.index, output.columns)


def _require_varying(data: Data, low: HostArray, high: HostArray, where: str = "") -> None:
    for column in np.flatnonzero(~(low < high)).tolist():
        fault = "has no values" if np.isnan(low[column]) else "is constant"
        name = data.output.column_name(column)
        raise ValueError(
            f"{name} {fault}{where}, so it cannot be scaled. Leave it out; xc.prepare does."
        )


def _standardized(terms: HostArray, rows: Array) -> Array:
    device = device_of(rows)
    return _kernels.for_columns(device).standardized(rows, device.asarray(terms))
