"""Lining up cluster labels, survey weights and PSUs with a table's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import OptionError, spell
from .._inputs.labels import check_labels, labels_of, order_of
from .._inputs.levels import by_cluster
from .._prepare.checks import Floats
from .._prepare.row_values import row_values, row_weights
from .design import PSUs, find_psus

OVERALL = "Overall"
MOST_GROUPS = 100


@dataclass(frozen=True)
class Groups:
    """The rows of each cluster, and how many rows are left out."""

    members: dict[Any, NDArray[np.intp]]  # by label
    weights: Floats | None
    unclustered: int
    weightless: int
    psus: PSUs | None = None

    def weights_of(self, rows: NDArray[np.intp]) -> Floats | None:
        return None if self.weights is None else self.weights[rows]


def find_groups(
    frame: pd.DataFrame, labels: Any, weights: Any, strata: Any = None, psu: Any = None
) -> Groups:
    psus = None
    if strata is not None or psu is not None:
        if weights is None:
            raise OptionError(
                "psu" if strata is None else "strata",
                f"needs {spell('weights')} too. If all rows were equally likely to be sampled, "
                "give each the weight 1.",
            )
        psus = find_psus(frame, strata, psu)
    given = row_values(frame, labels_of(labels), "labels")
    labelling = check_labels(given, order=None if isinstance(labels, str) else order_of(labels))
    clustered = labelling.codes >= 0
    unclustered, weightless, mass = int((~clustered).sum()), 0, None
    if weights is not None:
        mass = row_weights(frame, weights, clustered)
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
    return Groups(dict(zip(names, members, strict=True)), mass, unclustered, weightless, psus)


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
