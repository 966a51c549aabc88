"""The one entrance: any table of numbers becomes a checked float matrix on the chosen device."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from .. import _kernels
from .._core import memory, sources
from .._core.devices import HOST, Array, HostArray, device_of, native, to_host
from .._core.options import OptionError
from .._core.ranks import ALONE, Ranks
from .._core.rows import Rows
from . import frames
from .output_format import OutputFormat
from .streamed import streamed

# Kernels add up to this many squared distances before they widen the sum to float64.
_HEADROOM = 4096
_READ = ". Read a file with xc.read_table."


@dataclass(frozen=True, eq=False, kw_only=True)
class Data(Rows):
    """Checked rows, with no infinity among them. They are never written to."""

    output: OutputFormat
    low: HostArray  # each column's least and greatest value on any rank, missing values aside
    high: HostArray
    has_missing: bool

    @property
    def anchor(self) -> HostArray:
        return anchor_of(self.low, self.high)


def anchor_of(low: HostArray, high: HostArray) -> HostArray:
    """The point of a bounding box nearest zero. Sums are taken from here, so that a large offset
    costs them no digits."""
    return np.clip(0.0, low, high)


def check_array(
    X: Any,
    *,
    argument: str = "X",
    allow_missing: bool = False,
    columns: Sequence[Any] | None = None,
    maybe_distances: bool = True,
    stream: bool = False,
    ranks: Ranks = ALONE,
) -> Data:
    """Check `X` where it lies.

    A frame's `columns` are picked by name. With `maybe_distances`, a distance matrix is refused.
    With `stream`, a large table on disk stays there.
    """
    if isinstance(X, Data):
        return X
    values, output = _as_matrix(X, argument, columns, may_be_empty=ranks is not ALONE)
    if sources.is_on_disk(values):
        rows = Rows(sources.as_rows(values), HOST, sources.float_type(values.dtype), on_disk=True)
        rows = rows.at(HOST, stream=stream)
    else:
        with device_of(values).activate():
            rows = Rows.of(_as_floats(values, argument))
    if ranks is not ALONE:
        rows, output = _among(ranks, rows, output, argument)

    with rows.device.activate():
        low, high, has_missing = _bounds(rows)
        data = Data(**vars(rows), output=output, low=low, high=high, has_missing=has_missing)
        if np.isinf(low).any() or np.isinf(high).any():
            cell = first_cell(data, rows.device.xp.isinf)
            raise ValueError(f"{argument} has an infinite value in {cell}. Is it the log of zero?")
        if has_missing and not allow_missing:
            cell = first_cell(data, lambda x: x != x)
            raise ValueError(
                f"{argument} has a missing value (NaN or masked) in {cell}, and this method needs "
                "complete data. Drop or impute such rows with xc.prepare. A method that needs only "
                "distances also takes xc.dist(X), which skips missing values."
            )
        if maybe_distances and ranks is ALONE and _is_distance_matrix(data):
            raise ValueError(
                f"{argument} looks like a distance matrix (square, symmetric, zero diagonal), but "
                "an array is read as rows of data. Pass xc.Dissimilarity.from_square(D) to a "
                "method that takes distances."
            )
    return data


def check_weights(weights: Any, data: Rows, output: OutputFormat | None = None) -> Data | None:
    """One non-negative number for each row. Rows that are not `Data` need their `output`."""
    data.ranks.agree(**{"whether there are weights": weights is not None})
    if weights is None:
        return None
    output = output or cast(Data, data).output
    weights = frames.aligned(weights, output.index, "weights")
    checked = check_array(
        weights,
        argument="weights",
        allow_missing=True,
        maybe_distances=False,
        stream=True,
        ranks=data.ranks,
    )
    if (checked.n, checked.p) != (data.n, 1):
        shape = f"{checked.n} x {checked.p}"
        raise OptionError("weights", f"needs one number for each of the {data.n} rows, not {shape}")
    if checked.has_missing or checked.low[0] < 0:
        with checked.device.activate():
            cell = first_cell(replace(checked, output=output), lambda w: ~(w >= 0), value=True)
        raise OptionError("weights", f"must be 0 or more; {cell}")
    if checked.high[0] == 0:
        raise OptionError("weights", "are all zero")
    return checked


def check_range(
    low: HostArray, high: HostArray, dtype: np.dtype[Any], output: OutputFormat, power: int = 2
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
        f"distances would {fault} {dtype}: the widest, {output.column_name(column)}, runs from "
        f"{low[column]:.3g} to {high[column]:.3g}. Change the units, or scale the columns."
    )


def first_cell(data: Data, test: Callable[[Array], Array], *, value: bool = False) -> str:
    """The first cell for which `test` holds: its row, and its column or its `value`."""
    xp, found = data.device.xp, ""
    for first, _, block, _ in data.blocks():
        if xp.any(hits := test(block)):
            row, column = np.argwhere(to_host(hits))[0].tolist()
            name = data.output.column_name(column)
            about = f" has {float(block[row, column])}" if value else f", {name}"
            where = "" if data.ranks is ALONE else f"rank {data.ranks.rank}, "
            found = where + data.output.row_name(first + row) + about
            break
    return next(filter(None, data.ranks.gather(found)))


def _as_matrix(
    X: Any, argument: str, columns: Sequence[Any] | None, may_be_empty: bool
) -> tuple[Any, OutputFormat]:
    X = streamed(X, columns, argument)
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"{argument} must be numbers, not {X!r}" + _READ * (argument == "X"))
    if hasattr(type(X), "condensed"):  # not the instance: a frame's columns are attributes too
        raise TypeError(f"{argument} must be rows of data: this method cannot work from distances")
    if hasattr(type(X), "toarray"):
        raise TypeError(f"{argument} is sparse; pass {argument}.toarray()")
    if (found := frames.as_frame(X, columns, argument)) is not None:
        frame, output = found
        values = frames.numbers(frame, argument)
    elif sources.is_on_disk(X):
        output, values = getattr(X, "_output", None) or OutputFormat(), X
        if columns is not None and output.columns not in (None, list(columns)):
            raise ValueError(f"{argument} has the columns {output.columns}, not {list(columns)}")
    else:
        output, values = OutputFormat(device_of(X)), native(X)
        if device_of(values) == HOST:
            values = _as_numpy(values, argument)
    if len(values.shape) not in (1, 2):
        raise ValueError(
            f"{argument} must be a table of rows and columns, not {len(values.shape)}-D"
        )
    if math.prod(values.shape) == 0 and not (may_be_empty and values.shape[0] == 0):
        raise ValueError(f"{argument} is empty: its shape is {tuple(values.shape)}")
    home, kinds = device_of(values), ("bool", "integral", "real floating")
    if not (values.dtype.kind in "biuf" if home == HOST else home.xp.isdtype(values.dtype, kinds)):
        raise TypeError(f"{argument} must hold real numbers, not {values.dtype} values")
    return values, output


def _as_numpy(X: Any, argument: str) -> HostArray:
    first = X[0] if isinstance(X, list | tuple) and X else X  # a list of masked rows has a mask too
    try:
        # A netCDF4 variable turns into a masked array, whose mask np.asarray would drop.
        values = np.ma.asanyarray(X) if isinstance(first, np.ma.MaskedArray) else np.asanyarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of {argument} differ in length") from error
    if values.dtype == object:
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{argument} must hold real numbers: {error}") from None
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.where(np.ma.getmaskarray(values), np.nan, values.data))
    return np.asarray(values)


def _as_floats(values: Array, argument: str) -> Array:
    device = device_of(values)
    if device == HOST:
        wanted = sources.float_type(values.dtype)
        if values.dtype != wanted or not values.flags.c_contiguous:
            memory.require_floats(values.size * wanted.itemsize, argument)
        return sources.read(values, ...)
    xp, matrix = device.xp, values[:, None] if values.ndim == 1 else values
    dtype = xp.float32 if values.dtype == xp.float32 else xp.float64
    if device.is_cuda:
        return xp.asarray(matrix, dtype=dtype, order="C")
    return xp.astype(matrix, dtype, copy=False)


def _among(
    ranks: Ranks, rows: Rows, output: OutputFormat, argument: str
) -> tuple[Rows, OutputFormat]:
    """One rank's share. An empty one takes its columns and precision from the others."""
    names = None if output.columns is None else list(output.columns)
    shares = ranks.gather((rows.n, rows.p, rows.dtype.name, names))
    filled = {rank: share[1:] for rank, share in enumerate(shares) if share[0]}
    if not filled:
        raise ValueError(f"{argument} is empty on every rank")
    leader = min(filled)
    for rank, form in filled.items():
        if form != filled[leader]:
            raise ValueError(
                f"{argument} must have the same columns and precision on every rank: (number, "
                f"type, names) is {filled[leader]} on rank {leader}, and {form} on rank {rank}"
            )
    if not rows.n:
        p, dtype, names = filled[leader]
        rows = Rows.of(rows.device.asarray(np.empty((0, p), dtype)))
        output = replace(output, columns=names)
    counts = [share[0] for share in shares]
    others = sum(counts) - rows.n
    return replace(rows, ranks=ranks, first=sum(counts[: ranks.rank]), others=others), output


def _bounds(rows: Rows) -> tuple[HostArray, HostArray, bool]:
    """Each column's least and greatest, NaN where it has no value, and whether any is missing."""
    low, high, has_missing = np.full(rows.p, np.inf), np.full(rows.p, -np.inf), False
    for part in rows.parts(rows.part_rows(bytes_per_row=10 * rows.p)):
        least, greatest, lacking = to_host(_kernels.for_columns(rows.device).bounds(part.rows))
        low, high = np.minimum(low, least), np.maximum(high, greatest)
        has_missing |= bool(lacking.any())
    lows, highs, any_missing = zip(*rows.ranks.gather((low, high, has_missing)), strict=True)
    low, high = np.min(lows, axis=0), np.max(highs, axis=0)
    return np.where(low > high, np.nan, low), np.where(low > high, np.nan, high), any(any_missing)


def _is_distance_matrix(data: Data) -> bool:
    if data.n != data.p or data.n < 3 or data.has_missing or data.low.min() < 0:
        return False
    xp, rounding = data.device.xp, math.sqrt(np.finfo(data.dtype).eps) * float(data.high.max())
    for first, last, block, _ in data.blocks():
        square = block[:, first:last]
        # Of a matrix that is too large to load, only the squares on the diagonal are compared.
        skew = block - data.values[:, first:last].T if data.resident else square - square.T
        if max(float(xp.max(xp.linalg.diagonal(square))), float(xp.max(xp.abs(skew)))) > rounding:
            return False
    return True
