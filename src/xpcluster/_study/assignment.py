"""The clusters of a new cohort."""

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.prose import counted
from .._core.ranks import joined
from .._core.types import Mirrored
from .labels import EXCLUDED, named, numbered, write_labels
from .output import staged_file
from .sources import Source


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assignment:
    """New rows in a study's clusters.

    Attributes
    ----------
    labels, named_labels, far
        For each input row: its cluster, as in `Study`, and whether it is far from every cluster.
        They are missing where the row was excluded.
    excluded
        How many rows were excluded, by reason.
    cautions
        Signs that this cohort is not like the study's, or that the rule is unfaithful.
    """

    excluded: pd.Series
    cautions: tuple[str, ...]
    _source: Source
    _labels: HostArray
    _far: HostArray
    _sizes: HostArray  # on all ranks
    _n_far: int
    _names: tuple[str, ...] | None

    @property
    def labels(self) -> Mirrored:
        return numbered(self._labels, self._source)

    @property
    def named_labels(self) -> Mirrored:
        names = self._names or [str(at + 1) for at in range(len(self._sizes))]
        return named(self._labels, self._source, names)

    @property
    def far(self) -> Mirrored:
        flags = pd.arrays.BooleanArray(self._far.copy(), self._labels == EXCLUDED)
        return self._source.per_row(flags, "far")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write each row's id, ``cluster``, any ``cluster_name`` and ``far`` (1 or 0) as CSV.

        A grid's go to NetCDF if the name ends in .nc. After `comm`, all ranks save together.
        """
        source = self._source
        with joined(source.ranks), ExitStack() as stack:
            if not source.ranks.rank:
                path = stack.enter_context(
                    staged_file(path, overwrite=overwrite, keep=source.files)
                )
            write_labels(Path(path), source, self._labels, len(self._sizes), self._names, self._far)

    def __repr__(self) -> str:
        names = self._names or range(1, len(self._sizes) + 1)
        sizes = (f"{name}: {size:,}" for name, size in zip(names, self._sizes, strict=True))
        lines = [
            f"Rows        {np.sum(self._sizes):,} of {self._source.total:,} assigned",
            *exclusion_lines(self.excluded),
            f"Sizes       {'; '.join(sizes)}",
            f"Far         {counted(self._n_far, 'row')} far from every cluster",
        ]
        return "\n".join([*lines, *(f"Caution     {caution}" for caution in self.cautions)])


def by_reason(excluded: Counter[str]) -> pd.Series:
    return pd.Series(dict(excluded.most_common()), dtype=np.int64)


def exclusion_lines(excluded: pd.Series) -> list[str]:
    if not len(excluded):
        return []
    lines = [f"  {count:,} with {why}" for why, count in fewer_reasons(excluded, 3).items()]
    total = counted(int(excluded.sum()), "row")
    return [f"Excluded    {total} for missing values", *(" " * 12 + line for line in lines)]


def fewer_reasons(excluded: pd.Series, most: int) -> dict[str, int]:
    if len(excluded) <= most + 1:
        return excluded.to_dict()
    others = int(excluded.iloc[most:].sum())
    return {**excluded.iloc[:most].to_dict(), "other missing values": others}
