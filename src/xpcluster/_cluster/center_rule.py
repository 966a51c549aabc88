"""Centres as a rule for rows, each of which joins the nearest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._core.blocks import block_size
from .._core.devices import HOST, Array, HostArray, all_to_host, to_host
from .._core.options import OptionError
from .._core.schema import check_keys, length, load_array, load_names, save_names
from .._inputs.arrays import Data, check_array, check_range
from .._kernels.metric import SQEUCLIDEAN


@dataclass(frozen=True, eq=False)
class CenterRule:
    centers: HostArray  # a tie goes to the first
    names: Sequence[Any] | None = None
    numbers: HostArray | None = None  # each centre's label, if that is not its position

    @classmethod
    def of(cls, fit: Any) -> Self:
        return fit._rule

    def predict(self, X: Any, device: str | None) -> Any:
        with self._checked(X, device) as data:
            return self.labels(data)

    def assign(self, frame: Any, *, device: str | None = None) -> tuple[HostArray, HostArray]:
        """Each row's cluster, and the distance to its centre."""
        with self._checked(frame, device) as data:
            points = self._points(data)

            def pairs(rows: Array) -> HostArray:
                return np.column_stack(all_to_host(*_nearest(data, rows, points)))

            nearest, squares = data.collect(pairs, HOST, self._part_rows(data)).T
        return self._numbers[nearest.astype(np.int64)], np.sqrt(squares)

    def labels(self, data: Data, counts: HostArray | None = None) -> Any:
        """Each row's cluster, in the form of the input. `counts` gains each centre's rows."""
        xp, k = data.device.xp, len(self.centers)
        # Labels for a table on disk could themselves fill the memory, so they are kept short.
        integer = np.min_scalar_type(-k - 1) if data.on_disk else np.int64
        points, numbers = self._points(data), data.device.asarray(self._numbers.astype(integer))

        def label(rows: Array) -> Array:
            nearest = _nearest(data, rows, points)[0]
            if counts is not None and data.n:  # an empty share gets a stand-in row
                present, amounts = all_to_host(*xp.unique_counts(nearest))
                counts[present] += amounts
            return xp.take(numbers, nearest)

        labels = data.collect(label, data.output.assembly_device, self._part_rows(data))
        return data.output.per_row(labels, "cluster")

    @contextmanager
    def _checked(self, X: Any, device: str | None) -> Iterator[Data]:
        data = check_array(X, columns=self.names, maybe_distances=False, stream=True)
        k, p = self.centers.shape
        if data.p != p:
            raise ValueError(f"X has {data.p} columns, and the fit has {p}")
        _check_range_with(data, self.centers, np.result_type(data.dtype, self.centers))
        with data.on(device, data.n * p * k, stream=True) as data:
            yield data

    @property
    def _numbers(self) -> HostArray:
        return np.arange(len(self.centers)) if self.numbers is None else self.numbers

    def _points(self, data: Data) -> Array:
        return data.device.asarray(self.centers.astype(np.result_type(data.dtype, self.centers)))

    def _part_rows(self, data: Data) -> int:
        if self.centers.itemsize <= data.dtype.itemsize:
            return data.part_rows(48)
        # Rows that must be widened go in blocks that stay in the cache.
        return min(data.part_rows(48 + 8 * data.p), 8 * block_size(data.p, data.device))

    def to_dict(self) -> dict[str, Any]:
        centers = self.centers[np.argsort(self._numbers)]
        return {"names": save_names(self.names), "centers": centers.tolist()}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        check_keys(stored, ("names", "centers"), "the rule")
        k, p = length(stored["centers"], "centers"), length(stored["centers"][0], "a centre")
        return cls(load_array(stored["centers"], (k, p), "centers"), load_names(stored["names"], p))


def given_centers(init: Any, data: Data, k: int) -> HostArray:
    given = check_array(init, argument="init", columns=data.output.columns, maybe_distances=False)
    if (given.n, given.p) != (k, data.p):
        raise OptionError(
            "init", f"must be {k} centres of {data.p} columns, not {given.n} x {given.p}"
        )
    centers = to_host(given.values)
    _check_range_with(data, centers, data.dtype)
    return centers.astype(data.dtype)


def _nearest(data: Data, rows: Array, points: Array) -> tuple[Array, Array]:
    rows = data.device.asarray(rows, points.dtype)
    return _kernels.at(data.device).nearest(rows, points, SQEUCLIDEAN)


def _check_range_with(data: Data, centers: HostArray, dtype: np.dtype[Any]) -> None:
    corners = np.vstack([data.low, data.high, centers])
    check_range(corners.min(axis=0), corners.max(axis=0), dtype, data.output)
