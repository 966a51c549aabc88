"""NetCDF, HDF5 and Zarr files, alone or as the parts of one series."""

import mmap
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from .._core.extras import import_extra
from .._core.options import spell
from .._core.prose import listed
from .._core.sources import as_rows
from .._inputs.array_table import ArrayTable
from .._inputs.columns import matching
from .._inputs.files import is_zarr
from .._inputs.grid import is_dated, is_position
from .._inputs.gridded import GriddedTable, common_dims, grid_of, measured
from .._inputs.lazy_table import LazyTable
from .formats import errors_about
from .model_times import with_model_times

_PURPOSE = "Reading NetCDF, HDF5 and Zarr"


def open_grid(files: Sequence[Path], patterns: Any, group: Any, stack: ExitStack) -> LazyTable:
    """On the grid of the variables that `patterns` match. The `stack` closes the files."""
    if len(files) == 1 and (array := _bare_array(files[0], group)) is not None:
        return ArrayTable(as_rows(array))
    short = len({file.name for file in files}) == len(files)
    parts = {}
    for file in files:
        with errors_about(name := file.name if short else str(file)):
            parts[name] = stack.enter_context(_open(file, group))
            if not measured(parts[name]):
                raise ValueError(
                    f"It has no variables here. If they are in a group, name that with "
                    f"{spell('sheet')}."
                )
    first, *others = parts.values()
    if not others and len(names := measured(first)) == 1 and _is_plain_matrix(first[names[0]]):
        return ArrayTable(as_rows(first[names[0]]))
    return series_of(parts, patterns)


def series_of(parts: Mapping[str, Any], patterns: Any) -> GriddedTable:
    """Datasets, under the names of their files, in the order of their coordinates."""
    parts = {name: with_model_times(_with_positions(part)) for name, part in parts.items()}
    first = next(iter(parts.values()))
    names = {str(name): name for name in measured(first)}
    wanted = [names[name] for name in matching(patterns, names)] or list(names.values())
    dims = common_dims(first, wanted, f"Name those to cluster in {spell('columns')}.")
    if len(parts) == 1:
        return GriddedTable(parts, dims)
    _require_same_variables(parts)
    changing = []
    if (date := _scalar_date(first)) is not None:
        # Nothing but its values tells a variable from one such as an area, which each file repeats.
        changing = [
            name
            for name in wanted
            if not all(
                first.variables[name].equals(p.variables[name]) for p in [*parts.values()][1:]
            )
        ]
        dims = (date, *dims)
        parts = {
            n: p.assign_coords({date: p.variables[date].set_dims([date])}) for n, p in parts.items()
        }
    series = _series_dimension(parts, dims)
    return GriddedTable(_in_order(parts, dims, series), dims, series, changing)


def _with_positions(dataset: Any) -> Any:
    """A file of stations may have their positions as plain variables."""
    kinds, variables = ("latitude", "longitude"), dataset.data_vars.items()
    return dataset.set_coords([n for n, v in variables if any(is_position(v, k) for k in kinds)])


def _bare_array(path: Path, group: Any) -> Any:
    if not is_zarr(path):
        return None
    zarr = import_extra("zarr", _PURPOSE, "grids")
    with errors_about(path.name):
        found = zarr.open(path, mode="r", path=None if group is None else str(group))
        if isinstance(found, zarr.Array) and found.ndim not in (1, 2):
            raise ValueError("An array with no variables must be a table of rows and columns.")
    return found if isinstance(found, zarr.Array) else None


def _is_plain_matrix(array: Any) -> bool:
    """An HDF5 dataset of rows and columns, whose dimensions netCDF has to invent."""
    return array.ndim == 2 and all(str(dim).startswith("phony_dim") for dim in array.dims)


def _open(path: Path, group: Any) -> Any:
    xarray = import_extra("xarray", _PURPOSE, "grids")
    # Each file's fill values and packing are undone as it is read.
    options = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}
    options |= {"cache": False, "group": None if group is None else str(group)}  # type: ignore[dict-item]
    if is_zarr(path):
        import_extra("zarr", _PURPOSE, "grids")
        dataset = xarray.open_dataset(path, engine="zarr", consolidated=False, **options)
        # A store lists its arrays in no fixed order.
        variables, coordinates = (
            dict(sorted(each.variables.items())) for each in (dataset.data_vars, dataset.coords)
        )
        dataset = xarray.Dataset(variables, coordinates)
    else:
        _require_whole(path)
        dataset = xarray.open_dataset(path, engine="netcdf4", **options)
    for name, coordinate in list(dataset.coords.items()):
        if coordinate.ndim < 3:
            # A time that has no calendar, such as one in months, stays a number.
            with suppress(ValueError, OverflowError):
                alone = xarray.Dataset(coords={name: coordinate.variable})
                dataset.coords[name] = (
                    xarray.decode_cf(alone, decode_timedelta=False).variables[name].load()
                )
    return dataset


def _require_whole(path: Path) -> None:
    """netCDF reads the lost end of a classic file as zeros, unless it reads from memory."""
    netcdf = import_extra("netCDF4", _PURPOSE, "grids")
    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        with netcdf.Dataset("mapped", memory=mapped) as dataset:
            dataset.set_auto_maskandscale(False)
            for variable in filter(lambda each: each.size, dataset.variables.values()):
                variable[(-1,) * variable.ndim]
    except (OSError, RuntimeError, IndexError):
        raise ValueError("It is shorter than its header says. Copy or download it again.") from None


def _scalar_date(part: Any) -> Hashable | None:
    """A file for each day may have its date as a scalar."""
    dates = [name for name, each in part.coords.items() if is_dated(each)]
    return dates[0] if len(dates) == 1 and not part[dates[0]].dims else None


def _require_same_variables(parts: Mapping[str, Any]) -> None:
    (name, first), *others = parts.items()
    for other, part in others:
        if unshared := {*map(str, first.variables)} ^ {*map(str, part.variables)}:
            raise ValueError(
                f"The files have different variables: only one of {name} and {other} has "
                f"{listed(sorted(unshared))}. Name only the files that are parts of one series."
            )
        for key, variable in first.variables.items():
            own, theirs = ((v.dims, v.attrs.get("units")) for v in (variable, part.variables[key]))
            if own != theirs:
                raise ValueError(
                    f"The variable {key!r} differs between the files: its dimensions and units are "
                    f"{own} in {name}, and {theirs} in {other}."
                )


def _series_dimension(parts: Mapping[str, Any], dims: Sequence[Hashable]) -> Hashable:
    (name, first), *others = parts.items()
    grid = grid_of(first, dims)
    differing = {other: grid.differing_dims(grid_of(part, dims)) for other, part in others}
    along = [dim for dim in dims if any(dim in own for own in differing.values())]
    # With no coordinate, files look alike along the dimension that they follow each other in.
    growing = [
        dim for dim in dims if dim == grid.time or dim in first.encoding.get("unlimited_dims", ())
    ]
    candidates = [dim for dim in growing if dim in along or grid.steps(dim) is None]
    if (series := next(iter([*candidates, *along, *growing]), None)) is None:
        raise ValueError(
            f"{name} and the other files have the same coordinates, and no time that puts them in "
            "order. Join them with xarray.concat, and give analyze the Dataset."
        )
    for other, own in differing.items():
        if unlike := [dim for dim in own if dim != series]:
            raise ValueError(
                f"The files are on different grids: {listed(dict.fromkeys(unlike))} is not the "
                f"same in {name} and {other}. The parts of a series may differ only in {series!r}."
            )
    return series


def _in_order(
    parts: Mapping[str, Any], dims: Sequence[Hashable], series: Hashable
) -> dict[str, Any]:
    steps = {
        name: grid_of(part, dims).steps(series)
        for name, part in parts.items()
        if part.sizes[series]
    }
    if not steps or any(own is None for own in steps.values()):
        return dict(parts)
    order = sorted(steps, key=lambda name: steps[name].min())
    for before, after in pairwise(order):
        if steps[after].min() <= steps[before].max():
            raise ValueError(
                f"{before} and {after} overlap in {series!r}, from {steps[after].min()}. Name only "
                "files that follow each other, as the parts of one series."
            )
    falling = (
        all(own.is_monotonic_decreasing for own in steps.values())
        and max(map(len, steps.values())) > 1
    )
    return {name: parts[name] for name in order[:: -1 if falling else 1]}
