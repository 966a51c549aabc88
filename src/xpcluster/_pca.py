"""Principal components, from a QR decomposition built block by block.

Going through the covariance matrix would be quicker, but squares the condition number and so loses
the small components of collinear exposures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import _kernels
from ._cluster.weighted_data import WeightedData, distinct_rows
from ._core import memory
from ._core.arguments import whole_number
from ._core.devices import HOST, Array, HostArray, device_of, to_host
from ._core.ranks import together
from ._core.rows import Rows
from ._core.sources import LazyArray
from ._core.threads import serial_blas
from ._core.types import Communicator, Mirrored, Table, Values
from ._distance.row_weights import count_weighted, weights_at
from ._inputs.arrays import Data, check_array, check_range, check_weights

# Loadings this close in size count as equal, so that rounding cannot choose a sign.
_SAME_LOADING = 1 - 1e-9
# For each cell of the triangle and a block: they, and QR's copies and factors, are 7 float64.
_QR_BYTES = 56
_BYTES_PER_COLUMN = 256  # for vectors, and LAPACK's panels


@dataclass(frozen=True, eq=False)
class Axes:
    """The mean, and the directions (as columns) and standard deviations of the components."""

    center: HostArray
    rotation: HostArray
    sdev: HostArray

    def project(self, rows: Array) -> Array:
        device = device_of(rows)
        xp, center, rotation = device.xp, device.asarray(self.center), device.asarray(self.rotation)
        scores = device.empty((rows.shape[0], len(self.sdev)), rows.dtype)
        with serial_blas:
            for block in Rows.of(rows).blocks():
                centred = xp.astype(block.rows, xp.float64) - center
                scores[block.span, :] = xp.astype(centred @ rotation, rows.dtype, copy=False)
        return scores


@dataclass(frozen=True, eq=False, repr=False)
class PCAResult:
    """What `pca` found, under the names of R's `prcomp`.

    Attributes
    ----------
    scores, rotation
        The rows' coordinates (R's ``x``), and the loadings of the columns on each component.
    sdev, explained
        Each component's standard deviation, and its share of the total variance.
    center
        The columns' means.
    """

    scores: Mirrored
    rotation: Mirrored
    sdev: Mirrored
    explained: Mirrored
    center: Mirrored
    device: str
    _axes: Axes = field(kw_only=True)
    _columns: Sequence[Any] | None = field(kw_only=True)

    def transform(self, X: Table, *, device: str | None = None) -> Mirrored:
        """The scores of other rows. A frame's columns are matched by name."""
        data = check_array(X, columns=self._columns, maybe_distances=False, stream=True)
        if data.p != len(self._axes.center):
            raise ValueError(f"X has {data.p} columns, and the fit has {len(self._axes.center)}")
        with data.on(device, data.n * self._axes.rotation.size, stream=True) as moved:
            return _scores(data, moved, self._axes)

    def __repr__(self) -> str:
        shares = np.array2string(to_host(self.explained), precision=3, separator=", ", threshold=8)
        return f"PCAResult(components={len(self._axes.sdev)}, explained={shares})"


def pca(
    X: Table,
    *,
    components: int | None = None,
    weights: Values | None = None,
    device: str | None = None,
    comm: Communicator | None = None,
) -> PCAResult:
    """Principal components of the centred columns, as R's `prcomp`.

    Columns are not scaled, so that the picture is of the space that was clustered; pass
    ``xc.scale(X)`` for R's ``scale.=TRUE``. Each component's largest loading is positive.

    The work takes up to about 100 bytes times the columns times the lesser of the rows and the
    columns, however few components are kept. A smaller ``config(memory=)`` is refused.

    Parameters
    ----------
    X
        Complete numeric rows.
    components
        How many to keep; all by default.
    weights
        A non-negative weight for each row, in any unit. The components are then those of the
        weighted covariance, as in `scale`. A row of weight 0 has scores, but counts for nothing.
    device, comm
        As in `kmeans`. The scores of a table on disk are a `LazyArray`.

    Returns
    -------
    PCAResult
        The scores, loadings and standard deviations.

    References
    ----------
    Mardia, K. V., Kent, J. T. and Bibby, J. M. (1979). Multivariate Analysis. Academic Press.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.pca([[-2, 0], [2, 0], [0, -1], [0, 1]]).explained
    array([0.8, 0.2])
    """
    with together(comm) as ranks:
        ranks.agree(components=components)
        data = check_array(X, stream=True, ranks=ranks)
        return _pca(data, check_weights(weights, data), components, device)


def _pca(data: Data, weights: Data | None, components: int | None, device: str | None) -> PCAResult:
    given, most = data, min(data.total, data.p)
    if not (data.low < data.high).any():
        raise ValueError("principal components need 2 or more distinct rows")
    if weights is not None and distinct_rows(data, 2, weights) < 2:
        raise ValueError("principal components need 2 or more distinct rows of positive weight")
    if components is not None and whole_number(components, "components") > most:
        raise ValueError(f"components = {components} is too many: X has at most {most}")
    check_range(data.low, data.high, np.dtype(np.float64), data.output)
    with data.on(device, data.n * data.p**2, stream=True) as data:
        every, output = principal_axes(data, weights), data.output
        axes = Axes(every.center, every.rotation[:, :components], every.sdev[:components])
        names = _names(axes)
        return PCAResult(
            scores=_scores(given, data, axes),
            rotation=output.table(axes.rotation.copy(), output.columns, names),
            sdev=output.vector(axes.sdev.copy(), "sdev", names),
            explained=output.vector(axes.sdev**2 / np.sum(every.sdev**2), "explained", names),
            center=output.vector(axes.center.copy(), "center", output.columns),
            device=data.device.name,
            _axes=axes,
            _columns=output.columns,
        )


def principal_axes(data: Data, weights: Data | None = None) -> Axes:
    xp, step = data.device.xp, _block_rows(data)
    center, weight, _ = WeightedData(data, weights).overall
    triangle = data.device.empty((0, data.p), xp.float64)
    with serial_blas:
        for block in data.blocks(min(step, max(2 * data.p, data.block_rows()))):
            centred = xp.astype(block.rows, xp.float64) - center
            if weights is not None:
                centred *= xp.sqrt(weights_at(weights, block.span, data.device))[:, None]
            triangle = xp.concat([triangle, centred])
            del centred  # the decomposition needs the room
            triangle = _kernels.for_columns(data.device).triangle(triangle)
        # Each triangle stands for its rows, as each block's did.
        stacked = np.concatenate(data.gather([to_host(triangle)]))
        singular, directions = data.once(lambda: np.linalg.svd(stacked, full_matrices=False)[1:])
    size = np.abs(directions)
    largest = np.argmax(size >= size.max(axis=1, keepdims=True) * _SAME_LOADING, axis=1)
    signs = np.sign(directions[np.arange(len(largest)), largest])
    divisor = data.total - 1 if weights is None else weight * (1 - 1 / count_weighted(weights))
    return Axes(to_host(center), directions.T * signs, singular / np.sqrt(divisor))


def _block_rows(data: Data) -> int:
    """The most rows to add to the triangle at once. Refuses if its decompositions cannot fit."""
    p, own = data.p, min(data.n, data.p)
    stacked = data.span(own)[1]
    # Parts that are read from disk, or uploaded, take up to half of the budget.
    share = 2 if data.on_disk or not data.resident else 1
    # The SVD's input, copy and factors, LAPACK's workspace, and what the allocator keeps.
    svd = 8 * (4 * stacked * p + 9 * min(stacked, p) ** 2) + _BYTES_PER_COLUMN * p
    what, remedy = f"PCA of {p:,} columns", "Allow more memory, or use fewer columns."
    fewest = 1 + p // 4
    qr = _QR_BYTES * p * min(data.n, own + fewest) + _BYTES_PER_COLUMN * p
    memory.require(share * qr, data.device, what, remedy)
    memory.require(share * svd, HOST, what, remedy)
    if memory.fits(share * _QR_BYTES * p * (own + data.n), data.device):
        return max(1, data.n)
    return max(fewest, memory.budget(data.device) // (share * _QR_BYTES * p) - own)


def _scores(given: Data, data: Data, axes: Axes) -> Any:
    shape, output = (data.n, len(axes.sdev)), data.output
    if given.on_disk:
        named = replace(output, columns=None if output.columns is None else _names(axes))
        return LazyArray(given.values, axes.project, shape, data.dtype, named)
    nbytes = shape[0] * shape[1] * data.dtype.itemsize
    memory.require_free(
        nbytes, output.assembly_device, "The table of scores", "Ask for fewer components."
    )
    scores = data.collect(axes.project, output.assembly_device, data.part_rows(8 * shape[1]))
    return output.table(scores, output.index, _names(axes))


def _names(axes: Axes) -> list[str]:
    return [f"PC{j + 1}" for j in range(len(axes.sdev))]
