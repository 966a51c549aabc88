"""The clusters of a new cohort, and the CSV of labels that studies and assignments write."""

import codecs
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .._backend.places import HostArray
from .._backend.progress import track
from .._tables.columns import counted, listed
from .._tables.spreadsheet import write_csv
from .output import staged_file
from .sources import Source
from .wording import share

_MANY_FAR = 0.05  # five times the share of the study's own rows
_FAITHFUL = 0.95
_SHIFTED = 2.0  # standard deviations


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """New rows in a study's clusters.

    Attributes
    ----------
    labels, far
        For each input row, its cluster from 1, and whether it is far from every cluster. Both have
        a gap where the row was excluded.
    excluded
        How many rows were excluded, by reason.
    """

    excluded: pd.Series
    _source: Source
    _labels: HostArray  # 0 where excluded
    _far: HostArray
    _k: int
    _shifts: pd.Series  # each column's mean, in the study's standard deviations
    _agreement: float | None

    @property
    def labels(self) -> pd.Series:
        return pd.Series(with_gaps(self._labels, self._labels), self._source.index, name="cluster")

    @property
    def far(self) -> pd.Series:
        flags = pd.arrays.BooleanArray(self._far.copy(), self._labels == 0)
        return pd.Series(flags, self._source.index, name="far")

    @property
    def cautions(self) -> tuple[str, ...]:
        """Signs that this cohort is not like the study's, or that the rule is unfaithful."""
        far, placed = int(self._far.sum()), int(np.count_nonzero(self._labels))
        found = []
        if far > max(1, _MANY_FAR * placed):
            found.append(
                f"{share(far, placed)} of the rows are far from every cluster, against 1% in the "
                "study. Check that the units and the laboratory methods are the same."
            )
        if found and len(shifted := self._shifts.index[self._shifts.abs() > _SHIFTED]):
            found.append(f"Over {_SHIFTED:g} SDs from the study's mean: {listed(shifted, 12)}.")
        if self._agreement is not None and self._agreement < _FAITHFUL:
            found.append(
                f"Rows join the nearest centre, which returns only {share(self._agreement, 1)} of "
                "the study's own rows to their cluster. The clusters of k-means transfer exactly."
            )
        return tuple(found)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the id, ``cluster`` and ``far`` (1 or 0) of each input row as CSV."""
        with staged_file(path, overwrite=overwrite, keep=[self._source.path]) as staged:
            write_labels(staged, self._source, self._labels, self._far)

    def __repr__(self) -> str:
        placed = np.count_nonzero(self._labels)
        sizes = (np.count_nonzero(self._labels == number + 1) for number in range(self._k))
        lines = [
            f"Rows        {placed:,} of {self._source.n:,} assigned",
            *exclusion_lines(self.excluded),
            f"Sizes       {'; '.join(f'{at + 1}: {size:,}' for at, size in enumerate(sizes))}",
            f"Far         {counted(int(self._far.sum()), 'row')} far from every cluster",
        ]
        return "\n".join([*lines, *(f"Caution     {caution}" for caution in self.cautions)])


def exclusion_lines(excluded: pd.Series) -> list[str]:
    if not len(excluded):
        return []
    lines = [f"  {count:,} with {why}" for why, count in fewer_reasons(excluded, 3).items()]
    total = counted(int(excluded.sum()), "row")
    return [f"Excluded    {total} for gaps", *(" " * 12 + line for line in lines)]


def fewer_reasons(excluded: pd.Series, most: int) -> dict[str, int]:
    if len(excluded) <= most + 1:
        return excluded.to_dict()
    return {**excluded.iloc[:most].to_dict(), "other gaps": int(excluded.iloc[most:].sum())}


def with_gaps(values: HostArray, labels: HostArray) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(values.astype(np.int64), labels == 0)


def write_labels(path: Path, source: Source, labels: HostArray, far: HostArray | None) -> None:
    """A line for each input row, a block at a time. A label of 0 is written as an empty cell."""
    first, plain = 0, True
    with path.open("wb") as file, track("writing", source.n) as advance:
        for ids in source.ids():
            part = slice(first, first + len(ids))
            table = ids.apply(_as_typed).assign(cluster=with_gaps(labels[part], labels[part]))
            if far is not None:
                table["far"] = with_gaps(far[part], labels[part])
            text = write_csv(table, header=first == 0)
            file.write(text.encode())
            first, plain = part.stop, plain and text.isascii()
            advance(len(ids))
    if not plain:
        _mark_as_utf8(path)


def _as_typed(ids: pd.Series) -> pd.Series:
    """Whole numbers without the .0 that a file of floats gives them."""
    whole = ids.dtype.kind == "f" and ((ids.dropna() % 1 == 0).all() and ids.abs().max() < 2**63)
    return ids.astype("Int64") if whole else ids


def _mark_as_utf8(path: Path) -> None:
    """Without a byte-order mark, Excel garbles all but ASCII."""
    marked = path.with_suffix(".marked")
    with path.open("rb") as old, marked.open("wb") as new:
        new.write(codecs.BOM_UTF8)
        shutil.copyfileobj(old, new)
    marked.replace(path)
