"""The cells of an xarray grid as rows, in C order, and values for those rows back on the grid."""

import itertools
import math
import re
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import memory
from .._core.devices import HostArray
from .._core.prose import listed

_TIME_NAMES = ("time", "t", "tstep", "date", "hour", "day", "month", "year")
_ALIGNED_ROWS = 1 << 20  # at a time


def is_xarray(value: Any, kind: str) -> bool:
    xarray = sys.modules.get("xarray")  # none of its objects exists until it is imported
    return xarray is not None and isinstance(value, getattr(xarray, kind))


@dataclass(frozen=True, eq=False)
class Grid:
    """It also serves as the index of rows that are too many to have one."""

    sizes: dict[Hashable, int]
    coordinates: Any  # a Dataset that has nothing else
    kept: HostArray | None = None  # which cells are rows, if not all are
    split: Hashable | None = None  # along which it is one rank's share, if that is known

    @property
    def dims(self) -> tuple[Hashable, ...]:
        return tuple(self.sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, cells: Any) -> Any:
        """The coordinates of some cells, as a pandas index; or of one, as a tuple."""
        import pandas as pd

        if isinstance(cells, int | np.integer):
            return self[cells : cells + 1][0]
        cells = np.arange(*cells.indices(len(self))) if isinstance(cells, slice) else cells
        codes, levels = zip(*(self.axis(dim).factorize() for dim in self.dims), strict=True)
        places = np.unravel_index(cells, self.shape) if len(cells) else [cells] * len(codes)
        codes = tuple(own[at] for own, at in zip(codes, places, strict=True))
        return pd.MultiIndex(levels, codes, names=self.dims, verify_integrity=False)

    def axis(self, dim: Hashable) -> Any:
        """A dimension's coordinate, or else positions along it."""
        import pandas as pd

        return self.coordinates.indexes.get(dim, pd.RangeIndex(self.sizes[dim]))

    @property
    def time(self) -> Hashable | None:
        """The dimension of dates, or else one that is named so."""
        dated = (dim for dim in self.dims if hasattr(self.axis(dim), "month"))
        named = (dim for dim in self.dims if str(dim).lower() in _TIME_NAMES)
        return next(itertools.chain(dated, named), None)

    def steps(self, dim: Hashable) -> Any:
        """A dimension's coordinate, or else dates that lie along it; or None."""
        import pandas as pd

        dates = (c for c in self.coordinates.coords.values() if c.dims == (dim,) and is_dated(c))
        found = next((pd.Index(each.values) for each in dates), None)
        return self.coordinates.indexes.get(dim, found)

    def positions(self, cells: HostArray, dim: Hashable) -> HostArray:
        """Where some cells lie along one dimension."""
        later = self.shape[self.dims.index(dim) + 1 :]
        return cells // math.prod(later) % self.sizes[dim]

    def cell_name(self, cell: int) -> str:
        places = zip(self.dims, self[int(cell)], strict=True)
        return f"the cell at {', '.join(f'{dim} {place}' for dim, place in places)}"

    def coordinate_of(self, kind: str) -> Any:
        """The "latitude" or the "longitude", or None."""
        return next((c for c in self.coordinates.coords.values() if is_position(c, kind)), None)

    def slab(self, dim: Hashable, span: slice) -> "Grid":
        coordinates = self.coordinates.isel({dim: span}, missing_dims="ignore")
        return Grid(self.sizes | {dim: span.stop - span.start}, coordinates, split=dim)

    def differing_dims(self, other: "Grid") -> list[Hashable]:
        """Those along which the size or any coordinate is not the same."""
        if self.dims != other.dims:
            return list(dict.fromkeys([*self.dims, *other.dims]))
        unequal = [dim for dim in self.dims if not self.axis(dim).equals(other.axis(dim))]
        for name, own in self.coordinates.variables.items():
            theirs = other.coordinates.variables.get(name)
            if own.dims and not {*own.dims} & {*unequal} and not own.equals(theirs):
                unequal += own.dims
        return unequal

    @staticmethod
    def joined(grids: Sequence["Grid"], dim: Hashable) -> "Grid":
        """Grids that follow each other along `dim`, and agree in the other dimensions."""
        import xarray

        first, each = grids[0], [grid.coordinates for grid in grids]
        coordinates = first.coordinates
        if dim in coordinates.dims:
            coordinates = xarray.concat(
                each, dim, "minimal", "minimal", "override", join="override"
            )
        return Grid(first.sizes | {dim: sum(grid.sizes[dim] for grid in grids)}, coordinates)

    @staticmethod
    def of_ranks(grids: Sequence["Grid"]) -> "Grid":
        """The whole, of which each rank has the next cells."""
        first, *others = grids = [grid for grid in grids if len(grid)] or grids[:1]
        differing = {dim for other in others for dim in first.differing_dims(other)}
        longer = (dim for dim in first.dims if dim in differing or first.sizes[dim] > 1)
        unnamed = (dim for dim in first.dims[:1] if not differing and first.steps(dim) is None)
        dim = next(itertools.chain(filter(None, [first.split]), unnamed, longer), first.dims[0])
        if differing - {dim}:
            raise ValueError(
                f"The ranks' grids differ in {listed(differing - {dim})}. Each rank must have a "
                f"part of one grid, split along its first dimension, {dim!r}."
            )
        whole = Grid.joined(grids, dim)
        steps = whole.steps(dim) if first.split is None else None
        if steps is not None and steps.nunique() < sum(g.steps(dim).nunique() for g in grids):
            raise ValueError(f"The ranks' grids overlap in {dim!r}, so cells would count twice.")
        return whole

    def keeping(self, kept: HostArray) -> "Grid":
        return self if kept.all() else replace(self, kept=kept)

    def array(self, values: HostArray, name: Hashable | None, columns: Any = None) -> Any:
        """A value for each row, or one for each of the `columns`, as a DataArray."""
        import xarray

        if self.kept is not None:
            blank = {"i": -1, "b": False, "f": np.nan}.get(values.dtype.kind)
            every = np.full(
                (len(self), *values.shape[1:]), blank, None if blank is None else values.dtype
            )
            every[self.kept], values = values, every
        more = {} if columns is None else {"column": list(columns)}
        coordinates = self.coordinates.assign_coords(more).coords
        cells = values.reshape(*self.shape, *values.shape[1:])
        return xarray.DataArray(cells, coordinates, (*self.dims, *more), name)

    def table(self, values: HostArray, columns: Any) -> Any:
        """Columns with names become the variables of a Dataset."""
        array = self.array(values, None, columns)
        return array.to_dataset("column") if all(isinstance(c, str) for c in columns) else array


def is_position(array: Any, kind: str) -> bool:
    """Whether it is the "latitude" or the "longitude", by the CF conventions or by name."""
    units = rf"degrees?_?{'n(orth)?' if kind == 'latitude' else 'e(ast)?'}"
    called = str(array.name).lower() in (kind, kind[:3]) or array.attrs.get("standard_name") == kind
    called |= bool(re.fullmatch(units, str(array.attrs.get("units")).lower()))
    return called and bool(array.dims) and array.dtype.kind in "iuf"


def is_dated(coordinate: Any) -> bool:
    units = (each.get("units") for each in (coordinate.encoding, coordinate.attrs))
    return coordinate.dtype.kind == "M" or any(" since " in str(each) for each in units)


def cell_edges(centers: HostArray) -> HostArray:
    """Halfway between centres that are in order, and as far beyond the ends."""
    if len(centers) == 1:
        return centers + np.array([-0.5, 0.5])
    middles = (centers[1:] + centers[:-1]) / 2
    return np.r_[2 * centers[0] - middles[0], middles, 2 * centers[-1] - middles[-1]]


def without_seam(longitudes: HostArray) -> HostArray:
    """A region that crosses 0 or 180 degrees may be stored as two, at either end of the range."""
    ordered = np.unique(longitudes[np.isfinite(longitudes)])
    if len(ordered) < 2:
        return longitudes
    gaps, around = np.diff(ordered), 360 - (ordered[-1] - ordered[0])
    if not 0 < 1.5 * around < gaps.max():
        return longitudes
    is_west = longitudes > ordered[gaps.argmax()]
    return longitudes - 360 * is_west if ordered[0] >= 0 else longitudes + 360 * ~is_west


def as_pandas(values: Any) -> Any:
    """A result on a grid as it would be for a frame, with a row for each cell."""
    if is_xarray(values, "Dataset"):
        return values.reset_coords(drop=True).to_dataframe([*values[next(iter(values))].dims])
    return values.to_series() if is_xarray(values, "DataArray") else values


def values_at(array: Any, index: Any, argument: str) -> HostArray:
    """A DataArray's value for each row of a grid. It may lack dimensions, as an area lacks time."""
    names = list(index[:0].names)
    if not {*array.dims} <= {*names}:
        if array.ndim == 1 and len(names) == 1:  # the rows are a frame's
            return array.values
        raise ValueError(f"{argument} has the dimensions {array.dims}, and the data {(*names,)}")
    if not all(array.get_index(dim).is_unique for dim in array.dims):
        if array.size == len(index):
            return array.transpose(*names).values.ravel()
        raise ValueError(f"{argument} cannot be lined up with the data, since a coordinate repeats")
    source, values = array.values, np.empty(len(index), array.dtype)
    for first, last in memory.spans(len(index), _ALIGNED_ROWS):
        cells, places = index[first:last], []
        for dim in array.dims:
            if hasattr(cells, "levels"):
                level = names.index(dim)
                at = array.get_index(dim).get_indexer(cells.levels[level])[cells.codes[level]]
            else:
                at = array.get_index(dim).get_indexer(cells)
            if (at < 0).any():
                raise ValueError(f"the coordinate {dim!r} of {argument} does not match the data's")
            places.append(at)
        values[first:last] = source[tuple(places)]
    return values
