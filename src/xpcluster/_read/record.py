"""What `read_table` learned from a file and did to it, as facts that travel with the frame."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, Self, TypeVar

import msgspec
import pandas as pd

_ATTR = "xpcluster_read"


@dataclass(frozen=True)
class MissingCode:
    """A value of one column that was turned to missing. It is recorded only if a cell held it."""

    column: str
    value: float | str  # SAS's and Stata's special missing values are text, such as ".a"
    cells: int
    # "na": the user named it. "declared": the file marks it as missing. "label": the file holds
    # it as an ordinary value, and its label says that it is no measurement.
    reason: Literal["na", "declared", "label"]
    label: str | None = None


@dataclass(frozen=True)
class LabelledValue:
    """A value that has a label and stays a number, such as 80 for "80 or older"."""

    column: str
    value: float
    cells: int
    label: str


@dataclass(frozen=True)
class Qualifier:
    """Cells of one column that a laboratory's letters or a value label qualified."""

    column: str
    qualifier: str  # "U", "J", or a label such as "Below LOD"
    cells: int
    read_as: Literal["nondetect", "value", "missing"]


Fact = TypeVar("Fact", MissingCode, Qualifier)


def summed_codes(codes: Iterable[Fact]) -> tuple[Fact, ...]:
    cells: Counter[Fact] = Counter()
    for code in codes:
        cells[replace(code, cells=0)] += code.cells
    return tuple(replace(code, cells=count) for code, count in cells.items())


@dataclass(frozen=True)
class OmittedRow:
    """A row that the user left out, or a note under the table."""

    row: int  # counted from 1, as in a spreadsheet; a column of the file, if it was transposed
    reason: Literal["skip", "footnote"]  # a closing word such as "End" is a footnote


@dataclass(frozen=True)
class ReadRecord:
    """The facts of one reading. Counts are of the whole file, whatever was since sliced away."""

    member: str | None = None  # the file that was read from a zip archive
    sheet: str | None = None  # the workbook's sheet, or the object of an .RData file
    transposed: bool = False
    text: tuple[str, ...] = ()  # the columns read as text on request
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)  # a new name, to the repeated one
    missing_codes: tuple[MissingCode, ...] = ()
    labelled_values: tuple[LabelledValue, ...] = ()
    qualifiers: tuple[Qualifier, ...] = ()
    omitted_rows: tuple[OmittedRow, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Return a frame's record, which is empty unless the frame came from `read_table`.

        pandas keeps it through slicing and copying, and through `concat` and `merge` only if
        every frame has the same one.
        """
        return msgspec.convert(json.loads(frame.attrs.get(_ATTR, "{}")), cls)

    def __add__(self, other: Self) -> Self:
        """With the facts of further rows."""
        return replace(
            self,
            missing_codes=summed_codes([*self.missing_codes, *other.missing_codes]),
            labelled_values=(*self.labelled_values, *other.labelled_values),
            qualifiers=summed_codes([*self.qualifiers, *other.qualifiers]),
            omitted_rows=(*self.omitted_rows, *other.omitted_rows),
        )

    def attach(self, frame: pd.DataFrame) -> None:
        # One string: pandas deep-copies attrs at every step, and writes them to Parquet as JSON.
        frame.attrs[_ATTR] = json.dumps(asdict(self))
