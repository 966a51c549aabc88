"""A table after substitution and division: the values that tables describe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._core.prose import counted
from .._read.codes import Codes, require_explained
from .._read.record import MissingCode
from .checks import Mask, parse_text
from .record import ColumnRecord, Detection
from .variable import Cells, Variable


@dataclass(frozen=True, eq=False)
class Adjusted:
    """Every row of a table, whether or not it will be kept."""

    values: pd.DataFrame
    undivided: pd.DataFrame
    detection: pd.DataFrame  # a `Detection` for each cell
    divisors: dict[str, Cells]
    available: frozenset[str]  # the table's columns, flags among them
    codes: list[MissingCode]

    def usable_rows(self, variables: Sequence[Variable], missing: str) -> Mask:
        present = self.values[[v.name for v in variables]].notna().to_numpy()
        needed = [_needed(v, missing) for v in variables]
        return present.any(axis=1) & present[:, needed].all(axis=1)

    def detection_counts(self) -> pd.DataFrame:
        """For each column, how many `values` it has, and how many of them are `detected`."""
        present = self.undivided.notna()
        detected = present & (self.detection == Detection.MEASURED)
        return pd.DataFrame({"values": present.sum(), "detected": detected.sum()})

    def column_record(self, variable: Variable, kept: Mask, *, standardized: bool) -> ColumnRecord:
        detection = self.detection[variable.name].to_numpy()
        present = self.values[variable.name].notna().to_numpy()
        record = self._record(variable, present[kept], detection[kept], standardized)
        if record.substituted:
            cells = kept & present & (detection == Detection.SUBSTITUTED)
            limits = self.undivided[variable.name].to_numpy()[cells] / variable.substitute
            ends = (float(f"{end:.6g}") for end in (limits.min(), limits.max()))
            record = replace(record, limits=tuple(ends))
        if not record.floored:
            return record
        values = self.values[variable.name].to_numpy()[kept]
        negatives = int((values < 0).sum())  # without a rule for them, they are an error
        zeros = 0 if variable.zero is None else int((values <= 0).sum())
        return replace(record, negatives=negatives, zeros=zeros)

    def divisor_record(self, divisor: Variable, kept: Mask) -> ColumnRecord:
        cells = self.divisors[divisor.name]
        return self._record(divisor, ~np.isnan(cells.values[kept]), cells.detection[kept], False)

    def _record(
        self, variable: Variable, present: Mask, detection: np.ndarray, standardized: bool
    ) -> ColumnRecord:
        counts = np.bincount(detection[present], minlength=len(Detection)).tolist()
        return ColumnRecord(
            name=variable.name,
            categorical=variable.categorical,
            knows_detection=variable.knows_detection(self.available),
            substitute=variable.substitute,
            divide_by=variable.divide_by,
            floored=variable.negative_to_zero or variable.zero is not None,
            logged=variable.log,
            part=variable.part,
            standardized=standardized,
            scaled_by=variable.scaled_by,
            missing=int((~present).sum()),
            substituted=counts[Detection.SUBSTITUTED],
            prefilled=counts[Detection.PREFILLED],
        )

    def explain_missing(self, variables: Sequence[Variable], rows: Mask) -> pd.Series:
        """Name the file's columns, divisors included, that each of these rows lacks."""
        lacking = self.undivided.loc[rows, [v.name for v in variables]].isna()
        for name in dict.fromkeys(v.divide_by for v in variables if v.divide_by):
            lacking[name] = np.isnan(self.divisors[name].values[rows])
        missing_cells, width = lacking.to_numpy(), lacking.shape[1]
        patterns = missing_cells.sum(axis=1) * width + missing_cells.argmax(axis=1)
        kinds, which = np.unique(patterns, return_inverse=True)
        reasons = []
        for count, first in (divmod(int(kind), width) for kind in kinds):
            name = lacking.columns[first]
            if count == 1:
                reasons.append(f"{name} missing")
            elif count == width:
                reasons.append("every clustered column missing")
            else:
                reasons.append(f"{name} and {counted(count - 1, 'other column')} missing")
        return pd.Series(np.array(reasons, dtype=object)[which], index=lacking.index, name="reason")


def _needed(variable: Variable, missing: str) -> bool:
    """Whether a row that lacks this column is excluded."""
    if variable.categorical:
        return missing != "keep"
    # A typical amount would ignore the row's total, and so distort all its other parts.
    return missing != "regression" if variable.part else missing == "drop"


def read_inputs(frame: pd.DataFrame, variables: Sequence[Variable], codes: Codes) -> None:
    """Type the variables' columns in place, and stop at any value that may be a missing code."""
    categories = [v.name for v in variables if v.categorical]
    amounts = [n for v in variables if not v.categorical for n in v.inputs if n != v.flag]
    for name in dict.fromkeys(amounts):
        parse_text(frame, name, codes, measured=True)
    require_explained(frame, [*amounts, *categories], codes, categories)


def adjust(frame: pd.DataFrame, variables: Sequence[Variable], codes: Codes) -> Adjusted:
    divisors = {d.name: d for v in variables if (d := v.divisor)}
    denominators = {name: d.substituted(frame, codes) for name, d in divisors.items()}
    undivided, detection, ratios = {}, {}, {}
    for v in variables:
        if v.categorical:
            undivided[v.name] = v.categories(frame, codes).array
            detection[v.name] = np.zeros(len(frame), np.int8)
            continue
        cells = v.substituted(frame, codes)
        undivided[v.name], detection[v.name] = cells.values, cells.detection
        if v.divide_by is not None:
            ratios[v.name] = v.divided(cells.values, denominators[v.divide_by].values, frame)
    before = pd.DataFrame(undivided, index=frame.index)
    return Adjusted(
        pd.DataFrame(undivided | ratios, index=frame.index) if ratios else before,
        before,
        pd.DataFrame(detection, index=frame.index),
        denominators,
        frozenset(frame.columns),
        codes.found_in(frame, dict.fromkeys(name for v in variables for name in v.inputs)),
    )
