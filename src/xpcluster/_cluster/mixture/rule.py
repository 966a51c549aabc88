"""A fitted mixture as a rule for new rows, and its saved form."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta, structs
from scipy.special import gammaln

from ..._core import memory, threads
from ..._core.devices import Array, HostArray, all_to_host, to_host
from ..._core.options import spell
from ..._core.rows import Part, Rows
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
from ..common import label_type
from ..memberships import MembershipTable, lazy_source
from .columns import Column, encode
from .em import EM
from .model import MixtureModel, Parameters
from .point_masses import PointMass


class _SavedPointMass(Saved):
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
    piles: list[_SavedPointMass]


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
    labels: Array  # where the results are assembled; -1 for a row with no value at all
    probabilities: Any  # as the user gets them
    entropy: float  # of the probabilities of all the rows that have a value


@dataclass(frozen=True, eq=False)
class MixtureRule:
    columns: tuple[Column, ...]
    names: Sequence[Any] | None
    full: bool
    parameters: Parameters  # a batch of one

    def predict(self, X: Any, device: str | None) -> Any:
        with self._on(encode(X, self.columns, self.names), device) as data:
            labels = self._empty_labels(data)
            for block, shares, _ in self._posteriors(data):
                _fill_labels(labels, data, block, shares)
        return data.output.per_row(labels, "cluster")

    def predict_proba(self, X: Any, device: str | None) -> Any:
        given = encode(X, self.columns, self.names)
        source = lazy_source(given, self.k, "probabilities")
        with self._on(given, device) as data:
            return self.classify(data, source).probabilities

    def assign(self, frame: Any, *, device: str | None = None) -> tuple[HostArray, HostArray]:
        """Each row's likeliest cluster, and minus its log density for each value that it has."""
        with self._on(encode(frame, self.columns, self.names), device) as data:
            labels, scores = np.empty(data.n, np.int64), np.empty(data.n)
            for block, shares, densities in self._posteriors(data):
                own = _likeliest(data, block, shares), densities, _values_per_row(data, block)
                labels[block.span], densities, values = all_to_host(*own)
                constant = _log_factorials(block, self.columns)
                scores[block.span] = (constant - densities) / np.maximum(values, 1)
        return labels, scores

    def classify(self, data: Data, source: Any) -> Placement:
        """In one pass. `source` is the `lazy_source` of the probabilities."""
        labels, xp = self._empty_labels(data), data.device.xp
        table = MembershipTable(data, self.k, np.dtype(np.float64), source)

        def entropy(block: Part, shares: Array, _: Array) -> Array:
            table.fill(block.span, shares)
            own = _fill_labels(labels, data, block, shares)
            # No share is 0: see `_LEAST_LOG`.
            terms = xp.sum(shares * xp.log(shares), axis=0)
            return -xp.sum(xp.where(own >= 0, terms, 0.0), keepdims=True)

        total = to_host(data.sum(starmap(entropy, self._posteriors(data)), (1,))).item()
        return Placement(labels, table.result(partial(self._shares, data.has_missing)), total)

    @property
    def k(self) -> int:
        return self.parameters.proportions.shape[1]

    @contextmanager
    def _on(self, given: Data, device: str | None) -> Iterator[Data]:
        operations = 4 * given.n * sum(field.size for field in self.parameters)
        with given.on(device, operations, stream=True) as data, threads.serial_blas:
            yield data

    def _posteriors(self, data: Data) -> Iterator[tuple[Part, Array, Array]]:
        return EM(model_for(data, self.columns, self.full), data).posteriors(self.parameters)

    def _shares(self, has_missing: bool, rows: Rows) -> Iterator[tuple[slice, Array, Array]]:
        em = EM(MixtureModel(self.columns, full=self.full, has_missing=has_missing), rows)
        return (
            (block.span, u, densities) for block, u, densities in em.posteriors(self.parameters)
        )

    def _empty_labels(self, data: Data) -> Array:
        home, integer = data.output.assembly_device, label_type(data, self.k)
        memory.require_free(data.n * integer.itemsize, home, "The labels", "Take fewer rows.")
        with home.activate():
            return home.empty((data.n,), getattr(home.xp, integer.name))

    def to_dict(self) -> dict[str, Any]:
        """Means and variances are in each column's standard units; point masses are in its own."""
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
    own = any(xp.any(xp.isnan(block.rows) & gaussian) for block in data.blocks())
    if not any(data.gather([own])):
        return None
    return first_cell(data, lambda block: xp.isnan(block) & gaussian)


class Census(NamedTuple):
    """What every fit of a table has alike."""

    n: int  # rows that have any value
    log_factorials: float  # the part of the Poisson likelihood that no parameter affects

    @classmethod
    def of(cls, data: Data, columns: Sequence[Column]) -> Self:
        if not (data.has_missing or any(column.kind == "count" for column in columns)):
            return cls(data.total, 0.0)
        n, constant = 0, 0.0
        for block in data.blocks():
            n += int(data.device.xp.count_nonzero(_values_per_row(data, block)))
            constant += float(_log_factorials(block, columns).sum())
        return cls(data.span(n)[1], data.span(constant)[1])


def _values_per_row(data: Data, block: Part) -> Array:
    return data.device.xp.count_nonzero(block.rows == block.rows, axis=1)


def _log_factorials(block: Part, columns: Sequence[Column]) -> HostArray:
    total = np.zeros(block.last - block.first)
    for j in (j for j, column in enumerate(columns) if column.kind == "count"):
        total += gammaln(np.nan_to_num(to_host(block.rows[:, j])).astype(np.float64) + 1)
    return total


def _likeliest(data: Data, block: Part, shares: Array) -> Array:
    xp = data.device.xp
    labels = xp.argmax(shares, axis=0)
    return xp.where(_values_per_row(data, block) > 0, labels, -1) if data.has_missing else labels


def _fill_labels(labels: Array, data: Data, block: Part, shares: Array) -> Array:
    """Returns the block's own, on the device."""
    own, home = _likeliest(data, block, shares), data.output.assembly_device
    with home.activate():
        labels[block.span] = home.asarray(own, labels.dtype)
    return own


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
