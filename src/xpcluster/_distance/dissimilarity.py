"""`dist`, `cdist` and `Dissimilarity`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._core.ranks import ALONE, Ranks
from .._core.types import Kinds, Mirrored, Table, Values
from . import stored
from .metrics import spaces
from .space import Space
from .undefined import check_defined

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Dissimilarity:
    """The distances among n rows. It goes wherever data does, if the method needs no more.

    One made by `dist` stores no distance: methods compute them in blocks as they go.
    """

    _space: Space

    def __post_init__(self) -> None:
        if not isinstance(self._space, Space):
            raise TypeError("make a Dissimilarity with xc.dist, from_square or from_condensed")

    @classmethod
    def from_condensed(
        cls, values: Values, *, names: Sequence[Any] | None = None
    ) -> "Dissimilarity":
        """From the n(n-1)/2 distances in the order of R's `dist` and SciPy's `pdist`.

        A float array is held, not copied. With row `names`, results are pandas objects.
        """
        return cls(stored.from_condensed(values, names))

    @classmethod
    def from_square(cls, matrix: Table, *, names: Sequence[Any] | None = None) -> "Dissimilarity":
        """From a symmetric matrix with a zero diagonal. A frame's index names the rows."""
        return cls(stored.from_square(matrix, names))

    @property
    def n(self) -> int:
        return self._space.n

    @property
    def metric(self) -> str:
        return self._space.name

    @property
    def names(self) -> "pd.Index | None":
        """The row names as a pandas Index, or None."""
        return self._space.output.index

    def condensed(self, *, device: str | None = None) -> Mirrored:
        """The n(n-1)/2 distances, flat, in the order of R's `dist` and SciPy's `pdist`."""
        with self._space.on(device, self.n**2 / 2, stored=True) as space:
            return space.output.array(space.condensed(space.output.assembly_device))

    def square(self, *, device: str | None = None) -> Mirrored:
        """The n x n matrix; a frame if the rows have names."""
        with self._space.on(device, self.n**2, stored=True) as space:
            return space.output.table(
                space.to(space, space.output.assembly_device), self.names, self.names
            )

    def __len__(self) -> int:
        return self.n

    def __repr__(self) -> str:
        return (
            f"Dissimilarity(n={self.n}, metric={self.metric!r}, device={self._space.device.name!r})"
        )


def dist(
    X: Table,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    kinds: Kinds | None = None,
    weights: Values | Mapping[Any, float] | None = None,
    device: str | None = None,
) -> Dissimilarity:
    """The distances among the rows of `X`, to be computed when they are needed.

    Parameters
    ----------
    X
        An array or a frame. It may have missing values: a pair then uses the columns that it
        shares.
    metric
        euclidean, sqeuclidean, manhattan, chebyshev, minkowski, cosine, correlation, spearman,
        braycurtis, jaccard or gower.
    p
        Minkowski's power, 2 by default.
    kinds, weights
        For Gower, by column name or in column order. A kind is continuous (or numeric), count,
        ordinal, categorical (or nominal), binary or asymmetric. By default numbers are continuous,
        text is categorical, ordered categories are ordinal and, as in R, booleans asymmetric.
    device
        Where the rows are kept, and so where methods compute unless they are told otherwise.

    Returns
    -------
    Dissimilarity
        It holds the rows, and no matrix.

    References
    ----------
    Gower, J. C. (1971). Biometrics, 27, 857-874.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.dist([[0, 0], [3, 4], [3, 0]]).condensed()
    array([5., 3., 4.])
    """
    if isinstance(X, Dissimilarity):
        raise TypeError("X is a Dissimilarity already")
    (space,) = spaces({"X": X}, metric, allow_missing=True, p=p, kinds=kinds, weights=weights)
    with space.on(device, space.n**2) as space:
        check_defined(space)
        # Later changes to the caller's array must not change these distances.
        return Dissimilarity(space.with_rows(space.device.xp.asarray(space.rows, copy=True)))


def cdist(
    A: Table,
    B: Table,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    kinds: Kinds | None = None,
    weights: Values | Mapping[Any, float] | None = None,
    device: str | None = None,
) -> Mirrored:
    """An array of the distances from each row of `A` to each row of `B`.

    Frames are matched by column name, and Gower takes its ranges from both tables together.

    Parameters
    ----------
    A, B
        Arrays or frames with the same columns.
    metric, p, kinds, weights, device
        As in `dist`.

    Returns
    -------
    array
        A row for each row of `A`, and a column for each row of `B`.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.cdist([[0, 0]], [[3, 4], [0, 1]])
    array([[5., 1.]])
    """
    a, b = spaces({"A": A, "B": B}, metric, allow_missing=True, p=p, kinds=kinds, weights=weights)
    with a.on(device, a.n * b.n, stored=True) as a:
        b = b.at(a.device)
        check_defined(a, b)
        return a.output.array(a.to(b, a.output.assembly_device))


def check_space(X: Any, metric: str | None, *, stream: bool = False, ranks: Ranks = ALONE) -> Space:
    """`check_array` for methods that work from distances."""
    if isinstance(X, Dissimilarity):
        if metric not in (None, X.metric):
            raise ValueError(
                f"metric={metric!r} was given, but X holds {X.metric} distances already"
            )
        if ranks is not ALONE:
            raise TypeError("with comm, each rank passes its rows of data, not a Dissimilarity")
        return X._space
    name = "euclidean" if metric is None else metric
    (space,) = spaces({"X": X}, name, allow_missing=False, stream=stream, ranks=ranks)
    check_defined(space)
    return space
