"""From a metric's name and the user's rows to a `Space`."""

import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arguments import one_of
from .._core.devices import Array, HostArray, device_of, native, to_host
from .._core.options import OptionError
from .._core.ranks import ALONE, Ranks
from .._core.rows import Rows
from .._inputs import frames
from .._inputs.arrays import Data, check_array, check_range, first_cell
from .._kernels.metric import ANGULAR, Formula, Metric
from .space import Space

METRICS = (
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "correlation",
    "spearman",
    "braycurtis",
    "jaccard",
    "gower",
)
# These take the rows as they are, so they can be read from disk as they are needed.
PLAIN = METRICS[:5]
# These keep the rows as coordinates, by whose means clusters can be ordered.
ON_COORDINATES = (*PLAIN, "braycurtis")
# These compare amounts, or presence, which centring would destroy.
ON_AMOUNTS = ("braycurtis", "jaccard")
# In prose, where that is not the name with a capital.
TITLES = {
    "sqeuclidean": "squared Euclidean",
    "braycurtis": "Bray-Curtis",
    "cosine": "cosine",
    "correlation": "Pearson correlation",
    "spearman": "Spearman correlation",
}


def spaces(
    tables: dict[str, Any],
    name: str,
    *,
    allow_missing: bool,
    stream: bool = False,
    ranks: Ranks = ALONE,
    p: float | None = None,
    kinds: Any = None,
    weights: Any = None,
) -> list[Space]:
    """One space for each table, keyed by argument name, all in the same place and precision."""
    if isinstance(name, str) and name == "precomputed":
        raise ValueError("for precomputed distances, pass xc.Dissimilarity.from_square(D) as X")
    one_of(name, "metric", METRICS)
    for option, value, owner in (
        ("p", p, "minkowski"),
        ("kinds", kinds, "gower"),
        ("weights", weights, "gower"),
    ):
        if value is not None and name != owner:
            raise OptionError(option, f"applies to the metric {owner}, not to {name}")
    if ranks is not ALONE and name in ("gower", "braycurtis"):
        raise ValueError(f"the metric {name} cannot be used with comm")
    if name == "gower":
        return _gower(tables, kinds, weights)

    checked: list[Data] = []
    for argument, X in tables.items():
        data = check_array(
            X,
            argument=argument,
            allow_missing=allow_missing,
            columns=checked[0].output.columns if checked else None,
            maybe_distances=len(tables) == 1,
            stream=stream and name in PLAIN,
            ranks=ranks,
        )
        checked.append(data)
    _same_width([data.p for data in checked])
    metric = _kernel_metric(name, p, any(data.has_missing for data in checked))
    dtype = np.result_type(*(data.dtype for data in checked))
    if metric.formula in ANGULAR and metric.has_missing:
        dtype = np.dtype(np.float64)  # a product of two norms needs the range
    if metric.formula not in (*ANGULAR, Formula.GOWER):
        low = np.fmin.reduce([data.low for data in checked])
        high = np.fmax.reduce([data.high for data in checked])
        check_range(low * (name != "braycurtis"), high, dtype, checked[0].output)
        if metric.formula == Formula.MINKOWSKI and metric.power < 1:
            _check_root(metric.power, high - low, dtype)

    home = checked[0].device
    if name == "jaccard":
        table = np.repeat(np.array([1, 0], dtype), checked[0].p)
        metric = replace(metric, table=home.asarray(table))
    complete_angle = metric.formula in ANGULAR and not metric.has_missing
    measured = Metric(Formula.SQEUCLIDEAN) if complete_angle else metric
    built = []
    for argument, data in zip(tables, checked, strict=True):
        source: Rows = data
        if name not in PLAIN or (data.device, data.dtype) != (home, dtype):
            with data.device.activate():
                rows = home.asarray(
                    _rows(data, name, metric, argument), getattr(home.xp, dtype.name)
                )
            source = Rows(rows, home, dtype, data.on_disk, ranks, data.first, data.others)
        built.append(Space(source, measured, name, data.output))
    return built


def _kernel_metric(name: str, p: float | None, has_missing: bool) -> Metric:
    if name == "minkowski":
        p = 2 if p is None else p
        if not isinstance(p, numbers.Real) or not p > 0:
            raise OptionError("p", f"must be a positive number, not {p!r}")
        p = math.inf if p > 1e20 else p  # the same to the last digit, and float32 holds it
        name = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(p, name)
    return Metric(
        Formula["GOWER" if name == "jaccard" else name.upper()], has_missing, float(p or 2)
    )


def _check_root(power: float, spans: HostArray, dtype: np.dtype[Any]) -> None:
    """Below 1, Minkowski's power makes a distance up to columns ** (1 / power) times a span."""
    digits = math.log10(np.nan_to_num(spans).max(initial=1)) + math.log10(len(spans)) / power
    if digits > 0.45 * math.log10(np.finfo(dtype).max):  # their squares must add up too
        raise ValueError(f"with p = {power:g}, distances would overflow {dtype}. Raise p.")


def _rows(data: Data, name: str, metric: Metric, argument: str) -> Array:
    xp, values = data.device.xp, data.values
    if name == "braycurtis" and (data.low < 0).any():
        cell = first_cell(data, lambda cells: cells < 0)
        raise ValueError(
            f"braycurtis needs amounts of 0 or more, and {argument} is negative in {cell}"
        )
    if name == "jaccard":
        return xp.where(xp.isnan(values), values, xp.astype(values != 0, values.dtype))
    if metric.formula not in ANGULAR or (metric.has_missing and name == "spearman"):
        return values
    rows = xp.concat([_direction(block.rows, metric) for block in data.blocks()] or [values])
    if not metric.has_missing and xp.any(flat := xp.all(rows == 0, axis=1)):
        row = data.output.row_name(int(np.argmax(to_host(flat))))
        fault = "all zeros" if name == "cosine" else "constant"
        raise ValueError(
            f"{row} of {argument} is {fault}, so it has no {name} distance. Leave it out."
        )
    return rows


def _direction(rows: Array, metric: Metric) -> Array:
    """Complete rows as vectors whose squared distance is one minus their cosine."""
    xp = device_of(rows).xp
    rows = xp.astype(rows, xp.float64)
    if metric.formula == Formula.SPEARMAN:
        # Stable sorts break ties the same way up and down, so this is twice the centred mid-rank.
        up, down = (
            xp.argsort(xp.argsort(side, axis=1, stable=True), axis=1) for side in (rows, -rows)
        )
        rows = xp.astype(up - down, xp.float64)
    peak = xp.max(xp.where(xp.isnan(rows), 0.0, xp.abs(rows)), axis=1, keepdims=True)
    rows = rows / 2.0 ** xp.floor(xp.log2(xp.where(peak > 0, peak, 1.0)))  # squares cannot overflow
    if metric.has_missing:
        return rows
    if metric.formula == Formula.CORRELATION:
        rows = rows - rows[:, :1]  # a constant row becomes exactly zero
        rows = rows - xp.mean(rows, axis=1, keepdims=True)
    length = xp.sqrt(2 * xp.sum(rows * rows, axis=1, keepdims=True))
    return rows / xp.where(length > 0, length, 1.0)


def _gower(tables: dict[str, Any], kinds: Any, weights: Any) -> list[Space]:
    from . import gower  # it needs pandas

    mixed = [gower.as_mixed_frame(X, argument, len(tables) == 1) for argument, X in tables.items()]
    if len(mixed) == 2 and all(output.columns is not None for _, output in mixed):
        mixed[1] = frames.with_columns(mixed[1][0], mixed[0][0].columns, "B"), mixed[1][1]
    _same_width([frame.shape[1] for frame, _ in mixed])
    encoded, table = gower.encode(mixed, kinds, weights)
    home = device_of(native(next(iter(tables.values()))))
    metric = Metric(
        Formula.GOWER, any(np.isnan(rows).any() for rows in encoded), table=home.asarray(table)
    )
    return [
        Space(Rows.of(home.asarray(rows)), metric, "gower", output)
        for rows, (_, output) in zip(encoded, mixed, strict=True)
    ]


def _same_width(widths: list[int]) -> None:
    if len(set(widths)) > 1:
        raise ValueError(f"A has {widths[0]} columns, and B has {widths[1]}")
