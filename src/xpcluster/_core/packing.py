"""The fill values and packing that HDF5, netCDF and Zarr arrays declare, by the CF conventions."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .devices import HostArray


def unpacker(table: Any, fill: float | None = None) -> Callable[[HostArray], HostArray]:
    """From a table's stored rows, as floats, to what they mean: NaN if missing, and unpacked.
    `fill` is a further value that is missing."""
    attrs, stored = getattr(table, "attrs", {}), np.dtype(table.dtype)
    declared = _attribute(attrs, "_FillValue"), _attribute(attrs, "missing_value")
    fills = np.concatenate([*declared, _unwritten(table), [] if fill is None else [float(fill)]])
    scale, offset = _attribute(attrs, "scale_factor"), _attribute(attrs, "add_offset")
    limits = np.array([*_attribute(attrs, "valid_range"), np.nan, np.nan][:2])
    for end, name in enumerate(("valid_min", "valid_max")):
        limits[end] = next(iter(_attribute(attrs, name)), limits[end])
    # A range is in the stored units, unless it is in floats while they are integers.
    names = {"valid_range", "valid_min", "valid_max"} & set(attrs)
    in_floats = any(np.asarray(attrs[name]).dtype.kind == "f" for name in names)
    encoding = getattr(table, "encoding", {})
    if {"scale_factor", "add_offset"} & set(encoding):
        # xarray has unpacked the values, and left their range as it was.
        step, whole = encoding.get("scale_factor", 1), np.dtype(encoding.get("dtype")).kind != "f"
        if not (in_floats and whole):
            limits += np.array([-0.5, 0.5]) * whole  # so that rounding spares the ends
            limits = (limits * step + encoding.get("add_offset", 0))[:: 1 if step > 0 else -1]
    # netCDF 3 has no unsigned types, so it stores 200 as -56 and says so.
    unsigned = stored.kind == "i" and "true" in str(attrs.get("_Unsigned")).lower()

    def as_meant(values: HostArray) -> HostArray:
        return np.where(values < 0, values + 256.0**stored.itemsize, values) if unsigned else values

    if stored.kind == "f":  # an attribute may have more digits than the data
        with np.errstate(over="ignore"):
            fills, limits = fills.astype(stored), limits.astype(stored)
    fills, (low, high) = as_meant(fills), as_meant(limits)
    late = stored.kind != "f" and in_floats

    def unpack(rows: HostArray) -> HostArray:
        rows = as_meant(rows)
        values = rows * rows.dtype.type(scale[0]) if len(scale) else rows
        values = values + rows.dtype.type(offset[0]) if len(offset) else values
        judged = values if late else rows
        return np.where(np.isin(rows, fills) | (judged < low) | (judged > high), np.nan, values)

    is_plain = np.isnan([*fills, *scale, *offset, low, high]).all() and not unsigned
    return np.asarray if is_plain else unpack


def _attribute(attrs: Mapping[str, Any], name: str) -> HostArray:
    value = attrs.get(name)
    try:
        return np.asarray(() if value is None else value, dtype=float).ravel()
    except (TypeError, ValueError):
        if name == "_FillValue" and isinstance(value, str) and len(value) == 12:
            return np.frombuffer(base64.b64decode(value), "<f8")  # as xarray writes it to Zarr
        raise ValueError(f"the array's attribute {name} must be a number, not {value!r}") from None


def _unwritten(table: Any) -> list[float]:
    """The value of cells that were never written. 0 and 1 are ordinary, as in `zarr.ones`."""
    value = getattr(table, "fillvalue", getattr(table, "fill_value", None))
    return [] if value is None or value in (0, 1) else [float(value)]
