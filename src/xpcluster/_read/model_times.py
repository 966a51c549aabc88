"""The times of WRF and CMAQ output, which have a variable for them and no coordinate."""

from typing import Any

import pandas as pd


def with_model_times(dataset: Any) -> Any:
    """With that variable as the coordinate of its first dimension, if it holds dates."""
    for name, read in ("Times", _of_wrf), ("TFLAG", _of_cmaq):
        stamps = dataset.variables.get(name)
        if stamps is None or not stamps.size or not stamps.dims or stamps.dims[0] in dataset.coords:
            continue
        if (times := read(stamps.values)) is not None and not times.hasnans:
            return dataset.drop_vars(name).assign_coords({stamps.dims[0]: times})
    return dataset


def _of_wrf(stamps: Any) -> pd.DatetimeIndex | None:
    if stamps.ndim != 1:
        return None
    return pd.to_datetime(stamps.astype(str), format="%Y-%m-%d_%H:%M:%S", errors="coerce")


def _of_cmaq(stamps: Any) -> pd.DatetimeIndex | None:
    """Each step has a YYYYDDD and an HHMMSS for each variable."""
    if stamps.ndim != 3 or stamps.shape[2] != 2:
        return None
    texts = [f"{day:07.0f} {time:06.0f}" for day, time in stamps[:, 0].tolist()]
    return pd.to_datetime(texts, format="%Y%j %H%M%S", errors="coerce")
