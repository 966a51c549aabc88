"""Centres as a rule for rows, each of which joins the nearest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core import schema
from .._core.devices import HOST, Array, HostArray, all_to_host, to_host
from .._core.options import OptionError
from .._distance.metrics import spaces
from .._distance.space import Space
from .._distance.undefined import check_defined
from .._inputs.arrays import Data, check_array, check_range
from .._kernels.metric import SQEUCLIDEAN
from .common import label_type


class _SavedCenters(schema.Saved):
    names: schema.Distinct | None
    centers: list[list[schema.Number]]


@dataclass(frozen=True, eq=False)
class CenterRule:
    centers: HostArray  # a tie goes to the first
    names: Sequence[Any] | None = None
    numbers: HostArray | None = None  # each centre's label, if that is not its position
    metric: str = "euclidean"
    power: float | None = None
    allow_missing: bool = False

    def predict(self, X: Any, device: str | None) -> Any:
        with self._checked(X, device) as (space, points):
            return self._labels(space, points)

    def assign(self, frame: Any, *, device: str | None = None) -> tuple[HostArray, HostArray]:
        """Each row's cluster, and the distance to its centre."""
        with self._checked(frame, device) as (space, points):
            found = space.nearest(points, lambda *both: np.column_stack(all_to_host(*both)), HOST)
        distances = np.sqrt(found[:, 1]) if space.metric is SQEUCLIDEAN else found[:, 1]
        return self._numbers[found[:, 0].astype(np.int64)], distances

    def labels(self, data: Data, counts: HostArray | None = None) -> Any:
        """The clusters of the rows that were fitted. `counts` gains each centre's rows."""
        return self._labels(*self._squared(data), counts)

    def _labels(self, space: Space, points: Array, counts: HostArray | None = None) -> Any:
        xp, output = space.device.xp, space.output
        integer = label_type(space.source, len(self.centers))
        numbers = space.device.asarray(self._numbers.astype(integer))

        def label(nearest: Array, _: Array) -> Array:
            if counts is not None and space.n:  # no rows at all get a stand-in row
                present, amounts = all_to_host(*xp.unique_counts(nearest))
                counts[present] += amounts
            return xp.take(numbers, nearest)

        return output.per_row(space.nearest(points, label, output.assembly_device), "cluster")

    @contextmanager
    def _checked(self, X: Any, device: str | None) -> Iterator[tuple[Space, Array]]:
        data = check_array(
            X,
            columns=self.names,
            allow_missing=self.allow_missing,
            maybe_distances=False,
            stream=True,
        )
        k, p = self.centers.shape
        if data.p != p:
            raise ValueError(f"X has {data.p} columns, and the fit has {p}")
        if self.metric == "euclidean" and not (data.has_missing or np.isnan(self.centers).any()):
            _check_range_with(data, self.centers, np.result_type(data.dtype, self.centers))
            with data.on(device, data.n * p * k, stream=True) as data:
                yield self._squared(data)
            return
        tables = {"X": data.at(data.device), "the centres": self.centers}
        space, centers = spaces(tables, self.metric, allow_missing=True, p=self.power)
        with space.on(device, data.n * k) as space:
            check_defined(space, centers := centers.at(space.device), tuple(tables))
            yield space, centers.rows

    def _squared(self, data: Data) -> tuple[Space, Array]:
        points = np.ascontiguousarray(self.centers, np.result_type(data.dtype, self.centers))
        return Space(data, SQEUCLIDEAN, "sqeuclidean", data.output), data.device.asarray(points)

    @property
    def _numbers(self) -> HostArray:
        return np.arange(len(self.centers)) if self.numbers is None else self.numbers

    def to_dict(self) -> dict[str, Any]:
        centers = self.centers[np.argsort(self._numbers)]
        return {"names": schema.save_names(self.names), "centers": centers.tolist()}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        saved = schema.parse(stored, _SavedCenters)
        schema.check(saved.centers and saved.centers[0], "centers", "filled")
        k, p = len(saved.centers), len(saved.centers[0])
        schema.check_distinct(saved.names, p, "names")
        return cls(schema.shaped(saved.centers, (k, p), "centers"), saved.names)


def given_centers(init: Any, data: Data, k: int) -> HostArray:
    given = check_array(init, argument="init", columns=data.output.columns, maybe_distances=False)
    if (given.n, given.p) != (k, data.p):
        raise OptionError(
            "init", f"must be {k} centres of {data.p} columns, not {given.n} x {given.p}"
        )
    centers = to_host(given.values)
    _check_range_with(data, centers, data.dtype)
    return centers.astype(data.dtype)


def _check_range_with(data: Data, centers: HostArray, dtype: np.dtype[Any]) -> None:
    corners = np.vstack([data.low, data.high, centers])
    check_range(corners.min(axis=0), corners.max(axis=0), dtype, data.output)
