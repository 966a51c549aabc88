"""What each column of a table is to a mixture, and the table as a matrix of numbers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._core.devices import HOST, HostArray, device_of, to_host
from ..._core.ranks import ALONE, Ranks
from ..._core.sources import LazyArray
from ..._inputs import frames
from ..._inputs.arrays import Data, check_array, check_range
from ..._inputs.kinds import CATEGORIES, column_kinds
from ..._inputs.output_format import OutputFormat
from ..._inputs.streamed import streamed_unless_mixed
from .point_masses import PointMass, find_point_masses
from .resolution import UNIT_FLOOR, Floor, variance_floor
from .value_counts import MOST_VALUES, ValueCounts, count_values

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


def describe(
    X: Any, kinds: Any, device: str | None = None, ranks: Ranks = ALONE
) -> tuple[Data, tuple[Column, ...]]:
    """The table with its categories as codes, and its columns, which are sorted at `device`."""
    data, labels = _as_numbers(X, None, ranks=ranks)
    output, levels = data.output, _levels(data, labels)
    asked = column_kinds(kinds, range(data.p) if output.columns is None else output.columns)
    found, measured = {}, {}
    for j, kind in enumerate(asked):
        name = output.column_name(j)
        if np.isnan(data.low[j]):
            raise ValueError(f"{name} of X has no values. Leave it out.")
        if j in levels and kind in ("continuous", "count"):
            raise TypeError(f"{name} is said to be {kind}, so it must hold numbers")
        if j in levels:
            found[j] = _categorical(levels[j], kind, name)
        elif kind == "count":
            found[j] = Column("count")
        else:
            measured[j] = kind not in CATEGORIES
        if measured.get(j):
            alone = OutputFormat(columns=[j if output.columns is None else output.columns[j]])
            check_range(data.low[j : j + 1], data.high[j : j + 1], np.dtype(float), alone)
    with data.on(device, 0, stream=True) as there:
        for j, counted in zip(measured, count_values(there, measured), strict=True):
            found[j] = _numeric(counted, asked[j], output.column_name(j))
    columns = tuple(found[j] for j in range(data.p))
    return _coded(data, labels, columns), columns


def encode(X: Any, columns: Sequence[Column], names: Sequence[Any] | None) -> Data:
    """New rows, coded as the fit's were. A frame's columns are matched by name."""
    data, labels = _as_numbers(X, names, maybe_distances=False)
    if data.p != len(columns):
        raise ValueError(f"X has {data.p} columns, and the fit has {len(columns)}")
    for j, column in enumerate(columns):
        name = data.output.column_name(j)
        if column.kind != "categorical" and j in labels and (text := _plain(labels[j])):
            raise TypeError(f"{name} held numbers in the fit, and now holds {text[0]!r}")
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
    X: Any, names: Sequence[Any] | None, *, maybe_distances: bool = True, ranks: Ranks = ALONE
) -> tuple[Data, dict[int, pd.Index]]:
    """Checked rows, with text as codes; and the labels of those codes, by column."""
    labels: dict[int, pd.Index] = {}
    check = partial(check_array, allow_missing=True, stream=True, ranks=ranks)
    if (found := frames.as_frame(X := streamed_unless_mixed(X, names), names)) is None:
        data = check(X, maybe_distances=maybe_distances)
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
        data = check(frame, maybe_distances=maybe_distances and not labels)
        # A frame with no rows has been given the columns of the others.
        data = replace(data, output=output if data.n else replace(data.output, index=output.index))
    return data, labels


def _factorized(column: Any, name: str) -> tuple[HostArray, pd.Index]:
    held = pd.api.types.infer_dtype(column)
    if held not in ("string", "categorical", "boolean", "empty") and column.notna().any():
        raise TypeError(f"{name} of X holds {held} values. Convert it, or leave it out.")
    return pd.factorize(column, sort=True)


def _plain(labels: pd.Index) -> list[Any]:
    return [v if isinstance(v, str | int | float) else str(v) for v in labels.tolist()]


def _levels(data: Data, labels: dict[int, pd.Index]) -> dict[int, list[Any]]:
    """Of the columns that hold text, in the order that they would have in one frame."""
    pieces = defaultdict(list)
    for j, own in data.gather((j, own) for j, own in labels.items() if len(own)):
        pieces[j].append(own)
    joined = {j: first.append(rest) for j, (first, *rest) in pieces.items()}
    return {j: _plain(pd.factorize(each, sort=True)[1]) for j, each in joined.items()}


def _numeric(counted: ValueCounts, kind: str | None, name: str) -> Column:
    values = counted.values
    if kind in CATEGORIES and not counted.complete:
        raise _too_many_levels(name, f"over {MOST_VALUES:,}")
    two_valued = len(values) == 2 and counted.rows >= _FEWEST_FOR_BINARY
    if kind in CATEGORIES or (kind is None and two_valued):
        return _categorical(values.tolist(), kind, name)
    if len(values) == 1:
        return Column("continuous", center=float(values[0]), constant=True)
    moments = counted.moments()
    center, scale = moments.mean, moments.spread
    point_masses = find_point_masses(counted, scale**2)
    floor = variance_floor(counted, center, scale)
    return Column("continuous", (), center, scale, point_masses, floor)


def _categorical(levels: list[Any], kind: str | None, name: str) -> Column:
    if kind in ("binary", "asymmetric") and len(levels) > 2:
        raise ValueError(f"{name} is said to be {kind}, but has {len(levels)} values")
    if len(levels) > MOST_LEVELS:
        raise _too_many_levels(name, f"{len(levels):,}")
    return Column("categorical", tuple(levels))


def _too_many_levels(name: str, how_many: str) -> ValueError:
    return ValueError(
        f"{name} has {how_many} categories, and a mixture takes {MOST_LEVELS}. If it names the "
        "rows, make it the index; if it should hold numbers, convert it."
    )


def _coded(data: Data, labels: dict[int, pd.Index], columns: Sequence[Column]) -> Data:
    """Each category as its position among the column's levels, once read. Counts are checked."""
    if not (discrete := [j for j, each in enumerate(columns) if each.kind != "continuous"]):
        return data
    texts = {j: _plain(own) for j, own in labels.items()}
    code = partial(_codes, columns, texts)
    values = data.values if device_of(data.values) == HOST else to_host(data.values)
    on_host = replace(data, values=values, device=HOST)
    for first, _, rows, _ in on_host.parts(on_host.part_rows(24 * data.p + 64)):
        if (wrong := code(rows)[:, discrete] < 0).any():
            row, at = np.argwhere(wrong)[0].tolist()
            j = discrete[at]
            value = texts[j][int(rows[row, j])] if j in texts else float(rows[row, j])
            cell = f"{data.output.row_name(first + row)}, {data.output.column_name(j)}"
            raise ValueError(
                f"{value} in {cell} {_fault(columns[j])}. Correct it, or make it missing."
            )
    return replace(data, values=LazyArray(values, code, (data.n, data.p), data.dtype))


def _codes(columns: Sequence[Column], texts: dict[int, list[Any]], rows: HostArray) -> HostArray:
    """A value that its column cannot hold becomes negative."""
    coded = rows.copy()
    for j, column in enumerate(columns):
        if column.kind == "count":
            coded[rows[:, j] % 1 > 0, j] = -1
        elif column.kind == "categorical":
            codes, distinct = pd.factorize(rows[:, j])
            seen = [texts[j][int(code)] for code in distinct] if j in texts else distinct.tolist()
            position = {level: i for i, level in enumerate(column.levels)}
            coded[:, j] = np.array([*(position.get(level, -1) for level in seen), np.nan])[codes]
    return coded


def _fault(column: Column) -> str:
    if column.kind == "count":
        return "is not a count: a whole number, 0 or more, neither scaled nor logged"
    return f"is not among the fit's categories, {list(column.levels)}"
