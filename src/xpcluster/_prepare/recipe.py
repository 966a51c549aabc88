"""A frozen recipe, and what it makes of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .._core.notes import Note
from .._core.prose import counted, listed
from .._core.types import MissingCodes, Table
from .._inputs.columns import as_frame
from .._inputs.grid import Grid, is_xarray
from .._inputs.lazy_frames import as_lazy_table
from .._read.codes import Codes
from . import recipe_format
from .adjusted import Adjusted, adjust, read_inputs
from .checks import Mask
from .record import Detection, LeftOut, Reason, Record
from .statements import on_weights
from .transform import unscaled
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
        rows, columns = counted(len(self.rows), "row"), counted(len(self.columns), "column")
        lines = [f"Excluded: {rows}, {columns}"]
        reasons = self.rows.value_counts()
        lines += [f"  {counted(count, 'row')}: {why}" for why, count in reasons.head(8).items()]
        if len(reasons) > 8:
            lines.append(f"  {counted(reasons.iloc[8:].sum(), 'row')}: other missing values")
        groups = self.columns.groupby(self.columns, sort=False)
        return "\n".join(lines + [f"  {listed(names.index)}: {why}" for why, names in groups])


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """The steps and fitted values of `prepare`, without any rows.

    Attributes
    ----------
    variables : tuple of Variable
        Each column's steps and fitted values.
    missing : {"drop", "median", "mean", "regression", "keep"}
        What is done about missing values.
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

    def apply(
        self, new: Table, *, na: MissingCodes | None = None, real: MissingCodes | None = None
    ) -> pd.DataFrame:
        """Prepare new rows with the frozen values. Short for ``replay(new).data``."""
        return self.replay(new, na=na, real=real).data

    def replay(
        self, new: Table, *, na: MissingCodes | None = None, real: MissingCodes | None = None
    ) -> Prepared:
        """Prepare new rows with the frozen values, and record what is left out.

        Parameters
        ----------
        new : data frame
            Columns are matched by name. Nothing is estimated from them.
        na, real : optional
            As in `prepare`, for codes that the first table did not have.
        """
        frame = as_frame(new)
        self._require_inputs(frame.columns)
        codes = self.codes.extended(list(frame.columns), na, real)
        read_inputs(frame, self.variables, codes)
        return self._replay(frame, codes)._of(new)

    def _require_inputs(self, names: Collection[str]) -> None:
        if absent := [name for name in self.inputs if name not in names]:
            raise ValueError(
                f"The recipe needs {listed(absent)}, which the new table lacks. "
                f"Columns are matched by name; it has {listed(names, 40)}."
            )

    def _replay(self, frame: pd.DataFrame, codes: Codes) -> Prepared:
        """Whether a value is a code is judged from whole columns, so a block starts here."""
        prepared = set(self.columns)
        unused = {name: LeftOut(Reason.NOT_IN_RECIPE) for name in frame if name not in prepared}
        standardized = [v.name for v in self.variables if (v.center, v.scale) != (0, 1)]
        return self._finish(adjust(frame, self.variables, codes), unused, standardized)

    def _transformed(self, original: pd.DataFrame) -> pd.DataFrame:
        numeric = [v for v in self.variables if not v.categorical]
        values = unscaled(numeric, original)
        for column, v in zip(values.T, numeric, strict=True):
            column[:] = v.scaled(v.filled(column), original)
        data = pd.DataFrame(values, original.index, [v.name for v in numeric], copy=False)
        if categories := [v.name for v in self.variables if v.categorical]:
            return pd.concat([data, original[categories]], axis=1)[self.columns]
        return data

    def _finish(
        self,
        adjusted: Adjusted,
        unused: Mapping[str, LeftOut],
        standardized: Collection[str],
        notes: Iterable[Note] = (),
    ) -> Prepared:
        kept = adjusted.usable_rows(self.variables, self.missing)
        excluded = Excluded(
            rows=adjusted.explain_missing(self.variables, ~kept),
            columns=pd.Series({k: str(v) for k, v in unused.items()}, dtype=object, name="reason"),
        )
        original = adjusted.values.loc[kept, self.columns]
        divisors = {d.name: d for v in self.variables if (d := v.divisor)}
        inputs = set(self.inputs)
        record = Record(
            rows=len(kept),
            excluded_rows=Counter(excluded.rows.value_counts().to_dict()),
            columns={
                v.name: adjusted.column_record(v, kept, standardized=v.name in standardized)
                for v in self.variables
            },
            divisors={name: adjusted.divisor_record(d, kept) for name, d in divisors.items()},
            missing=self.missing,
            codes=tuple(code for code in adjusted.codes if code.column in inputs),
            left_out=unused,
            empty_rows=int(adjusted.values[self.columns].isna().to_numpy().all(axis=1).sum()),
        )
        return Prepared(
            variables=self.variables,
            missing=self.missing,
            codes=self.codes,
            data=self._transformed(original),
            original=original,
            kept=kept,
            excluded=excluded,
            notes=tuple(notes),
            _record=record,
            _undivided=adjusted.undivided.loc[kept, self.columns] if divisors else original,
            _detection=adjusted.detection.loc[kept, self.columns],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the recipe as plain JSON values, with no row-level data."""
        return recipe_format.dump(self.variables, self.missing, self.codes)

    @staticmethod
    def from_dict(saved: Mapping[str, Any]) -> Recipe:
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
        The same rows and columns after substitution and division, but before the rules for
        zeros and negative values, log, imputation, composition and scaling.
    nondetects : pandas.DataFrame
        Which of those cells were below detection.
    kept : numpy.ndarray
        For each input row, in order, whether it is in `data`.
    excluded : Excluded
        Every row and column left out, with its reason.
    notes : tuple of Note
        Things to look at before trusting the clusters.
    weights : pandas.Series or None
        Those of the rows in `data`, to pass on to whatever else should be weighted.
    """

    data: pd.DataFrame
    original: pd.DataFrame
    kept: Mask
    excluded: Excluded
    notes: tuple[Note, ...]
    _record: Record
    _undivided: pd.DataFrame
    _detection: pd.DataFrame
    weights: pd.Series | None = None
    _grid: Grid | None = None  # on which results for these rows are put

    def _of(self, table: Table) -> Prepared:
        lazy = as_lazy_table(table) if is_xarray(table, "Dataset") else None
        return (
            self
            if lazy is None or lazy.grid is None
            else replace(self, _grid=lazy.grid.keeping(self.kept))
        )

    @property
    def nondetects(self) -> pd.DataFrame:
        return self._detection != Detection.MEASURED

    def __repr__(self) -> str:
        size = f"{len(self.data):,} of {counted(len(self.kept), 'row')}"
        columns = f"{counted(len(self.columns), 'column')} ({listed(self.columns)})"
        lines = [f"Prepared: {size}, {columns}", repr(self.excluded)]
        lines += on_weights(self._record, {})
        return "\n".join([*lines, *(f"Note: {n}" for n in self.notes)])
