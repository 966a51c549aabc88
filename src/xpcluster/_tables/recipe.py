"""A frozen recipe, and what it makes of a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import recipe_format
from .checks import Codes, Mask
from .columns import as_frame, counted, listed
from .variable import Variable


@dataclass(frozen=True, eq=False, repr=False)
class Excluded:
    """What was left out, and why.

    Attributes
    ----------
    rows, columns : pandas.Series
        The reason for each row left out, by index label, and for each column, by name.
    """

    rows: pd.Series
    columns: pd.Series

    def __repr__(self) -> str:
        lines = [
            f"Excluded: {counted(len(self.rows), 'row')}, {counted(len(self.columns), 'column')}"
        ]
        reasons = self.rows.value_counts()
        lines += [f"  {counted(count, 'row')}: {why}" for why, count in reasons.head(8).items()]
        if len(reasons) > 8:
            lines.append(f"  {counted(reasons.iloc[8:].sum(), 'row')}: other gaps")
        groups = self.columns.groupby(self.columns, sort=False)
        return "\n".join(lines + [f"  {listed(names.index)}: {why}" for why, names in groups])


@dataclass(frozen=True)
class Note:
    """Advice on the data: its `kind`, its `columns`, and a `message` with the remedy."""

    kind: str
    columns: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """The steps and fitted values of `prepare`, without any rows.

    Attributes
    ----------
    variables : tuple of Variable
        Each column's limit, divisor, log, fill value, centre and scale.
    missing : {"drop", "median", "mean", "keep"}
        What is done about gaps.
    codes : Codes
        The values declared missing or real, by column.
    """

    variables: tuple[Variable, ...]
    missing: str
    codes: Codes

    @property
    def columns(self) -> list[str]:
        """The names of the prepared columns."""
        return [variable.name for variable in self.variables]

    @property
    def inputs(self) -> list[str]:
        """The names of all columns that the recipe reads."""
        return list(dict.fromkeys(name for v in self.variables for name in v.inputs))

    def apply(self, new: Any, *, na: Any = None, real: Any = None) -> pd.DataFrame:
        """Prepare new rows with the frozen values. Short for ``replay(new).data``."""
        return self.replay(new, na=na, real=real).data

    def replay(self, new: Any, *, na: Any = None, real: Any = None) -> Prepared:
        """Prepare new rows with the frozen values, and record what is left out.

        Parameters
        ----------
        new : data frame
            Columns are matched by name. Nothing is estimated from them.
        na, real : optional
            As in `prepare`, for codes that the first table did not have.
        """
        frame = as_frame(new)
        if absent := [name for name in self.inputs if name not in frame]:
            raise ValueError(
                f"The recipe needs {listed(absent)}, which the new table lacks. "
                f"Columns are matched by name; it has {listed(frame.columns, 40)}."
            )
        prepared = set(self.columns)
        unused = {name: "not among the recipe's columns" for name in frame if name not in prepared}
        codes = self.codes.extended(list(frame.columns), na, real)
        return self._finish(*adjust(frame, self.variables, codes), unused)

    def _finish(
        self,
        original: pd.DataFrame,
        below: pd.DataFrame,
        unused: Mapping[str, str],
        notes: Iterable[Note] = (),
    ) -> Prepared:
        original = original[self.columns]
        kept = usable_rows(original, self.variables, self.missing)
        excluded = Excluded(
            rows=_explain_gaps(original[~kept]),
            columns=pd.Series(unused, dtype=object, name="reason"),
        )
        original = original[kept]
        data = original.copy()
        for v in self.variables:
            if not v.categorical:
                values = v.filled(v.logged(original[v.name].to_numpy(), original))
                data[v.name] = v.scaled(values, original)
        return Prepared(
            variables=self.variables,
            missing=self.missing,
            codes=self.codes,
            data=data,
            original=original,
            nondetects=below.loc[kept, self.columns],
            kept=kept,
            excluded=excluded,
            notes=tuple(notes),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the recipe as plain JSON values, with no row-level data."""
        return recipe_format.dump(self.variables, self.missing, self.codes)

    @staticmethod
    def from_dict(saved: Any) -> Recipe:
        """Rebuild a recipe from `to_dict`. Anything malformed is a ValueError naming the field."""
        return Recipe(*recipe_format.load(saved))

    def __repr__(self) -> str:
        return f"Recipe({listed(self.columns)}; missing={self.missing!r})"


@dataclass(frozen=True, eq=False, repr=False)
class Prepared(Recipe):
    """A recipe, with the table that it made.

    Attributes
    ----------
    data : pandas.DataFrame
        What to cluster. It has the index of the rows kept.
    original : pandas.DataFrame
        The same rows and columns after substitution and division, but before log, imputation
        and scaling.
    nondetects : pandas.DataFrame
        Which of those cells were below detection.
    kept : numpy.ndarray
        For each input row, in order, whether it is in `data`.
    excluded : Excluded
        Every row and column left out, with its reason.
    notes : tuple of Note
        Things to look at before trusting the clusters.
    """

    data: pd.DataFrame
    original: pd.DataFrame
    nondetects: pd.DataFrame
    kept: Mask
    excluded: Excluded
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        size = f"{len(self.data):,} of {counted(len(self.kept), 'row')}"
        lines = [
            f"Prepared: {size}, {counted(len(self.columns), 'column')} ({listed(self.columns)})"
        ]
        return "\n".join([*lines, repr(self.excluded), *(f"Note: {n}" for n in self.notes)])


def adjust(
    frame: pd.DataFrame, variables: Sequence[Variable], codes: Codes
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return every row after substitution and division, and which cells were non-detects."""
    original, below = {}, {}
    for v in variables:
        if v.categorical:
            original[v.name] = v.categories(frame, codes).array
            below[v.name] = np.zeros(len(frame), dtype=bool)
        else:
            original[v.name], below[v.name] = v.adjusted(frame, codes)
    return pd.DataFrame(original, index=frame.index), pd.DataFrame(below, index=frame.index)


def usable_rows(original: pd.DataFrame, variables: Sequence[Variable], missing: str) -> Mask:
    present = original[[v.name for v in variables]].notna().to_numpy()
    needed = [missing == "drop" or (v.categorical and missing != "keep") for v in variables]
    return present.any(axis=1) & present[:, needed].all(axis=1)


def _explain_gaps(rows: pd.DataFrame) -> pd.Series:
    gaps, width = rows.isna().to_numpy(), rows.shape[1]
    kinds, which = np.unique(gaps.sum(axis=1) * width + gaps.argmax(axis=1), return_inverse=True)
    reasons = []
    for count, first in (divmod(int(kind), width) for kind in kinds):
        name = rows.columns[first]
        if count == 1:
            reasons.append(f"a gap in {name}")
        elif count == width:
            reasons.append("gaps in every column")
        else:
            reasons.append(f"gaps in {name} and {counted(count - 1, 'other column')}")
    return pd.Series(np.array(reasons, dtype=object)[which], index=rows.index, name="reason")
