"""Patterns in the clustered rows that are no measurements: fill values, copies and twins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._cluster.mixture.point_masses import point_mass_positions
from .._core.devices import HostArray
from .._prepare.record import Detection
from .._table1.derived import may_have_same_order, same_order
from .cohort import Cohort

_FEWEST_ROWS = 30  # to tell a pattern from chance
_FEWEST_VALUES = 8  # in a column of measurements
_FEWEST_IDENTICAL = 5
_MASS_SHARE = 0.05
_TWINS, _CANDIDATES = 0.995, 0.9  # correlations
_SCREENED_ROWS, _PAIRED_ROWS = 20_000, 2_000
_PAIRED_COLUMNS = 1_000  # at once with all others, so that memory is not in their square


@dataclass(frozen=True)
class IdenticalRows:
    """Rows that agree in every measurement, before any division, more than chance allows."""

    rows: int
    cluster: int | None  # if they are at least half of one...
    in_cluster: int = 0  # ...so many of them are in it...
    cluster_rows: int = 0  # ...of so many
    undetected: bool = False  # each value is a non-detect, or its column's least
    # A column and their value in it, which the fewest rows hold, and how many rows do.
    marker: tuple[str, float, int] = ("", 0.0, 0)

    @property
    def fills(self) -> bool:
        return self.in_cluster == self.cluster_rows


@dataclass(frozen=True, eq=False)
class Patterns:
    """All counts are of the rows shown."""

    mostly_filled: list[str]  # one value fills most of the column, and nothing marks it
    unmeasured: pd.DataFrame  # cells that hold a non-detect's substitute, or a divided fill value
    identical: list[IdenticalRows]
    twins: list[tuple[str, str]]


def find_patterns(cohort: Cohort, labels: HostArray) -> Patterns:
    """`labels` are those of the rows shown."""
    shown, columns = cohort.shown, cohort.measurements
    values = shown._undivided[cohort.numeric]
    unmeasured = shown._detection[cohort.numeric] != Detection.MEASURED
    if len(values) < _FEWEST_ROWS or not columns:
        return Patterns([], unmeasured, [], [])

    step, mostly_filled, varied = 1 + len(values) // _SCREENED_ROWS, [], []
    marked = unmeasured.copy()
    for column in columns:
        own = values[column.name]
        some = own.to_numpy()[::step]
        distinct, counts = np.unique(some[~np.isnan(some)], return_counts=True)
        if len(distinct) < _FEWEST_VALUES:
            continue
        if counts.max() <= counts.sum() / 2:
            varied.append(column.name)
        elif not marked[column.name].any():
            mostly_filled.append(column.name)
        if column.divide_by is not None:
            common = distinct[counts >= _MASS_SHARE * counts.sum()]
            masses = {*distinct[point_mass_positions(counts, counts.sum())]}
            filled = (masses & {*common}) | {*distinct[counts > counts.sum() / 2]}
            unmeasured[column.name] |= own.isin(filled - {0.0})  # 0 stays 0, whatever divides it
    return Patterns(
        mostly_filled,
        unmeasured,
        _identical(values, marked, labels) if len(varied) + len(mostly_filled) > 1 else [],
        _twins(shown.data.iloc[:: 1 + len(values) // _PAIRED_ROWS][cohort.numeric], varied),
    )


def _identical(
    values: pd.DataFrame, nondetects: pd.DataFrame, labels: HostArray
) -> list[IdenticalRows]:
    """The largest set of identical rows, and any other that is at least half of a cluster."""
    hashes = pd.util.hash_pandas_object(values, index=False, categorize=False).to_numpy()
    sets, counts = np.unique(hashes, return_counts=True)
    repeated = np.isin(hashes, sets[counts >= _FEWEST_IDENTICAL])
    if not repeated.any():
        return []
    inside = pd.DataFrame({"cluster": labels[repeated], "set": hashes[repeated]}).value_counts()
    sizes = np.bincount(labels.clip(0))
    candidates: list[tuple[int | None, np.uint64, int]] = [
        (int(cluster), key, int(count))
        for (cluster, key), count in inside.items()
        if cluster > 0 and count >= max(_FEWEST_IDENTICAL, sizes[cluster] / 2)
    ]
    if (largest := sets[counts.argmax()]) not in [key for _, key, _ in candidates]:
        candidates.append((None, largest, 0))

    found = []
    for cluster, key, in_cluster in candidates:
        members = hashes == key
        rows, row = int(members.sum()), values[members].iloc[0].dropna()
        holding = (values[row.index] == row).sum()
        by_chance = len(values) * np.prod((holding - rows + 1) / (len(values) - rows + 1))
        at_a_floor = (row == values[row.index].min()) & (holding > rows)
        low = bool((nondetects.loc[members, row.index].all() | at_a_floor).all())
        # Many people are below detection in everything, which matters only if they are a cluster.
        if len(row) > 1 and (cluster is not None if low else by_chance < 0.001 * rows):
            name = holding.idxmin()
            marker = name, float(row[name]), int(holding[name])
            size = 0 if cluster is None else int(sizes[cluster])
            found.append(IdenticalRows(rows, cluster, in_cluster, size, low, marker))
    return found


def _twins(data: pd.DataFrame, varied: list[str]) -> list[tuple[str, str]]:
    """Pairs of columns that are one measurement: in proportion, or in order up to rounding."""
    values, names, is_varied = data.to_numpy(float), list(data.columns), data.columns.isin(varied)
    scores = np.nan_to_num(values - data.mean().to_numpy(float))
    with np.errstate(invalid="ignore", divide="ignore"):
        scores /= np.linalg.norm(scores, axis=0)
    twins = []
    for first in range(0, len(names), _PAIRED_COLUMNS):
        block = slice(first, first + _PAIRED_COLUMNS)
        alike = np.triu(np.abs(scores[:, block].T @ scores), first + 1)
        close = alike > np.where(is_varied[block, None] & is_varied, _CANDIDATES, _TWINS)
        # One far row makes any two columns correlate, so the order must agree too.
        left, right = (np.flatnonzero(close.any(axis=axis)) for axis in (1, 0))
        ordered = may_have_same_order(data.iloc[:, first + left], data.iloc[:, right])
        for i, j in np.argwhere(close[np.ix_(left, right)] & ordered):
            a, b = first + left[i], right[j]
            if same_order(values[:, a], values[:, b]):
                twins.append((names[a], names[b]))
    return twins
