"""A fitted mixture as a rule for new rows, and its saved form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta, structs
from scipy.special import gammaln

from ..._core import memory, threads
from ..._core.devices import HOST, Array, Device, HostArray, to_host
from ..._core.options import spell
from ..._core.schema import (
    Distinct,
    Number,
    Positive,
    Saved,
    check,
    check_distinct,
    parse,
    save_names,
    shaped,
)
from ..._inputs.arrays import Data, first_cell
from .columns import Column, encode
from .em import EM
from .model import MixtureModel, Parameters
from .point_masses import PointMass


class _SavedPile(Saved):
    value: Number
    side: Literal[-1, 0, 1]
    bound: Number
    mean: Number
    variance: Annotated[float, Meta(ge=0, le=1e308)]


class _SavedColumn(Saved, tag_field="kind", tag="count"):
    pass


class _SavedCategorical(_SavedColumn, tag="categorical"):
    levels: Distinct


class _SavedContinuous(_SavedColumn, tag="continuous"):
    center: Number
    scale: Annotated[float, Meta(gt=1e-154, lt=1e154)]
    piles: list[_SavedPile]


class _SavedMixture(Saved):
    covariance: Literal["diagonal", "full"]
    names: Distinct | None
    columns: Annotated[
        list[_SavedColumn | _SavedCategorical | _SavedContinuous], Meta(min_length=1)
    ]
    proportions: Annotated[list[Positive], Meta(min_length=1)]
    means: list[list[Number]]
    variances: list[list[Number | list[Number]]]
    rates: list[list[Positive]]
    shares: list[list[Positive]]


class Placement(NamedTuple):
    """Each field is where the results for its data are assembled."""

    labels: Array  # -1 for a row with no value at all
    probabilities: Array
    log_density: Array  # in standard units, and without `log_factorials`


@dataclass(frozen=True, eq=False)
class MixtureRule:
    columns: tuple[Column, ...]
    names: Sequence[Any] | None
    full: bool
    parameters: Parameters  # a stack of one

    def predict(self, X: Any, device: str | None) -> Any:
        data, placed = self.apply(X, device)
        return data.output.per_row(placed.labels, "cluster")

    def assign(self, frame: Any, *, device: str | None = None) -> tuple[HostArray, HostArray]:
        """Each row's likeliest cluster, and minus its log density for each value that it has."""
        data, placed = self.apply(frame, device)
        with data.device.activate():
            constant = log_factorials(data, model_for(data, self.columns, self.full))
            values = np.maximum(to_host(values_per_row(data, HOST)), 1)
        return to_host(placed.labels), (constant - to_host(placed.log_density)) / values

    def apply(self, X: Any, device: str | None) -> tuple[Data, Placement]:
        data = encode(X, self.columns, self.names)
        with data.on(device, 4 * data.n * sum(field.size for field in self.parameters)) as data:
            return data, self.classify(data)

    def classify(self, data: Data) -> Placement:
        model, k = model_for(data, self.columns, self.full), self.parameters.proportions.shape[1]
        home, xp = data.output.assembly_device, data.output.assembly_device.xp
        memory.require_free(8 * data.n * (k + 3), home, "The probabilities", "Take fewer rows.")
        with home.activate():
            probabilities = home.empty((data.n, k), xp.float64)
            densities = home.empty((data.n,), xp.float64)
        with threads.serial_blas:
            for rows, shares, own in EM(model, data).posteriors(self.parameters):
                with home.activate():
                    probabilities[rows, :] = home.asarray(shares).T
                    densities[rows] = home.asarray(own)
        values = values_per_row(data, home)
        with home.activate():
            labels = xp.where(values > 0, xp.argmax(probabilities, axis=1), -1)
        return Placement(labels, probabilities, densities)

    def to_dict(self) -> dict[str, Any]:
        """Means and variances are in each column's standard units; piles are in its own."""
        return {
            "covariance": "full" if self.full else "diagonal",
            "names": save_names(self.names),
            "columns": list(map(_save_column, self.columns)),
            **{name: field[0].tolist() for name, field in self.parameters._asdict().items()},
        }

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        saved = parse(stored, _SavedMixture)
        check_distinct(saved.names, len(saved.columns), "names")
        columns, full = tuple(map(_load_column, saved.columns)), saved.covariance == "full"
        model = MixtureModel(columns, full=full, has_missing=False)
        return cls(columns, saved.names, full, _load_parameters(saved, model))


def model_for(data: Data, columns: Sequence[Column], full: bool) -> MixtureModel:
    model = MixtureModel(columns, full=full, has_missing=data.has_missing)
    if full and (cell := missing_measurement(data, model)):
        raise ValueError(
            f"X has a missing value (NaN or masked) in {cell}, and full covariance needs complete "
            f"continuous columns. Use {spell('covariance', 'diagonal')}, or drop or impute such "
            "rows."
        )
    return model


def missing_measurement(data: Data, model: MixtureModel) -> str | None:
    """The first cell of a continuous column that has no value, if there is one."""
    if not data.has_missing:
        return None
    xp = data.device.xp
    gaussian = data.device.asarray(np.isin(np.arange(data.p), model.continuous))
    if not any(xp.any(xp.isnan(block.rows) & gaussian) for block in data.blocks()):
        return None
    return first_cell(data, lambda block: xp.isnan(block) & gaussian)


def values_per_row(data: Data, device: Device) -> Array:
    if not data.has_missing:
        with device.activate():
            return device.full((data.n,), data.p, device.xp.int32)
    return data.collect(
        lambda rows: data.device.xp.count_nonzero(rows == rows, axis=1), device, 1 << 16
    )


def log_factorials(data: Data, model: MixtureModel) -> HostArray:
    """The part of each row's Poisson likelihood that no parameter affects."""
    total = np.zeros(data.n if len(model.counts) else 1)
    for j in model.counts.tolist():
        total += gammaln(np.nan_to_num(to_host(data.values[:, j])).astype(np.float64) + 1)
    return total


def _save_column(column: Column) -> dict[str, Any]:
    piles = [mass._asdict() for mass in column.point_masses]
    fields: dict[str, dict[str, Any]] = {
        "continuous": {"center": column.center, "scale": column.scale, "piles": piles},
        "categorical": {"levels": list(column.levels)},
    }
    return {"kind": column.kind, **fields.get(column.kind, {})}


def _load_column(saved: _SavedColumn) -> Column:
    if isinstance(saved, _SavedCategorical):
        check_distinct(saved.levels, len(saved.levels), "levels")
        return Column("categorical", tuple(saved.levels))
    if isinstance(saved, _SavedContinuous):
        piles = tuple(PointMass(*structs.astuple(pile)) for pile in saved.piles)
        return Column("continuous", (), saved.center, saved.scale, piles)
    return Column("count")


def _load_parameters(saved: _SavedMixture, model: MixtureModel) -> Parameters:
    k, c = len(saved.proportions), len(model.continuous)
    variances = (k, c, c) if model.full else (k, c)
    shapes = (k,), (k, c), variances, (k, len(model.counts)), (k, len(model.level_owner))
    fields = {
        name: shaped(getattr(saved, name), shape, name)[None]
        for name, shape in zip(Parameters._fields, shapes, strict=True)
    }
    loaded = Parameters(**fields)
    if model.full:
        symmetric = np.array_equal(loaded.variances, loaded.variances.swapaxes(-1, -2))
        check(symmetric, "variances", "symmetric")
        fields["variances"] = np.linalg.eigvalsh(loaded.variances)
    check((fields["variances"] > 0).all(), "variances", "positive")
    check(math.isclose(loaded.proportions.sum(), 1), "proportions", "shares of 1")
    totals = model.by_column(loaded.shares)[..., model.categorical]
    check(np.allclose(totals, 1), "shares", "shares of 1 within each column")
    with np.errstate(all="ignore"):
        check(np.isfinite(model.weights(loaded)).all(), "means and variances", "within range")
    return loaded
