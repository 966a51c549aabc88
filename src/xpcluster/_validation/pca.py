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
from .._backend.places import Array, HostArray, to_host
from .._partition.problem import Problem

# Loadings this close in size count as equal, so that rounding cannot choose a sign.
_SAME_LOADING = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class Axes:
    """The mean, and the directions (as columns) and standard deviations of the components."""

    center: HostArray
    rotation: HostArray
    sdev: HostArray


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
        data = admit(X, columns=self._columns, maybe_distances=False)
        if data.p != len(self._axes.center):
            raise ValueError(f"X has {data.p} columns, and the fit has {len(self._axes.center)}")
        with data.on(device, data.n * self._axes.rotation.size) as data:
            return _scores(data, self._axes)

    def __repr__(self) -> str:
        shares = np.array2string(to_host(self.explained), precision=3, separator=", ", threshold=8)
        return f"PCAResult(components={len(self._axes.sdev)}, explained={shares})"


def pca(X: Any, *, components: int | None = None, device: str | None = None) -> PCAResult:
    """Principal components of the centred columns, as R's `prcomp`.

    Columns are not scaled, so that the picture is of the space that was clustered; pass
    ``xc.scale(X)`` for R's ``scale.=TRUE``. Each component's largest loading is positive.

    Parameters
    ----------
    X
        Complete numeric rows.
    components
        How many to keep; all by default.
    device
        As in `kmeans`.
    """
    data = admit(X)
    most = min(data.n, data.p)
    if data.n < 2 or not (data.low < data.high).any():
        raise ValueError("principal components need 2 or more distinct rows")
    if components is not None and whole_number(components, "components") > most:
        raise ValueError(f"components = {components} is too many: X has at most {most}")
    check_range(data.low, data.high, np.dtype(np.float64), data.origin)
    with data.on(device, data.n * data.p**2) as data:
        every, origin = principal_axes(data), data.origin
        axes = Axes(every.center, every.rotation[:, :components], every.sdev[:components])
        names = _names(axes)
        return PCAResult(
            scores=_scores(data, axes),
            rotation=origin.table(axes.rotation.copy(), origin.columns, names),
            sdev=origin.vector(axes.sdev.copy(), "sdev", names),
            explained=origin.vector(axes.sdev**2 / np.sum(every.sdev**2), "explained", names),
            center=origin.vector(axes.center.copy(), "center", origin.columns),
            device=data.place.name,
            _axes=axes,
            _columns=origin.columns,
        )


def principal_axes(data: Data) -> Axes:
    xp, center = data.place.xp, Problem(data).mean()
    triangle = data.place.empty((0, data.p), xp.float64)
    for first, last in data.blocks(least=4 * data.p):
        block = xp.astype(data.values[first:last, :], xp.float64) - center
        triangle = xp.linalg.qr(xp.concat([triangle, block]))[1]
    _, singular, directions = np.linalg.svd(to_host(triangle), full_matrices=False)
    size = np.abs(directions)
    largest = np.argmax(size >= size.max(axis=1, keepdims=True) * _SAME_LOADING, axis=1)
    signs = np.sign(directions[np.arange(len(largest)), largest])
    return Axes(to_host(center), directions.T * signs, singular / np.sqrt(data.n - 1))


def _scores(data: Data, axes: Axes) -> Array:
    place, xp = data.place, data.place.xp
    shape = data.n, len(axes.sdev)
    nbytes = shape[0] * shape[1] * data.host_dtype.itemsize
    memory.require_free(nbytes, place, "The table of scores", "Ask for fewer components.")
    center, rotation = place.put(axes.center), place.put(axes.rotation)
    scores = place.empty(shape, data.values.dtype)
    for first, last in data.blocks():
        block = (xp.astype(data.values[first:last, :], xp.float64) - center) @ rotation
        scores[first:last, :] = xp.astype(block, scores.dtype, copy=False)
    return data.origin.table(scores, data.origin.index, _names(axes))


def _names(axes: Axes) -> list[str]:
    return [f"PC{j + 1}" for j in range(len(axes.sdev))]
