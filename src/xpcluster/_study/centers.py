"""The rule for methods that have none of their own: a new row joins the nearest cluster centre."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._cluster.center_rule import CenterRule
from .._core.devices import HostArray
from .._core.schema import Number, Positive, Saved, Share, check, parse, shaped
from .._distance.metrics import METRICS
from .._inputs.levels import levels_of
from .._prepare.recipe import Recipe


class _SavedNearest(Saved):
    metric: str
    power: Positive | None
    centers: list[list[Number]]
    ranges: list[Positive] | None
    shares: dict[str, dict[str, list[Share]]]


@dataclass(frozen=True, eq=False)
class NearestCenter:
    metric: str
    power: float | None
    centers: pd.DataFrame  # a row for each cluster, in the numeric columns
    ranges: HostArray | None  # Gower's, of the same columns, frozen
    shares: dict[str, pd.DataFrame]  # for each categorical column: cluster by category

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        labels: HostArray,
        means: pd.DataFrame,
        metric: str,
        power: float | None,
    ) -> "NearestCenter":
        """`means` are of all rows, of which `rows` may be a sample."""
        numeric = rows[means.columns]
        if metric == "jaccard":  # its centre has whatever most of the cluster has
            present = (numeric != 0).where(numeric.notna()).astype(float)
            means = (present.groupby(labels).mean().reindex(means.index) >= 0.5).astype(float)
        shares = {}
        for name in rows.columns.difference(means.columns, sort=False):
            counts = pd.crosstab(labels, _levels(rows[name]).to_numpy())
            counts = counts.reindex(means.index, fill_value=0)
            counts.loc[counts.sum(axis=1) == 0] = counts.sum().to_numpy()
            shares[name] = counts.div(counts.sum(axis=1), axis=0)
        widths = numeric.max() - numeric.min()
        ranges = widths.where(widths > 0, 1.0).to_numpy(float) if metric == "gower" else None
        if power is not None and power > 1e20:  # JSON has no infinity
            metric, power = "chebyshev", None
        return cls(metric, power, means, ranges, shares)

    def assign(self, frame: Any, *, device: str | None = None) -> tuple[HostArray, HostArray]:
        """Each row's nearest centre, from 0, and the distance to it."""
        if self.metric != "gower":
            centers, names = self.centers.to_numpy(), list(self.centers.columns)
            rule = CenterRule(centers, names, None, self.metric, self.power, allow_missing=True)
            return rule.assign(frame, device=device)
        distances = self._to_profiles(frame)
        return distances.argmin(axis=1), distances.min(axis=1)

    def _to_profiles(self, frame: pd.DataFrame) -> HostArray:
        """The mean over a row's columns of its difference from each centre.

        A number differs by a share of the frozen range, which may pass 1 for a far row. A category
        differs by the share of the cluster that is in other categories.
        """
        assert self.ranges is not None
        total = np.zeros((len(frame), len(self.centers)))
        for (name, centers), width in zip(self.centers.items(), self.ranges, strict=True):
            total += np.nan_to_num(abs(frame[[name]].to_numpy(float) - centers.to_numpy()) / width)
        for name, shares in self.shares.items():
            alike = shares.T.reindex(_levels(frame[name]).to_numpy(), fill_value=0.0).to_numpy()
            total += (1 - alike) * frame[[name]].notna().to_numpy()
        return total / frame.count(axis=1).to_numpy()[:, None]

    def to_dict(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "power": self.power,
            "centers": self.centers.to_numpy().tolist(),
            "ranges": None if self.ranges is None else self.ranges.tolist(),
            "shares": {name: table.to_dict("list") for name, table in self.shares.items()},
        }

    @classmethod
    def from_dict(cls, stored: Any, recipe: Recipe, k: int) -> "NearestCenter":
        numeric = [v.name for v in recipe.variables if not v.categorical]
        categorical, p = set(recipe.columns) - set(numeric), len(numeric)
        saved = parse(stored, _SavedNearest)
        gower, tables = saved.metric == "gower", saved.shares
        check(gower or (saved.metric in METRICS and not categorical), "metric", "the study's")
        check(saved.power is None or saved.metric == "minkowski", "power", "for minkowski only")
        check((saved.ranges is not None) == gower, "ranges", "for gower only")
        lengths = ({*map(len, table.values())} for table in tables.values())
        whole = tables.keys() == categorical and all(each == {k} for each in lengths)
        check(whole, "shares", f"{k} for each category of each categorical column")
        return cls(
            saved.metric,
            saved.power,
            pd.DataFrame(shaped(saved.centers, (k, p), "centers"), columns=numeric),
            None if saved.ranges is None else shaped(saved.ranges, (p,), "ranges"),
            {name: pd.DataFrame(table, dtype=float) for name, table in tables.items()},
        )


def _levels(column: pd.Series) -> pd.Series:
    """Categories as text, alike whether a file stores a code as 1 or as 1.0."""
    codes, levels = levels_of(column)
    return pd.Series(np.array([*map(str, levels), None], object)[codes], dtype=object)
