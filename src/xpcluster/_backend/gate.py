"""The one entrance: any table of numbers becomes a checked float matrix on the chosen device."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import frames, memory
from .origin import Origin
from .places import HOST, Array, HostArray, Place, choose, native, place_of, to_host

# Kernels add up to this many squared distances before they widen the sum to float64.
_HEADROOM = 4096


@dataclass(frozen=True, eq=False)
class Data:
    """A non-empty float32 or float64 matrix with no infinity. It is never written to."""

    values: Array
    origin: Origin
    low: HostArray  # each column's least and greatest value, gaps aside
    high: HostArray
    has_gaps: bool

    @property
    def place(self) -> Place:
        return place_of(self.values)

    @property
    def n(self) -> int:
        return int(self.values.shape[0])

    @property
    def p(self) -> int:
        return int(self.values.shape[1])

    @property
    def host_dtype(self) -> np.dtype[Any]:
        return np.dtype("f4" if self.values.dtype == self.place.xp.float32 else "f8")

    @property
    def nbytes(self) -> int:
        return self.n * self.p * self.host_dtype.itemsize

    @property
    def anchor(self) -> HostArray:
        """The point of the bounding box nearest zero. Sums are taken from here, so that a large
        offset costs them no digits."""
        return np.clip(0.0, self.low, self.high)

    def blocks(self, least: int = 1) -> Iterator[tuple[int, int]]:
        """Spans of rows for array API code. They follow from the shape alone, so sums repeat."""
        elements = 1 << 22 if self.place.is_cuda else 1 << 15
        return memory.spans(self.n, max(least, elements // self.p))

    @contextmanager
    def on(self, device: str | None, operations: float) -> Iterator["Data"]:
        """This data where `device=` asks, with that device current."""
        place = choose(device, self.place, operations)
        if place != self.place:
            memory.require_free(
                self.nbytes, place, "A copy of the data", "Use float32, or the CPU."
            )
        with place.entered():
            yield replace(self, values=place.put(self.values))


def admit(
    X: Any,
    *,
    argument: str = "X",
    gaps: bool = False,
    columns: Sequence[Any] | None = None,
    maybe_distances: bool = True,
) -> Data:
    """Check `X` where it lies.

    A frame's `columns` are picked by name. With `maybe_distances`, a distance matrix is refused.
    """
    if isinstance(X, Data):
        return X
    values, origin = _as_matrix(X, argument, columns)
    place = place_of(values)
    with place.entered():
        values = _as_floats(values, argument)
        low, high, has_gaps = _bounds(values)
        data = Data(values, origin, low, high, has_gaps)
        if np.isinf(low).any() or np.isinf(high).any():
            cell = first_cell(data, place.xp.isinf)
            raise ValueError(f"{argument} has an infinite value in {cell}. Is it the log of zero?")
        if has_gaps and not gaps:
            raise ValueError(
                f"{argument} has a gap (NaN or masked) in {first_cell(data, place.xp.isnan)}, and "
                "this method needs complete data. Drop or impute such rows with xc.prepare. A "
                "method that needs only distances also takes xc.dist(X), which skips gaps."
            )
        if maybe_distances and _is_distance_matrix(data):
            raise ValueError(
                f"{argument} looks like a distance matrix (square, symmetric, zero diagonal), but "
                "an array is read as rows of data. Pass xc.Dissimilarity.from_square(D) to a "
                "method that takes distances."
            )
    return data


def admit_weights(weights: Any, data: Data) -> Array | None:
    """One non-negative float64 for each row, beside the data."""
    if weights is None:
        return None
    weights = frames.aligned(weights, data.origin.index, "weights")
    checked = admit(weights, argument="weights", gaps=True, maybe_distances=False)
    if (checked.n, checked.p) != (data.n, 1):
        shape = f"{checked.n} x {checked.p}"
        raise ValueError(f"weights needs one number for each of the {data.n} rows, not {shape}")
    if checked.has_gaps or checked.low[0] < 0:
        flat = to_host(checked.values)[:, 0]
        row = int(np.argmin(flat >= 0))
        raise ValueError(f"weights must be 0 or more; {data.origin.row_name(row)} has {flat[row]}")
    if checked.high[0] == 0:
        raise ValueError("weights are all zero")
    xp = data.place.xp
    return xp.reshape(data.place.put(checked.values, xp.float64), (-1,))


def check_range(
    low: HostArray, high: HostArray, dtype: np.dtype[Any], origin: Origin, power: int = 2
) -> None:
    """Refuse data whose differences, raised to `power`, overflow or vanish in `dtype`."""
    limits = np.finfo(dtype)
    half_spans = np.nan_to_num(high / 2 - low / 2)
    column = int(np.argmax(half_spans))
    span = 2 * float(half_spans[column])
    # float64 has no wider type to add into, so it leaves room for every row.
    room = _HEADROOM if dtype == np.float32 else 2.0**80
    if span > (float(limits.max) / room / len(low)) ** (1 / power):
        fault = "overflow"
    elif 0 < span < (float(limits.tiny) / float(limits.eps)) ** (1 / power):
        fault = "underflow"
    else:
        return
    raise ValueError(
        f"distances would {fault} {dtype}: the widest, {origin.column_name(column)}, runs from "
        f"{low[column]:.3g} to {high[column]:.3g}. Change the units, or standardize with xc.scale."
    )


def first_cell(data: Data, test: Callable[[Array], Array]) -> str:
    """The name of the first cell for which `test` holds."""
    xp = data.place.xp
    found = xp.astype(xp.reshape(test(data.values), (-1,)), xp.int8)
    row, column = divmod(int(xp.argmax(found)), data.p)
    return f"{data.origin.row_name(row)}, {data.origin.column_name(column)}"


def _as_matrix(X: Any, argument: str, columns: Sequence[Any] | None) -> tuple[Array, Origin]:
    if hasattr(X, "condensed"):
        raise TypeError(f"{argument} must be rows of data: this method cannot work from distances")
    if hasattr(X, "toarray"):
        raise TypeError(f"{argument} is sparse; pass {argument}.toarray()")
    if (found := frames.as_frame(X)) is not None:
        frame, origin = found
        if columns is not None:
            frame, origin = (
                frames.with_columns(frame, columns, argument),
                replace(origin, columns=columns),
            )
        values = frames.numbers(frame, argument)
    else:
        origin, values = Origin(place_of(X)), native(X)
        if place_of(values) == HOST:
            values = _as_numpy(values, argument)
    if values.ndim not in (1, 2):
        raise ValueError(f"{argument} must be a table of rows and columns, not {values.ndim}-D")
    if math.prod(values.shape) == 0:
        raise ValueError(f"{argument} is empty: its shape is {tuple(values.shape)}")
    return (values[:, None] if values.ndim == 1 else values), origin


def _as_numpy(X: Any, argument: str) -> HostArray:
    try:
        values = np.ma.asanyarray(X) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of {argument} differ in length") from error
    if values.dtype == object:
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{argument} must hold real numbers: {error}") from None
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.where(np.ma.getmaskarray(values), np.nan, values.data))
    return values


def _as_floats(values: Array, argument: str) -> Array:
    place = place_of(values)
    xp = place.xp
    if place == HOST:
        real, single = values.dtype.kind in "biuf", values.dtype.str[1:] == "f4"
    else:
        real = xp.isdtype(values.dtype, ("bool", "integral", "real floating"))
        single = values.dtype == xp.float32
    if not real:
        raise TypeError(f"{argument} must hold real numbers, not {values.dtype} values")
    dtype = xp.float32 if single else xp.float64
    if place == HOST:
        return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    return (
        xp.asarray(values, dtype=dtype, order="C")
        if place.is_cuda
        else xp.astype(values, dtype, copy=False)
    )


def _bounds(values: Array) -> tuple[HostArray, HostArray, bool]:
    """Least and greatest of each column, NaN where it has no value, and whether there are gaps."""
    xp = place_of(values).xp
    low, high = to_host(xp.stack([xp.min(values, axis=0), xp.max(values, axis=0)]))
    has_gaps = bool(np.isnan(low).any())
    if has_gaps:
        missing = xp.isnan(values)
        low = to_host(xp.min(xp.where(missing, xp.inf, values), axis=0))
        high = to_host(xp.max(xp.where(missing, -xp.inf, values), axis=0))
        low, high = np.where(low > high, np.nan, [low, high])
    return low.astype(np.float64), high.astype(np.float64), has_gaps


def _is_distance_matrix(data: Data) -> bool:
    if data.n != data.p or data.n < 3 or data.has_gaps or data.low.min() < 0:
        return False
    xp, values = data.place.xp, data.values
    rounding = math.sqrt(np.finfo(data.host_dtype).eps) * float(data.high.max())
    if float(xp.max(xp.reshape(values, (-1,))[:: data.n + 1])) > rounding:
        return False
    return float(xp.max(xp.abs(values - values.T))) <= rounding
