"""Mixed columns as numbers, so that Gower's distance is one formula for all of them.

Numeric and ordinal columns are mapped to [0, 1] and nominal ones to whole codes. Every column then
contributes ``min(|x - y|, 1)``.
"""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray, to_host
from .._core.options import OptionError, OptionTypeError
from .._inputs import frames
from .._inputs.arrays import check_array
from .._inputs.columns import for_each_column
from .._inputs.kinds import column_kinds
from .._inputs.output_format import OutputFormat


def as_mixed_frame(X: Any, argument: str, maybe_distances: bool) -> tuple[Any, OutputFormat]:
    if (found := frames.as_frame(X)) is None:
        if not _has_text(X):
            data = check_array(
                X, argument=argument, allow_missing=True, maybe_distances=maybe_distances
            )
            return pd.DataFrame(to_host(data.values)), data.output
        found = pd.DataFrame(X), OutputFormat()
    frame, output = found
    if frame.empty:
        raise ValueError(f"{argument} is empty: its shape is {frame.shape}")
    frame = frame.infer_objects()
    numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    if maybe_distances and numeric and len(frame) == frame.shape[1]:
        check_array(frame, argument=argument, allow_missing=True)  # which refuses a distance matrix
    return frame, output


def _has_text(X: Any) -> bool:
    try:
        return isinstance(X, list | tuple | np.ndarray) and np.asarray(X).dtype.kind in "OUS"
    except ValueError:  # rows of unequal length, which check_array reports
        return False


def encode(
    tables: list[tuple[Any, OutputFormat]], kinds: Any, weights: Any
) -> tuple[list[HostArray], HostArray]:
    """Each table's rows, on scales that they share, and the kernels' weights and floors."""
    first, output = tables[0]
    pooled = pd.concat([frame.set_axis(first.columns, axis=1) for frame, _ in tables])
    columns = [pooled.iloc[:, j] for j in range(pooled.shape[1])]
    names = [output.column_name(j) for j in range(len(columns))]
    asked = column_kinds(kinds, first.columns)
    chosen = [kind or _default_kind(columns[j], names[j]) for j, kind in enumerate(asked)]
    rows = np.column_stack([_codes(*each) for each in zip(columns, chosen, names, strict=True)])

    given = [1 if w is None else w for w in for_each_column(weights, first.columns, "weights")]
    if not all(isinstance(w, numbers.Real | np.bool_) for w in given):
        raise OptionTypeError("weights", f"must be numbers; got {given}")
    shares = np.array(given, float)
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.max() > 0):
        raise OptionError("weights", f"must be 0 or more, and not all 0; got {shares.tolist()}")
    # Two absences add up to 0, which is not above an asymmetric column's floor.
    floors = [0.0 if kind == "asymmetric" else -1.0 for kind in chosen]
    dtype = np.float32 if all(column.dtype == np.float32 for column in columns) else np.float64
    ends = np.cumsum([len(frame) for frame, _ in tables])[:-1]
    return np.split(rows.astype(dtype), ends), np.r_[shares / shares.max(), floors].astype(dtype)


def _default_kind(column: Any, name: str) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordinal" if column.cat.ordered else "categorical"
    held = pd.api.types.infer_dtype(column)
    if held == "boolean":
        return "asymmetric"  # as R's daisy takes logical columns
    if held in ("floating", "integer", "mixed-integer-float", "integer-na", "decimal", "empty"):
        return "continuous"
    if held == "string":
        return "categorical"
    raise TypeError(f"{name} holds {held} values. Convert it, leave it out, or name it in kinds=.")


def _codes(column: Any, kind: str, name: str) -> HostArray:
    if kind in ("categorical", "binary"):
        codes, levels = pd.factorize(column)
        if kind == "binary" and len(levels) > 2:
            raise ValueError(f"{name} is said to be binary, but has {len(levels)} values")
        return np.where(codes < 0, np.nan, codes)
    if kind == "ordinal" and isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.codes.where(column.notna())
    elif kind == "ordinal":
        column = pd.Series(_numbers(column, kind, name)).rank(method="dense")
    values = _numbers(column, kind, name)
    seen = values[~np.isnan(values)]
    if kind == "asymmetric":
        if not np.isin(seen, (0, 1)).all():
            raise ValueError(f"{name} is said to be asymmetric, so it must hold 0 (absent) and 1")
        return values
    if not len(seen):
        return values
    # Halving first cannot overflow.
    return (values / 2 - seen.min() / 2) / (seen.max() / 2 - seen.min() / 2 or 1.0)


def _numbers(column: Any, kind: str, name: str) -> HostArray:
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    try:
        values = column.to_numpy(na_value=np.nan, dtype=None if column.dtype == object else float)
        values = values.astype(np.float64)
    except (TypeError, ValueError):
        remedy = "an ordered category" if kind == "ordinal" else "numbers"
        raise TypeError(f"{name} is said to be {kind}, so it must hold {remedy}") from None
    if np.isinf(values).any():
        raise ValueError(f"{name} has an infinite value in row {column.index[np.isinf(values)][0]}")
    return values
