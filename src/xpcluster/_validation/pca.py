"""Principal components, from a QR decomposition built block by block.

Going through the covariance matrix would be quicker, but squares the condition number and so loses
the small components of collinear exposures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._backend import memory
from .._backend.arguments import whole_number
from .._backend.gate import Data, admit, check_range
from .._backend.places import Array, HostArray, place_of, to_host
from .._backend.ranks import together
from .._backend.rows import Rows
from .._backend.sources import LazyArray
from .._backend.threads import serial_blas
from .._partition.problem import Problem

# Loadings this close in size count as equal, so that rounding cannot choose a sign.
_SAME_LOADING = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class Axes:
    """The mean, and the directions (as columns) and standard deviations of the components."""

    center: HostArray
    rotation: HostArray
    sdev: HostArray

    def project(self, rows: Array) -> Array:
        place = place_of(rows)
        xp, center, rotation = place.xp, place.put(self.center), place.put(self.rotation)
        scores = place.empty((rows.shape[0], len(self.sdev)), rows.dtype)
        with serial_blas:
            for first, last, block in Rows.of(rows).blocks():
                centred = xp.astype(block, xp.float64) - center
                scores[first:last, :] = xp.astype(centred @ rotation, rows.dtype, copy=False)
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

    scores: Any
    rotation: Any
    sdev: Any
    explained: Any
    center: Any
    device: str
    _axes: Axes = field(kw_only=True)
    _columns: Sequence[Any] | None = field(kw_only=True)

    def transform(self, X: Any, *, device: str | None = None) -> Any:
        """The scores of other rows. A frame's columns are matched by name."""
        data = admit(X, columns=self._columns, maybe_distances=False, stream=True)
        if data.p != len(self._axes.center):
            raise ValueError(f"X has {data.p} columns, and the fit has {len(self._axes.center)}")
        with data.on(device, data.n * self._axes.rotation.size, stream=True) as moved:
            return _scores(data, moved, self._axes)

    def __repr__(self) -> str:
        shares = np.array2string(to_host(self.explained), precision=3, separator=", ", threshold=8)
        return f"PCAResult(components={len(self._axes.sdev)}, explained={shares})"


def pca(
    X: Any, *, components: int | None = None, device: str | None = None, comm: Any = None
) -> PCAResult:
    """Principal components of the centred columns, as R's `prcomp`.

    Columns are not scaled, so that the picture is of the space that was clustered; pass
    ``xc.scale(X)`` for R's ``scale.=TRUE``. Each component's largest loading is positive.

    Parameters
    ----------
    X
        Complete numeric rows.
    components
        How many to keep; all by default.
    device, comm
        As in `kmeans`. The scores of a table on disk are a `LazyArray`.
    """
    with together(comm) as ranks:
        ranks.agree(components=components)
        return _pca(admit(X, stream=True, ranks=ranks), components, device)


def _pca(data: Data, components: int | None, device: str | None) -> PCAResult:
    given, most = data, min(data.total, data.p)
    if not (data.low < data.high).any():
        raise ValueError("principal components need 2 or more distinct rows")
    if components is not None and whole_number(components, "components") > most:
        raise ValueError(f"components = {components} is too many: X has at most {most}")
    check_range(data.low, data.high, np.dtype(np.float64), data.origin)
    with data.on(device, data.n * data.p**2, stream=True) as data:
        every, origin = principal_axes(data), data.origin
        axes = Axes(every.center, every.rotation[:, :components], every.sdev[:components])
        names = _names(axes)
        return PCAResult(
            scores=_scores(given, data, axes),
            rotation=origin.table(axes.rotation.copy(), origin.columns, names),
            sdev=origin.vector(axes.sdev.copy(), "sdev", names),
            explained=origin.vector(axes.sdev**2 / np.sum(every.sdev**2), "explained", names),
            center=origin.vector(axes.center.copy(), "center", origin.columns),
            device=data.place.name,
            _axes=axes,
            _columns=origin.columns,
        )


def principal_axes(data: Data) -> Axes:
    xp, center = data.place.xp, Problem(data).overall.mean
    # A block and the triangle, with QR's copies of them.
    nbytes = 40 * min(data.n, 3 * data.p) * data.p
    memory.require_free(nbytes, data.place, "PCA", "Use fewer columns.")
    triangle = data.place.empty((0, data.p), xp.float64)
    with serial_blas:
        for _, _, block in data.blocks(least=2 * data.p):
            triangle = xp.linalg.qr(xp.concat([triangle, xp.astype(block, xp.float64) - center]))[1]
        # Each rank's triangle stands for its rows, as each block's did.
        stacked = data.ranks.concat(to_host(triangle))
        _, singular, directions = data.ranks.gather(np.linalg.svd(stacked, full_matrices=False))[0]
    size = np.abs(directions)
    largest = np.argmax(size >= size.max(axis=1, keepdims=True) * _SAME_LOADING, axis=1)
    signs = np.sign(directions[np.arange(len(largest)), largest])
    return Axes(to_host(center), directions.T * signs, singular / np.sqrt(data.total - 1))


def _scores(given: Data, data: Data, axes: Axes) -> Any:
    shape, origin = (data.n, len(axes.sdev)), data.origin
    if given.on_disk:
        return LazyArray(given.values, axes.project, shape, data.dtype)
    nbytes = shape[0] * shape[1] * data.dtype.itemsize
    memory.require_free(
        nbytes, origin.workplace, "The table of scores", "Ask for fewer components."
    )
    scores = data.collect(axes.project, origin.workplace, data.part_rows(8 * shape[1]))
    return origin.table(scores, origin.index, _names(axes))


def _names(axes: Axes) -> list[str]:
    return [f"PC{j + 1}" for j in range(len(axes.sdev))]
