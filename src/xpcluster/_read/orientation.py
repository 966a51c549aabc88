"""Tables with a sample in each column: recognising them, and turning them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.options import OptionError, spell
from .._core.prose import listed
from .._inputs.names import named_like_identifier
from .cells import holds_words, looks_numeric
from .formats import RawTable
from .headers import make_distinct
from .layout import skip_rows
from .terms import looks_like_analyte

_HEADING = re.compile(
    r"(analyte|compound|chemical|metabolite|element|metal|parameter|variable|feature|congener"
    r"|pollutant|contaminant|substance|biomarker|exposure|gene|protein|lipid|probe|determinand)s?"
    r"[ _.]?(name|id)?\b.*",
    re.IGNORECASE,
)
_NUMBERED_VARIABLE = re.compile(
    r"(x|v|var|feature|metab\w*|chem\w*|compound|analyte|exposure)[\W_]?\d+", re.IGNORECASE
)
_SAMPLE = re.compile(r"(sample|subj(ect)?|participant|patient|person|gsm)[\W_]*\d.*", re.IGNORECASE)
_PERHAPS_SAMPLE = re.compile(r"(s|p|id|pt|case|control|ctrl|qc)[\W_]*\d.*", re.IGNORECASE)
_METABOLITE = re.compile(r"[\w-]{3,}(ine|ose|ate|ol)")
_ROWS, _COLUMNS = 200, 500  # enough to judge by


def require_samples_in_rows(frame: pd.DataFrame) -> None:
    """Stop if the rows are named as variables are, and the columns as samples are."""
    head = frame.iloc[:_ROWS, :_COLUMNS]
    for j in range(min(3, head.shape[1] - 3)):
        column, others = head.iloc[:, j], head.iloc[:, j + 1 :]
        cells = [str(cell).strip() for cell in column.dropna()] if holds_words(column) else []
        labels = [cell for cell in cells if cell and not looks_numeric(cell)]
        if len(set(labels)) > max(1, 0.7 * len(head)) and _is_turned(column.name, labels, others):
            raise ValueError(
                f"The samples seem to be in columns ({listed(others.columns, 3)}), and the "
                f"variables in rows ({listed(labels, 3)}). If so, pass "
                f"{spell('transpose', True)}. If each row is one of the things to cluster, pass "
                f"{spell('transpose', False)}."
            )


def _is_turned(heading: str, labels: list[str], others: pd.DataFrame) -> bool:
    names = list(others.columns)
    surely = _share(_SAMPLE.fullmatch, names)
    samples = surely + _share(_PERHAPS_SAMPLE.fullmatch, names) >= 0.6
    chemicals = _share(
        lambda label: looks_like_analyte(label) or _METABOLITE.fullmatch(label), labels
    )
    variables = bool(_HEADING.fullmatch(heading)) or chemicals >= 0.5
    if not (variables or samples) or _share(looks_like_analyte, names) >= 0.3:
        return False
    cells = others.astype(str).apply(lambda c: c.str.strip("<≤ UJ").str.replace(",", "."))
    values = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    if np.isfinite(values.to_numpy()).mean() < 0.3:
        return False
    # Variables differ in size by more than samples do.
    sizes = np.log(values.where(np.isfinite(values) & (values > 0)))
    by_row, by_column = sizes.median(axis=1).std(), sizes.median().std()
    differ = bool(by_row > max(0.7, 2 * by_column))
    if variables and _are_serial(labels):  # congeners, or ids such as PM001
        return samples or differ
    if variables:  # unless these are chemicals, and their properties
        return samples or _are_serial(names) or bool(by_column < max(0.5, by_row))
    if _share(_NUMBERED_VARIABLE.fullmatch, labels) >= 0.5 and len(names) > len(labels):
        return True
    # Repeated samples of each person or place are numbered too, but are few.
    if surely >= 0.6 and len(names) > 9:
        return True
    if _names_subjects(heading) or len(names) <= min(len(labels), 9):
        return False
    return surely >= 0.6 or (not _are_serial(labels) and differ)


def _names_subjects(heading: str) -> bool:
    blank = heading.startswith(("unnamed", "rownames"))
    return named_like_identifier(heading) and not blank and not _HEADING.fullmatch(heading)


def _share(test: Callable[[str], object], names: Sequence[str]) -> float:
    return sum(bool(test(name)) for name in names) / len(names)


def _are_serial(names: Sequence[str]) -> bool:
    """Whether most names differ from several others only in their digits."""
    forms = Counter(re.sub(r"\d+", "0", name) for name in names)
    return sum(count for count in forms.values() if count >= 3) >= 0.7 * len(names)


def turn(table: RawTable, skip: Iterable[int]) -> RawTable:
    """Make each column a row. `skip`, and the new index, count the table's columns from 1."""
    frame, record = table.frame, table.record
    for coding in table.codings.values():
        if coding.labels or coding.declared or coding.clock:
            raise OptionError("transpose", "would lose the value labels or dates of its columns.")
    cells = frame.to_numpy(dtype=object).T
    turned = pd.DataFrame(cells, index=range(1, len(cells) + 1), dtype=object)
    turned.insert(0, -1, [record.renamed.get(name, name) for name in frame.columns])
    turned, omitted = skip_rows(turned, list(skip), "column")
    if len(turned) < 2:
        raise OptionError("transpose", "needs a column of names, and one for each sample.")

    corner, *labels = (
        "" if pd.isna(cell) else " ".join(str(cell).split()) for cell in turned.iloc[0]
    )
    if not _names_subjects(corner):
        corner = "sample"
    rows = zip(labels, frame.index, strict=True)
    names, renamed = make_distinct([corner, *(label or f"unnamed_{row}" for label, row in rows)])
    record = replace(
        record, transposed=True, renamed=renamed, variable_labels={}, omitted_rows=tuple(omitted)
    )
    return RawTable(turned.iloc[1:].set_axis(names, axis=1), record, table.decimal)
