"""Where and when each cluster of a grid occurs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core import memory
from .._core.devices import HostArray
from .._inputs.grid import Grid, without_seam
from .._inputs.lazy_table import block_rows
from .cohort import design_columns
from .labels import EXCLUDED
from .plan import Plan
from .sources import Source
from .survey import design_in

_MOST_PIXELS = 1000  # along each side of a map


@dataclass(frozen=True, eq=False)
class ClusterMap:
    """Either a raster, (y, x), or points with an x and a y each."""

    usual: HostArray  # the cluster that a place is in most often, and 0 if it is never in one
    x: pd.Series
    y: pd.Series
    over: list[Hashable]  # the dimensions along which that was counted
    steps: tuple[int, ...]  # one cell in so many is shown, along each dimension

    @property
    def is_thinned(self) -> bool:
        return max(self.steps) > 1


def find_map(source: Source, labels: HostArray, k: int) -> ClusterMap | None:
    """`labels` are those of all this rank's cells."""
    if (grid := source.grid) is None or (axes := _map_axes(grid)) is None:
        return None
    dims = list(dict.fromkeys(axis.dims[0] for axis in axes))
    most = _MOST_PIXELS if len(dims) > 1 else _MOST_PIXELS**2 // 10
    steps = {dim: -(-grid.sizes[dim] // most) for dim in dims}
    shape = [-(-grid.sizes[dim] // step) for dim, step in steps.items()]
    counts = np.zeros(k * np.prod(shape), np.int32)
    for first, last in memory.spans(source.n, block_rows(2)):
        cells = first + np.flatnonzero(labels[first:last] > 0)
        place, shown = labels[cells].astype(np.intp) - 1, np.ones(len(cells), bool)
        for (dim, step), size in zip(steps.items(), shape, strict=True):
            at = grid.positions(source.first + cells, dim)
            if step > 1:
                shown &= at % step == 0
                at //= step
            place = place * size + at
        np.add.at(counts, place[shown], np.int32(1))
    counts = source.ranks.sum(counts).reshape(k, *shape)
    usual = np.where(counts.any(axis=0), counts.argmax(axis=0) + 1, EXCLUDED).astype(np.int8)
    y, x = (pd.Series(a.values[:: steps[a.dims[0]]], name=_title(a)) for a in axes)
    over = [dim for dim, size in grid.sizes.items() if dim not in dims and size > 1]
    return ClusterMap(usual, x, y, over, tuple(steps.values()))


def _map_axes(grid: Grid) -> tuple[Any, Any] | None:
    """North and east: a coordinate each, along two dimensions or along one of places."""
    import xarray

    coordinates = grid.coordinates.coords
    north, east = (grid.coordinate_of(kind) for kind in ("latitude", "longitude"))
    if north is not None and east is not None and north.ndim == east.ndim == 1:
        east = east.copy(data=without_seam(east.values.astype(float)))
        return (north, east) if grid.time not in (*north.dims, *east.dims) else None
    # A projected grid is drawn in its own plane.
    dims = [dim for dim in (grid.dims if north is None else north.dims) if dim != grid.time][-2:]
    if len(dims) < 2:
        return None
    dims = dims[::-1] if str(dims[0]).lower() in ("x", "lon", "longitude") else dims
    y, x = (
        coordinates[dim]
        if dim in coordinates and coordinates[dim].dtype.kind in "iuf"
        else xarray.DataArray(np.arange(grid.sizes[dim]), dims=[dim], name=f"{dim} (position)")
        for dim in dims
    )
    return y, x


def _title(coordinate: Any) -> str:
    name, units = coordinate.attrs.get("long_name", coordinate.name), coordinate.attrs.get("units")
    return f"{name} ({str(units).replace('_', ' ')})" if units else str(name)


def find_shares(source: Source, labels: HostArray, k: int, plan: Plan) -> pd.DataFrame | None:
    """For each time, each cluster's share of the cells that are in one, or of their weight."""
    if (grid := source.grid) is None or (time := grid.time) is None or grid.sizes[time] < 2:
        return None
    totals = np.zeros(grid.sizes[time] * k)
    design = [*dict.fromkeys(design_columns(source.columns, plan).values())]
    spans: Any = ((slice(*span), None) for span in memory.spans(source.n, block_rows(2)))
    for span, block in source.blocks(design) if design else spans:
        cells, weights = np.flatnonzero(labels[span] > 0), None
        if design:
            weights = design_in(block, source.columns, plan)["weights"].to_numpy()[cells]
        place = (
            grid.positions(source.first + span.start + cells, time) * k + labels[span][cells] - 1
        )
        totals += np.bincount(place, weights, len(totals))
    totals = source.ranks.sum(totals).reshape(-1, k)
    every = totals.sum(axis=1, keepdims=True)
    shares = totals / np.where(every > 0, every, np.nan)
    return pd.DataFrame(shares, grid.axis(time).rename(time), range(1, k + 1))
