"""What each column of a table is to a mixture, and the table as a matrix of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.devices import Array, HostArray, choose, device_of, to_host
from ..._inputs import frames
from ..._inputs.arrays import Data, check_array, check_range
from ..._inputs.kinds import CATEGORIES, column_kinds
from ..._inputs.output_format import OutputFormat
from .point_masses import PointMass, find_point_masses
from .resolution import UNIT_FLOOR, Floor, even_floor, is_recurring, usual_step, variance_floor

MOST_LEVELS = 100
_NUMBERS = ("floating", "integer", "mixed-integer-float")
# Two distinct numbers among fewer than this may be chance.
_FEWEST_FOR_BINARY = 10


@dataclass(frozen=True)
class Column:
    kind: str  # continuous, categorical or count
    levels: tuple[Any, ...] = ()
    # A continuous column is modelled in standard units.
    center: float = 0.0
    scale: float = 1.0
    point_masses: tuple[PointMass, ...] = ()
    floor: Floor = UNIT_FLOOR  # the least variance of a cluster
    constant: bool = False

    @property
    def free_parameters(self) -> int:
        """In one cluster, covariances aside."""
        free = {"continuous": 2, "count": 1, "categorical": len(self.levels) - 1}
        return 0 if self.constant else free[self.kind]


def describe(X: Any, kinds: Any, device: str | None = None) -> tuple[Data, tuple[Column, ...]]:
    """The table with its categories as codes, and its columns, which are sorted at `device`."""
    data, labels = _as_numbers(X, None)
    target = choose(device, data.device, 0)
    output = data.output
    asked = column_kinds(kinds, range(data.p) if output.columns is None else output.columns)

    def one(j: int) -> Column:
        name = output.column_name(j)
        if np.isnan(data.low[j]):
            raise ValueError(f"{name} of X has no values. Leave it out.")
        if j in labels and asked[j] in ("continuous", "count"):
            raise TypeError(f"{name} is said to be {asked[j]}, so it must hold numbers")
        if j not in labels and asked[j] in (None, "continuous"):
            alone = OutputFormat(columns=[j if output.columns is None else output.columns[j]])
            check_range(data.low[j : j + 1], data.high[j : j + 1], np.dtype(float), alone)
        with target.activate():
            values = target.asarray(data.values[:, j], target.xp.float64)
            seen = values[values == values] if data.has_missing else values
            return _column(seen, labels.get(j), asked[j], name)

    columns = tuple(map(one, range(data.p)))
    return _coded(data, labels, columns), columns


def encode(X: Any, columns: Sequence[Column], names: Sequence[Any] | None) -> Data:
    """New rows, coded as the fit's were. A frame's columns are matched by name."""
    data, labels = _as_numbers(X, names, maybe_distances=False)
    if data.p != len(columns):
        raise ValueError(f"X has {data.p} columns, and the fit has {len(columns)}")
    for j, column in enumerate(columns):
        name = data.output.column_name(j)
        if labels.get(j) and column.kind != "categorical":
            raise TypeError(f"{name} held numbers in the fit, and now holds {labels[j][0]!r}")
        reach = max(float(data.high[j]) - column.center, column.center - float(data.low[j]))
        if reach > 1e100 * column.scale:
            raise ValueError(
                f"{name} is so far from the fit that it would overflow. Check its unit."
            )
    return _coded(data, labels, columns)


def is_mixed(X: Any) -> bool:
    """Whether `X` is a frame with a column that does not hold numbers."""
    found = frames.as_frame(X)
    return found is not None and any(t.kind not in "biuf" for t in found[0].infer_objects().dtypes)


def _as_numbers(
    X: Any, names: Sequence[Any] | None, *, maybe_distances: bool = True
) -> tuple[Data, dict[int, list[Any]]]:
    """Checked rows, with text as codes; and the labels of those codes, by column."""
    labels: dict[int, list[Any]] = {}
    if (found := frames.as_frame(X, names)) is None:
        data = check_array(X, allow_missing=True, maybe_distances=maybe_distances)
    else:
        frame, output = found
        frame = frame.infer_objects().copy(deep=False)
        for j in range(frame.shape[1]):
            if frame.dtypes.iloc[j].kind in "iuf":
                continue
            column = frame.iloc[:, j]
            if pd.api.types.infer_dtype(column) in _NUMBERS:  # objects, because of None or pd.NA
                frame.isetitem(j, column.to_numpy(np.float64, na_value=np.nan))
            else:
                codes, labels[j] = _factorized(column, output.column_name(j))
                frame.isetitem(j, np.where(codes < 0, np.nan, codes))
        data = check_array(
            frame, allow_missing=True, maybe_distances=maybe_distances and not labels
        )
        data = replace(data, output=output)
    with data.device.activate():
        return data.at(data.device), labels


def _factorized(column: Any, name: str) -> tuple[HostArray, list[Any]]:
    held = pd.api.types.infer_dtype(column)
    if held not in ("string", "categorical", "boolean", "empty") and column.notna().any():
        raise TypeError(f"{name} of X holds {held} values. Convert it, or leave it out.")
    codes, levels = pd.factorize(column, sort=True)
    return codes, [v if isinstance(v, str | int | float) else str(v) for v in levels.tolist()]


def _column(values: Array, labels: list[Any] | None, kind: str | None, name: str) -> Column:
    if kind == "count":
        return Column("count")
    xp, (distinct, counts) = device_of(values).xp, _distinct(values)
    levels = distinct.shape[0]
    two_valued = levels == 2 and values.shape[0] >= _FEWEST_FOR_BINARY
    if labels is not None or kind in CATEGORIES or (kind is None and two_valued):
        if kind in ("binary", "asymmetric") and levels > 2:
            raise ValueError(f"{name} is said to be {kind}, but has {levels} values")
        if levels > MOST_LEVELS:
            raise ValueError(
                f"{name} has {levels:,} categories, and a mixture takes {MOST_LEVELS}. If "
                "it names the rows, make it the index; if it should hold numbers, convert it."
            )
        return Column("categorical", tuple(labels or to_host(distinct).tolist()))
    if levels == 1:
        return Column("continuous", center=float(distinct[0]), constant=True)
    center, scale = to_host(xp.stack([xp.mean(values), xp.std(values)])).tolist()
    step = usual_step(distinct, scale)
    if not is_recurring(int(xp.max(counts)), values.shape[0]):
        return Column("continuous", (), center, scale, (), even_floor(step))
    distinct, counts = to_host(distinct), to_host(counts)
    point_masses = find_point_masses(distinct, counts, scale**2)
    floor = variance_floor(distinct, counts, center, scale, step)
    return Column("continuous", (), center, scale, point_masses, floor)


def _distinct(values: Array) -> tuple[Array, Array]:
    """With their counts, and in order, which the array API's `unique_counts` does not promise."""
    device = device_of(values)
    xp = device.xp
    ordered, end = xp.sort(values, stable=False), device.full((1,), True, xp.bool)
    (edges,) = xp.nonzero(xp.concat([end, ordered[1:] != ordered[: ordered.shape[0] - 1], end]))
    firsts = edges[: edges.shape[0] - 1]
    return xp.take(ordered, firsts), edges[1:] - firsts


def _coded(data: Data, labels: dict[int, list[Any]], columns: Sequence[Column]) -> Data:
    """Each category as its position among the column's levels. Counts are checked."""
    if all(column.kind == "continuous" for column in columns):
        return data
    values, output = np.array(to_host(data.values)), data.output
    for j, column in enumerate(columns):
        if column.kind == "continuous":
            continue
        own = values[:, j]
        if column.kind == "count":
            wrong = (own < 0) | (own % 1 > 0)
            fault = "is not a count: a whole number, 0 or more, neither scaled nor logged"
            codes, seen = np.arange(data.n), own.tolist()
        else:
            codes, distinct = pd.factorize(own)
            seen = [labels[j][int(code)] for code in distinct] if j in labels else distinct.tolist()
            position = {level: i for i, level in enumerate(column.levels)}
            values[:, j] = np.array([*(position.get(level, -1) for level in seen), np.nan])[codes]
            wrong, fault = own < 0, f"is not among the fit's categories, {list(column.levels)}"
        if wrong.any():
            row = int(np.argmax(wrong))
            cell = f"{output.row_name(row)}, {output.column_name(j)}"
            raise ValueError(
                f"{seen[codes[row]]} in {cell} {fault}. Correct it, or make it missing."
            )
    return replace(data, values=data.device.asarray(values))
