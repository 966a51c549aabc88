"""xarray Datasets as a table: their variables are its columns, and their cells its rows."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core import memory, sources
from .._core.chunks import tiles
from .._core.devices import HOST, HostArray
from .._core.packing import unpacker
from .._core.progress import track
from .._core.prose import listed
from .._core.ranks import ALONE, Ranks
from .._core.scratch import ScratchArray
from .grid import Grid, cell_edges, without_seam
from .lazy_table import BYTES_PER_CELL, LazyTable, StoredRows

# What netCDF leaves in a cell that was never written, unless the variable names its own fill.
_DEFAULT_FILLS = {"i2": 1 - 2**15, "i4": 1 - 2**31, "i8": 2 - 2**63}
_DEFAULT_FILLS |= {"u2": 2**16 - 1, "u4": 2**32 - 1, "u8": 2**64 - 2}
_DEFAULT_FILLS |= dict.fromkeys(("f4", "f8"), 15 * 2**119)
_AREA, _EARTH_RADIUS = "cell_area", 6371.0  # km


class GriddedTable(LazyTable):
    """One Dataset, or several that follow each other along the dimension `series`.

    The `changing` variables lack that dimension, but differ from one to the next.
    """

    def __init__(
        self,
        parts: Mapping[str, Any],
        dims: Sequence[Hashable],
        series: Hashable | None = None,
        changing: Sequence[Hashable] = (),
    ) -> None:
        self._parts, self._series = parts, dims[0] if series is None else series
        grids, first = [grid_of(part, dims) for part in parts.values()], next(iter(parts.values()))
        self.grid: Grid = grids[0] if len(grids) == 1 else Grid.joined(grids, series)
        if (
            _AREA not in first.variables
            and (len(parts) == 1 or series == self.grid.time)
            and (area := cell_areas(self.grid)) is not None
        ):
            self._parts = {name: part.assign_coords({_AREA: area}) for name, part in parts.items()}
            first, self.derived = next(iter(self._parts.values())), [_AREA]
        self._variables = [str(name) for name in measured(first)]
        on_grid = [n for n, v in first.variables.items() if v.dims and {*v.dims} <= {*dims}]
        self._keys = {str(name): name for name in sorted(on_grid, key=first.coords.__contains__)}
        self.columns = list(self._keys)
        self.off_grid = [name for name in self._variables if name not in self._keys]
        lacking = {
            name: {*dims} - {*first.variables[key].dims} - ({series} if key in changing else set())
            for name, key in self._keys.items()
        }
        self.coordinates = [
            name
            for name in self._keys
            if name not in self._variables or any(self.grid.sizes[dim] > 1 for dim in lacking[name])
        ]

    @property
    def variables(self) -> list[str]:
        return self._variables

    def __len__(self) -> int:
        return len(self.grid)

    def stored(self, columns: Sequence[str], ranks: Ranks = ALONE) -> StoredRows:
        """Ranks share out the first dimension that is longer than 1."""
        grid = self.grid
        dim = next((dim for dim, size in grid.sizes.items() if size > 1), grid.dims[0])
        region = {each: slice(0, size) for each, size in grid.sizes.items()}
        region[dim] = ranks.share(grid.sizes[dim])
        own = grid if ranks is ALONE else grid.slab(dim, region[dim])
        in_memory = memory.fits(len(own) * len(columns) * BYTES_PER_CELL, HOST)
        with track("reading", len(own) * len(columns), "values") as advance:
            copies = {}
            for name in columns:
                dtype = np.result_type(*(self._reader(p, name).dtype for p in self._parts.values()))
                allocate = np.empty if in_memory or dtype.hasobject else ScratchArray
                copy = allocate(own.shape, dtype)
                for place, values in self._tiles(name, region):
                    copy[place] = values
                    advance(values.size)
                copies[name] = copy.reshape(len(own))

        def read(columns: Sequence[str], step: int) -> Iterator[pd.DataFrame]:
            for first, last in memory.spans(len(own), step):
                yield pd.DataFrame({name: copies[name][first:last] for name in columns}, copy=False)

        return StoredRows(len(own), list(columns), read, own)

    def _reader(self, part: Any, name: str) -> "_Variable":
        return _Variable(part.variables[self._keys[name]])

    def _tiles(
        self, name: str, region: Mapping[Hashable, slice]
    ) -> Iterator[tuple[tuple[slice, ...], HostArray]]:
        """A variable's values, each tile with its place in the `region`."""
        start = 0
        for file, part in self._parts.items():
            variable = self._reader(part, name)
            origin = dict.fromkeys(region, 0) | {self._series: start}
            start += part.sizes[self._series]
            local = {
                dim: slice(
                    max(0, s.start - origin[dim]), min(part.sizes[dim], s.stop - origin[dim])
                )
                for dim, s in region.items()
            }
            if any(span.start >= span.stop for span in local.values()):
                continue
            for tile in tiles(variable.stored, [local[dim] for dim in variable.stored.dims]):
                spans = local | dict(zip(variable.stored.dims, tile, strict=True))
                try:
                    values = variable.read(tile, {d: s.stop - s.start for d, s in spans.items()})
                except MemoryError:
                    raise
                except Exception as error:  # each library has errors of its own for damage
                    raise ValueError(f"Cannot read {name!r} in {file}: {error}") from error
                shifts = (origin[dim] - region[dim].start for dim in region)
                pairs = zip(spans.values(), shifts, strict=True)
                yield tuple(slice(s.start + shift, s.stop + shift) for s, shift in pairs), values


class _Variable:
    """With its fill values missing and its packing undone, whether or not xarray did that."""

    def __init__(self, stored: Any) -> None:
        self.stored, self._unpack = stored, None
        self.dtype = stored.dtype if stored.dtype.kind in "biufmM" else np.dtype(object)
        if stored.dtype.kind in "iuf":
            named = "_FillValue" in stored.attrs or stored.encoding.get("_FillValue") is not None
            fill = None if named else _DEFAULT_FILLS.get(stored.dtype.str[1:])
            if (unpack := unpacker(stored, fill)) is not np.asarray:
                self._unpack, self.dtype = unpack, sources.float_type(stored.dtype)

    def read(self, tile: tuple[slice, ...], sizes: dict[Hashable, int]) -> HostArray:
        """Broadcast to `sizes`, and in their order."""
        part = self.stored[tile].to_base_variable().load()
        if self._unpack is not None:
            part = part.copy(data=self._unpack(part.values.astype(self.dtype, copy=False)))
        values = part.values.astype(str) if part.dtype.kind == "S" else part.values
        return type(part)(part.dims, values).set_dims(sizes).values


def measured(dataset: Any) -> list[Hashable]:
    """The data variables, without a coordinate's bounds or a projection's description."""
    variables = dataset.variables.values()
    bounds = {v.attrs.get(key) for v in variables for key in ("bounds", "climatology")}
    return [name for name, v in dataset.data_vars.items() if v.dims and name not in bounds]


def common_dims(dataset: Any, names: Sequence[Hashable], remedy: str) -> tuple[Hashable, ...]:
    """Those of the variable that has most. Any other may lack some, but have no further one."""
    if not names:
        raise ValueError("The dataset has no data variable with a dimension.")
    dims = {name: dataset.variables[name].dims for name in names}
    fullest = max(dims, key=lambda name: (len(dims[name]), [*dims.values()].count(dims[name])))
    if apart := [name for name in dims if not {*dims[name]} <= {*dims[fullest]}]:
        raise ValueError(
            f"The variables are not on one grid: {fullest!r} has the dimensions "
            f"{listed(dims[fullest])}, and {apart[0]!r} has {listed(dims[apart[0]])}. {remedy}"
        )
    return dims[fullest]


def grid_of(dataset: Any, dims: Sequence[Hashable]) -> Grid:
    # A projection is described by the attributes of a scalar.
    dataset = dataset.set_coords([n for n, v in dataset.data_vars.items() if is_projection(v)])
    others = [n for n, v in dataset.variables.items() if not {*v.dims} <= {*dims}]
    coordinates = dataset.drop_vars({*dataset.data_vars, *others}).drop_attrs(deep=False)
    return Grid({dim: dataset.sizes[dim] for dim in dims}, coordinates)


def cell_areas(grid: Grid) -> Any:
    """In square kilometres, of a grid in latitude and longitude. Cells reach
    halfway to their neighbours."""
    north, east = (grid.coordinate_of(kind) for kind in ("latitude", "longitude"))
    if north is None or east is None or not north.ndim == east.ndim == 1 or north.dims == east.dims:
        return None
    if min(north.size, east.size) < 2 or grid.time in (*north.dims, *east.dims):
        return None
    lat, lon = north.values.astype(float), without_seam(east.values.astype(float))
    if len({*np.sign(np.diff(lat))}) > 1 or abs(lat).max() > 90 or len({*lon}) < len(lon):
        return None
    widths = np.diff(cell_edges(np.sort(lon)))[lon.argsort().argsort()]
    bands = abs(np.diff(np.sin(np.radians(cell_edges(lat).clip(-90, 90)))))
    areas = _EARTH_RADIUS**2 * np.outer(bands, np.radians(widths))
    return (*north.dims, *east.dims), areas


def is_projection(variable: Any) -> bool:
    return not variable.dims and bool({"grid_mapping_name", "crs_wkt"} & {*variable.attrs})


def gridded(dataset: Any, wanted: Sequence[Any] | None = None) -> GriddedTable:
    """On the grid of the variables that are `wanted`, or else of all."""
    names = [
        name for name in (() if wanted is None else wanted) if name in dataset.variables
    ] or measured(dataset)
    dims = common_dims(dataset, names, 'Select some, as in dataset[["so4", "no3"]].')
    return GriddedTable({"the dataset": dataset}, dims)
