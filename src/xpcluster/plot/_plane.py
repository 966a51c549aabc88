"""Two coordinates for each row, in the space that was clustered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.linalg import eigh

from .._core.devices import HOST, HostArray, to_host
from .._core.threads import serial_blas
from .._core.types import Table
from .._distance.dissimilarity import Dissimilarity, check_space
from .._inputs import frames
from .._inputs.arrays import check_array
from .._inputs.grid import as_pandas
from .._inputs.labels import check_labels
from .._pca import PCAResult, pca
from ._groups import require_drawable, thinned
from ._text import shown

SCALED_ROWS = 1_000  # principal coordinates take memory in the square of this


@dataclass(frozen=True, eq=False)
class Plane:
    points: HostArray  # a column for each title: two, or one if there is no second
    titles: list[str]
    n: int
    index: Any
    rows: HostArray  # the position in the data of each point
    note: str = ""


def project(X: Any, *solutions: Any) -> Plane:
    """The labels of the `solutions` serve only to keep every cluster in a sample."""
    if isinstance(X, Dissimilarity):
        return _principal_coordinates(X, solutions)
    if isinstance(X, PCAResult):
        return of_components(X)
    found = frames.as_frame(X)
    for name, dtype in found[0].infer_objects().dtypes.items() if found else ():
        if dtype.kind not in "biuf":
            raise TypeError(
                f"column {name!r} of X holds {dtype} values, not numbers. Leave it out, or pass "
                'the distances that were clustered, such as xc.dist(X, "gower").'
            )
    data = check_array(X)
    if data.p > 2:
        return of_components(pca(cast(Table, data), components=2))
    titles = column_names(data.output.columns, data.p)
    points = to_host(data.values).astype(np.float64)
    return Plane(points, titles, data.n, data.output.index, np.arange(data.n))


def of_components(result: PCAResult) -> Plane:
    scores = as_pandas(result.scores)
    scores = scores if scores is result.scores else scores.dropna()  # a grid's excluded cells
    points = to_host(scores)[:, :2].astype(np.float64)
    titles = _titles("PC", to_host(result.explained)[:2])
    index = scores.index if frames.is_pandas(scores) else None
    return Plane(points, titles, len(points), index, np.arange(len(points)))


def column_names(columns: Any, p: int) -> list[str]:
    return [f"column {j}" for j in range(p)] if columns is None else list(map(shown, columns))


def _principal_coordinates(distances: Dissimilarity, solutions: Sequence[Any]) -> Plane:
    """Classical scaling, as R's `cmdscale`. Shares are of the positive eigenvalues."""
    n = distances.n
    *others, last = (check_labels(labels, n, distances.names) for labels in solutions)
    for labelling in *others, last:
        require_drawable(labelling)
    rows = thinned(last.codes, SCALED_ROWS, *(labelling.codes for labelling in others))
    space = check_space(distances, None)
    with space.on(None, len(rows) ** 2) as space:
        sample = space.with_rows(space.take(rows))
        inner = -0.5 * sample.to(sample, HOST).astype(np.float64) ** 2
    if not inner.any():
        raise ValueError("principal coordinates need 2 or more distinct rows")
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    with serial_blas:
        values, vectors = eigh(inner)
    values, vectors = np.maximum(values[::-1], 0), vectors[:, :-3:-1]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]])
    of = f"{len(rows):,} random rows of the {n:,}" if len(rows) < n else "the rows"
    note = f"Principal coordinates of {of}, from {distances.metric} distances."
    note += " The sample is stratified by cluster." * (len(rows) < n)
    titles = _titles("PCo", values[:2] / values.sum())
    return Plane(vectors * signs * np.sqrt(values[:2]), titles, n, distances.names, rows, note)


def _titles(prefix: str, shares: HostArray) -> list[str]:
    return [f"{prefix}{j + 1} ({share:.1%})" for j, share in enumerate(shares)]
