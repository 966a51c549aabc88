"""Lining up cluster labels and survey weights with a table's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import OptionError
from .._inputs.columns import match
from .._inputs.labels import check_labels, labels_of, order_of
from .._inputs.levels import by_cluster
from .._prepare.checks import Floats, first_row

OVERALL = "Overall"
MOST_GROUPS = 100


@dataclass(frozen=True)
class Groups:
    """The rows of each cluster, and how many rows are left out."""

    members: dict[Any, NDArray[np.intp]]  # by label
    weights: Floats | None
    unclustered: int
    weightless: int

    def weights_of(self, rows: NDArray[np.intp]) -> Floats | None:
        return None if self.weights is None else self.weights[rows]


def find_groups(frame: pd.DataFrame, labels: Any, weights: Any) -> Groups:
    given = _aligned(frame, labels_of(labels), "labels")
    labelling = check_labels(given, order=None if isinstance(labels, str) else order_of(labels))
    clustered = labelling.codes >= 0
    unclustered, weightless, mass = int((~clustered).sum()), 0, None
    if weights is not None:
        stated = _aligned(frame, weights, "weights")
        mass = pd.to_numeric(stated, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if (wrong := clustered & ~(np.isfinite(mass) & (mass >= 0))).any():
            raise ValueError(
                f"The weight is {stated[wrong].iloc[0]} in {first_row(frame, wrong)}. "
                "Weights must be 0 or more; give 0 to leave a row out."
            )
        weightless = int((clustered & (mass == 0)).sum())
        clustered &= mass > 0

    codes = np.flatnonzero(np.bincount(labelling.codes[clustered]))
    names = labelling.clusters[codes].tolist()
    if len(names) > MOST_GROUPS:
        raise ValueError(
            f"labels has {len(names):,} distinct values, and a table holds at most {MOST_GROUPS} "
            "clusters. Pass the cluster of each row."
        )
    members = [np.flatnonzero(clustered & (labelling.codes == code)) for code in codes]
    return Groups(dict(zip(names, members, strict=True)), mass, unclustered, weightless)


def headings(labels: list[Any], names: Any) -> list[str]:
    """Return each cluster's heading, then Overall's."""
    names = [*map(str, by_cluster(names, labels, labels, "cluster_names")), OVERALL]
    if len(set(names)) < len(names):
        raise OptionError(
            "cluster_names",
            f"must give the {len(labels)} clusters a name each, all different, "
            f"and none {OVERALL!r}.",
        )
    return names


def _aligned(frame: pd.DataFrame, values: Any, option: str) -> pd.Series:
    if isinstance(values, str):
        return frame[values if values in frame else match(values, frame.columns, option)[0]]
    if not isinstance(values, pd.Series):
        if np.ndim(values) != 1:
            raise TypeError(
                f"{option} must be a Series, array or list with a value for each row, or a "
                f"column's name, not {type(values).__name__} with {np.ndim(values)} dimensions."
            )
        if len(values) != len(frame):
            raise ValueError(
                f"{option} has {len(values):,} values for {len(frame):,} rows. If rows were "
                "excluded, pass a Series with the index of the rows kept."
            )
        return pd.Series(values).set_axis(frame.index)
    if values.index.equals(frame.index):
        return values
    if not (values.index.is_unique and frame.index.is_unique):
        raise ValueError(
            f"{option} cannot be lined up with the table, because the index repeats. "
            "Reset the table's index before clustering."
        )
    if values.index.isin(frame.index).sum() < min(len(values), len(frame)):
        raise ValueError(
            f"The index of {option} does not match the table's. Keep the index that was "
            "clustered, or pass an array to match by position."
        )
    return values.reindex(frame.index)
