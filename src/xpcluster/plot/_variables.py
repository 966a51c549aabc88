"""Columns of data on the host, and how far the clusters differ in each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arguments import whole_number
from .._core.devices import HostArray, to_host
from .._distance.moments import Moments
from .._distance.row_weights import weights_at
from .._inputs.arrays import check_array, check_weights
from ._groups import ClusterStyles
from ._plane import column_names


@dataclass(frozen=True, eq=False)
class Variables:
    values: HostArray
    names: list[str]
    index: Any
    weights: HostArray | None

    def columns(self) -> Iterator[HostArray]:
        """One at a time, so that a large table is never copied whole."""
        return (column.astype(np.float64) for column in self.values.T)


def check_variables(X: Any, weights: Any = None) -> Variables:
    data = check_array(X, allow_missing=True)
    names = column_names(data.output.columns, data.p)
    checked = check_weights(weights, data)
    weights = None if checked is None else weights_at(checked, slice(0, data.n))
    return Variables(to_host(data.values), names, data.output.index, weights)


def standard_means(variables: Variables, groups: ClusterStyles) -> HostArray:
    """Each cluster's mean, in standard deviations from the mean of all clustered rows, (p, k).

    It is NaN where a cluster has no value, and 0 in a constant column.
    """
    means = np.full((len(variables.names), groups.k), np.nan)
    clustered = groups.codes >= 0
    for row, column in zip(means, variables.columns(), strict=True):
        seen = clustered & ~np.isnan(column)
        values, codes = (column, groups.codes) if seen.all() else (column[seen], groups.codes[seen])
        weights = None if groups.weights is None else groups.weights[seen]
        moments = Moments.of(values, weights)
        values = (values / 2 - moments.mean / 2) / (moments.sd / 2 if moments.sd > 0 else 1)
        counts = np.bincount(codes, weights, groups.k)
        sums = np.bincount(codes, values if weights is None else values * weights, groups.k)
        np.divide(sums, counts, out=row, where=counts > 0)
    return means


def most_telling(means: HostArray, groups: ClusterStyles, top: int) -> tuple[HostArray, str]:
    """The `top` variables with the most variance between clusters, in their own order."""
    between = np.nansum(means**2 * groups.totals, axis=1)
    kept = np.sort(np.argsort(-between, kind="stable")[: whole_number(top, "top")])
    said = f"The {top} of {len(means):,} variables that differ most among the clusters."
    return kept, said if len(kept) < len(means) else ""
